// SPDX-License-Identifier: GPL-2.0 OR MIT
//! `<kslots/breakpoint.h>`. Results are the header's own: a negative `errno` on failure.
//!
//! The natively built C takes the possible CPUs from [`script`](crate::script), so each thread
//! that uses a ledger must have the count that it was made with.

use std::ffi::{c_int, c_void};

/// A ledger, task, breakpoint, histogram or owner that the glue allocated; or null.
pub type Handle = *mut c_void;

/// `struct ks_breakpoint_refusal`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
#[allow(missing_docs, reason = "the header documents each field")]
pub struct Refusal {
    pub class: u32,
    pub cpu: u32,
    pub cpu_weight: u32,
    pub task_weight: u32,
}

/// The table in `glue/breakpoint.c`. A last argument of `false` picks the `try_` form.
#[repr(C)]
#[allow(missing_docs, reason = "each is the header's call of that name")]
pub struct Api {
    pub create: unsafe extern "C-unwind" fn(*mut Handle, u32, c_int) -> c_int,
    pub destroy: unsafe extern "C-unwind" fn(Handle),
    pub new_task: unsafe extern "C-unwind" fn(Handle) -> Handle,
    pub new_breakpoint: extern "C-unwind" fn() -> Handle,
    pub free: unsafe extern "C-unwind" fn(Handle),
    pub reserve: unsafe extern "C-unwind" fn(
        Handle,
        Handle,
        Handle,
        c_int,
        u32,
        u32,
        *mut Refusal,
        bool,
    ) -> c_int,
    pub release: unsafe extern "C-unwind" fn(Handle, Handle, bool) -> c_int,
    pub modify: unsafe extern "C-unwind" fn(Handle, Handle, u32, u32, *mut Refusal, bool) -> c_int,
    pub inherit: unsafe extern "C-unwind" fn(
        Handle,
        Handle,
        *const Handle,
        *const Handle,
        u32,
        *mut Refusal,
        bool,
    ) -> c_int,
    pub exit: unsafe extern "C-unwind" fn(Handle, bool) -> c_int,
    pub room: unsafe extern "C-unwind" fn(Handle, Handle, c_int, u32, bool) -> c_int,
    pub in_use: unsafe extern "C-unwind" fn(Handle, bool) -> c_int,
    pub new_histogram: extern "C-unwind" fn(u32) -> Handle,
    pub new_owner: extern "C-unwind" fn() -> Handle,
    pub move_owner: unsafe extern "C-unwind" fn(Handle, Handle, u32) -> c_int,
    pub max: unsafe extern "C-unwind" fn(Handle, Handle) -> u32,
}

unsafe extern "C" {
    /// The table of the native build.
    #[link_name = "ks_glue_breakpoint"]
    pub safe static NATIVE: Api;

    /// Runs `glue/breakpoint_uniprocessor.c`.
    #[link_name = "ks_glue_breakpoint_uniprocessor"]
    pub safe fn nested_tries_without_smp(answers: &mut [[c_int; 2]; 3]) -> c_int;
}
