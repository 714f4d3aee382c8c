//! Changing the head: in a restartable sequence while it is reserved for its CPU, and otherwise by
//! compare-and-swap.
//!
//! It is revoked as a freelist's words are: see `shards::reserve`. A head never holds the same
//! reserved value twice, since only a commit reserves it, and nothing takes it back a stage.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::buffer::Buffer;
use super::record::Record;
use super::shape::Position;
use super::words::Head;
use crate::platform::{Platform, cold_path, show_release};

impl<T: Record + ?Sized, P: Platform> Buffer<'_, T, P> {
    #[inline(always)]
    pub(super) fn head(self) -> Head {
        // ORDER commit: sees the records and the descriptors that are before the head.
        Head(self.header.writer.head.load(Acquire))
    }

    /// Replaces `old`, which is not marked. It `publishes` what the caller has written.
    #[inline(always)]
    pub(super) fn replace_head(self, old: Head, new: Head, publishes: bool) -> bool {
        if P::reserves() && old.is_reserved() {
            return self.run_sequence(old, new)
                || self.aside(move |this| this.after_abort(old, new));
        }
        // A jump costs little beside a locked instruction, and much beside a sequence.
        cold_path();
        if publishes {
            // ORDER commit: a reader that sees the head past a record sees all of it.
            P::fence(Release);
            show_release(self.header.writer.head.raw());
        }
        (self
            .header
            .writer
            .head
            .compare_exchange(old.0, new.0, Relaxed))
        .is_ok()
    }

    #[inline(always)]
    fn run_sequence(self, old: Head, new: Head) -> bool {
        let head = self.header.writer.head.raw();
        // ORDER commit: as for a compare-and-swap. A plain store continues no release sequence, so
        // a claim must release too.
        P::replace_on(P::rseq_area(), self.cpu, head, old.0, new.0, Release)
    }

    /// Tries once more. After that the caller is on another CPU, or is being single-stepped.
    fn after_abort(self, old: Head, new: Head) -> bool {
        let is_done = self.run_sequence(old, new);
        if !is_done && self.header.writer.head.load(Relaxed) == old.0 {
            self.revoke(old);
        }
        is_done
    }

    /// Tries to unreserve the head. False if the system refuses: the mark then stays until the
    /// buffer's own CPU writes.
    #[cold]
    pub(super) fn revoke(self, seen: Head) -> bool {
        let (head, mark) = (&self.header.writer.head, seen.marked());
        if !seen.is_marked() && head.compare_exchange(seen.0, mark.0, Relaxed).is_err() {
            return true;
        }
        // ORDER revoke: ends each sequence that compared before the mark, and shows the mark to each
        // later one.
        if !P::restart_barrier(self.cpu) {
            return false;
        }
        match head.compare_exchange(mark.0, mark.unreserved().0, Relaxed) {
            Ok(()) => P::reached("recorder: revoke"),
            Err(_) => P::reached("recorder: mark overwritten"),
        }
        true
    }

    /// What follows `claimed` once it is committed. It is reserved at most once in a period of
    /// positions, which bounds what revoking can cost.
    #[inline(always)]
    pub(super) fn committed(self, claimed: Head, end: Position) -> Head {
        let idle = claimed.idle_at(end);
        if P::reserves() && !claimed.is_reserved() {
            cold_path();
            let ends_period = (claimed.0 ^ end.0) >> Position::SHIFT >= P::RESERVE_PERIOD;
            if ends_period && self.shape().reserves && P::may_reserve_for(self.cpu) {
                P::reached("recorder: reserve");
                return idle.reserved();
            }
        }
        idle
    }
}
