//! Read-side sections, grace periods and pins: what RCU and per-CPU counters are to the C.
//!
//! A reader announces itself and then reads; a writer unpublishes and then looks for
//! announcements. The writer pays for the barrier between the two steps on both sides.

use core::cell::Cell;
use core::iter;
use core::marker::PhantomData;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use crate::Error;
use crate::platform::owned::Owned;
use crate::platform::{Locked, PerCpu, Platform, Word};

/// `N` counters for each CPU. A decrement goes to the counter that was incremented, even from
/// another CPU, so each is zero exactly when it has no holder.
pub(super) struct Counters<P: Platform, const N: usize>(PerCpu<[Word<P>; N], (), P>);

impl<P: Platform, const N: usize> Counters<P, N> {
    pub(super) fn new(cpus: usize) -> Result<Self, Error> {
        PerCpu::headers(cpus, |_| [const { Word::new(0) }; N]).map(Self)
    }

    fn lines(&self) -> impl Iterator<Item = &[Word<P>; N]> {
        self.0.iter().map(|part| &part.header)
    }

    #[inline(always)]
    pub(super) fn of(&self, cpu: usize) -> &[Word<P>; N] {
        match self.0.get(cpu) {
            Some(part) => &part.header,
            None => self.of_folded(cpu),
        }
    }

    /// Out of line as a whole, so that a caller keeps nothing of the allocation across the call.
    #[cold]
    #[inline(never)]
    fn of_folded(&self, cpu: usize) -> &[Word<P>; N] {
        &self.0.for_cpu(cpu).header
    }

    pub(super) fn are_zero(&self) -> bool {
        self.lines().flatten().all(is_zero)
    }
}

#[inline(always)]
pub(super) fn increment<P: Platform>(counter: &Word<P>) -> &Word<P> {
    counter.fetch_add(1, Relaxed);
    counter
}

#[inline(always)]
pub(super) fn decrement<P: Platform>(counter: &Word<P>) {
    // ORDER counted: what the holder of a count read comes before the free.
    counter.fetch_add(u64::MAX, Release);
}

fn is_zero<P: Platform>(counter: &Word<P>) -> bool {
    // ORDER counted: acquires each `decrement`, so those holders' reads come before the free.
    counter.load(Acquire) == 0
}

/// A registered reader's word is 0 outside a section. Inside, it has the depth in these bits, and
/// above them the epoch at the outermost entry. A depth that reaches the top stays there.
const DEPTH: u64 = (1 << 24) - 1;
const EPOCH: u64 = DEPTH + 1;

/// After a CPU's two counters comes a reader word, which any thread may claim for one section. It
/// works like a registered reader's, so its holder leaves with a plain store, from any CPU.
const CPU_READER: usize = 2;

/// A registered reader. It stays in the list, for the next one, until the table goes.
pub(super) struct ReaderRecord<P: Platform> {
    word: CachePadded<Word<P>>,
    next: Option<Owned<Self, P>>,
    /// Whether a `Reader` has it. Under the registry's lock.
    in_use: Cell<bool>,
}

pub(super) struct Grace<P: Platform> {
    /// The current epoch, in the form of a reader's word at depth 1.
    epoch: Word<P>,
    /// Unregistered readers. One at a time has its CPU's [`CPU_READER`], and the others are
    /// counted by the parity of the epoch that they saw.
    counters: Counters<P, 3>,
    /// Never held while waiting, so a thread may register inside a section.
    registry: AtomicU32,
    records: Cell<Option<NonNull<ReaderRecord<P>>>>,
}

/// How a section announced itself, and so how it ends.
#[derive(Clone, Copy)]
enum SectionKind {
    /// In its registered reader's word.
    Registered,
    /// In its CPU's reader word.
    CpuReader,
    /// In one of its CPU's counters.
    Counted,
}

/// A read-side section.
pub(super) struct Section<'a, P: Platform> {
    word: &'a Word<P>,
    kind: SectionKind,
    /// A registered reader's word belongs to one thread.
    local: PhantomData<*const ()>,
}

impl<P: Platform> Grace<P> {
    pub(super) fn new(cpus: usize) -> Result<Self, Error> {
        let counters = Counters::new(cpus)?;
        // Until a first heavy barrier, the light ones are full fences. This one orders nothing,
        // so it goes through a pointer, which hides its line from a checker that weakens barriers.
        let warm_up: fn() = P::heavy_barrier;
        warm_up();
        Ok(Self {
            epoch: Word::new(EPOCH.wrapping_neg() + 1),
            counters,
            registry: AtomicU32::new(0),
            records: Cell::new(None),
        })
    }

    pub(super) fn cpus(&self) -> usize {
        self.counters.0.cpus()
    }

    /// A number that differs from run to run, where addresses are randomized.
    pub(super) fn entropy(&self) -> u64 {
        self.counters.of(0).as_ptr().addr() as u64
    }

