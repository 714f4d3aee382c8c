//! The checker as a `Platform`.

use std::alloc::Layout;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

use kslots::platform::{Atomic, Platform};

use crate::execution::memory::{self, Op, Place};
use crate::execution::{self, context, heap, queues, sync, waiting};
use crate::step::{Order, Site};

/// The platform on which Rust code is checked. Use it only inside a [`Model`](crate::Model).
///
/// `HOME_CELLS` shrinks the structures' geometry, so that a few objects reach every slow path.
///
/// # Panics
///
/// Its operations panic outside a model.
#[derive(Clone, Copy, Debug)]
pub enum Checked<const HOME_CELLS: usize = 1> {}

fn place<A>(atomic: &A) -> Place {
    Place {
        address: ptr::from_ref(atomic).expose_provenance(),
        size: size_of::<A>(),
    }
}

#[track_caller]
fn access<A: Atomic>(atomic: &A, op: Op, order: Ordering) -> u64 {
    // The checker follows the kernel here: only a fence is a full barrier.
    let order = Order::from(order).min(Order::AcqRel);
    // SAFETY: the place is a live atomic.
    unsafe { memory::atomic(place(atomic), op, order, false, Site::caller()) }
}

// SAFETY: every operation acts on the real memory, and one thread runs at a time. An operation
// unwinds only when the model has failed, and then the state is leaked.
unsafe impl<const HOME_CELLS: usize> Platform for Checked<HOME_CELLS> {
    const HOME_CELLS: usize = HOME_CELLS;

    fn cpus() -> usize {
        execution::with(|x| x.cpus)
    }

    #[track_caller]
    fn cpu() -> usize {
        context::cpu(Site::caller())
    }

    #[track_caller]
    fn load<A: Atomic>(atomic: &A, order: Ordering) -> A::Value {
        A::from_bits(access(atomic, Op::Load, order))
    }

    #[track_caller]
    fn store<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) {
        access(atomic, Op::Store(A::to_bits(value)), order);
    }

    #[track_caller]
    fn compare_exchange<A: Atomic>(
        atomic: &A,
        current: A::Value,
        new: A::Value,
        order: Ordering,
    ) -> Result<(), A::Value> {
        let old = A::to_bits(current);
        let found = access(
            atomic,
            Op::Cas {
                old,
                new: A::to_bits(new),
            },
            order,
        );
        if found == old {
            Ok(())
        } else {
            Err(A::from_bits(found))
        }
    }

    #[track_caller]
    fn swap<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) -> A::Value {
        A::from_bits(access(atomic, Op::swap(A::to_bits(value)), order))
    }

    #[track_caller]
    fn fetch_add(atomic: &AtomicU64, value: u64, order: Ordering) -> u64 {
        access(atomic, Op::add(value), order)
    }

    #[track_caller]
    fn fence(order: Ordering) {
        sync::fence(order.into(), Site::caller());
    }

    #[track_caller]
    fn light_barrier() {
        sync::fence(Order::Light, Site::caller());
    }

    #[track_caller]
    fn heavy_barrier() {
        sync::fence(Order::Heavy, Site::caller());
    }

    #[track_caller]
    fn relax() {
        waiting::relax(Site::caller());
    }

    #[track_caller]
    fn lock(word: &AtomicU32) {
        // SAFETY: the place is a live atomic.
        unsafe { sync::lock(place(word), Site::caller()) }
    }

    #[track_caller]
    fn try_lock(word: &AtomicU32) -> bool {
        // SAFETY: the place is a live atomic.
        unsafe { sync::try_lock(place(word), Site::caller()) }
    }

    #[track_caller]
    fn unlock(word: &AtomicU32) {
        // SAFETY: the place is a live atomic.
        unsafe { sync::unlock(place(word), Site::caller()) }
    }

    #[track_caller]
    fn spin_lock(word: &AtomicU32) {
        Self::lock(word);
    }

    #[track_caller]
    fn try_spin_lock(word: &AtomicU32) -> bool {
        Self::try_lock(word)
    }

    #[track_caller]
    fn spin_unlock(word: &AtomicU32) {
        Self::unlock(word);
    }

    /// A wait with a deadline may time out at any moment, whatever the clock says.
    #[track_caller]
    fn wait(word: &AtomicU32, expected: u32, deadline: Option<Instant>) -> bool {
        // SAFETY: the place is a live atomic.
        unsafe { queues::futex_wait(place(word), expected, deadline.is_some(), Site::caller()) }
    }

    #[track_caller]
    fn wake(word: &AtomicU32, sleepers: u32) {
        queues::futex_wake(place(word).address, sleepers, Site::caller());
    }

    #[track_caller]
    fn reading(address: *const u8, len: usize) {
        memory::plain(address.addr(), len, false, Site::caller());
    }

    #[track_caller]
    fn writing(address: *const u8, len: usize) {
        memory::plain(address.addr(), len, true, Site::caller());
    }

    fn reached(path: &'static str) {
        crate::reached(path);
    }

    #[track_caller]
    unsafe fn allocate(layout: Layout) -> Option<NonNull<u8>> {
        NonNull::new(heap::allocate(layout, Site::caller()))
    }

    #[track_caller]
    unsafe fn deallocate(memory: NonNull<u8>, _layout: Layout) {
        heap::free(memory.addr().get(), Site::caller());
    }
}
