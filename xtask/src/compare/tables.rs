//! Which cases are set beside which, and the tables of that, as plain text for mail.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Result;

use super::pair::SIDES;
use super::saved::{Sample, Saved};

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// Of all threads together.
    MillionsASecond,
    Microseconds,
    Nanoseconds,
}

impl Unit {
    fn of(self, sample: &Sample) -> f64 {
        match self {
            Self::MillionsASecond => sample.operations as f64 * 1e3 / sample.nanoseconds as f64,
            Self::Microseconds => sample.nanoseconds_each() / 1e3,
            Self::Nanoseconds => sample.nanoseconds_each(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::MillionsASecond => "million hits a second",
            Self::Microseconds => "microseconds each",
            Self::Nanoseconds => "nanoseconds each",
        }
    }
}

/// The cases that the patches change, each on both kernels.
const BY_KERNEL: [(&str, &str, Unit); 6] = [
    (
        "kretprobe/even",
        "A kretprobe, even load",
        Unit::MillionsASecond,
    ),
    (
        "kretprobe/uneven",
        "A kretprobe, uneven load",
        Unit::MillionsASecond,
    ),
    ("uprobe/entry", "A uprobe that steps", Unit::MillionsASecond),
    (
        "uprobe/return",
        "A uretprobe that steps",
        Unit::MillionsASecond,
    ),
    (
        "threads/4-breakpoints",
        "Threads with 4 inherited breakpoints",
        Unit::Microseconds,
    ),
    (
        "threads/0-breakpoints",
        "Threads with no breakpoints",
        Unit::Microseconds,
    ),
];

/// The cases that need no patch, side by side on the stock kernel. The first is the work with
/// nothing added. Ours comes last, after its peer.
pub const BY_CASE: [(&str, &str, &[&str]); 3] = [
    (
        "trace-one",
        "Calls, with one function attached",
        &[
            "trace/untraced",
            "trace/ftrace_ops-one",
            "trace/fprobe-one",
            "trace/dispatcher-one",
        ],
    ),
    (
        "trace-all",
        "Calls, with all functions attached",
        &[
            "trace/untraced",
            "trace/ftrace_ops-all",
            "trace/fprobe-all",
            "trace/dispatcher-all",
        ],
    ),
    ("sched", "Context switches", &SWITCHES),
];

const EVENTS: &str = "events";
const SWITCHES: [&str; 3] = ["sched/unrecorded", "sched/ring_buffer", "sched/recorder"];

/// Whether the cases with `word` in their names, and their bases, fill two columns of some table.
pub fn can_compare(word: &str) -> bool {
    let is_base = |case| BY_CASE.iter().any(|table| table.2[0] == case);
    (cases().into_iter()).any(|case| case.contains(word) && !is_base(case))
}

/// Each that some table shows.
pub fn cases() -> BTreeSet<&'static str> {
    let by_case = BY_CASE.iter().flat_map(|table| table.2).copied();
    by_case.chain(BY_KERNEL.map(|table| table.0)).collect()
}

/// Of every table that there may be.
pub fn names() -> impl Iterator<Item = String> {
    let by_kernel = BY_KERNEL.map(|table| table.0).into_iter();
    let names = by_kernel
        .chain(BY_CASE.map(|table| table.0))
        .chain([EVENTS]);
    names.map(|name| name.replace('/', "-"))
}

/// The samples of one case at one number of threads.
pub struct Summary {
    pub median: f64,
    pub least: f64,
    pub most: f64,
    samples: usize,
    operations: u64,
    misses: u64,
}

impl Summary {
    /// False of a difference whose range takes in 0.
    pub fn is_above_noise(&self) -> bool {
        self.least > 0.0
    }

    fn with_spread(&self) -> String {
        if !self.is_above_noise() {
            return format!("noise {:5}", "");
        }
        let spread = format!("+-{:.0}%", 50.0 * (self.most - self.least) / self.median);
        let spread = if self.samples > 1 { &spread } else { "" };
        format!("{} {spread:>5}", figure(self.median))
    }

    /// Of all the calls.
    fn missed(&self) -> String {
        let (hits, misses) = (self.operations as f64, self.misses as f64);
        match self.misses {
            0 => "0".into(),
            _ => format!("{}%", figure(100.0 * misses / (hits + misses))),
        }
    }
}

/// By the number of threads.
pub type Column = BTreeMap<u32, Summary>;

pub fn column(run: &Saved, case: &str, unit: Unit) -> Column {
    let mut groups = BTreeMap::<u32, Vec<&Sample>>::new();
    for sample in run.samples.iter().filter(|sample| sample.case == case) {
        groups.entry(sample.threads).or_default().push(sample);
    }
    let summarize = |samples: Vec<&Sample>| {
        let mut values = Vec::from_iter(samples.iter().map(|sample| unit.of(sample)));
        values.sort_by(f64::total_cmp);
        let count = values.len();
        let sum = |of: fn(&&Sample) -> u64| samples.iter().map(of).fold(0, u64::saturating_add);
        Summary {
            median: values[(count - 1) / 2].midpoint(values[count / 2]),
            least: values[0],
            most: values[count - 1],
            samples: count,
            operations: sum(|sample| sample.operations),
            misses: sum(|sample| sample.misses),
        }
    };
    groups
        .into_iter()
        .map(|(threads, samples)| (threads, summarize(samples)))
        .collect()
}

