// SPDX-License-Identifier: GPL-2.0 OR MIT
//! `<kslots/freelist.h>`, with objects that hold one `u64`. Errors are positive `errno`s.

use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};

use crate::status;

/// The table in `glue/freelist.c`.
#[repr(C)]
pub struct Api {
    create: unsafe extern "C-unwind" fn(*mut *mut c_void, u32, bool) -> c_int,
    try_add: unsafe extern "C-unwind" fn(*mut c_void, u64) -> c_int,
    get: unsafe extern "C-unwind" fn(*mut c_void) -> Option<Object>,
    get_batch: unsafe extern "C-unwind" fn(*mut c_void, *mut Option<Object>, u32) -> u32,
    put: unsafe extern "C-unwind" fn(*mut c_void, Object) -> c_int,
    replace: unsafe extern "C-unwind" fn(Object, u64) -> u64,
    free_estimate: unsafe extern "C-unwind" fn(*mut c_void) -> u32,
    misses: unsafe extern "C-unwind" fn(*mut c_void) -> u64,
    destroy: unsafe extern "C-unwind" fn(*mut c_void, bool),
    destroy_async: unsafe extern "C-unwind" fn(*mut c_void, bool),
}

unsafe extern "C" {
    /// The table of the native build.
    #[link_name = "ks_glue_freelist"]
    pub safe static NATIVE: Api;
}

/// A pointer to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Object(NonNull<c_void>);

// SAFETY: it is only an address; each use of it is `unsafe`.
unsafe impl Send for Object {}

/// A `struct ks_freelist`. It lives until a destroy call; dropping this handle does nothing.
#[derive(Clone, Copy)]
pub struct Freelist {
    api: &'static Api,
    list: *mut c_void,
    full: bool,
}

// SAFETY: the header's calls work from any thread.
unsafe impl Send for Freelist {}
// SAFETY: as for `Send`.
unsafe impl Sync for Freelist {}

impl Freelist {
    /// A list of inline objects, each holding its index.
    pub fn full(api: &'static Api, capacity: u32) -> Result<Self, i32> {
        Self::create(api, capacity, true)
    }

    /// A list for objects that [`try_add`](Self::try_add) allocates.
    pub fn empty(api: &'static Api, capacity: u32) -> Result<Self, i32> {
        Self::create(api, capacity, false)
    }

    fn create(api: &'static Api, capacity: u32, full: bool) -> Result<Self, i32> {
        let mut list = ptr::null_mut();
        // SAFETY: `list` is a valid place for the result.
        status(unsafe { (api.create)(&mut list, capacity, full) })?;
        Ok(Self { api, list, full })
    }

    /// The list, for the calls of [`freelist_raw`](crate::freelist_raw).
    #[must_use]
    pub fn as_raw(&self) -> *const crate::freelist_raw::List {
        self.list.cast()
    }

    /// `ks_freelist_try_add` of a new object.
    pub fn try_add(&self, value: u64) -> Result<(), i32> {
        // SAFETY: the list is live, by the destroy calls' condition.
        status(unsafe { (self.api.try_add)(self.list, value) })
    }

    /// `ks_freelist_get`.
    pub fn get(&self) -> Option<Object> {
        // SAFETY: as for `try_add`.
        unsafe { (self.api.get)(self.list) }
    }

    /// `ks_freelist_get_batch`, into the front of `batch`.
    pub fn get_batch(&self, batch: &mut [Option<Object>]) -> usize {
        let count = u32::try_from(batch.len()).unwrap_or(u32::MAX);
        // SAFETY: as for `try_add`, and `batch` has room for `count` pointers.
        unsafe { (self.api.get_batch)(self.list, batch.as_mut_ptr(), count) as usize }
    }

    /// `ks_freelist_put`.
    ///
    /// # Safety
    ///
    /// The list and the object are live, and nobody else holds the object.
    pub unsafe fn put(&self, object: Object) -> Result<(), i32> {
        // SAFETY: the list and the object are live, and nobody else holds the object.
        status(unsafe { (self.api.put)(self.list, object) })
    }

    /// Replaces the object's value with plain accesses, and returns the old one.
    ///
    /// # Safety
    ///
    /// The caller holds the object.
    pub unsafe fn replace(&self, object: Object, value: u64) -> u64 {
        // SAFETY: the caller holds the object, so these plain accesses race with none.
        unsafe { (self.api.replace)(object, value) }
    }

    /// `ks_freelist_free_estimate`.
    pub fn free_estimate(&self) -> usize {
        // SAFETY: as for `try_add`.
        unsafe { (self.api.free_estimate)(self.list) as usize }
    }

    /// `ks_freelist_misses`.
    pub fn misses(&self) -> u64 {
        // SAFETY: as for `try_add`.
        unsafe { (self.api.misses)(self.list) }
    }

    /// `ks_freelist_destroy`.
    ///
    /// # Safety
    ///
    /// From now on, copies of this handle are used only to put back objects that are out.
    pub unsafe fn destroy(self) {
        // SAFETY: the list is live, and the caller allows only puts from now on.
        unsafe { (self.api.destroy)(self.list, self.full) }
    }

    /// `ks_freelist_destroy_async`.
    ///
    /// # Safety
    ///
    /// As for [`destroy`](Self::destroy).
    pub unsafe fn destroy_async(self) {
        // SAFETY: the list is live, and the caller allows only puts from now on.
        unsafe { (self.api.destroy_async)(self.list, self.full) }
    }
}
