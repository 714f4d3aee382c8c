//! What the checker knows of one thread.

use std::mem;

use super::annotations::Annotations;
use super::flow::{Control, Deps, Shadow};
use super::frames::Frames;
use super::labels::Label;
use super::masks::Masks;
use super::turns::Turns;
use crate::data::program::Context;
use crate::data::{Seen, Site};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    Spin,
    /// A turn of a loop has changed nothing. It `may_race` if it read shared memory plainly.
    Idle {
        may_race: bool,
    },
    Lock,
    Sleep,
    Readers,
    Cpu,
    /// For a thread, a callback or a work item to end.
    Join,
}

pub(crate) struct Stall {
    pub(crate) watched: Vec<Seen>,
    pub(crate) reason: Reason,
    pub(crate) site: Site,
}

pub(crate) fn has_changed(watched: &[Seen]) -> bool {
    watched.iter().any(|seen| seen.place.read() != seen.value)
}

impl Stall {
    pub(crate) fn is_over(&self) -> bool {
        has_changed(&self.watched)
    }

    pub(crate) fn describe(&self) -> String {
        let site = self.site;
        match self.reason {
            Reason::Spin | Reason::Idle { .. } => format!("spins at {site}"),
            Reason::Lock => format!("waits for the lock at {site}"),
            Reason::Sleep => format!("sleeps at {site}"),
            Reason::Readers => format!("waits for RCU readers at {site}"),
            Reason::Join => format!("waits for another thread's work at {site}"),
            Reason::Cpu => "waits for its CPU".into(),
        }
    }
}

/// A thread's spinning alone, to learn whether its loop ends by itself.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    pub(crate) turns: u32,
    /// A turn has changed nothing, not even a counter.
    pub(crate) is_idle: bool,
    /// What the thread had used of its limits before.
    pub(crate) steps: u32,
    pub(crate) all_turns: u64,
    pub(crate) work: u64,
}

/// How a thread has used a lock, as to one kind of interrupt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LockUse {
    pub(crate) lock: usize,
    pub(crate) interrupt: Context,
    /// It took the lock in such an interrupt. Otherwise it held the lock while one could strike.
    pub(crate) is_inside: bool,
}

/// That a call never waits, and perhaps that it takes few steps.
#[derive(Clone, Copy)]
pub(crate) struct Promise {
    pub(crate) limit: Option<u32>,
    pub(crate) steps: u32,
}

impl Promise {
    pub(crate) fn new(limit: Option<u32>) -> Self {
        Self { limit, steps: 0 }
    }
}

/// Code that runs later, or elsewhere.
pub(crate) type Job = Box<dyn FnOnce()>;

/// The part of a thread that belongs to the code now running on it. A handler starts with its own,
/// since it is no part of the call, the promise, the loop or the primitive that it interrupts.
#[derive(Default)]
pub(crate) struct Activity {
    /// The event whose handler this is.
    pub(crate) handler: Option<usize>,
    /// The thread's locals below this address are those of the interrupted code.
    pub(crate) interrupted_frames: usize,
    pub(crate) control: Control,
    pub(crate) annotations: Annotations,

    /// Calls that have begun, but not yet taken a step.
    pub(crate) invoked: Vec<usize>,
    pub(crate) promise: Option<Promise>,

    /// What it has read since it last changed anything, and how much of that before its last spin.
    pub(crate) recent: Vec<Seen>,
    pub(crate) spun_at: Option<usize>,
}

impl Activity {
    #[inline]
    pub(crate) fn saw(&mut self, seen: Seen, changed_it: bool) {
        if changed_it {
            self.recent.clear();
            self.spun_at = None;
        } else {
            self.recent.push(seen);
        }
    }
}

#[derive(Default)]
pub(crate) struct Thread {
    pub(crate) finished: bool,
    pub(crate) activity: Activity,
    pub(crate) frames: Frames,
    pub(crate) turns: Turns,
    pub(crate) panic: Option<String>,
    /// An address above all that its code has on the native stack.
    pub(crate) stack_top: usize,
    /// What it does by itself is no part of the model.
    pub(crate) is_unwatched: bool,

    /// What the next primitive depends on. The front end sets it.
    pub(crate) deps: Deps,
    /// What the last primitive's result depends on. The front end takes it.
    pub(crate) loaded: Label,
    pub(crate) shadow: Shadow,

