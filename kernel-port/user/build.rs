// SPDX-License-Identifier: GPL-2.0 OR MIT
//! Builds the glue around the unchanged headers, against the shim's native backend.

use std::{fs, io, path::PathBuf};

fn sources(directory: &str) -> io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(directory)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "c"));
    files.sort();
    Ok(files)
}

fn main() -> io::Result<()> {
    for directory in ["glue", "../include", "../shim/common", "../shim/native"] {
        println!("cargo::rerun-if-changed={directory}");
    }
    cc::Build::new()
        .files(sources("glue")?)
        .files(sources("../shim/native")?)
        .includes(["../include", "../shim/common", "../shim/native"])
        .std("gnu11")
        .opt_level(2)
        // As the kernel is built.
        .flags(["-fno-strict-aliasing", "-fno-strict-overflow"])
        .flags([
            "-Wno-unused-parameter",
            "-Wno-sign-compare",
            "-Werror=implicit-function-declaration",
        ])
        .compile("kslots_glue");
    Ok(())
}
