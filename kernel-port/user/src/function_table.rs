// SPDX-License-Identifier: GPL-2.0 OR MIT
//! `<kslots/function_table_links.h>`, with entries that hold one `u64`. Errors are positive `errno`s.
//!
//! In the native build, threads that make traced calls at once must each be given a CPU of their
//! own with [`script::set_cpu`](crate::script::set_cpu), since preemption cannot be turned off.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use crate::status;

type Raw = NonNull<c_void>;
type Tell = extern "C-unwind" fn(*mut Listener, Event, usize, u64, u64) -> u64;
type Visit<'a> = &'a mut dyn FnMut(usize, u64);
type Function<'a> = &'a mut dyn FnMut() -> u64;

/// Told of an event, with the address, cookie and result. For [`Event::ModifyReturn`] it answers
/// with a result, or with 0 for none.
pub type Listener = Box<dyn Fn(Event, usize, u64, u64) -> u64 + Send + Sync>;

/// What happens to a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Event {
    /// Its entry handler runs.
    Entry,
    /// Its modify-return handler runs.
    ModifyReturn,
    /// Its exit handler runs.
    Exit,
    /// It is released.
    Release,
}

#[repr(C)]
struct Pair(usize, u64);

/// The table in `glue/function_table.c`.
#[repr(C)]
#[allow(
    improper_ctypes_definitions,
    clippy::type_complexity,
    reason = "it mirrors the C, to which contexts are opaque"
)]
pub struct Api {
    create: extern "C-unwind" fn(u64) -> Option<Raw>,
    destroy: unsafe extern "C-unwind" fn(Raw),
    put: unsafe extern "C-unwind" fn(Raw, *const Pair, usize, bool) -> c_int,
    take: unsafe extern "C-unwind" fn(Raw, *const usize, usize, *mut usize) -> c_int,
    get: unsafe extern "C-unwind" fn(Raw, Option<&u32>, usize, &mut u64) -> c_int,
    walk:
        unsafe extern "C-unwind" fn(Raw, extern "C-unwind" fn(&mut Visit, usize, u64), &mut Visit),
    count: unsafe extern "C-unwind" fn(Raw) -> u32,
    synchronize: unsafe extern "C-unwind" fn(Raw),
    create_dispatcher: extern "C-unwind" fn(u64) -> Option<Raw>,
    destroy_dispatcher: unsafe extern "C-unwind" fn(Raw),
    attach: unsafe extern "C-unwind" fn(
        Raw,
        &mut Option<Raw>,
        bool,
        Tell,
        *mut Listener,
        *const usize,
        *const u64,
        usize,
    ) -> c_int,
    detach: unsafe extern "C-unwind" fn(Raw, Raw),
    reap: unsafe extern "C-unwind" fn(Raw) -> u32,
    index_of: unsafe extern "C-unwind" fn(Raw, usize) -> c_int,
    missed: unsafe extern "C-unwind" fn(Raw) -> u64,
    call: unsafe extern "C-unwind" fn(
        Raw,
        Option<&u32>,
        usize,
        extern "C-unwind" fn(&mut Function) -> u64,
        &mut Function,
    ) -> u64,
}

#[allow(improper_ctypes, reason = "contexts are opaque to the C")]
unsafe extern "C" {
    /// The table of the native build.
    #[link_name = "ks_glue_function_table"]
    pub safe static NATIVE: Api;
}

