//! Records of any length, against a plain queue.

use std::collections::VecDeque;

use kslots::recorder::{Builder, Event, MAX_RECORD_SIZE, Mode, WriteError};
use kslots_support::recorder::{CLog, GRANULE, Log, RustLog};
use kslots_support::seeded;
use proptest::prelude::*;

use crate::{Cpus, MODES};

/// Every attempt since the last read, with `None` for each that was lost.
type Queue = VecDeque<Option<Vec<u8>>>;

fn room(record: &[u8]) -> usize {
    (8 + record.len()).next_multiple_of(GRANULE)
}

fn push(queue: &mut Queue, record: Vec<u8>, capacity: usize, mode: Mode) -> bool {
    let fits = |queue: &Queue| {
        queue
            .iter()
            .flatten()
            .chain([&record])
            .map(|one| room(one))
            .sum::<usize>()
            <= capacity
    };
    while mode == Mode::OverwriteOldest && room(&record) <= capacity && !fits(queue) {
        queue.iter_mut().find_map(Option::take);
    }
    let taken = fits(queue);
    queue.push_back(taken.then_some(record));
    taken
}

fn follows_the_queue<L: Log>(bytes: usize, mode: Mode, rounds: &[(Vec<usize>, usize)]) {
    let (log, mut queue) = (L::new(bytes, mode), Queue::new());
    assert_eq!(log.capacity(), bytes.next_multiple_of(GRANULE));
    let mut random = fastrand::Rng::with_seed(bytes as u64);
    for (lengths, most) in rounds {
        for &len in lengths {
            let (time, mut payload) = (random.u64(..), vec![0; len]);
            random.fill(&mut payload);
            let record = [&time.to_ne_bytes(), &payload[..]].concat();
            assert_eq!(
                log.write(time, &payload, None),
                push(&mut queue, record, log.capacity(), mode)
            );
        }
        let mut got = Vec::new();
        log.drain(0, *most, |event| match event {
            Event::Record { record, .. } => got.push(Some(record.to_vec())),
            Event::Lost { count, .. } => got.extend((0..count).map(|_| None)),
        });
        let mut left = *most;
        let next = || {
            let entry = (left > 0).then(|| queue.pop_front())??;
            left -= usize::from(entry.is_some());
            Some(entry)
        };
        assert_eq!(got, Vec::from_iter(std::iter::from_fn(next)));
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn records_of_any_length_come_out_as_from_a_queue(
        bytes in 1..1200usize,
        mode in prop::sample::select(&MODES[..]),
        rounds in prop::collection::vec((prop::collection::vec(0..200usize, 0..12), 0..12usize), 0..20),
    ) {
        follows_the_queue::<RustLog<Cpus<1>>>(bytes, mode, &rounds);
        if !cfg!(miri) {
            follows_the_queue::<CLog<Cpus<1>>>(bytes, mode, &rounds);
        }
    }
}

#[test]
#[cfg_attr(miri, ignore = "calls the C")]
fn the_longest_record_fits_wherever_the_ring_has_got_to() {
    let longest = MAX_RECORD_SIZE - 8;
    let rounds =
        Vec::from_iter((0..9).flat_map(|round| [(vec![round * 7000], 9), (vec![longest], 9)]));
    for mode in MODES {
        follows_the_queue::<RustLog<Cpus<1>>>(MAX_RECORD_SIZE + 8, mode, &rounds);
        follows_the_queue::<CLog<Cpus<1>>>(MAX_RECORD_SIZE + 8, mode, &rounds);
    }
}

#[test]
fn a_header_of_any_size_is_followed_at_once_by_its_payload() {
    fn check<const HEADER: usize>(mode: Mode) {
        let log = Builder::new().cpus(1).mode(mode).build_bytes(64).unwrap();
        let whole = Vec::from_iter(1..40u8);
        for len in HEADER..whole.len() {
            let (header, payload) = whole[..len].split_first_chunk::<HEADER>().unwrap();
            log.try_write_parts(*header, payload).unwrap();
            assert_eq!(
                log.try_visit(|event| Err(event.record() == Some(&whole[..len]))),
                Err(true)
            );
            log.try_visit(|_| Ok::<(), ()>(())).unwrap();
        }
    }
    for mode in MODES {
        [check::<0>, check::<3>, check::<8>, check::<13>]
            .iter()
            .for_each(|check| check(mode));
    }
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_record_that_is_too_long_is_refused_by_name_and_counted() {
    let log = Builder::new().cpus(1).build_bytes(1 << 20).unwrap();
    let (len, max) = (MAX_RECORD_SIZE + 1, MAX_RECORD_SIZE);
    assert_eq!(
        log.try_write_parts(0u8, &vec![0; max]),
        Err(WriteError::TooLong { len, max })
    );
    assert_eq!(
        log.try_visit(|event| Err(event == Event::Lost { cpu: 0, count: 1 })),
        Err(true)
    );
}
