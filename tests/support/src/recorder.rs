//! The two implementations behind one interface, for the native tests and the models alike.

use std::marker::PhantomData;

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
    /// Drains one buffer, but stops after `most` records.
    fn drain(&self, cpu: usize, most: usize, each: impl FnMut(Event<T>));
    /// Drains all, by the time in each record's first word, up to the time `last`.
    fn merge(&self, last: u64, each: impl FnMut(Event<T>));
}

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

    fn drain(&self, cpu: usize, mut most: usize, mut each: impl FnMut(Event<T>)) {
        let mut drain = self.0.drain_on(cpu);
        while most > 0 {
            let Some(event) = drain.next() else { break };
            most -= usize::from(event.record().is_some());
            each(event);
        }
    }

    fn merge(&self, last: u64, each: impl FnMut(Event<T>)) {
        let merged = self.0.drain_merged(time_of).unwrap();
        merged.until(last).for_each(each);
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

impl<T: Pod, M: Machine> Subject<T> for CRecorder<T, M> {
    fn new(capacity: usize, mode: Mode) -> Self {
        let mode = match mode {
            Mode::DropNewest => c::DROP_NEWEST,
            _ => c::OVERWRITE_OLDEST,
        };
        // SAFETY: each test keeps its threads on its machine's CPUs.
        let recorder = unsafe { c::Recorder::new(M::api(), capacity as u32, size_of::<T>(), mode) };
        Self {
            recorder: recorder.unwrap(),
            cpus: M::cpus() as u32,
            types: PhantomData,
        }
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
        let mut visit = |cpu, record: Option<&[u8]>, lost| {
            let record = record.map(bytemuck::pod_read_unaligned::<T>);
            if record.is_some_and(|record| time_of(&record) > last) {
                return 1;
            }
            emit_events(cpu, record, lost, &mut each);
            0
        };
        // SAFETY: as in `drain`, for every CPU.
        unsafe {
            (0..self.cpus).for_each(|cpu| self.recorder.lock(cpu));
            assert!(self.recorder.drain_merged(0, &mut visit) >= 0);
            (0..self.cpus).for_each(|cpu| self.recorder.unlock(cpu));
        }
    }
}
