//! `cargo xtask profile`'s reading of the kernel's own accounts: true figures, or an error.

#[allow(dead_code, reason = "xtask uses the rest")]
#[path = "../../xtask/src/profile/accounts.rs"]
mod accounts;

use crate::dice::Dice;
use accounts::{Activity, TaskAccount};

const WORDS: [&str; 10] = [
    "\n",
    "\nversion ",
    "\nversion 16\n",
    "\nctxt ",
    "\ndomain0 f",
    "\n12.50 40.00\n",
    " 7",
    " 1 2 3 4 5 6 7 8",
    "18446744073709551615",
    "é",
];

/// Makes a snapshot of the input's first bytes, and reads the rest as one.
pub fn play(bytes: &[u8]) {
    let dice = Dice::new(bytes);
    figures_are_summed(&dice);

    let text = dice.text(dice.pick(&[usize::MAX, 4, 12]), &WORDS);
    if let Ok(found) = Activity::since_boot(&text) {
        let is_known = |line| matches!(line, "version 15" | "version 16");
        assert!(text.lines().any(is_known), "{text}");
        let balances = [found.idle_balances, found.periodic_balances];
        for figure in [[found.seconds, found.switches], balances].concat() {
            assert!((0.0..f64::INFINITY).contains(&figure), "{text}");
        }
    }
    for line in text.lines() {
        let numbers: Result<Vec<u64>, _> = line.split(' ').map(str::parse).collect();
        let four = numbers.ok().filter(|numbers| numbers.len() == 4);
        let task = TaskAccount::parse(line).map(|it| [it.pid, it.waited_ns, it.waits]);
        assert_eq!(task.ok(), four.map(|it| [it[0], it[2], it[3]]), "{line}");
    }
}

fn figures_are_summed(dice: &Dice) {
    let (mut text, mut idle, mut periodic) = (String::from("version 16\n"), 0, 0);
    for domain in 0..dice.below(4) {
        // Idle, busy and newly idle: each has its count of balances, and seven more figures.
        let counts = [(); 3].map(|()| dice.below(256));
        let figures = counts.map(|count| format!(" {count}{}", " 999".repeat(7)));
        text += &format!("cpu0 9 9\ndomain{domain} f{}\n", figures.concat());
        periodic += counts[0] + counts[1];
        idle += counts[2];
    }
    let found = Activity::since_boot(&(text + "12.50 40.00\nctxt 77\n")).unwrap();
    assert_eq!((found.seconds, found.switches), (12.5, 77.0));
    assert_eq!(found.idle_balances, idle as f64);
    assert_eq!(found.periodic_balances, periodic as f64);
}
