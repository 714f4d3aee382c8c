//! The instrumentation, on IR for a machine that need not be this one.

use std::fs;

use super::Source;
use super::build::translate;
use super::compiler::{clang, run};

#[test]
fn instrumented_ir_compiles_for_each_supported_host() {
    let manifest = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let gallery = fs::read_dir(manifest.join("gallery")).unwrap();
    let files = gallery.map(|file| file.unwrap().path());
    let fixes = files.filter(|file| file.to_string_lossy().ends_with(".fix.c"));
    for file in fixes.chain([manifest.join("tests/c/language.c")]) {
        let globals = ["x86_64", "aarch64"].map(|machine| {
            let target = format!("--target={machine}-linux-gnu");
            let mut source = Source::new(&file);
            source.flags.push(target.clone().into());
            let directory = tempfile::tempdir().unwrap();
            let instrumented = translate(&source, directory.path()).unwrap();
            assert!(instrumented.text.contains(&format!("triple = \"{machine}")));
            fs::write(directory.path().join("code.ll"), instrumented.text).unwrap();
            let mut compile = clang().unwrap();
            run(compile
                .current_dir(&directory)
                .args([&target, "-c", "code.ll"]))
            .unwrap();
            Vec::from_iter(
                instrumented
                    .globals
                    .into_iter()
                    .map(|global| global.variable.name),
            )
        });
        assert_eq!(globals[0], globals[1], "{}", file.display());
    }
}
