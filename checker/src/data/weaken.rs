//! The barriers that a model passes, and the weakening of one for mutation testing.

use serde::{Deserialize, Serialize};

use super::order::{Fence, Order};
use super::site::Site;

/// An ordering stronger than relaxed, at a line of source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Barrier {
    file: String,
    line: u32,
    order: Order,
    /// `None` for the ordering of an access.
    fence: Option<Fence>,
}

/// What takes a barrier's place.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Weaker {
    /// A relaxed access, or no fence.
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    Full,
    /// `smp_rmb()`, which follows a relaxed access.
    Rmb,
    /// `smp_wmb()`, which precedes a relaxed access.
    Wmb,
}

impl Weaker {
    fn order(self) -> Order {
        match self {
            Self::Relaxed | Self::Rmb | Self::Wmb => Order::Relaxed,
            Self::Acquire => Order::Acquire,
            Self::Release => Order::Release,
            Self::AcqRel => Order::AcqRel,
            Self::Full => Order::Full,
        }
    }

    fn fence(self) -> Option<Fence> {
        match self {
            Self::Rmb => Some(Fence::Rmb),
            Self::Wmb => Some(Fence::Wmb),
            _ => None,
        }
    }
}

/// What `KSLOTS_CHECK_WEAKEN` holds, as JSON.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Weakening {
    #[serde(flatten)]
    barrier: Barrier,
    to: Weaker,
}

impl Weakening {
    pub(crate) fn from_env() -> Result<Option<Self>, String> {
        let Ok(text) = std::env::var("KSLOTS_CHECK_WEAKEN") else {
            return Ok(None);
        };
        let refusal = |cause: String| format!("KSLOTS_CHECK_WEAKEN: {cause}");
        let weakening: Self =
            serde_json::from_str(&text).map_err(|error| refusal(error.to_string()))?;
        let is_one_way = matches!(
            weakening.to,
            Weaker::Acquire | Weaker::Release | Weaker::AcqRel
        );
        if weakening.is_in_c() && weakening.barrier.fence.is_some() && is_one_way {
            let order = weakening.to.order();
            return Err(refusal(format!("the kernel has no {order} fence")));
        }
        Ok(Some(weakening))
    }

    /// Whether it is of the C, and so cannot change what the Rust does.
    pub(crate) fn is_in_c(&self) -> bool {
        !self.barrier.file.ends_with(".rs")
    }
}

#[derive(Default)]
pub(crate) struct Barriers {
    pub(crate) weakening: Option<Weakening>,
    passed: Vec<(u32, Order, Option<Fence>, &'static str)>,
}

impl Barriers {
    /// Notes an access. Returns the order to give it, and any fence to put beside it.
    pub(crate) fn pass_access(&mut self, site: Site, order: Order) -> (Order, Option<Fence>) {
        let weaker = self.pass(site, order, None);
        weaker.map_or((order, None), |to| (to.order(), to.fence()))
    }

    /// Notes a fence, and returns the one to make.
    pub(crate) fn pass_fence(&mut self, site: Site, fence: Fence) -> Option<Fence> {
        let weaker = self.pass(site, fence.order(), Some(fence));
        weaker.map_or(Some(fence), |to| to.fence().or(Fence::of(to.order())))
    }

    fn pass(&mut self, site: Site, order: Order, fence: Option<Fence>) -> Option<Weaker> {
        let (Site::Line(file, line), true) = (site, order.promises() != 0) else {
            return None;
        };
        if !self.passed.contains(&(line, order, fence, file)) {
            self.passed.push((line, order, fence, file));
        }
        let Weakening { barrier, to } = self.weakening.as_ref()?;
        let is_same = (barrier.line, barrier.order, barrier.fence) == (line, order, fence);
        (is_same && file.ends_with(&barrier.file)).then_some(*to)
    }

    pub(crate) fn passed(&self) -> Vec<Barrier> {
        let barrier = |&(line, order, fence, file): &(_, _, _, &str)| Barrier {
            file: file.into(),
            line,
            order,
            fence,
        };
        self.passed.iter().map(barrier).collect()
    }
}
