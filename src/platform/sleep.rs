//! Sleeping on a word: a futex on Linux, and polling elsewhere.

use core::sync::atomic::AtomicU32;
use core::time::Duration;

use super::machine::job;

job! {
    /// Sleeping and waking, which every [`Platform`](super::Platform) has with `std`.
    pub trait Sleep {
        /// Sleeps until woken, unless `word` no longer holds `expected`. Returns false only if the
        /// deadline has passed; it may return true for no reason.
        #[cfg(feature = "std")]
        fn wait(word: &AtomicU32, expected: u32, deadline: Option<std::time::Instant>) -> bool {
            let left = deadline.map(|end| end.saturating_duration_since(std::time::Instant::now()));
            left.is_none_or(|left| !left.is_zero()) && {
                wait(word, expected, left);
                true
            }
        }

        /// Wakes at most this many of the threads that wait on `word`. It never waits itself.
        #[cfg(feature = "std")]
        fn wake(word: &AtomicU32, sleepers: u32) {
            wake(word, sleepers);
        }
    }
}

#[cfg(all(feature = "std", target_os = "linux"))]
fn futex(word: &AtomicU32, operation: libc::c_int, value: u32, timeout: Option<&libc::timespec>) {
    let timeout = timeout.map_or(core::ptr::null(), core::ptr::from_ref);
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: both pointers are valid or null.
    super::syscall::keeping_errno(|| unsafe {
        libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, timeout)
    });
}

#[cfg(all(feature = "std", target_os = "linux"))]
pub(super) fn wait(word: &AtomicU32, expected: u32, limit: Option<Duration>) {
    let limit = limit.map(|limit| {
        // SAFETY: all zeroes is a valid time. Some targets have padding fields, so no literal fits all.
        let mut time: libc::timespec = unsafe { core::mem::zeroed() };
        time.tv_sec = limit.as_secs().min(i32::MAX as u64) as _;
        time.tv_nsec = limit.subsec_nanos() as _;
        time
    });
    futex(word, libc::FUTEX_WAIT, expected, limit.as_ref());
}

#[cfg(all(feature = "std", target_os = "linux"))]
pub(super) fn wake(word: &AtomicU32, sleepers: u32) {
    if sleepers > 0 {
        futex(word, libc::FUTEX_WAKE, sleepers.min(i32::MAX as u32), None);
    }
}

#[cfg(not(all(feature = "std", target_os = "linux")))]
pub(super) fn wait(_word: &AtomicU32, _expected: u32, _limit: Option<Duration>) {
    #[cfg(feature = "std")]
    std::thread::sleep(Duration::from_micros(50));
    #[cfg(not(feature = "std"))]
    core::hint::spin_loop();
}

#[cfg(not(all(feature = "std", target_os = "linux")))]
pub(super) fn wake(_word: &AtomicU32, _sleepers: u32) {}
