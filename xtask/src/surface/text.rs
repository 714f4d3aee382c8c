//! What the readers of source and of pages do to text.

/// A declaration on one line, however it was wrapped.
pub fn one_line(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    line.replace("( ", "(")
        .replace(", )", ")")
        .replace(", }", " }")
        .trim_end_matches(',')
        .into()
}

/// The text after the first `start` and before the next `end`.
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// The text without each stretch from a `start` to the next `end`.
pub fn without(mut text: &str, start: &str, end: &str) -> String {
    let mut kept = String::new();
    while let Some((before, rest)) = text.split_once(start) {
        kept += before;
        text = rest.split_once(end).map_or("", |(_, after)| after);
    }
    kept + text
}