    // Owned by `kernel::context`.
    pub(crate) cpu: usize,
    pub(crate) masks: Masks,
    /// Where it will migrate once it can.
    pub(crate) destination: Option<usize>,

    // Owned by `kernel::limits`.
    /// Atomic accesses, and spins.
    pub(crate) steps: u32,
    pub(crate) contended: u32,
    pub(crate) all_turns: u64,
    /// Accesses and calls.
    pub(crate) work: u64,
    pub(crate) depth: u32,

    // Owned by `kernel::calls`.
    pub(crate) returns: u8,

    // Owned by `kernel::access` and `kernel::waiting`.
    pub(crate) stall: Option<Stall>,
    pub(crate) probe: Option<Probe>,
    /// Nothing can run, so an interrupt that has not struck it yet strikes now.
    pub(crate) overdue: bool,

    // Owned by `kernel::queues`.
    pub(crate) killable: bool,
    pub(crate) killed: bool,
    pub(crate) sleeps_killably: bool,
    /// Where it called `prepare_to_wait()`, until it calls `finish_wait()`.
    pub(crate) queued_at: Option<Site>,
    /// It has set its state to a sleeping one, and has not slept yet.
    pub(crate) is_drowsy: bool,

    // Owned by `kernel::locks`.
    pub(crate) held: Vec<usize>,

    // Owned by `kernel::lockdep`.
    /// Each with the first line that made it.
    pub(crate) lock_uses: Vec<(LockUse, Site)>,

    // Owned by `kernel::fences`.
    /// Whether its last atomic access was a read-modify-write.
    pub(crate) after_rmw: bool,
    /// A fence that takes effect only if its next atomic access is one.
    pub(crate) before_rmw: Option<Site>,

    // Owned by `kernel::sections`.
    pub(crate) rcu_depth: u32,

    // Owned by `kernel::spawning`.
    /// What a thread that another has started is called, and what it is to run.
    pub(crate) name: Option<String>,
    pub(crate) job: Option<Job>,
    pub(crate) children: u32,

    // Owned by `kernel::deferred`.
    /// What it runs itself, once it has nothing else to do.
    pub(crate) deferred: Vec<Job>,
    /// The `rcu_head`s that it has queued, until their callbacks begin.
    pub(crate) rcu_heads: Vec<usize>,
    /// It was started to run an RCU callback.
    pub(crate) is_callback: bool,
    /// The work item that it is running.
    pub(crate) work_item: Option<usize>,
    pub(crate) irq_work: Vec<Job>,
    /// How often it has been interrupted to run those.
    pub(crate) irq_work_runs: u32,
}

impl Thread {
    /// With no CPU, no engine schedules it: it runs the set-up, or has yet to be started.
    pub(super) fn reset(&mut self, cpu: Option<usize>) {
        let old = mem::take(self);
        (self.finished, self.cpu) = (cpu.is_none(), cpu.unwrap_or(0));
        // The buffers are kept, to spare each execution their allocation.
        self.activity.invoked = old.activity.invoked;
        self.activity.invoked.clear();
        self.activity.recent = old.activity.recent;
        self.activity.recent.clear();
        self.held = old.held;
        self.held.clear();
        self.lock_uses = old.lock_uses;
        self.lock_uses.clear();
        self.frames = old.frames;
        self.frames.clear();
        self.turns = old.turns.cleared();
    }

    #[inline]
    pub(crate) fn can_run(&self) -> bool {
        !self.finished
            && self
                .stall
                .as_ref()
                .is_none_or(|stall| self.overdue || stall.is_over())
    }

    /// Such a thread lets nothing else run, and its execution is not one that counts.
    #[inline]
    pub(crate) fn is_probing(&self) -> bool {
        self.probe.is_some()
    }

    /// It has made a marked access.
    #[inline]
    pub(crate) fn saw(&mut self, seen: Seen, changed_it: bool) {
        self.activity.saw(seen, changed_it);
        if changed_it {
            self.turns.effect();
        } else {
            self.turns.read(seen);
        }
    }

    /// It is about to change one of its own locals.
    #[inline]
    pub(crate) fn changes_local(&mut self, address: usize) {
        self.frames.stamp(address, self.turns.clock);
    }
}
