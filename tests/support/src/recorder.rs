//! The two implementations behind one interface, for the native tests and the models alike.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::time::Duration;

use bytemuck::Pod;
use kslots::platform::Platform;
use kslots::recorder::{Builder, Event, Mode, Recorder};
use kslots_c::recorder as c;

/// A recorder for as many CPUs as its platform has.
pub trait Subject<T: Pod>: 'static {
    fn new(capacity: usize, mode: Mode) -> Self;
    fn capacity(&self) -> usize;
    /// False if the record was dropped.
    fn write(&self, record: T) -> bool;
    /// The same, with the time in the record's first word.
    fn write_timed(&self, record: T, clock: c::Clock) -> bool;
    /// Drains one buffer, but stops after `most` records. Few are each read by a call of their own.
    fn drain(&self, cpu: usize, most: usize, each: impl FnMut(Event<T>));
    /// Drains all, by the time in each record's first word, up to the time `last`.
    fn merge(&self, last: u64, each: impl FnMut(Event<T>));
    fn wait(&self, watermark: usize, timeout: Duration) -> bool;
}

/// The same for records of any length, whose header is a time.
pub trait Log: 'static {
    fn new(bytes: usize, mode: Mode) -> Self;
    fn capacity(&self) -> usize;
    /// A clock replaces `time`.
    fn write(&self, time: u64, payload: &[u8], clock: Option<c::Clock>) -> bool;
    fn drain(&self, cpu: usize, most: usize, each: impl FnMut(Event<&[u8]>));
    fn merge(&self, last: u64, each: impl FnMut(Event<&[u8]>));
    fn wait(&self, watermark: usize, timeout: Duration) -> bool;
}

/// The bytes of a granule of a [`Log`].
pub const GRANULE: usize = 32;

pub fn time_of<T: Pod>(record: &T) -> u64 {
    bytemuck::pod_read_unaligned(&bytemuck::bytes_of(record)[..8])
}

fn words<T: Pod>(record: &mut T) -> &mut [u64] {
    bytemuck::cast_slice_mut(bytemuck::bytes_of_mut(record))
}

/// What the calling thread's implementations run on.
pub trait Machine: 'static {
    type Platform: Platform;

    fn cpus() -> usize;
    fn api() -> &'static c::Api;
}

pub struct RustRecorder<T: Pod, M: Machine>(pub Recorder<T, M::Platform>);

impl<T: Pod, M: Machine> Subject<T> for RustRecorder<T, M> {
    fn new(capacity: usize, mode: Mode) -> Self {
        let builder = Builder::new().platform().cpus(M::cpus());
        Self(builder.mode(mode).build(capacity).unwrap())
    }

    fn capacity(&self) -> usize {
        self.0.capacity()
    }

    fn write(&self, record: T) -> bool {
        self.0.try_write(record).is_ok()
    }

    fn write_timed(&self, mut record: T, clock: c::Clock) -> bool {
        let make = || {
            words(&mut record)[0] = clock();
            record
        };
        self.0.try_write_with(make).is_ok()
    }

    fn drain(&self, cpu: usize, most: usize, mut each: impl FnMut(Event<T>)) {
        if most > self.capacity() {
            return self.0.drain_on(cpu).for_each(each);
        }
        for _ in 0..most {
            let mut events = self.0.drain_on(cpu).inspect(|&event| each(event));
            if events.find_map(Event::record).is_none() {
                break;
            }
        }
    }

    fn merge(&self, last: u64, each: impl FnMut(Event<T>)) {
        let merged = self.0.drain_merged(time_of).unwrap();
        merged.until(last).for_each(each);
    }

    fn wait(&self, watermark: usize, timeout: Duration) -> bool {
        self.0.wait(watermark, timeout)
    }
}

pub struct RustLog<M: Machine>(pub Recorder<[u8], M::Platform>);

fn time_in(record: &[u8]) -> u64 {
    bytemuck::pod_read_unaligned(&record[..8])
}

impl<M: Machine> Log for RustLog<M> {
    fn new(bytes: usize, mode: Mode) -> Self {
        let builder = Builder::new().platform().cpus(M::cpus());
        Self(builder.mode(mode).build_bytes(bytes).unwrap())
    }

    fn capacity(&self) -> usize {
        self.0.capacity()
    }

    fn write(&self, time: u64, payload: &[u8], clock: Option<c::Clock>) -> bool {
        match clock {
            Some(clock) => self.0.try_write_parts_with(|| clock(), payload).is_ok(),
            None => self.0.try_write_parts(time, payload).is_ok(),
        }
    }

