//! The tables of `docs/performance/scaling.md`, each of which lies between two comments.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Where the page is.
pub fn path() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/performance/scaling.md")
}

/// Where the table of this name lies in the page's text.
///
/// # Errors
///
/// If either comment is missing.
pub fn locate(page: &str, name: &str) -> Result<Range<usize>> {
    const END: &str = "<!-- end -->";
    let opening = format!("<!-- simulated: {name} -->\n");
    let missing = |comment: &str| format!("the scaling page lacks {}", comment.trim());
    let start = page.find(&opening).with_context(|| missing(&opening))? + opening.len();
    let len = page[start..].find("<!--");
    let len = len.filter(|len| page[start + len..].starts_with(END));
    Ok(start..start + len.with_context(|| missing(&format!("{END} after {opening}")))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_never_runs_on_into_the_next() {
        let page = "<!-- simulated: a -->\n1\n<!-- simulated: b -->\n2\n<!-- end -->\n";
        assert_eq!(&page[locate(page, "b").unwrap()], "2\n");
        let error = |name| locate(page, name).unwrap_err().to_string();
        assert!(error("a").ends_with("lacks <!-- end --> after <!-- simulated: a -->"));
        assert!(error("c").ends_with("lacks <!-- simulated: c -->"));
    }
}
