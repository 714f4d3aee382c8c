//! Compiles the headers in the ways that Debian's kernels do not: with clang,
//! without SMP, and for a 32-bit target. That takes a configured tree, but no kernel.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

use super::arch::Arch;
use super::host::{self, Need};
use super::module::link_sources;
use super::{cache, source};
use crate::rows::Row;
use crate::util::{output, root, target_dir};

/// What limits.h tells a 32-bit target.
const REFUSAL: &str = "kslots needs a 64-bit target";

struct Target {
    name: &'static str,
    arch: Arch,
    clang: bool,
    smp: bool,
    is_64_bit: bool,
}

const X86_64: Target = Target {
    name: "",
    arch: Arch::X86_64,
    clang: false,
    smp: true,
    is_64_bit: true,
};

const TARGETS: [Target; 4] = [
    Target {
        name: "x86_64-clang",
        clang: true,
        ..X86_64
    },
    Target {
        name: "arm64-clang",
        arch: Arch::Arm64,
        clang: true,
        ..X86_64
    },
    Target {
        name: "x86_64-gcc-no-smp",
        smp: false,
        ..X86_64
    },
    Target {
        name: "i386-gcc",
        is_64_bit: false,
        ..X86_64
    },
];

pub fn rows() -> Vec<Row<'static>> {
    let row =
        |target: &'static Target| Row::new(format!("compile/{}", target.name), || target.check());
    TARGETS.iter().map(row).collect()
}

impl Target {
    fn check(&self) -> Result<String> {
        let tools = ["bc", "bison", "flex", "gcc", "perl"].into_iter();
        let tools = tools.chain(self.clang.then_some("clang"));
        let tools = tools.map(|tool| Need::program(tool, tool));
        host::require(host::to_build(self.arch).into_iter().chain(tools))?;
        let tree = self.prepare()?;
        let (dir, objects) = one_file_a_header()?;

        if !self.is_64_bit {
            for object in &objects {
                let messages = match output(self.compile(&tree, dir.path()).arg(object)) {
                    Ok(_) => "it compiled".into(),
                    Err(error) => error.to_string(),
                };
                let first = messages.lines().find(|line| line.contains("error: "));
                ensure!(
                    first.is_some_and(|line| line.contains(REFUSAL)),
                    "the first error in {object} is not \"{REFUSAL}\": {messages}"
                );
            }
            return Ok(format!(
                "each of {} headers is refused: {REFUSAL}",
                objects.len()
            ));
        }
        output(self.compile(&tree, dir.path()).args(&objects))?;

        // A compiler says most about the functions that are called, and the modules call them.
        let sources = target_dir().join("matrix").join(self.name);
        let _lock = cache::lock(&sources.join("lock"))?;
        link_sources(&root().join("kernel-port"), &sources)?;
        let modules = ["kslots.o", "profiler/kslots_profiler.o"];
        output(self.compile(&tree, &sources.join("module")).args(modules))?;
        Ok(format!(
            "no warning with W=1 from {} headers alone, or from the modules",
            objects.len()
        ))
    }

    /// A build directory with its generated headers.
    fn prepare(&self) -> Result<PathBuf> {
        let options = [
            ("64BIT", self.is_64_bit),
            ("SMP", self.smp),
            ("MODULES", true),
            ("MODULE_UNLOAD", true),
            ("KPROBES", true),
            ("PERF_EVENTS", true),
            ("DEBUG_FS", true),
        ];
        let line =
            |(name, on): (&str, bool)| format!("CONFIG_{name}={}\n", if on { 'y' } else { 'n' });
        let config = options.map(line).concat();
        let source = source::tree(super::DEFAULT_SERIES)?;
        // The directory refers to the source by its path.
        let key = xxh3_64(format!("{config}{}", source.display()).as_bytes());
        cache::entry(&format!("prepared-{}-{key:016x}", self.name), |dir| {
            fs::write(dir.join("wanted.config"), &config)?;
            let make = || {
                let mut make = self.make(&source);
                make.arg(format!("O={}", dir.display()));
                make
            };
            output(make().args(["KCONFIG_ALLCONFIG=wanted.config", "allnoconfig"]))?;
            let granted = fs::read_to_string(dir.join(".config"))?;
            for (name, on) in options {
                let has = granted.contains(&line((name, true)));
                ensure!(has == on, "Kconfig did not grant {}", line((name, on)));
            }
            output(make().arg("modules_prepare"))?;
            // With no kernel, the compile tests find nothing exported.
            Ok(fs::write(dir.join("Module.symvers"), "")?)
        })
    }

    fn make(&self, dir: &Path) -> Command {
        let mut make = source::make(self.arch, dir);
        // Nothing here runs, so objtool need not be built.
        make.arg("CONFIG_OBJTOOL=");
        make.args(self.clang.then_some("CC=clang"));
        make
    }

    fn compile(&self, tree: &Path, sources: &Path) -> Command {
        let mut make = self.make(tree);
        make.env("LC_ALL", "C")
            .args(["W=1", "KCFLAGS=-Werror"])
            .arg(format!("M={}", sources.display()));
        make
    }
}

/// A Kbuild directory in which each header that a user may include is alone in a file.
fn one_file_a_header() -> Result<(TempDir, Vec<String>)> {
    let include = root().join("kernel-port/include");
    let dir = TempDir::new()?;
    let mut objects = Vec::new();
    for entry in fs::read_dir(include.join("kslots"))? {
        let header = entry?.path();
        let text = fs::read_to_string(&header)?.to_lowercase();
        // An internal one names the header to include in its place.
        let opening = text.split("#ifndef").next().unwrap_or_default();
        if !opening.replace("\n *", "").contains("include <kslots/") {
            let name = header.file_stem().unwrap_or_default().display();
            fs::write(
                dir.path().join(format!("{name}.c")),
                format!("#include <kslots/{name}.h>\n"),
            )?;
            objects.push(format!("{name}.o"));
        }
    }
    let kbuild = format!(
        "obj-m := {}\nccflags-y := -I{}\n",
        objects.join(" "),
        include.display()
    );
    fs::write(dir.path().join("Kbuild"), kbuild)?;
    Ok((dir, objects))
}
