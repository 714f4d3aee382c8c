//! The weaker forms of each barrier, by the names that `KSLOTS_CHECK_WEAKEN` has for them.

use super::Barrier;

/// Each form that is one step weaker under the barrier's memory model. `relaxed` is a relaxed
/// access, or no fence. Of an access, `wmb` and `rmb` are a relaxed one beside that fence.
pub fn weaker(barrier: &Barrier) -> &'static [&'static str] {
    let is_c = !barrier.file.ends_with(".rs");
    match (barrier.order.as_str(), barrier.fence.as_deref()) {
        ("heavy", _) => &["full"],
        // To LKMM, `rcu_dereference()` is `READ_ONCE()` already.
        ("dependent", _) => &[],
        ("acquire", None) if is_c => &["rmb", "relaxed"],
        ("release", None) if is_c => &["wmb", "relaxed"],
        ("full", None) if is_c => &["acquire", "release"],
        (_, Some("full")) if is_c => &["rmb", "wmb"],
        (_, Some(_)) if is_c => &["relaxed"],
        ("acq-rel", _) => &["acquire", "release"],
        ("full", _) => &["acq-rel"],
        _ => &["relaxed"],
    }
}

/// Such as "release to wmb", or "rmb fence to none".
pub fn describe(barrier: &Barrier, to: &str) -> String {
    match (&barrier.fence, to) {
        (Some(fence), "relaxed") => format!("{fence} fence to none"),
        (Some(fence), _) => format!("{fence} fence to {to}"),
        (None, _) => format!("{} to {to}", barrier.order),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_has_the_weakenings_of_its_own_memory_model() {
        let of = |file: &str, order: &str, fence: Option<&str>| {
            weaker(&Barrier {
                file: file.into(),
                line: 1,
                order: order.into(),
                fence: fence.map(String::from),
            })
        };
        assert_eq!(of("a.rs", "release", None), ["relaxed"]);
        assert_eq!(of("a.h", "release", None), ["wmb", "relaxed"]);
        assert_eq!(of("a.h", "release", Some("wmb")), ["relaxed"]);
        assert_eq!(of("a.rs", "full", Some("full")), ["acq-rel"]);
        assert_eq!(of("a.h", "full", Some("full")), ["rmb", "wmb"]);
        assert_eq!(of("a.h", "full", Some("after-atomic")), ["relaxed"]);
        assert_eq!(of("a.h", "full", None), ["acquire", "release"]);
    }
}
