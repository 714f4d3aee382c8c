//! XOL slots: one holder, the right bytes, no reuse of unknown content, and a true full.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use kslots::xol::{Builder, Memory};
use kslots_support::xol::{InC, InRust, Slots};
use libc::{EALREADY, EBUSY, EFAULT, EINVAL, ETIMEDOUT};

use crate::free_count::FreeCount;
use crate::machine::{self, Cpu, Machine, Stepped};

unsafe extern "C" {
    safe static ks_stepped_xol: kslots_c::xol::Api;
}

const BASE: usize = 0x7000;

#[derive(Clone, Default)]
struct Slot {
    /// The last write, if it succeeded, and how many invalidations had begun by its end.
    written: Option<(Vec<u8>, u64)>,
    is_taken: bool,
}

/// The memory, which judges each write.
struct Page {
    slots: RefCell<Vec<Slot>>,
    slot_size: usize,
    reserved: usize,
    /// Whether the innermost acquire's write is to fail.
    failing: Cell<bool>,
    invalidations: Cell<u64>,
    writes: Cell<u64>,
}

impl Page {
    fn new(machine: &Machine) -> Self {
        let dice = &machine.dice;
        let (most, reserved) = (dice.pick(&[3, 12, 40, 130]), dice.below(3));
        Self {
            slots: RefCell::new(vec![Slot::default(); reserved + 1 + dice.below(most)]),
            slot_size: dice.pick(&[4, 1, 7, 16, 17, 40, 128]),
            reserved,
            failing: Cell::new(false),
            invalidations: Cell::new(0),
            writes: Cell::new(0),
        }
    }

    /// The slot that starts at `address`, if it may be lent.
    fn index(&self, address: usize) -> Option<usize> {
        let offset = address.checked_sub(BASE)?;
        let lendable = self.reserved..self.slots.borrow().len();
        Some(offset / self.slot_size)
            .filter(|index| offset.is_multiple_of(self.slot_size) && lendable.contains(index))
    }

    /// Marks a slot as held or being written, or as neither.
    fn mark(&self, address: usize, is_taken: bool) -> usize {
        let index = self.index(address).expect("not a slot's address");
        let was = std::mem::replace(&mut self.slots.borrow_mut()[index].is_taken, is_taken);
        assert_ne!(was, is_taken, "slot {index} has two users");
        index
    }
}

impl Memory for Page {
    type Error = i32;

    fn addresses(&self) -> Range<usize> {
        BASE..BASE + self.slots.borrow().len() * self.slot_size
    }

    fn write(&self, address: usize, bytes: &[u8]) -> Result<(), i32> {
        let index = self.mark(address, true);
        machine::step();
        self.mark(address, false);
        let written = (!self.failing.get()).then(|| (bytes.to_vec(), self.invalidations.get()));
        self.writes
            .update(|writes| writes + u64::from(written.is_some()));
        self.slots.borrow_mut()[index].written = written;
        if self.failing.get() {
            Err(EFAULT)
        } else {
            Ok(())
        }
    }
}

struct Game<'a, X: Slots<Page>> {
    machine: &'a Machine<'a>,
    xol: &'a X,
    held: RefCell<Vec<X::Held>>,
    free: FreeCount,
    acquired: Cell<u64>,
    /// The number of the latest invalidation that has returned.
    invalidated: Cell<u64>,
}

