//! Names the code and the data at a guest's addresses, and tells our code from Linux's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::integrated::outline::Outline;
use crate::kernel::tree::Kernel;
use crate::util::{output, root};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Function {
    pub ours: bool,
    pub name: String,
}

pub struct Symbols {
    /// By address, each with whether it is the module's.
    names: BTreeMap<u64, (String, bool)>,
    /// What the glue defines, if this kernel has it.
    glue: BTreeSet<String>,
}

impl Symbols {
    /// `module_map` has the module's lines of /proc/kallsyms.
    pub fn read(kernel: &Kernel, module_map: &Path, patched: bool) -> Result<Self> {
        let (mut names, mut glue) = (BTreeMap::new(), BTreeSet::new());
        for (map, in_module) in [
            (&*kernel.build_dir.join("System.map"), false),
            (module_map, true),
        ] {
            let text = fs::read_to_string(map)
                .with_context(|| format!("cannot read {}", map.display()))?;
            for line in text.lines() {
                if let [address, _, name, ..] = Vec::from_iter(line.split_whitespace())[..] {
                    names.insert(
                        u64::from_str_radix(address, 16)?,
                        (name.to_owned(), in_module),
                    );
                }
            }
        }
        if patched {
            for file in fs::read_dir(root().join("kernel-port/integration/glue"))? {
                let text = fs::read_to_string(file?.path())?;
                glue.extend(Outline::new(&text).names().map(String::from));
            }
        }
        Ok(Self { names, glue })
    }

    /// The static variable at an address.
    pub fn variable(&self, address: u64) -> Option<&str> {
        let (start, (name, _)) = self.names.range(..=address).next_back()?;
        (address - start < 4096).then_some(name)
    }

    /// The function that each instruction is in, even one that was inlined, where there are line tables.
    pub fn functions(
        &self,
        kernel: &Kernel,
        pcs: &BTreeSet<u64>,
    ) -> Result<BTreeMap<u64, Function>> {
        let mut functions = BTreeMap::new();
        for pcs in Vec::from_iter(pcs).chunks(4096) {
            let frames = output(
                Command::new(format!("{}addr2line", kernel.arch.tool_prefix()))
                    .args(["--addresses", "--functions", "--inlines", "--exe"])
                    .arg(kernel.build_dir.join("vmlinux"))
                    .args(pcs.iter().map(|pc| format!("{pc:#x}"))),
            )?;
            for (&&pc, frames) in pcs.iter().zip(format!("\n{frames}").split("\n0x").skip(1)) {
                functions.insert(
                    pc,
                    self.function(pc, &Vec::from_iter(frames.lines().skip(1))),
                );
            }
        }
        Ok(functions)
    }

    /// `frames` are a name and a place by turns, from the innermost out.
    fn function(&self, pc: u64, frames: &[&str]) -> Function {
        let frames = || frames.chunks_exact(2).map(|frame| (frame[0], frame[1]));
        // Past helpers such as atomic_inc(), and with no line table the whole symbol.
        let is_source = |place: &str| place.contains('/') && place.contains(".c:");
        let inlined =
            frames().find(|(_, place)| is_source(place) || place.contains("include/kslots/"));
        let symbol = self.names.range(..=pc).next_back();
        let (name, in_module) = symbol.map_or(("?", false), |(_, (name, own))| (name, *own));
        let name = inlined.map_or(name, |(name, _)| name);
        // Less a suffix such as .isra.0.
        let name = name.split('.').next().unwrap_or(name);
        let in_header = inlined.is_some_and(|(_, place)| place.contains("include/kslots/"));
        Function {
            ours: in_module || in_header || self.glue.contains(name),
            name: name.into(),
        }
    }
}

#[test]
fn an_instruction_belongs_to_the_innermost_function_that_is_no_helper() {
    let names = [(0x100, "outer.isra.0", false), (0x200, "hook", true)];
    let symbols = Symbols {
        names: names
            .map(|(at, name, in_module)| (at, (name.into(), in_module)))
            .into(),
        glue: ["glued".into()].into(),
    };
    let helper = ["atomic_inc", "/l/include/linux/atomic.h:1"];
    for (pc, frames, name, ours) in [
        (
            0x101,
            ["inner", "/l/a.c:1", "glued", "/l/a.c:2"],
            "inner",
            false,
        ),
        (
            0x101,
            ["glued", "/l/a.c:1", "outer", "/l/a.c:2"],
            "glued",
            true,
        ),
        (
            0x101,
            ["take", "/l/include/kslots/xol.h:1", "outer", "/l/a.c:2"],
            "take",
            true,
        ),
        (0x101, ["??", "a.c:?", "??", "??:0"], "outer", false),
        (0x201, ["??", "??:0", "??", "??:0"], "hook", true),
    ] {
        let function = symbols.function(pc, &[&helper[..], &frames].concat());
        assert_eq!((function.name.as_str(), function.ours), (name, ours));
    }
}
