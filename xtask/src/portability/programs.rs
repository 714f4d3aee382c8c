//! Small programs that depend on the library, as a user's would.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::user_crate::{UserCrate, quoted};
use super::{build_dir, host_target, require_target};
use crate::util::{cargo, output, root, run};

const SYSTEMS: [&str; 3] = [
    "aarch64-apple-darwin",
    "x86_64-pc-windows-gnu",
    "x86_64-unknown-freebsd",
];

/// A crate that has the checkout with these features, and the dependencies at our locked versions.
fn user(features: &str, more: &str) -> Result<UserCrate> {
    let kslots = format!(
        "path = {}, default-features = false, features = [{features}]",
        quoted(root())
    );
    let user = UserCrate::new(&kslots, more)?;
    user.write(
        "Cargo.lock",
        &fs::read_to_string(root().join("Cargo.lock"))?,
    )?;
    Ok(user)
}

/// A library that uses all five structures, and programs around it.
fn all_five() -> Result<UserCrate> {
    let user = user(
        "'std'",
        "libc = '0.2'\n[lib]\ncrate-type = ['rlib', 'cdylib']",
    )?;
    user.add("all_five.rs", "src/lib.rs")?;
    for program in ["linked.rs", "loader.rs", "plain.rs"] {
        user.add(program, &format!("src/bin/{program}"))?;
    }
    Ok(user)
}

/// Builds those for this machine, and returns the directory that holds them.
pub fn build_all_five() -> Result<PathBuf> {
    output(all_five()?.cargo().arg("build"))?;
    Ok(build_dir().join("debug"))
}

pub fn dlopen() -> Result<String> {
    let dir = build_all_five()?;
    let mut report = String::new();
    for rseq in [0, 1] {
        // Without its cache, `malloc` counts each request.
        let tunables = format!("glibc.malloc.tcache_count=0:glibc.pthread.rseq={rseq}");
        report = output(
            Command::new(dir.join("loader"))
                .arg(dir.join("libuser.so"))
                .env("GLIBC_TUNABLES", tunables),
        )?;
    }
    Ok(format!("{}, with rseq and without", report.trim()))
}

pub fn musl() -> Result<String> {
    let target = host_target("musl");
    require_target(&target)?;
    output(
        all_five()?
            .cargo()
            .args(["run", "--bin=linked", "--target", &target]),
    )?;
    Ok(format!("all five run on {target}"))
}

pub fn bare() -> Result<String> {
    const TARGET: &str = "x86_64-unknown-none";
    require_target(TARGET)?;
    let user = user("", "")?;
    user.add("bare.rs", "src/main.rs")?;
    output(user.cargo().args(["build", "--target", TARGET]))?;
    Ok(format!("links for {TARGET}"))
}

pub fn systems() -> Result<String> {
    for target in SYSTEMS {
        require_target(target)?;
        output(
            cargo()
                .env("CARGO_TARGET_DIR", build_dir())
                .args(["clippy", "--package=kslots", "--target", target])
                .args(["--", "-D", "warnings"]),
        )?;
    }
    // Without `std`, Linux has the same hint as they do.
    let user = user("'alloc'", "")?;
    user.add("hint.rs", "src/main.rs")?;
    let hint = output(user.cargo().arg("run"))?;
    Ok(format!(
        "compiles for {}; {}",
        SYSTEMS.join(", "),
        hint.trim()
    ))
}

pub fn oldest() -> Result<String> {
    let manifest = fs::read_to_string(root().join("Cargo.toml"))?;
    let version = manifest
        .lines()
        .find_map(|line| line.strip_prefix("rust-version = \"")?.strip_suffix('"'))
        .context("Cargo.toml has no rust-version")?;
    let toolchain = format!("{version}.0");
    if !output(Command::new("rustup").args(["toolchain", "list"]))?.contains(&toolchain) {
        run(Command::new("rustup")
            .args(["toolchain", "install", &toolchain])
            .args(["--profile=minimal", "--no-self-update"]))?;
    }
    let old_cargo = |user: &UserCrate, arguments: &[&str]| {
        let mut rustup = user.inside(Command::new("rustup"));
        output(
            rustup
                .env_remove("RUSTC")
                .args(["run", &toolchain, "cargo"])
                .args(arguments),
        )
    };
    old_cargo(&all_five()?, &["run", "--bin=linked"])?;
    for features in ["", "'alloc'"] {
        let user = user(features, "")?;
        user.write("src/lib.rs", "")?;
        old_cargo(&user, &["check"])?;
    }
    Ok(format!(
        "Rust {toolchain} runs all five, and compiles each set of features"
    ))
}
