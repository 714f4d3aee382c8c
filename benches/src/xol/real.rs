//! Contenders whose slots are really written, flushed and run.

use std::{mem, ptr};

use kslots::xol::{Area, Builder, Memory, Xol};

use super::bitmap::Bitmap;
use super::contenders::{Contender, Instruction, SLOT_SIZE};
use crate::harness::OURS;

/// A function that returns `value`, padded.
pub(super) fn constant(value: u16) -> Instruction {
    let code: u128 = if cfg!(target_arch = "x86_64") {
        0xc300_0000_00b8 | u128::from(value) << 8
    } else {
        0xd65f_03c0_5280_0000 | u128::from(value) << 5
    };
    code.to_le_bytes()
}

/// # Safety
///
/// `address` is that of a held slot of a contender in this file, acquired for a [`constant`].
#[inline(always)]
pub(super) unsafe fn run(address: usize) -> u32 {
    let code = ptr::with_exposed_provenance::<u8>(address);
    // SAFETY: the slot is held, is executable, and holds a function of this type.
    unsafe { mem::transmute::<*const u8, extern "C" fn() -> u32>(code)() }
}

impl Contender for Xol<Area> {
    const NAME: &'static str = OURS;

    fn new(slots: usize, cpus: usize) -> Self {
        let area = Area::new(slots * SLOT_SIZE).expect("the host allows executable memory");
        let spare = area.addresses().len() / SLOT_SIZE - slots;
        let built = Builder::new()
            .cpus(cpus)
            .reserved(spare)
            .build(area, SLOT_SIZE);
        built.expect("the sizes are within the limits")
    }

    #[inline(always)]
    fn step(&self, instruction: &[u8], run: impl FnOnce(usize)) {
        let slot = self.acquire(instruction).expect("the area can be written");
        run(slot.address());
    }
}

/// A bitmap that writes on every acquire, as cheaply as can be: straight into memory that is also
/// executable, with no system call. The writer is the one to run it, so no other CPU need be told.
pub(super) struct AlwaysWrites {
    bitmap: Bitmap<false>,
    start: usize,
    len: usize,
}

impl Contender for AlwaysWrites {
    const NAME: &'static str = "bitmap";

    fn new(slots: usize, _: usize) -> Self {
        let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        let (len, kind) = (slots * SLOT_SIZE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the kernel chooses an address that nothing uses.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, access, kind, -1, 0) };
        assert_ne!(start, libc::MAP_FAILED, "the host refuses writable code");
        Self {
            bitmap: Bitmap::new(slots),
            start: start.expose_provenance(),
            len,
        }
    }

    #[inline(always)]
    fn step(&self, instruction: &[u8], run: impl FnOnce(usize)) {
        assert!(instruction.len() <= SLOT_SIZE);
        self.bitmap.step(instruction, |offset| {
            let slot = ptr::with_exposed_provenance_mut::<u8>(self.start + offset);
            // SAFETY: the slot is held, mapped and large enough.
            unsafe {
                slot.copy_from_nonoverlapping(instruction.as_ptr(), instruction.len());
                #[cfg(target_arch = "aarch64")]
                __clear_cache(slot, slot.add(instruction.len()));
            }
            run(slot.addr());
        });
    }
}

#[cfg(target_arch = "aarch64")]
unsafe extern "C" {
    fn __clear_cache(start: *mut u8, end: *mut u8);
}

impl Drop for AlwaysWrites {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and ends here.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.start), self.len) };
    }
}
