//! What the primitives ask of an engine.
//!
//! Each method is called on the fiber of the current thread, with the execution not borrowed, so
//! it may let other threads run. The defaults are those of a thread that runs alone.

use crate::data::{Access, Effect, Fence, Order, Piece, Site, Transfer};

/// Decides what an access sees, and which thread goes next.
pub(crate) trait EngineOps {
    /// Comes before each step, after its interrupt point. A port must take a `compared` one too.
    fn before_step(&self, _compared: bool) {}

    /// Comes before each marked access, and before the check that its memory is live.
    fn before_access(&self, _access: &Access) {}

    /// Makes a marked access, contended or not.
    fn access(&self, access: &Access) -> Effect {
        access.place.apply(access.op)
    }

    /// Sees one contended piece of a plain access. Returns the engine's number for a read.
    fn plain(&self, _piece: Piece, _transfer: Transfer<'_>, _site: Site) -> Option<u32> {
        None
    }

    /// Comes before the checker's `Box` is freed, once its value has been dropped.
    fn before_free(&self) {}

    /// Sees each fence as it was written, and where.
    fn fence(&self, _fence: Fence, _site: Site) {}

    /// Sees the same fences in C11's terms, where they take effect: `smp_mb__before_atomic()` is a
    /// full one just before a read-modify-write, and otherwise none.
    fn c11_fence(&self, _order: Order) {}

    /// Runs other threads until the current one's `stall` is over, or it is `overdue`. False if
    /// there are none.
    fn stall(&self) -> bool {
        false
    }

    /// With none, a thread blocks by attempting its update and stalling, in a loop.
    fn blocking(&self) -> Option<&dyn Blocking> {
        None
    }

    /// With none, RCU and SRCU are built from accesses to hidden words.
    fn grace_periods(&self) -> Option<&dyn GracePeriods> {
        None
    }

    /// The current thread has started this one, which was `finished` until now.
    fn start(&self, _thread: usize) {}

    /// Comes at each turn of a loop that waits.
    fn relax(&self) {}

    /// Whether threads run in the order of their events. Only then does real memory say what
    /// another thread has stored, or freed, so far.
    fn runs_in_real_time(&self) -> bool {
        true
    }

    /// Whether a loop could go on reading what it has, though real memory has changed.
    fn may_stay_stale(&self) -> bool {
        !self.runs_in_real_time()
    }

    /// Whether it tries spurious wake-ups. One engine for each language does, which is enough.
    fn wakes_spuriously(&self) -> bool {
        false
    }

    /// Sees a failed assertion of C. True if the engine will judge it later, and the thread goes on.
    fn defers_assertion(&self, _message: &str) -> bool {
        false
    }

    /// Whether calls are ordered in real time, so that a history can be judged.
    fn orders_calls(&self) -> bool {
        false
    }

    /// Comes before the first step of a call.
    fn before_call(&self) {}
}

/// An engine that blocks threads itself. It gets each unlock as a release store.
pub(crate) trait Blocking {
    /// Makes a conditional update as soon as it can succeed. Meanwhile the thread's `stall` says
    /// why it waits, and watches nothing.
    fn await_update(&self, access: &Access) -> Effect;
}

/// An engine that models RCU and SRCU itself.
pub(crate) trait GracePeriods {
    /// The outermost section begins. Turning preemption off begins one too, at an unknown site.
    fn rcu_read_lock(&self, site: Site);

    fn rcu_read_unlock(&self, site: Site);

    fn synchronize_rcu(&self, site: Site);

    /// What it reads is the section's index.
    fn srcu_read_lock(&self, domain: usize, site: Site) -> Effect;

    /// The section may have begun on another thread.
    fn srcu_read_unlock(&self, domain: usize, index: u64, site: Site);

    fn synchronize_srcu(&self, domain: usize, site: Site);
}

/// Runs the set-up and the final check.
pub(super) struct Alone;

impl EngineOps for Alone {}
