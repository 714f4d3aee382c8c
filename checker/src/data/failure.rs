//! A failure, told so that a person can follow it.

use std::fmt;

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The model panicked, or an assertion in its C failed.
    Assertion,
    /// A plain access races with another access.
    Race,
    /// A use after free, an overrun, a null pointer or a bad free.
    BadAccess,
    /// Memory was never freed.
    Leak,
    /// Some thread waits, and none can run. A lost wake-up ends so.
    Deadlock,
    /// A thread or handler has not finished within the limits, and may never.
    EndlessLoop,
    /// A lock-free call waits, or a wait-free one takes too many steps.
    Progress,
    /// A history fits no sequential order.
    NotLinearizable,
    /// A required outcome or path was never reached.
    NotReached,
    /// A port does not make the original's accesses.
    Drift,
    /// The model was cut short, and so shows nothing.
    Limit,
    /// The model is wrongly declared, or breaks a primitive's rules.
    Misuse,
    /// The C does not build, or uses what the checker does not support.
    Build,
    /// The checker has a bug.
    Internal,
}

/// Why a model did not pass. `Display` and `Debug` both give the whole story.
#[derive(Clone)]
pub struct Failure {
    kind: FailureKind,
    text: String,
    replay: Option<String>,
    graph: Option<String>,
}

impl Failure {
    pub(crate) fn new(model: &str, kind: FailureKind, message: String) -> Self {
        let headline = match kind {
            FailureKind::Assertion => "failed assertion",
            FailureKind::Race => "data race",
            FailureKind::BadAccess => "bad access",
            FailureKind::Leak => "leak",
            FailureKind::Deadlock => "deadlock",
            FailureKind::EndlessLoop => "no verdict",
            FailureKind::Progress => "no progress",
            FailureKind::NotLinearizable => "not linearizable",
            FailureKind::NotReached => "not reached",
            FailureKind::Drift => "drift",
            FailureKind::Limit => "no verdict",
            FailureKind::Misuse => "misuse",
            FailureKind::Build => "cannot be checked",
            FailureKind::Internal => "no verdict: the checker has a bug, which is not the model's",
        };
        Self {
            kind,
            text: format!("{model}: {headline}: {message}"),
            replay: None,
            graph: None,
        }
    }

    pub(crate) fn with_graph(self, graph: Option<String>) -> Self {
        Self { graph, ..self }
    }

    pub(crate) fn with_replay(self, token: String) -> Self {
        Self {
            replay: Some(token),
            ..self
        }
    }

    /// What went wrong.
    #[must_use]
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// Whether it shows a bug in the code under test. If not, the model is neither right nor wrong.
    #[must_use]
    pub fn is_verdict(&self) -> bool {
        use FailureKind::{Build, EndlessLoop, Internal, Limit, Misuse};
        match self.kind {
            Build | EndlessLoop | Internal | Limit => false,
            // With no execution to show, it is the model's declaration that is wrong.
            Misuse => self.replay.is_some(),
            _ => true,
        }
    }

    /// The token that makes [`Model::replay`](crate::Model::replay) fail in the same way.
    #[must_use]
    pub fn replay(&self) -> Option<&str> {
        self.replay.as_deref()
    }

    /// The execution in Graphviz's language, if [`Engine::Lkmm`](crate::Engine::Lkmm) found it.
    #[must_use]
    pub fn graph(&self) -> Option<&str> {
        self.graph.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        match &self.replay {
            Some(token) => write!(f, "\nTo replay it, set KSLOTS_CHECK_REPLAY={token}"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
