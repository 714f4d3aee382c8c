//! Real executable memory.

use std::io::ErrorKind;
use std::{fs, mem, ptr, slice, thread};

use kslots::xol::{AcquireError, Area, Builder, Memory, Slot, Xol};
use kslots_support::counting::{Counting, Event, count};
use kslots_support::needs::{Need, met};
use kslots_support::process::{allowed_cpus, in_child, isolated, pin_to};
use kslots_support::{seccomp, without_hanging};

/// A function that returns `value`.
fn constant(value: u16) -> Vec<u8> {
    let [low, high] = value.to_le_bytes();
    if cfg!(target_arch = "x86_64") {
        vec![0xb8, low, high, 0, 0, 0xc3]
    } else {
        (0xd65f_03c0_5280_0000 | u64::from(value) << 5)
            .to_le_bytes()
            .into()
    }
}

#[test]
fn each_thread_runs_the_instruction_that_it_asked_for() {
    let area = Area::new(1).unwrap();
    let slot_size = area.addresses().len() / 2;
    let xol = &Xol::new(area, slot_size).unwrap();
    let run = |value| {
        let slot = xol.acquire(&constant(value)).unwrap();
        // SAFETY: the slot holds a whole function of this type, and outlives the call.
        let function: extern "C" fn() -> u32 = unsafe { mem::transmute(slot.as_ptr()) };
        assert_eq!(function(), value.into());
    };
    without_hanging(|| {
        thread::scope(|scope| {
            for thread in 0..6 {
                scope.spawn(move || (0..2_000).for_each(|step| run(thread + step / 4 % 5)));
            }
        });
    });
    assert!(xol.counts().hits > 0 && xol.counts().writes > 2);
}

/// An allocator of one slot.
fn counted(area: Area) -> Xol<Area, Counting> {
    let slot_size = area.addresses().len();
    Builder::new().platform().build(area, slot_size).unwrap()
}

/// Runs a slot that holds `constant(value)`, and tells whether this CPU serialized first.
fn serializes_to_run(slot: &Slot<'_, Counting>, value: u16) -> bool {
    let [serializations] = count([Event::Serialization], || {
        // SAFETY: the slot holds a whole function of this type, and outlives the call.
        let function: extern "C" fn() -> u32 = unsafe { mem::transmute(slot.as_ptr()) };
        assert_eq!(function(), value.into());
    });
    serializations > 0
}

/// Whether every area broadcasts here. If so, the calling test is skipped.
fn has_fred() -> bool {
    #[cfg(target_arch = "x86_64")]
    if std::arch::x86_64::__cpuid_count(7, 1).eax & 1 << 17 != 0 {
        kslots_support::needs::skip("with FRED, every write is broadcast");
        return true;
    }
    false
}

#[test]
fn each_cpu_serializes_between_a_write_and_running_it() {
    if !met(&[Need::TwoCpus]) || has_fred() {
        return;
    }
    let (xol, cpus) = (counted(Area::new(1).unwrap()), allowed_cpus());
    // The CPU number that an acquire is given is only a hint, and here a wrong one.
    let acquire = |value| xol.try_acquire_on(cpus[0], &constant(value)).unwrap();
    let step = |cpu: usize, value| {
        pin_to(cpus[cpu]);
        serializes_to_run(&acquire(value), value)
    };
    assert!(step(0, 1), "a write");
    assert!(!step(0, 1), "a hit");
    assert!(step(1, 1), "a hit on another CPU");
    assert!(!step(1, 1), "a second one there");
    assert!(step(1, 2), "a rewrite");

    let slot = acquire(2);
    pin_to(cpus[0]);
    assert!(serializes_to_run(&slot, 2), "a holder that has migrated");
    thread::scope(|scope| {
        scope.spawn(move || {
            pin_to(cpus[1]);
            assert!(serializes_to_run(&slot, 2), "a slot that was sent");
        });
    });
}

#[test]
fn a_miss_interrupts_other_threads_only_in_an_area_that_broadcasts() {
    if !met(&[Need::Seccomp]) || has_fred() {
        return;
    }
    isolated("", || {
        let local = counted(Area::new(1).unwrap());
        let broadcasting = counted(Area::new(1).unwrap().broadcasting());
        let slot = broadcasting.acquire(&constant(1)).unwrap();
        assert!(!serializes_to_run(&slot, 1));
        drop(slot);

        seccomp::refuse(libc::SYS_membarrier);
        assert!(serializes_to_run(&local.acquire(&constant(2)).unwrap(), 2));
        let refused = broadcasting.acquire(&constant(2));
        assert!(matches!(refused, Err(AcquireError::Write(_))));
    });
}

#[test]
fn an_area_is_whole_pages_and_never_writable_where_it_runs() {
    // SAFETY: `sysconf` has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let mappings = || -> Vec<String> {
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        let ours = maps.lines().filter(|line| line.contains("kslots-xol"));
        ours.map(|line| line.split(' ').nth(1).unwrap().into())
            .collect()
    };
    isolated("", || {
        let area = Area::new(2 * page + 1).unwrap();
        assert_eq!(area.addresses().len(), 3 * page);
        let mut found = mappings();
        found.sort();
        assert_eq!(found, ["r-xs", "rw-s"]);
        drop(area);
        assert_eq!(mappings(), [""; 0]);
    });
}

