//! The files of a run, and copying its figures into the manual.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::report::Report;
use super::{charts, table};

const OPEN: &str = "<!-- bench:";
const CLOSE: &str = "<!-- /bench -->";

/// Writes `NAME.json`, `NAME.svg` and `NAME-tails.svg`.
pub(super) fn save(report: &Report, directory: &Path) -> Result<()> {
    let json = serde_json::to_string_pretty(report)? + "\n";
    write(&directory.join(format!("{}.json", report.name)), &json)?;
    draw(report, directory)
}

/// Joins the results that are saved in `directory` as `report.md` and `overview.svg`, and returns
/// a table of their verdicts.
///
/// # Errors
///
/// If a result is missing or malformed, or a file cannot be written.
pub fn gather(directory: &Path, names: &[String]) -> Result<String> {
    let reports = load(directory, names)?;
    let summary = table::summary(&reports);
    let mut text = format!("# kslots benchmarks\n\n{summary}\n![Overview](overview.svg)\n\n");
    for report in &reports {
        let (tables, name) = (table::render(report), &report.name);
        text += &format!("{tables}![Times]({name}.svg)\n\n![Tails]({name}-tails.svg)\n\n");
    }
    write(&directory.join("report.md"), &text)?;
    draw_overview(&reports, directory)?;
    Ok(summary)
}

/// Rewrites the marked sections and the plots of `docs/performance/NAME.md` from the results that
/// are saved in `directory`. Given several names, it rewrites the summary and the overview too.
///
/// # Errors
///
/// If a result is missing or malformed, or a page's markers are. No page is changed then.
pub fn publish(directory: &Path, names: &[String], docs: &Path) -> Result<()> {
    let (reports, pages) = (load(directory, names)?, docs.join("performance"));
    let mut texts = Vec::new();
    let mut fill = |page: &Path, sections: &[(&str, String)]| {
        let text = read(page).and_then(|text| filled(&text, sections));
        let text = text.with_context(|| format!("cannot update {}", page.display()))?;
        texts.push((page.to_owned(), text));
        anyhow::Ok(())
    };
    for report in &reports {
        fill(
            &pages.join(format!("{}.md", report.name)),
            &table::sections(report),
        )?;
    }
    if reports.len() > 1 {
        fill(
            &docs.join("performance.md"),
            &[("summary", table::summary(&reports))],
        )?;
        draw_overview(&reports, &pages)?;
    }
    texts
        .iter()
        .try_for_each(|(page, text)| write(page, text))?;
    reports.iter().try_for_each(|report| draw(report, &pages))
}

fn load(directory: &Path, names: &[String]) -> Result<Vec<Report>> {
    let load = |name: &String| {
        let path = directory.join(format!("{name}.json"));
        let report = read(&path).and_then(|text| Report::from_json(&text));
        report.with_context(|| {
            format!(
                "cannot use {}; run `cargo xtask bench {name}`",
                path.display()
            )
        })
    };
    names.iter().map(load).collect()
}

fn draw(report: &Report, directory: &Path) -> Result<()> {
    let path = |suffix| directory.join(format!("{}{suffix}.svg", report.name));
    write(&path(""), &charts::times(report).svg())?;
    charts::tails(report).map_or(Ok(()), |plot| write(&path("-tails"), &plot.svg()))
}

fn draw_overview(reports: &[Report], directory: &Path) -> Result<()> {
    let path = directory.join("overview.svg");
    charts::overview(reports).map_or(Ok(()), |plot| write(&path, &plot.svg()))
}

/// Replaces what lies between each `<!-- bench:NAME -->` line and the next `<!-- /bench -->`.
fn filled(page: &str, sections: &[(&str, String)]) -> Result<String> {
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

fn read(path: &Path) -> Result<String> {
    Ok(fs::read_to_string(path)?)
}

pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::plan::Plan;
    use super::super::{OURS, Suite};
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

    #[test]
    fn a_saved_run_is_read_back_with_its_losses_and_another_version_is_refused() {
        let mut suite = Suite::new("scripted", "nothing");
        for (contender, ns) in [(OURS, 8), ("quick", 2), ("slow", 16)] {
            suite.case("work", 1, contender, move || {
                move |count| Duration::from_nanos(count * ns)
            });
        }
        suite.peer("quick", "nesting");
        suite.peer("slow", "nothing");
        let (directory, names) = (tempfile::tempdir().unwrap(), ["scripted".to_owned()]);
        let directory = directory.path();
        save(&Report::measure(&suite, &Plan::QUICK), directory).unwrap();
        gather(directory, &names).unwrap();
        let text = read(&directory.join("report.md")).unwrap();
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        for row in [
            "| work | 1 | 8.00 | 2.00 (0.25×) | 16.0 (2.00×) |",
            "| quick | nesting | work, 1T: 4.00× |",
            "| slow | nothing | nowhere |",
        ] {
            assert!(text.contains(row), "{text}");
        }

        write(&directory.join("scripted.json"), "{\"version\": 2}").unwrap();
        let error = format!("{:#}", gather(directory, &names).unwrap_err());
        assert!(error.contains("its version is 2"), "{error}");
    }
}
