//! Counts agreements and times, and gives a verdict for each requirement.

use std::path::Path;

use anyhow::{Result, ensure};

use super::answer::{Answer, Difference};
use super::herd;
use super::timed::Timed;

#[derive(Default)]
pub struct Table {
    /// Of the tests judged by their `Result:` lines.
    judged: usize,
    as_predicted: usize,
    /// Of the tests that herd7 does not decide.
    not_given: usize,
    too_slow: usize,
    refused: usize,
    /// Of those that it does.
    agree: usize,
    same_counts: usize,
    false_passes: usize,
    false_alarms: usize,
    no_verdict: usize,
    times: Vec<Times>,
}

struct Times {
    herd: f64,
    checker: f64,
}

struct Row {
    tests: &'static str,
    required: &'static str,
    found: String,
    is_met: bool,
}

impl Table {
    pub fn judge(&mut self, test: &Path, text: &str, ours: &Timed) {
        self.judged += 1;
        if Answer::parse(&ours.output).is_some_and(|answer| answer.meets_result_line(text)) {
            self.as_predicted += 1;
        } else {
            println!("not as predicted: {}\n{}", test.display(), ours.output);
        }
    }

    pub fn leave_out(&mut self) {
        self.not_given += 1;
    }

    /// Runs the checker if herd7 has an answer, and prints any difference.
    pub fn compare(
        &mut self,
        test: &Path,
        theirs: &Timed,
        check: impl FnOnce() -> Result<Timed>,
    ) -> Result<()> {
        let Some(expected) = Answer::parse(&theirs.output) else {
            match theirs.timed_out {
                true => self.too_slow += 1,
                false => self.refused += 1,
            }
            return Ok(());
        };
        let (ours, test) = (check()?, test.display());
        self.times.push(Times {
            herd: theirs.seconds,
            checker: ours.seconds,
        });
        let Some(answer) = Answer::parse(&ours.output) else {
            self.no_verdict += 1;
            let why = ours.output.lines().next().unwrap_or("out of time");
            println!("no verdict: {test}: {why}");
            return Ok(());
        };
        match answer.difference(&expected) {
            Some(Difference::FalsePass(missing)) => {
                self.false_passes += 1;
                println!("FALSE PASS: {test}: only herd7 has `{missing}`");
            }
            Some(Difference::FalseAlarm(extra)) => {
                self.false_alarms += 1;
                println!("false alarm: {test}: only the checker has `{extra}`");
            }
            None if answer.counts == expected.counts => {
                self.agree += 1;
                self.same_counts += 1;
            }
            None => {
                self.agree += 1;
                let (ours, theirs) = (answer.counts, expected.counts);
                println!("agrees, but counts {ours:?} executions for herd7's {theirs:?}: {test}");
            }
        }
        Ok(())
    }

    /// Fails if an answer is wrong. Times depend on the machine, so they only get their verdicts.
    pub fn print(&self) -> Result<()> {
        let (answers, times) = (self.answer_rows(), self.time_rows());
        println!("\n| tests | required | found | verdict |\n|---|---|---|---|");
        for row in answers.iter().chain(&times) {
            let verdict = if row.is_met { "met" } else { "NOT MET" };
            let (tests, required, found) = (row.tests, row.required, &row.found);
            println!("| {tests} | {required} | {found} | {verdict} |");
        }
        if self.too_slow + self.refused + self.not_given > 0 {
            println!(
                "\nLeft out: {} that take herd7 over {} s, {} that it refuses, {} that it was not given.",
                self.too_slow,
                herd::SECONDS,
                self.refused,
                self.not_given
            );
        }
        ensure!(!answers.is_empty(), "herd7 decided no test");
        ensure!(
            answers.iter().all(|row| row.is_met),
            "the checker does not agree well enough"
        );
        Ok(())
    }

    fn answer_rows(&self) -> Vec<Row> {
        let decided = self.times.len();
        let predicted = (self.judged > 0).then(|| Row {
            tests: "Linux's, against their `Result:` lines",
            required: "all agree",
            found: format!("{} of {} agree", self.as_predicted, self.judged),
            is_met: self.as_predicted == self.judged,
        });
        let compared = (decided > 0).then(|| Row {
            tests: "those that herd7 decides",
            required: "no false pass; 99% agree",
            found: format!(
                "{} of {decided} agree ({:.2}%), {} in their counts too; \
                 false passes {}, false alarms {}, no verdict {}",
                self.agree,
                100.0 * self.agree as f64 / decided as f64,
                self.same_counts,
                self.false_passes,
                self.false_alarms,
                self.no_verdict
            ),
            is_met: self.false_passes == 0 && 100 * self.agree >= 99 * decided,
        });
        predicted.into_iter().chain(compared).collect()
    }

    fn time_rows(&self) -> Vec<Row> {
        let (slow, rest): (Vec<_>, Vec<_>) = self.times.iter().partition(|times| times.herd > 1.0);
        let mut rows = Vec::new();
        if !slow.is_empty() {
            let ratios = sorted(&slow, |times| times.herd / times.checker);
            let total = |time: fn(&Times) -> f64| sorted(&slow, time).iter().sum::<f64>();
            let overall = total(|times| times.herd) / total(|times| times.checker);
            let (median, least) = (ratios[ratios.len() / 2], ratios[0]);
            rows.push(Row {
                tests: "time, where herd7 takes over 1 s",
                required: "10 times faster",
                found: format!(
                    "{} tests: {overall:.0} times in all, {median:.0} at the median, \
                     {least:.1} at least; {} under 10",
                    slow.len(),
                    ratios.partition_point(|&ratio| ratio < 10.0)
                ),
                is_met: overall.min(median) >= 10.0,
            });
        }
        if !rest.is_empty() {
            let median = |time: fn(&Times) -> f64| sorted(&rest, time)[rest.len() / 2];
            let (ours, theirs) = (median(|times| times.checker), median(|times| times.herd));
            rows.push(Row {
                tests: "time, on the rest",
                required: "a median of 0.2 s at most",
                found: format!("{} tests: {ours:.4} s; herd7 {theirs:.4} s", rest.len()),
                is_met: ours <= 0.2,
            });
        }
        rows
    }
}

fn sorted(times: &[&Times], figure: fn(&Times) -> f64) -> Vec<f64> {
    let mut figures: Vec<_> = times.iter().map(|times| figure(times)).collect();
    figures.sort_by(f64::total_cmp);
    figures
}

#[test]
fn one_false_pass_fails_and_so_do_two_other_differences_in_a_hundred() {
    let timed = |flags: &str| Timed {
        output: format!("States 0\n{flags}\nObservation t Never 0 0\n"),
        ..Timed::default()
    };
    let passes = |odd: &[&str]| {
        let mut table = Table::default();
        for index in 0..100 {
            let ours = timed(odd.get(index).unwrap_or(&"Flag a"));
            (table.compare("t".as_ref(), &timed("Flag a"), || Ok(ours))).unwrap();
        }
        table.print().is_ok()
    };
    let alarm = "Flag a\nFlag b";
    assert!(passes(&[]) && passes(&[alarm]));
    assert!(!passes(&[""]) && !passes(&[alarm, alarm]));
    assert!(Table::default().print().is_err());
}
