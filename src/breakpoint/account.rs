//! One task's breakpoints, and how they are counted in the ledger's usage.
//!
//! Invariant (listed): a task's list is sorted by CPU, and is touched only under its lock. A node
//! stays allocated until it is off the list. `hint` is null or on the list.

use core::iter;
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU64};

use super::histogram::shift;
use super::plain::{Blocking, Plain, SpinGuard};
use super::request::{Claim, Load};
use super::usage::{CLASSES, Usage};
use super::{RequestError, Task};
use crate::platform::Platform;
use crate::platform::owned::Owned;

/// Null, or a node on the task's list.
type NodePtr<P> = Plain<P, AtomicPtr<Node<P>>>;

/// A breakpoint of a task on one CPU.
pub(super) struct Node<P> {
    next: NodePtr<P>,
    cpu: usize,
    class: Plain<P>,
    weight: Plain<P>,
}

/// A node on the heap, where it stays while its reservation moves.
pub(super) struct BoxedNode<P: Platform>(Owned<Node<P>, P>);

// SAFETY: it owns the node as a `Box` would, and a node is only atomics and a constant.
unsafe impl<P: Platform> Send for BoxedNode<P> {}
// SAFETY: a shared node gives access only to atomics and a constant.
unsafe impl<P: Platform> Sync for BoxedNode<P> {}

impl<P: Platform> BoxedNode<P> {
    pub(super) fn new(cpu: usize) -> Result<Self, RequestError> {
        let node = Owned::new_with(|| Node {
            next: Plain::new(ptr::null_mut()),
            cpu,
            class: Plain::new(0),
            weight: Plain::new(0),
        });
        node.map(Self).or(Err(RequestError::OutOfMemory))
    }

    pub(super) fn get(&self) -> &Node<P> {
        &self.0
    }
}

impl<P: Platform> Drop for BoxedNode<P> {
    fn drop(&mut self) {
        P::writing(ptr::from_ref(self.get()).cast(), size_of::<Node<P>>());
    }
}

/// A task's breakpoints: a weight for the unbound ones, and a list of those bound to a CPU.
pub(super) struct Holdings<P> {
    unbound: [Plain<P>; CLASSES],
    head: NodePtr<P>,
    /// Where the last search ended, so that requests in the order of their CPUs cost O(1) each.
    hint: NodePtr<P>,
}

impl<P: Platform> Holdings<P> {
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            unbound: [Plain::new(0), Plain::new(0)],
            head: Plain::new(ptr::null_mut()),
            hint: Plain::new(ptr::null_mut()),
        }
    }

    #[inline]
    pub(super) fn is_empty(&mut self) -> bool {
        self.head.get().is_null() && self.unbound.iter().all(|weight| weight.get() == 0)
    }
}

/// The task's holdings and the shard's counts, both locked.
pub(super) struct Account<'a, P: Platform> {
    usage: &'a Usage<P>,
    counts: &'a [Plain<P, AtomicU64>],
    holdings: &'a Holdings<P>,
}

impl<P: Platform> Task<'_, P> {
    /// Runs `act` with this CPU's shard and the task locked, unless the task has exited.
    #[inline(always)]
    pub(super) fn with_account<R>(
        &self,
        blocking: Blocking,
        act: impl FnOnce(&Account<'_, P>) -> Result<R, RequestError>,
    ) -> Result<R, RequestError> {
        let usage = &self.ledger.usage;
        let shard = usage.shard(P::cpu());
        self.ledger.gate.with_shard(
            usage,
            &shard,
            blocking,
            #[inline(always)]
            || {
                let _task = SpinGuard::<P>::take(&self.lock, blocking)?;
                if self.exited.load(Relaxed) != 0 {
                    return Err(RequestError::Exited);
                }
                act(&Account {
                    usage,
                    counts: shard.counts,
                    holdings: &self.holdings,
                })
            },
        )
    }
}

