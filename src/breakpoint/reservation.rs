//! One admitted breakpoint.

use alloc::vec::Vec;
use core::fmt;

use super::account::{BoxedNode, Node};
use super::plain::Patience;
use super::request::{Claim, Whom};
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
    /// One that holds nothing yet, with all the memory that it will need.
    #[inline(always)]
    fn prepare(
        ledger: &'a Ledger<P>,
        target: Target<'a, P>,
        kind: Kind,
    ) -> Result<Self, RequestError> {
        let node = match target.0 {
            Whom::Task(_, Some(cpu)) => Some(BoxedNode::new(cpu)?),
            _ => None,
        };
        Ok(Self {
            ledger,
            target,
            node,
            kind,
            class: 0,
            weight: 0,
        })
    }

    #[inline(always)]
    pub(super) fn new(
        ledger: &'a Ledger<P>,
        target: Target<'a, P>,
        kind: Kind,
        weight: usize,
        patience: Patience,
    ) -> Result<Self, RequestError> {
        ledger.check(&target)?;
        let claim = ledger.books.claim(kind, weight)?;
        let mut reservation = Self::prepare(ledger, target, kind)?;
        reservation.change(Some(claim), patience)?;
        Ok(reservation)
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
        self.modify_with(kind, weight, Patience::Wait)
    }

    /// [`modify`](Self::modify), without waiting.
    ///
    /// # Errors
    ///
    /// Also [`Busy`](RequestError::Busy).
    pub fn try_modify(&mut self, kind: Kind, weight: usize) -> Result<(), RequestError> {
        self.modify_with(kind, weight, Patience::GiveUp)
    }

    fn modify_with(
        &mut self,
        kind: Kind,
        weight: usize,
        patience: Patience,
    ) -> Result<(), RequestError> {
        self.change(Some(self.ledger.books.claim(kind, weight)?), patience)?;
        self.kind = kind;
        Ok(())
    }

    /// Releases it without waiting.
    ///
    /// # Errors
    ///
    /// Gives it back, still held, if the ledger is busy.
    pub fn try_release(mut self) -> Result<(), Self> {
        match self.release(Patience::GiveUp) {
            true => Ok(()),
            false => Err(self),
        }
    }

    /// False if the ledger is busy.
    #[inline(always)]
    fn release(&mut self, patience: Patience) -> bool {
        let done = self.weight == 0
            || matches!(&self.target.0, Whom::Task(task, _) if task.has_exited())
            || self.change(None, patience) != Err(RequestError::Busy);
        if done {
            self.weight = 0;
        }
        done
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
    fn change(&mut self, new: Option<Claim>, patience: Patience) -> Result<(), RequestError> {
        let old = self.claim();
        match &self.target.0 {
            Whom::Cpu(cpu) => self.ledger.freeze(patience)?.change(*cpu, old, new)?,
            Whom::Task(task, _) => {
                let account = task.open(patience)?.ok_or(RequestError::Exited)?;
                // SAFETY: the node is listed exactly while this is held, and `drop` unlists it.
                let changed = unsafe { account.change(self.node(), old, new) };
                if let (Err(load), Some(new)) = (changed, new) {
                    return Err(self.ledger.books.refusal(load, new.class));
                }
            }
        }
        // What was admitted is at most `MAX_SLOTS`.
        (self.class, self.weight) = new.map_or((0, 0), |new| (new.class as u8, new.weight as u8));
        Ok(())
    }
}

/// Copies that are not admitted yet. Unless they are kept, they go without a release, even if the
/// caller's iterator panics.
struct Copies<'a, 'v, P: Platform> {
    all: &'v mut Vec<Reservation<'a, P>>,
    first: usize,
}

impl<P: Platform> Drop for Copies<'_, '_, P> {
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
    patience: Patience,
) -> Result<(), RequestError> {
    ledger.owns(child.ledger)?;
    let mut copies = Copies {
        first: into.len(),
        all: into,
    };
    for parent in parents {
        ledger.owns(parent.ledger)?;
        let Whom::Task(_, cpu) = parent.target.0 else {
            return Err(RequestError::NotInheritable);
        };
        copies
            .all
            .try_reserve(1)
            .or(Err(RequestError::OutOfMemory))?;
        let target = Target(Whom::Task(child.clone(), cpu));
        let mut copy = Reservation::prepare(ledger, target, parent.kind)?;
        (copy.class, copy.weight) = (parent.class, parent.weight);
        copies.all.push(copy);
    }

    let account = child.open(patience)?.ok_or(RequestError::Exited)?;
    let new = &copies.all[copies.first..];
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
                .books
                .refusal(account.load(Some(full.cpu), class), class));
        }
    }
    copies.first = copies.all.len();
    Ok(())
}

impl<P: Platform> Drop for Reservation<'_, P> {
    #[inline]
    fn drop(&mut self) {
        self.release(Patience::Wait);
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
