//! `cargo xtask kernel`'s reading of a guest's console: no log passes without its evidence.

#[path = "../../xtask/src/kernel/kcsan.rs"]
mod kcsan;
#[path = "../../xtask/src/integrated/kunit.rs"]
mod kunit;
#[allow(dead_code, reason = "xtask uses the rest")]
#[path = "../../xtask/src/kernel/verdict.rs"]
pub(crate) mod verdict;

use crate::dice::Dice;
use verdict::{EXIT, guest, ktap};

const RACE: &str = "BUG: KCSAN: ";
const RACE_END: &str = "Reported by Kernel Concurrency Sanitizer";
const OUR_ACCESS: &str = " bytes by task 1:\n step+0x1/0x9 [kslots]\n";

const WORDS: [&str; 24] = [
    RACE,
    RACE_END,
    OUR_ACCESS,
    " bytes by ",
    "\n tick+0x1/0x9\n",
    "\n memcpy+0x1/0x9\n",
    "\n    # Subtest: hw_breakpoint\n",
    "\n    ok 1 case",
    "\n    not ok 1 case",
    "int3: 0000",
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
        // Whatever surrounds it, a race of ours is never excused.
        let raced = format!("{log}\n{RACE}{OUR_ACCESS}{RACE_END}\n{log}");
        let (kept, excused) = kcsan::without_linuxs_races(&raced);
        assert!(kept.contains(&format!("{RACE}{OUR_ACCESS}")), "{log}");
        assert_eq!(kept.len() + excused * RACE.len(), raced.len(), "{log}");
        // An earlier complaint never earns another boot.
        let oops = format!("UBSAN: shift\n{log}\nint3: 0000\n");
        assert!(!verdict::hit_stale_breakpoint(&oops), "{log}");
        assert!(!verdict::hit_stale_breakpoint_at_a_probe(&oops), "{log}");
        // A KUnit case that only the grafted kernel fails is never forgiven.
        let suites = |last| {
            let cases = ["kprobes_test\n1..1\n    ok", last];
            let [first, last] = cases.map(|case| format!("\n    # Subtest: {case} 1 last\n"));
            kunit::cases(&format!("{log}{first}{last}"))
        };
        let results = ["ok", "not ok"].map(|result| format!("hw_breakpoint\n1..1\n    {result}"));
        if let [Ok(stock), Ok(grafted)] = results.each_ref().map(|last| suites(last)) {
            assert!(kunit::compare(&stock, &grafted).is_err() || log.contains(verdict::START));
        }
        let failed = format!("{log}\n[    2.0]   not ok 1 last");
        assert!(
            guest(&failed, None).is_err() && ktap(&failed).is_err(),
            "{log}"
        );
    }
}
