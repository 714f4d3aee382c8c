//! A page that the checker watches, and the calls that scenarios make on its slots.

use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;

use kslots::xol::{Builder, Memory};
use kslots_c::xol as c;
use kslots_check::c::Source;
use kslots_check::{Checked, Model, Plain, Spec, call, lock_free, unwatched};
use kslots_support::placed::Placed;
use kslots_support::xol::{InC, InRust, Slots};

const BASE: usize = 0x1000;
const SLOT_SIZE: usize = 32;
const MOST_SLOTS: usize = 4;

/// An instruction is one byte, repeated. This one reaches memory, and then its flush fails.
pub const UNFLUSHABLE: u8 = 0xff;
/// From this one on they are long, and differ only in their middle.
pub const LONG: u8 = 0x80;
/// What a fresh page holds, and its instruction cache does not.
pub const FRESH: u8 = 0;

fn bytes(instruction: u8) -> Vec<u8> {
    match instruction {
        ..LONG => vec![instruction; 4],
        _ => [[LONG; 8], [instruction; 8], [LONG; 8]].concat(),
    }
}

#[derive(Default)]
pub struct Cache {
    /// What a CPU would run in each slot. The accesses race unless holders take turns.
    fetched: [Plain<Option<u8>>; MOST_SLOTS],
    /// The owner's own state, which each write reads.
    pub mapping: Plain<u8>,
}

pub struct Page {
    pub cache: Placed<Cache, Checked>,
    slots: usize,
}

impl Page {
    pub fn wipe(&self) {
        self.cache.fetched.iter().for_each(|slot| slot.set(None));
    }

    /// What a CPU would run in the first slot.
    pub fn first(&self) -> Option<u8> {
        self.fetched(BASE).get()
    }

    fn fetched(&self, address: usize) -> &Plain<Option<u8>> {
        &self.cache.fetched[(address - BASE) / SLOT_SIZE]
    }
}

impl Memory for Page {
    type Error = i32;

    fn addresses(&self) -> Range<usize> {
        BASE..BASE + self.slots * SLOT_SIZE
    }

    fn write(&self, address: usize, bytes: &[u8]) -> Result<(), i32> {
        let flushed = Some(bytes[bytes.len() / 2]).filter(|&byte| byte != UNFLUSHABLE);
        self.cache.mapping.get();
        self.fetched(address).set(flushed);
        flushed.map(drop).ok_or(libc::EFAULT)
    }
}

pub trait Allocator: Slots<Page, Held: 'static> + 'static {
    fn build(page: Page) -> Self;
}

pub type Rust<const WAYS: usize = 1> = InRust<Page, Checked<WAYS>>;

impl<const WAYS: usize> Allocator for Rust<WAYS> {
    fn build(page: Page) -> Self {
        Self(Builder::new().platform().build(page, SLOT_SIZE).unwrap())
    }
}

pub type C<const WAYS: usize = 1> = InC<Page, WAYS>;

impl<const WAYS: usize> Allocator for C<WAYS> {
    fn build(page: Page) -> Self {
        static BUILDS: [OnceLock<&c::Api>; 3] = [const { OnceLock::new() }; 3];
        let api = BUILDS[WAYS].get_or_init(|| {
            let source = Source::new(kslots_c::glue("xol")).include(kslots_c::include());
            let source = source.define(format!("__KS_XOL_WAYS={WAYS}"));
            // SAFETY: `Api` mirrors the glue's table, and the glue has no globals.
            unsafe { source.export("ks_glue_xol") }.unwrap()
        });
        Self::new(api, page, SLOT_SIZE, 0).unwrap()
    }
}

#[derive(Debug)]
enum Call {
    /// `None` if it was full.
    Acquire(Option<usize>),
    Release(usize),
}

/// The addresses of the free slots.
#[derive(Clone)]
struct Free(Vec<usize>);

impl Spec for Free {
    type Call = Call;

    fn apply(&mut self, call: &Call) -> bool {
        let before = self.0.len();
        match *call {
            Call::Acquire(None) => return before == 0,
            Call::Acquire(Some(address)) => self.0.retain(|&free| free != address),
            Call::Release(address) => self.0.push(address),
        }
        self.0.len() != before
    }
}

pub struct Held<A: Allocator>(pub A::Held, u8);

pub struct Probes<A: Allocator> {
    /// What the set-up took, for threads to release; and what they keep, for the final check.
    shelf: [Cell<Option<Held<A>>>; MOST_SLOTS],
    pub xol: Placed<A, Checked>,
    /// Only the final check reads it.
    acquired: Box<Cell<u64>>,
}

