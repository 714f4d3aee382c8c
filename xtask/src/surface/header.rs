//! Reads a header's public names: all that do not start with an underscore.
//!
//! It relies on the layout that checkpatch enforces: a definition's braces are in the first column.

use anyhow::{Context, Result};

use super::text::{one_line, without};

/// How a function is compiled, which is not for its caller to rely on.
const INLINING: [&str; 6] = [
    "static",
    "inline",
    "__always_inline",
    "noinline",
    "notrace",
    "__maybe_unused",
];

/// The header that an internal one's opening comment tells users to include.
pub fn included_through(source: &str) -> Option<&str> {
    let (opening, _) = source.split_once("#ifndef")?;
    Some(opening.split_once("<kslots/")?.1.split_once('>')?.0)
}

pub fn read_header(source: &str) -> Result<Vec<String>> {
    // kernel-doc's marks outlive the other comments.
    let source = source
        .replace("/* private:", "private:; /* ")
        .replace("/* public:", "public:; /* ");
    let source = without(&source, "/*", "*/").replace("\\\n", " ");
    let (directives, code): (Vec<_>, Vec<_>) =
        source.lines().partition(|line| line.starts_with('#'));
    let mut found: Vec<_> = directives.into_iter().filter_map(definition).collect();

    let mut lines = code.into_iter();
    let mut pending = String::new();
    while let Some(line) = lines.next() {
        if line == "{" {
            lines
                .find(|line| *line == "}")
                .context("a function has no end")?;
        } else {
            pending.extend([line, "\n"]);
            let is_open = pending.matches('{').count() > pending.matches('}').count();
            if is_open || !line.trim_end().ends_with(';') {
                continue;
            }
        }
        found.extend(declaration(&one_line(&pending)));
        pending.clear();
    }
    Ok(found)
}

/// A constant with its value, or a macro with its parameters.
fn definition(directive: &str) -> Option<String> {
    let directive = one_line(directive);
    let rest = directive.strip_prefix("#define ")?;
    let end = match rest.find([' ', '(']) {
        Some(at) if rest[at..].starts_with('(') => rest.find(')')? + 1,
        _ => rest.len(),
    };
    (!rest.starts_with('_')).then(|| format!("#define {}", &rest[..end]))
}

fn declaration(text: &str) -> Option<String> {
    let words = text.split(' ').filter(|word| !INLINING.contains(word));
    let text = words.collect::<Vec<_>>().join(" ");
    let head = text
        .split(['{', '=', ';'])
        .next()
        .unwrap_or_default()
        .trim_end();
    let name = match head.split_once('(') {
        Some((_, pointer)) if pointer.starts_with('*') => &pointer[1..],
        Some((before, _)) => before.rsplit([' ', '*']).next().unwrap_or_default(),
        None => head.rsplit([' ', '*']).next().unwrap_or_default(),
    };
    if name.starts_with('_') || name == "static_assert" {
        return None;
    }
    let body = text
        .split_once('{')
        .and_then(|(_, rest)| rest.rsplit_once('}'));
    match body {
        Some((body, _)) if !head.starts_with("enum") => {
            // On one line, since an initializer may rely on their order.
            let mut members = String::new();
            let mut is_public = true;
            for member in body.split_inclusive(';').map(str::trim) {
                match member {
                    "private:;" | "public:;" => is_public = member == "public:;",
                    _ if is_public && !member.is_empty() => members.extend([member, " "]),
                    _ => {}
                }
            }
            Some(format!("{head} {{ {members}}}"))
        }
        _ => Some(text.trim_end_matches(';').into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_internal_header_is_listed_under_the_one_that_users_include() {
        let internal = "/* Include <kslots/a.h>. */\n#ifndef _B\n";
        assert_eq!(included_through(internal), Some("a.h"));
        assert_eq!(
            included_through("#ifndef _A\n#include <kslots/b.h>\n"),
            None
        );
    }

    #[test]
    fn a_header_lists_what_is_public_and_nothing_else() {
        let header = "#define _GUARD\n#define KS_MAX\t8 /* why */\n#define __KS_OWN 1\n\
            #define ks_entry(a, b) \\\n({ \\\n\ta; \\\n})\n\
            typedef int (*ks_fn)(void *context);\nstruct __ks_own {\n\tint a;\n};\n\
            struct ks_pair {\n\tint a;\n\t/* private: */\n\tint b;\n};\n\
            enum ks_mode {\n\tKS_A,\n\tKS_B,\n};\nstatic_assert(KS_MAX);\n\
            static inline struct ks_pair *__ks_own(void)\n{\n\tif (1) {\n\t}\n}\n\
            static __always_inline struct __ks_own *\nstray(int a,\n      int b)\n{\n}\n";
        assert_eq!(
            read_header(header).unwrap(),
            [
                "#define KS_MAX 8",
                "#define ks_entry(a, b)",
                "typedef int (*ks_fn)(void *context)",
                "struct ks_pair { int a; }",
                "enum ks_mode { KS_A, KS_B }",
                "struct __ks_own * stray(int a, int b)",
            ]
        );
    }
}
