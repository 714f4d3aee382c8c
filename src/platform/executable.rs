//! Executable memory on Linux: the same pages mapped twice, once to write and once to run.

use core::mem::ManuallyDrop;
use core::ops::Range;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::format;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use super::syscall::{keeping_errno, membarrier};

const SYNC_CORE: libc::c_int = 1 << 5;
const REGISTER_SYNC_CORE: libc::c_int = 1 << 6;

/// The last system call's error, saying what it refused.
fn refused(what: &str) -> io::Error {
    let cause = io::Error::last_os_error();
    io::Error::new(
        cause.kind(),
        format!("no executable area: {what} was refused: {cause}"),
    )
}

/// The most bytes in a file. The kernel answers a larger size with a signal that kills.
fn file_size_limit() -> libc::rlim_t {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: the call writes only `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    limit.rlim_cur
}

/// One mapping.
#[derive(Debug)]
struct View {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a view is only a mapping, and gives no access to its bytes without `unsafe`.
unsafe impl Send for View {}
// SAFETY: as for `Send`.
unsafe impl Sync for View {}

impl View {
    /// Of `file`, which a child of `fork` does not inherit, since it would share the pages but not
    /// the record of what they hold. With no file, of private memory that such a child finds zeroed.
    fn new(
        file: Option<&OwnedFd>,
        len: usize,
        access: libc::c_int,
        what: &str,
    ) -> io::Result<Self> {
        let (file, flags, advice, advice_name) = match file {
            Some(file) => (
                file.as_raw_fd(),
                libc::MAP_SHARED,
                libc::MADV_DONTFORK,
                "MADV_DONTFORK",
            ),
            None => (
                -1,
                libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
                libc::MADV_WIPEONFORK,
                "MADV_WIPEONFORK",
            ),
        };
        // SAFETY: the kernel chooses an address that nothing uses.
        let start = unsafe {
            libc::mmap(
                ptr::null_mut(),
                len,
                libc::PROT_READ | access,
                flags,
                file,
                0,
            )
        };
        let view = Self {
            start: NonNull::new(start.cast())
                .filter(|_| start != libc::MAP_FAILED)
                .ok_or_else(|| refused(what))?,
            len,
        };
        // SAFETY: the range is the mapping just made.
        if unsafe { libc::madvise(start, len, advice) } != 0 {
            return Err(refused(advice_name));
        }
        Ok(view)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and ends here. `Executable` drops none that a fork took away.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.len) };
    }
}

#[derive(Debug)]
pub(crate) struct Executable {
    data: ManuallyDrop<View>,
    code: ManuallyDrop<View>,
    /// Starts with a flag that only a fork clears. A process ID would not do: a descendant can have
    /// the same one, by reuse or in another namespace, and something else at these addresses.
    witness: View,
}

impl Drop for Executable {
    fn drop(&mut self) {
        if self.mapped().load(Relaxed) {
            // SAFETY: neither is used again.
            unsafe {
                ManuallyDrop::drop(&mut self.data);
                ManuallyDrop::drop(&mut self.code);
            }
        }
    }
}

impl Executable {
    /// At least `bytes` zeroes, in whole pages.
    pub(crate) fn new(bytes: usize) -> io::Result<Self> {
        // SAFETY: `sysconf` has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let len = bytes
            .checked_next_multiple_of(page)
            .filter(|len| (1..=isize::MAX as usize).contains(len))
            .ok_or_else(|| {
                let why = format!("no executable area: {bytes} bytes is not a possible size");
                io::Error::new(ErrorKind::InvalidInput, why)
            })?;
        let limit = file_size_limit();
        if len as libc::rlim_t > limit {
            let why = format!("no executable area: {len} bytes is past RLIMIT_FSIZE, of {limit}");
            return Err(io::Error::new(ErrorKind::FileTooLarge, why));
        }
        if !membarrier(REGISTER_SYNC_CORE, None) {
            return Err(refused("membarrier(SYNC_CORE)"));
        }
        // By number, because glibc has had the function only since 2.27.
        // SAFETY: the name is a C string.
        let file = unsafe {
            libc::syscall(
                libc::SYS_memfd_create,
                c"kslots-xol".as_ptr(),
                libc::MFD_CLOEXEC,
            )
        };
        if file < 0 {
            return Err(refused("memfd_create"));
        }
        // SAFETY: the descriptor is new, and so ours alone.
        let file = unsafe { OwnedFd::from_raw_fd(file as libc::c_int) };
        // SAFETY: the call takes no pointer.
        if unsafe { libc::ftruncate(file.as_raw_fd(), len as libc::off_t) } != 0 {
            return Err(refused("ftruncate"));
        }
        let witness = View::new(None, page, libc::PROT_WRITE, "a private page")?;
        let data = View::new(Some(&file), len, libc::PROT_WRITE, "the writable mapping")?;
        let code = View::new(Some(&file), len, libc::PROT_EXEC, "the executable mapping")?;
        let executable = Self {
            data: ManuallyDrop::new(data),
            code: ManuallyDrop::new(code),
            witness,
        };
        executable.mapped().store(true, Relaxed);
        Ok(executable)
    }

    /// Whether this process has the two views.
    #[inline(always)]
    fn mapped(&self) -> &AtomicBool {
        // SAFETY: the witness is mapped in every process, and is reached only as this atomic.
        unsafe { self.witness.start.cast().as_ref() }
    }

    /// Fails in the child of a `fork`.
    #[inline(always)]
    pub(crate) fn check(&self) -> io::Result<()> {
        if self.mapped().load(Relaxed) {
            return Ok(());
        }
        super::cold_path();
        Err(ErrorKind::AddrNotAvailable.into())
    }

    /// Where the code runs.
    pub(crate) fn addresses(&self) -> Range<usize> {
        let start = self.code.start.as_ptr().expose_provenance();
        start..start + self.code.len
    }

    /// Afterwards, a CPU that has serialized runs `bytes` at `address`. It does not allocate.
    pub(crate) fn write(&self, address: usize, bytes: &[u8]) -> io::Result<()> {
        let Range { start, end } = self.addresses();
        if address < start || address > end || bytes.len() > end - address {
            return Err(ErrorKind::InvalidInput.into());
        }
        self.check()?;
        self.copy(address - start, bytes);
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the range is within the executable view.
        unsafe {
            clean_and_invalidate(address..address + bytes.len());
        }
        Ok(())
    }

    /// Readies the CPUs to serialize for themselves, and tells whether that is enough for a thread
    /// that is then preempted and moved.
    pub(crate) fn migration_serializes() -> bool {
        super::serialize::prepare()
    }

    /// Makes every thread of the process serialize before it runs on.
    pub(crate) fn serialize_all() -> io::Result<()> {
        keeping_errno(|| match membarrier(SYNC_CORE, None) {
            true => Ok(()),
            false => Err(io::Error::last_os_error()),
        })
    }

    /// In atomic words, so that writers who overlap cause no undefined behaviour.
    fn copy(&self, mut offset: usize, mut bytes: &[u8]) {
        // SAFETY: the view is mapped, aligned and this long, and is reached only as these atomics.
        let words: &[AtomicU32] = unsafe {
            core::slice::from_raw_parts(self.data.start.as_ptr().cast(), self.data.len / 4)
        };
        while !bytes.is_empty() {
            let (word, within) = (&words[offset / 4], offset % 4);
            let (part, rest) = bytes.split_at(bytes.len().min(4 - within));
            match part.try_into() {
                Ok(whole) => word.store(u32::from_ne_bytes(whole), Relaxed),
                // The rest of the word may be another slot's.
                Err(_) => {
                    _ = word.fetch_update(Relaxed, Relaxed, |old| {
                        let mut new = old.to_ne_bytes();
                        new[within..][..part.len()].copy_from_slice(part);
                        Some(u32::from_ne_bytes(new))
                    });
                }
            }
            (offset, bytes) = (offset + part.len(), rest);
        }
    }
}

/// Moves new code from the data cache to where fetches see it, on every CPU. Data caches are
/// physically tagged, so the executable address serves for both caches.
///
/// # Safety
///
/// The range is mapped and readable.
#[cfg(target_arch = "aarch64")]
unsafe fn clean_and_invalidate(range: Range<usize>) {
    use core::arch::asm;

    const NEEDS_NO_CLEAN: usize = 1 << 28;
    const NEEDS_NO_INVALIDATION: usize = 1 << 29;
    let lines = |log_words: usize| {
        let size = 4 << (log_words & 0xf);
        (range.start & !(size - 1)..range.end).step_by(size)
    };
    let caches: usize;
    // SAFETY: Linux lets user space run these, on addresses that it can read.
    unsafe {
        asm!("mrs {}, ctr_el0", out(reg) caches, options(nomem, nostack, preserves_flags));
        if caches & NEEDS_NO_CLEAN == 0 {
            for line in lines(caches >> 16) {
                asm!("dc cvau, {}", in(reg) line, options(nostack, preserves_flags));
            }
        }
        asm!("dsb ish", options(nostack, preserves_flags));
        if caches & NEEDS_NO_INVALIDATION == 0 {
            for line in lines(caches) {
                asm!("ic ivau, {}", in(reg) line, options(nostack, preserves_flags));
            }
            asm!("dsb ish", options(nostack, preserves_flags));
        }
        asm!("isb", options(nostack, preserves_flags));
    }
}
