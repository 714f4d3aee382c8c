//! Runs a page's C blocks inside its driver, `c/PAGE.c`.
//!
//! A block is a fragment. The driver declares what it leaves out, includes it as `block1.h`,
//! `block2.h` and so on, and checks what it did.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Panics unless the page's blocks compile without a warning, and their driver passes.
pub fn run(name: &str, page: &str) {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let driver = here.join(format!("c/{name}.c"));
    let driver_text = fs::read_to_string(&driver)
        .unwrap_or_else(|error| panic!("the page's C needs {}: {error}", driver.display()));
    let dir = Path::new(env!("OUT_DIR")).join(name);
    fs::create_dir_all(&dir).unwrap();

    // A block may land inside a function, so its headers go first. Drivers name none of ours.
    let mut includes = String::new();
    for (number, rest) in (1..).zip(page.split("```c\n").skip(1)) {
        let (block, _) = rest.split_once("```").expect("the block has no end");
        let file = format!("block{number}.h");
        assert!(driver_text.contains(&file), "c/{name}.c leaves out {file}");
        fs::write(dir.join(file), block).unwrap();
        let lines = block.split_inclusive('\n');
        includes.extend(lines.filter(|line| line.starts_with("#include")));
    }
    fs::write(dir.join("includes.h"), includes).unwrap();

    let (port, program) = (here.join("../../kernel-port"), dir.join(name));
    let mut compiler = Command::new(env::var_os("CC").unwrap_or_else(|| "cc".into()));
    compiler.args(["-std=gnu11", "-pthread", "-Wall", "-Werror"]);
    compiler.args(["-fno-strict-aliasing", "-fno-strict-overflow"]);
    for part in ["include", "shim/common", "shim/native"] {
        compiler.arg("-I").arg(port.join(part));
    }
    compiler.arg("-I").arg(&dir).arg("-o").arg(&program);
    compiler
        .arg(driver)
        .args(sources(&port.join("shim/native")));
    succeed(&mut compiler);
    succeed(&mut Command::new(program));
}

fn sources(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let files = fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|end| end == "c"))
}

fn succeed(command: &mut Command) {
    let done = command.output().unwrap();
    let errors = String::from_utf8_lossy(&done.stderr);
    assert!(
        done.status.success(),
        "{command:?}: {}\n{errors}",
        done.status
    );
}