impl<A: Allocator> Probes<A> {
    fn execute(&self, Held(slot, instruction): &Held<A>) {
        let fetched = self.xol.memory().fetched(A::address(slot));
        assert_eq!(fetched.get(), Some(*instruction), "what ran in the slot");
        // A write, so that two holders of the same bytes race too.
        fetched.set(Some(*instruction));
    }

    fn acquire_by(
        &self,
        instruction: u8,
        acquire: impl FnOnce(&[u8]) -> Result<A::Held, i32>,
    ) -> Result<Held<A>, i32> {
        let held = Held(acquire(&bytes(instruction))?, instruction);
        self.acquired.set(self.acquired.get() + 1);
        self.execute(&held);
        Ok(held)
    }

    pub fn try_acquire(&self, instruction: u8) -> Result<Held<A>, i32> {
        self.acquire_by(instruction, |bytes| {
            let describe = |got: &Result<_, _>| Call::Acquire(got.as_ref().ok().map(A::address));
            call(|| lock_free(|| self.xol.try_acquire(bytes)), describe)
        })
    }

    pub fn acquire(&self, instruction: u8) -> Result<Held<A>, i32> {
        self.acquire_by(instruction, |bytes| self.xol.acquire(bytes))
    }

    pub fn acquire_timeout(&self, instruction: u8) -> Result<Held<A>, i32> {
        self.acquire_by(instruction, |bytes| self.xol.acquire_timeout(bytes, 1000))
    }

    pub fn release(&self, held: Held<A>) {
        self.execute(&held);
        let address = A::address(&held.0);
        call(
            || lock_free(|| self.xol.release(held.0)),
            |()| Call::Release(address),
        );
    }

    /// An acquire that must succeed, and its release.
    pub fn step(&self, instruction: u8) {
        self.release(
            self.try_acquire(instruction)
                .expect("N slots serve N holders"),
        );
    }

    /// The same, without running the slot.
    pub fn step_unchecked(&self, instruction: u8) {
        self.xol
            .release(self.xol.try_acquire(&bytes(instruction)).unwrap());
        self.acquired.set(self.acquired.get() + 1);
    }

    /// An acquire that may find every slot held, and its release.
    pub fn try_step(&self, instruction: u8) {
        match self.try_acquire(instruction) {
            Ok(held) => self.release(held),
            Err(errno) => assert_eq!(errno, libc::EBUSY),
        }
    }

    pub fn keep(&self, place: usize, held: Result<Held<A>, i32>) {
        assert!(self.shelf[place].replace(Some(held.unwrap())).is_none());
    }

    pub fn release_kept(&self, place: usize) {
        self.release(self.shelf[place].take().expect("it was kept"));
    }

    /// No slot is lost, and each acquire was a hit or a write.
    fn audit(&self) {
        let kept = self.shelf.iter().filter_map(Cell::take);
        kept.for_each(|held| self.release(held));
        assert_eq!(
            self.xol.free_estimate(),
            self.xol.memory().slots,
            "free slots"
        );
        let [hits, writes, ..] = self.xol.counts();
        assert_eq!(hits + writes, self.acquired.get(), "hits and writes");
    }
}

/// Slots on which `prepare` has run, on CPU 0.
pub fn slots<A: Allocator>(
    cpus: usize,
    slots: usize,
    prepare: impl Fn(&Probes<A>) + 'static,
) -> Model<Probes<A>> {
    let setup = move || {
        let cache = Placed::new(Cache::default());
        let probes = Probes {
            shelf: Default::default(),
            xol: Placed::new(A::build(Page { cache, slots })),
            acquired: unwatched(Box::default),
        };
        prepare(&probes);
        probes
    };
    Model::new("", setup)
        .cpus(cpus)
        // A release in C tells a first waiter which CPUs to interrupt. `membarrier` knows that itself.
        .drift_except("xol_waiters.h")
        .drift_except("xol/waiters.rs")
        .finally(Probes::audit)
}

/// The same, for scenarios with no waiting and no failed write, whose history must be linearizable.
pub fn linearizable<A: Allocator>(
    cpus: usize,
    count: usize,
    prepare: impl Fn(&Probes<A>) + 'static,
) -> Model<Probes<A>> {
    let addresses = (0..count).map(|slot| BASE + slot * SLOT_SIZE);
    slots(cpus, count, prepare).linearizable(Free(addresses.collect()))
}
