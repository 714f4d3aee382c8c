// SPDX-License-Identifier: GPL-2.0 OR MIT
//! `<kslots/recorder.h>`, with records as bytes. Errors are positive `errno`s.

use std::ffi::{c_int, c_long, c_uint, c_void};
use std::time::Duration;
use std::{ptr, slice};

use crate::status;

/// `KS_RECORDER_DROP_NEWEST`.
pub const DROP_NEWEST: c_int = 0;
/// `KS_RECORDER_OVERWRITE_OLDEST`.
pub const OVERWRITE_OLDEST: c_int = 1;

/// In place of a size: records have any length, and the capacity is in bytes.
pub const ANY_LENGTH: usize = usize::MAX;

/// A clock for [`Recorder::write_timed`].
pub type Clock = extern "C-unwind" fn() -> u64;
type Visit = unsafe extern "C-unwind" fn(c_uint, *const u8, u64, *mut c_void) -> c_int;
/// Takes a CPU, a record if there is one, and the losses before it; returns 0 to go on.
pub type Visitor<'a> = &'a mut dyn FnMut(usize, Option<&[u8]>, u64) -> c_int;

/// The table in `glue/recorder.c`.
#[repr(C)]
pub struct Api {
    create: unsafe extern "C-unwind" fn(*mut *mut c_void, u32, usize, c_int) -> c_int,
    capacity: unsafe extern "C-unwind" fn(*mut c_void) -> u32,
    write: unsafe extern "C-unwind" fn(*mut c_void, *const u8, usize) -> c_int,
    write_timed: unsafe extern "C-unwind" fn(*mut c_void, *mut u64, usize, Clock) -> c_int,
    read: unsafe extern "C-unwind" fn(*mut c_void, c_uint, *mut u8, usize, *mut u64) -> c_int,
    drain: unsafe extern "C-unwind" fn(
        *mut c_void,
        c_uint,
        *mut u8,
        usize,
        Visit,
        *mut c_void,
    ) -> c_int,
    lock: unsafe extern "C-unwind" fn(*mut c_void, c_uint),
    unlock: unsafe extern "C-unwind" fn(*mut c_void, c_uint),
    drain_merged: unsafe extern "C-unwind" fn(*mut c_void, usize, Visit, *mut c_void) -> c_int,
    destroy: unsafe extern "C-unwind" fn(*mut c_void),
    write_parts: unsafe extern "C-unwind" fn(
        *mut c_void,
        *mut u8,
        usize,
        *const u8,
        usize,
        Option<Clock>,
    ) -> c_int,
    peek: unsafe extern "C-unwind" fn(*mut c_void, c_uint, *mut u64) -> *const u8,
    length: unsafe extern "C-unwind" fn(*const u8) -> usize,
    consume: unsafe extern "C-unwind" fn(*mut c_void, c_uint),
    wait: unsafe extern "C-unwind" fn(*mut c_void, usize, c_long) -> c_long,
}

unsafe extern "C" {
    /// The table of the native build.
    #[link_name = "ks_glue_recorder"]
    pub safe static NATIVE: Api;
}

/// A `struct ks_recorder`, and a mutex for each CPU's reader.
pub struct Recorder {
    api: &'static Api,
    recorder: *mut c_void,
}

// SAFETY: the header's calls work from any thread, and the reading ones are `unsafe`.
unsafe impl Send for Recorder {}
// SAFETY: as for `Send`.
unsafe impl Sync for Recorder {}

impl Recorder {
    /// `ks_recorder_init`, or with [`ANY_LENGTH`] `ks_recorder_init_bytes`.
    ///
    /// # Safety
    ///
    /// As in a kernel, every thread that uses the recorder sees the same `nr_cpu_ids`, and a CPU
    /// number below it.
    pub unsafe fn new(
        api: &'static Api,
        capacity: u32,
        size: usize,
        mode: c_int,
    ) -> Result<Self, i32> {
        let mut recorder = ptr::null_mut();
        // SAFETY: `recorder` is a valid place for the result.
        status(unsafe { (api.create)(&mut recorder, capacity, size, mode) })?;
        Ok(Self { api, recorder })
    }

    /// `ks_recorder_capacity`.
    #[must_use]
    pub fn capacity(&self) -> usize {
        // SAFETY: the recorder is live.
        unsafe { (self.api.capacity)(self.recorder) as usize }
    }

    /// `ks_recorder_write`.
    pub fn write(&self, record: &[u8]) -> Result<(), i32> {
        // SAFETY: the recorder is live, and the record has the size given.
        status(unsafe { (self.api.write)(self.recorder, record.as_ptr(), record.len()) })
    }

    /// `ks_recorder_write_timed`, with the time in the record's first word.
    pub fn write_timed(&self, record: &mut [u64], clock: Clock) -> Result<(), i32> {
        assert!(!record.is_empty(), "the record has no room for a time");
        let size = size_of_val(record);
        // SAFETY: as for `write`, and the first word exists.
        status(unsafe { (self.api.write_timed)(self.recorder, record.as_mut_ptr(), size, clock) })
    }

