//! `cargo xtask kernel --integrated`'s reading of Linux's C: a graft replaces only the code that it
//! was written for.

#[path = "../../xtask/src/integrated/edit.rs"]
mod edit;
#[path = "../../xtask/src/integrated/outline.rs"]
mod outline;

use crate::dice::Dice;
use edit::{Edit, apply};
use outline::Outline;

const WORDS: [&str; 16] = [
    "\n",
    "\n\n",
    "\\\n",
    "/*",
    "*/",
    "//",
    "\n#define a ",
    "\n#include <a.h>\n",
    "\nint a;\n",
    "\nint b = 1;\n",
    "\nvoid a(void)\n{\n",
    "\n\tlock();\n",
    "\n}\n",
    "\nstruct b {\n",
    "\nDEFINE_MUTEX(b);\n",
    "é",
];

const GLUE: &str = "\0glue";

/// Reads the input as a file, and as a string and a comment in one.
pub fn play(bytes: &[u8]) {
    let dice = Dice::new(bytes);
    let text = dice.text(dice.pick(&[usize::MAX, 4, 12]), &WORDS);
    edits_keep_to_their_lines(&text);
    strings_and_comments_hide_what_they_hold(&text);
}

fn edits_keep_to_their_lines(text: &str) {
    let file = Outline::new(text);
    let joined = |parts: &[&[&str]]| parts.concat().join("\n") + "\n";
    for [first, last] in [["a", "a"], ["a", "b"], ["struct b", "struct b"]] {
        let graft = |known| apply(text, &[Edit::Definitions([first, last], known, GLUE)]);
        let (Ok(from), Ok(to)) = (file.find(first), file.find(last)) else {
            assert!(graft(0).is_err(), "{text}");
            continue;
        };
        if from.start >= to.end {
            assert!(graft(0).is_err(), "{text}");
            continue;
        }
        let known = file.fingerprint(from.start..to.end);
        let expected = joined(&[&file.lines[..from.start], &[GLUE], &file.lines[to.end..]]);
        assert_eq!(graft(known).unwrap(), expected, "{text}");
        assert!(graft(!known).is_err(), "{text}");
    }
    let lines = file.lines.len();
    let count = |edits: &[Edit]| apply(text, edits).map(|new| new.matches('\n').count());
    let additions = [Edit::Include(GLUE), Edit::Append(GLUE)];
    assert_eq!(count(&additions).unwrap(), lines + 2, "{text}");
    let whole = Edit::File(file.fingerprint(0..lines), GLUE);
    assert_eq!(count(&[whole]).unwrap(), 1, "{text}");
    if let Ok(definition) = file.find("a") {
        let one_line = Edit::Lines("a", file.fingerprint(definition), &["lock"], GLUE);
        assert!(count(&[one_line]).ok().is_none_or(|new| new == lines));
    }
}

fn strings_and_comments_hide_what_they_hold(text: &str) {
    let function = |comment| format!("void a(void)\n{{\n\tputs({text:?}); /* {comment} */ }}\n");
    let commented = function(text.replace("*/", "* /"));
    let end = commented.lines().count();
    let source = commented + "int b;\n";
    let file = Outline::new(&source);
    assert_eq!(file.find("a").unwrap(), 0..end, "{source}");
    assert_eq!(file.find("b").unwrap(), end..end + 1, "{source}");
    let plain = Outline::new(&function(String::new())).fingerprint(0..3);
    assert_eq!(file.fingerprint(0..end), plain, "{source}");
    let grafted = apply(&source, &[Edit::Lines("a", plain, &["void"], GLUE)]);
    if !format!("{text:?}").contains("void") {
        let rest: Vec<_> = source.lines().skip(1).collect();
        assert_eq!(grafted.unwrap(), format!("{GLUE}\n{}\n", rest.join("\n")));
    }
}
