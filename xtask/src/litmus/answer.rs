//! What herd7 and the checker print about a test, and how two such answers differ.

use std::collections::BTreeSet;

#[derive(Debug)]
pub struct Answer {
    /// Each final state, and each `Flag` line.
    findings: BTreeSet<String>,
    /// Never, Sometimes or Always.
    observation: String,
    /// The executions in which the condition holds, and those in which it does not.
    pub counts: [u64; 2],
}

#[derive(Debug, PartialEq)]
pub enum Difference {
    /// herd7 has this state or flag, and the checker does not.
    FalsePass(String),
    /// The checker alone has this one.
    FalseAlarm(String),
}

impl Answer {
    pub fn parse(output: &str) -> Option<Self> {
        let mut lines = output.lines();
        let states = lines.find_map(|line| line.strip_prefix("States "))?;
        let states = lines.by_ref().take(states.parse().ok()?);
        let mut findings: BTreeSet<_> = states.map(renumber_unknowns).collect();
        let flags = lines.clone().filter(|line| line.starts_with("Flag "));
        findings.extend(flags.map(String::from));
        let last = lines.find(|line| line.starts_with("Observation "))?;
        let [.., observation, positive, negative] = last.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            findings,
            observation: observation.into(),
            counts: [positive.parse().ok()?, negative.parse().ok()?],
        })
    }

    /// The gravest way in which this answer differs from herd7's.
    pub fn difference(&self, herd: &Self) -> Option<Difference> {
        if let Some(missing) = herd.findings.difference(&self.findings).next() {
            return Some(Difference::FalsePass(missing.clone()));
        }
        if let Some(extra) = self.findings.difference(&herd.findings).next() {
            return Some(Difference::FalseAlarm(extra.clone()));
        }
        // The states are the same, so the condition was misread.
        (self.observation != herd.observation)
            .then(|| Difference::FalsePass(format!("Observation {}", herd.observation)))
    }

    /// Whether it is what the test's `Result:` comment predicts.
    pub fn meets_result_line(&self, test: &str) -> bool {
        let Some((_, result)) = test.lines().find_map(|line| line.split_once("* Result: ")) else {
            return false;
        };
        let outcome = match self.counts {
            [0, 0] => "DEADLOCK",
            _ => &self.observation,
        };
        result.split_whitespace().next() == Some(outcome)
            && result.contains("DATARACE") == self.findings.contains("Flag data-race")
    }
}

/// A value out of thin air is `S` and a number, which tells only which such values are equal.
fn renumber_unknowns(state: &str) -> String {
    let mut seen = Vec::new();
    let mut renumbered = String::new();
    for item in state.split_inclusive(';') {
        match item.split_once("=S") {
            Some((name, number)) if number.trim_end_matches(';').parse::<u32>().is_ok() => {
                if !seen.contains(&number) {
                    seen.push(number);
                }
                let index = seen.iter().take_while(|&&other| other != number).count();
                renumbered += &format!("{name}=S{index};");
            }
            _ => renumbered += item,
        }
    }
    renumbered
}

#[cfg(test)]
mod tests {
    use super::Difference::{FalseAlarm, FalsePass};
    use super::*;

    fn answer(states: &[&str], flags: &str, observation: &str) -> Answer {
        let (count, states) = (states.len(), states.join("\n"));
        let text = format!("States {count}\n{states}\nNo\n{flags}\nObservation t {observation}\n");
        Answer::parse(&text).unwrap()
    }

    #[test]
    fn what_the_checker_lacks_is_a_false_pass_whatever_it_adds() {
        let herd = answer(&["[x]=1;"], "Flag data-race", "Never 0 1");
        let differs = |states, flags, seen| answer(states, flags, seen).difference(&herd);
        assert_eq!(differs(&["[x]=1;"], "Flag data-race", "Never 0 2"), None);
        assert_eq!(
            differs(&["[x]=1;", "[x]=2;"], "", "Never 0 2"),
            Some(FalsePass("Flag data-race".into()))
        );
        assert_eq!(
            differs(&["[x]=1;", "[x]=2;"], "Flag data-race", "Never 0 2"),
            Some(FalseAlarm("[x]=2;".into()))
        );
        assert_eq!(
            differs(&["[x]=1;"], "Flag data-race", "Always 1 0"),
            Some(FalsePass("Observation Never".into()))
        );
    }

    #[test]
    fn values_out_of_thin_air_differ_only_in_which_are_equal() {
        let state = |state| answer(&[state], "", "Never 0 1");
        let herd = state("[x]=S8; [y]=S8;");
        assert_eq!(state("[x]=S1; [y]=S1;").difference(&herd), None);
        assert!(state("[x]=S8; [y]=S9;").difference(&herd).is_some());
    }

    #[test]
    fn a_result_line_names_the_outcome_and_any_race() {
        let racy = answer(&["[x]=1;"], "Flag data-race", "Never 0 1");
        assert!(racy.meets_result_line(" * Result: Never DATARACE"));
        for wrong in [" * Result: Never", " * Result: Sometimes DATARACE", ""] {
            assert!(!racy.meets_result_line(wrong), "{wrong}");
        }
        let stuck = answer(&[], "", "Never 0 0");
        assert!(stuck.meets_result_line(" * Result: DEADLOCK"));
        assert!(!stuck.meets_result_line(" * Result: Never"));
    }
}
