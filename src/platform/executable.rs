//! Executable memory on Linux: the same pages mapped twice, once to write and once to run.

use core::ops::Range;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::{format, process};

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

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: these commands take no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// One mapping of the pages. A child of `fork` does not inherit it, since it would share the
/// pages but not the record of what they hold.
#[derive(Debug)]
struct View {
    start: NonNull<u8>,
    len: usize,
    process: u32,
}

// SAFETY: a view is only a mapping, and gives no access to its bytes without `unsafe`.
unsafe impl Send for View {}
// SAFETY: as for `Send`.
unsafe impl Sync for View {}

impl View {
    fn new(file: &OwnedFd, len: usize, access: libc::c_int, what: &str) -> io::Result<Self> {
        let (access, file) = (libc::PROT_READ | access, file.as_raw_fd());
        // SAFETY: the kernel chooses an address that nothing uses.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, access, libc::MAP_SHARED, file, 0) };
        let view = Self {
            start: NonNull::new(start.cast())
                .filter(|_| start != libc::MAP_FAILED)
                .ok_or_else(|| refused(what))?,
            len,
            process: process::id(),
        };
        // SAFETY: the range is the mapping just made.
        if unsafe { libc::madvise(start, len, libc::MADV_DONTFORK) } != 0 {
            return Err(refused("MADV_DONTFORK"));
        }
        Ok(view)
    }

    fn is_mapped(&self) -> bool {
        self.process == process::id()
    }
}

impl Drop for View {
    fn drop(&mut self) {
        if self.is_mapped() {
            // SAFETY: the mapping is ours, and ends here.
            unsafe { libc::munmap(self.start.as_ptr().cast(), self.len) };
        }
    }
}

#[derive(Debug)]
pub(crate) struct Executable {
    data: View,
    code: View,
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
        if !membarrier(REGISTER_SYNC_CORE) {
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
        Ok(Self {
            data: View::new(&file, len, libc::PROT_WRITE, "the writable mapping")?,
            code: View::new(&file, len, libc::PROT_EXEC, "the executable mapping")?,
        })
    }

    /// Where the code runs.
    pub(crate) fn addresses(&self) -> Range<usize> {
        let start = self.code.start.as_ptr().expose_provenance();
        start..start + self.code.len
    }

    /// Afterwards, every thread that runs `address` runs `bytes`. It does not allocate.
    pub(crate) fn write(&self, address: usize, bytes: &[u8]) -> io::Result<()> {
        let Range { start, end } = self.addresses();
        if address < start || address > end || bytes.len() > end - address {
            return Err(ErrorKind::InvalidInput.into());
        }
        if !self.data.is_mapped() {
            return Err(ErrorKind::AddrNotAvailable.into());
        }
        self.copy(address - start, bytes);
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the range is within the executable view.
        unsafe {
            clean_and_invalidate(address..address + bytes.len());
        }
        // Another CPU may have fetched the old bytes. Both architectures then ask it to serialize,
        // and doing that here spares each later use of the slot.
        if membarrier(SYNC_CORE) {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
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
