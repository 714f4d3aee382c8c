//! The lines that each target's inputs reach: by LLVM's counters in the Rust, and gcov's in the C.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use walkdir::WalkDir;

use super::{STRUCTURES, corpus, work_dir};
use crate::util::{cargo, fresh_dir, in_rust, output, progress, root, run};

/// Whether each line that has code was reached, by file and number.
type Lines = BTreeMap<(PathBuf, u64), bool>;

/// How the paths of a target's subject start, in Rust.
fn subject(name: &str) -> String {
    match name {
        "capture" => "kernel-port/report/src".into(),
        "replay-token" => "checker/src/driver/replay.rs".into(),
        "c-file" => "checker/src/c/declarations.rs".into(),
        "litmus" => "checker/src/litmus".into(),
        structure => format!("src/{}", in_rust(structure)),
    }
}

pub fn main(targets: &[&str]) -> Result<()> {
    let libraries = output(Command::new("rustc").arg("--print=target-libdir"))?;
    let tools = Path::new(libraries.trim()).with_file_name("bin");
    ensure!(
        tools.join("llvm-cov").exists(),
        "this needs: rustup component add llvm-tools"
    );
    let (built, counts) = (work_dir().join("build-coverage"), work_dir().join("counts"));
    progress("building the targets with counters");
    run(cargo()
        .args(["build", "--package=kslots-fuzz", "--bins", "--target-dir"])
        .arg(&built)
        .env("RUSTFLAGS", "-Cinstrument-coverage -Clink-arg=-lgcov")
        .env("LLVM_PROFILE_FILE", built.join("build.profraw"))
        .envs([("CC", "gcc"), ("CFLAGS", "--coverage")]))?;

    println!("| target | inputs | Rust lines | C lines |\n|---|---|---|---|");
    let mut unreached = String::new();
    for name in targets {
        let inputs = files(&corpus(&work_dir(), name), |_| true);
        ensure!(!inputs.is_empty(), "{name} has no inputs: fuzz it first");
        let gcov_counts = || files(&built, |file| file.extension() == Some("gcda".as_ref()));
        gcov_counts().iter().try_for_each(fs::remove_file)?;
        fresh_dir(&counts)?;
        let program = built.join("debug").join(in_rust(name));
        for some in inputs.chunks(1000) {
            let profile = counts.join("%p.profraw");
            output(
                Command::new(&program)
                    .args(some)
                    .env("LLVM_PROFILE_FILE", profile),
            )?;
        }
        let rust = rust_lines(&tools, &program, &counts)?;
        let rust = share(&rust, &subject(name), &mut unreached)?;
        let c = match STRUCTURES.contains(name) {
            true => {
                let headers = format!("kernel-port/include/kslots/{}", in_rust(name));
                share(&c_lines(&gcov_counts())?, &headers, &mut unreached)?
            }
            false => String::new(),
        };
        println!("| `{name}` | {} | {rust} | {c} |", inputs.len());
    }
    let list = work_dir().join("unreached.txt");
    fs::write(&list, unreached)?;
    progress(format_args!("the other lines are in {}", list.display()));
    Ok(())
}

fn files(dir: &Path, wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let paths = WalkDir::new(dir).into_iter().flatten();
    let paths = paths.map(|entry| entry.path().to_owned());
    paths.filter(|at| at.is_file() && wanted(at)).collect()
}

/// How many lines were reached in the files whose paths start with `prefix`.
fn share(lines: &Lines, prefix: &str, unreached: &mut String) -> Result<String> {
    let (mut reached, mut all) = (0, 0);
    for ((file, number), &is_reached) in lines {
        let file = file.strip_prefix(root()).unwrap_or(file).to_string_lossy();
        if file.starts_with(prefix) {
            all += 1;
            match is_reached {
                true => reached += 1,
                false => *unreached += &format!("{file}:{number}\n"),
            }
        }
    }
    ensure!(all > 0, "no line of {prefix} has a counter");
    Ok(format!("{}% of {all}", reached * 100 / all))
}

fn note(lines: &mut Lines, file: &Path, number: u64, count: u64) {
    let file = file.canonicalize().unwrap_or_else(|_| file.into());
    *lines.entry((file, number)).or_default() |= count > 0;
}

fn rust_lines(tools: &Path, program: &Path, counts: &Path) -> Result<Lines> {
    let (raw, merged) = (files(counts, |_| true), counts.join("merged"));
    output(
        Command::new(tools.join("llvm-profdata"))
            .args(["merge", "--sparse", "--output"])
            .arg(&merged)
            .args(raw),
    )?;
    let lcov = output(
        Command::new(tools.join("llvm-cov"))
            .args(["export", "--format=lcov", "--instr-profile"])
            .args([&merged, program]),
    )?;
    let (mut lines, mut file) = (Lines::new(), Path::new(""));
    for line in lcov.lines() {
        if let Some(name) = line.strip_prefix("SF:") {
            file = Path::new(name);
        } else if let Some((number, count)) =
            line.strip_prefix("DA:").and_then(|it| it.split_once(','))
        {
            note(&mut lines, file, number.parse()?, count.parse()?);
        }
    }
    Ok(lines)
}

fn c_lines(counts: &[PathBuf]) -> Result<Lines> {
    let reports = output(
        Command::new("gcov")
            .args(["--json-format", "--stdout"])
            .args(counts),
    )?;
    let mut lines = Lines::new();
    for report in serde_json::Deserializer::from_str(&reports).into_iter::<Value>() {
        let report = report?;
        let dir = report["current_working_directory"].as_str();
        for file in report["files"].as_array().into_iter().flatten() {
            let (dir, name) = dir
                .zip(file["file"].as_str())
                .context("gcov names no file")?;
            for line in file["lines"].as_array().into_iter().flatten() {
                let [number, count] = ["line_number", "count"].map(|key| line[key].as_u64());
                let (number, count) = number.zip(count).context("gcov gives no count")?;
                note(&mut lines, &Path::new(dir).join(name), number, count);
            }
        }
    }
    Ok(lines)
}
