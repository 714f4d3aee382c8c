//! Read-side sections, grace periods and pins: what RCU and per-CPU counters are to the C.
//!
//! A reader announces itself and then reads; a writer unpublishes and then looks for
//! announcements. The writer pays for the barrier between the two steps on both sides.
//!
//! Nothing here waits with a table's lock held. A grace [`Period`] advances as far as the readers
//! let it, and names the [`Obstacle`] that stopped it.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::backoff::Backoff;
use super::registry::{Record, Registry};
use crate::Error;
use crate::platform::thread::Occupant;
use crate::platform::{PerCpu, Platform, Word};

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
        self.lines().flatten().all(|word| drained(word).is_ok())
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

fn drained<P: Platform>(word: &Word<P>) -> Result<(), Obstacle<'_, P>> {
    // ORDER counted: acquires each `decrement`, so those holders' reads come before the free.
    match word.load(Acquire) {
        0 => Ok(()),
        seen => Err(Obstacle { word, seen }),
    }
}

/// A registered reader's word is 0 outside a section. Inside, it has the depth in these bits, and
/// above them the parity and the epoch at the outermost entry. A depth that reaches the top stays
/// there.
const DEPTH: u64 = PARITY - 1;
/// Which of its CPU's two counters a new unregistered reader takes.
const PARITY: u64 = 1 << 23;
const EPOCH: u64 = 1 << 24;
/// A `Caller`'s word while it runs exit handlers: busy, but at depth 0 and so in no section.
const EXITING: u64 = EPOCH;

/// After a CPU's two counters comes a reader word, which any thread may claim for one section. It
/// works like a registered reader's, so its holder leaves with a plain store, from any CPU.
const CPU_READER: usize = 2;

pub(super) type ReaderRecord<P> = Record<ReaderLine<P>, P>;

/// What a registered reader writes. Only a `Caller` uses the last three.
pub(super) struct ReaderLine<P: Platform> {
    word: Word<P>,
    /// The address that its latest section looked up.
    function: Word<P>,
    /// The thread that last set the word.
    occupant: Occupant,
    /// Here, so that a `Caller` never changes, and its fields can stay in registers.
    missed: AtomicU64,
}

impl<P: Platform> ReaderRecord<P> {
    pub(super) fn missed(&self) -> &AtomicU64 {
        &self.line.missed
    }

    /// For its `Caller`: whether that is running a handler, or the lookup before one.
    #[inline(always)]
    pub(super) fn is_busy(&self) -> bool {
        self.line.word.load(Relaxed) != 0
    }

    /// The thread that it is busy on, if any.
    pub(super) fn occupant(&self) -> Option<&Occupant> {
        (observe(&self.line.word) != 0).then_some(&self.line.occupant)
    }

    /// Keeps a `Caller` that is not busy so, for its exit handlers. No grace period waits for this.
    #[inline(always)]
    pub(super) fn enter_exits(&self) -> Section<'_, P> {
        self.line.occupant.claim::<P>();
        announce(&self.line.word, EXITING);
        Section::new(&self.line.word, SectionKind::Sole)
    }

    pub(super) fn last_called_one_of<'f>(
        &self,
        functions: impl IntoIterator<Item = &'f usize>,
    ) -> bool {
        let last = observe(&self.line.function) as usize;
        functions.into_iter().any(|&function| function == last)
    }

    /// Whether it is in no section from before `epoch`, or will never run again.
    fn has_reached(&self, epoch: u64) -> Result<(), Obstacle<'_, P>> {
        reached(&self.line.word, epoch).or_else(|obstacle| {
            match self.line.occupant.is_left_behind() {
                true => Ok(()),
                false => Err(obstacle),
            }
        })
    }

    /// Whether it is in no such section for one of these functions.
    pub(super) fn has_left<'f>(
        &self,
        functions: impl IntoIterator<Item = &'f usize>,
        epoch: u64,
    ) -> Result<(), Obstacle<'_, P>> {
        match self.has_reached(epoch) {
            Err(obstacle) if self.last_called_one_of(functions) => Err(obstacle),
            _ => Ok(()),
        }
    }
}

