//! The checker as a `Platform`.

use std::alloc::Layout;
use std::any::type_name;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

use kslots::platform::{
    Atomic, Atomics, Locks, Machine, Observer, Platform, RseqArea, Sequences, Sleep,
};

use super::tracking::{self, with_place};
use crate::data::{Fence, Op, Place, Site};
use crate::kernel::{atomics, context, fences, heap, locks, plain, queues, sequences, waiting};
use crate::state::{when_on, with};

/// The platform on which Rust code is checked. Use it only inside a [`Model`](crate::Model).
///
/// The parameters shrink the structures, so that a few objects reach every slow path: a CPU's
/// freelist cells, the entries in its XOL cache, and the slots in a group of the function table. The last is
/// how many takes pass before a freelist's word may be reserved; with 0 none is, as in the C.
///
/// Your own code can be generic over [`Platform`], or call the operations here:
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
///
/// use kslots_check::{Checked, Model};
///
/// let add = |count: &AtomicU64| _ = <Checked>::fetch_add(count, 1, Relaxed);
/// Model::new("two adders", || AtomicU64::new(0))
///     .thread(0, add)
///     .thread(1, add)
///     .finally(|count| assert_eq!(<Checked>::load(count, Relaxed), 2))
///     .check()?;
/// # Ok::<(), kslots_check::Failure>(())
/// ```
///
/// # Panics
///
/// Its operations panic outside a model.
#[derive(Clone, Copy, Debug)]
pub enum Checked<
    const HOME_CELLS: usize = 1,
    const XOL_WAYS: usize = HOME_CELLS,
    const GROUP_WIDTH: usize = HOME_CELLS,
    const RESERVE_PERIOD: u64 = 0,
> {}

#[track_caller]
fn access<A: Atomic>(atomic: &A, op: Op, order: Ordering) -> u64 {
    let site = Site::caller();
    let read = with_place(atomic, site, |place| {
        atomics::atomic(place, op, order.into(), false, site)
    });
    if type_name::<A::Value>().starts_with('*') {
        let found = if let Op::Store(new) = op { new } else { read };
        tracking::note_pointer(found, site);
    }
    read
}

/// Runs a primitive on a word.
#[track_caller]
fn on<A: Atomic, R>(word: &A, primitive: impl FnOnce(Place, Site) -> R) -> R {
    let site = Site::caller();
    with_place(word, site, |place| primitive(place, site))
}

#[track_caller]
fn announce(address: *const u8, len: usize, write: bool) {
    if len > 0 {
        tracking::note(address.addr(), "the plain access", Site::caller());
    }
    plain::announce(address.addr(), len, write, Site::caller());
}

// SAFETY: every operation acts on the real memory, and one thread runs at a time. An operation
// unwinds only when the model has failed, and then the state is leaked.
unsafe impl<
    const HOME_CELLS: usize,
    const XOL_WAYS: usize,
    const GROUP_WIDTH: usize,
    const RESERVE_PERIOD: u64,
