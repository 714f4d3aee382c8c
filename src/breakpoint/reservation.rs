//! One admitted breakpoint.

use alloc::vec::Vec;
use core::{fmt, mem};

use super::account::{Account, BoxedNode, Node};
use super::plain::Blocking;
use super::request::{Claim, TargetKind};
use super::{Kind, Ledger, RequestError, Target, TaskRef};
use crate::platform::{Native, Platform};

/// The registers held for one breakpoint. Dropping it releases them, which cannot fail but may wait.
#[must_use = "dropping a reservation releases it"]
pub struct Reservation<'a, P: Platform = Native> {
    ledger: &'a Ledger<P>,
    target: Target<'a, P>,
    /// For a task on one CPU. It is on the task's list while this is held and the task lives.
    node: Option<BoxedNode<P>>,
    kind: Kind,
    class: u8,
    /// 0 while it is not held, which its user never sees.
    weight: u8,
}

impl<'a, P: Platform> Reservation<'a, P> {
    #[inline(always)]
    pub(super) fn new(
        ledger: &'a Ledger<P>,
        target: Target<'a, P>,
        kind: Kind,
        weight: usize,
        blocking: Blocking,
    ) -> Result<Self, RequestError> {
        ledger.check(&target)?;
        let claim = ledger.usage.claim(kind, weight)?;
        let node = match target.0 {
            TargetKind::Task(_, Some(cpu)) => Some(BoxedNode::new(cpu)?),
            _ => None,
        };
        // SAFETY: the node is new, and if it is listed, the reservation's `drop` unlists it.
        unsafe { change(ledger, &target, &node, None, Some(claim), blocking) }?;
        Ok(Self {
            ledger,
            target,
            node,
            kind,
            class: claim.class as u8,
            // What was admitted is at most `MAX_SLOTS`.
            weight: claim.weight as u8,
        })
    }

    /// What it watches.
    #[must_use]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// How many registers it takes.
    #[must_use]
    pub fn weight(&self) -> usize {
        self.weight.into()
    }

    /// The CPU that it is bound to, if any.
    #[must_use]
    pub fn cpu(&self) -> Option<usize> {
        self.target.bound_cpu()
    }

    /// Changes its kind and weight in one step. Nobody can take the old registers before it has
    /// the new ones, nor find it holding both.
    ///
    /// ```
    /// # use kslots::breakpoint::{Kind, Ledger, Registers, Target};
    /// let ledger = Ledger::new(Registers::Separate { instruction: 6, data: 4 })?;
    /// let mut held = ledger.reserve(Target::cpu(0), Kind::Instruction, 5)?;
    /// assert!(held.modify(Kind::Data, 5).is_err());
    /// held.modify(Kind::Data, 4)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`Ledger::reserve`], though it never allocates. It then holds what it held.
    pub fn modify(&mut self, kind: Kind, weight: usize) -> Result<(), RequestError> {
        self.modify_with(kind, weight, Blocking::Yes)
    }

    /// [`modify`](Self::modify), without waiting.
    ///
    /// # Errors
    ///
    /// Also [`Busy`](RequestError::Busy).
    pub fn try_modify(&mut self, kind: Kind, weight: usize) -> Result<(), RequestError> {
        self.modify_with(kind, weight, Blocking::No)
    }

    fn modify_with(
        &mut self,
        kind: Kind,
        weight: usize,
        blocking: Blocking,
    ) -> Result<(), RequestError> {
        self.change(Some(self.ledger.usage.claim(kind, weight)?), blocking)?;
        self.kind = kind;
        Ok(())
    }

    /// Releases it without waiting.
    ///
    /// # Errors
    ///
    /// Gives it back, still held, if the ledger is busy.
    pub fn try_release(mut self) -> Result<(), Self> {
        match self.release(Blocking::No) {
            true => Ok(()),
            false => Err(self),
        }
    }

    /// False if the ledger is busy.
    #[inline(always)]
    fn release(&mut self, blocking: Blocking) -> bool {
        let done = self.weight == 0
            || matches!(&self.target.0, TargetKind::Task(task, _) if task.has_exited())
            || self.release_held(blocking);
        if done {
            self.weight = 0;
        }
        done
    }

    /// Out of line, so that the drop of one whose task has exited can be inlined.
    #[inline(never)]
    fn release_held(&mut self, blocking: Blocking) -> bool {
        self.change(None, blocking) != Err(RequestError::Busy)
    }

    #[inline(always)]
    fn claim(&self) -> Option<Claim> {
        (self.weight != 0).then_some(Claim {
            class: self.class.into(),
            weight: self.weight.into(),
        })
    }

    #[inline(always)]
    fn node(&self) -> Option<&Node<P>> {
        self.node.as_ref().map(BoxedNode::get)
    }

