//! Builds the glue a second time, on a backend that lets an interrupt strike at each atomic access.

use std::env;

const PORT: &str = "../kernel-port";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
    let mut build = cc::Build::new();
    for name in [
        "freelist",
        "xol",
        "breakpoint",
        "function_table",
        "recorder",
    ] {
        let file = format!("{PORT}/user/glue/{name}.c");
        println!("cargo::rerun-if-changed={file}");
        let table = format!("ks_stepped_{name}");
        build.file(file).define(&format!("ks_glue_{name}"), &*table);
    }
    let port = ["include", "shim/common", "shim/native"].map(|part| format!("{PORT}/{part}"));
    for directory in ["shim".into()].into_iter().chain(port) {
        println!("cargo::rerun-if-changed={directory}");
        build.include(directory);
    }
    if env::var_os("CARGO_CFG_FUZZING").is_some() {
        // libFuzzer reads only clang's counters.
        build.compiler("clang").flags([
            "-fsanitize=fuzzer-no-link,undefined",
            "-fsanitize-trap=undefined",
        ]);
        if let Ok(sanitizer) = env::var("CARGO_CFG_SANITIZE") {
            build.flag(format!("-fsanitize={sanitizer}"));
        }
    }
    build
        .std("gnu11")
        .warnings(false)
        .flags([
            "-fexceptions",
            "-fno-strict-aliasing",
            "-fno-strict-overflow",
        ])
        .compile("kslots_stepped");
}
