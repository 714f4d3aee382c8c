//! What only the C has: error numbers, and sizes that the compiler cannot check.

use kslots::recorder::MAX_RECORD_SIZE;
use kslots::{MAX_CPUS, MAX_OBJECTS};
use kslots_c::recorder::{ANY_LENGTH, DROP_NEWEST, Recorder};
use kslots_c::script::{fail_allocation_after, live_allocations};
use kslots_support::recorder::Machine;
use libc::{E2BIG, EINVAL, ENOMEM, EOVERFLOW};

use crate::{Cpus, move_to};

fn new<const CPUS: usize>(capacity: usize, size: usize, mode: i32) -> Result<Recorder, i32> {
    // SAFETY: the recorder stays on this thread, whose machine `api` scripts.
    unsafe { Recorder::new(Cpus::<CPUS>::api(), capacity as u32, size, mode) }
}

#[test]
fn bad_sizes_and_modes_are_errors() {
    for (capacity, size, mode, error) in [
        (0, 8, DROP_NEWEST, EINVAL),
        (1, 8, 2, EINVAL),
        (MAX_OBJECTS + 1, 8, DROP_NEWEST, E2BIG),
        (1, MAX_RECORD_SIZE + 1, DROP_NEWEST, E2BIG),
        (1, (1 << 32) + 8, DROP_NEWEST, E2BIG),
        (MAX_OBJECTS, 112, DROP_NEWEST, EOVERFLOW),
        (0, ANY_LENGTH, DROP_NEWEST, EINVAL),
        ((512 << 20) + 1, ANY_LENGTH, DROP_NEWEST, E2BIG),
    ] {
        assert_eq!(new::<2>(capacity, size, mode).err(), Some(error));
    }
    let too_wide = new::<{ MAX_CPUS + 1 }>(1, 8, DROP_NEWEST);
    assert_eq!((too_wide.err(), live_allocations()), (Some(E2BIG), 0));
    assert!(new::<2>(1, MAX_RECORD_SIZE, DROP_NEWEST).is_ok());
}

#[test]
fn each_failed_allocation_is_an_error_that_leaks_nothing() {
    // The glue's, the table of buffers, and one for each CPU.
    for granted in 0..5 {
        fail_allocation_after(Some(granted));
        assert_eq!(new::<3>(4, 8, DROP_NEWEST).err(), Some(ENOMEM));
        assert_eq!(live_allocations(), 0);
    }
    drop(new::<3>(4, 8, DROP_NEWEST).unwrap());
    assert_eq!(live_allocations(), 0);
}

#[test]
fn a_wrong_call_is_refused_and_only_a_write_counts() {
    let recorder = new::<2>(4, 12, DROP_NEWEST).unwrap();
    recorder.write(&[7; 12]).unwrap();
    assert_eq!(recorder.write(&[0; 13]), Err(EINVAL));
    assert_eq!(
        recorder.write_parts(&mut [0; 4], &[0; 8], None),
        Err(EINVAL)
    );
    let mut record = [0; 12];
    let mut never = |_, _: Option<&[u8]>, _| panic!("visited");
    // SAFETY: this is the only reader.
    unsafe {
        assert_eq!(recorder.read(0, &mut record[..8]), Err(EINVAL));
        assert_eq!(recorder.read(2, &mut record), Err(EINVAL));
        assert_eq!(recorder.drain(0, &mut record[..8], &mut never), -EINVAL);
        assert_eq!(recorder.drain(2, &mut record, &mut never), -EINVAL);
        assert_eq!(recorder.drain_merged(5, &mut never), -EINVAL);
        assert_eq!(recorder.drain_merged(usize::MAX, &mut never), -EINVAL);
        fail_allocation_after(Some(0));
        assert_eq!(recorder.drain_merged(4, &mut never), -ENOMEM);
        assert_eq!(recorder.drain_merged(4, &mut |_, _, _| 9), 9);
        assert_eq!(recorder.read(0, &mut record), Ok((true, 0)));
        assert_eq!(record, [7; 12]);
        assert_eq!(recorder.read(0, &mut record), Ok((false, 2)));
    }
}

#[test]
fn a_drain_that_is_stopped_leaves_the_record_and_its_losses() {
    let recorder = new::<1>(2, 1, DROP_NEWEST).unwrap();
    let drain = |stop_at| {
        let mut seen = Vec::new();
        let mut visit = |_, record: Option<&[u8]>, lost| {
            seen.push((record.map(|bytes| bytes[0]), lost));
            i32::from(seen.len() == stop_at) * 9
        };
        // SAFETY: this is the only reader.
        (unsafe { recorder.drain(0, &mut [0], &mut visit) }, seen)
    };
    (1..=3).for_each(|number| _ = recorder.write(&[number]));
    assert_eq!(drain(2), (9, vec![(Some(1), 0), (Some(2), 0)]));
    (4..=6).for_each(|number| _ = recorder.write(&[number]));
    assert_eq!(drain(2), (9, vec![(Some(2), 0), (Some(4), 1)]));
    assert_eq!(drain(2), (9, vec![(Some(4), 1), (None, 2)]));
    assert_eq!(drain(0), (0, vec![(None, 2)]));
    assert_eq!(drain(0), (0, vec![]));
}

/// hw_breakpoint, 2013. The glue shows the header only the first CPU as online.
#[test]
fn an_offline_cpu_has_a_buffer_that_a_merge_drains() {
    let recorder = new::<3>(4, 8, DROP_NEWEST).unwrap();
    // SAFETY: this is the only reader.
    assert_eq!(unsafe { recorder.read(2, &mut [0; 8]) }, Ok((false, 0)));
    move_to(2);
    recorder.write(&[7; 8]).unwrap();
    let mut seen = Vec::new();
    let mut visit = |cpu, record: Option<&[u8]>, _| {
        seen.push((cpu, record.map(<[u8]>::to_vec)));
        0
    };
    // SAFETY: as above.
    assert_eq!(unsafe { recorder.drain_merged(0, &mut visit) }, 0);
    assert_eq!(seen, [(2, Some(vec![7; 8]))]);
}
