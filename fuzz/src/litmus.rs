//! The checker's litmus tests: any text is answered or refused at one of its lines, and a byte
//! order mark and CRLF change neither.

use kslots_check::litmus::Test;

use crate::dice::Dice;

const STATEMENTS: [&str; 16] = [
    "WRITE_ONCE(*x, r0 + 1);",
    "r0 = READ_ONCE(*y);",
    "r0 = smp_load_acquire(x);",
    "smp_store_release(y, x);",
    "*y = r0;",
    "r0 = *x;",
    "r0 = *(int *)r0;",
    "r0 = cmpxchg(x, r0, 2);",
    "atomic_add(r0, y);",
    "if (r0 == 1) r0 = 2; else smp_mb();",
    "if (r0) { WRITE_ONCE(*y, 1); }",
    "spin_lock(l);",
    "spin_unlock(l);",
    "rcu_read_lock(); r0 = *y; rcu_read_unlock();",
    "synchronize_rcu();",
    "srcu_read_unlock(l, srcu_read_lock(l));",
];

const CLAUSES: [&str; 4] = [
    r"exists (0:r0=1 /\ ~x=y)",
    r"locations [x; 0:r0] filter (y=0) forall (x=1 \/ [y]!=2)",
    "~exists (l=0)",
    "",
];

const WORDS: [&str; 16] = [
    "(*",
    "*)",
    "/*",
    "*/",
    "//",
    "\n",
    "if (",
    "else ",
    "int ",
    "P1(",
    "xchg(",
    "r0",
    "0:",
    "\\/",
    "4294967295",
    "é",
];

fn answer(text: &str) -> Result<String, String> {
    let run = |test: Test| {
        let outcome = test.run(300)?;
        Ok(format!("{outcome}{}", outcome.graph().unwrap_or("")))
    };
    text.parse().and_then(run).map_err(|error| {
        let lines = 1..=text.split('\n').count();
        assert!(
            error.line().is_none_or(|line| lines.contains(&line)),
            "{error}\n{text}"
        );
        error.to_string()
    })
}

/// Makes a test from the input, and may splice any text into it.
pub fn play(bytes: &[u8]) {
    let dice = Dice::new(bytes);
    let mut text = format!(
        "C t\n{{ {} }}\n",
        dice.pick(&["", "x=y;", "int y = 1; 0:r0=x"])
    );
    for thread in 0..=dice.below(3) {
        text += &format!("P{thread}(int *x, int *y, spinlock_t *l)\n{{\n\tint r0;\n");
        for _ in 0..dice.below(5) {
            text += &format!("\t{}\n", dice.pick(&STATEMENTS));
        }
        text += "}\n";
    }
    text += dice.pick(&CLAUSES);
    assert!(text.parse::<Test>().is_ok(), "{text}");
    if dice.rarely(2) {
        let start = (dice.below(256) << 8 | dice.below(256)) % (text.len() + 1);
        let end = text.len().min(start + dice.below(16));
        text.replace_range(start..end, &dice.text(dice.below(40), &WORDS));
    }
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(answer(&saved), answer(&text), "{text}");
}
