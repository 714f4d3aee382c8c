//! What a thread has turned off, and the context that it runs in.

use crate::data::program::Context;

/// In the order of the shim's `enum shim_mask`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mask {
    Preemption,
    Softirqs,
    Irqs,
    Migration,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Masks {
    pub(crate) context: Context,
    pub(crate) depths: [u32; 4],
}

impl Masks {
    pub(crate) fn has(self, mask: Mask) -> bool {
        self.depths[mask as usize] > 0
    }

    /// Whether nothing else can be scheduled on the thread's CPU.
    pub(crate) fn holds_cpu(self) -> bool {
        self.context != Context::Task
            || [Mask::Preemption, Mask::Softirqs, Mask::Irqs]
                .iter()
                .any(|&mask| self.has(mask))
    }

    pub(crate) fn admits(self, interrupt: Context) -> bool {
        match interrupt {
            Context::Softirq => {
                self.context == Context::Task && !self.has(Mask::Softirqs) && !self.has(Mask::Irqs)
            }
            Context::Irq => self.context < Context::Irq && !self.has(Mask::Irqs),
            Context::Nmi => self.context < Context::Nmi,
            Context::Task | Context::Signal => true,
        }
    }

    pub(crate) fn entering(mut self, interrupt: Context) -> Self {
        if interrupt != Context::Signal {
            self.context = interrupt;
            self.depths[Mask::Irqs as usize] = (interrupt >= Context::Irq).into();
        }
        self
    }
}
