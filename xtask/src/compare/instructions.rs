//! Instructions for each operation, from a guest whose clock ticks once for each.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Findings;
use super::pair::Pair;
use super::saved::{self, Saved};
use super::tables::{BY_CASE, Unit, added, column, figure};

/// The most instructions that ours may take, for one of Linux's.
const LIMIT: f64 = 1.05;
/// Each of its operations is one instruction.
const CLOCK: &str = "clock/instruction";

pub fn count(pair: &Pair, only: &str, dir: &Path) -> Result<Findings> {
    // Each round has another hot function, so the median does not rest on one address's collisions.
    let parameters = "seconds=0.02 rounds=15";
    let runs = pair.run(1, parameters, only, dir, |guest| {
        guest.icount_shift = Some(0)
    })?;
    judge(&runs)
}

fn instructions(run: &Saved, case: &str) -> Option<f64> {
    Some(column(run, case, Unit::Nanoseconds).get(&1)?.median)
}

fn judge(runs: &[Saved; 2]) -> Result<Findings> {
    for scale in runs.iter().filter_map(|run| instructions(run, CLOCK)) {
        ensure!(
            (0.99..1.01).contains(&scale),
            "the guest's clock does not count instructions: it gave {scale:.3} for one"
        );
    }
    let mut text = saved::identity(runs)?;
    text += "EMULATED: instructions for each operation, on one CPU. These are not times.\n";
    let mut faults = Vec::new();
    let mut row = |name: &str, theirs: f64, ours: f64| {
        let ratio = ours / theirs;
        if ratio > LIMIT {
            faults.push(format!(
                "{name} takes {ratio:.3} times the instructions, over {LIMIT}"
            ));
        }
        format!(
            "{name:24} {:>9} {:>9} {ratio:7.3}\n",
            figure(theirs),
            figure(ours)
        )
    };

    text += "\ncase                         stock   patched   ratio\n";
    for case in runs[0].cases().into_iter().filter(|case| *case != CLOCK) {
        let of =
            |run| instructions(run, case).with_context(|| format!("one kernel skipped {case}"));
        text += &row(case, of(&runs[0])?, of(&runs[1])?);
    }
    let mut additions = String::new();
    for (_, _, cases) in BY_CASE {
        let [base, .., peer, case] = cases else {
            continue;
        };
        match [peer, case].map(|case| Some(added(&runs[0], base, case).get(&1)?.median)) {
            [Some(theirs), Some(ours)] => {
                ensure!(theirs > 0.0, "{peer} adds no instruction to {base}");
                additions += &row(case, theirs, ours);
            }
            [None, Some(_)] => additions += &format!("{case:24} not judged: it needs {peer}\n"),
            [_, None] => {}
        }
    }
    if !additions.is_empty() {
        text += &format!("\nwhat it adds, on stock        peer      ours   ratio\n{additions}");
    }
    Ok(Findings { text, faults })
}

#[cfg(test)]
mod tests {
    use super::super::saved::tests::pair;
    use super::*;

    #[test]
    fn ours_may_take_a_twentieth_more_than_stock_or_add_a_twentieth_more_than_its_peer() {
        let rows = |entry, recorder| {
            format!(
                "1,uprobe/entry,1,1,0,{entry}\n1,sched/unrecorded,1,1,0,1000\n\
                 1,sched/ring_buffer,1,1,0,1100\n1,sched/recorder,1,1,0,{recorder}\n"
            )
        };
        let faults =
            |stock: String, patched: String| judge(&pair(&stock, &patched)).unwrap().faults;
        assert!(faults(rows(100, 1104), rows(104, 1104)).is_empty());
        let faults = faults(rows(100, 1107), rows(106, 1107));
        assert!(
            faults[0].starts_with("uprobe/entry takes 1.060"),
            "{faults:?}"
        );
        assert!(
            faults[1].starts_with("sched/recorder takes 1.070"),
            "{faults:?}"
        );
    }

    #[test]
    fn a_case_that_ran_without_its_peer_is_named_as_not_judged() {
        let rows = "1,sched/unrecorded,1,1,0,1000\n1,sched/recorder,1,1,0,1100\n";
        let text = judge(&pair(rows, rows)).unwrap().text;
        assert!(text.contains("not judged: it needs sched/ring_buffer"));
        assert!(!text.contains("dispatcher"));
    }

    #[test]
    fn a_clock_that_does_not_count_instructions_is_refused() {
        let clock = |time| format!("1,{CLOCK},1,1000,0,{time}\n");
        assert!(judge(&pair(&clock(1001), &clock(1002))).is_ok());
        assert!(judge(&pair(&clock(1001), &clock(1100))).is_err());
    }
}
