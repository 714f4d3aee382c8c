//! SRCU, whose sections may sleep, and may end on another thread than they began on.
//!
//! Unless the engine models it, a domain is a hidden word. Its top byte counts the sections that
//! have begun, which gives each its index, and each open section has a bit below.

use super::{access, context, fences, waiting};
use crate::data::{FailureKind, Op, Order, Seen, Site};
use crate::state::hidden::{MAX_KEYS, Word};
use crate::state::thread::Reason;
use crate::state::{engine, fail, is_on, note, with};

const MAX_SECTIONS: u64 = 56;
const OPEN: u64 = (1 << MAX_SECTIONS) - 1;

fn word(domain: usize) -> Word {
    match with(|x| x.hidden.srcu_domains.index(domain)) {
        Some(index) => Word::Srcu(index),
        None => fail(
            FailureKind::Limit,
            format!("a model has at most {MAX_KEYS} SRCU domains"),
        ),
    }
}

fn open(domain: usize) -> u64 {
    let begin = Op::Rmw {
        name: "srcu_read_lock",
        apply: |word, _| (word + (1 << MAX_SECTIONS)) | 1 << (word >> MAX_SECTIONS),
        operand: 0,
    };
    let index = access::hidden(word(domain), begin, Order::Acquire).read >> MAX_SECTIONS;
    if index >= MAX_SECTIONS {
        fail(
            FailureKind::Limit,
            format!("an SRCU domain has at most {MAX_SECTIONS} sections"),
        );
    }
    index
}

fn close(domain: usize, index: u64, site: Site) {
    let bit = if index < MAX_SECTIONS { 1 << index } else { 0 };
    if access::hidden(word(domain), Op::and(!bit), Order::Release).read & bit == 0 {
        fail(
            FailureKind::Misuse,
            format!("no SRCU section with the index {index} is open at {site}"),
        );
    }
}

fn wait_for_readers(domain: usize, site: Site) {
    let word = word(domain);
    let read = || access::hidden(word, Op::add(0), Order::AcqRel).read;
    fences::implied(site);
    let mut value = read();
    let earlier = value & OPEN;
    while value & earlier != 0 {
        let seen = Seen {
            place: access::place_of(word),
            value,
            operand: 0,
        };
        waiting::stall(&[seen], Reason::Readers, site);
        value = read();
    }
    fences::implied(site);
}

/// Returns the index that ends the section.
pub(crate) fn srcu_read_lock(domain: usize, site: Site) -> u64 {
    if !is_on() {
        return 0;
    }
    context::point(true, false);
    let index = match engine().grace_periods() {
        Some(engine) => {
            let effect = engine.srcu_read_lock(domain, site);
            with(|x| x.note_read(effect.event));
            effect.read
        }
        None => open(domain),
    };
    note("SRCU read lock", site);
    index
}

pub(crate) fn srcu_read_unlock(domain: usize, index: u64, site: Site) {
    if !is_on() {
        return;
    }
    context::point(true, false);
    note("SRCU read unlock", site);
    match engine().grace_periods() {
        Some(engine) => engine.srcu_read_unlock(domain, index, site),
        None => close(domain, index, site),
    }
}

/// Each of the domain's sections either ends before this returns, or begins after this began.
pub(crate) fn synchronize_srcu(domain: usize, site: Site) {
    if !is_on() || !with(|x| x.is_racing()) {
        return;
    }
    context::point(true, false);
    note("SRCU grace period begins", site);
    match engine().grace_periods() {
        Some(engine) => engine.synchronize_srcu(domain, site),
        None => wait_for_readers(domain, site),
    }
    note("SRCU grace period ends", site);
}
