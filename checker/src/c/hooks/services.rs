//! The hook for every primitive but the accesses.

use std::ffi::{CStr, c_char, c_long};
use std::ptr;

use super::allocation::{self, HEAPS, Heap};
use super::{Tag, bounds, calls, per_cpu, plain};
use crate::data::program::Context;
use crate::data::{Fence, Site};
use crate::kernel::queues::TaskState;
use crate::kernel::{
    context, deferred, fences, flow, lifecycle, liveness, lockdep, locks, queues, rcu, srcu,
    waiting,
};
use crate::rust::scenario;
use crate::state::arena::Purpose;
use crate::state::flow::Deps;
use crate::state::labels::Label;
use crate::state::masks::Mask;
use crate::state::thread::Job;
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
    MightSchedule,
    MayMigrate,
    InReader,
    Misuse,
    Lock,
    TryLock,
    Unlock,
    IsHeld,
    Alloc,
    AllocPerCpu,
    Free,
    PerCpu,
    Compare,
    Disjoint,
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
    CallRcu,
    RcuBarrier,
    QueueWork,
    FlushWork,
    IrqWorkQueue,
    IrqWorkSync,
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
            Cpu | Cpus
                | Thread
                | Masked
                | Context
                | PerCpu
                | Compare
                | Killed
                | MayMigrate
                | InReader
                | IsHeld
        );
        let holds = matches!(self, Mask | Unmask | Lock | TryLock | Unlock);
        !(orders
            || asks
            || holds
            || matches!(
                self,
                Relax | MightSleep | MightSchedule | Disjoint | RcuReadLock | RcuReadUnlock
            ))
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

/// By `enum shim_sleep`.
const STATES: [TaskState; 3] = [
    TaskState::Uninterruptible,
    TaskState::Killable,
    TaskState::Interruptible,
];

/// Whether this is a line of Linux's own wait queues or completions.
fn is_in_wait_queue(site: Site) -> bool {
    let files = ["sched/wait.c", "sched/swait.c", "sched/completion.c"];
    matches!(site, Site::Line(file, _) if files.iter().any(|end| file.ends_with(end)))
}

/// # Safety
///
/// `function` takes one pointer, for which `argument` will do.
unsafe fn job(function: usize, argument: usize, site: Site) -> Job {
    bounds::check_function(function, site);
    // SAFETY: the address is not null, and the caller vouches for the function's type.
    let function =
        unsafe { std::mem::transmute::<usize, unsafe extern "C-unwind" fn(usize)>(function) };
    // SAFETY: the C gave this function with this argument.
    Box::new(move || unsafe { function(argument) })
}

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
        Service::MightSchedule => context::might_schedule(site),
        Service::MayMigrate => return context::may_migrate().into(),
        // The set-up and the final check run alone, and so need no protection.
        Service::InReader => return with(|x| !x.is_racing() || x.thread().rcu_depth > 0).into(),
        Service::Misuse => context::misuse(text(), site),
        Service::Lock => {
            if is_in_wait_queue(site) && with(|x| x.thread().masks.context) == Context::Nmi {
                context::misuse("takes a wait queue's lock in an NMI", site);
            }
            lockdep::will_lock(a, site);
            locks::lock(word(), site);
        }
        Service::TryLock => return locks::try_lock(word(), site).into(),
        Service::Unlock => {
            let waiters = (b != 0).then(|| bounds::place(b, 4, false, site));
            locks::unlock_own(word(), waiters, site);
        }
        Service::IsHeld => return locks::is_held(a).into(),
        Service::Alloc => {
            let purpose = match HEAPS[c] {
                Heap::Kvmalloc => Purpose::Vmalloc,
                _ => Purpose::Heap,
            };
            return allocation::allocate(purpose, a, b != 0, site);
        }
        Service::AllocPerCpu => return per_cpu::allocate(a, site),
        Service::Free => allocation::free(a, HEAPS[b], site),
        Service::PerCpu => return per_cpu::find(a, b, site),
        Service::Compare => unreachable!("it is made of plain reads"),
        Service::Disjoint if a != b && a.abs_diff(b) < c => {
            context::misuse("gives memcpy() ranges that overlap", site);
        }
        Service::Disjoint => {}
        Service::Enqueue => queues::prepare_to_wait(word(), b != 0, STATES[c], site),
        Service::Dequeue => queues::finish_wait(word(), site),
        Service::Sleep => {
            let has_time_left = queues::schedule(a != c_long::MAX as usize, b != 0, site);
            return if has_time_left { a } else { 0 };
        }
        Service::Wake => return queues::wake(word(), b as u32, c != 0, site),
        Service::Killed => return queues::is_killed().into(),
        Service::AllowKill => scenario::allow_kill(),
        Service::RcuReadLock => rcu::rcu_read_lock(site),
        Service::RcuReadUnlock => rcu::rcu_read_unlock(site),
        Service::SynchronizeRcu => rcu::synchronize_rcu(site),
        Service::SrcuReadLock => return srcu::srcu_read_lock(domain(), site) as usize,
        Service::SrcuReadUnlock => srcu::srcu_read_unlock(domain(), b as u64, site),
        Service::SynchronizeSrcu => srcu::synchronize_srcu(domain(), site),
        Service::CallRcu => {
            let callback = match b {
                0 => Box::new(move || allocation::free(c, Heap::Kvmalloc, site)),
                // SAFETY: the macro passes a function that takes the `rcu_head`.
                _ => unsafe { job(b, a, site) },
            };
            deferred::call_rcu(a, callback, site);
        }
        Service::RcuBarrier => deferred::rcu_barrier(site),
        Service::QueueWork => {
            // SAFETY: the macro passes the item's function, and the item.
            return deferred::queue_work(word(), unsafe { job(b, c, site) }, site).into();
        }
        Service::FlushWork => deferred::flush_work(word(), site),
        Service::IrqWorkQueue => {
            // SAFETY: the macro passes the item's function, and the item.
            return deferred::irq_work_queue(word(), unsafe { job(b, c, site) }, site).into();
        }
        Service::IrqWorkSync => deferred::irq_work_sync(word(), site),
        Service::Reached => scenario::reached(text()),
        Service::Fail => lifecycle::assertion_failed(text(), site),
    }
    0
}
