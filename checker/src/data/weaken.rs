//! The barriers that a model passes, and the weakening of one for mutation testing.

use serde::{Deserialize, Serialize};

use super::order::Order;
use super::site::Site;

/// An ordering stronger than relaxed, at a line of source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Barrier {
    pub(crate) file: String,
    pub(crate) line: u32,
    pub(crate) order: Order,
}

/// What `KSLOTS_CHECK_WEAKEN` holds, as JSON. A fence weakened to relaxed is left out.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Weakening {
    #[serde(flatten)]
    barrier: Barrier,
    to: Order,
}

impl Weakening {
    pub(crate) fn from_env() -> Result<Option<Self>, String> {
        let Ok(text) = std::env::var("KSLOTS_CHECK_WEAKEN") else {
            return Ok(None);
        };
        serde_json::from_str(&text).map_err(|error| format!("KSLOTS_CHECK_WEAKEN: {error}"))
    }

    /// Whether it is of the C, and so cannot change what the Rust does.
    pub(crate) fn is_in_c(&self) -> bool {
        !self.barrier.file.ends_with(".rs")
    }
}

#[derive(Default)]
pub(crate) struct Barriers {
    pub(crate) weakening: Option<Weakening>,
    passed: Vec<(&'static str, u32, Order)>,
}

impl Barriers {
    /// Notes the barrier, and returns the order to give it.
    pub(crate) fn pass(&mut self, site: Site, order: Order) -> Order {
        let (Site::Line(file, line), true) = (site, order.promises() != 0) else {
            return order;
        };
        if !self
            .passed
            .iter()
            .any(|&(f, l, o)| l == line && o == order && f == file)
        {
            self.passed.push((file, line, order));
        }
        match &self.weakening {
            Some(Weakening { barrier: b, to })
                if b.line == line && b.order == order && file.ends_with(&b.file) =>
            {
                *to
            }
            _ => order,
        }
    }

    pub(crate) fn passed(&self) -> Vec<Barrier> {
        let barrier = |&(file, line, order): &(&str, _, _)| Barrier {
            file: file.into(),
            line,
            order,
        };
        self.passed.iter().map(barrier).collect()
    }
}