/// A grace period that has begun, and how far it has come.
pub(super) struct Period<P: Platform> {
    /// The epoch at its start, and from the flip on, the one that the flip began.
    epoch: u64,
    stage: Stage<P>,
}

/// Each parity drains while new readers take the other, so neither can starve.
enum Stage<P: Platform> {
    BeforeFlip {
        cpu: usize,
    },
    AfterFlip {
        cpu: usize,
    },
    CpuReaders {
        cpu: usize,
    },
    Records,
    /// This record was in the way, so it is asked before the others are searched again.
    Behind(NonNull<ReaderRecord<P>>),
}

/// A word that shows a section which a grace period must outlast.
pub(super) struct Obstacle<'a, P: Platform> {
    word: &'a Word<P>,
    seen: u64,
}

impl<P: Platform> Obstacle<'_, P> {
    /// Returns once the word has changed, or after one nap.
    pub(super) fn wait(&self, backoff: &mut Backoff) {
        while self.word.load(Relaxed) == self.seen && backoff.spin::<P>() {}
    }
}

pub(super) struct Grace<P: Platform> {
    /// The current epoch, in the form of a reader's word at depth 1.
    epoch: Word<P>,
    /// Unregistered readers. One at a time has its CPU's [`CPU_READER`], and the others are
    /// counted by the parity of the epoch that they saw.
    counters: Counters<P, 3>,
    pub(super) readers: Registry<ReaderLine<P>, P>,
}

