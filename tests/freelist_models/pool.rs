//! The two implementations behind one interface, and the calls that scenarios make on it.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use kslots::freelist::{Builder, Lease};
use kslots_c::freelist as c;
use kslots_check::c::Source;
use kslots_check::{Checked, Model, call, lock_free, move_to, unwatched, wait_free};

use crate::spec::{Call, Objects};

/// A list of `u64`s. An object's low byte is its number, and the rest counts its uses.
pub trait List: 'static {
    type Held: 'static;

    fn full(capacity: usize) -> Self;
    fn empty(capacity: usize) -> Self;
    fn add(&self, value: u64) -> bool;
    fn get(&self) -> Option<Self::Held>;
    fn get_two(&self) -> [Option<Self::Held>; 2];
    fn put(&self, held: Self::Held);
    /// With plain accesses, which race unless the hand-off is ordered.
    fn replace(&self, held: &mut Self::Held, value: u64) -> u64;
    fn free_estimate(&self) -> usize;
    fn misses(&self) -> u64;
}

type Platform<const CELLS: usize, const PERIOD: u64> = Checked<CELLS, 1, 1, PERIOD>;

/// With a `PERIOD` of 0 no word is reserved, and the C must make the same accesses.
pub struct Rust<const CELLS: usize = 1, const PERIOD: u64 = 0>(
    kslots::Freelist<u64, Platform<CELLS, PERIOD>>,
);

impl<const CELLS: usize, const PERIOD: u64> Rust<CELLS, PERIOD> {
    fn unbound(lease: Lease<'_, u64, Platform<CELLS, PERIOD>>) -> <Self as List>::Held {
        // SAFETY: `Pool` puts back or forgets all that it holds before it drops its list.
        unsafe { std::mem::transmute(lease) }
    }
}

impl<const CELLS: usize, const PERIOD: u64> List for Rust<CELLS, PERIOD> {
    type Held = Lease<'static, u64, Platform<CELLS, PERIOD>>;

    fn full(capacity: usize) -> Self {
        Self(
            Builder::new()
                .platform()
                .build_from_fn(capacity, |index| index as u64)
                .unwrap(),
        )
    }

    fn empty(capacity: usize) -> Self {
        Self(Builder::new().platform().build_empty(capacity).unwrap())
    }

    fn add(&self, value: u64) -> bool {
        self.0.try_add(value).is_ok()
    }

    fn get(&self) -> Option<Self::Held> {
        self.0.try_get().map(Self::unbound)
    }

    fn get_two(&self) -> [Option<Self::Held>; 2] {
        let mut batch = [None, None];
        self.0.try_get_batch(&mut batch);
        batch.map(|lease| lease.map(Self::unbound))
    }

    fn put(&self, held: Self::Held) {
        drop(held);
    }

    fn replace(&self, held: &mut Self::Held, value: u64) -> u64 {
        std::mem::replace(held, value)
    }

    fn free_estimate(&self) -> usize {
        self.0.free_estimate()
    }

    fn misses(&self) -> u64 {
        self.0.misses()
    }
}

pub struct C<const HOME_CELLS: usize = 1> {
    list: c::Freelist,
}

/// The header, built on the checker with this many home cells.
pub fn api(home_cells: usize) -> &'static c::Api {
    static BUILDS: [OnceLock<&c::Api>; 3] = [const { OnceLock::new() }; 3];
    BUILDS[home_cells].get_or_init(|| {
        let source = Source::new(kslots_c::glue("freelist")).include(kslots_c::include());
        // SAFETY: `Api` mirrors the glue's table, and the glue has no globals.
        unsafe {
            source
                .define(format!("__KS_HOME_CELLS={home_cells}"))
                .export("ks_glue_freelist")
        }
        .unwrap()
    })
}

impl<const HOME_CELLS: usize> List for C<HOME_CELLS> {
    type Held = c::Object;

    fn full(capacity: usize) -> Self {
        Self {
            list: c::Freelist::full(api(HOME_CELLS), capacity as u32).unwrap(),
        }
    }

    fn empty(capacity: usize) -> Self {
        Self {
            list: c::Freelist::empty(api(HOME_CELLS), capacity as u32).unwrap(),
        }
    }

    fn add(&self, value: u64) -> bool {
        self.list.try_add(value).is_ok()
    }

    fn get(&self) -> Option<c::Object> {
        self.list.get()
    }

    fn get_two(&self) -> [Option<c::Object>; 2] {
        let mut batch = [None, None];
        self.list.get_batch(&mut batch);
        batch
    }

