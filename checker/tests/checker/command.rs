//! The installed command, run from a directory of its own.

use std::process::Command;

const LOST_UPDATE: &str = "#include <linux/atomic.h>\n#include <kslots/check.h>\n#include <bump.h>
    static int count;
    KS_THREAD(a, 0) { BUMP(count); }
    KS_THREAD(b, 1) { BUMP(count); }
    KS_FINALLY() { ks_assert(count == TOTAL); }";

/// The exit status, and all that it printed.
pub fn run(text: &str, arguments: &[&str], environment: &[(&str, &str)]) -> (i32, String) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::create_dir(directory.path().join("my headers")).unwrap();
    std::fs::write(
        directory.path().join("my headers/bump.h"),
        "#define BUMP(x) WRITE_ONCE(x, READ_ONCE(x) + 1)\nstatic void bump(int *x) { ++*x; }\n",
    )
    .unwrap();
    std::fs::write(directory.path().join("-my $(model).c"), text).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_kslots-check"))
        .current_dir(&directory)
        .envs(environment.iter().copied())
        .args(["-I", "my headers"])
        .args(arguments)
        .args(["--", "-my $(model).c"])
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[track_caller]
pub fn expect((status, text): (i32, String), wanted: i32, part: &str) -> String {
    assert!(
        status == wanted && text.contains(part),
        "status {status}:\n{text}"
    );
    text
}

#[test]
fn the_status_tells_a_pass_from_a_bug_from_no_verdict() {
    let correct = LOST_UPDATE.replace("count == TOTAL", "count > 0");
    expect(
        run(&correct, &[], &[]),
        0,
        "; exhaustive under the Linux kernel memory model",
    );
    expect(
        run(&correct, &["--bound", "1"], &[]),
        0,
        "bounded to 1 departure under the Linux kernel memory model",
    );
    expect(
        run(&correct, &["--limit", "2"], &[]),
        2,
        "cut short after 2 executions",
    );
    expect(run(LOST_UPDATE, &[], &[]), 2, "TOTAL");
    expect(
        run(&correct, &[], &[("CLANG", "no-such-compiler")]),
        2,
        "cannot run the C compiler `no-such-compiler`",
    );
    let bare = [("PATH", "/no/such/directory"), ("CLANG", ""), ("CC", "gcc")];
    expect(run(&correct, &[], &bare), 2, "apt install clang");
}

#[test]
fn the_printed_token_replays_the_failure() {
    let first = expect(
        run(LOST_UPDATE, &["-DTOTAL=2"], &[]),
        1,
        "count == TOTAL is false",
    );
    let token = first.trim_end().rsplit('=').next().unwrap();
    assert_eq!(
        run(
            LOST_UPDATE,
            &["-DTOTAL=2"],
            &[("KSLOTS_CHECK_REPLAY", token)]
        ),
        (1, first.clone())
    );
}

#[test]
fn a_file_from_a_windows_editor_is_read() {
    let text = format!("\u{feff}{}", LOST_UPDATE.replace('\n', "\r\n"));
    expect(run(&text, &["-DTOTAL=2"], &[]), 1, "model).c:7");
}

#[test]
fn a_crash_has_no_verdict() {
    let text = "#include <kslots/check.h>\nint raise(int);\nKS_THREAD(t, 0) { raise(4); }";
    expect(
        run(text, &[], &[]),
        2,
        "no verdict: the checker ended early",
    );
}

#[test]
fn a_check_that_is_killed_has_no_verdict() {
    let text = "#include <kslots/check.h>\nint raise(int);\nKS_THREAD(t, 0) { raise(9); }";
    expect(run(text, &[], &[]), 2, "no verdict");
}

#[test]
fn a_failure_is_drawn_for_graphviz() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("lost.dot");
    let arguments = ["-DTOTAL=2", "--graph", file.to_str().unwrap()];
    expect(run(LOST_UPDATE, &arguments, &[]), 1, "(initial");
    let graph = std::fs::read_to_string(&file).unwrap();
    assert!(
        graph.starts_with("digraph") && graph.contains("count"),
        "{graph}"
    );

    let arguments = ["-DTOTAL=2", "--graph", "no/such/directory"];
    expect(run(LOST_UPDATE, &arguments, &[]), 1, "cannot write no/such");
}
