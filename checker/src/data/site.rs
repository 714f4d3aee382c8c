//! Places in the source.

use std::fmt;
use std::panic::Location;

/// Where in the source a step was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Site {
    Line(&'static str, u32),
    Unknown,
}

impl Site {
    #[track_caller]
    pub(crate) fn caller() -> Self {
        let location = Location::caller();
        Self::Line(location.file(), location.line())
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Line(file, line) = *self else {
            return f.write_str("an unknown line");
        };
        // The last two parts are enough to tell files apart, and keep a schedule narrow.
        let start = file
            .rmatch_indices('/')
            .nth(1)
            .map_or(0, |(slash, _)| slash + 1);
        write!(f, "{}:{line}", &file[start..])
    }
}
