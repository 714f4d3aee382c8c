//! Making one CPU drop the instructions that it has fetched ahead, with no help from the kernel.
//!
//! Both architectures ask this of a CPU that is to run changed code, once it can see the change:
//! Intel a *serializing instruction*, and Arm a *context synchronization event*.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Platform;

/// Which CPUs have serialized since some code was written: all, none, or at least this one.
///
/// The numbers are the kernel's and never a [`Platform`]'s, since a wrong one would run old code.
pub(crate) struct Serialized(AtomicU32);

impl Serialized {
    const EVERYWHERE: u32 = u32::MAX;
    const NOWHERE: u32 = u32::MAX - 1;

    pub(crate) const fn everywhere() -> Self {
        Self(AtomicU32::new(Self::EVERYWHERE))
    }

    /// The code has changed, and no CPU has been told.
    #[inline]
    pub(crate) fn reset(&self) {
        self.0.store(Self::NOWHERE, Relaxed);
    }

    /// Serializes the caller's CPU, unless it has done so already. The write happens before this call.
    #[inline(always)]
    pub(crate) fn ensure<P: Platform>(&self) {
        let on = self.0.load(Relaxed);
        if on != Self::EVERYWHERE && super::os::true_cpu() != Some(on as usize) {
            self.serialize::<P>();
        }
    }

    #[cold]
    #[inline(never)]
    fn serialize<P: Platform>(&self) {
        P::reached("xol: serialize");
        arch::serialize();
        // Asked afterwards. If an interrupt has moved the thread meanwhile, the return from it
        // serialized the new CPU; the old one might have been left before it did.
        if let Some(cpu) = super::os::true_cpu() {
            self.0.store(cpu as u32, Relaxed);
        }
    }
}

#[cfg(all(
    feature = "std",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
pub(super) use arch::prepare;

#[cfg(all(feature = "std", target_os = "linux", target_arch = "x86_64"))]
mod arch {
    use core::arch::asm;
    use core::arch::x86_64::__cpuid_count;
    use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

    static HAS_SERIALIZE: AtomicBool = AtomicBool::new(false);

    /// Tells whether a thread that an interrupt moves to another CPU finds that CPU serialized.
    /// `IRET` sees to that, but a processor with FRED may return by `ERETU`, which does not.
    pub(in crate::platform) fn prepare() -> bool {
        const FEATURES: u32 = 7;
        const SERIALIZE: u32 = 1 << 14;
        const FRED: u32 = 1 << 17;
        if cfg!(miri) || __cpuid_count(0, 0).eax < FEATURES {
            return true;
        }
        let first = __cpuid_count(FEATURES, 0);
        HAS_SERIALIZE.store(first.edx & SERIALIZE != 0, Relaxed);
        first.eax == 0 || __cpuid_count(FEATURES, 1).eax & FRED == 0
    }

    pub(super) fn serialize() {
        if HAS_SERIALIZE.load(Relaxed) {
            // SAFETY: the processor has the instruction, which changes nothing.
            unsafe { asm!("serialize", options(nostack, preserves_flags)) }
        } else if has_shadow_stack() || !by_iret() {
            by_cpuid();
        }
    }

    fn has_shadow_stack() -> bool {
        let mut pointer = 0u64;
        // SAFETY: with no shadow stack, and on older processors, the instruction does nothing.
        unsafe { asm!("rdsspq {}", inout(reg) pointer, options(nomem, nostack, preserves_flags)) }
        pointer != 0
    }

    /// The last resort, since a hypervisor intercepts it.
    fn by_cpuid() {
        // SAFETY: the instruction changes only these registers, and `rbx` is put back.
        unsafe {
            asm!(
                "mov {saved}, rbx",
                "cpuid",
                "mov rbx, {saved}",
                saved = out(reg) _,
                inout("eax") 0 => _,
                out("ecx") _,
                out("edx") _,
                options(nostack, preserves_flags),
            );
        }
    }

    /// Returns from an interrupt that never came, to the next instruction. A shadow stack would
    /// refuse that. False under a single step: the return would keep a debugger's trap flag set.
    fn by_iret() -> bool {
        const TRAP: u64 = 1 << 8;
        let flags: u64;
        // SAFETY: it reads the flags, and leaves the stack as it was.
        unsafe { asm!("pushfq", "pop {}", out(reg) flags, options(preserves_flags)) }
        if flags & TRAP != 0 {
            return false;
        }
        // SAFETY: the frame has the present segments and stack pointer, so the return changes only
        // the instruction pointer and the status flags. Rust keeps no data below the stack pointer
        // across a block that may push.
        unsafe {
            asm!(
                "mov {top}, rsp",
                "mov {word:e}, ss",
                "push {word}",
                "push {top}",
                "push {flags}",
                "mov {word:e}, cs",
                "push {word}",
                "lea {word}, [rip + 2f]",
                "push {word}",
                "iretq",
                "2:",
                top = out(reg) _,
                word = out(reg) _,
                flags = in(reg) flags,
            );
        }
        true
    }

    #[test]
    #[cfg(not(miri))]
    fn each_way_of_serializing_keeps_the_callers_state() {
        prepare();
        let ways: &[fn()] = &[serialize, by_cpuid, || assert!(by_iret())];
        for way in &ways[..ways.len() - usize::from(has_shadow_stack())] {
            let sum = (0..100u64).fold(0, |sum, term| {
                way();
                sum + core::hint::black_box(term)
            });
            assert_eq!(sum, 4950);
        }
    }
}

#[cfg(all(feature = "std", target_os = "linux", target_arch = "aarch64"))]
mod arch {
    /// Every return from the kernel is a context synchronization event.
    pub(in crate::platform) fn prepare() -> bool {
        true
    }

    pub(super) fn serialize() {
        // SAFETY: the instruction changes nothing.
        unsafe { core::arch::asm!("isb", options(nostack, preserves_flags)) }
    }
}

/// There is no `Area` here, and only that leaves a CPU to serialize.
#[cfg(not(all(
    feature = "std",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
mod arch {
    pub(super) fn serialize() {}
}
