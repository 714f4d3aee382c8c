//! Figures, and the one verdict that each requirement gets from its rows.

use std::fmt;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::markdown::{distinct, number, table};

/// What a figure should be.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// This or more.
    AtLeast(f64),
    /// This or less.
    AtMost(f64),
    /// Anything: the figure is only shown.
    Report,
}

impl Goal {
    fn is_met_by(self, figure: f64) -> bool {
        match self {
            Self::AtLeast(bound) => figure >= bound,
            Self::AtMost(bound) => figure <= bound,
            Self::Report => true,
        }
    }

    /// How many times over `figure` misses. Below 1, it has room to spare.
    fn shortfall(self, figure: f64) -> f64 {
        let over = |a: f64, b: f64| if a == b { 1.0 } else { a / b };
        match self {
            Self::AtLeast(bound) => over(bound, figure),
            Self::AtMost(bound) => over(figure, bound),
            Self::Report => 0.0,
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(f, "≥ {bound}"),
            Self::AtMost(bound) => write!(f, "≤ {bound}"),
            Self::Report => Ok(()),
        }
    }
}

/// One figure over the runs.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Spread {
    pub(super) least: f64,
    pub(super) median: f64,
    pub(super) most: f64,
}

impl Spread {
    /// JSON has no infinities, so only finite figures count.
    pub(super) fn of(figures: impl Iterator<Item = f64>) -> Option<Self> {
        let mut figures: Vec<f64> = figures.filter(|figure| figure.is_finite()).collect();
        figures.sort_by(f64::total_cmp);
        let last = figures.len().checked_sub(1)?;
        Some(Self {
            least: figures[0],
            median: figures[last / 2].midpoint(figures[last.div_ceil(2)]),
            most: figures[last],
        })
    }
}

/// A row of a requirement, or a figure that is only shown.
#[derive(Serialize, Deserialize)]
pub struct Figure {
    /// Absent from a figure that is only shown, and from every figure of version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) requirement: Option<String>,
    pub(super) name: String,
    pub(super) goal: Goal,
    pub(super) value: Option<Spread>,
}

impl Figure {
    /// A row whose figure is the same in every run.
    pub fn exact(requirement: &str, name: String, goal: Goal, value: f64) -> Self {
        Self {
            requirement: Some(requirement.to_owned()),
            name,
            goal,
            value: Spread::of([value].into_iter()),
        }
    }

    /// A target that names no requirement is one by itself.
    fn requirement(&self) -> Option<&str> {
        let is_judged = !matches!(self.goal, Goal::Report);
        is_judged.then(|| self.requirement.as_deref().unwrap_or(&self.name))
    }

    fn verdict(&self) -> Verdict {
        match self.value {
            None => Verdict::NotMeasured,
            Some(value) if self.goal.is_met_by(value.median) => Verdict::Met,
            Some(_) => Verdict::Missed,
        }
    }

    /// The median, with the range if the runs differed.
    fn shown(&self) -> String {
        let Some(value) = self.value else {
            return String::new();
        };
        match [value.least, value.median, value.most].map(number) {
            [least, median, most] if least == most => median,
            [least, median, most] => format!("{median} ({least} to {most})"),
        }
    }
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Every row is met.
    Met,
    /// No row is missed, but one has no figure.
    NotMeasured,
    /// At least one row is missed.
    Missed,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Met => "met",
            Self::NotMeasured => "not measured",
            Self::Missed => "MISSED",
        })
    }
}

/// Something that a structure must do, with the rows that judge it.
pub struct Requirement<'a> {
    /// What it asks.
    pub text: &'a str,
    rows: Vec<&'a Figure>,
}

impl Requirement<'_> {
    /// That of its worst row.
    pub fn verdict(&self) -> Verdict {
        self.worst().verdict()
    }

    fn worst(&self) -> &Figure {
        let shortfall = |row: &Figure| row.value.map_or(0.0, |it| row.goal.shortfall(it.median));
        let worst = self.rows.iter().max_by(|a, b| {
            (a.verdict().cmp(&b.verdict())).then(shortfall(a).total_cmp(&shortfall(b)))
        });
        worst.expect("a requirement is named by a row")
    }
}

/// Those that these figures are rows of, in order.
pub fn requirements(figures: &[Figure]) -> Vec<Requirement<'_>> {
    let gather = |text| {
        let rows = figures.iter().filter(|row| row.requirement() == Some(text));
        let rows = rows.collect();
        Requirement { text, rows }
    };
    let texts = distinct(figures.iter().filter_map(Figure::requirement));
    texts.into_iter().map(gather).collect()
}

/// # Errors
///
/// If a requirement is missed or not measured.
pub(crate) fn check(figures: &[Figure]) -> Result<()> {
    let mut failed = requirements(figures);
    failed.retain(|it| it.verdict() != Verdict::Met);
    let lines = failed
        .iter()
        .map(|it| format!("\n{}: {}", it.verdict(), it.text));
    ensure!(
        failed.is_empty(),
        "requirements not met:{}",
        String::from_iter(lines)
    );
    Ok(())
}

/// A line for each requirement.
pub(crate) fn verdict_table(figures: &[Figure]) -> String {
    let line = |requirement: &Requirement<'_>| {
        let (rows, worst) = (&requirement.rows, requirement.worst());
        let met = rows.iter().filter(|row| row.verdict() == Verdict::Met);
        vec![
            requirement.text.to_owned(),
            requirement.verdict().to_string(),
            format!("{} of {}", met.count(), rows.len()),
            worst.name.clone(),
            worst.shown(),
            worst.goal.to_string(),
        ]
    };
    let headings = [
        "requirement",
        "verdict",
        "rows met",
        "worst row",
        "figure",
        "target",
    ];
    table(&headings, requirements(figures).iter().map(line))
}

/// A line for each figure.
pub(crate) fn figure_table(figures: &[Figure]) -> String {
    let line = |figure: &Figure| {
        let verdict = figure.requirement().map(|_| figure.verdict().to_string());
        let (name, goal) = (figure.name.clone(), figure.goal.to_string());
        vec![name, figure.shown(), goal, verdict.unwrap_or_default()]
    };
    table(
        &["row", "figure", "target", "result"],
        figures.iter().map(line),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_has_one_verdict_which_is_its_worst_rows() {
        let row = |requirement, goal, value: f64| {
            Figure::exact(requirement, value.to_string(), goal, value)
        };
        let figures = [
            row("fast", Goal::AtLeast(2.0), 9.0),
            row("small", Goal::AtMost(8.0), 8.0),
            row("fast", Goal::AtLeast(2.0), 0.5),
            row("fast", Goal::AtMost(1.0), 3.0),
            row("fast", Goal::AtMost(1.0), f64::NAN),
            row("unknown", Goal::AtMost(1.0), f64::NAN),
            row("unknown", Goal::AtMost(1.0), 1.0),
            row("small", Goal::AtMost(8.0), 1.0),
            row("only shown", Goal::Report, 1.0),
        ];
        let all = requirements(&figures);
        let found = all
            .iter()
            .map(|it| (it.text, it.verdict(), &*it.worst().name));
        let expected = [
            ("fast", Verdict::Missed, "0.5"),
            ("small", Verdict::Met, "8"),
            ("unknown", Verdict::NotMeasured, "NaN"),
        ];
        assert_eq!(Vec::from_iter(found), expected);
    }
}