    fn records(
        &self,
        _registry: &Locked<'_, P>,
    ) -> impl Iterator<Item = &ReaderRecord<P>> + use<'_, P> {
        // SAFETY: a record is freed only when `self` drops.
        let first = self.records.get().map(|first| unsafe { first.as_ref() });
        iter::successors(first, |record| record.next.as_deref())
    }

    pub(super) fn register(&self) -> Result<&ReaderRecord<P>, Error> {
        let registry = Locked::new(&self.registry);
        if let Some(free) = self
            .records(&registry)
            .find(|record| !record.in_use.replace(true))
        {
            return Ok(free);
        }
        let record = Owned::<_, P>::new_with(|| ReaderRecord {
            word: CachePadded::new(Word::new(0)),
            // SAFETY: the new record takes over the list.
            next: self
                .records
                .get()
                .map(|first| unsafe { Owned::from_raw(first) }),
            in_use: Cell::new(true),
        })?;
        let record = record.into_raw();
        self.records.set(Some(record));
        // SAFETY: a record is freed only when `self` drops.
        Ok(unsafe { record.as_ref() })
    }

    pub(super) fn unregister(&self, record: &ReaderRecord<P>) {
        // Guards borrow their reader, so a word that is not 0 now means a leaked guard.
        announce(&record.word, 0);
        let _registry = Locked::<P>::new(&self.registry);
        record.in_use.set(false);
    }

    #[inline(always)]
    pub(super) fn enter_on(&self, cpu: usize) -> Section<'_, P> {
        let (line, epoch) = (self.counters.of(cpu), self.epoch.load(Relaxed));
        let cpu_reader = &line[CPU_READER];
        // ORDER claim: acquires the last holder's `left`, so a writer that sees this reader leave
        // knows that the earlier ones are done too.
        if cpu_reader.load(Relaxed) == 0 && cpu_reader.compare_exchange(0, epoch, Acquire).is_ok() {
            return Section::announced(cpu_reader, SectionKind::CpuReader);
        }
        P::reached("function table: CPU reader taken");
        Section::announced(increment(&line[parity(epoch)]), SectionKind::Counted)
    }

    /// A handler that strikes between the load and the store leaves the word as it found it.
    #[inline(always)]
    pub(super) fn enter<'a>(&self, record: &'a ReaderRecord<P>) -> Section<'a, P> {
        let word = &*record.word;
        match word.load(Relaxed) {
            0 => announce(word, self.epoch.load(Relaxed)),
            outer => nest(word, outer, 1),
        }
        Section::announced(word, SectionKind::Registered)
    }

    /// Waits for every section that began before this call. One caller at a time.
    pub(super) fn synchronize(&self) {
        // ORDER announce: a reader is seen below, or else sees all that was unpublished.
        P::heavy_barrier();
        // Each parity drains while new readers take the other, so neither wait can starve.
        let drain = |epoch| {
            for line in self.counters.lines() {
                wait_until::<P>(|| is_zero(&line[parity(epoch)]));
            }
        };
        let old = self.epoch.load(Relaxed);
        let new = old.wrapping_add(EPOCH);
        drain(new);
        self.epoch.store(new, Relaxed);
        drain(old);
        let records = self.records(&Locked::new(&self.registry));
        let cpu_readers = self.counters.lines().map(|line| &line[CPU_READER]);
        for word in cpu_readers.chain(records.map(|record| &*record.word)) {
            wait_until::<P>(|| {
                // ORDER left: acquires the store in `announce`, so a reader that has left is done
                // reading before the free.
                let word = word.load(Acquire);
                word == 0 || word | DEPTH == new | DEPTH
            });
        }
    }
}

impl<P: Platform> Drop for Grace<P> {
    fn drop(&mut self) {
        // SAFETY: `self` owns the list, and `&mut self` shows that no reader borrows it.
        let mut next = self
            .records
            .get()
            .map(|first| unsafe { Owned::<_, P>::from_raw(first) });
        while let Some(mut record) = next {
            next = record.next.take();
        }
    }
}

#[inline(always)]
fn parity(epoch: u64) -> usize {
    usize::from(epoch & EPOCH != 0)
}

#[inline(always)]
fn announce<P: Platform>(word: &Word<P>, value: u64) {
    // ORDER left: what a reader read in its earlier sections comes before the free.
    word.store(value, Release);
}

#[cold]
fn nest<P: Platform>(word: &Word<P>, value: u64, by: i64) {
    if value & DEPTH != DEPTH {
        announce(word, value.wrapping_add_signed(by));
    }
}

impl<'a, P: Platform> Section<'a, P> {
    #[inline(always)]
    fn announced(word: &'a Word<P>, kind: SectionKind) -> Self {
        // ORDER announce: pairs with the heavy barrier in `synchronize`, so either the writer sees
        // this announcement, or this reader sees all that the writer unpublished.
        P::light_barrier();
        Self {
            word,
            kind,
            local: PhantomData,
        }
    }
}

impl<P: Platform> Drop for Section<'_, P> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.kind {
            SectionKind::Registered => match self.word.load(Relaxed) {
                outermost if outermost & DEPTH == 1 => announce(self.word, 0),
                inner => nest(self.word, inner, -1),
            },
            SectionKind::CpuReader => announce(self.word, 0),
            SectionKind::Counted => decrement(self.word),
        }
    }
}

fn wait_until<P: Platform>(done: impl Fn() -> bool) {
    const SPINS: u32 = 256;
    let mut turns = 0u32;
    while !done() {
        P::relax();
        turns = turns.saturating_add(1);
        // The reader has been preempted, perhaps by this thread.
        if turns > SPINS {
            #[cfg(feature = "std")]
            {
                let nap = core::time::Duration::from_micros(u64::from(turns - SPINS).min(1000));
                P::wait(&AtomicU32::new(0), 0, Some(std::time::Instant::now() + nap));
            }
        }
    }
}
