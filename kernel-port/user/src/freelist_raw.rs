// SPDX-License-Identifier: GPL-2.0 OR MIT
//! `<kslots/freelist.h>` as it is, for tests that choose their own objects and callbacks.
//!
//! Each `raw_freelist_*` function is the `ks_freelist_*` of the same name, with its conditions and
//! its negative errors. `may_sleep` chooses between `GFP_KERNEL` and `GFP_ATOMIC`.

#![allow(missing_docs, reason = "the header documents each item")]

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};

/// Room for a `struct ks_freelist`.
#[repr(C)]
pub struct List(UnsafeCell<[u64; 32]>);

// SAFETY: only the header's calls touch it, and they work from any thread.
unsafe impl Sync for List {}

impl List {
    /// Filled with junk, which an init call must not rely on.
    #[must_use]
    pub fn uninit() -> Box<Self> {
        Box::new(Self(UnsafeCell::new([0xa5a5_a5a5_a5a5_a5a5; 32])))
    }
}

/// `struct ks_freelist_node`.
#[repr(C)]
pub struct Node(pub UnsafeCell<u64>);

pub type Init = unsafe extern "C" fn(*mut Node, u32, *mut c_void) -> c_int;
pub type Release = unsafe extern "C" fn(*mut Node, *mut c_void);
pub type Done = unsafe extern "C" fn(*mut c_void);

/// `struct ks_freelist_objects`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Objects {
    pub size: usize,
    pub align: usize,
    pub node_offset: usize,
    pub init: Option<Init>,
    pub release: Option<Release>,
    pub context: *mut c_void,
}

unsafe extern "C" {
    pub fn raw_freelist_init(list: *const List, capacity: u32, may_sleep: bool) -> c_int;
    pub fn raw_freelist_init_inline(
        list: *const List,
        capacity: u32,
        objects: &Objects,
        may_sleep: bool,
    ) -> c_int;
    pub fn raw_freelist_try_add(list: *const List, node: *mut Node) -> c_int;
    pub fn raw_freelist_get(list: *const List) -> *mut Node;
    pub fn raw_freelist_put(list: *const List, node: *mut Node) -> c_int;
    pub fn raw_freelist_free_estimate(list: *const List) -> u32;
    pub fn raw_freelist_misses(list: *const List) -> u64;
    pub fn raw_freelist_try_destroy(
        list: *const List,
        release: Option<Release>,
        context: *mut c_void,
    ) -> bool;
    pub fn raw_freelist_destroy(list: *const List, release: Option<Release>, context: *mut c_void);
    pub fn raw_freelist_force_destroy(
        list: *const List,
        release: Option<Release>,
        context: *mut c_void,
    ) -> u32;
    pub fn raw_freelist_destroy_async(
        list: *const List,
        release: Option<Release>,
        done: Option<Done>,
        context: *mut c_void,
    );
}
