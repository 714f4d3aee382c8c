//! Small programs, and a way to run them.

mod brute_force;
mod patterns;
mod programs;
mod reports;
mod sharing;

use super::*;

/// A line of a thread. A store that names a load stores one more than that load read.
#[derive(Clone, Copy, Debug)]
enum Line {
    Load(u64, Order),
    Store(u64, Order, Option<usize>),
    /// Adds 1.
    Increment(u64, Order),
    /// Replaces 0 with 7.
    Claim(u64, Order),
    Fence(Fence),
    /// `smp_mb()` if the load read 0.
    MbIfZero(usize),
    SpinLock,
    SpinUnlock,
}

impl Line {
    fn address(self) -> Option<u64> {
        match self {
            Load(address, _) | Store(address, ..) | Increment(address, _) | Claim(address, _) => {
                Some(address)
            }
            SpinLock | SpinUnlock => Some(SPINLOCK),
            Self::Fence(_) | MbIfZero(_) => None,
        }
    }

    fn order(self) -> Order {
        match self {
            Load(_, order) | Store(_, order, _) | Increment(_, order) | Claim(_, order) => order,
            SpinLock => Acquire,
            SpinUnlock => Release,
            Self::Fence(_) | MbIfZero(_) => Relaxed,
        }
    }

    fn role(self) -> Role {
        match self {
            SpinLock | SpinUnlock => Role::Lock,
            _ => Role::Data,
        }
    }

    /// The line of the load that it depends on.
    fn input(self) -> Option<usize> {
        match self {
            Store(.., load) => load,
            MbIfZero(load) => Some(load),
            _ => None,
        }
    }

    fn deps(self, input: &[EventId]) -> Deps<'_> {
        let (data, control) = match self {
            MbIfZero(_) => (&[][..], input),
            _ => (input, &[][..]),
        };
        Deps {
            address: &[],
            data,
            control,
        }
    }

    fn fence(self, input: u64) -> Option<Fence> {
        match self {
            Self::Fence(fence) => Some(fence),
            MbIfZero(_) => Some(if input == 0 {
                Fence::Mb
            } else {
                Fence::Barrier
            }),
            _ => None,
        }
    }

    /// What it stores, given what it or its input read.
    fn result(self, read: u64) -> Option<u64> {
        match self {
            Store(..) | Increment(..) => Some(read + 1),
            Claim(..) | SpinLock => (read == 0).then_some(7),
            SpinUnlock => Some(0),
            Load(..) | Self::Fence(_) | MbIfZero(_) => None,
        }
    }
}

use Line::{Claim, Increment, Load, MbIfZero, SpinLock, SpinUnlock, Store};
use Order::{Acquire, Full, NoReturn, Relaxed, Release};

const X: u64 = 0;
const Y: u64 = 1;
const Z: u64 = 2;
const SPINLOCK: u64 = 3;
const MB: Line = Line::Fence(Fence::Mb);
const WMB: Line = Line::Fence(Fence::Wmb);
const RMB: Line = Line::Fence(Fence::Rmb);
const LOCK: Line = Line::Fence(Fence::RcuLock);
const UNLOCK: Line = Line::Fence(Fence::RcuUnlock);
const SYNC: Line = Line::Fence(Fence::SyncRcu);

const fn get(address: u64) -> Line {
    Load(address, Relaxed)
}

const fn set(address: u64) -> Line {
    Store(address, Relaxed, None)
}

/// Calls `visit` with each complete graph, what each line read, and the races.
fn explore<T: AsRef<[Line]>>(threads: &[T], visit: impl FnMut(&Graph, &[Vec<Done>], &[Race])) {
    explore_with(OpenSections::default(), threads, visit);
}

fn settings(threads: usize, open_sections: OpenSections) -> Settings {
    Settings {
        threads,
        open_sections,
        skips_barriers: true,
        ..Settings::default()
    }
}

fn explore_with<T: AsRef<[Line]>>(
    open_sections: OpenSections,
    threads: &[T],
    visit: impl FnMut(&Graph, &[Vec<Done>], &[Race]),
) {
    let mut explorer = Explorer::new(settings(threads.len(), open_sections));
    go_on(&mut explorer, usize::MAX, threads, visit);
}

/// Runs at most this many executions. False if the search has ended.
fn go_on<T: AsRef<[Line]>>(
    explorer: &mut Explorer,
    executions: usize,
    threads: &[T],
    mut visit: impl FnMut(&Graph, &[Vec<Done>], &[Race]),
) -> bool {
    for _ in 0..executions {
        explorer.begin();
        let mut done = vec![Vec::<Done>::new(); threads.len()];
        while let Some(thread) = explorer.next_thread() {
            let mut lines = threads[thread].as_ref()[done[thread].len()..].iter();
            let run = |&line: &Line| {
                let input = line.input().map(|load| done[thread][load]);
                let (event, value) = (
                    input.map(|load| load.event),
                    input.map_or(0, |load| load.value),
                );
                let (deps, update) = (line.deps(event.as_slice()), |old| line.result(old));
                if let Some(fence) = line.fence(value) {
                    let event = explorer.fence(thread, fence, deps)?;
                    done[thread].push(Done { event, value: 0 });
                    return Some(());
                }
                let op = match line {
                    Load(..) => Op::Load,
                    Increment(..) | Claim(..) => Op::Update(&update),
                    SpinLock => Op::Await(&update),
                    _ => Op::Store(update(value)?),
                };
                let access = Access {
                    deps,
                    role: line.role(),
                    may_fail: matches!(line, Claim(..)),
                    ..Access::new(line.address()?, op, line.order())
                };
                done[thread].push(explorer.access(thread, &access)?);
                Some(())
            };
            if lines.try_for_each(run).is_some() {
                explorer.retire(thread);
            }
        }
        match explorer.conclude() {
            Ending::Complete(races) => visit(explorer.graph(), &done, &races),
            ending => assert!(!matches!(
                ending,
                Ending::TooLong | Ending::Nondeterministic
            )),
        }
        if !explorer.advance() {
            return false;
        }
    }
    true
}
