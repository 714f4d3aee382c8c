//! Real executable memory.

use std::io::ErrorKind;
use std::{fs, mem, ptr, slice, thread};

use kslots::xol::{AcquireError, Area, Memory, Xol};
use kslots_support::needs::{Need, met};
use kslots_support::process::{in_child, isolated};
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