> Platform for Checked<HOME_CELLS, XOL_WAYS, GROUP_WIDTH, RESERVE_PERIOD>
{
    const HOME_CELLS: usize = HOME_CELLS;
    const XOL_WAYS: usize = XOL_WAYS;
    const GROUP_WIDTH: usize = GROUP_WIDTH;
    const RESERVE_PERIOD: u64 = RESERVE_PERIOD;

    fn machine() -> impl Machine {
        Explorer
    }

    fn cpus() -> usize {
        with(|x| x.cpus)
    }

    #[track_caller]
    fn cpu() -> usize {
        context::cpu(Site::caller())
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

/// The machine of [`Checked`]: each operation is a step of the current execution.
struct Explorer;

/// Implements a job for [`Explorer`], and gives [`Checked`] the same operations as functions of
/// its own, so that a model needs no trait in scope.
macro_rules! job {
    ($job:ident; $(
        $(#[$doc:meta])*
        fn $name:ident $(<$generic:ident: $bound:ident>)? ($($argument:ident: $type:ty),* $(,)?)
            $(-> $output:ty)? $body:block
    )*) => {
        impl $job for Explorer {$(
            #[track_caller]
            fn $name $(<$generic: $bound>)? ($($argument: $type),*) $(-> $output)? $body
        )*}

        impl<const CELLS: usize, const WAYS: usize, const WIDTH: usize, const PERIOD: u64>
            Checked<CELLS, WAYS, WIDTH, PERIOD>
        {$(
            #[doc = concat!("[`", stringify!($job), "::", stringify!($name), "`], in the model.")]
            $(#[$doc])*
            #[track_caller]
            pub fn $name $(<$generic: $bound>)? ($($argument: $type),*) $(-> $output)? {
                Explorer::$name($($argument),*)
            }
        )*}
    };
}

job! {
    Atomics;

    fn load<A: Atomic>(atomic: &A, order: Ordering) -> A::Value {
        A::from_bits(access(atomic, Op::Load, order))
    }

    fn store<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) {
        access(atomic, Op::Store(A::to_bits(value)), order);
    }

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

    fn swap<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) -> A::Value {
        A::from_bits(access(atomic, Op::swap(A::to_bits(value)), order))
    }

    fn fetch_add(atomic: &AtomicU64, value: u64, order: Ordering) -> u64 {
        access(atomic, Op::add(value), order)
    }

    fn fence(order: Ordering) {
        if let Some(fence) = Fence::of(order.into()) { fences::fence(fence, Site::caller()); }
    }

    fn light_barrier() {
        fences::fence(Fence::Light, Site::caller());
    }

    fn heavy_barrier() {
        fences::fence(Fence::Heavy, Site::caller());
    }

    fn compiler_barrier() {
        fences::fence(Fence::Light, Site::caller());
    }

    fn try_heavy_barrier() -> bool {
        fences::fence(Fence::Heavy, Site::caller());
        true
    }

    fn relax() {
        waiting::relax(Site::caller());
    }
}

job! {
    Locks;

    fn lock(word: &AtomicU32) {
        on(word, locks::lock);
    }

    fn try_lock(word: &AtomicU32) -> bool {
        on(word, locks::try_lock)
    }

    fn unlock(word: &AtomicU32) {
        on(word, locks::unlock);
    }

    fn spin_lock(word: &AtomicU32) {
        Self::lock(word);
    }

    fn try_spin_lock(word: &AtomicU32) -> bool {
        Self::try_lock(word)
    }

    fn spin_unlock(word: &AtomicU32) {
        Self::unlock(word);
    }
}

job! {
    Sleep;

    /// A wait with a deadline may time out at any moment, whatever the clock says.
    fn wait(word: &AtomicU32, expected: u32, deadline: Option<Instant>) -> bool {
        on(word, |place, site| queues::futex_wait(place, expected, deadline.is_some(), site))
    }

    fn wake(word: &AtomicU32, sleepers: u32) {
        on(word, |place, site| queues::futex_wake(place.address(), sleepers, site));
    }
}

job! {
    Observer;

    fn reading(address: *const u8, len: usize) {
        announce(address, len, false);
    }

    fn writing(address: *const u8, len: usize) {
        announce(address, len, true);
    }

    fn reached(path: &'static str) {
        when_on(|x| x.reach(path));
    }
}

impl Sequences for Explorer {
    fn has_sequences() -> bool {
        true
    }

    fn prepare_sequences() -> bool {
        true
    }

    #[track_caller]
    fn may_reserve_for(cpu: usize) -> bool {
        context::cpu(Site::caller()) == cpu
    }

    #[track_caller]
    fn replace_on(
        _: RseqArea,
        cpu: usize,
        word: &AtomicU64,
        current: u64,
        new: u64,
        order: Ordering,
    ) -> bool {
        on(word, |place, site| {
            sequences::replace_on(cpu, place, (current, new), order.into(), site)
        })
    }

    #[track_caller]
    fn restart_barrier(cpu: usize) -> bool {
        sequences::restart_barrier(cpu, Site::caller());
        true
    }
}
