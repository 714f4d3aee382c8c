//! Filters on the calling thread's system calls. They last, and pass to its new threads and children.

use std::io;

/// Makes this system call fail with `EPERM`.
pub fn refuse(call: libc::c_long) {
    answer(call, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
}

/// Makes this system call kill the process.
pub fn forbid(call: libc::c_long) {
    answer(call, libc::SECCOMP_RET_KILL_PROCESS);
}

/// Gives this system call a `SECCOMP_RET_*` action.
pub fn answer(call: libc::c_long, action: u32) {
    let step = |code: u32, skip, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip,
        k,
    };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, call as u32),
        step(libc::BPF_RET, 0, action),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the program is whole, and outlives the call.
    let installed = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1u64, 0u64, 0u64, 0u64) == 0
            && libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) == 0
    };
    assert!(installed, "{}", io::Error::last_os_error());
}