    /// Like the C, it looks at the record after the last.
    fn drain(&self, cpu: usize, mut most: usize, mut each: impl FnMut(Event<&[u8]>)) {
        _ = self.0.drain_on(cpu).try_visit(|event| {
            (most > 0).then_some(()).ok_or(())?;
            most -= usize::from(event.record().is_some());
            each(event);
            Ok::<(), ()>(())
        });
    }

    fn merge(&self, last: u64, mut each: impl FnMut(Event<&[u8]>)) {
        let mut merged = self.0.drain_merged(time_in).unwrap().until(last);
        let Ok(()) = merged.try_visit(|event| {
            each(event);
            Ok::<(), Infallible>(())
        });
    }

    fn wait(&self, watermark: usize, timeout: Duration) -> bool {
        self.0.wait(watermark, timeout)
    }
}

pub struct CRecorder<T, M> {
    recorder: c::Recorder,
    cpus: u32,
    types: PhantomData<fn() -> (T, M)>,
}

fn emit_events<T>(cpu: usize, record: Option<T>, count: u64, each: &mut impl FnMut(Event<T>)) {
    if count > 0 {
        each(Event::Lost { cpu, count });
    }
    if let Some(record) = record {
        each(Event::Record { cpu, record });
    }
}

fn was_written(result: Result<(), i32>) -> bool {
    assert!(matches!(result, Ok(()) | Err(libc::ENOSPC)), "{result:?}");
    result.is_ok()
}

impl<T, M: Machine> CRecorder<T, M> {
    fn of_size(capacity: usize, size: usize, mode: Mode) -> Self {
        let mode = match mode {
            Mode::DropNewest => c::DROP_NEWEST,
            _ => c::OVERWRITE_OLDEST,
        };
        // SAFETY: each test keeps its threads on its machine's CPUs.
        let recorder = unsafe { c::Recorder::new(M::api(), capacity as u32, size, mode) };
        Self {
            recorder: recorder.unwrap(),
            cpus: M::cpus() as u32,
            types: PhantomData,
        }
    }

    fn merge_bytes(&self, last: u64, mut each: impl FnMut(usize, Option<&[u8]>, u64)) {
        let mut visit = |cpu, record: Option<&[u8]>, lost| {
            if record.is_some_and(|record| time_in(record) > last) {
                return 1;
            }
            each(cpu, record, lost);
            0
        };
        // SAFETY: the CPUs are possible, and their mutexes keep other readers out.
        unsafe {
            (0..self.cpus).for_each(|cpu| self.recorder.lock(cpu));
            assert!(self.recorder.drain_merged(0, &mut visit) >= 0);
            (0..self.cpus).for_each(|cpu| self.recorder.unlock(cpu));
        }
    }
}

impl<T: Pod, M: Machine> Subject<T> for CRecorder<T, M> {
    fn new(capacity: usize, mode: Mode) -> Self {
        Self::of_size(capacity, size_of::<T>(), mode)
    }

    fn capacity(&self) -> usize {
        self.recorder.capacity()
    }

    fn write(&self, record: T) -> bool {
        was_written(self.recorder.write(bytemuck::bytes_of(&record)))
    }

    fn write_timed(&self, mut record: T, clock: c::Clock) -> bool {
        was_written(self.recorder.write_timed(words(&mut record), clock))
    }

    fn drain(&self, cpu: usize, most: usize, mut each: impl FnMut(Event<T>)) {
        assert!(cpu < self.cpus as usize);
        let mut record = T::zeroed();
        // SAFETY: the CPU is possible, and its mutex keeps other readers out.
        unsafe {
            self.recorder.lock(cpu as u32);
            // So that the tests make both kinds of call.
            if most > self.capacity() {
                let mut visit = |cpu, record: Option<&[u8]>, lost| {
                    let record = record.map(bytemuck::pod_read_unaligned::<T>);
                    emit_events(cpu, record, lost, &mut each);
                    0
                };
                let bytes = bytemuck::bytes_of_mut(&mut record);
                assert_eq!(self.recorder.drain(cpu as u32, bytes, &mut visit), 0);
            } else {
                for _ in 0..most {
                    let bytes = bytemuck::bytes_of_mut(&mut record);
                    let (found, lost) = self.recorder.read(cpu as u32, bytes).unwrap();
                    emit_events(cpu, found.then_some(record), lost, &mut each);
                    if !found {
                        break;
                    }
                }
            }
            self.recorder.unlock(cpu as u32);
        }
    }

    fn merge(&self, last: u64, mut each: impl FnMut(Event<T>)) {
        self.merge_bytes(last, |cpu, record, lost| {
            emit_events(
                cpu,
                record.map(bytemuck::pod_read_unaligned),
                lost,
                &mut each,
            );
        });
    }

    fn wait(&self, watermark: usize, timeout: Duration) -> bool {
        self.recorder.wait(watermark, timeout)
    }
}

