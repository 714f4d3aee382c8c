//! Small programs, and a way to run them.

mod brute_force;
mod patterns;
mod reports;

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
}

use Line::{Claim, Increment, Load, Store};
use Order::{Acquire, Full, NoReturn, Relaxed, Release};

const X: u64 = 0;
const Y: u64 = 1;
const Z: u64 = 2;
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
fn explore<T: AsRef<[Line]>>(threads: &[T], mut visit: impl FnMut(&Graph, &[Vec<Done>], &[Race])) {
    let mut explorer = Explorer::new(Settings {
        threads: threads.len(),
        skips_barriers: true,
        ..Settings::default()
    });
    loop {
        explorer.begin();
        let mut done = vec![Vec::<Done>::new(); threads.len()];
        while let Some(thread) = explorer.next_thread() {
            let mut lines = threads[thread].as_ref()[done[thread].len()..].iter();
            let run = |&line: &Line| {
                let (mut data, mut value) = (None, 1);
                if let Store(.., Some(load)) = line {
                    (data, value) = (Some(done[thread][load].event), done[thread][load].value + 1);
                }
                let (increment, claim) = (|old| Some(old + 1), |old| (old == 0).then_some(7));
                let mut access = match line {
                    Load(address, order) => Access::new(address, Op::Load, order),
                    Store(address, order, _) => Access::new(address, Op::Store(value), order),
                    Increment(address, order) => {
                        Access::new(address, Op::Update(&increment), order)
                    }
                    Claim(address, order) => Access::new(address, Op::Update(&claim), order),
                    Line::Fence(fence) => {
                        let event = explorer.fence(thread, fence, Deps::default())?;
                        done[thread].push(Done { event, value: 0 });
                        return Some(());
                    }
                };
                (access.deps.data, access.may_fail) = (data.as_slice(), matches!(line, Claim(..)));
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
            return;
        }
    }
}
