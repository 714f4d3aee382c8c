//! The freelist: one holder at a time, who sees the last one's value, and a true empty.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::iter;

use kslots::freelist::{Builder, Freelist, Lease, StaticFreelist};
use kslots::platform::Platform;
use kslots_c::freelist as c;

use crate::free_count::FreeCount;
use crate::machine::{self, Cpu, Machine, Stepped};

unsafe extern "C" {
    safe static ks_stepped_freelist: c::Api;
}

trait List {
    type Held;

    fn get(&self) -> Option<Self::Held>;
    fn get_batch(&self, batch: &mut [Option<Self::Held>]) -> usize;
    fn put(&self, held: Self::Held);
    fn put_batch(&self, batch: Vec<Self::Held>) {
        batch.into_iter().for_each(|held| self.put(held));
    }
    fn add(&self, value: u64) -> bool;
    fn replace(&self, held: &mut Self::Held, value: u64) -> u64;
    /// The free objects and the misses.
    fn counts(&self) -> (usize, u64);
}

macro_rules! list_in_rust {
    ($List:ty, $get:ident, $get_batch:ident $(, $cpu:expr)?) => {
        impl<'a> List for &'a $List {
            type Held = Lease<'a, u64, Stepped>;

            fn get(&self) -> Option<Self::Held> {
                self.$get($($cpu)?)
            }

            fn get_batch(&self, batch: &mut [Option<Self::Held>]) -> usize {
                self.$get_batch($($cpu,)? batch)
            }

            fn put(&self, _held: Self::Held) {}

            fn put_batch(&self, batch: Vec<Self::Held>) {
                <$List>::put_batch(self, batch);
            }

            fn add(&self, value: u64) -> bool {
                self.try_add(value).is_ok()
            }

            fn replace(&self, held: &mut Self::Held, value: u64) -> u64 {
                std::mem::replace(held, value)
            }

            fn counts(&self) -> (usize, u64) {
                (self.free_estimate(), self.misses())
            }
        }
    };
}

type Static = StaticFreelist<u64, 3, 10, Stepped>;

list_in_rust!(Freelist<u64, Stepped>, try_get, try_get_batch);
list_in_rust!(Static, try_get_on, try_get_batch_on, Stepped::cpu());

impl List for c::Freelist {
    type Held = c::Object;

    fn get(&self) -> Option<c::Object> {
        self.get()
    }

    fn get_batch(&self, batch: &mut [Option<c::Object>]) -> usize {
        self.get_batch(batch)
    }

    fn put(&self, held: c::Object) {
        // SAFETY: a get lent it, and the game puts it once.
        unsafe { self.put(held) }.unwrap();
    }

    fn add(&self, value: u64) -> bool {
        self.try_add(value).is_ok()
    }

    fn replace(&self, held: &mut c::Object, value: u64) -> u64 {
        // SAFETY: a get lent it.
        unsafe { self.replace(*held, value) }
    }

    fn counts(&self) -> (usize, u64) {
        (self.free_estimate(), self.misses())
    }
}

struct Game<'a, L: List> {
    machine: &'a Machine<'a>,
    list: L,
    /// The values of the objects that are in the list, or on their way in.
    free: RefCell<BTreeSet<u64>>,
    held: RefCell<Vec<(L::Held, u64)>>,
    objects: FreeCount,
    room: FreeCount,
    /// The last value given to an object.
    serial: Cell<u64>,
}

