//! Asking for a cache line ahead of its use.

/// Starts to load the line that holds `place`. No platform sees it, since it accesses nothing.
#[inline(always)]
pub(crate) fn prefetch<T>(place: &T) {
    let _address = core::ptr::from_ref(place);
    #[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
    // SAFETY: it is only a hint, and the target has the instruction.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: it is only a hint.
    unsafe {
        core::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly));
    }
}