impl<X: Slots<Page>> Game<'_, X> {
    fn call<R>(&self, call: impl FnOnce() -> R) -> R {
        self.machine.call(|| self.operation(), call)
    }

    fn acquire(&self) {
        let (dice, page) = (&self.machine.dice, self.xol.memory());
        let size = page.slot_size;
        let len = dice.pick(&[size, size, size, size, 1, size.div_ceil(2), size + 1, 0]);
        let mut bytes = vec![0; len];
        if len > 0 {
            let kinds = dice.pick(&[2, 2, 6, 256]);
            bytes[dice.pick(&[len - 1, 0, len / 2])] = dice.below(kinds) as u8;
        }
        if !(1..=size).contains(&len) {
            return assert_eq!(self.xol.try_acquire(&bytes).err(), Some(EINVAL));
        }
        let timed = !self.machine.in_interrupt() && dice.rarely(4);
        let (outer, since) = (
            page.failing.replace(dice.rarely(16)),
            self.invalidated.get(),
        );
        let mut result = Err(0);
        self.free.take(1, || {
            result = self.call(|| match timed {
                true => self.xol.acquire_timeout(&bytes, 0),
                false => self.xol.try_acquire(&bytes),
            });
            usize::from(!matches!(result, Err(EBUSY | ETIMEDOUT)))
        });
        let failing = page.failing.replace(outer);
        self.machine.note(result.as_ref().map(X::address));
        match result {
            Ok(held) => {
                let index = page.mark(X::address(&held), true);
                let written = page.slots.borrow()[index].written.clone();
                let (found, epoch) = written.expect("unknown content was reused");
                assert_eq!(found, bytes, "the slot holds other bytes");
                assert!(epoch >= since, "invalidated content was reused");
                self.acquired.update(|count| count + 1);
                self.held.borrow_mut().push(held);
            }
            Err(EFAULT) if failing => self.free.give(),
            Err(errno) => assert_eq!(errno, if timed { ETIMEDOUT } else { EBUSY }),
        }
    }

    fn release(&self) {
        let (dice, count) = (&self.machine.dice, self.held.borrow().len());
        if count > 0 {
            let held = self.held.borrow_mut().swap_remove(dice.below(count));
            self.xol.memory().mark(X::address(&held), false);
            let by_address = dice.rarely(2);
            self.call(|| match by_address {
                true => self.xol.release_address(X::into_address(held)).unwrap(),
                false => self.xol.release(held),
            });
            self.free.give();
        }
    }

    fn release_wrongly(&self) {
        let (dice, page) = (&self.machine.dice, self.xol.memory());
        let skew = dice.pick(&[0, 0, 1, page.slot_size << 32, usize::MAX]);
        let address = (BASE + dice.below(256) * page.slot_size).wrapping_add(skew);
        let errno = match page.index(address) {
            None => EINVAL,
            // In an interrupt, an unfinished call may have the slot.
            Some(index) if self.machine.in_interrupt() || page.slots.borrow()[index].is_taken => {
                return;
            }
            Some(_) => EALREADY,
        };
        assert_eq!(self.xol.release_address(address), Err(errno));
    }

    fn operation(&self) {
        let dice = &self.machine.dice;
        match dice.below(32) {
            0..14 => self.acquire(),
            14..16 => (0..dice.below(12)).for_each(|_| self.acquire()),
            16..28 => self.release(),
            28 => (0..dice.below(40)).for_each(|_| self.release()),
            29 | 30 => self.release_wrongly(),
            _ => {
                let begun = &self.xol.memory().invalidations;
                let number = begun.replace(begun.get() + 1) + 1;
                self.call(|| self.xol.invalidate());
                self.invalidated.update(|latest| latest.max(number));
            }
        }
    }
}

fn game<X: Slots<Page>>(machine: &Machine, xol: &X) {
    let page = xol.memory();
    let slots = page.slots.borrow().len() - page.reserved;
    let game = Game {
        machine,
        xol,
        held: RefCell::default(),
        free: FreeCount::new(slots),
        acquired: Cell::new(0),
        invalidated: Cell::new(0),
    };
    while !machine.dice.is_spent() {
        machine.wander();
        game.operation();
        let counts @ [hits, writes, ..] = xol.counts();
        assert_eq!(
            (hits + writes, writes),
            (game.acquired.get(), page.writes.get())
        );
        assert_eq!(xol.free_estimate() + game.held.borrow().len(), slots);
        machine.note(counts);
    }
    (0..=slots).for_each(|_| game.acquire());
    assert_eq!(game.held.borrow().len(), slots);
    (0..slots).for_each(|_| game.release());
}

/// Runs the input on the Rust and on the C.
pub fn play(bytes: &[u8]) {
    let rust = |machine: &Machine| {
        let page = Page::new(machine);
        let builder = Builder::new().platform::<Stepped>().reserved(page.reserved);
        let slot_size = page.slot_size;
        game(machine, &InRust(builder.build(page, slot_size).unwrap()));
    };
    let c = |machine: &Machine| {
        let page = Page::new(machine);
        let (slot_size, reserved) = (page.slot_size, page.reserved);
        let xol: InC<_> = InC::new(&ks_stepped_xol, page, slot_size, reserved).unwrap();
        game(machine, &xol);
    };
    machine::compare(bytes, Cpu::Roaming, rust, c);
}
