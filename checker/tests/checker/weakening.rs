//! `KSLOTS_CHECK_WEAKEN` on C: each weaker form orders just what the kernel's does.

use std::process::Command;

use serde_json::json;

/// An access's ordering, or a fence's strength and name.
type Barrier = (&'static str, Option<&'static str>);

const ACQUIRE: Barrier = ("acquire", None);
const RELEASE: Barrier = ("release", None);
const ORDERED: Barrier = ("full", None);
const MB: Barrier = ("full", Some("full"));

/// The exit status for two threads, with the barrier in the first weakened.
fn status((order, fence): Barrier, to: &str, [first, second, forbidden]: [&str; 3]) -> i32 {
    let directory = tempfile::tempdir().unwrap();
    let text = format!(
        "#include <linux/atomic.h>\n#include <kslots/check.h>\nstatic int x, y, r, s;
        KS_THREAD(first, 0) {{ {first} }}
        KS_THREAD(second, 1) {{ {second} }}
        KS_FINALLY() {{ ks_assert(!({forbidden})); }}"
    );
    std::fs::write(directory.path().join("model.c"), text).unwrap();
    let weakening = json!({"file": "model.c", "line": 4, "order": order, "fence": fence, "to": to});
    let output = Command::new(env!("CARGO_BIN_EXE_kslots-check"))
        .current_dir(&directory)
        .env("KSLOTS_CHECK_WEAKEN", weakening.to_string())
        .arg("model.c")
        .output();
    output.unwrap().status.code().unwrap()
}

/// A model that needs `first` to write `x` before `y`.
fn two_stores(first: &str) -> [&str; 3] {
    let second = "r = smp_load_acquire(&y); s = READ_ONCE(x);";
    [first, second, "r && !s"]
}

/// A model that needs `first` to read `x`, into `r`, before `y`, into `s`.
fn two_loads(first: &str) -> [&str; 3] {
    let second = "WRITE_ONCE(y, 1); smp_store_release(&x, 1);";
    [first, second, "r && !s"]
}

/// A model that needs `first` to read `x`, into `r`, before it writes `y`.
fn load_then_store(first: &str) -> [&str; 3] {
    let second = "s = READ_ONCE(y); smp_store_release(&x, 1);";
    [first, second, "r && s"]
}

#[test]
fn a_release_that_becomes_a_write_barrier_orders_stores_alone() {
    let stores = two_stores("WRITE_ONCE(x, 1); smp_store_release(&y, 1);");
    assert_eq!(status(RELEASE, "wmb", stores), 0);
    assert_eq!(status(RELEASE, "relaxed", stores), 1);
    let load = load_then_store("r = READ_ONCE(x); smp_store_release(&y, 1);");
    assert_eq!(status(RELEASE, "release", load), 0);
    assert_eq!(status(RELEASE, "wmb", load), 1);
}

#[test]
fn an_acquire_that_becomes_a_read_barrier_orders_loads_alone() {
    let loads = two_loads("r = smp_load_acquire(&x); s = READ_ONCE(y);");
    assert_eq!(status(ACQUIRE, "rmb", loads), 0);
    assert_eq!(status(ACQUIRE, "relaxed", loads), 1);
    let store = load_then_store("r = smp_load_acquire(&x); WRITE_ONCE(y, 1);");
    assert_eq!(status(ACQUIRE, "acquire", store), 0);
    assert_eq!(status(ACQUIRE, "rmb", store), 1);
}

#[test]
fn a_fully_ordered_update_keeps_one_half() {
    let stores = two_stores("WRITE_ONCE(x, 1); xchg(&y, 1);");
    assert_eq!(status(ORDERED, "release", stores), 0);
    assert_eq!(status(ORDERED, "acquire", stores), 1);
    let loads = two_loads("r = xchg(&x, 2); s = READ_ONCE(y);");
    assert_eq!(status(ORDERED, "acquire", loads), 0);
    assert_eq!(status(ORDERED, "release", loads), 1);
}

#[test]
fn a_full_fence_becomes_one_of_the_kernels_weaker_ones() {
    let stores = two_stores("WRITE_ONCE(x, 1); smp_mb(); WRITE_ONCE(y, 1);");
    assert_eq!(status(MB, "wmb", stores), 0);
    assert_eq!(status(MB, "rmb", stores), 1);
    let loads = two_loads("r = READ_ONCE(x); smp_mb(); s = READ_ONCE(y);");
    assert_eq!(status(MB, "rmb", loads), 0);
    assert_eq!(status(MB, "wmb", loads), 1);
    assert_eq!(status(MB, "acquire", loads), 2);
}

#[test]
fn a_fence_is_left_out_and_its_neighbour_on_the_line_is_not() {
    let fence = ("full", Some("before-atomic"));
    let relaxed = two_stores("WRITE_ONCE(x, 1); smp_mb__before_atomic(); xchg_relaxed(&y, 1);");
    assert_eq!(status(ORDERED, "relaxed", relaxed), 0);
    assert_eq!(status(fence, "relaxed", relaxed), 1);
    let ordered = two_stores("WRITE_ONCE(x, 1); smp_mb__before_atomic(); xchg(&y, 1);");
    assert_eq!(status(fence, "relaxed", ordered), 0);
}