/// The nanoseconds that `case` adds to `base`. The range is that of any one less any other.
pub fn added(run: &Saved, base: &str, case: &str) -> Column {
    let [base, mut column] = [base, case].map(|case| column(run, case, Unit::Nanoseconds));
    column.retain(|threads, _| base.contains_key(threads));
    for (threads, summary) in &mut column {
        let base = &base[threads];
        summary.median -= base.median;
        summary.least -= base.most;
        summary.most -= base.least;
        summary.samples = summary.samples.max(base.samples);
    }
    column
}

pub struct Table {
    /// Fit for a file's name.
    pub name: String,
    pub title: &'static str,
    pub unit: Unit,
    pub columns: Vec<(&'static str, Column)>,
    /// Whether to show the misses even if there are none.
    may_miss: bool,
}

/// Those in which two cases or kernels have samples.
pub fn all(runs: &[Saved; 2]) -> Vec<Table> {
    let by_kernel = BY_KERNEL.map(|(case, title, unit)| Table {
        name: case.replace('/', "-"),
        title,
        unit,
        columns: SIDES
            .into_iter()
            .zip(runs.iter().map(|run| column(run, case, unit)))
            .collect(),
        may_miss: case.starts_with("kretprobe"),
    });
    let label = |case: &'static str| case.split(['/', '-']).nth(1).unwrap_or(case);
    let on_stock = |name: &str, title, columns| Table {
        name: name.into(),
        title,
        unit: Unit::Nanoseconds,
        columns,
        may_miss: false,
    };
    let by_case = BY_CASE.map(|(name, title, cases)| {
        let column = |&case| (label(case), column(&runs[0], case, Unit::Nanoseconds));
        on_stock(name, title, cases.iter().map(column).collect())
    });
    let [unrecorded, recorded @ ..] = SWITCHES;
    let events = recorded.map(|case| (label(case), added(&runs[0], unrecorded, case)));
    let events = on_stock(EVENTS, "Scheduler events, less the switch", events.into());
    let compares = |table: &Table| table.columns.iter().filter(|c| !c.1.is_empty()).count() > 1;
    by_kernel
        .into_iter()
        .chain(by_case)
        .filter(compares)
        .chain(Some(events).filter(|events| !events.threads().is_empty()))
        .collect()
}

impl Table {
    pub fn threads(&self) -> BTreeSet<u32> {
        self.columns
            .iter()
            .flat_map(|(_, column)| column.keys().copied())
            .collect()
    }
}

/// To three figures at least.
pub fn figure(value: f64) -> String {
    // From 9.995 on, it rounds to the next power of ten.
    let decimals = (2.0 - (value.abs() / 0.9995).log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{value:.decimals$}")
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut summaries = self.columns.iter().flat_map(|(_, column)| column.values());
        let with_misses = self.may_miss || summaries.any(|summary| summary.misses > 0);
        write!(f, "{}: {}\n\nthreads", self.title, self.unit.name())?;
        for (label, _) in &self.columns {
            write!(f, " {label:>13}")?;
        }
        writeln!(f, "   ratio{}", if with_misses { "  misses" } else { "" })?;

        for threads in self.threads() {
            let row = Vec::from_iter(self.columns.iter().map(|(_, column)| column.get(&threads)));
            let each =
                |show: fn(&Summary) -> String| row.iter().map(move |s| s.map_or("-".into(), show));
            write!(f, "{threads:7}")?;
            for cell in each(Summary::with_spread) {
                write!(f, " {cell:>13}")?;
            }
            let clear = Vec::from_iter(row.iter().map(|s| s.filter(|s| s.is_above_noise())));
            let ratio = match (self.unit, &clear[..]) {
                (Unit::MillionsASecond, [.., Some(peer), Some(ours)]) => {
                    figure(ours.median / peer.median)
                }
                (_, [.., Some(peer), Some(ours)]) => figure(peer.median / ours.median),
                _ => "-".into(),
            };
            write!(f, " {ratio:>7}")?;
            if with_misses {
                write!(f, "  {}", Vec::from_iter(each(Summary::missed)).join(" / "))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

/// Every case on both kernels, in nanoseconds for one thread's operation, and as all threads' rate.
pub fn csv(runs: &[Saved; 2]) -> Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record([
        "kernel",
        "emulated",
        "case",
        "threads",
        "samples",
        "median_ns",
        "least_ns",
        "most_ns",
        "per_second",
        "operations",
        "misses",
    ])?;
    for (side, run) in SIDES.iter().zip(runs) {
        for case in run.cases() {
            let rates = column(run, case, Unit::MillionsASecond);
            for (threads, s) in column(run, case, Unit::Nanoseconds) {
                let row = (side, run.is_emulated(), case, threads, s.samples);
                let times = [s.median, s.least, s.most].map(|time| format!("{time:.3}"));
                let rate = format!("{:.0}", 1e6 * rates[&threads].median);
                csv.serialize((row, times, rate, s.operations, s.misses))?;
            }
        }
    }
    Ok(csv.into_inner()?)
}

#[cfg(test)]
mod tests {
    use super::super::saved::tests::pair;
    use super::*;

    fn shown(stock: &str, patched: &str) -> Vec<String> {
        all(&pair(stock, patched))
            .iter()
            .map(Table::to_string)
            .collect()
    }

    #[test]
    fn a_rate_is_all_threads_median_with_its_spread_and_misses() {
        let stock = "1,kretprobe/even,2,900,1,1000\n1,kretprobe/even,2,1300,2,1000\n\
                     1,kretprobe/even,2,1000,0,1000\n1,kretprobe/even,4,5,0,1000\n";
        assert_eq!(
            shown(stock, "1,kretprobe/even,2,2500,0,1000\n"),
            ["A kretprobe, even load: million hits a second\n\n\
              threads         stock       patched   ratio  misses\n\
              \x20     2    1000 +-20%    2500          2.50  0.0937% / 0\n\
              \x20     4    5.00                   -       -  0 / -\n"]
        );
    }

    #[test]
    fn a_time_is_one_threads_and_a_shorter_one_has_a_ratio_above_one() {
        let stock = "1,sched/ring_buffer,2,10,0,1000\n1,sched/recorder,2,40,0,1000\n";
        let tables = shown(stock, "1,uprobe/entry,1,1,0,1\n");
        assert_eq!(tables.len(), 1);
        assert!(
            tables[0].ends_with(" 200          50.0          4.00\n"),
            "{}",
            tables[0]
        );
    }

    #[test]
    fn an_event_costs_what_it_adds_to_a_switch() {
        let stock = "1,sched/unrecorded,1,1,0,1000\n1,sched/unrecorded,2,2,0,1000\n\
                     1,sched/ring_buffer,1,1,0,1300\n1,sched/ring_buffer,2,2,0,1300\n\
                     1,sched/recorder,1,1,0,1100\n1,sched/recorder,2,2,0,990\n";
        let table = shown(stock, "").pop().unwrap();
        let cells = Vec::from_iter(table.split("ratio").nth(1).unwrap().split_whitespace());
        assert_eq!(cells, ["1", "300", "100", "3.00", "2", "300", "noise", "-"]);
    }

    #[test]
    fn an_events_spread_includes_the_switchs_and_one_within_it_has_no_ratio() {
        let stock = "1,sched/unrecorded,1,1,0,950\n1,sched/unrecorded,1,1,0,1050\n\
                     1,sched/ring_buffer,1,1,0,1200\n1,sched/recorder,1,1,0,1040\n";
        let table = shown(stock, "").pop().unwrap();
        let cells = Vec::from_iter(table.split("ratio").nth(1).unwrap().split_whitespace());
        assert_eq!(cells, ["1", "200", "+-25%", "noise", "-"]);
    }

    #[test]
    fn a_figure_has_three_digits_once_it_is_rounded() {
        assert_eq!(
            [0.9997, 1.0004, 99.97, 0.01234, 12345.6].map(figure),
            ["1.00", "1.00", "100", "0.0123", "12346"]
        );
    }

    #[test]
    fn the_summary_gives_a_rate_and_the_operations_beside_the_misses() {
        let csv = csv(&pair("1,kretprobe/even,2,3000,7,1000\n", "")).unwrap();
        assert_eq!(
            String::from_utf8(csv).unwrap().lines().nth(1).unwrap(),
            "stock,false,kretprobe/even,2,1,0.667,0.667,0.667,3000000000,3000,7"
        );
    }

    #[test]
    fn the_summarys_rate_is_the_tables_with_an_even_number_of_samples() {
        let rows = "1,uprobe/entry,1,1,0,1000\n1,uprobe/entry,1,3,0,1000\n";
        assert!(shown(rows, rows)[0].contains(" 2.00 "));
        let csv = String::from_utf8(csv(&pair(rows, "")).unwrap()).unwrap();
        assert!(csv.contains(",2000000,"), "{csv}");
    }

    #[test]
    fn an_events_cost_is_shown_without_its_peers() {
        let tables = shown(
            "1,sched/unrecorded,1,1,0,1000\n1,sched/recorder,1,1,0,1123\n",
            "",
        );
        assert!(tables.last().unwrap().contains(" 123 "));
    }

    #[test]
    fn a_word_that_leaves_every_table_one_column_compares_nothing() {
        assert!(
            [
                "",
                "uprobe/entry",
                "-all",
                "sched",
                "dispatcher",
                "recorder"
            ]
            .into_iter()
            .all(can_compare)
        );
        assert!(!["untraced", "unrecorded"].into_iter().any(can_compare));
    }
}
