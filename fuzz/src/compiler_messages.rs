//! The checker's summary of a C compiler's messages: one line, which invents and drops no name.

#[path = "../../checker/src/c/diagnose.rs"]
mod diagnose;

use crate::dice::Dice;
use diagnose::diagnose;

const WORDS: [&str; 12] = [
    "\n",
    "a.c:1:2: error: ",
    "fatal error: ",
    "implicit declaration of function ",
    "undefined reference to ",
    "undefined symbol: ",
    "unknown type name ",
    "__tsan_atomic",
    ".h",
    "'",
    "‘",
    "é",
];

/// Reads the input as messages.
pub fn play(bytes: &[u8]) {
    let messages = Dice::new(bytes).text(usize::MAX, &WORDS);
    let summary = diagnose(&messages);
    assert!(!summary.contains('\n'), "{summary:?}");
    if !messages.contains('`') {
        let mut names = summary.split('`').skip(1).step_by(2);
        assert!(names.all(|name| messages.contains(name)), "{summary}");
    }
    for last in [
        "undefined reference to `last'",
        "fatal error: 'last.h' file not found",
    ] {
        let summary = diagnose(&format!("{messages}\n{last}"));
        assert!(
            summary.contains("`last`") || summary.contains("`last.h`"),
            "{summary}"
        );
    }
}
