//! Both implementations against a plain queue, on one thread.

use std::collections::VecDeque;
use std::fmt::Debug;

use bytemuck::{Pod, Zeroable};
use kslots::recorder::{Event, Mode};
use kslots_support::recorder::{CRecorder, RustRecorder, Subject};
use kslots_support::seeded;
use proptest::prelude::*;

use crate::{Cpus, MODES, drained, move_to};

const CPUS: usize = 5;

#[derive(Clone, Debug)]
enum Op {
    Write { cpu: usize, count: usize },
    Drain { cpu: usize, most: usize },
    Merge { back: u64 },
}

fn op() -> impl Strategy<Value = Op> {
    prop_oneof![
        6 => (0..CPUS, 1..7usize).prop_map(|(cpu, count)| Op::Write { cpu, count }),
        3 => (0..CPUS, 0..6usize).prop_map(|(cpu, most)| Op::Drain { cpu, most }),
        1 => (0..12u64).prop_map(|back| Op::Merge { back }),
    ]
}

/// Every attempt since the last read, with `None` for each that was lost.
#[derive(Default)]
struct Queue(VecDeque<Option<u64>>);

impl Queue {
    fn write(&mut self, record: u64, capacity: usize, mode: Mode) -> bool {
        let full = self.0.iter().flatten().count() == capacity;
        if full && mode == Mode::OverwriteOldest {
            self.0.iter_mut().find_map(Option::take);
        }
        let taken = !full || mode == Mode::OverwriteOldest;
        self.0.push_back(taken.then_some(record));
        taken
    }

    fn front(&self) -> Option<u64> {
        self.0.iter().flatten().next().copied()
    }

    fn read(&mut self, cpu: usize, events: &mut Vec<Event<u64>>) {
        let count = self.0.iter().take_while(|entry| entry.is_none()).count();
        self.0.drain(..count);
        let count = count as u64;
        events.extend((count > 0).then_some(Event::Lost { cpu, count }));
        let record = self.0.pop_front().flatten();
        events.extend(record.map(|record| Event::Record { cpu, record }));
    }
}

fn merge(queues: &mut [Queue], last: u64, events: &mut Vec<Event<u64>>) {
    // A CPU with no record left sorts first, so it tells its losses at once.
    while let Some((_, cpu)) = (0..CPUS)
        .filter(|&cpu| !queues[cpu].0.is_empty())
        .map(|cpu| (queues[cpu].front(), cpu))
        .min()
        .filter(|&(time, _)| time <= Some(last))
    {
        queues[cpu].read(cpu, events);
    }
}

fn follows_the_queue<R: Subject<u64>>(capacity: usize, mode: Mode, ops: &[Op]) {
    let recorder = R::new(capacity, mode);
    let mut queues: [Queue; CPUS] = Default::default();
    let mut writes = 0;
    let last = (0..CPUS).map(|cpu| Op::Drain { cpu, most: 99 });
    for op in ops.iter().cloned().chain(last) {
        let (mut got, mut wanted) = (Vec::new(), Vec::new());
        match op {
            Op::Write { cpu, count } => {
                move_to(cpu);
                for _ in 0..count {
                    // Times repeat, so that the merge meets ties.
                    writes += 1;
                    let taken = queues[cpu].write(writes / 2, capacity.next_power_of_two(), mode);
                    assert_eq!(recorder.write(writes / 2), taken);
                }
            }
            Op::Drain { cpu, most } => {
                recorder.drain(cpu, most, |event| got.push(event));
                (0..most).for_each(|_| queues[cpu].read(cpu, &mut wanted));
            }
            Op::Merge { back } => {
                let last = (writes / 2).saturating_sub(back);
                recorder.merge(last, |event| got.push(event));
                merge(&mut queues, last, &mut wanted);
            }
        }
        assert_eq!(got, wanted, "{op:?}");
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    #[cfg_attr(miri, ignore = "calls the C")]
    fn records_and_losses_come_out_as_from_a_queue(
        capacity in 1..9usize,
        mode in prop::sample::select(&MODES[..]),
        ops in prop::collection::vec(op(), 0..60),
    ) {
        follows_the_queue::<RustRecorder<u64, Cpus<CPUS>>>(capacity, mode, &ops);
        follows_the_queue::<CRecorder<u64, Cpus<CPUS>>>(capacity, mode, &ops);
    }
}

/// Fills a recorder to the brim and empties it, for several laps.
fn holds_exactly<T: Pod + Debug + PartialEq>(asked: usize, capacity: usize) {
    fn laps<T: Pod + Debug + PartialEq>(recorder: &impl Subject<T>, capacity: usize) {
        assert_eq!(recorder.capacity(), capacity);
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..3 {
            let write = |_| {
                let mut record = T::zeroed();
                random.fill(bytemuck::bytes_of_mut(&mut record));
                assert!(recorder.write(record));
                Event::Record { cpu: 0, record }
            };
            let wanted: Vec<_> = (0..capacity).map(write).collect();
            assert_eq!(drained(recorder, 0), wanted);
        }
        (0..=capacity).for_each(|_| _ = recorder.write(T::zeroed()));
        assert!(drained(recorder, 0).contains(&Event::Lost { cpu: 0, count: 1 }));
    }
    for mode in MODES {
        laps(&RustRecorder::<T, Cpus<1>>::new(asked, mode), capacity);
        if !cfg!(miri) {
            laps(&CRecorder::<T, Cpus<1>>::new(asked, mode), capacity);
        }
    }
}

/// iceoryx2#986. Positions start one record before their wrap.
#[test]
fn a_capacity_of_ten_overwrites_nothing_at_the_counters_wrap() {
    holds_exactly::<u64>(10, 16);
}

/// ringbuf#39.
#[test]
fn zero_sized_records_have_an_exact_capacity() {
    holds_exactly::<()>(4, 4);
}

/// obstack#4.
#[test]
fn a_record_aligned_to_256_comes_back_whole() {
    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
    #[repr(C, align(256))]
    struct Aligned([u8; 256]);
    holds_exactly::<Aligned>(2, 2);
}

#[test]
fn records_of_odd_and_extreme_sizes_come_back_whole() {
    holds_exactly::<u8>(1, 1);
    holds_exactly::<[u8; 7]>(3, 4);
    holds_exactly::<[u8; 21]>(3, 4);
    holds_exactly::<[u64; 6]>(3, 4);
    if !cfg!(miri) {
        holds_exactly::<[u64; 1024]>(2, 2);
    }
}

#[test]
#[cfg_attr(miri, ignore = "calls the C")]
fn a_drain_ends_though_writers_keep_the_buffer_full() {
    fn check(recorder: &impl Subject<u64>) {
        let mut seen = 0;
        let mut refill = |_| {
            seen += 1;
            assert!(seen <= 10 && recorder.write(0));
        };
        assert!(recorder.write(0) && recorder.write(0));
        recorder.drain(0, usize::MAX, &mut refill);
        recorder.merge(u64::MAX, &mut refill);
        assert_eq!(seen, 10);
    }
    for mode in MODES {
        check(&RustRecorder::<u64, Cpus<1>>::new(4, mode));
        check(&CRecorder::<u64, Cpus<1>>::new(4, mode));
    }
}
