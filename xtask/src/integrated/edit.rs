//! Changes a file of Linux's by the names in it, and only if it is the code that we know.

use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::outline::Outline;

/// An edit that removes or rewrites code needs that code's fingerprint, in [`Dialect`].
pub enum Edit {
    /// Replaces the whole file with this text.
    File(&'static str),
    /// Replaces the definitions from one to another, and all between, with this
    /// file of glue, less its licence line. An empty one removes them.
    Definitions([&'static str; 2], &'static str),
    /// In one definition, replaces the lines that mention these names, one for each.
    Lines(&'static str, &'static [&'static str], &'static str),
    /// In one definition, removes the line that mentions a name, up to the next empty one.
    Paragraph(&'static str, &'static str),
    /// In one definition, replaces each first text with the second, throughout.
    Substitute(&'static str, &'static [[&'static str; 2]]),
    /// Adds lines after the one line that mentions all of these names.
    After(&'static [&'static str], &'static str),
    /// Replaces that line.
    Line(&'static [&'static str], &'static str),
    /// Adds lines after the includes.
    Include(&'static str),
}

/// How the edits fit one series of Linux.
#[derive(Clone, Copy)]
pub struct Dialect<'a> {
    /// Of the code that each edit was written for, by `PATH` or `PATH:FIRST_DEFINITION`.
    pub fingerprints: &'a [&'a [(&'a str, u32)]],
    /// Text in the glue, and what this series needs in its place.
    pub spellings: &'a [[&'a str; 2]],
}

/// The file after the edits, or an error with a line for each one that does not fit.
pub fn apply<'a>(
    path: &str,
    text: &str,
    edits: impl IntoIterator<Item = &'a Edit>,
    dialect: Dialect,
) -> Result<String> {
    let outline = Outline::new(text);
    let (mut splices, mut faults) = (Vec::new(), Vec::new());
    for edit in edits {
        match edit.splices(path, &outline, dialect) {
            Ok(more) => splices.extend(more),
            Err(fault) => faults.push(fault.to_string()),
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));

    splices.sort_by_key(|(lines, _)| lines.start);
    ensure!(
        splices.windows(2).all(|two| two[0].0.end <= two[1].0.start),
        "the definitions are in another order"
    );
    let mut lines = outline.lines;
    for (range, new) in splices.iter().rev() {
        lines.splice(range.clone(), new.lines());
    }
    Ok(lines.join("\n") + "\n")
}

impl Edit {
    fn splices(
        &self,
        path: &str,
        file: &Outline,
        dialect: Dialect,
    ) -> Result<Vec<(Range<usize>, String)>> {
        let check = |key: &str, lines: &Range<usize>| {
            let found = file.fingerprint(lines.clone());
            ensure!(
                dialect.fingerprints.concat().contains(&(key, found)),
                "the code has changed, and is now (\"{key}\", {found:#010x})"
            );
            Ok(())
        };
        let known = |first: &str, last: &str| {
            let lines = file.find(first)?.start..file.find(last)?.end;
            ensure!(!lines.is_empty(), "`{last}` comes before `{first}`");
            check(&format!("{path}:{first}"), &lines).map(|()| lines)
        };
        let spelt = |glue: &str| replaced(glue, dialect.spellings);
        let end = file.lines.len();
        Ok(match *self {
            Self::File(text) => {
                check(path, &(0..end))?;
                vec![(0..end, spelt(text))]
            }
            Self::Definitions([first, last], glue) => {
                let mut lines = known(first, last)?;
                if glue.is_empty() && file.lines.get(lines.end) == Some(&"") {
                    lines.end += 1;
                }
                let body = glue.split_once("\n\n").map_or(glue, |(_, body)| body);
                vec![(lines, spelt(body))]
            }
            Self::Lines(definition, names, mut text) => {
                let splices: Vec<_> = known(definition, definition)?
                    .filter(|line| names.iter().any(|name| file.mentions(*line, name)))
                    .map(|line| (line..line + 1, spelt(std::mem::take(&mut text))))
                    .collect();
                ensure!(
                    splices.len() == names.len(),
                    "`{definition}` does not have one line for each of {names:?}"
                );
                splices
            }
            Self::Paragraph(definition, name) => {
                let mut lines = known(definition, definition)?;
                let first = lines.find(|line| file.mentions(*line, name));
                let (Some(first), Some(last)) = (first, lines.find(|n| file.lines[*n].is_empty()))
                else {
                    bail!("`{definition}` has no paragraph with `{name}`");
                };
                vec![(first..last + 1, String::new())]
            }
            Self::Substitute(definition, pairs) => {
                let lines = known(definition, definition)?;
                let text = file.lines[lines.clone()].join("\n");
                vec![(lines, replaced(&text, pairs))]
            }
            Self::After(names, text) => {
                let next = only_line(file, names)? + 1;
                vec![(next..next, spelt(text))]
            }
            Self::Line(names, text) => {
                let line = only_line(file, names)?;
                vec![(line..line + 1, spelt(text))]
            }
            Self::Include(text) => {
                vec![(file.after_includes()..file.after_includes(), spelt(text))]
            }
        })
    }
}

fn replaced(text: &str, pairs: &[[&str; 2]]) -> String {
    let replace = |text: String, [from, to]: &[&str; 2]| text.replace(from, to);
    pairs.iter().fold(text.to_owned(), replace)
}

fn only_line(file: &Outline, names: &[&str]) -> Result<usize> {
    let has_all = |line: &usize| names.iter().all(|name| file.mentions(*line, name));
    match Vec::from_iter((0..file.lines.len()).filter(has_all))[..] {
        [line] => Ok(line),
        ref lines => bail!("{} lines mention {names:?}, not one", lines.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "#include <a.h>\n\n/* Old. */\nint a;\nint b;\n\nint c;\n\n\
                        void f(void)\n{\n\tlock();\n\tunlock(); /* lock */\n}\n\
                        int g[ONE + ONE];\nlong h;\nvoid i(void)\n{\n\tgo();\n\tgone();\n\n\tstay();\n}\n";

    const EDITS: [Edit; 8] = [
        Edit::Paragraph("i", "go"),
        Edit::Lines("f", &["lock"], "\tours();"),
        Edit::Definitions(["a", "b"], "// licence\n\nnew_int ab;\n"),
        Edit::Definitions(["c", "c"], ""),
        Edit::Include("#include <b.h>"),
        Edit::Substitute("g", &[["ONE", "TWO"]]),
        Edit::Line(&["long", "h"], "short h;"),
        Edit::After(&["unlock"], "\tdone();"),
    ];

    fn edited(text: &str) -> Result<String> {
        let of = |lines| Outline::new(FILE).fingerprint(lines);
        let dialect = Dialect {
            fingerprints: &[&[
                ("x.c:f", of(8..13)),
                ("x.c:a", of(2..5)),
                ("x.c:c", of(6..7)),
                ("x.c:g", of(13..14)),
                ("x.c:i", of(15..22)),
            ]],
            spellings: &[["new_int", "int"]],
        };
        apply("x.c", text, &EDITS, dialect)
    }

    #[test]
    fn edits_replace_what_they_name_and_nothing_else() {
        assert_eq!(
            edited(FILE).unwrap(),
            "#include <a.h>\n#include <b.h>\n\nint ab;\n\n\
             void f(void)\n{\n\tours();\n\tunlock(); /* lock */\n\tdone();\n}\n\
             int g[TWO + TWO];\nshort h;\nvoid i(void)\n{\n\tstay();\n}\n"
        );
    }

    #[test]
    fn every_definition_that_is_gone_changed_or_ambiguous_is_named() {
        let other = FILE.replace("int c", "int d").replace("int b", "long b") + "long h;\n";
        let error = edited(&other).unwrap_err().to_string();
        let faults: Vec<_> = error.lines().collect();
        assert_eq!(faults.len(), 3, "{error}");
        assert!(faults[0].starts_with("the code has changed, and is now (\"x.c:a\", 0x"));
        assert_eq!(faults[1], "`c` is defined 0 times, not once");
        assert_eq!(faults[2], "2 lines mention [\"long\", \"h\"], not one");
    }

    #[test]
    fn a_file_that_was_grafted_already_is_refused() {
        assert!(edited(&edited(FILE).unwrap()).is_err());
    }
}
