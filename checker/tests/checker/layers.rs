//! The imports point one way, as docs/checker-design.md says.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Each layer, and those that it may import.
const LAYERS: [(&str, &[&str]); 9] = [
    ("data", &[]),
    ("lkmm", &[]),
    ("state", &["data"]),
    ("kernel", &["data", "state"]),
    ("engine", &["data", "lkmm", "state", "kernel"]),
    ("driver", &["data", "state", "engine"]),
    ("rust", &["data", "state", "kernel", "driver"]),
    ("c", &["data", "state", "kernel", "rust"]),
    ("litmus", &["lkmm"]),
];

/// The first name of each path that follows `prefix`, as in `prefix{a, b::c}`.
fn imports(file: &Path, prefix: &str) -> BTreeSet<String> {
    let text = fs::read_to_string(file).unwrap();
    let code = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let code = Vec::from_iter(code).join(" ");
    let first = |path: &str| {
        let mut words = path
            .trim()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        words.next().unwrap().to_string()
    };
    let paths = code
        .split(prefix)
        .skip(1)
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => list.split(';').next().unwrap().split(',').collect(),
            None => vec![rest],
        });
    paths.map(first).collect()
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| files(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.into()],
    }
}

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

#[test]
fn a_layer_imports_only_those_below_it() {
    let directories = fs::read_dir(source())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    assert_eq!(
        directories.filter(|path| path.is_dir()).count(),
        LAYERS.len()
    );
    for (layer, below) in LAYERS {
        for file in files(&source().join(layer)) {
            let mut others = imports(&file, "crate::");
            others.retain(|other| other != layer && !below.contains(&other.as_str()));
            assert!(others.is_empty(), "{} imports {others:?}", file.display());
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut left = BTreeMap::new();
    for file in files(&source()) {
        let sibling = |name: String| file.with_file_name(name + ".rs");
        let siblings = Vec::from_iter(imports(&file, "super::").into_iter().map(sibling));
        left.insert(file, siblings);
    }
    assert!(left.values().flatten().any(|file| left.contains_key(file)));
    let is_leaf = |left: &BTreeMap<_, Vec<_>>, file: &PathBuf| {
        left[file]
            .iter()
            .all(|other| other == file || !left.contains_key(other))
    };
    while let Some(leaf) = left.keys().find(|file| is_leaf(&left, file)).cloned() {
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "a circle is among {:#?}", left.keys());
}
