//! What the shim's checker backend calls.

use std::alloc::Layout;
use std::ffi::{CStr, c_char, c_int, c_long};
use std::ops::Range;
use std::ptr;

use crate::data::{FailureKind, Fence, Op, Order, Place, Site};
use crate::kernel::{
    atomics, context, deferred, fences, heap, lifecycle, limits, locks, queues, rcu, waiting,
};
use crate::rust::scenario;
use crate::state::arena::Purpose;
use crate::state::masks::Mask;
use crate::state::thread::Deferred;
use crate::state::{fail, with};

/// `struct shim_site`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Line {
    file: *const u8,
    len: u32,
    line: u32,
}

impl From<Line> for Site {
    fn from(Line { file, len, line }: Line) -> Self {
        // SAFETY: the shim passes `__FILE__` and its length, and the library stays loaded.
        let file = unsafe { std::slice::from_raw_parts(file, len as usize) };
        Self::Line(std::str::from_utf8(file).unwrap_or("(not UTF-8)"), line)
    }
}

/// `enum shim_op`.
#[repr(C)]
#[expect(dead_code, reason = "the C constructs these")]
enum Access {
    Load,
    Store,
    Cmpxchg,
    Xchg,
    Add,
    And,
    Or,
    Xor,
}

/// `enum shim_service`.
#[repr(C)]
#[expect(dead_code, reason = "the C constructs these")]
enum Service {
    Fence,
    FenceBesideRmw,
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
    Read,
    Write,
    Enqueue,
    Dequeue,
    Sleep,
    Wake,
    Killed,
    AllowKill,
    RcuReadLock,
    RcuReadUnlock,
    SynchronizeRcu,
    Defer,
    RunDeferred,
    Reached,
    Fail,
}

/// `struct shim_host`.
#[repr(C)]
pub(super) struct Host {
    atomic: unsafe extern "C-unwind" fn(Line, Access, usize, usize, u64, u64, usize) -> u64,
    service: unsafe extern "C-unwind" fn(Line, Service, usize, usize, usize) -> usize,
    plain: extern "C-unwind" fn(usize, usize, usize, bool),
    branch: extern "C-unwind" fn(usize, c_int),
}

pub(super) static HOST: Host = Host {
    atomic,
    service,
    plain,
    branch,
};

/// By `enum shim_order`, whose last is `SHIM_LOCAL`.
const ORDERS: [Order; 5] = [
    Order::Relaxed,
    Order::Acquire,
    Order::Release,
    Order::Full,
    Order::Relaxed,
];
const LOCAL: usize = 4;
const MASKS: [Mask; 4] = [
    Mask::Preemption,
    Mask::Softirqs,
    Mask::Irqs,
    Mask::Migration,
];

/// # Safety
///
/// The address is valid, unless it is in the arena or near null.
unsafe extern "C-unwind" fn atomic(
    line: Line,
    access: Access,
    address: usize,
    size: usize,
    operand: u64,
    new: u64,
    order: usize,
) -> u64 {
    with(|x| x.coverage.ran_c = true);
    let op = match access {
        Access::Load => Op::Load,
        Access::Store => Op::Store(operand),
        Access::Cmpxchg => Op::Cas { old: operand, new },
        Access::Xchg => Op::swap(operand),
        Access::Add => Op::add(operand),
        Access::And => Op::and(operand),
        Access::Or => Op::or(operand),
        Access::Xor => Op::xor(operand),
    };
    let strongest = if with(|x| x.program.globals.is_some()) {
        Order::Full
    } else {
        Order::AcqRel
    };
    // SAFETY: the C is accessing this integer, so it is valid, in the arena or near null.
    let place = unsafe { Place::new(address, size) };
    atomics::atomic(
        place,
        op,
        ORDERS[order].min(strongest),
        order == LOCAL,
        line.into(),
    )
}

extern "C-unwind" fn plain(code: usize, address: usize, len: usize, write: bool) {
    crate::kernel::plain::announce(address, len, write, Site::Code(code));
}

extern "C-unwind" fn branch(code: usize, depth: c_int) {
    limits::count_work(Site::Code(code), depth);
}