    /// `ks_recorder_write_parts`; or with a clock `ks_recorder_write_parts_timed`, with the time in
    /// the header's first word.
    pub fn write_parts(
        &self,
        header: &mut [u8],
        payload: &[u8],
        clock: Option<Clock>,
    ) -> Result<(), i32> {
        let (start, len) = (header.as_mut_ptr(), header.len());
        assert!(
            clock.is_none() || len >= 8 && start.cast::<u64>().is_aligned(),
            "the header has no room for a time"
        );
        // SAFETY: as for `write`, and a time fits if there is one.
        status(unsafe {
            (self.api.write_parts)(
                self.recorder,
                start,
                len,
                payload.as_ptr(),
                payload.len(),
                clock,
            )
        })
    }

    /// `ks_recorder_peek`, and if `visitor` returns 0 `ks_recorder_consume`. Returns whether a record
    /// was taken.
    ///
    /// # Safety
    ///
    /// As for [`read`](Self::read).
    pub unsafe fn peek(&self, cpu: u32, visitor: Visitor<'_>) -> bool {
        let (mut lost, mut context) = (u64::MAX, (self, ANY_LENGTH, visitor));
        // SAFETY: the recorder is live and has no other reader, and it lends the record.
        unsafe {
            let record = (self.api.peek)(self.recorder, cpu, &mut lost);
            let is_taken = visit(cpu, record, lost, (&raw mut context).cast()) == 0;
            if is_taken {
                (self.api.consume)(self.recorder, cpu);
            }
            is_taken && !record.is_null()
        }
    }

    /// `ks_recorder_wait`: false if the time is up.
    pub fn wait(&self, watermark: usize, timeout: Duration) -> bool {
        let milliseconds = timeout.as_millis().try_into().unwrap_or(-1);
        // SAFETY: the recorder is live.
        unsafe { (self.api.wait)(self.recorder, watermark, milliseconds) > 0 }
    }

    /// `ks_recorder_read`: whether there was a record, and the losses before it.
    ///
    /// # Safety
    ///
    /// Nobody else is reading this CPU's buffer.
    pub unsafe fn read(&self, cpu: u32, record: &mut [u8]) -> Result<(bool, u64), i32> {
        let (to, size, mut lost) = (record.as_mut_ptr(), record.len(), u64::MAX);
        // SAFETY: as for `write`, and the caller's promise.
        match unsafe { (self.api.read)(self.recorder, cpu, to, size, &mut lost) } {
            found @ 0.. => Ok((found == 1, lost)),
            error => Err(-error),
        }
    }

    /// `ks_recorder_drain`, and what it returned.
    ///
    /// # Safety
    ///
    /// As for [`read`](Self::read).
    pub unsafe fn drain(&self, cpu: u32, record: &mut [u8], visitor: Visitor<'_>) -> c_int {
        let (to, size) = (record.as_mut_ptr(), record.len());
        let mut context = (self, size, visitor);
        let context = (&raw mut context).cast();
        // SAFETY: as for `write`, and the caller's promise.
        unsafe { (self.api.drain)(self.recorder, cpu, to, size, visit, context) }
    }

    /// Takes the mutex of one CPU's reader.
    ///
    /// # Safety
    ///
    /// The CPU is a possible one.
    pub unsafe fn lock(&self, cpu: u32) {
        // SAFETY: the caller names a possible CPU, and each of those has a mutex.
        unsafe { (self.api.lock)(self.recorder, cpu) }
    }

    /// Releases it.
    ///
    /// # Safety
    ///
    /// The caller holds it.
    pub unsafe fn unlock(&self, cpu: u32) {
        // SAFETY: the caller holds this CPU's mutex.
        unsafe { (self.api.unlock)(self.recorder, cpu) }
    }

    /// `ks_recorder_drain_merged`, and what it returned.
    ///
    /// # Safety
    ///
    /// Nobody else is reading any buffer.
    pub unsafe fn drain_merged(&self, time_offset: usize, visitor: Visitor<'_>) -> c_int {
        let mut context = (self, ANY_LENGTH, visitor);
        let context = (&raw mut context).cast();
        // SAFETY: the recorder is live, and the caller's promise.
        unsafe { (self.api.drain_merged)(self.recorder, time_offset, visit, context) }
    }
}

unsafe extern "C-unwind" fn visit(
    cpu: c_uint,
    record: *const u8,
    lost: u64,
    context: *mut c_void,
) -> c_int {
    // SAFETY: the context is a recorder, a size and a visitor. A record has that size, or was lent.
    unsafe {
        let (recorder, size, visitor) = &mut *context.cast::<(&Recorder, usize, Visitor<'_>)>();
        let len = || {
            if *size == ANY_LENGTH {
                (recorder.api.length)(record)
            } else {
                *size
            }
        };
        let record = (!record.is_null()).then(|| slice::from_raw_parts(record, len()));
        visitor(cpu as usize, record, lost)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // SAFETY: nothing uses the recorder after this.
        unsafe { (self.api.destroy)(self.recorder) }
    }
}
