//! The hook for every primitive but the accesses.

use std::ffi::{CStr, c_char, c_long};
use std::ptr;

use super::allocation::allocate;
use super::{Tag, bounds, calls, per_cpu, plain};
use crate::data::{Fence, Site};
use crate::kernel::{
    context, deferred, fences, flow, heap, lifecycle, liveness, locks, queues, rcu, srcu, waiting,
};
use crate::rust::scenario;
use crate::state::arena::Purpose;
use crate::state::flow::{Deps, Label};
use crate::state::masks::Mask;
use crate::state::thread::Deferred;
use crate::state::{is_on, with};

/// `enum shim_service`.
#[derive(Clone, Copy)]
#[repr(C)]
#[expect(dead_code, reason = "the C constructs these")]
pub(super) enum Service {
    Barrier,
    LightBarrier,
    HeavyBarrier,
    Relax,
    Cpu,
    Cpus,
    Mask,
    Unmask,
    Masked,
    Context,
    MightSleep,
    Lock,
    TryLock,
    Unlock,
    Alloc,
    AllocPerCpu,
    Free,
    PerCpu,
    Compare,
    Enqueue,
    Dequeue,
    Sleep,
    Wake,
    Killed,
    AllowKill,
    RcuReadLock,
    RcuReadUnlock,
    SynchronizeRcu,
    SrcuReadLock,
    SrcuReadUnlock,
    SynchronizeSrcu,
    Defer,
    RunDeferred,
    Reached,
    Fail,
    Thread,
}

impl Service {
    /// Whether it can leave a mark other than on what its thread holds and masks.
    fn has_effect(self) -> bool {
        use Service::*;

        let orders = matches!(self, Barrier | LightBarrier | HeavyBarrier | SynchronizeRcu);
        let asks = matches!(
            self,
            Cpu | Cpus | Thread | Masked | Context | PerCpu | Compare | Killed
        );
        let holds = matches!(self, Mask | Unmask | Lock | TryLock | Unlock);
        !(orders
            || asks
            || holds
            || matches!(self, Relax | MightSleep | RcuReadLock | RcuReadUnlock))
    }
}

/// By `enum shim_barrier`.
const FENCES: [Fence; 9] = [
    Fence::Full,
    Fence::Rmb,
    Fence::Wmb,
    Fence::BeforeAtomic,
    Fence::AfterAtomic,
    Fence::AfterSpinlock,
    Fence::AfterUnlockLock,
    Fence::AfterSrcuReadUnlock,
    Fence::AcquireAfterCtrl,
];

/// By `enum shim_mask`.
const MASKS: [Mask; 4] = [
    Mask::Preemption,
    Mask::Softirqs,
    Mask::Irqs,
    Mask::Migration,
];

/// # Safety
///
/// The arguments are those that the shim's macro for this service passes.
pub(super) unsafe extern "C-unwind" fn service(
    &site: &Site,
    service: Service,
    a: usize,
    b: usize,
    c: usize,
    a_by: Tag,
    b_by: Tag,
    c_by: Tag,
) -> usize {
    use Service::*;

    let (address, data) = match service {
        Compare => {
            let (order, label) = plain::compare([(a, a_by), (b, b_by)], (c, c_by), site);
            calls::set_result(label);
            return order as usize;
        }
        Lock | TryLock | Unlock | Free | Enqueue | Dequeue | Wake => (a_by, Tag::NONE),
        SrcuReadLock | SrcuReadUnlock | SynchronizeSrcu => (a_by, b_by),
        _ => (Tag::NONE, Tag::NONE),
    };
    if service.has_effect() {
        with(|x| x.thread().turns.effect());
    }
    let deps = Deps {
        address: address.label(),
        data: data.label(),
        control: Label::NONE,
    };
    // SAFETY: the arguments are the shim's, as this function requires too.
    let (result, loaded) = flow::depending(deps, || unsafe { serve(service, [a, b, c], site) });
    calls::set_result(match service {
        PerCpu => flow::union(a_by.label(), b_by.label()),
        TryLock | SrcuReadLock if loaded == Label::NONE => deps.address,
        TryLock | SrcuReadLock => loaded,
        _ => Label::NONE,
    });
    result
}

