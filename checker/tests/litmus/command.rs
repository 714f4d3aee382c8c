//! `kslots-check FILE.litmus`.

use std::fs;
use std::process::Command;

use crate::{answer, text};

struct Run {
    status: i32,
    output: String,
    errors: String,
    graph: Option<String>,
}

/// Runs with no compiler to be found.
fn run(test: &str, arguments: &[&str]) -> Run {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("t.litmus"), test).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_kslots-check"))
        .current_dir(&directory)
        .env("PATH", "")
        .arg("t.litmus")
        .args(arguments)
        .output()
        .unwrap();
    Run {
        status: output.status.code().unwrap(),
        output: String::from_utf8(output.stdout).unwrap(),
        errors: String::from_utf8(output.stderr).unwrap(),
        graph: fs::read_to_string(directory.path().join("t.dot")).ok(),
    }
}

fn message_passing(condition: &str) -> String {
    let writer = "WRITE_ONCE(*x, 1);\nWRITE_ONCE(*y, 1);";
    let reader = "r0 = READ_ONCE(*y);\nr1 = READ_ONCE(*x);";
    text("", &[writer, reader], condition)
}

#[test]
fn any_answer_is_a_success_and_none_is_status_2() {
    let test = message_passing("forall (1:r0=0)");
    let answered = run(&test, &[]);
    assert_eq!(
        (answered.status, answered.output),
        (0, answer(&test) + "\n")
    );
    for (failed, message) in [
        (run(&test, &["--limit=2"]), "no verdict: the limit of 2"),
        (
            run(&test, &["--bound=1"]),
            "-I, -D and --bound do not apply",
        ),
        (
            run(&test.replace("*y);", "*y)"), &[]),
            "line 5: expected `;`",
        ),
    ] {
        assert_eq!((failed.status, &*failed.output), (2, ""));
        let errors = failed.errors;
        assert!(
            errors.starts_with(&format!("t.litmus: {message}")),
            "{errors}"
        );
    }
}

#[test]
fn the_graph_is_of_a_witness() {
    let draw = |condition| run(&message_passing(condition), &["--graph=t.dot"]);
    let witness = draw(r"exists (1:r0=1 /\ 1:r1=0)").graph.unwrap();
    assert!(
        witness.starts_with("digraph") && witness.contains("line 6"),
        "{witness}"
    );
    assert_eq!(draw(r"forall (1:r0=0 \/ 1:r1=1)").graph.unwrap(), witness);
    assert_ne!(draw(r"exists (1:r0=1 /\ 1:r1=1)").graph.unwrap(), witness);
    let none = draw("exists (1:r0=2)");
    assert!(none.graph.is_none() && none.errors.contains("no graph"));
}

#[test]
fn an_execution_that_follows_a_null_pointer_is_left_out_with_a_warning() {
    let bodies = [
        "WRITE_ONCE(*p, x);",
        "r0 = READ_ONCE(*p); r1 = READ_ONCE(*r0);",
    ];
    let Run { output, errors, .. } = run(&text("", &bodies, "locations [1:r0]"), &[]);
    assert!(output.contains("States 1\n1:r0=x;\n"), "{output}");
    assert!(
        errors.starts_with("t.litmus: warning: line 4: "),
        "{errors}"
    );
}
