//! A CPU's cache: the slots that it owns, by the hash of what they hold, and how it gets more.
//!
//! ```text
//!                   home of a hash        hand
//!                         v                v
//!   entries   [ . | 7 | . | 2 | 9 | . | . | 4 | . ]      an entry is a tag and a slot's number
//!                         '--- window ---'
//! ```
//!
//! A CPU owns a slot while the slot's label names it. A thief only changes the label, and the
//! entry stays behind until its CPU comes upon it.
//!
//! Everything here is a hint, read before the claim. Calls on one CPU may interleave in any way,
//! and a lost or stale word costs a write at most.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::key::{Label, scale, scatter};
use super::record::{Held, Record};
use super::records::{Records, share};
use crate::platform::per_cpu::Part;
use crate::platform::{PerCpu, Platform, Word};
use crate::{Error, MAX_OBJECTS};

/// A cache is whole blocks of 128 bytes, which is this many words.
const BLOCK: usize = 32;
/// The blocks that the CPUs divide between them, however small their shares are.
const SPARE_BLOCKS: usize = 256;
/// How far from its home an entry may be, in a cache of over one block.
const WINDOW: usize = 16;
/// A sweep that finds nothing is skipped for one miss for each so many entries, and for each so
/// many held slots. Otherwise holding every slot would take a sweep for each.
const ENTRIES_A_CREDIT: usize = 64;
const HELD_A_CREDIT: usize = 8;
/// The windows that a displaced entry tries. With one, a cache that is two thirds full loses slots
/// as fast as it gains them.
const DISPLACE_TRIES: u64 = 8;
/// An entry with no tag.
const EMPTY: usize = 0;

#[repr(transparent)]
struct Hint<P>(Word<P, AtomicU32>);

impl<P: Platform> Hint<P> {
    fn new(value: usize) -> Self {
        Self(Word::from_atomic(AtomicU32::new(value as u32)))
    }

    #[inline(always)]
    #[track_caller]
    fn get(&self) -> usize {
        self.0.load(Relaxed) as usize
    }

    #[inline(always)]
    #[track_caller]
    fn set(&self, value: usize) {
        self.0.store(value as u32, Relaxed);
    }
}

struct State<P> {
    /// The entry at which the next eviction starts to look.
    hand: Hint<P>,
    /// How many misses will take a slot from the ring, and evict none.
    credit: Hint<P>,
    /// The slot at which the next search of the ring starts.
    cursor: Hint<P>,
    /// The run of slots that this CPU is watching, and their activity when it began to.
    watched: Hint<P>,
    watched_count: Hint<P>,
    activity: Hint<P>,
}

pub(super) struct Caches<P: Platform>(PerCpu<State<P>, Hint<P>, P>);

impl<P: Platform> Caches<P> {
    pub(super) fn new(cpus: usize, slots: usize) -> Result<Self, Error> {
        const { assert!(P::XOL_WAYS >= 1) };
        let state = size_of::<State<P>>() / size_of::<u32>();
        let blocks = |entries: usize| (entries + state).div_ceil(BLOCK);
        // Room to grow to several times a share, and for sparse entries: most are then at home.
        let wanted = blocks(8 * (slots / cpus)).max(SPARE_BLOCKS / cpus);
        let len = (wanted.min(blocks(4 * slots)) * BLOCK - state).min(P::XOL_WAYS);
        let state = |cpu| {
            let share = share(cpu, cpus, slots);
            State {
                hand: Hint::new(0),
                credit: Hint::new(share.len()),
                cursor: Hint::new(share.start),
                watched: Hint::new(share.end % slots),
                watched_count: Hint::new(1),
                activity: Hint::new(0),
            }
        };
        PerCpu::new(cpus, len, state, |_, _| Hint::new(EMPTY)).map(Self)
    }

    pub(super) fn cpus(&self) -> usize {
        self.0.cpus()
    }

    /// The cache of `cpu`, unless that is past the count.
    #[inline(always)]
    pub(super) fn get<'a>(&'a self, cpu: usize, records: &'a Records<P>) -> Option<Cache<'a, P>> {
        let part = self.0.get(cpu)?;
        Some(Cache { part, records, cpu })
    }

    /// The cache that serves `cpu`, which may be any number.
    #[inline(always)]
    pub(super) fn serving<'a>(&'a self, cpu: usize, records: &'a Records<P>) -> Cache<'a, P> {
        if cpu >= self.cpus() {
            P::reached("xol: CPU past the count");
        }
        let cpu = self.0.fold(cpu);
        let part = self.0.for_cpu(cpu);
        Cache { part, records, cpu }
    }
}

