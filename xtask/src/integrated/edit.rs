//! Changes a file of Linux's by the names in it, and only if it is the code that we know.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::outline::Outline;

/// Each `u32` is the fingerprint of the code that the edit was written for.
pub enum Edit {
    /// Replaces the whole file with this text.
    File(u32, &'static str),
    /// Replaces the definitions from one to another, and all between, with this
    /// file of glue, less its licence line. An empty one removes them.
    Definitions([&'static str; 2], u32, &'static str),
    /// In one definition, replaces the lines that mention these names.
    Lines(&'static str, u32, &'static [&'static str], &'static str),
    /// Adds lines after the includes.
    Include(&'static str),
    /// Adds lines at the end.
    Append(&'static str),
}

/// The file after the edits, or an error with a line for each one that does not fit.
pub fn apply(text: &str, edits: &[Edit]) -> Result<String> {
    let outline = Outline::new(text);
    let (mut splices, mut faults) = (Vec::new(), Vec::new());
    for edit in edits {
        match edit.splices(&outline) {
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
    for (range, new) in splices.into_iter().rev() {
        lines.splice(range, new.lines());
    }
    Ok(lines.join("\n") + "\n")
}

impl Edit {
    fn splices(&self, file: &Outline) -> Result<Vec<(Range<usize>, &'static str)>> {
        let check = |what: &str, lines: &Range<usize>, known: u32| {
            let found = file.fingerprint(lines.clone());
            ensure!(
                found == known,
                "{what} has changed: its fingerprint is {found:#010x}, not {known:#010x}"
            );
            Ok(())
        };
        let end = file.lines.len();
        Ok(match *self {
            Self::File(known, text) => {
                check("the file", &(0..end), known)?;
                vec![(0..end, text)]
            }
            Self::Definitions([first, last], known, glue) => {
                let mut lines = file.find(first)?.start..file.find(last)?.end;
                ensure!(!lines.is_empty(), "`{last}` comes before `{first}`");
                let what = if first == last {
                    format!("`{first}`")
                } else {
                    format!("the code from `{first}` to `{last}`")
                };
                check(&what, &lines, known)?;
                if glue.is_empty() && file.lines.get(lines.end) == Some(&"") {
                    lines.end += 1;
                }
                let body = glue.split_once("\n\n").map_or(glue, |(_, body)| body);
                vec![(lines, body)]
            }
            Self::Lines(definition, known, names, mut text) => {
                let lines = file.find(definition)?;
                check(&format!("`{definition}`"), &lines, known)?;
                let splices: Vec<_> = lines
                    .filter(|line| names.iter().any(|name| file.mentions(*line, name)))
                    .map(|line| (line..line + 1, std::mem::take(&mut text)))
                    .collect();
                ensure!(
                    splices.len() == names.len(),
                    "`{definition}` does not have one line for each of {names:?}"
                );
                splices
            }
            Self::Include(text) => vec![(file.after_includes()..file.after_includes(), text)],
            Self::Append(text) => vec![(end..end, text)],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "#include <a.h>\n\n/* Old. */\nint a;\nint b;\n\nint c;\n\n\
                        void f(void)\n{\n\tlock();\n\tunlock(); /* lock */\n}\n";

    fn edits() -> [Edit; 4] {
        let of = |lines| Outline::new(FILE).fingerprint(lines);
        [
            Edit::Lines("f", of(8..13), &["lock"], "\tours();"),
            Edit::Definitions(["a", "b"], of(2..5), "// licence\n\nint ab;\n"),
            Edit::Definitions(["c", "c"], of(6..7), ""),
            Edit::Include("#include <b.h>"),
        ]
    }

    #[test]
    fn edits_replace_what_they_name_and_nothing_else() {
        assert_eq!(
            apply(FILE, &edits()).unwrap(),
            "#include <a.h>\n#include <b.h>\n\nint ab;\n\n\
             void f(void)\n{\n\tours();\n\tunlock(); /* lock */\n}\n"
        );
    }

    #[test]
    fn every_definition_that_is_gone_or_changed_is_named() {
        let other = FILE.replace("int c", "int d").replace("int b", "long b");
        let error = apply(&other, &edits()).unwrap_err().to_string();
        let faults: Vec<_> = error.lines().collect();
        assert_eq!(faults.len(), 2, "{error}");
        assert!(faults[0].starts_with("the code from `a` to `b` has changed"));
        assert_eq!(faults[1], "`c` is defined 0 times, not once");
    }

    #[test]
    fn a_file_that_was_grafted_already_is_refused() {
        assert!(apply(&apply(FILE, &edits()).unwrap(), &edits()).is_err());
    }
}
