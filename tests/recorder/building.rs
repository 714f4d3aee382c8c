//! Limits, and memory that runs out.

use kslots::recorder::{Builder, MAX_RECORD_SIZE, Recorder};
use kslots::{Error, MAX_CPUS, MAX_OBJECTS};
use kslots_support::allocator::{measure, refusing_after};

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_size_past_its_limit_is_refused_by_name() {
    let refused = |error: Option<Error>| match error {
        Some(Error::OutOfRange { what, value, .. }) => (what, value),
        other => panic!("{other:?}"),
    };
    for capacity in [0, MAX_OBJECTS + 1, usize::MAX] {
        let error = Recorder::<u8>::with_capacity(capacity).err();
        assert_eq!(refused(error), ("capacity", capacity));
    }
    for cpus in [0, MAX_CPUS + 1] {
        let error = Builder::new().cpus(cpus).build::<u8>(1).err();
        assert_eq!(refused(error), ("CPU count", cpus));
    }
    let error = Recorder::<[u8; MAX_RECORD_SIZE + 1]>::with_capacity(1).err();
    assert_eq!(refused(error), ("record size", MAX_RECORD_SIZE + 1));
    for bytes in [0, (512 << 20) + 1] {
        assert_eq!(
            refused(Recorder::with_bytes(bytes).err()),
            ("capacity", bytes)
        );
    }
    let widest = Builder::new().cpus(MAX_CPUS).build::<u8>(1).unwrap();
    assert_eq!(widest.cpus(), MAX_CPUS);
    assert!(Recorder::<[u8; MAX_RECORD_SIZE]>::with_capacity(1).is_ok());
}

#[test]
fn running_out_of_memory_is_an_error_that_loses_nothing() {
    let recorder = Builder::new().cpus(2).build::<u64>(4).unwrap();
    let refused = refusing_after(0, || Recorder::<u64>::with_capacity(4).err());
    assert!(matches!(refused, Some(Error::OutOfMemory { .. })));
    recorder.try_write(7).unwrap();
    for grants in 0..2 {
        let merge = || recorder.drain_merged(|&time| time).err();
        let (refused, usage) = measure(|| refusing_after(grants, merge));
        assert!(matches!(refused, Some(Error::OutOfMemory { .. })));
        assert_eq!(usage.kept, 0);
    }
    assert_eq!(recorder.drain().count(), 1);
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_record_costs_sixteen_bytes_more_than_its_words_and_all_is_freed() {
    let build = || Builder::new().cpus(3).build::<[u8; 21]>(1024).unwrap();
    drop(build());
    let header = 2 * size_of::<crossbeam_utils::CachePadded<u8>>();
    assert_eq!(measure(build).1.kept as usize, 3 * (header + 1024 * 40));
    assert_eq!(measure(|| drop(build())).1.kept, 0);
}
