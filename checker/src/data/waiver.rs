//! Data races that a model names, so that the search goes on past them.

use std::ops::RangeInclusive;

use super::site::Site;

/// The races of a function, of a `FILE:LINE`, or on a variable or a field.
pub(crate) struct Waiver {
    pub(crate) name: String,
    /// The file and the lines of the function with that name.
    pub(crate) function: Option<(String, RangeInclusive<u32>)>,
}

impl Waiver {
    pub(crate) fn covers_site(&self, site: Site) -> bool {
        let Site::Line(file, line) = site else {
            return false;
        };
        let is_named = |(end, number): (&str, &str)| {
            let start = file.strip_suffix(end);
            number.parse() == Ok(line) && start.is_some_and(|s| s.is_empty() || s.ends_with('/'))
        };
        self.name.rsplit_once(':').is_some_and(is_named)
            || (self.function.iter()).any(|(own, lines)| own == file && lines.contains(&line))
    }

    /// `location` is as a report has it. The waiver names all of it, or one of its identifiers.
    pub(crate) fn covers_location(&self, location: &str) -> bool {
        // What follows is the thread whose local it is.
        let path = location.split(" of ").next().unwrap_or_default();
        let mut identifiers = path.split(|c: char| !c.is_alphanumeric() && c != '_');
        [location, path].contains(&self.name.as_str()) || identifiers.any(|name| name == self.name)
    }
}
