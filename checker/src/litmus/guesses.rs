//! Values to offer to loads, for the executions that justify themselves.
//!
//! The explorer lets a load read a later store once some execution has made that store. A store
//! that happens only because of that very read is never made. LKMM allows such a cycle if the load
//! acts by no dependency in LKMM's sense: through a plain access, a register that an `if` may
//! assign, a `cmpxchg()`'s expected value, or whether its own thread has a store to read back.
//! Such a load is offered each value that another thread may store for it.

use super::error::{Error, Result};
use super::program::{Loads, Operation, Program};
use super::survey::{MAX_VALUES, Site, survey};
use super::value::Value;
use crate::lkmm::Order;

/// For each operation of a thread.
pub(super) type Guesses = Vec<Vec<u64>>;

/// For each thread.
pub(super) fn guesses(program: &Program) -> Result<Vec<Guesses>> {
    let sites = survey(program);
    let of_thread = |(thread, own): (_, &Vec<_>)| {
        let values = own.iter().map(|load| values_for(&sites, thread, load));
        values.collect()
    };
    sites.iter().enumerate().map(of_thread).collect()
}

fn has(loads: Loads, load: &Site) -> bool {
    loads >> load.operation.number & 1 == 1
}

fn values_for(sites: &[Vec<Site>], thread: usize, load: &Site) -> Result<Vec<u64>> {
    let Operation {
        action,
        order,
        number,
        ..
    } = load.operation;
    let always_acquires = matches!(order, Order::Acquire | Order::Full) && !action.may_fail();
    if load.foreign.is_empty() || !action.reads() || always_acquires {
        return Ok(Vec::new());
    }
    let later = &sites[thread][number..];
    let is_plain = |site: &Site| site.operation.order == Order::Plain;
    let is_plainly_affected = |site: &&Site| {
        let mut causes = later.iter().filter(|other| has(site.causes.all, other));
        has(site.causes.all, load) && (is_plain(site) || causes.any(is_plain))
    };
    // An unseen effect can also be to remove a dependency, and so to free any later store.
    let has_unseen_effect = later.iter().any(|site| has(site.causes.unseen, load));
    // The explorer seeks a cycle through a plain access only where it has seen a race, which a
    // barrier that this load would skip can hide.
    let may_skip_barrier = load.steers && sites.iter().flatten().any(is_plain);
    let exits = Vec::from_iter(later.iter().filter(|site| {
        has_unseen_effect || is_plainly_affected(site) || may_skip_barrier && !AFFECTS(load, site)
    }));
    if !has(reached(sites, thread, &exits, PRECEDES)[thread], load) {
        return Ok(Vec::new());
    }
    if load.foreign.len() >= MAX_VALUES {
        let message = format_args!(
            "no verdict: this load may justify its own value, and has {MAX_VALUES} or more to \
             choose from"
        );
        return Err(Error::at(load.line, message));
    }
    let affected = Vec::from_iter(later.iter().filter(|site| AFFECTS(load, site)));
    let cycle = reached(sites, thread, &affected, AFFECTS);
    let thin_air = thin_air(&cycle).filter(|_| has(cycle[thread], load) && !action.is_on_lock());
    let values = load.foreign.iter().copied().chain(thin_air);
    Ok(values.map(Value::to_bits).collect())
}

/// Whether a load leads on to another operation of its thread.
type Step = fn(&Site, &Site) -> bool;

const AFFECTS: Step = |load, other| has(other.causes.all, load);
const PRECEDES: Step = |load, other| load.operation.number <= other.operation.number;

/// For each thread, the loads that these stores of `thread` lead to, by reads between threads.
fn reached(sites: &[Vec<Site>], thread: usize, stores: &[&Site], step: Step) -> Vec<Loads> {
    let mut reached: Vec<Loads> = vec![0; sites.len()];
    let mut queue = Vec::from_iter(stores.iter().map(|&store| (thread, store)));
    let mut followed: Vec<Loads> = vec![0; sites.len()];
    while let Some((writer, store)) = queue.pop() {
        if has(followed[writer], store) {
            continue;
        }
        followed[writer] |= 1 << store.operation.number;
        for (reader, own) in sites.iter().enumerate().filter(|it| it.0 != writer) {
            for load in own.iter().filter(|load| load.reads_from(store)) {
                if !has(reached[reader], load) {
                    reached[reader] |= 1 << load.operation.number;
                    let next = own.iter().filter(|other| step(load, other));
                    queue.extend(next.map(|site| (reader, site)));
                }
            }
        }
    }
    reached
}

/// Each load of a cycle must give its value the same name, so that is its first load's.
fn thin_air(cycle: &[Loads]) -> Option<Value> {
    let (loads, thread) = cycle.iter().zip(0..).find(|(loads, _)| **loads != 0)?;
    Some(Value::ThinAir(
        thread * Loads::BITS + loads.trailing_zeros(),
    ))
}
