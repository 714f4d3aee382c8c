//! The native platform where the operating system, if there is one, tells us no CPU number.

pub(super) fn cpus() -> usize {
    #[cfg(feature = "std")]
    if let Ok(count) = std::thread::available_parallelism() {
        return count.get().min(crate::MAX_CPUS);
    }
    1
}

#[inline(always)]
pub(super) fn cpu() -> usize {
    super::cpu::stack_hash()
}

/// There is no kernel to ask.
#[cfg(feature = "alloc")]
pub(super) fn true_cpu() -> Option<usize> {
    None
}