/// How a section announced itself, and so how it ends.
#[derive(Clone, Copy)]
enum SectionKind {
    /// In its registered reader's word, where others may nest.
    Registered,
    /// In a word that it has to itself: its CPU's, or a `Caller`'s.
    Sole,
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
            readers: Registry::new(),
        })
    }

    pub(super) fn cpus(&self) -> usize {
        self.counters.0.cpus()
    }

    /// A number that differs from run to run, where addresses are randomized.
    pub(super) fn entropy(&self) -> u64 {
        self.counters.of(0).as_ptr().addr() as u64
    }

    pub(super) fn register(&self) -> Result<&ReaderRecord<P>, Error> {
        self.readers.register(|| ReaderLine {
            word: Word::new(0),
            function: Word::new(0),
            occupant: Occupant::new(),
            missed: AtomicU64::new(0),
        })
    }

    pub(super) fn unregister(&self, record: &ReaderRecord<P>) {
        // Guards borrow their reader, so a word that is not 0 now means a leaked guard.
        announce(&record.line.word, 0);
        self.readers.unregister(record);
    }

    #[inline(always)]
    pub(super) fn enter_on(&self, cpu: usize) -> Section<'_, P> {
        let (line, epoch) = (self.counters.of(cpu), self.epoch.load(Relaxed));
        let cpu_reader = &line[CPU_READER];
        // ORDER claim: acquires the last holder's `left`, so a writer that sees this reader leave
        // knows that the earlier ones are done too.
        if cpu_reader.load(Relaxed) == 0 && cpu_reader.compare_exchange(0, epoch, Acquire).is_ok() {
            return Section::announced(cpu_reader, SectionKind::Sole);
        }
        P::reached("function table: CPU reader taken");
        Section::announced(increment(&line[parity(epoch)]), SectionKind::Counted)
    }

    /// A handler that strikes between the load and the store leaves the word as it found it.
    #[inline(always)]
    pub(super) fn enter<'a>(&self, record: &'a ReaderRecord<P>) -> Section<'a, P> {
        let word = &record.line.word;
        match word.load(Relaxed) {
            0 => announce(word, self.epoch.load(Relaxed)),
            outer => nest(word, outer, 1),
        }
        Section::announced(word, SectionKind::Registered)
    }

    /// A section for a `Caller` that is not busy, which will reach only the links of `function`.
    /// That is announced second, since until the word is set a signal's call may overwrite it.
    #[inline(always)]
    pub(super) fn enter_call<'a>(
        &self,
        record: &'a ReaderRecord<P>,
        function: usize,
    ) -> Section<'a, P> {
        record.line.occupant.claim::<P>();
        announce(&record.line.word, self.epoch.load(Relaxed));
        announce(&record.line.function, function as u64);
        Section::announced(&record.line.word, SectionKind::Sole)
    }

    /// Begins a grace period, which ends after every section that began before this call. It
    /// replaces any that is under way. Under the table's lock, like `advance`.
    pub(super) fn begin(&self) -> Period<P> {
        Period {
            epoch: self.interrupt_readers(),
            stage: Stage::BeforeFlip { cpu: 0 },
        }
    }

    /// Begins an epoch, whose sections see all that was unpublished. Under the table's lock.
    pub(super) fn next_epoch(&self) -> u64 {
        let epoch = self.interrupt_readers().wrapping_add(EPOCH);
        self.epoch.store(epoch, Relaxed);
        epoch
    }

    /// Returns the epoch.
    fn interrupt_readers(&self) -> u64 {
        // ORDER announce: a reader is seen after this, or else sees all that was unpublished.
        P::heavy_barrier();
        self.epoch.load(Relaxed)
    }

    /// Takes a period from `begin` to its end, or to a section that it must outlast. Never waits.
    pub(super) fn advance(&self, period: &mut Period<P>) -> Result<(), Obstacle<'_, P>> {
        let cpus = self.cpus();
        loop {
            let (epoch, idle) = (period.epoch, parity(period.epoch ^ PARITY));
            period.stage = match period.stage {
                Stage::BeforeFlip { cpu } if cpu < cpus => {
                    drained(&self.counters.of(cpu)[idle])?;
                    Stage::BeforeFlip { cpu: cpu + 1 }
                }
                Stage::BeforeFlip { .. } => {
                    period.epoch = self.epoch.load(Relaxed).wrapping_add(EPOCH) ^ PARITY;
                    self.epoch.store(period.epoch, Relaxed);
                    Stage::AfterFlip { cpu: 0 }
                }
                Stage::AfterFlip { cpu } if cpu < cpus => {
                    drained(&self.counters.of(cpu)[idle])?;
                    Stage::AfterFlip { cpu: cpu + 1 }
                }
                Stage::AfterFlip { .. } => Stage::CpuReaders { cpu: 0 },
                Stage::CpuReaders { cpu } if cpu < cpus => {
                    reached(&self.counters.of(cpu)[CPU_READER], epoch)?;
                    Stage::CpuReaders { cpu: cpu + 1 }
                }
                Stage::CpuReaders { .. } => Stage::Records,
                Stage::Records => match self.readers.find(|it| it.has_reached(epoch).is_err()) {
                    Some(record) => Stage::Behind(record.into()),
                    None => return Ok(()),
                },
                Stage::Behind(record) => {
                    // SAFETY: it is one of our records, which are freed only when `self` drops.
                    unsafe { record.as_ref() }.has_reached(epoch)?;
                    Stage::Records
                }
            };
        }
    }
}

#[inline(always)]
fn parity(epoch: u64) -> usize {
    usize::from(epoch & PARITY != 0)
}

/// Whether a reader's word shows no section from before `epoch`.
fn reached<P: Platform>(word: &Word<P>, epoch: u64) -> Result<(), Obstacle<'_, P>> {
    let seen = observe(word);
    match seen & DEPTH == 0 || seen.wrapping_sub(epoch & !(EPOCH - 1)) as i64 >= 0 {
        true => Ok(()),
        false => Err(Obstacle { word, seen }),
    }
}

fn observe<P: Platform>(word: &Word<P>) -> u64 {
    // ORDER left: acquires the store in `announce`, so a reader that has left is done reading
    // before the free.
    word.load(Acquire)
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
        // ORDER announce: pairs with the heavy barrier in `interrupt_readers`, so either the writer
        // sees this announcement, or this reader sees all that the writer unpublished.
        P::light_barrier();
        Self::new(word, kind)
    }

    #[inline(always)]
    fn new(word: &'a Word<P>, kind: SectionKind) -> Self {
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
            SectionKind::Sole => announce(self.word, 0),
            SectionKind::Counted => decrement(self.word),
        }
    }
}
