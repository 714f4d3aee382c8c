//! The files of a run, and copying its figures into the manual.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::markdown::filled;
use super::report::Report;
use super::{charts, table};

/// Writes `NAME.json`, `NAME.md`, `NAME.svg` and `NAME-tails.svg`.
pub(super) fn save(report: &Report, directory: &Path) -> Result<()> {
    let json = serde_json::to_string_pretty(report)? + "\n";
    write(&directory.join(format!("{}.json", report.name)), &json)?;
    write(
        &directory.join(format!("{}.md", report.name)),
        &table::render(report),
    )?;
    draw(report, directory)
}

/// Joins the results that are saved in `directory` as `report.md` with its plots, and returns a
/// table of their verdicts.
///
/// # Errors
///
/// If a result is missing or malformed, or a file cannot be written.
pub fn gather(directory: &Path, names: &[String]) -> Result<String> {
    let reports = load(directory, names)?;
    let summary = table::summary(&reports);
    let mut text = format!("# kslots benchmarks\n\n{summary}\n![Overview](overview.svg)\n\n");
    for report in &reports {
        draw(report, directory)?;
        let (tables, name) = (table::render(report), &report.name);
        text += &format!("{tables}![Times]({name}.svg)\n\n![Tails]({name}-tails.svg)\n\n");
    }
    write(&directory.join("report.md"), &text)?;
    draw_overview(&reports, directory)?;
    Ok(summary)
}

/// Rewrites the marked sections of `docs/performance/NAME.md` from the results that are saved in
/// `directory`. Given several names, it rewrites the summary and the overview too.
///
/// # Errors
///
/// If a result is missing or malformed, or a page's markers are. No page is changed then.
pub fn publish(directory: &Path, names: &[String], docs: &Path) -> Result<()> {
    let (reports, pages) = (load(directory, names)?, docs.join("performance"));
    let mut texts = Vec::new();
    for report in &reports {
        let page = pages.join(format!("{}.md", report.name));
        texts.push((updated(&page, &table::sections(report))?, page));
    }
    if reports.len() > 1 {
        let (page, summary) = (docs.join("performance.md"), table::summary(&reports));
        texts.push((updated(&page, &[("summary", summary)])?, page));
        draw_overview(&reports, &pages)?;
    }
    texts.iter().try_for_each(|(text, page)| write(page, text))
}

/// The text of `page`, with these sections in it.
pub(crate) fn updated(page: &Path, sections: &[(&str, String)]) -> Result<String> {
    let text = read(page).and_then(|text| filled(&text, sections));
    text.with_context(|| format!("cannot update {}", page.display()))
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
    write(&path(""), &charts::times(report).svg()?)?;
    charts::tails(report).map_or(Ok(()), |plot| write(&path("-tails"), &plot.svg()?))
}

fn draw_overview(reports: &[Report], directory: &Path) -> Result<()> {
    let path = directory.join("overview.svg");
    charts::overview(reports).map_or(Ok(()), |plot| write(&path, &plot.svg()?))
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
    use super::super::{OURS, Suite, measure};
    use super::*;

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
        save(&measure::report(&suite, &Plan::QUICK), directory).unwrap();
        gather(directory, &names).unwrap();
        let text = read(&directory.join("report.md")).unwrap();
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        for row in [
            "| work | 1 | 8 | | quick | 2 | **0.25×** |",
            "| work | 1 | slow | 16 | 16-16 | 2× |",
            "| quick | nesting | work, 1T: 4× |",
            "| slow | nothing | nowhere |",
        ] {
            assert!(text.contains(row), "{text}");
        }

        write(&directory.join("scripted.json"), "{\"version\": 3}").unwrap();
        let error = format!("{:#}", gather(directory, &names).unwrap_err());
        assert!(error.contains("its version is 3"), "{error}");
    }

    #[test]
    fn a_result_of_version_1_opens_whole() {
        let saved = include_str!("../../tests/saved/version-1.json");
        let read_back = serde_json::to_value(Report::from_json(saved).unwrap()).unwrap();
        assert_eq!(
            read_back,
            serde_json::from_str::<serde_json::Value>(saved).unwrap()
        );

        let directory = tempfile::tempdir().unwrap();
        let directory = directory.path();
        write(&directory.join("recorder.json"), saved).unwrap();
        let summary = gather(directory, &["recorder".to_owned()]).unwrap();
        assert!(
            summary.contains("of version 1, which counts each row"),
            "{summary}"
        );
        let text = read(&directory.join("report.md")).unwrap();
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        for part in [
            "| fill, 1T: time over the floor's | MISSED | 0 of 1 |",
            "| fill, 1T: speed over rtrb's |",
            "| fill | 1 | rtrb |",
            "| 16 writes and a drain | write | kslots |",
        ] {
            assert!(text.contains(part), "{part}: {text}");
        }
    }
}