/// # Safety
///
/// The arguments are those that the shim's macro for this service passes.
unsafe extern "C-unwind" fn service(
    line: Line,
    service: Service,
    a: usize,
    b: usize,
    c: usize,
) -> usize {
    with(|x| x.coverage.ran_c = true);
    let site = Site::from(line);
    // SAFETY: used only by the services whose first argument is a lock's or a queue's word.
    let word = || unsafe { Place::new(a, 4) };
    let text = || {
        // SAFETY: called only for the services whose first argument is a string literal.
        unsafe { CStr::from_ptr(ptr::with_exposed_provenance::<c_char>(a)) }
            .to_str()
            .unwrap_or("?")
    };
    match service {
        Service::Fence => Fence::of(ORDERS[a])
            .into_iter()
            .for_each(|fence| fences::fence(fence, site)),
        Service::FenceBesideRmw if a != 0 => fences::fence(Fence::BeforeAtomic, site),
        Service::FenceBesideRmw => fences::fence(Fence::AfterAtomic, site),
        Service::LightBarrier => fences::fence(Fence::Light, site),
        Service::HeavyBarrier => fences::fence(Fence::Heavy, site),
        Service::Relax => waiting::relax(site),
        Service::Cpu => return context::cpu(site),
        Service::Cpus => return with(|x| x.cpus),
        Service::Mask => return context::mask(MASKS[a], site).into(),
        Service::Unmask => context::unmask(MASKS[a], site),
        Service::Masked => return with(|x| x.thread().masks.has(MASKS[a])).into(),
        Service::Context => return with(|x| x.thread().masks.context) as usize,
        Service::MightSleep => context::might_sleep(site),
        Service::Lock => locks::lock(word(), site),
        Service::TryLock => return locks::try_lock(word(), site).into(),
        Service::Unlock => locks::unlock(word(), site),
        Service::Alloc => return allocate(Purpose::Heap, a, b != 0, site),
        Service::AllocPerCpu => return allocate_per_cpu(a, site),
        Service::Free => heap::free(a, site),
        Service::PerCpu => return per_cpu(a, b, site),
        Service::Read => crate::kernel::plain::announce(a, b, false, site),
        Service::Write => crate::kernel::plain::announce(a, b, true, site),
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
        Service::Defer => {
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

fn allocate(purpose: Purpose, size: usize, zero: bool, site: Site) -> usize {
    const PAGE_SHIFT: u32 = 12;
    // As with kmalloc(), the alignment is the largest power of two that divides the size.
    let Ok(layout) = Layout::from_size_align(size, 1 << size.trailing_zeros().min(PAGE_SHIFT))
    else {
        return 0;
    };
    heap::allocate_for(purpose, layout, zero, site).expose_provenance()
}

fn allocate_per_cpu(size: usize, site: Site) -> usize {
    let apart = size
        .max(1)
        .checked_next_multiple_of(128)
        .unwrap_or(usize::MAX);
    allocate(
        Purpose::PerCpu(apart),
        apart.saturating_mul(with(|x| x.cpus)),
        true,
        site,
    )
}

/// Gives each CPU its copy of the variables that `DEFINE_PER_CPU` declares.
pub(super) fn copy_per_cpu(initial: Range<usize>) {
    if initial.is_empty() {
        return;
    }
    allocate_per_cpu(initial.len(), Site::Unknown);
    for cpu in 0..with(|x| x.cpus) {
        let copy =
            ptr::with_exposed_provenance_mut::<u8>(per_cpu(initial.start, cpu, Site::Unknown));
        // SAFETY: both ranges are of this length: one in the library, and one just allocated.
        unsafe {
            copy.copy_from_nonoverlapping(
                ptr::with_exposed_provenance(initial.start),
                initial.len(),
            )
        };
    }
}

fn per_cpu(address: usize, cpu: usize, site: Site) -> usize {
    let found = with(|x| {
        let fixed = x
            .program
            .globals
            .as_ref()
            .map(|globals| globals.per_cpu())
            .filter(|all| all.contains(&address));
        let (block, offset) = match fixed {
            Some(all) => (
                x.arena
                    .blocks
                    .iter()
                    .find(|b| matches!(b.purpose, Purpose::PerCpu(_)))?,
                address - all.start,
            ),
            None => x
                .arena
                .find(address)
                .map(|index| &x.arena.blocks[index])
                .map(|b| (b, address - b.start))?,
        };
        match block.purpose {
            Purpose::PerCpu(apart) if offset < apart => {
                Some((cpu < x.cpus).then(|| block.start + cpu * apart + offset))
            }
            _ => None,
        }
    });
    match found {
        Some(Some(copy)) => copy,
        Some(None) => fail(
            FailureKind::BadAccess,
            format!("CPU {cpu} is not a possible CPU, at {site}"),
        ),
        None => fail(
            FailureKind::BadAccess,
            format!("the pointer at {site} is not to a per-CPU variable"),
        ),
    }
}
