//! Waiting for another thread.
//!
//! All waiting comes down to a *stall*: the thread has read some values, and would only read them
//! again. It can go on once one of them has changed.

use super::memory::{self, Place};
use super::{Execution, MAIN, Mode, Thread, context, delay, fail, is_on, with};
use crate::FailureKind;
use crate::engine::{sequential, weak};
use crate::step::{Action, Site, Step};

/// A loop that repeats itself this often, with no other thread running, is taken never to give up.
const PROBE_TURNS: u32 = 200;

/// A value that was read, and what the access would have done with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Seen {
    pub(super) place: Place,
    pub(super) value: u64,
    pub(super) operand: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    Spin,
    Lock,
    Sleep,
    Readers,
    Cpu,
}

pub(crate) struct Stall {
    watched: Vec<Seen>,
    reason: Reason,
    site: Site,
}

fn has_changed(watched: &[Seen]) -> bool {
    // SAFETY: a thread read these places, and is still in the loop that does.
    watched
        .iter()
        .any(|seen| unsafe { seen.place.read() } != seen.value)
}

impl Stall {
    fn is_over(&self) -> bool {
        has_changed(&self.watched)
    }

    fn describe(&self) -> String {
        let site = self.site;
        match self.reason {
            Reason::Spin => format!("spins at {site}"),
            Reason::Lock => format!("waits for the lock at {site}"),
            Reason::Sleep => format!("sleeps at {site}"),
            Reason::Readers => format!("waits for RCU readers at {site}"),
            Reason::Cpu => "waits for its CPU".into(),
        }
    }
}

impl Thread {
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

    #[inline]
    pub(super) fn saw(&mut self, seen: Seen, changed_it: bool) {
        if changed_it {
            self.recent.clear();
            self.spun_at = None;
        } else {
            self.recent.push(seen);
        }
    }
}

impl Execution {
    /// No thread can run. Returns one that an interrupt has yet to strike, or else sets the fault.
    pub(crate) fn unstick(&mut self) -> Option<usize> {
        let next = (0..MAIN)
            .find(|&thread| self.threads[thread].stall.is_some() && self.pending(thread).is_some());
        match next {
            Some(thread) => self.threads[thread].overdue = true,
            None => self.fault = Some((FailureKind::Deadlock, self.deadlock())),
        }
        next
    }

    fn deadlock(&self) -> String {
        let stalls = self
            .threads
            .iter()
            .enumerate()
            .filter_map(|(index, thread)| {
                Some(format!(
                    "{} {}",
                    self.name(index, thread.handler),
                    thread.stall.as_ref()?.describe()
                ))
            });
        format!("nothing can run: {}", stalls.collect::<Vec<_>>().join("; "))
    }
}

pub(super) fn stall(watched: &[Seen], reason: Reason, site: Site) {
    let stall = Stall {
        watched: watched.to_vec(),
        reason,
        site,
    };
    delay::release();
    if reason != Reason::Cpu {
        context::point(true, false);
    }
    if reason != Reason::Cpu && !stall.is_over() && with(|x| x.thread().promise.is_some()) {
        let (who, what) = (with(|x| x.who()), stall.describe());
        let message = format!("{who} {what}, so it never finishes if the others are frozen here");
        fail(FailureKind::Progress, message);
    }
    let mode = with(|x| {
        if reason != Reason::Cpu {
            x.record(Step::new(Action::Note("waits"), site));
        }
        x.thread().stall = Some(stall);
        x.mode
    });
    match mode {
        Mode::Sequential | Mode::Following => sequential::let_others_run(),
        Mode::Loom | Mode::Draining => weak::stall(),
        Mode::Alone => fail(FailureKind::Deadlock, with(|x| x.deadlock())),
    }
    if with(|x| {
        x.thread().stall = None;
        std::mem::take(&mut x.thread().overdue)
    }) {
        context::strike_overdue();
    }
}

/// One turn of a loop that waits. A turn that repeats the last one and changes nothing is a stall,
/// unless the loop counts its turns and gives up.
pub(crate) fn relax(site: Site) {
    if !is_on() {
        // A destructor is waiting for a thread that will never run again.
        let why = with(|x| {
            x.thread()
                .panic
                .clone()
                .or(x.fault.clone().map(|(_, message)| message))
        });
        eprintln!(
            "a destructor waits at {site} while the model unwinds from: {}",
            why.unwrap_or_default()
        );
        std::process::abort();
    }
    memory::count_step(site);
    let repeated = with(|x| {
        let thread = x.thread();
        let (before, turn) = thread
            .recent
            .split_at(thread.spun_at.replace(thread.recent.len())?);
        (!turn.is_empty() && before.ends_with(turn)).then(|| turn.to_vec())
    });
    if let Some(turn) = repeated
        && with(|x| x.never_gives_up(site, &turn))
    {
        stall(&turn, Reason::Spin, site);
    }
}

impl Execution {
    /// The first time that a loop repeats itself, its thread spins on alone to find out. The
    /// exploration then starts again, knowing the answer.
    fn never_gives_up(&mut self, site: Site, turn: &[Seen]) -> bool {
        let (spins, thread) = (&mut self.survey.spins, &mut self.threads[self.current]);
        if self.mode == Mode::Alone {
            return false;
        }
        let Some(index) = spins.iter().position(|&(known, _)| known == site) else {
            if has_changed(turn) {
                // It may end for that reason, which would teach nothing.
                return true;
            }
            spins.push((site, false));
            (self.survey.grew, self.survey.found_writes) = (true, true);
            thread.probe = Some((0, thread.steps));
            return false;
        };
        if let Some((turns, steps)) = thread
            .probe
            .as_mut()
            .filter(|_| index + 1 == spins.len() && !spins[index].1)
        {
            (*turns, thread.steps) = (*turns + 1, *steps);
            spins[index].1 = *turns >= PROBE_TURNS;
            if spins[index].1 {
                thread.probe = None;
            }
        }
        spins[index].1
    }
}
