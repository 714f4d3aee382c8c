//! Finds the top-level definitions in a file of kernel-style C.

use std::ops::Range;

use anyhow::{Result, bail};
use xxhash_rust::xxh3::xxh3_64;

use crate::comments::blank;

/// A C file, by lines.
pub struct Outline<'a> {
    pub lines: Vec<&'a str>,
    /// The same lines, less their comments.
    code: Vec<String>,
    /// Each definition's name and lines.
    definitions: Vec<(String, Range<usize>)>,
}

impl<'a> Outline<'a> {
    pub fn new(text: &'a str) -> Self {
        let code = blank(text, false);
        let bare = blank(text, true);
        let mut definitions = Vec::new();
        let (mut start, mut depth, mut in_directive) = (None, 0, false);
        for (number, line) in bare.iter().enumerate() {
            let line = line.trim();
            if in_directive || line.starts_with('#') {
                if let Some(name) = line.strip_prefix("#define").and_then(|l| words(l).next()) {
                    let more = bare[number..]
                        .iter()
                        .take_while(|l| l.trim_end().ends_with('\\'));
                    let end = bare.len().min(number + more.count() + 1);
                    definitions.push((name.to_owned(), number..end));
                }
                in_directive = line.ends_with('\\');
            } else if !line.is_empty() {
                let first = *start.get_or_insert(number);
                depth += line.matches('{').count() as isize - line.matches('}').count() as isize;
                if depth == 0 && line.ends_with([';', '}']) {
                    let name = name_of(&bare[first..=number].join(" "));
                    definitions.extend(name.map(|name| (name, first..number + 1)));
                    start = None;
                }
            }
        }
        Self {
            lines: text.lines().collect(),
            code,
            definitions,
        }
    }

    /// The lines of the one definition of `name`, with the comment just above it.
    /// A type's name starts with `struct `.
    pub fn find(&self, name: &str) -> Result<Range<usize>> {
        let found: Vec<_> = self.definitions.iter().filter(|d| d.0 == name).collect();
        let [(_, lines)] = found[..] else {
            bail!("`{name}` is defined {} times, not once", found.len());
        };
        let is_comment = |n: &usize| self.code[*n].trim().is_empty() && !self.lines[*n].is_empty();
        let comment = (0..lines.start).rev().take_while(is_comment).count();
        Ok(lines.start - comment..lines.end)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.definitions.iter().map(|(name, _)| name.as_str())
    }

    /// Whether a line's code has `name` as a whole word.
    pub fn mentions(&self, line: usize, name: &str) -> bool {
        words(&self.code[line]).any(|word| word == name)
    }

    /// The line after the last `#include`.
    pub fn after_includes(&self) -> usize {
        let last = self.code.iter().rposition(|l| l.starts_with("#include"));
        last.map_or(0, |line| line + 1)
    }

    /// Changes when these lines' code does, but not with their comments or layout.
    pub fn fingerprint(&self, lines: Range<usize>) -> u32 {
        let code: String = self.code[lines].concat().split_whitespace().collect();
        xxh3_64(code.as_bytes()) as u32
    }
}

fn words(code: &str) -> impl DoubleEndedIterator<Item = &str> {
    code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// What a top-level piece of code defines. A prototype or an export defines nothing.
fn name_of(code: &str) -> Option<String> {
    let end = code.find(['(', '{', '=', '[', ';'])?;
    let (head, rest) = code.split_at(end);
    let last = words(head).next_back()?;
    match rest.as_bytes()[0] {
        b'{' => Some(head.trim().to_owned()),
        b'(' if last.starts_with("DEFINE_") => {
            let arguments = &rest[..rest.find([')', '['])?];
            words(arguments).next_back().map(String::from)
        }
        b'(' if !rest.contains('{') => None,
        _ => Some(last.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"#include <a.h>
#define TWICE(x) \
	{ x; x;

/* A box {
 */
struct box {
	int lid;
};
static DEFINE_PER_CPU(struct box, boxes[2]);
static const struct box spare = {
	.lid = '}',
};
int open_box(void);

static int
open_box(void)
{
	puts("\"} /*"); // }
}
EXPORT_SYMBOL(open_box);
#ifdef A
static int twin(void) { return 1; }
#else
static int twin(void) { return 2; }
#endif
"#;

    #[test]
    fn each_kind_of_definition_is_found_whatever_its_comments_and_strings_hold() {
        let outline = Outline::new(FILE);
        for (name, lines) in [
            ("TWICE", 1..3),
            ("struct box", 4..9),
            ("boxes", 9..10),
            ("spare", 10..13),
            ("open_box", 15..20),
        ] {
            assert_eq!(outline.find(name).unwrap(), lines, "{name}");
        }
        for (name, error) in [("twin", "2 times"), ("lid", "0 times")] {
            assert!(outline.find(name).unwrap_err().to_string().contains(error));
        }
    }

    #[test]
    fn a_macro_that_is_continued_past_the_last_line_ends_with_the_file() {
        assert_eq!(Outline::new("#define a \\").find("a").unwrap(), 0..1);
    }

    #[test]
    fn a_fingerprint_sees_code_but_not_comments_or_layout() {
        let of = |text: &str| Outline::new(text).fingerprint(0..text.lines().count());
        assert_eq!(of("f(a, \"b\");"), of("f(a, /* why */\n  \"b\");"));
        assert_ne!(of("f(a, \"b\");"), of("f(a, \"c\");"));
    }
}
