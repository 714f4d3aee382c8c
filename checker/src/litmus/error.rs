//! Why a test has no answer.

use std::fmt;

pub(super) type Result<T> = std::result::Result<T, Error>;

/// A test could not be read, or could not be run to its end.
#[derive(Clone, Debug)]
pub struct Error {
    line: Option<usize>,
    message: String,
}

impl Error {
    pub(super) fn new(message: impl fmt::Display) -> Self {
        Self {
            line: None,
            message: message.to_string(),
        }
    }

    pub(super) fn at(line: usize, message: impl fmt::Display) -> Self {
        Self {
            line: Some(line),
            ..Self::new(message)
        }
    }

    /// The line at fault, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