    fn put(&self, held: c::Object) {
        // SAFETY: the caller holds the object, or else the checker fails the model.
        unsafe { self.list.put(held) }.unwrap();
    }

    fn replace(&self, held: &mut c::Object, value: u64) -> u64 {
        // SAFETY: as for `put`.
        unsafe { self.list.replace(*held, value) }
    }

    fn free_estimate(&self) -> usize {
        self.list.free_estimate()
    }

    fn misses(&self) -> u64 {
        self.list.misses()
    }
}

impl<const HOME_CELLS: usize> Drop for C<HOME_CELLS> {
    fn drop(&mut self) {
        // SAFETY: nothing uses the list after this.
        unsafe { self.list.destroy() }
    }
}

pub struct Held<L: List> {
    held: L::Held,
    pub number: u8,
}

/// A list whose every call is lock-free and goes into the history.
pub struct Pool<L: List> {
    /// What the set-up took, for threads to put back; and what they keep, for the final check.
    shelf: [Cell<Option<Held<L>>>; 8],
    pub list: L,
    /// For one thread to tell another something, past the list.
    pub flag: AtomicU64,
    // Only the final check reads these, so they carry nothing between threads.
    objects: Box<Cell<usize>>,
    uses: Box<Cell<u64>>,
    misses: Box<Cell<u64>>,
    expected_misses: Cell<Option<u64>>,
}

impl<L: List> Pool<L> {
    fn new(list: L, objects: usize) -> Self {
        Self {
            shelf: Default::default(),
            list,
            flag: 0.into(),
            objects: unwatched(|| Box::new(objects.into())),
            uses: unwatched(Box::default),
            misses: unwatched(Box::default),
            expected_misses: None.into(),
        }
    }

    /// Uses the object, and finds out which it is.
    fn identify(&self, mut held: L::Held) -> Held<L> {
        let value = self.list.replace(&mut held, u64::MAX);
        self.list.replace(&mut held, value.wrapping_add(0x100));
        self.uses.set(self.uses.get() + 1);
        Held {
            held,
            number: value as u8,
        }
    }

    /// Uses the object once more.
    pub fn touch(&self, held: Held<L>) -> Held<L> {
        self.identify(held.held)
    }

    /// This execution must end with so many gets failed.
    pub fn expect_misses(&self, misses: u64) {
        self.expected_misses.set(Some(misses));
    }

    pub fn get(&self) -> Option<Held<L>> {
        let get = || lock_free(|| self.list.get()).map(|held| self.identify(held));
        let got = call(get, |got| Call::Get(got.as_ref().map(|held| held.number)));
        self.misses
            .set(self.misses.get() + u64::from(got.is_none()));
        got
    }

    pub fn must_get(&self) -> Held<L> {
        self.get().expect("N objects serve N holders")
    }

    pub fn get_two(&self) -> Vec<Held<L>> {
        let get = || {
            lock_free(|| self.list.get_two())
                .into_iter()
                .flatten()
                .map(|held| self.identify(held))
                .collect()
        };
        let got: Vec<_> = get();
        self.misses
            .set(self.misses.get() + u64::from(got.len() < 2));
        got
    }

    pub fn put(&self, Held { held, number }: Held<L>) {
        call(|| lock_free(|| self.list.put(held)), |()| Call::Put(number));
    }

    /// A put to a cell is one store, with a load for sleepers in Rust, and in C a store to the node.
    pub fn put_home(&self, Held { held, number }: Held<L>) {
        call(
            || wait_free(2, || self.list.put(held)),
            |()| Call::Put(number),
        );
    }

    /// A get that must succeed, and its put.
    pub fn borrow(&self) {
        self.put(self.must_get());
    }

    /// A get that may fail, and its put.
    pub fn try_borrow(&self) {
        if let Some(held) = self.get() {
            self.put(held);
        }
    }

    pub fn add(&self, number: u8) -> bool {
        // An add that has reserved its place makes another find the list full, before a get can
        // find its object. So to the history, only one that succeeds is a call.
        let added = call(
            || lock_free(|| self.list.add(number.into())),
            |&added| Call::Add(added.then_some(number)),
        );
        self.objects.set(self.objects.get() + usize::from(added));
        added
    }

    pub fn shelve(&self, place: usize, held: Option<Held<L>>) {
        assert!(self.shelf[place].replace(held).is_none());
    }

    pub fn unshelve(&self, place: usize) -> Held<L> {
        self.shelf[place].take().expect("the set-up shelved it")
    }

