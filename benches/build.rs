//! Builds the timing loops in `c/`: around our headers, and around those peers that are installed.

use std::env;
use std::path::Path;
use std::process::Command;

const HEADERS: [&str; 6] = [
    "freelist",
    "xol",
    "breakpoint",
    "function_table",
    "recorder",
    "recorder_unlocked",
];
const INCLUDES: [&str; 3] = [
    "../kernel-port/include",
    "../kernel-port/shim/common",
    "../kernel-port/shim/native",
];

/// Each peer's file, which defines `ks_bench_FILE`, and its packages for pkg-config.
const PEERS: [(&str, &[&str]); 6] = [
    ("ck_pool_ring", &["ck"]),
    ("ck_pool_stack", &["ck"]),
    ("ck_mpmc", &["ck"]),
    ("ck_spsc", &["ck"]),
    ("urcu", &["liburcu-memb", "liburcu-cds"]),
    ("dpdk", &["libdpdk"]),
];

fn main() {
    for directory in ["c"].iter().chain(&INCLUDES) {
        println!("cargo::rerun-if-changed={directory}");
    }
    let rustc = output(&env::var("RUSTC").expect("cargo sets it"), &["--version"]);
    let rustc = rustc.unwrap_or_default();
    let rustc = rustc.split(" (").next().unwrap_or_default();
    println!("cargo::rustc-env=KSLOTS_RUSTC={rustc}");

    compiler()
        .files(HEADERS.map(|name| format!("c/{name}.c")))
        .includes(INCLUDES)
        // As the kernel is built.
        .flags(["-fno-strict-aliasing", "-fno-strict-overflow"])
        .compile("bench_headers");
    for (name, packages) in PEERS {
        build_peer(name, packages);
    }
    watch_packages();
}

fn compiler() -> cc::Build {
    let mut build = cc::Build::new();
    build.std("gnu11").opt_level(2);
    build.flags(["-Wno-unused-parameter", "-Wno-sign-compare"]);
    build
}

/// A peer that is absent leaves a null pointer, so the Rust is the same with it or without.
fn build_peer(name: &str, packages: &[&str]) {
    let flags = |kind| pkg_config(&[&[kind], packages].concat());
    let library = format!("bench_{name}");
    if let (Some(cflags), Some(libs)) = (flags("--cflags"), flags("--libs")) {
        let mut peer = compiler();
        peer.file(format!("c/{name}.c"));
        peer.flags(cflags.split_whitespace());
        match peer.try_compile(&library) {
            Ok(()) => return libs.split_whitespace().for_each(link),
            Err(_) => println!("cargo::warning=c/{name}.c does not build here, and is left out"),
        }
    }
    let mut absent = compiler();
    absent.define("ABSENT", &*format!("ks_bench_{name}"));
    absent.file("c/absent.c").compile(&library);
}

fn link(flag: &str) {
    match flag.split_at_checked(2) {
        Some(("-l", library)) => println!("cargo::rustc-link-lib={library}"),
        Some(("-L", directory)) => println!("cargo::rustc-link-search=native={directory}"),
        _ => {}
    }
}

/// So that installing or removing a peer builds this again.
fn watch_packages() {
    for variable in ["PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let path = pkg_config(&["--variable=pc_path", "pkg-config"]).unwrap_or_default();
    for directory in path.trim().split(':').filter(|at| Path::new(at).is_dir()) {
        println!("cargo::rerun-if-changed={directory}");
    }
}

/// The `pkg-config` crate drops flags that DPDK needs, such as `-include`.
fn pkg_config(arguments: &[&str]) -> Option<String> {
    let native = env::var_os("HOST") == env::var_os("TARGET");
    native.then(|| output("pkg-config", arguments))?
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let done = Command::new(program).args(arguments).output().ok()?;
    let text = String::from_utf8(done.stdout).ok()?;
    done.status.success().then_some(text)
}