impl<L: List> Game<'_, L> {
    fn call<R>(&self, call: impl FnOnce() -> R) -> R {
        self.machine.call(|| self.operation(), call)
    }

    fn fresh(&self) -> u64 {
        self.serial.update(|serial| serial + 1);
        self.serial.get()
    }

    fn get(&self, wanted: usize) {
        let mut batch = Vec::from_iter(iter::repeat_with(|| None).take(wanted));
        self.objects.take(wanted, || {
            self.call(|| match &mut batch[..] {
                [one] => {
                    *one = self.list.get();
                    one.iter().count()
                }
                batch => self.list.get_batch(batch),
            })
        });
        for mut held in batch.into_iter().flatten() {
            let value = self.fresh();
            let found = self.list.replace(&mut held, value);
            assert!(
                self.free.borrow_mut().remove(&found),
                "{found} was not free"
            );
            self.machine.note(found);
            self.held.borrow_mut().push((held, value));
        }
    }

    /// Chooses a held object, if there is one, to put back.
    fn give_up(&self) -> Option<L::Held> {
        let count = self.held.borrow().len();
        let which = (count > 0).then(|| self.machine.dice.below(count))?;
        let (held, value) = self.held.borrow_mut().swap_remove(which);
        self.free.borrow_mut().insert(value);
        Some(held)
    }

    fn put(&self) {
        if let Some(held) = self.give_up() {
            self.call(|| self.list.put(held));
            self.objects.give();
        }
    }

    fn put_batch(&self, most: usize) {
        let batch = Vec::from_iter(iter::from_fn(|| self.give_up()).take(most));
        let count = batch.len();
        self.call(|| self.list.put_batch(batch));
        (0..count).for_each(|_| self.objects.give());
    }

    fn add(&self) {
        let value = self.fresh();
        self.free.borrow_mut().insert(value);
        self.room.take(1, || {
            let added = self.call(|| self.list.add(value));
            match added {
                true => self.objects.give(),
                false => assert!(self.free.borrow_mut().remove(&value), "lent, and refused"),
            }
            added.into()
        });
    }

    fn operation(&self) {
        let dice = &self.machine.dice;
        match dice.below(16) {
            0..5 => self.get(1),
            5..7 => self.get(dice.below(20)),
            7..12 => self.put(),
            12 => (0..dice.below(12)).for_each(|_| self.put()),
            13 => self.put_batch(dice.below(48)),
            _ => (0..dice.below(12)).for_each(|_| self.add()),
        }
    }
}

/// A full list's objects hold their indices.
fn game(machine: &Machine, list: impl List, capacity: usize, full: bool) {
    let objects = if full { capacity } else { 0 };
    let game = Game {
        machine,
        list,
        free: RefCell::new((0..objects as u64).collect()),
        held: RefCell::default(),
        objects: FreeCount::new(objects),
        room: FreeCount::new(capacity - objects),
        serial: Cell::new(capacity as u64),
    };
    while !machine.dice.is_spent() {
        machine.wander();
        game.operation();
        let counts = game.list.counts();
        assert_eq!(counts.0, game.free.borrow().len());
        assert!(counts.0 + game.held.borrow().len() <= capacity);
        machine.note(counts);
    }
    game.get(capacity + 1);
    assert_eq!(game.free.take(), [].into(), "objects were lost");
    (0..capacity).for_each(|_| game.put());
}

fn shape(machine: &Machine) -> (usize, bool) {
    let most = machine.dice.pick(&[4, 24, 24, 100]);
    (machine.dice.below(most), !machine.dice.rarely(3))
}

/// Runs the input on the heap's list, the static one and the C.
pub fn play(bytes: &[u8]) {
    let rust = |machine: &Machine| {
        let ((capacity, full), builder) = (shape(machine), Builder::new().platform::<Stepped>());
        let list = match full {
            true => builder.build_from_iter(0..capacity as u64),
            false => builder.build_empty(capacity),
        };
        game(machine, &list.unwrap(), capacity, full);
    };
    let c = |machine: &Machine| {
        let (capacity, full) = shape(machine);
        let new = if full {
            c::Freelist::full
        } else {
            c::Freelist::empty
        };
        let list = new(&ks_stepped_freelist, capacity as u32).unwrap();
        game(machine, list, capacity, full);
        // SAFETY: the list is not used again.
        unsafe { list.destroy() };
    };
    machine::compare(bytes, Cpu::Roaming, rust, c);
    machine::run(bytes, Cpu::Roaming, |machine| {
        let list = Static::empty();
        game(machine, &list, list.capacity(), false);
    });
}