impl<P: Platform> Account<'_, P> {
    /// The weight that limits the task on `cpu`; with `None`, on the CPU where it is greatest.
    #[inline(always)]
    pub(super) fn load(&self, cpu: Option<usize>, class: usize) -> Load {
        let (usage, unbound) = (self.usage, self.unbound(class));
        if let Some(cpu) = cpu {
            return usage.load(cpu, class, unbound + self.bound_on(cpu, class));
        }
        let mut fullest = usage.fullest_load(class, unbound);
        for (cpu, bound) in self.bound_weights(class) {
            let load = usage.load(cpu, class, unbound + bound);
            if load.total() > fullest.total() {
                fullest = load;
            }
        }
        fullest
    }

    /// Replaces one claim by another, or returns the load that leaves no room for it.
    ///
    /// # Safety
    ///
    /// `node` is on this task's list exactly if there is an `old`. If `new` is admitted, the node
    /// must live until it is changed to `None` or the task exits.
    #[inline(always)]
    pub(super) unsafe fn change(
        &self,
        node: Option<&Node<P>>,
        old: Option<Claim>,
        new: Option<Claim>,
    ) -> Result<(), Load> {
        if node.is_some() || self.has_bound() {
            // SAFETY: the caller says that `node` is listed exactly if there is an `old`, and
            // keeps it alive while it is listed.
            return unsafe { self.change_with_bound(node, old, new) };
        }
        if let Some(new) = new {
            let load = self.usage.fullest_load(new.class, self.unbound(new.class));
            if !self.usage.fits(load, old, new) {
                return Err(load);
            }
        }
        if let Some(Claim { class, weight }) = old {
            self.count_unbound(class, self.unbound(class) - weight);
        }
        if let Some(Claim { class, weight }) = new {
            self.count_unbound(class, self.unbound(class) + weight);
        }
        Ok(())
    }

    /// `change` in full, for a task that has or wants a breakpoint bound to a CPU.
    ///
    /// # Safety
    ///
    /// As for [`change`](Self::change).
    #[inline(never)]
    unsafe fn change_with_bound(
        &self,
        node: Option<&Node<P>>,
        old: Option<Claim>,
        new: Option<Claim>,
    ) -> Result<(), Load> {
        if let Some(new) = new {
            let load = self.load(node.map(|node| node.cpu), new.class);
            if !self.usage.fits(load, old, new) {
                return Err(load);
            }
        }
        if let Some(old @ Claim { class, weight }) = old {
            match node {
                Some(node) => self.unlink(node, old),
                None => self.set_unbound(class, self.unbound(class) - weight),
            }
        }
        if let Some(new @ Claim { class, weight }) = new {
            match node {
                Some(node) => self.link(node, new),
                None => self.set_unbound(class, self.unbound(class) + weight),
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn clear(&self) {
        if self.has_bound() {
            self.clear_bound();
        }
        for class in 0..CLASSES {
            self.count_unbound(class, 0);
        }
    }

    #[inline(never)]
    fn clear_bound(&self) {
        for class in 0..CLASSES {
            for (cpu, bound) in self.bound_weights(class) {
                shift(self.usage.bound(cpu, class), self.unbound(class) + bound, 0);
            }
        }
        self.holdings.head.set(ptr::null_mut());
        self.holdings.hint.set(ptr::null_mut());
    }

    #[inline(always)]
    fn has_bound(&self) -> bool {
        !self.holdings.head.get().is_null()
    }

    #[inline(always)]
    fn unbound(&self, class: usize) -> usize {
        self.holdings.unbound[class].get() as usize
    }

    /// Sets the unbound weight, in the task and in the shard.
    #[inline(always)]
    fn count_unbound(&self, class: usize, to: usize) {
        let (from, first) = (self.unbound(class), self.usage.class_offset(class));
        // Indexed, so that these loops of a turn or two are not unrolled.
        for level in first + from..first + to {
            self.counts[level].set(self.counts[level].get().wrapping_add(1));
        }
        for level in first + to..first + from {
            self.counts[level].set(self.counts[level].get().wrapping_sub(1));
        }
        self.holdings.unbound[class].set(to as u32);
    }

    #[inline(always)]
    fn set_unbound(&self, class: usize, to: usize) {
        let from = self.unbound(class);
        self.count_unbound(class, to);
        for (cpu, bound) in self.bound_weights(class) {
            shift(self.usage.bound(cpu, class), from + bound, to + bound);
        }
    }

    /// Puts `node` on the list, and counts its claim.
    fn link(&self, node: &Node<P>, claim: Claim) {
        let before = self.bound_on(node.cpu, claim.class);
        let link = self.seek(node.cpu);
        node.class.set(claim.class as u32);
        node.weight.set(claim.weight as u32);
        node.next.set(link.get());
        link.set(ptr::from_ref(node).cast_mut());
        self.shift_bound(node.cpu, claim.class, before, before + claim.weight);
    }

    fn unlink(&self, node: &Node<P>, claim: Claim) {
        let before = self.bound_on(node.cpu, claim.class);
        let mut link = self.seek(node.cpu);
        while let Some(other) = self.follow(link).filter(|&other| !ptr::eq(other, node)) {
            link = &other.next;
        }
        link.set(node.next.get());
        self.shift_bound(node.cpu, claim.class, before, before - claim.weight);
    }

    /// Moves the task in `cpu`'s histogram, which counts it only while it has weight bound there.
    fn shift_bound(&self, cpu: usize, class: usize, from: usize, to: usize) {
        let unbound = self.unbound(class);
        let count = |bound| if bound == 0 { 0 } else { unbound + bound };
        shift(self.usage.bound(cpu, class), count(from), count(to));
    }

    #[inline(always)]
    fn follow(&self, link: &NodePtr<P>) -> Option<&Node<P>> {
        // SAFETY: a link is null or leads to a node on the list, and we hold the lock (listed).
        unsafe { link.get().as_ref() }
    }

    /// The link to the first node on `cpu` or a later one. It leaves the hint before that node.
    fn seek(&self, cpu: usize) -> &NodePtr<P> {
        let earlier = |node: &&Node<P>| node.cpu < cpu;
        let mut last = self.follow(&self.holdings.hint).filter(earlier);
        let mut link = last.map_or(&self.holdings.head, |node| &node.next);
        while let Some(node) = self.follow(link).filter(earlier) {
            (last, link) = (Some(node), &node.next);
        }
        let hint = last.map_or(ptr::null(), ptr::from_ref);
        self.holdings.hint.set(hint.cast_mut());
        link
    }

    /// Sums the run of nodes on `cpu` that starts at `node`, and steps past it.
    #[inline]
    fn sum_run<'a>(&'a self, node: &mut Option<&'a Node<P>>, cpu: usize, class: usize) -> usize {
        let mut sum = 0;
        while let Some(here) = node.filter(|node| node.cpu == cpu) {
            if here.class.get() as usize == class {
                sum += here.weight.get() as usize;
            }
            *node = self.follow(&here.next);
        }
        sum
    }

    fn bound_on(&self, cpu: usize, class: usize) -> usize {
        self.sum_run(&mut self.follow(self.seek(cpu)), cpu, class)
    }

    /// Each CPU that the task has weight bound to, with that weight.
    #[inline(always)]
    fn bound_weights(&self, class: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut node = self.follow(&self.holdings.head);
        let runs = iter::from_fn(move || {
            let cpu = node?.cpu;
            Some((cpu, self.sum_run(&mut node, cpu, class)))
        });
        runs.filter(|&(_, bound)| bound != 0)
    }
}
