//! The memory that one execution watches, and the accesses that it has noted.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr;

use libc::{PROT_NONE, PROT_READ, PROT_WRITE, c_int};

use super::pages::{self, page_size};

const OPEN: c_int = PROT_READ | PROT_WRITE;
/// A sample notes no more accesses than this, nor watches more of std's blocks.
const MOST_ACCESSES: usize = 1 << 12;
const MOST_BLOCKS: usize = 1 << 9;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Boxed,
    /// The state, or the checker's `Arc`.
    Shared,
    Std,
}

#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub(crate) kind: Kind,
    pub(crate) start: usize,
    pub(crate) size: usize,
    protection: c_int,
    /// It is open for one instruction.
    is_stepping: bool,
    /// Until its thread next synchronizes, no other can know of it.
    is_new: bool,
    /// A fault in a system call is an error and no signal, so what may be printed stays open.
    may_be_text: bool,
    /// It began with two small counts, as std's `Arc` and `Rc` do.
    pub(crate) has_counts: bool,
}

impl Region {
    fn pages(&self) -> Range<usize> {
        self.start..self.start + self.size.next_multiple_of(page_size())
    }

    fn protect(&mut self, protection: c_int) {
        if std::mem::replace(&mut self.protection, protection) != protection {
            // SAFETY: a region has its pages to itself, and they outlast the watch.
            unsafe { pages::protect(self.pages(), protection) };
        }
    }

    /// Its first two words, even if it has been freed. Unless it is open, this faults.
    pub(crate) fn head(&self) -> [usize; 2] {
        // SAFETY: the region has a whole page, which was zeroed and outlasts the watch.
        unsafe { ptr::with_exposed_provenance::<[usize; 2]>(self.start).read_volatile() }
    }