pub struct CLog<M>(CRecorder<(), M>);

impl<M: Machine> Log for CLog<M> {
    fn new(bytes: usize, mode: Mode) -> Self {
        Self(CRecorder::of_size(bytes, c::ANY_LENGTH, mode))
    }

    fn capacity(&self) -> usize {
        self.0.recorder.capacity()
    }

    fn write(&self, mut time: u64, payload: &[u8], clock: Option<c::Clock>) -> bool {
        let result =
            (self.0.recorder).write_parts(bytemuck::bytes_of_mut(&mut time), payload, clock);
        result != Err(libc::EMSGSIZE) && was_written(result)
    }

    fn drain(&self, cpu: usize, mut most: usize, mut each: impl FnMut(Event<&[u8]>)) {
        assert!(cpu < self.0.cpus as usize);
        most = most.min(self.capacity() / GRANULE + 1);
        let mut visit = |cpu, record: Option<&[u8]>, lost| {
            if most == 0 {
                return 1;
            }
            most -= 1;
            emit_events(cpu, record, lost, &mut |event| each(event));
            0
        };
        // SAFETY: the CPU is possible, and its mutex keeps other readers out.
        unsafe {
            self.0.recorder.lock(cpu as u32);
            while self.0.recorder.peek(cpu as u32, &mut visit) {}
            self.0.recorder.unlock(cpu as u32);
        }
    }

    fn merge(&self, last: u64, mut each: impl FnMut(Event<&[u8]>)) {
        (self.0).merge_bytes(last, |cpu, record, lost| {
            emit_events(cpu, record, lost, &mut |event| each(event))
        });
    }

    fn wait(&self, watermark: usize, timeout: Duration) -> bool {
        self.0.recorder.wait(watermark, timeout)
    }
}

/// A [`Log`] that passes for a recorder of `N` words, with a capacity in granules. It gives each record
/// a tail of up to `LONGEST` bytes, whose length and contents follow from the last word.
pub struct Mixed<L, const LONGEST: usize>(pub L);

impl<L: Log, const LONGEST: usize> Mixed<L, LONGEST> {
    pub fn tail(last: u64) -> impl ExactSizeIterator<Item = u8> {
        let len = (last.wrapping_mul(LONGEST as u64 / 2 + 7) % (LONGEST as u64 + 1)) as usize;
        (0..len).map(move |index| (last as u8).wrapping_add(index as u8))
    }

    fn put(&self, words: &[u64], clock: Option<c::Clock>) -> bool {
        // A signal handler must not allocate.
        let mut bytes = [[0; LONGEST]; 2];
        let (bytes, head) = (bytes.as_flattened_mut(), bytemuck::cast_slice(&words[1..]));
        assert!(head.len() <= LONGEST);
        let all = head
            .iter()
            .copied()
            .chain(Self::tail(words[words.len() - 1]));
        let len = bytes
            .iter_mut()
            .zip(all)
            .map(|(to, from)| *to = from)
            .count();
        self.0.write(words[0], &bytes[..len], clock)
    }

    fn unpack<const N: usize>(event: Event<&[u8]>) -> Event<[u64; N]> {
        match event {
            Event::Lost { cpu, count } => Event::Lost { cpu, count },
            Event::Record { cpu, record } => {
                let (head, tail) = record.split_at(8 * N);
                let record: [u64; N] = bytemuck::pod_read_unaligned(head);
                assert!(
                    Self::tail(record[N - 1]).eq(tail.iter().copied()),
                    "a torn record"
                );
                Event::Record { cpu, record }
            }
        }
    }
}

impl<L: Log, const LONGEST: usize, const N: usize> Subject<[u64; N]> for Mixed<L, LONGEST> {
    fn new(capacity: usize, mode: Mode) -> Self {
        Self(L::new(capacity * GRANULE, mode))
    }

    fn capacity(&self) -> usize {
        self.0.capacity() / GRANULE
    }

    fn write(&self, record: [u64; N]) -> bool {
        self.put(&record, None)
    }

    fn write_timed(&self, record: [u64; N], clock: c::Clock) -> bool {
        self.put(&record, Some(clock))
    }

    fn drain(&self, cpu: usize, most: usize, mut each: impl FnMut(Event<[u64; N]>)) {
        self.0.drain(cpu, most, |event| each(Self::unpack(event)));
    }

    fn merge(&self, last: u64, mut each: impl FnMut(Event<[u64; N]>)) {
        self.0.merge(last, |event| each(Self::unpack(event)));
    }

    fn wait(&self, watermark: usize, timeout: Duration) -> bool {
        self.0.wait(watermark * GRANULE, timeout)
    }
}
