//! System calls that a signal handler may make.

/// Runs `call`, and leaves `errno` as it was: the code that a handler interrupted may yet read it.
#[inline]
pub(super) fn keeping_errno<R>(call: impl FnOnce() -> R) -> R {
    // SAFETY: the call has no preconditions, and gives this thread's own `errno`.
    let errno = unsafe { libc::__errno_location() };
    // SAFETY: that stays valid for as long as the thread runs.
    let before = unsafe { *errno };
    let result = call();
    // SAFETY: as above.
    unsafe { *errno = before };
    result
}

/// Whether the command succeeded, for one CPU or for all. A failure sets `errno`.
pub(super) fn membarrier(command: libc::c_int, cpu: Option<usize>) -> bool {
    // The flag that names a CPU is 1.
    let (flags, cpu) = (libc::c_uint::from(cpu.is_some()), cpu.unwrap_or(0));
    // SAFETY: the call takes no pointer.
    !cfg!(miri) && unsafe { libc::syscall(libc::SYS_membarrier, command, flags, cpu) == 0 }
}
