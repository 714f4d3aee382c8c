//! Two lists under constant revocations: one with as many objects as holders, and one with too few.
//! Each object counts its uses with plain accesses.

use std::time::Duration;

use kslots::freelist::{Builder, Freelist, Lease};
use kslots_support::counting::{Eager, Event};
use kslots_support::needs::Need;

use crate::{Context, Count, sum};

/// How many objects a thread keeps between rounds, so that the home cells run out.
pub const KEPT: usize = 4;
/// More than a CPU's cells, and few enough for one batch to take them all.
const SCARCE: usize = 16;

#[derive(Default)]
pub struct Tally {
    gets: Count,
    batches: Count,
    revocations: Count,
    waits: Count,
}

impl Tally {
    pub fn operations(&self) -> u64 {
        2 * self.gets.get()
    }

    /// Takes over the counts of the calling thread, which include its handlers'.
    pub fn end_thread(&self) {
        self.revocations.add(Event::Revocation.count());
        self.waits.add(Event::Wait.count());
    }
}

pub struct Object {
    id: usize,
    is_held: bool,
    uses: u64,
}

impl Object {
    fn enter(&mut self, context: &Context) {
        assert!(!self.is_held, "an object has two holders");
        self.is_held = true;
        self.uses += 1;
        context.freelist.gets.add(1);
    }

    fn leave(&mut self) {
        assert!(self.is_held, "an object had two holders");
        self.is_held = false;
    }
}

pub struct Held<'a>(Lease<'a, Object, Eager>);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.leave();
    }
}

pub struct Soak {
    exact: Freelist<Object, Eager>,
    scarce: Freelist<Object, Eager>,
}

impl Soak {
    pub fn new(holders: usize) -> Self {
        let object = |id| Object {
            id,
            is_held: false,
            uses: 0,
        };
        let list = |objects| Builder::new().platform().build_from_fn(objects, object);
        Self {
            exact: list(holders).unwrap(),
            scarce: list(SCARCE).unwrap(),
        }
    }

    pub fn get(&self, context: &Context) -> Held<'_> {
        // Now and then it names a CPU at random, whose words it then has to revoke.
        let object = match context.random() {
            random if random >> 56 == 0 => self.exact.try_get_on(random as usize),
            _ => self.exact.try_get(),
        };
        let mut object = object.expect("N objects serve N holders");
        object.enter(context);
        Held(object)
    }

    /// In some rounds, takes a batch of the scarce objects and puts it back.
    pub fn scramble(&self, context: &Context, random: u64, may_sleep: bool) {
        let mut random = fastrand::Rng::with_seed(random);
        if random.u8(..16) != 0 {
            return;
        }
        let mut batch = [const { None }; SCARCE];
        let batch = &mut batch[..random.usize(1..=SCARCE)];
        if may_sleep {
            batch[0] = match random.bool() {
                true => Some(self.scarce.get()),
                false => self.scarce.get_timeout(Duration::from_micros(100)),
            };
        }
        self.scarce.try_get_batch(batch);
        (batch.iter_mut().flatten()).for_each(|object| object.enter(context));
        (batch.iter_mut().flatten()).for_each(|object| object.leave());
        let leases = batch.iter_mut().filter_map(Option::take);
        self.scarce.put_batch(leases);
        context.freelist.batches.add(1);
    }

    pub fn audit(&self, contexts: &[Context]) -> String {
        let total = |count: fn(&Tally) -> &Count| sum(contexts, |it| count(&it.freelist).get());
        let uses = uses_of_all(&self.exact) + uses_of_all(&self.scarce);
        assert_eq!(uses, total(|tally| &tally.gets));
        let revocations = total(|tally| &tally.revocations);
        let lack = Need::Rseq.lack().or_else(|| Need::TwoCpus.lack());
        assert!(revocations > 0 || lack.is_some(), "no word was revoked");
        format!(
            "{} objects are back, and counted all {uses} gets; {} batches, {} waits, \
             {revocations} revocations{}",
            self.exact.capacity() + SCARCE,
            total(|tally| &tally.batches),
            total(|tally| &tally.waits),
            lack.map(|why| format!(" ({why})")).unwrap_or_default(),
        )
    }
}

/// Checks that each object is free, once.
fn uses_of_all(list: &Freelist<Object, Eager>) -> u64 {
    let capacity = list.capacity();
    let mut all = Vec::from_iter((0..=capacity).map_while(|_| list.try_get()));
    all.sort_by_key(|object| object.id);
    assert!(
        all.iter().map(|object| object.id).eq(0..capacity),
        "an object is lost"
    );
    all.iter().map(|object| object.uses).sum()
}
