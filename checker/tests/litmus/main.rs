//! Litmus tests. `cargo xtask litmus` compares many more with herd7.

mod command;
mod errors;
mod format;
mod verdicts;

use kslots_check::litmus::{Error, Test};

/// A test with a thread for each body. Each line of the result has one part.
fn text(initial: &str, bodies: &[&str], clauses: &str) -> String {
    let parameters = "int *x, int *y, int *z, int **p, spinlock_t *l, struct srcu_struct *s";
    let mut text = format!("C t\n{{ {initial} }}\n");
    for (number, body) in bodies.iter().enumerate() {
        text += &format!("P{number}({parameters}) {{ {body} }}\n");
    }
    text + clauses
}

fn try_answer(text: &str) -> Result<String, Error> {
    Ok(text.parse::<Test>()?.run(1_000_000)?.to_string())
}

#[track_caller]
fn answer(text: &str) -> String {
    try_answer(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[track_caller]
fn states(initial: &str, bodies: &[&str], clauses: &str) -> Vec<String> {
    let answer = answer(&text(initial, bodies, clauses));
    let states = answer.lines().filter(|line| line.ends_with(';'));
    states.map(String::from).collect()
}
