//! `cargo xtask kernel`'s reading of a guest's console: no log passes without its evidence.

#[allow(dead_code, reason = "xtask uses the rest")]
#[path = "../../xtask/src/kernel/verdict.rs"]
mod verdict;

use crate::dice::Dice;
use verdict::{EXIT, guest, ktap};

const WORDS: [&str; 14] = [
    "\n",
    "\n1..",
    "\n1..1\n",
    "\n1..2\n",
    "\nok 1 name",
    "\nnot ok ",
    " # SKIP",
    "[    1.5]",
    EXIT,
    "0 tainted ",
    "12288\n",
    "BUG: ",
    "WARNING: ",
    "é",
];

/// Reads the input as a log: alone, and inside one that passes.
pub fn play(bytes: &[u8]) {
    let dice = Dice::new(bytes);
    let text = dice.text(dice.pick(&[usize::MAX, 4, 12]), &WORDS);
    for log in [
        format!("1..1\nok 1 first\n{text}\n{EXIT}0 tainted 0\n"),
        text,
    ] {
        if guest(&log, None).is_ok() {
            assert!(
                log.contains(&format!("{EXIT}0 tainted ")) && !log.contains("BUG: "),
                "{log}"
            );
        }
        if let Ok(tally) = ktap(&log) {
            let results = tally.passed + tally.skipped.len();
            assert!((1..=log.matches("ok ").count()).contains(&results), "{log}");
            assert!(ktap(&format!("{log}\n1..2\nok 1 more")).is_err(), "{log}");
        }
        let failed = format!("{log}\n[    2.0]   not ok 1 last");
        assert!(
            guest(&failed, None).is_err() && ktap(&failed).is_err(),
            "{log}"
        );
    }
}
