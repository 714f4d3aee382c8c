//! What a table has let go of, from then until a grace period has passed.

use core::mem;
use core::ptr::NonNull;

use super::Value;
use super::backoff::Backoff;
use super::generation::Generation;
use super::grace::{Grace, Obstacle, Period};
use super::value::OwnedWord;
use crate::platform::Platform;
use crate::platform::owned::List;

/// A writer that leaves more than this retired begins a grace period.
const MAX_BYTES: usize = 64 << 10;
const MAX_VALUES: usize = 1024;

/// Values and generations that are freed together, by dropping this.
pub(super) struct Batch<V: Value, P: Platform> {
    pub(super) values: List<OwnedWord<V>, P>,
    generations: Option<NonNull<Generation<P>>>,
    bytes: usize,
}

impl<V: Value, P: Platform> Batch<V, P> {
    const fn new() -> Self {
        Self {
            values: List::new(),
            generations: None,
            bytes: 0,
        }
    }

    /// # Safety
    ///
    /// The generation is the caller's to give, and no new guard can reach it.
    pub(super) unsafe fn add_generation(&mut self, generation: NonNull<Generation<P>>) {
        // SAFETY: the caller owns it.
        let old = unsafe { generation.as_ref() };
        let next = self.generations.replace(generation);
        old.state.retired_next.set(next);
        self.bytes += old.bytes;
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES || self.values.len() > MAX_VALUES
    }
}

impl<V: Value, P: Platform> Drop for Batch<V, P> {
    fn drop(&mut self) {
        while let Some(old) = self.generations {
            // SAFETY: the list owns it, and a batch is dropped only after its grace period, or
            // with the table (grace).
            unsafe {
                self.generations = old.as_ref().state.retired_next.get();
                Generation::free(old);
            }
        }
    }
}

/// One batch fills while the one before it waits for its grace period.
pub(super) struct Retired<V: Value, P: Platform> {
    pub(super) filling: Batch<V, P>,
    waiting: Option<(Batch<V, P>, Period<P>)>,
    /// How many batches have ended their wait.
    expired: u64,
}

impl<V: Value, P: Platform> Retired<V, P> {
    pub(super) const fn new() -> Self {
        Self {
            filling: Batch::new(),
            waiting: None,
            expired: 0,
        }
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    /// Names the batch that is filling, for `has_expired`.
    pub(super) fn ticket(&self) -> u64 {
        self.expired + u64::from(self.is_waiting())
    }

    pub(super) fn has_expired(&self, ticket: u64) -> bool {
        self.expired > ticket
    }

    /// Gives up the older batch, if its grace period can end now. Never waits.
    pub(super) fn expire<'g>(
        &mut self,
        grace: &'g Grace<P>,
    ) -> Result<Batch<V, P>, Obstacle<'g, P>> {
        let (batch, period) = self.waiting.get_or_insert_with(|| {
            let period = grace.begin();
            (mem::replace(&mut self.filling, Batch::new()), period)
        });
        grace.advance(period)?;
        let batch = mem::replace(batch, Batch::new());
        (self.waiting, self.expired) = (None, self.expired + 1);
        Ok(batch)
    }

    /// Waits for a whole grace period, but not for long: the caller itself may hold a guard.
    pub(super) fn try_outwait_guards(&mut self, grace: &Grace<P>) -> bool {
        let (mut own, mut backoff) = (None, Backoff::default());
        let period = match &mut self.waiting {
            Some((_, period)) => {
                *period = grace.begin();
                period
            }
            None => own.insert(grace.begin()),
        };
        while let Err(obstacle) = grace.advance(period) {
            if backoff.is_exhausted() {
                return false;
            }
            obstacle.wait(&mut backoff);
        }
        true
    }
}