    #[inline(always)]
    fn change(&mut self, new: Option<Claim>, blocking: Blocking) -> Result<(), RequestError> {
        let (target, node, old) = (&self.target, &self.node, self.claim());
        // SAFETY: the node is listed exactly while this is held, and `drop` unlists it.
        unsafe { change(self.ledger, target, node, old, new, blocking) }?;
        // What was admitted is at most `MAX_SLOTS`.
        (self.class, self.weight) = new.map_or((0, 0), |new| (new.class as u8, new.weight as u8));
        Ok(())
    }
}

/// Replaces one of the target's claims by another, if that fits.
///
/// # Safety
///
/// As for `Account::change`, if the target is a task.
#[inline(always)]
unsafe fn change<P: Platform>(
    ledger: &Ledger<P>,
    target: &Target<'_, P>,
    node: &Option<BoxedNode<P>>,
    old: Option<Claim>,
    new: Option<Claim>,
    blocking: Blocking,
) -> Result<(), RequestError> {
    match &target.0 {
        TargetKind::Cpu(cpu) => ledger.freeze(blocking)?.change(*cpu, old, new),
        TargetKind::Task(task, _) => task.with_account(
            blocking,
            #[inline(always)]
            |account| {
                // SAFETY: the target is a task, so the caller lists and keeps `node` as this needs.
                let changed =
                    unsafe { account.change(node.as_ref().map(BoxedNode::get), old, new) };
                match (changed, new) {
                    (Err(load), Some(new)) => Err(ledger.usage.refusal(load, new.class)),
                    _ => Ok(()),
                }
            },
        ),
    }
}

/// Copies that are not admitted yet. Unless they are kept, they go without a release, even if the
/// caller's iterator panics.
struct PendingCopies<'a, 'v, P: Platform> {
    all: &'v mut Vec<Reservation<'a, P>>,
    first: usize,
}

impl<P: Platform> Drop for PendingCopies<'_, '_, P> {
    #[inline]
    fn drop(&mut self) {
        let unheld = &mut self.all[self.first..];
        unheld.iter_mut().for_each(|copy| copy.weight = 0);
        self.all.truncate(self.first);
    }
}

#[inline(always)]
pub(super) fn inherit<'a, 'p, 'q: 'p, P: Platform>(
    ledger: &'a Ledger<P>,
    child: &TaskRef<'a, P>,
    parents: impl IntoIterator<Item = &'p Reservation<'q, P>>,
    into: &mut Vec<Reservation<'a, P>>,
    blocking: Blocking,
) -> Result<(), RequestError> {
    ledger.check_same(child.ledger)?;
    let copies = PendingCopies {
        first: into.len(),
        all: into,
    };
    for parent in parents {
        ledger.check_same(parent.ledger)?;
        let TargetKind::Task(_, cpu) = parent.target.0 else {
            return Err(RequestError::NotInheritable);
        };
        copies
            .all
            .try_reserve(1)
            .or(Err(RequestError::OutOfMemory))?;
        let node = cpu.map(BoxedNode::new).transpose()?;
        let len = copies.all.len();
        // SAFETY: there is room for one more. It is built in place: `push` builds it on the stack,
        // and the wide loads that copy it stall on the narrow stores, for a third of a fork's time.
        unsafe {
            copies.all.as_mut_ptr().add(len).write(Reservation {
                ledger,
                target: Target(TargetKind::Task(child.clone(), cpu)),
                node,
                kind: parent.kind,
                class: parent.class,
                weight: parent.weight,
            });
            copies.all.set_len(len + 1);
        }
    }

    let new = &copies.all[copies.first..];
    child.with_account(blocking, |account| admit_all(ledger, account, new))?;
    mem::forget(copies);
    Ok(())
}

/// Admits each of a child's new reservations, or none.
#[inline(always)]
fn admit_all<P: Platform>(
    ledger: &Ledger<P>,
    account: &Account<'_, P>,
    new: &[Reservation<'_, P>],
) -> Result<(), RequestError> {
    for (index, copy) in new.iter().enumerate() {
        // SAFETY: the node is new. It is unlisted below, or else by its reservation's `drop`.
        if let Err(full) = unsafe { account.change(copy.node(), None, copy.claim()) } {
            P::reached("breakpoint: inheritance undone");
            for copy in &new[..index] {
                // SAFETY: this loop has just listed it.
                let _ = unsafe { account.change(copy.node(), copy.claim(), None) };
            }
            let class = copy.class.into();
            return Err(ledger
                .usage
                .refusal(account.load(Some(full.cpu), class), class));
        }
    }
    Ok(())
}

impl<P: Platform> Drop for Reservation<'_, P> {
    #[inline]
    fn drop(&mut self) {
        self.release(Blocking::Yes);
    }
}

impl<P: Platform> fmt::Debug for Reservation<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reservation")
            .field("target", &self.target)
            .field("kind", &self.kind)
            .field("weight", &self.weight)
            .finish()
    }
}