/// # Safety
///
/// As for `service`.
unsafe fn serve(service: Service, [a, b, c]: [usize; 3], site: Site) -> usize {
    let word = || bounds::place(a, 4, true, site);
    let domain = || {
        bounds::check(a, 8, true, site);
        if is_on() {
            liveness::check(a, 8, site);
        }
        a
    };
    let text = || {
        // SAFETY: called only for the services whose first argument is a string literal.
        unsafe { CStr::from_ptr(ptr::with_exposed_provenance::<c_char>(a)) }
            .to_str()
            .unwrap_or("?")
    };
    match service {
        Service::Barrier => {
            if FENCES[a] == Fence::AcquireAfterCtrl {
                // No compiler can remove a branch that decides whether a barrier runs.
                flow::keep_branches();
            }
            fences::fence(FENCES[a], site);
        }
        Service::LightBarrier => fences::fence(Fence::Light, site),
        Service::HeavyBarrier => fences::fence(Fence::Heavy, site),
        Service::Relax => waiting::relax(site),
        Service::Cpu => return context::cpu(site),
        Service::Cpus => return with(|x| x.cpus),
        Service::Thread => return with(|x| x.current),
        Service::Mask => return context::mask(MASKS[a], site).into(),
        Service::Unmask => context::unmask(MASKS[a], site),
        Service::Masked => return with(|x| x.thread().masks.has(MASKS[a])).into(),
        Service::Context => return with(|x| x.thread().masks.context) as usize,
        Service::MightSleep => context::might_sleep(site),
        Service::Lock => locks::lock(word(), site),
        Service::TryLock => return locks::try_lock(word(), site).into(),
        Service::Unlock => locks::unlock(word(), site),
        Service::Alloc => return allocate(Purpose::Heap, a, b != 0, site),
        Service::AllocPerCpu => return per_cpu::allocate(a, site),
        Service::Free => heap::free(a, site),
        Service::PerCpu => return per_cpu::find(a, b, site),
        Service::Compare => unreachable!("it is made of plain reads"),
        Service::Enqueue => {
            queues::enqueue(word(), b != 0, c != 0, site);
            // Setting the task's state is a full barrier.
            fences::implied(site);
        }
        Service::Dequeue => _ = queues::dequeue(word(), site),
        Service::Sleep => {
            return if queues::sleep(a != c_long::MAX as usize, site) {
                a
            } else {
                0
            };
        }
        Service::Wake => queues::wake(word(), b as u64, site),
        Service::Killed => return queues::is_killed().into(),
        Service::AllowKill => scenario::allow_kill(),
        Service::RcuReadLock => rcu::rcu_read_lock(site),
        Service::RcuReadUnlock => rcu::rcu_read_unlock(site),
        Service::SynchronizeRcu => rcu::synchronize_rcu(site),
        Service::SrcuReadLock => return srcu::srcu_read_lock(domain(), site) as usize,
        Service::SrcuReadUnlock => srcu::srcu_read_unlock(domain(), b as u64, site),
        Service::SynchronizeSrcu => srcu::synchronize_srcu(domain(), site),
        Service::Defer => {
            if a != 0 {
                bounds::check_function(a, site);
            }
            // SAFETY: the first argument is null, or a function that takes the second.
            let function = unsafe {
                std::mem::transmute::<usize, Option<unsafe extern "C-unwind" fn(usize)>>(a)
            };
            let run = move || match function {
                // SAFETY: the C gave this function with this argument.
                Some(function) => unsafe { function(b) },
                None => heap::free(b, site),
            };
            deferred::defer(Deferred {
                run: Box::new(run),
                after_readers: c != 0,
                site,
            });
        }
        Service::RunDeferred => deferred::run_deferred(),
        Service::Reached => scenario::reached(text()),
        Service::Fail => lifecycle::assertion_failed(text(), site),
    }
    0
}
