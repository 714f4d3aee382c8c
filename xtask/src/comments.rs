//! Tells code from its comments and literals, in C and in the library's Rust.

/// The lines without their comments, and with `literals` without what is in quotes.
pub fn blank(text: &str, literals: bool) -> Vec<String> {
    let mut kept = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let until = |end: &str| rest[2..].find(end).map(|at| at + 2);
        let (length, keep) = if rest.starts_with("/*") {
            (until("*/").map(|at| at + 2), false)
        } else if rest.starts_with("//") {
            (until("\n"), false)
        } else if matches!(first, '"' | '\'') {
            let mut escaped = true;
            let end = rest.find(|c| {
                let ends = !escaped && (c == first || c == '\n');
                escaped = !escaped && c == '\\';
                ends
            });
            (end.map(|at| at + 1), !literals)
        } else {
            (Some(first.len_utf8()), true)
        };
        let piece;
        (piece, rest) = rest.split_at(length.unwrap_or(rest.len()));
        kept.extend(piece.chars().filter(|c| keep || *c == '\n'));
    }
    let lines = kept.split('\n').take(text.lines().count());
    lines.map(String::from).collect()
}
