//! A test that has no answer is refused, with the cause.

use crate::{text, try_answer};

#[track_caller]
fn expect(text: &str, start: &str) {
    let error = try_answer(text).unwrap_err().to_string();
    assert!(error.starts_with(start), "{error}");
}

#[test]
fn an_error_in_a_thread_names_its_line() {
    for (code, message) in [
        ("smp_mb()\n\nsmp_mb();", "expected `;`, found `smp_mb`"),
        ("smp_bm();", "`smp_bm()` is not a primitive"),
        (
            "atomic_inc_acquire(x);",
            "`atomic_inc_acquire()` is not a primitive",
        ),
        ("r0 = atomic_inc(x);", "`atomic_inc()` returns nothing"),
        ("WRITE_ONCE(x, 1);", "expected a location"),
        ("WRITE_ONCE(*x);", "expected `,`, found `)`"),
        (
            "WRITE_ONCE(*w, 1);",
            "`w` is neither a parameter nor a register",
        ),
        ("r0 = 4294967296;", "expected a number of at most 32 bits"),
        ("r0 = 1 && 2;", "`&&` is not supported"),
        ("while (READ_ONCE(*x));", "`while` is not supported"),
        ("r0 = READ_ONCE(*x) - READ_ONCE(*x);", "C leaves the order"),
        ("r0 = xchg(x, 1) - READ_ONCE(*y);", "C leaves the order"),
        ("r0 = 1 / READ_ONCE(*x);", "this can divide by zero"),
        ("/* open", "this comment never ends"),
    ] {
        let body = format!("/* one\ntwo */\n{code}\n");
        expect(&text("", &[&body], ""), &format!("line 5: {message}"));
    }
}

#[test]
fn an_error_elsewhere_names_its_line() {
    expect("", "line 1: expected `C` and the test's name");
    expect(
        "\nAArch64 t\n{}",
        "line 2: expected `C` and the test's name",
    );
    expect("C t\nP0(int *x) {}", "line 2: expected the initial state");
    expect(
        "C t\n{}\nP1(int *x) {}",
        "line 3: expected `P0`, found `P1`",
    );
    expect(
        "C t\n{}\nP0(int *x) {\n",
        "line 3: expected `}`, found the end",
    );
    expect(
        &text("int a[2];", &[""], ""),
        "line 2: arrays are not supported",
    );
    expect(&text("1:r0=1;", &[""], ""), "line 2: there is no thread P1");
    expect(
        &text("", &[""], "exists (1:r0=1)"),
        "line 4: there is no thread P1",
    );
    expect(
        &text("", &[""], "exists (x=1) y=1"),
        "line 4: expected the end",
    );
}

#[test]
fn each_size_has_a_limit() {
    let thread = |body: String| text("", &[&body], "");
    let names = String::from_iter((0..1025).map(|number| format!("v{number};")));
    expect(
        &" ".repeat((1 << 20) + 1),
        "a litmus test has at most 1 MiB",
    );
    expect(
        &text("", &[""; 65], ""),
        "line 67: a test has at most 64 threads",
    );
    expect(
        &text(&names, &[""], ""),
        "line 2: a test has at most 1024 locations",
    );
    expect(
        &thread("*x = 1;".repeat(129)),
        "line 3: a thread has at most 128 accesses",
    );
    expect(
        &thread("smp_mb();".repeat(2049)),
        "line 3: a thread has at most 2048 steps",
    );
    for opener in ["{", "(", "*", "if (1)"] {
        expect(
            &thread(opener.repeat(100_000)),
            "line 3: this nests more than 100 deep",
        );
    }
    let negations = format!("exists {}", "~".repeat(100_000));
    expect(
        &text("", &[""], &negations),
        "line 4: this nests more than 100 deep",
    );
}
