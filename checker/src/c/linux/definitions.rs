//! Which of Linux's files defines a name.

use std::fs;
use std::path::{Path, PathBuf};

/// The files that a model gets without asking, if it needs something of theirs.
const LIBRARIES: [&str; 21] = [
    "kernel/locking/rwsem.c",
    "kernel/locking/semaphore.c",
    "kernel/sched/completion.c",
    "kernel/sched/swait.c",
    "kernel/sched/wait.c",
    "lib/bitmap.c",
    "lib/bsearch.c",
    "lib/cpumask.c",
    "lib/ctype.c",
    "lib/dec_and_lock.c",
    "lib/find_bit.c",
    "lib/list_sort.c",
    "lib/llist.c",
    "lib/math/div64.c",
    "lib/math/gcd.c",
    "lib/math/int_sqrt.c",
    "lib/math/reciprocal_div.c",
    "lib/rbtree.c",
    "lib/refcount.c",
    "lib/sort.c",
    "lib/string.c",
];

/// Where advice looks for a definition.
const CORE: [&str; 6] = ["lib", "kernel", "mm", "block", "ipc", "net/core"];

fn read(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into()
}

/// Whether `text` looks as if it defines `name` for other files. In Linux's style, only what is at
/// file scope starts in the first column.
fn defines(text: &str, name: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.match_indices(name).any(|(at, _)| {
        let before = text[..at].rsplit('\n').next().unwrap_or_default();
        let after = &text[at + name.len()..];
        if before.ends_with(is_word) || after.starts_with(is_word) {
            return false;
        }
        let is_local = ["static ", "extern "].map(|word| before.starts_with(word));
        if !before.is_empty() && !before.starts_with(is_word) || is_local.contains(&true) {
            return false;
        }
        match (before.contains('('), after.starts_with('(')) {
            (true, _) => before.starts_with("EXPORT_") || before.starts_with("DEFINE_"),
            (false, true) => after.chars().find(|c| ";{".contains(*c)) == Some('{'),
            (false, false) => !before.is_empty() && !before.ends_with("struct "),
        }
    })
}

/// The libraries that define any of `names`.
pub(super) fn libraries(tree: &Path, names: &[&str]) -> Vec<&'static str> {
    let is_needed = |library: &&str| {
        let text = read(&tree.join(library));
        names.iter().any(|name| defines(&text, name))
    };
    LIBRARIES.into_iter().filter(is_needed).collect()
}

fn search(path: &Path, name: &str, found: &mut Vec<PathBuf>) {
    if let Ok(entries) = fs::read_dir(path) {
        (entries.flatten()).for_each(|entry| search(&entry.path(), name, found));
    } else if path.extension() == Some("c".as_ref()) && defines(&read(path), name) {
        found.push(path.into());
    }
}

/// What to do about a use of `name`, which is not defined.
pub(super) fn advice(tree: &Path, name: &str) -> String {
    let mut found = Vec::new();
    (CORE.iter()).for_each(|part| search(&tree.join(part), name, &mut found));
    found.sort();
    let include = |file: &PathBuf| {
        let file = file.strip_prefix(tree).unwrap_or(file);
        format!("add #include \"{}\", or ", file.display())
    };
    let includes: String = found.iter().take(3).map(include).collect();
    format!("`{name}`, which is not defined: {includes}define it in the model")
}
