//! Tables that also line up in a terminal, and the marked sections of a page that hold them.

use anyhow::{Result, bail, ensure};

const OPEN: &str = "<!-- bench:";
const CLOSE: &str = "<!-- /bench -->";

/// A table with these headings.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let headings = Vec::from_iter(headings.iter().map(ToString::to_string));
    let mut rows = Vec::from_iter([headings].into_iter().chain(rows));
    // Markdown would take `<Vec>` for a tag.
    for cell in rows.iter_mut().flatten() {
        *cell = cell.replace('<', "\\<");
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<usize> = (0..rows[0].len()).filter_map(width).collect();
    rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths);
        let cells = Vec::from_iter(cells.map(|(cell, width)| format!("{cell:width$}")));
        format!("| {} |\n", cells.join(" | "))
    };
    rows.iter().map(line).collect()
}

/// Three significant digits, or all of a whole number's.
pub fn number(figure: f64) -> String {
    let decimals = match figure.abs() {
        _ if figure.fract() == 0.0 => 0,
        ..0.01 => 4,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{figure:.decimals$}")
}

/// A time, with its unit.
pub fn duration(ns: f64) -> String {
    match ns {
        1e6.. => format!("{} ms", number(ns / 1e6)),
        1e3.. => format!("{} µs", number(ns / 1e3)),
        _ => format!("{} ns", number(ns)),
    }
}

/// Each item once, in the order in which they first come.
pub fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

/// Replaces what lies between each `<!-- bench:NAME -->` line and the next `<!-- /bench -->`.
///
/// # Errors
///
/// If the page's markers are not those of `sections`, or one is not closed.
pub fn filled(page: &str, sections: &[(&str, String)]) -> Result<String> {
    let (mut text, mut lines) = (String::new(), page.lines());
    while let Some(line) = lines.next() {
        text += &format!("{line}\n");
        let Some(name) = line
            .strip_prefix(OPEN)
            .map(|rest| rest.trim_end_matches(" -->"))
        else {
            continue;
        };
        let Some((_, section)) = sections.iter().find(|(known, _)| *known == name) else {
            bail!("there is no section {name:?}");
        };
        let next = lines.find(|line| *line == CLOSE || line.starts_with(OPEN));
        ensure!(next == Some(CLOSE), "the section {name:?} has no `{CLOSE}`");
        text += &format!("\n{section}\n{CLOSE}\n");
    }
    for (name, _) in sections {
        let marker = format!("{OPEN}{name} -->");
        ensure!(
            page.lines().any(|line| line == marker),
            "it has no `{marker}`"
        );
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_marked_part_of_a_page_is_replaced() {
        let page = |old| format!("Before.\n<!-- bench:a -->\n{old}<!-- /bench -->\nAfter.\n");
        let new = filled(&page("old\n"), &[("a", "new\n".into())]).unwrap();
        assert_eq!(new, page("\nnew\n\n"));
    }

    #[test]
    fn a_page_with_wrong_markers_is_refused() {
        for (page, fault) in [
            ("<!-- bench:a -->\nProse.\n", "no `<!-- /bench -->`"),
            (
                "<!-- bench:a -->\n<!-- bench:a -->\n<!-- /bench -->\n",
                "no `<!-- /bench -->`",
            ),
            ("<!-- bench:b -->\n<!-- /bench -->\n", "no section \"b\""),
            ("Prose.\n", "no `<!-- bench:a -->`"),
        ] {
            let error = filled(page, &[("a", String::new())]).unwrap_err();
            assert!(error.to_string().contains(fault), "{error}");
        }
    }
}