#[test]
fn a_write_changes_its_own_bytes_and_no_others() {
    let area = Area::new(1).unwrap();
    let (start, end) = (area.addresses().start, area.addresses().end);
    for (offset, len) in (0..5).flat_map(|offset| (0..11).map(move |len| (offset, len))) {
        let mut expected = [0xee; 16];
        area.write(start, &expected).unwrap();
        expected[offset..][..len].fill(len as u8);
        area.write(start + offset, &expected[offset..][..len])
            .unwrap();
        // SAFETY: the area is readable, and nothing writes to it meanwhile.
        let found = unsafe { slice::from_raw_parts(ptr::with_exposed_provenance::<u8>(start), 16) };
        assert_eq!(found, expected);
    }
    area.write(end - 2, &[1, 2]).unwrap();
    for outside in [start - 1, end - 1, end, usize::MAX] {
        assert_eq!(
            area.write(outside, &[1, 2]).unwrap_err().kind(),
            ErrorKind::InvalidInput
        );
    }
}

#[test]
fn a_refused_area_says_what_was_refused() {
    let why = |bytes| Area::new(bytes).unwrap_err().to_string();
    assert!(
        why(0).contains("not a possible size") && why(usize::MAX).contains("not a possible size")
    );
    assert!(why(1 << 62).contains("the writable mapping was refused"));
}

#[test]
fn the_child_of_a_fork_cannot_spoil_the_parents_slots() {
    isolated("", || {
        let area = Area::new(1).unwrap();
        let start = area.addresses().start;
        // SAFETY: the child only makes system calls, and the area is readable.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let error = area.write(start, &[1]).err().map(|error| error.kind());
                libc::_exit((error != Some(ErrorKind::AddrNotAvailable)).into());
            }
            let mut status = -1;
            assert_eq!(libc::waitpid(child, &mut status, 0), child);
            assert_eq!((status, *ptr::with_exposed_provenance::<u8>(start)), (0, 0));
        }
    });
}

#[test]
fn the_child_of_a_fork_acquires_nothing_from_its_parents_area() {
    isolated("", || {
        let area = Area::new(1).unwrap();
        let slot_size = area.addresses().len();
        let xol = Xol::new(area, slot_size).unwrap();
        let is_refused = || match xol.acquire(&constant(1)) {
            Err(AcquireError::Write(error)) => error.kind() == ErrorKind::AddrNotAvailable,
            _ => false,
        };
        let held = xol.acquire(&constant(1)).unwrap();
        in_child(|| assert!(is_refused(), "with every slot held"));
        drop(held);
        in_child(|| assert!(is_refused(), "with the bytes in a free slot"));
        assert!(!is_refused());
    });
}

#[test]
fn an_area_past_the_file_size_limit_is_refused() {
    isolated("", || {
        let none = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: the call only reads `none`.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &none) }, 0);
        let why = Area::new(1).unwrap_err().to_string();
        assert!(why.contains("RLIMIT_FSIZE"), "{why}");
    });
}

#[test]
fn a_write_that_fails_keeps_errno() {
    if !met(&[Need::Seccomp]) {
        return;
    }
    isolated("", || {
        let area = Area::new(1).unwrap();
        seccomp::refuse(libc::SYS_membarrier);
        // SAFETY: it is this thread's own `errno`.
        unsafe { *libc::__errno_location() = libc::EDOM };
        let error = area.write(area.addresses().start, &[1]).unwrap_err();
        let errno = std::io::Error::last_os_error().raw_os_error();
        assert_eq!(
            (error.raw_os_error(), errno),
            (Some(libc::EPERM), Some(libc::EDOM))
        );
    });
}

/// Makes `getpid` return 0 from now on, in this thread and its children.
fn share_one_process_id() {
    let step = |code: u32, skip, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip,
        k,
    };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_getpid as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the program is whole, and outlives the call.
    unsafe {
        assert_eq!(
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1u64, 0u64, 0u64, 0u64),
            0
        );
        assert_eq!(
            libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program),
            0
        );
    }
}

/// A descendant gets its ancestor's ID when that is reused, or in a new PID namespace.
#[test]
fn a_child_with_its_parents_process_id_leaves_what_it_mapped_there_alone() {
    isolated("", || {
        share_one_process_id();
        let area = Area::new(1).unwrap();
        let (start, len) = (area.addresses().start, area.addresses().len());
        // SAFETY: the child only makes system calls, and maps where it has nothing.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
                let place = ptr::with_exposed_provenance_mut(start);
                let own = libc::mmap(place, len, libc::PROT_READ, flags, -1, 0);
                let wrote = area.write(start, &[1]).is_ok();
                drop(area);
                libc::_exit(i32::from(wrote) + i32::from(own.cast::<u8>().read_volatile()));
            }
            let mut status = -1;
            assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
        }
    });
}

#[test]
fn a_waiter_is_woken_though_membarrier_has_come_to_be_refused() {
    if !met(&[Need::Seccomp]) {
        return;
    }
    isolated("", || {
        let area = Area::new(1).unwrap();
        let slot_size = area.addresses().len();
        let xol = Xol::new(area, slot_size).unwrap();
        let held = xol.acquire(&[1]).unwrap();
        seccomp::refuse(libc::SYS_membarrier);
        without_hanging(|| {
            thread::scope(|scope| {
                scope.spawn(|| drop(xol.acquire(&[1]).unwrap()));
                while xol.counts().waits == 0 {
                    thread::yield_now();
                }
                drop(held);
            });
        });
    });
}
