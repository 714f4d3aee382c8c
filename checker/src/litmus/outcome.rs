//! A test's answer, and its text in herd7's form.

use std::collections::BTreeSet;
use std::fmt;

use rustc_hash::FxHashSet;

use super::condition::Quantifier;
use super::error::Error;
use super::flags::Flags;
use super::parser::Test;
use super::value::Value;

/// What LKMM allows a test to do. It prints as herd7's answer does.
pub struct Outcome<'a> {
    pub(super) test: &'a Test,
    /// The final values of what the test observes.
    pub(super) states: FxHashSet<Vec<Value>>,
    /// How many executions meet the condition, and how many do not.
    pub(super) meeting: u64,
    pub(super) failing: u64,
    pub(super) flags: Flags,
    pub(super) witness: Option<String>,
    pub(super) racy: Option<String>,
    /// The lines at which some execution used a bad pointer.
    pub(super) bad_addresses: BTreeSet<usize>,
}

impl Outcome<'_> {
    /// For Graphviz, an execution that meets an `exists` or `~exists` clause, or that breaks a
    /// `forall`. Failing that, one with a data race.
    pub fn graph(&self) -> Option<&str> {
        self.witness.as_deref().or(self.racy.as_deref())
    }

    /// What the answer leaves out, as herd7's does.
    pub fn warnings(&self) -> impl Iterator<Item = Error> {
        let message = "the executions in which this pointer is not valid are left out";
        (self.bad_addresses.iter()).map(move |&line| Error::at(line, message))
    }

    fn write_states(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let locations = &self.test.program.locations;
        let name = |value: &Value| match *value {
            Value::Address(location, _) => Some(&locations[usize::from(location)]),
            _ => None,
        };
        let mut states = Vec::from_iter(&self.states);
        states.sort_by_cached_key(|state| Vec::from_iter(state.iter().map(|it| (name(it), *it))));
        let variables = Vec::from_iter(self.test.observed.iter().map(|it| it.show()));
        writeln!(f, "States {}", states.len())?;
        for state in states {
            let mut separator = "";
            for (variable, value) in variables.iter().zip(state) {
                write!(f, "{separator}{variable}={};", value.show(locations))?;
                separator = " ";
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl fmt::Display for Outcome<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, meeting, failing) = (&self.test.name, self.meeting, self.failing);
        let (kind, keyword, is_ok, positive, negative) = match self.test.quantifier {
            Quantifier::Exists => ("Allowed", "exists", meeting > 0, meeting, failing),
            Quantifier::NotExists => ("Forbidden", "~exists", meeting == 0, failing, meeting),
            Quantifier::ForAll => ("Required", "forall", failing == 0, meeting, failing),
        };
        writeln!(f, "Test {name} {kind}")?;
        self.write_states(f)?;
        writeln!(f, "{}\nWitnesses", if is_ok { "Ok" } else { "No" })?;
        writeln!(f, "Positive: {positive} Negative: {negative}")?;
        for flag in &self.flags {
            writeln!(f, "Flag {flag}")?;
        }
        let condition = self.test.condition.show(&self.test.program.locations);
        writeln!(f, "Condition {keyword} ({condition})")?;
        let observation = match (meeting, failing) {
            (0, _) => "Never",
            (_, 0) => "Always",
            _ => "Sometimes",
        };
        writeln!(f, "Observation {name} {observation} {meeting} {failing}")
    }
}
