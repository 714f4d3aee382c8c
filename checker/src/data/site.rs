//! Places in the source.

use std::fmt;
use std::panic::Location;
use std::sync::OnceLock;

/// Finds the file and line of a [`Site::Code`].
type SourceLine = fn(usize) -> Option<(String, u32)>;

static SOURCE_LINE: OnceLock<SourceLine> = OnceLock::new();

/// Where in the source a step was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Site {
    Line(&'static str, u32),
    /// A return address in instrumented C, which is looked up only if it is to be shown.
    Code(usize),
    Unknown,
}

impl Site {
    /// The front end that makes `Code` sites says how to look them up.
    pub(crate) fn look_up_with(source_line: SourceLine) {
        SOURCE_LINE.get_or_init(|| source_line);
    }

    #[track_caller]
    pub(crate) fn caller() -> Self {
        let location = Location::caller();
        Self::Line(location.file(), location.line())
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, line) = match *self {
            Self::Line(file, line) => (file.into(), line),
            Self::Code(address) => match SOURCE_LINE.get().and_then(|look_up| look_up(address)) {
                Some(found) => found,
                None => return f.write_str("an unknown line"),
            },
            Self::Unknown => return f.write_str("an unknown line"),
        };
        // The last two parts are enough to tell files apart, and keep a schedule narrow.
        let start = file
            .rmatch_indices('/')
            .nth(1)
            .map_or(0, |(slash, _)| slash + 1);
        write!(f, "{}:{line}", &file[start..])
    }
}