pub(super) struct Cache<'a, P: Platform> {
    /// Invariant: it has at least one entry.
    part: &'a Part<State<P>, Hint<P>>,
    records: &'a Records<P>,
    cpu: usize,
}

impl<'a, P: Platform> Cache<'a, P> {
    /// Takes the slot at the home of `hash`, if that is free and seems to hold its bytes. This is
    /// the whole of most hits, with no loop whose branches a predictor would have to learn.
    #[inline(always)]
    pub(super) fn take_at_home(&self, hash: u64) -> Option<Held<'a, P>> {
        let (entries, label) = (&self.part.items, Label::new(hash, self.cpu));
        // SAFETY: there is an entry, so `scale` gives a place below their count.
        let entry = unsafe { entries.get_unchecked(scale(hash, entries.len())) };
        // Any other tag leaves a number past the last slot's.
        let record = self.records.get(entry.get() ^ label.tag())?;
        let held = (record.label() == label).then(|| record.take())??;
        P::reached("xol: at home");
        Some(held)
    }

    /// Takes the best slot for the bytes of `hash`, or proves that all are held.
    #[inline(always)]
    pub(super) fn take(&self, hash: u64) -> Option<Held<'a, P>> {
        if let Some(held) = self.take_match(hash) {
            return Some(held);
        }
        let credit = &self.part.header.credit;
        if let Some(left) = credit.get().checked_sub(1) {
            credit.set(left);
        } else if let Some(held) = self.evict(hash) {
            return Some(self.adopt(held, hash));
        }
        self.take_any(hash)
    }

    /// Takes any CPU's free slot for the bytes of `hash`, or proves that all are held.
    ///
    /// Each search goes on from the last. Otherwise busy CPUs could rob each other for ever, while
    /// an idle one kept its slots.
    #[inline(never)]
    pub(super) fn take_any(&self, hash: u64) -> Option<Held<'a, P>> {
        let cursor = &self.part.header.cursor;
        let held = self.records.take_any(cursor.get())?;
        cursor.set(next(held.record.number as usize, self.records.len()));
        Some(self.adopt(held, hash))
    }

    /// The entries in which `hash` may be.
    #[inline(always)]
    fn window(&self, hash: u64) -> (&'a [Hint<P>], &'a [Hint<P>]) {
        let entries = &self.part.items;
        let len = entries.len();
        let width = if len < BLOCK { len } else { WINDOW };
        let (before, after) = entries.split_at(scale(hash, len).min(len));
        let near = after.len().min(width);
        (&after[..near], &before[..(width - near).min(before.len())])
    }

    #[inline(always)]
    fn find_in_window<R>(
        &self,
        hash: u64,
        mut visit: impl FnMut(&'a Hint<P>) -> Option<R>,
    ) -> Option<R> {
        let (near, wrapped) = self.window(hash);
        (near.iter().find_map(&mut visit)).or_else(|| wrapped.iter().find_map(visit))
    }

    /// The slot that `entry` names by `value`, and its label. Empties an entry that is stale.
    #[inline(always)]
    fn follow(&self, entry: &Hint<P>, value: usize) -> Option<(&'a Record<P>, Label)> {
        let record = self.records.get(value % MAX_OBJECTS)?;
        let label = record.label();
        if label.cpu() != self.cpu || (value ^ label.tag()) >= MAX_OBJECTS {
            entry.set(EMPTY);
            return None;
        }
        Some((record, label))
    }

    /// Takes a free slot of this CPU's that seems to hold the bytes of `hash`.
    #[inline(always)]
    fn take_match(&self, hash: u64) -> Option<Held<'a, P>> {
        let wanted = Label::new(hash, self.cpu);
        self.find_in_window(hash, |entry| {
            let value = Some(entry.get()).filter(|value| value ^ wanted.tag() < MAX_OBJECTS)?;
            let (record, label) = self.follow(entry, value)?;
            (label == wanted).then(|| record.take())?
        })
    }

    /// Takes the next free slot of this CPU's from the hand on, and removes its entry. One that was
    /// reused since the hand last passed gets a second chance.
    #[inline(always)]
    fn evict(&self, hash: u64) -> Option<Held<'a, P>> {
        let (entries, state) = (&self.part.items, &self.part.header);
        let start = state.hand.get();
        let (mut place, mut busy) = (start, 0);
        let (mut spared, mut is_second_lap, mut has_lapped) = (false, false, false);
        loop {
            let entry = entries.get(place)?;
            let value = entry.get();
            place = sweep(place, entries.len());
            has_lapped |= place == 0;
            if value != EMPTY
                && let Some((record, label)) = self.follow(entry, value)
            {
                if !is_second_lap && record.clear_referenced() {
                    spared = true;
                } else if let Some(held) = record.take() {
                    P::reached("xol: evict");
                    entry.set(EMPTY);
                    state.hand.set(place);
                    // A slot that has the bytes already shows no want of more.
                    if has_lapped && label != Label::new(hash, self.cpu) {
                        self.watch();
                    }
                    return Some(held);
                } else {
                    busy += 1;
                }
            }
            if place == start {
                if is_second_lap || !spared {
                    break;
                }
                (busy, is_second_lap) = (0, true);
            }
        }
        let credit = entries.len() / ENTRIES_A_CREDIT + busy / HELD_A_CREDIT;
        if credit > 0 {
            state.credit.set(credit);
        }
        None
    }

    /// Ends a lap of the hand. If the watched slots lay idle all through it, they are colder than
    /// any that this CPU evicts: its next misses take them, and it watches twice as many after
    /// those. If not, it watches one somewhere else.
    ///
    /// So a CPU reads others' records once in a lap, and the more slots it has, the longer one must
    /// lie idle to be taken.
    #[cold]
    #[inline(never)]
    fn watch(&self) {
        let (state, slots) = (&self.part.header, self.records.len());
        let (first, count) = (state.watched.get(), state.watched_count.get());
        let activity = self.records.activity(first, count) as usize;
        let (first, count) = if activity == state.activity.get() && activity.is_multiple_of(2) {
            P::reached("xol: idle slots");
            state.cursor.set(first);
            state.credit.set(count);
            let most = self.part.items.len().div_ceil(4).min(slots);
            ((first + count) % slots, (2 * count).min(most))
        } else {
            let seed = (activity as u64) << 32 | first as u64;
            (scale(scatter(seed), slots), 1)
        };
        state.watched.set(first);
        state.watched_count.set(count);
        (state.activity).set(self.records.activity(first, count) as usize);
    }

    /// Makes the slot this CPU's, and enters it under `hash`.
    #[inline(always)]
    fn adopt(&self, held: Held<'a, P>, hash: u64) -> Held<'a, P> {
        let label = Label::new(hash, self.cpu);
        held.record.relabel(label);
        let value = label.tag() | held.record.number as usize;
        if !self.enter(hash, value) {
            self.displace(hash, value);
        }
        held
    }

    /// False if the window is full.
    #[inline(always)]
    fn enter(&self, hash: u64, value: usize) -> bool {
        let room = |entry: &'a Hint<P>| {
            let found = entry.get();
            (found == EMPTY || found == value).then_some(entry)
        };
        let entry = self.find_in_window(hash, room);
        entry.map(|entry| entry.set(value)).is_some()
    }

    /// Moves an entry out of the full window, to where only the hand will find it. With no room
    /// there either, its slot is left to the searches of the ring.
    #[cold]
    #[inline(never)]
    fn displace(&self, hash: u64, value: usize) {
        let (near, wrapped) = self.window(hash);
        let which = (self.part.header.hand.get()).checked_rem(near.len() + wrapped.len());
        if let Some(entry) = which.and_then(|which| near.iter().chain(wrapped).nth(which)) {
            let displaced = entry.get();
            entry.set(value);
            let elsewhere = |attempt: u64| scatter(attempt << 32 | displaced as u64);
            // A cache of one block has no other window.
            if self.part.items.len() >= BLOCK {
                (0..DISPLACE_TRIES).any(|attempt| self.enter(elsewhere(attempt), displaced));
            }
        }
    }
}

/// The place after this one, in a ring of `len`.
#[inline(always)]
fn next(place: usize, len: usize) -> usize {
    if place + 1 < len { place + 1 } else { 0 }
}

/// The hand's next entry, of `len`. It takes one from each window in turn, and so empties them all
/// alike. In plain order, those just ahead of it would hold twice their share, and overflow.
#[inline(always)]
fn sweep(place: usize, len: usize) -> usize {
    match place + WINDOW < len {
        true => place + WINDOW,
        false => next(place % WINDOW, len.min(WINDOW)),
    }
}
