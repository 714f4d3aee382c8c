//! A trace, laid out as a table.

use std::fmt::Write;

/// Who, operation, location, ordering, value, source.
pub(crate) type Row = [String; 6];

/// A step that is shown.
struct Entry {
    step: usize,
    /// It ends a turn of this many steps, which then repeats this many times more.
    repeats: Option<(usize, usize)>,
}

/// Leaves out the turns of a spin that repeat its first.
fn fold(steps: usize, is_same: impl Fn(usize, usize) -> bool) -> Vec<Entry> {
    const LONGEST_TURN: usize = 8;
    let (mut entries, mut step) = (Vec::new(), 0);
    while step < steps {
        let repeats = |turn: usize| {
            let same = (step + turn..steps).take_while(|&later| is_same(later - turn, later));
            Some((turn, same.count() / turn)).filter(|&(_, times)| times >= 2)
        };
        let repeats = (1..=LONGEST_TURN).find_map(repeats);
        let (turn, times) = repeats.unwrap_or((1, 0));
        entries.extend((step..step + turn).map(|shown| Entry {
            step: shown,
            repeats: repeats.filter(|_| shown + 1 == step + turn),
        }));
        step += turn * (1 + times);
    }
    entries
}

/// The table of `steps` rows, of which `row` gives each.
pub(crate) fn render(
    steps: usize,
    is_same: impl Fn(usize, usize) -> bool,
    row: impl Fn(usize) -> Row,
) -> String {
    /// A long schedule is a loop, whose start and end say all there is to say.
    const HEAD: usize = 150;
    const TAIL: usize = 50;

    let mut entries = fold(steps, is_same);
    let skipped = HEAD.min(entries.len())
        ..entries
            .len()
            .saturating_sub(TAIL)
            .max(HEAD)
            .min(entries.len());
    let left_out = (!skipped.is_empty()).then(|| entries[skipped.end].step - entries[HEAD].step);
    entries.drain(skipped);

    let header = [
        "who",
        "operation",
        "location",
        "ordering",
        "value",
        "source",
    ]
    .map(String::from);
    let rows = Vec::from_iter(entries.iter().map(|entry| row(entry.step)));
    let widths: [usize; 6] = std::array::from_fn(|column| {
        let cells = rows.iter().chain([&header]).map(|row| &row[column]);
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    });
    let line = |number: &str, row: &Row| {
        let cells = (row.iter().zip(widths)).map(|(cell, width)| format!("  {cell:width$}"));
        format!("\n{number:>4}{}", cells.collect::<String>().trim_end())
    };

    let mut text = format!("\n{}", line("#", &header));
    for (index, (entry, row)) in entries.iter().zip(&rows).enumerate() {
        if let Some(steps) = left_out.filter(|_| index == HEAD) {
            _ = write!(text, "\n      ({steps} steps left out)");
        }
        text += &line(&(entry.step + 1).to_string(), row);
        _ = match entry.repeats {
            Some((1, more)) => write!(text, "  ({} times)", more + 1),
            Some((turn, more)) => write!(text, "  (these {turn} rows, {} times)", more + 1),
            None => Ok(()),
        };
    }
    text + "\n"
}
