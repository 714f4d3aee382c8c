//! What a test asks about its final state.

use super::program::Register;
use super::value::Value;

/// These sort as herd7 lists them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Variable {
    Register {
        thread: usize,
        name: String,
        register: Register,
    },
    Location {
        name: String,
        location: usize,
    },
}

impl Variable {
    pub(super) fn show(&self) -> String {
        match self {
            Self::Register { thread, name, .. } => format!("{thread}:{name}"),
            Self::Location { name, .. } => format!("[{name}]"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quantifier {
    Exists,
    NotExists,
    ForAll,
}

pub(super) enum Proposition {
    Constant(bool),
    Is(Variable, Value),
    Same(Variable, Variable),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl Proposition {
    pub(super) fn holds(&self, value: &impl Fn(&Variable) -> Value) -> bool {
        match self {
            Self::Constant(truth) => *truth,
            Self::Is(variable, wanted) => value(variable) == *wanted,
            Self::Same(left, right) => value(left) == value(right),
            Self::Not(inner) => !inner.holds(value),
            Self::All(parts) => parts.iter().all(|part| part.holds(value)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(value)),
        }
    }

    pub(super) fn variables(&self) -> Vec<&Variable> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Is(variable, _) => vec![variable],
            Self::Same(left, right) => vec![left, right],
            Self::Not(inner) => inner.variables(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::variables).collect(),
        }
    }

    pub(super) fn show(&self, locations: &[String]) -> String {
        let show = |part: &Self| match (self, part) {
            (Self::All(_), Self::Any(_)) => format!("({})", part.show(locations)),
            _ => part.show(locations),
        };
        match self {
            Self::Constant(truth) => truth.to_string(),
            Self::Is(variable, value) => format!("{}={}", variable.show(), value.show(locations)),
            Self::Same(left, right) => format!("{}={}", left.show(), right.show()),
            Self::Not(inner) => format!("not ({})", show(inner)),
            Self::All(parts) => Vec::from_iter(parts.iter().map(show)).join(" /\\ "),
            Self::Any(parts) => Vec::from_iter(parts.iter().map(show)).join(" \\/ "),
        }
    }
}