    /// Nothing is lost or doubled, no use is forgotten, and both counts are exact.
    fn audit(&self) {
        self.shelf
            .iter()
            .filter_map(Cell::take)
            .for_each(|held| self.list.put(held.held));
        if let Some(expected) = self.expected_misses.get() {
            assert_eq!(
                self.misses.get(),
                expected,
                "a get failed with an object free"
            );
        }
        assert_eq!(self.list.misses(), self.misses.get(), "misses");
        assert_eq!(
            self.list.free_estimate(),
            self.objects.get(),
            "the estimate"
        );
        let mut all: Vec<_> = std::iter::from_fn(|| self.list.get())
            .take(self.objects.get() + 1)
            .collect();
        let values: Vec<_> = all
            .iter_mut()
            .map(|held| self.list.replace(held, 0))
            .collect();
        let numbers = values
            .iter()
            .fold(0u64, |numbers, value| numbers | 1 << (value & 0x3f));
        assert_eq!(
            (values.len(), numbers.count_ones() as usize),
            (self.objects.get(), self.objects.get()),
            "objects"
        );
        assert_eq!(
            values.iter().map(|value| value >> 8).sum::<u64>(),
            self.uses.get(),
            "uses"
        );
        all.into_iter().for_each(|held| self.list.put(held));
    }
}

impl Pool<Rust> {
    /// A get that sleeps. It is no part of the history.
    pub fn get_within(&self, timeout: Option<Duration>) -> Option<Held<Rust>> {
        let lease = match timeout {
            Some(timeout) => self.list.0.get_timeout(timeout),
            None => Some(self.list.0.get()),
        };
        self.misses
            .update(|misses| misses + u64::from(lease.is_none()));
        lease.map(|lease| self.identify(Rust::unbound(lease)))
    }

    /// It is no part of the history.
    pub fn put_batch<const LEN: usize>(&self, held: [Held<Rust>; LEN]) {
        let leases = held.map(|held| held.held);
        lock_free(|| self.list.0.put_batch(leases));
    }
}

fn model<L: List>(cpus: usize, setup: impl Fn() -> Pool<L> + 'static) -> Model<Pool<L>> {
    Model::new("", setup)
        .cpus(cpus)
        // Its one access stores a node's ticket, which the Rust keeps in the lease.
        .drift_except("shard_node.h")
        // Only the Rust can sleep, so only its put looks for sleepers.
        .drift_except("freelist/sleepers.rs")
        .finally(Pool::audit)
}

/// A full list that `prepare` has used, for scenarios whose calls are not linearizable one by one.
///
/// Object `i` starts in shard `i % cpus`. With one cell, the first `cpus` objects have one.
pub fn without_history<L: List>(
    cpus: usize,
    objects: usize,
    prepare: impl Fn(&Pool<L>) + 'static,
) -> Model<Pool<L>> {
    model(cpus, move || {
        let pool = Pool::new(L::full(objects), objects);
        prepare(&pool);
        pool
    })
}

/// The same, with every call held to the specification.
pub fn prepared<L: List>(
    cpus: usize,
    objects: usize,
    prepare: impl Fn(&Pool<L>) + 'static,
) -> Model<Pool<L>> {
    without_history(cpus, objects, prepare).linearizable(Objects::free(objects))
}

/// A full list, of which each CPU has taken its objects with these numbers onto the shelf.
pub fn full<L: List>(cpus: usize, objects: usize, out: &'static [u8]) -> Model<Pool<L>> {
    prepared(cpus, objects, move |pool| {
        for cpu in (0..cpus).filter(|&cpu| out.iter().any(|&out| usize::from(out) % cpus == cpu)) {
            move_to(cpu);
            let mut share = Vec::from_iter((cpu..objects).step_by(cpus).map(|_| pool.must_get()));
            share.sort_by_key(|held| held.number);
            for held in share {
                match out.contains(&held.number) {
                    true => pool.shelve(held.number.into(), Some(held)),
                    false => pool.put(held),
                }
            }
        }
    })
}

/// One shard, whose 4 objects CPU 0 has taken onto the shelf, so that its route skips the cells.
pub fn all_out<L: List>() -> Model<Pool<L>> {
    full::<L>(1, 4, &[0, 1, 2, 3])
}

pub fn empty<L: List>(cpus: usize, capacity: usize) -> Model<Pool<L>> {
    let setup = move || Pool::new(L::empty(capacity), 0);
    model(cpus, setup).linearizable(Objects::free(0))
}