    /// For one of std's blocks.
    pub(crate) fn is_freed(&self) -> bool {
        pages::is_freed(self.start)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Act {
    Read,
    /// An instruction that reads and writes counts as this alone.
    Write,
    Free,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Use {
    /// An index in the watch's regions.
    pub(crate) region: usize,
    pub(crate) address: usize,
    pub(crate) act: Act,
}

#[derive(Default)]
pub(crate) struct Watch {
    is_sampled: bool,
    pub(crate) regions: Vec<Region>,
    /// A signal handler pushes these, so their room is reserved.
    uses: Vec<Use>,
    /// The instructions that have been stepped.
    pub(crate) steps: usize,
}

impl Watch {
    /// Its pages close when its thread next synchronizes.
    pub(crate) fn add(&mut self, kind: Kind, start: usize, size: usize) {
        self.regions.push(Region {
            kind,
            start,
            size,
            protection: OPEN,
            is_stepping: false,
            is_new: true,
            may_be_text: false,
            has_counts: false,
        });
        let stepped = if self.is_sampled { MOST_ACCESSES } else { 0 };
        self.uses.reserve(2 * (stepped + self.regions.len()));
    }

    pub(super) fn wants_block(&self) -> bool {
        self.is_sampled && self.regions.len() < MOST_BLOCKS
    }

    /// Takes a block of std's heap whose pages have been claimed.
    pub(super) fn add_block(&mut self, start: usize, size: usize, align: usize) {
        self.add(Kind::Std, start, size);
        self.regions.last_mut().expect("it was pushed").may_be_text = align == 1;
    }

    pub(crate) fn take_uses(&mut self) -> Vec<Use> {
        self.uses.drain(..).collect()
    }

    pub(crate) fn open_shared(&mut self) {
        let shared = (self.regions.iter_mut()).filter(|region| region.kind == Kind::Shared);
        shared.for_each(|region| region.protect(OPEN));
    }

    /// Whether the block at `start` cannot have changed since it was last closed.
    pub(crate) fn is_closed(&self, start: usize) -> bool {
        (self.regions.iter()).any(|region| (region.start, region.protection) == (start, PROT_NONE))
    }

    pub(crate) fn close(&mut self) {
        for region in &mut self.regions {
            if std::mem::take(&mut region.is_new) && region.kind == Kind::Std {
                let head = region.head();
                region.may_be_text &= head[0].to_ne_bytes()[0] >= b'\t';
                region.has_counts = head.iter().all(|count| (1..=64).contains(count));
            }
            if !region.may_be_text {
                region.protect(PROT_NONE);
            }
        }
    }

    fn note(&mut self, region: usize, address: usize, act: Act) {
        if self.uses.len() < self.uses.capacity() {
            self.uses.push(Use {
                region,
                address,
                act,
            });
        }
    }

    pub(super) fn note_free(&mut self, start: usize) {
        let is_known = |region: &Region| region.start == start && !region.is_new;
        if let Some(index) = self.regions.iter().position(is_known) {
            self.note(index, start, Act::Free);
        }
    }

    /// Opens the region of a fault, if there is one. True if it should close after one instruction.
    pub(super) fn fault(&mut self, address: usize, by_model: bool, can_step: bool) -> Option<bool> {
        let index = (self.regions.iter()).position(|region| region.pages().contains(&address))?;
        let region = self.regions[index];
        let (is_box, writes) = (region.kind == Kind::Boxed, region.protection == PROT_READ);
        if by_model && address < region.start + region.size {
            (self.uses).pop_if(|last| writes && (last.address, last.act) == (address, Act::Read));
            self.note(index, address, if writes { Act::Write } else { Act::Read });
        }
        let region = &mut self.regions[index];
        // If the instruction writes, it faults once more.
        let is_read = by_model && !is_box && !writes;
        region.protect(if is_read { PROT_READ } else { OPEN });
        region.is_stepping = can_step
            && match is_box {
                true => !by_model,
                false => self.steps < MOST_ACCESSES,
            };
        Some(region.is_stepping)
    }

    /// An instruction has ended. False if it was not being stepped.
    pub(super) fn stepped(&mut self) -> bool {
        let stepping = self.regions.iter_mut().filter(|region| region.is_stepping);
        let closed = stepping.map(|region| {
            region.is_stepping = false;
            region.protect(PROT_NONE);
        });
        let was_stepping = closed.count() > 0;
        self.steps += usize::from(was_stepping);
        was_stepping
    }

    /// Opens every region for good.
    pub(crate) fn stop(&mut self) {
        self.is_sampled = false;
        self.regions
            .iter_mut()
            .for_each(|region| region.protect(OPEN));
    }

    fn end(&mut self) {
        self.stop();
        for region in self.regions.drain(..) {
            if region.kind == Kind::Std && pages::release(region.pages()) {
                // SAFETY: the allocator took the block from the C library, and put off its free.
                unsafe { libc::free(ptr::with_exposed_provenance_mut(region.start)) };
            }
        }
    }
}

thread_local! {
    static CURRENT: Cell<*const RefCell<Watch>> = const { Cell::new(ptr::null()) };
}

/// Runs one execution, with a watch of its own.
pub(crate) fn watching<R>(is_sampled: bool, act: impl FnOnce() -> R) -> R {
    struct End(*const RefCell<Watch>);

    impl Drop for End {
        fn drop(&mut self) {
            on(Watch::end);
            CURRENT.set(self.0);
        }
    }

    let watch = RefCell::new(Watch {
        is_sampled,
        ..Watch::default()
    });
    let _end = End(CURRENT.replace(&raw const watch));
    act()
}

/// `None` if there is no watch, or it is in use. `act` must not touch a page that is closed.
#[inline]
pub(crate) fn on<R>(act: impl FnOnce(&mut Watch) -> R) -> Option<R> {
    // SAFETY: `enter` keeps its watch alive for as long as the pointer is set.
    let watch = unsafe { CURRENT.get().as_ref() }?;
    Some(act(&mut *watch.try_borrow_mut().ok()?))
}
