//! Functions and variables that are declared and not defined. Each has an address at which there
//! is no memory, so that only a model that uses one is refused.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use crate::data::{FailureKind, Site};
use crate::state::{fail, with};

/// No process has memory this high.
const FIRST: usize = 0x7e << 56;
/// Room for any offset into an array.
const APART: usize = 1 << 32;

type Explanation = LazyLock<String, Box<dyn FnOnce() -> String + Send>>;

static ALL: Mutex<Vec<Arc<Explanation>>> = Mutex::new(Vec::new());

/// A new address. `explain` runs only if that is used.
pub(crate) fn place(explain: impl FnOnce() -> String + Send + 'static) -> usize {
    let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
    all.push(Arc::new(LazyLock::new(Box::new(explain))));
    FIRST + (all.len() - 1) * APART
}

/// Returns unless `address` is in something undefined.
#[inline]
pub(super) fn check(address: usize, site: Site) {
    if address >= FIRST {
        let all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        let explanation = all.get((address - FIRST) / APART).cloned();
        drop(all);
        if let Some(explanation) = explanation {
            let message = format!("{} uses at {site} {}", with(|x| x.who()), **explanation);
            fail(FailureKind::Build, message);
        }
    }
}
