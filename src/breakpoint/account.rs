//! What one task holds, and its entries in the books.
//!
//! Invariant (listed): a task's list is sorted by CPU, and is touched only under its lock. A node
//! stays allocated until it is off the list. `hint` is null or on the list.

use core::iter;
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU64};

use super::books::{Books, CLASSES};
use super::gate::Entered;
use super::histogram::shift;
use super::plain::{Busy, Patience, Plain, Spin};
use super::request::{Claim, Load};
use super::{RequestError, Task};
use crate::platform::Platform;
use crate::platform::owned::Owned;

type Link<P> = Plain<P, AtomicPtr<Node<P>>>;

/// A breakpoint of a task on one CPU.
pub(super) struct Node<P> {
    next: Link<P>,
    cpu: usize,
    class: Plain<P>,
    weight: Plain<P>,
}

/// A node on the heap, where it stays while its reservation moves.
pub(super) struct BoxedNode<P: Platform>(Owned<Node<P>, P>);

// SAFETY: it owns the node as a `Box` would, and a node is only atomics and a constant.
unsafe impl<P: Platform> Send for BoxedNode<P> {}
// SAFETY: as for `Send`.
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

pub(super) struct Holdings<P> {
    unbound: [Plain<P>; CLASSES],
    head: Link<P>,
    /// Where the last search ended, so that requests in the order of their CPUs cost O(1) each.
    hint: Link<P>,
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

/// A live task's holdings, with its lock and a shard held.
pub(super) struct Open<'a, P: Platform> {
    account: Account<'a, P>,
    _task: Spin<'a, P>,
    _entered: Entered<'a, P>,
}

impl<P: Platform> Open<'_, P> {
    /// A copy, so that a call that is not inlined does not force the locks into memory.
    #[inline(always)]
    pub(super) fn account(&self) -> Account<'_, P> {
        Account { ..self.account }
    }
}

/// What an [`Open`] gives access to.
pub(super) struct Account<'a, P: Platform> {
    books: &'a Books<P>,
    counts: &'a [Plain<P, AtomicU64>],
    holdings: &'a Holdings<P>,
}

impl<P: Platform> Task<'_, P> {
    /// `None` if the task has exited. Match on that: through `ok_or`, the compiler lays the error
    /// over a lock's address and stores that in pieces, which stalls the unlock.
    #[inline(always)]
    pub(super) fn open(&self, patience: Patience) -> Result<Option<Open<'_, P>>, Busy> {
        let books = &self.ledger.books;
        let shard = books.shard(P::cpu());
        let entered = self.ledger.gate.enter(&shard, patience)?;
        let open = Open {
            account: Account {
                books,
                counts: shard.counts,
                holdings: &self.holdings,
            },
            _task: Spin::take(&self.lock, patience)?,
            _entered: entered,
        };
        Ok((self.exited.load(Relaxed) == 0).then_some(open))
    }
}

impl<P: Platform> Account<'_, P> {
    /// What stands in the task's way on this CPU, or with `None` on the fullest.
    #[inline(always)]
    pub(super) fn load(&self, cpu: Option<usize>, class: usize) -> Load {
        let (books, unbound) = (self.books, self.unbound(class));
        if let Some(cpu) = cpu {
            return books.load(cpu, class, unbound + self.bound_on(cpu, class));
        }
        let mut fullest = books.fullest_load(class, unbound);
        for (cpu, bound) in self.bound_weights(class) {
            let load = books.load(cpu, class, unbound + bound);
            if load.total() > fullest.total() {
                fullest = load;
            }
        }
        fullest
    }

    /// Replaces one claim by another, or returns what is in the way.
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
            // SAFETY: the caller's promise.
            return unsafe { self.change_with_bound(node, old, new) };
        }
        if let Some(new) = new {
            let load = self.books.fullest_load(new.class, self.unbound(new.class));
            if !self.books.fits(load, old, new) {
                return Err(load);
            }
        }
        if let Some(Claim { class, weight }) = old {
            self.recount(class, self.unbound(class) - weight);
        }
        if let Some(Claim { class, weight }) = new {
            self.recount(class, self.unbound(class) + weight);
        }
        Ok(())
    }

    /// `change` in full, for a task that has or wants a breakpoint bound to a CPU.
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(never)]
    unsafe fn change_with_bound(
        &self,
        node: Option<&Node<P>>,
        old: Option<Claim>,
        new: Option<Claim>,
    ) -> Result<(), Load> {
        if let Some(new) = new {
            let load = self.load(node.map(|node| node.cpu), new.class);
            if !self.books.fits(load, old, new) {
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
            self.recount(class, 0);
        }
    }

    #[inline(never)]
    fn clear_bound(&self) {
        for class in 0..CLASSES {
            for (cpu, bound) in self.bound_weights(class) {
                shift(self.books.bound(cpu, class), self.unbound(class) + bound, 0);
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
    fn recount(&self, class: usize, to: usize) {
        let (from, first) = (self.unbound(class), self.books.first(class));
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
        self.recount(class, to);
        for (cpu, bound) in self.bound_weights(class) {
            shift(self.books.bound(cpu, class), from + bound, to + bound);
        }
    }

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

    /// A task is in a CPU's levels only while it has weight bound there.
    fn shift_bound(&self, cpu: usize, class: usize, from: usize, to: usize) {
        let unbound = self.unbound(class);
        let count = |bound| if bound == 0 { 0 } else { unbound + bound };
        shift(self.books.bound(cpu, class), count(from), count(to));
    }

    #[inline(always)]
    fn follow(&self, link: &Link<P>) -> Option<&Node<P>> {
        // SAFETY: a link is null or leads to a node on the list, and we hold the lock (listed).
        unsafe { link.get().as_ref() }
    }

    /// The link to the first node on `cpu` or a later one. It leaves the hint before that node.
    fn seek(&self, cpu: usize) -> &Link<P> {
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
