//! As many objects as holders. Each counts its uses with plain accesses.

use kslots::freelist::{Freelist, Lease};

use crate::{Context, Count, sum};

/// How many objects a thread keeps between rounds, so that the home cells run out.
pub const KEPT: usize = 4;

#[derive(Default)]
pub struct Tally(Count);

impl Tally {
    pub fn operations(&self) -> u64 {
        2 * self.0.get()
    }
}

pub struct Object {
    id: usize,
    is_held: bool,
    uses: u64,
}

pub struct Held<'a>(Lease<'a, Object>);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        assert!(self.0.is_held, "an object had two holders");
        self.0.is_held = false;
    }
}

pub struct Soak(Freelist<Object>);

impl Soak {
    pub fn new(holders: usize) -> Self {
        Self(
            Freelist::from_fn(holders, |id| Object {
                id,
                is_held: false,
                uses: 0,
            })
            .unwrap(),
        )
    }

    pub fn get(&self, context: &Context) -> Held<'_> {
        let mut object = self.0.try_get().expect("N objects serve N holders");
        assert!(!object.is_held, "an object has two holders");
        object.is_held = true;
        object.uses += 1;
        context.freelist.0.add(1);
        Held(object)
    }

    pub fn audit(&self, contexts: &[Context]) -> String {
        let capacity = self.0.capacity();
        let mut all = Vec::from_iter((0..=capacity).map_while(|_| self.0.try_get()));
        all.sort_by_key(|object| object.id);
        assert!(
            all.iter().map(|object| object.id).eq(0..capacity),
            "an object is lost"
        );
        let uses: u64 = all.iter().map(|object| object.uses).sum();
        assert_eq!(uses, sum(contexts, |context| context.freelist.0.get()));
        format!("{capacity} objects are back, and counted all {uses} gets")
    }
}
