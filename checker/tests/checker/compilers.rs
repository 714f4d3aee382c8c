//! Each clang that is installed gives the same verdicts, with typed pointers and with opaque ones.

use std::collections::BTreeSet;
use std::process::Command;
use std::{env, fs};

/// The default, and each `clang-NN` on the path. Only version 14 has to be asked for opaque pointers.
fn compilers() -> BTreeSet<String> {
    let path = env::var_os("PATH").unwrap();
    let files = env::split_paths(&path).flat_map(fs::read_dir).flatten();
    let mut compilers = BTreeSet::from([String::new()]);
    for name in files
        .flatten()
        .flat_map(|file| file.file_name().into_string())
    {
        match name.strip_prefix("clang-").map(str::parse::<u32>) {
            Some(Ok(14)) => compilers.extend([format!("{name} -mllvm -opaque-pointers"), name]),
            Some(Ok(15..)) => compilers.extend([name]),
            _ => {}
        }
    }
    compilers
}

/// The file passes, and with `-DBROKEN` fails with `message`.
fn each_clang_judges(file: &str, message: &str) {
    for compiler in compilers() {
        for (define, status, part) in [("-DINTACT", 0, "exhaustive"), ("-DBROKEN", 1, message)] {
            let output = Command::new(env!("CARGO_BIN_EXE_kslots-check"))
                .envs((!compiler.is_empty()).then_some(("CLANG", &compiler)))
                .arg(define)
                .arg(format!("{}/tests/c/{file}", env!("CARGO_MANIFEST_DIR")))
                .output()
                .unwrap();
            let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            let is_right = output.status.code() == Some(status) && text.contains(part);
            assert!(is_right, "{compiler} {define}:\n{text}");
        }
    }
}

#[test]
fn each_clang_keeps_a_dependency_through_aggregates_and_calls() {
    each_clang_judges("language.c", "== 1 is false in reader, at c/language.c:56");
}

#[test]
fn a_field_never_depends_on_what_its_neighbour_does() {
    each_clang_judges("fields.c", "!first || !second is false");
}
