//! A trace, laid out as a table.

use std::fmt::Write;

/// Who, operation, location, ordering, value, source.
pub(crate) type Row = [String; 6];

/// The table of `steps` rows, of which `row` gives each.
pub(crate) fn render(steps: usize, row: impl Fn(usize) -> Row) -> String {
    /// A long schedule is a loop, whose start and end say all there is to say.
    const HEAD: usize = 60;
    const TAIL: usize = 20;

    let skipped = HEAD..steps.saturating_sub(TAIL).max(HEAD);
    let header = [
        "who",
        "operation",
        "location",
        "ordering",
        "value",
        "source",
    ]
    .map(String::from);
    let shown = (0..steps).filter(|index| !skipped.contains(index));
    let rows = shown.map(|index| ((index + 1).to_string(), row(index)));
    let rows: Vec<_> = [("#".into(), header)].into_iter().chain(rows).collect();
    let width = |column: usize| {
        rows.iter()
            .map(|(_, row)| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: [usize; 6] = std::array::from_fn(width);

    let mut text = String::from("\n");
    for (index, (number, row)) in rows.iter().enumerate() {
        if index == HEAD + 1 && !skipped.is_empty() {
            _ = write!(text, "\n      ({} steps left out)", skipped.len());
        }
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("  {cell:width$}"));
        _ = write!(
            text,
            "\n{number:>4}{}",
            cells.collect::<String>().trim_end()
        );
    }
    text + "\n"
}