/// A `struct ks_function_table`.
pub struct Table(&'static Api, Raw);

// SAFETY: the header's calls work from any thread.
unsafe impl Sync for Table {}

impl Table {
    /// `ks_function_table_init`. `None` if memory is refused.
    pub fn new(api: &'static Api, seed: u64) -> Option<Self> {
        (api.create)(seed).map(|table| Self(api, table))
    }

    /// `ks_function_table_insert` or `ks_function_table_replace`, of new entries.
    pub fn put(&self, entries: &[(usize, u64)], replace: bool) -> Result<(), i32> {
        let pairs: Vec<_> = entries
            .iter()
            .map(|&(address, value)| Pair(address, value))
            .collect();
        // SAFETY: the table is live, here and below, and the array has this length.
        status(unsafe { (self.0.put)(self.1, pairs.as_ptr(), pairs.len(), replace) })
    }

    /// `ks_function_table_remove`.
    pub fn remove(&self, addresses: &[usize]) -> Result<(), i32> {
        let mut scratch = vec![0; addresses.len()];
        // SAFETY: as for `put`.
        status(unsafe {
            (self.0.take)(
                self.1,
                addresses.as_ptr(),
                addresses.len(),
                scratch.as_mut_ptr(),
            )
        })
    }

    /// Either lookup. Returns the index and the value.
    pub fn get(&self, index: Option<u32>, address: usize) -> Option<(u32, u64)> {
        let mut value = 0;
        // SAFETY: as for `put`.
        let index = unsafe { (self.0.get)(self.1, index.as_ref(), address, &mut value) };
        Some((index.try_into().ok()?, value))
    }

    /// All that `ks_function_table_next` gives.
    pub fn entries(&self) -> Vec<(usize, u64)> {
        extern "C-unwind" fn visit(visit: &mut Visit, address: usize, value: u64) {
            visit(address, value);
        }
        let mut all = Vec::new();
        let mut push: Visit = &mut |address, value| all.push((address, value));
        // SAFETY: as for `put`.
        unsafe { (self.0.walk)(self.1, visit, &mut push) };
        all
    }

    /// `ks_function_table_count`.
    pub fn count(&self) -> usize {
        // SAFETY: as for `put`.
        unsafe { (self.0.count)(self.1) as usize }
    }

    /// Frees what this thread has retired, under the table's lock as the Rust does.
    pub fn synchronize(&self) {
        // SAFETY: as for `put`.
        unsafe { (self.0.synchronize)(self.1) }
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        // SAFETY: nothing uses it after this.
        unsafe { (self.0.destroy)(self.1) }
    }
}

/// A `struct ks_dispatcher`.
pub struct Dispatcher(&'static Api, Raw);

// SAFETY: the header's calls work from any thread.
unsafe impl Sync for Dispatcher {}

/// A link, which is detached on drop.
pub struct Link<'d>(&'d Dispatcher, Raw);

impl Dispatcher {
    /// `ks_dispatcher_init`. `None` if memory is refused.
    pub fn new(api: &'static Api, seed: u64) -> Option<Self> {
        (api.create_dispatcher)(seed).map(|dispatcher| Self(api, dispatcher))
    }

    /// `ks_dispatcher_attach`. The listener is dropped in place of hearing [`Event::Release`].
    pub fn attach(
        &self,
        entry_only: bool,
        listener: Listener,
        targets: &[(usize, u64)],
    ) -> Result<Link<'_>, i32> {
        extern "C-unwind" fn tell(
            listener: *mut Listener,
            event: Event,
            address: usize,
            cookie: u64,
            result: u64,
        ) -> u64 {
            // SAFETY: the link owns the listener, and its release comes last.
            unsafe {
                if event == Event::Release {
                    drop(Box::from_raw(listener));
                    return 0;
                }
                (*listener)(event, address, cookie, result)
            }
        }
        let (addresses, cookies): (Vec<_>, Vec<_>) = targets.iter().copied().unzip();
        let (listener, mut link) = (Box::into_raw(Box::new(listener)), None);
        // SAFETY: the dispatcher is live, here and below, and the arrays have this length.
        let code = unsafe {
            (self.0.attach)(
                self.1,
                &mut link,
                entry_only,
                tell,
                listener,
                addresses.as_ptr(),
                cookies.as_ptr(),
                targets.len(),
            )
        };
        link.map(|link| Link(self, link)).ok_or_else(|| {
            tell(listener, Event::Release, 0, 0, 0);
            -code
        })
    }

    /// `ks_dispatcher_reap`.
    pub fn reap(&self) -> usize {
        // SAFETY: as for `attach`.
        unsafe { (self.0.reap)(self.1) as usize }
    }

    /// `ks_dispatcher_index`.
    pub fn index_of(&self, address: usize) -> Option<u32> {
        // SAFETY: as for `attach`.
        unsafe { (self.0.index_of)(self.1, address) }
            .try_into()
            .ok()
    }

    /// `ks_dispatcher_missed`.
    pub fn missed(&self) -> u64 {
        // SAFETY: as for `attach`.
        unsafe { (self.0.missed)(self.1) }
    }

    /// `function`, between either `ks_call_enter` and `ks_call_exit`.
    pub fn call(&self, index: Option<u32>, address: usize, mut function: Function) -> u64 {
        extern "C-unwind" fn run(function: &mut Function) -> u64 {
            function()
        }
        // SAFETY: as for `attach`.
        unsafe { (self.0.call)(self.1, index.as_ref(), address, run, &mut function) }
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        // SAFETY: nothing uses it after this.
        unsafe { (self.0.destroy_dispatcher)(self.1) }
    }
}

impl Drop for Link<'_> {
    fn drop(&mut self) {
        // SAFETY: it is attached to this dispatcher.
        unsafe { (self.0.0.detach)(self.0.1, self.1) }
    }
}

/// How a timed call finds its link.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub enum Route {
    /// `ks_call_enter`.
    Address,
    /// `ks_call_enter_index`.
    Index,
    /// A hook for that one function.
    Dedicated,
}

unsafe extern "C" {
    safe static ks_timing_has_retpolines: bool;
    fn ks_timing_create(addresses: *const usize, count: usize, with_exit: bool) -> Raw;
    fn ks_timing_destroy(timing: Raw);
    fn ks_timing_run(timing: Raw, route: Route, hot: &usize, count: u64);
    fn ks_timing_run_retpolines(timing: Raw, route: Route, hot: &usize, count: u64);
}

/// The loops of `glue/function_table_timing.c`, on one link with empty handlers.
pub struct Timing(Raw);

// SAFETY: the header's calls work from any thread, and nothing is detached before the drop.
unsafe impl Sync for Timing {}

impl Timing {
    /// Whether the compiler could build the loops with retpolines too.
    #[must_use]
    pub fn has_retpolines() -> bool {
        ks_timing_has_retpolines
    }

    /// Attaches the link to these functions, or aborts.
    #[must_use]
    pub fn new(addresses: &[usize], with_exit: bool) -> Self {
        // SAFETY: the array has this length.
        Self(unsafe { ks_timing_create(addresses.as_ptr(), addresses.len(), with_exit) })
    }

    /// Makes `count` traced calls of one of them.
    pub fn run(&self, route: Route, retpolines: bool, address: usize, count: u64) {
        let run = if retpolines {
            ks_timing_run_retpolines
        } else {
            ks_timing_run
        };
        // SAFETY: it is live.
        unsafe { run(self.0, route, &address, count) }
    }
}

impl Drop for Timing {
    fn drop(&mut self) {
        // SAFETY: nothing uses it after this.
        unsafe { ks_timing_destroy(self.0) }
    }
}
