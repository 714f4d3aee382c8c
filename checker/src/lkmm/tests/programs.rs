//! Random programs, small enough to try every graph of.

use super::*;

/// Marked accesses, barriers and RCU.
pub(super) fn marked(rng: &mut fastrand::Rng) -> Vec<Vec<Line>> {
    let (threads, addresses) = (rng.usize(2..=3), rng.u64(2..=3));
    let thread = |_| {
        let mut lines = Vec::new();
        for _ in 0..rng.usize(2..=5 - threads) {
            let (address, strong) = (rng.u64(..addresses), rng.u8(..4) == 0);
            let order = |strongly| if strong { strongly } else { Relaxed };
            let load = lines
                .iter()
                .rposition(|line| matches!(line, Load(..) | Increment(..)));
            lines.push(match rng.u8(..8) {
                0..3 => Load(address, order(Acquire)),
                3..6 => Store(address, order(Release), load.filter(|_| rng.u8(..3) == 0)),
                6 => Increment(
                    address,
                    order(rng.choice([Acquire, Release, Full]).unwrap()),
                ),
                _ => Claim(
                    address,
                    order(rng.choice([Acquire, Release, Full]).unwrap()),
                ),
            });
            lines.extend(
                rng.choice([MB, WMB, RMB, SYNC])
                    .filter(|_| rng.u8(..5) == 0),
            );
        }
        if rng.u8(..4) == 0 && !lines.iter().any(|line| matches!(line, Store(.., Some(_)))) {
            lines.retain(|line| !matches!(line, Line::Fence(Fence::SyncRcu)));
            lines = [&[LOCK], &lines[..], &[UNLOCK]].concat();
        }
        lines
    };
    (0..threads).map(thread).collect()
}

/// Threads of little but updates, whose values depend on each other.
pub(super) fn updates(rng: &mut fastrand::Rng) -> Vec<Vec<Line>> {
    let (threads, addresses) = (rng.usize(2..=4), rng.u64(2..=3));
    let mut spare = 7 - threads.max(3) - usize::from(addresses == 2);
    let thread = |_| {
        let extra = rng.usize(1..=2 + usize::from(threads == 2)).min(spare);
        spare -= extra;
        let mut lines = Vec::new();
        for _ in 0..=extra {
            let (address, strong) = (rng.u64(..addresses), rng.u8(..4) == 0);
            let order = |strongly| if strong { strongly } else { Relaxed };
            let update = order(rng.choice([Acquire, Release, Full, NoReturn]).unwrap());
            let load = lines
                .iter()
                .rposition(|line| matches!(line, Load(..) | Increment(..)));
            lines.push(match rng.u8(..8) {
                0 => Load(address, order(Acquire)),
                1 => Store(address, order(Release), load.filter(|_| rng.bool())),
                2..6 => Increment(address, update),
                _ => Claim(address, update),
            });
            lines.extend(rng.choice([MB, WMB, RMB]).filter(|_| rng.u8(..10) == 0));
        }
        lines
    };
    let mut all = Vec::from_iter((0..threads).map(thread));
    rng.shuffle(&mut all);
    all
}

/// Plain accesses among marked ones, with barriers, RCU or a lock around them.
pub(super) fn plain(rng: &mut fastrand::Rng) -> Vec<Vec<Line>> {
    let (threads, has_rcu) = (rng.usize(2..=3), rng.bool());
    let thread = |thread| {
        let (len, mut lines) = (rng.usize(2..=6 - threads), Vec::new());
        let guards = match rng.u8(..4) {
            0 | 1 if has_rcu && thread > 0 => Some([LOCK, UNLOCK]),
            2 if !has_rcu && thread < 2 => Some([SpinLock, SpinUnlock]),
            _ => None,
        };
        let first = rng.usize(..len);
        let last = rng.usize(first..len);
        for index in 0..len {
            lines.extend(guards.filter(|_| index == first).map(|guards| guards[0]));
            let address = rng.u64(..3);
            let (is_plain, strong) = (address == X && rng.u8(..4) > 0, rng.bool());
            let order = |strongly| match (is_plain, strong) {
                (true, _) => Order::Plain,
                (_, true) => strongly,
                _ => Relaxed,
            };
            let load = lines.iter().rposition(|line| matches!(line, Load(..)));
            lines.push(match rng.u8(..9) {
                0..4 => Load(address, order(Acquire)),
                4..8 => Store(address, order(Release), load.filter(|_| rng.u8(..3) == 0)),
                _ => Increment(address, if strong { Full } else { Relaxed }),
            });
            let strongest = if has_rcu && guards.is_none() {
                SYNC
            } else {
                MB
            };
            lines.extend(
                rng.choice([strongest, strongest, WMB, RMB])
                    .filter(|_| rng.u8(..3) == 0),
            );
            lines.extend(guards.filter(|_| index == last).map(|guards| guards[1]));
        }
        lines
    };
    let mut all = Vec::from_iter((0..threads).map(thread));
    rng.shuffle(&mut all);
    all
}

/// Barriers that depend on what a load reads.
pub(super) fn branches(rng: &mut fastrand::Rng) -> Vec<Vec<Line>> {
    let mut threads = if rng.bool() {
        marked(rng)
    } else {
        updates(rng)
    };
    for lines in &mut threads {
        for index in 0..lines.len() {
            let load = lines[..index]
                .iter()
                .rposition(|line| matches!(line, Load(..) | Increment(..)));
            if let (Line::Fence(Fence::Mb | Fence::Rmb | Fence::Wmb), Some(load)) =
                (lines[index], load)
            {
                lines[index] = MbIfZero(load);
            }
        }
    }
    threads
}
