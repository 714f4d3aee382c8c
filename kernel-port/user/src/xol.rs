// SPDX-License-Identifier: GPL-2.0 OR MIT
//! `<kslots/xol.h>`. Errors are positive `errno`s.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::{ptr, slice};

use crate::status;

type Acquire = unsafe extern "C-unwind" fn(*mut c_void, *const u8, usize, *mut usize) -> c_int;

/// The table in `glue/xol.c`.
#[repr(C)]
pub struct Api {
    create: unsafe extern "C-unwind" fn(*mut *mut c_void, *const Area) -> c_int,
    try_acquire: Acquire,
    acquire: Acquire,
    acquire_timeout:
        unsafe extern "C-unwind" fn(*mut c_void, *const u8, usize, u32, *mut usize) -> c_int,
    release: unsafe extern "C-unwind" fn(*mut c_void, usize) -> c_int,
    invalidate: unsafe extern "C-unwind" fn(*mut c_void),
    free_estimate: unsafe extern "C-unwind" fn(*mut c_void) -> u32,
    counts: unsafe extern "C-unwind" fn(*mut c_void, *mut [u64; 4]),
    destroy: unsafe extern "C-unwind" fn(*mut c_void),
}

unsafe extern "C" {
    /// The table of the native build.
    #[link_name = "ks_glue_xol"]
    pub safe static NATIVE: Api;
}

#[repr(C)]
struct Area {
    base: usize,
    size: usize,
    slot_size: u32,
    reserved: u32,
    write: unsafe extern "C-unwind" fn(*const c_void, usize, *const u8, usize) -> c_int,
    context: *const c_void,
    max_len: u32,
}

/// The owner's write-and-flush.
pub trait Write {
    /// Writes `bytes` at `address`.
    fn write(&self, address: usize, bytes: &[u8]) -> Result<(), i32>;
}

unsafe extern "C-unwind" fn write<W: Write>(
    owner: *const c_void,
    address: usize,
    bytes: *const u8,
    len: usize,
) -> c_int {
    // SAFETY: the header passes the context from `Xol::new`, and the slice given to an acquire.
    let (owner, bytes) = unsafe { (&*owner.cast::<W>(), slice::from_raw_parts(bytes, len)) };
    owner
        .write(address, bytes)
        .map_or_else(|errno| -errno, |()| 0)
}

/// A `struct ks_xol`, which is destroyed on drop.
pub struct Xol<W> {
    api: &'static Api,
    xol: *mut c_void,
    /// From a `Box`.
    owner: *mut W,
}

// SAFETY: the header's calls work from any thread, and share the owner.
unsafe impl<W: Sync> Sync for Xol<W> {}

impl<W: Write> Xol<W> {
    /// `ks_xol_init`.
    pub fn new(
        api: &'static Api,
        owner: W,
        addresses: Range<usize>,
        slot_size: u32,
        reserved: u32,
    ) -> Result<Self, i32> {
        let mut made = Self {
            api,
            xol: ptr::null_mut(),
            owner: Box::into_raw(Box::new(owner)),
        };
        let area = Area {
            base: addresses.start,
            size: addresses.end.wrapping_sub(addresses.start),
            slot_size,
            reserved,
            write: write::<W>,
            context: made.owner.cast(),
            max_len: slot_size,
        };
        // SAFETY: both pointers are valid, and the owner outlives the allocator.
        status(unsafe { (api.create)(&mut made.xol, &area) })?;
        Ok(made)
    }

    /// What `new` was given.
    pub fn owner(&self) -> &W {
        // SAFETY: it lives until the drop.
        unsafe { &*self.owner }
    }

    fn acquire_by(&self, acquire: Acquire, bytes: &[u8]) -> Result<usize, i32> {
        let mut address = 0;
        // SAFETY: the allocator is live, and the other pointers are from references.
        status(unsafe { acquire(self.xol, bytes.as_ptr(), bytes.len(), &mut address) })?;
        Ok(address)
    }

    /// `ks_xol_try_acquire`.
    pub fn try_acquire(&self, bytes: &[u8]) -> Result<usize, i32> {
        self.acquire_by(self.api.try_acquire, bytes)
    }

    /// `ks_xol_acquire`.
    pub fn acquire(&self, bytes: &[u8]) -> Result<usize, i32> {
        self.acquire_by(self.api.acquire, bytes)
    }

    /// `ks_xol_acquire_timeout`.
    pub fn acquire_timeout(&self, bytes: &[u8], ms: u32) -> Result<usize, i32> {
        let (acquire, mut address) = (self.api.acquire_timeout, 0);
        // SAFETY: as for `acquire_by`.
        status(unsafe { acquire(self.xol, bytes.as_ptr(), bytes.len(), ms, &mut address) })?;
        Ok(address)
    }

    /// `ks_xol_release`.
    ///
    /// # Safety
    ///
    /// Nobody else holds or is using the slot at `address`, if there is one.
    pub unsafe fn release(&self, address: usize) -> Result<(), i32> {
        // SAFETY: nobody else uses the slot, and the C refuses an address that is no slot's.
        status(unsafe { (self.api.release)(self.xol, address) })
    }

    /// `ks_xol_invalidate`.
    pub fn invalidate(&self) {
        // SAFETY: the allocator is live.
        unsafe { (self.api.invalidate)(self.xol) }
    }

    /// `ks_xol_free_estimate`.
    pub fn free_estimate(&self) -> usize {
        // SAFETY: the allocator is live.
        unsafe { (self.api.free_estimate)(self.xol) as usize }
    }

    /// `ks_xol_read_counts`: hits, writes, steals and waits.
    pub fn counts(&self) -> [u64; 4] {
        let mut counts = [0; 4];
        // SAFETY: the allocator is live, and the array has the structure's layout.
        unsafe { (self.api.counts)(self.xol, &mut counts) };
        counts
    }
}

impl<W> Drop for Xol<W> {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the allocator, and then nothing uses the owner.
        unsafe {
            if !self.xol.is_null() {
                (self.api.destroy)(self.xol);
            }
            drop(Box::from_raw(self.owner));
        }
    }
}
