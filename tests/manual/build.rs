//! Finds the pages that have examples, so that a new page needs no entry in any list.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../README.md");
    println!("cargo::rerun-if-changed=../../docs");
    let root = Path::new("../..").canonicalize()?;
    let mut pages = vec![root.join("README.md")];
    for entry in fs::read_dir(root.join("docs"))? {
        pages.push(entry?.path());
    }
    pages.retain(|page| page.extension().is_some_and(|end| end == "md"));

    let mut tests = String::new();
    for page in pages {
        let text = fs::read_to_string(&page)?;
        let stem = page.file_stem().unwrap_or_default().to_string_lossy();
        let name = stem.to_lowercase().replace('-', "_");
        if text.contains("```rust") {
            tests += &format!("#[cfg(doctest)] #[doc = include_str!({page:?})] mod {name} {{}}\n");
        }
        // The checker's pages show its input, which is no program.
        if text.contains("```c\n") && !name.starts_with("checker") && name != "litmus" {
            let body = format!("c::run({name:?}, include_str!({page:?}))");
            tests += &format!("#[test] fn the_c_in_{name}_runs() {{ {body} }}\n");
        }
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&out).join("pages.rs"), tests)
}
