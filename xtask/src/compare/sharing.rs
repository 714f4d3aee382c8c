//! The cache lines that keep moving between CPUs, by function, from QEMU's plugin.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::Findings;
use super::pair::{Pair, SIDES};
use super::saved::{self, Saved};
use super::symbols::{Function, Symbols};
use super::tables::figure;
use crate::kernel::tree::Kernel;
use crate::util::{root, run};

const VERSION: u32 = 1;
const CPUS: u32 = 8;
/// A line that moves this often in one sample is shared. One that a thread or an
/// allocator hands on moves once or twice; each CPU has about 100 turns.
const SHARED_MOVES: u64 = 2 * CPUS as u64;
/// Linux's uses of a shared line are listed if they, and the writes to it, come this often for
/// each operation. The timer tick's do not. Ours are listed however rare.
const ON_THE_PATH: f64 = 0.1;
const LISTED: usize = 12;

/// What stock Linux is known to share. If one is not seen, nothing else here can be trusted.
const KNOWN: [(&str, &str, &[&str]); 2] = [
    (
        "uprobe/entry",
        "the XOL bitmap",
        &["xol_get_slot_nr", "xol_take_insn_slot"],
    ),
    (
        "threads/4-breakpoints",
        "the shared histogram",
        &["bp_slots_histogram_add"],
    ),
];

/// One instruction's use of one line, in one sample.
#[derive(Deserialize)]
struct Use {
    version: u32,
    measurement: usize,
    pc: u64,
    address: u64,
    line: u64,
    accesses: u64,
    writes: u64,
    moves: u64,
    line_writes: u64,
    line_moves: u64,
}

/// One function's use of shared lines.
#[derive(Default)]
struct Shared {
    lines: BTreeSet<u64>,
    /// The moves of each static variable among them.
    variables: BTreeMap<String, u64>,
    accesses_each: f64,
    writes: u64,
    moves: u64,
}

impl Shared {
    /// False if it only read lines that its CPU had already: those of a new object, say,
    /// which others share later.
    fn takes_part(&self) -> bool {
        self.writes > 0 || self.moves > 0
    }

    fn busiest_variable(&self) -> &str {
        let busiest = self.variables.iter().max_by_key(|(_, moves)| **moves);
        busiest.map_or("", |(name, _)| name)
    }
}

type ByFunction = BTreeMap<Function, Shared>;

pub fn count(pair: &Pair, only: &str, dir: &Path) -> Result<Findings> {
    let plugin = dir.join("plugin.so");
    run(Command::new("gcc")
        .args(["-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-o"])
        .args([
            &plugin,
            &root().join("kernel-port/integration/sharing/plugin.c"),
        ]))?;
    let parameters = format!("seconds=0.4 rounds=1 threads={CPUS}");
    let runs = pair.run(CPUS, &parameters, only, dir, |guest| {
        // The CPUs take turns between ticks, so a slow clock makes short turns.
        guest.icount_shift = Some(3);
        guest
            .qemu_args
            .extend(["-plugin".into(), "../plugin.so".into()]);
    })?;
    let read = |side: usize| {
        let csv = dir.join(SIDES[side]).join("sharing.csv");
        read(&csv, &pair.kernels[side], &runs[side], side == 1)
    };
    let found = [read(0)?, read(1)?];
    ensure!(
        runs[0].cases() == runs[1].cases(),
        "the two kernels ran different cases"
    );

    let mut findings = judge(&runs[0].cases(), &found);
    findings.text.insert_str(0, &saved::identity(&runs)?);
    Ok(findings)
}

/// What each sample shared.
fn read(csv: &Path, kernel: &Kernel, run: &Saved, patched: bool) -> Result<Vec<ByFunction>> {
    let uses: Result<Vec<Use>, _> = csv::Reader::from_path(csv)?.deserialize().collect();
    let mut uses = uses.with_context(|| format!("cannot parse {}", csv.display()))?;
    ensure!(
        uses.iter()
            .all(|row| row.version == VERSION && row.measurement < run.samples.len()),
        "{} does not match the samples",
        csv.display()
    );
    uses.retain(|row| row.line_moves >= SHARED_MOVES);
    let symbols = Symbols::read(kernel, &run.dir.join("module.map"), patched)?;
    let functions = symbols.functions(kernel, &uses.iter().map(|row| row.pc).collect())?;

    let mut found = Vec::from_iter(run.samples.iter().map(|_| ByFunction::new()));
    for row in uses {
        let operations = run.samples[row.measurement].operations as f64;
        let function = &functions[&row.pc];
        if function.ours || row.line_writes as f64 / operations >= ON_THE_PATH {
            let shared = found[row.measurement].entry(function.clone()).or_default();
            shared.lines.insert(row.line);
            if let Some(variable) = symbols.variable(row.address) {
                *shared.variables.entry(variable.into()).or_default() += row.moves;
            }
            shared.accesses_each += row.accesses as f64 / operations;
            shared.writes += row.writes;
            shared.moves += row.moves;
        }
    }
    for functions in &mut found {
        functions.retain(|function, shared| function.ours || shared.accesses_each >= ON_THE_PATH);
    }
    Ok(found)
}

fn judge(cases: &[&str], found: &[Vec<ByFunction>; 2]) -> Findings {
    let mut text = format!(
        "EMULATED: cache lines that keep moving between {CPUS} CPUs, by function.\n\
         For each: the lines, its accesses to them in one operation, the moves\n\
         that it caused in the sample, and the static variable that it moved most.\n\
         * marks our code, which must neither write to such a line nor move one.\n"
    );
    let mut faults = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        for (side, found) in SIDES.iter().zip(found) {
            text += &list(&format!("{case}, {side}"), &found[index]);
            for (Function { ours, name }, shared) in &found[index] {
                if *ours && shared.takes_part() {
                    faults.push(format!("{case}, {side}: our {name} shares a line"));
                }
            }
        }
        for (_, what, names) in KNOWN.iter().filter(|known| known.0 == *case) {
            if !found[0][index]
                .iter()
                .any(|(function, shared)| names.contains(&&*function.name) && shared.moves > 0)
            {
                faults.push(format!(
                    "{case}: the plugin did not see {what} on the stock kernel"
                ));
            }
        }
    }
    Findings { text, faults }
}

/// Ours first, and then those that moved the most lines.
fn list(heading: &str, functions: &ByFunction) -> String {
    let lines = BTreeSet::from_iter(functions.values().flat_map(|shared| &shared.lines));
    if lines.is_empty() {
        return format!("\n{heading}: none\n");
    }
    let mut text = format!("\n{heading}: {} in all\n", lines.len());
    let mut functions = Vec::from_iter(functions);
    functions.sort_by_key(|(function, shared)| (!function.ours, std::cmp::Reverse(shared.moves)));
    let is_known = |name: &str| KNOWN.iter().any(|known| known.2.contains(&name));
    let mut left_out = 0;
    for (place, (function, shared)) in functions.into_iter().enumerate() {
        if place >= LISTED && !function.ours && !is_known(&function.name) {
            left_out += 1;
            continue;
        }
        let row = format!(
            " {} {:34} {:3} {:>8} {:6}  {}",
            if function.ours { '*' } else { ' ' },
            function.name,
            shared.lines.len(),
            figure(shared.accesses_each),
            shared.moves,
            shared.busiest_variable()
        );
        text.extend([row.trim_end(), "\n"]);
    }
    if left_out > 0 {
        text += &format!("   and {left_out} more of Linux's\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(name: &str, ours: bool, writes: u64, moves: u64) -> Vec<ByFunction> {
        let name = name.into();
        let shared = Shared {
            lines: [0].into(),
            writes,
            moves,
            ..Shared::default()
        };
        vec![ByFunction::from([(Function { ours, name }, shared)])]
    }

    #[test]
    fn our_code_may_neither_write_to_a_shared_line_nor_move_one() {
        let judge = |patched| {
            let stock = one("xol_get_slot_nr", false, 1, 1);
            judge(&["uprobe/entry"], &[stock, patched])
        };
        assert!(judge(one("get", false, 1, 1)).faults.is_empty());
        for (writes, moves) in [(1, 0), (0, 1)] {
            assert_eq!(
                judge(one("get", true, writes, moves)).faults,
                ["uprobe/entry, patched: our get shares a line"]
            );
        }
        let only_read = judge(one("get", true, 0, 0));
        assert!(only_read.faults.is_empty() && only_read.text.contains("* get"));
    }

    #[test]
    fn a_plugin_that_sees_no_known_line_move_is_blind() {
        for stock in [
            one("other", false, 1, 1),
            one("xol_get_slot_nr", false, 1, 0),
        ] {
            let faults = judge(&["uprobe/entry"], &[stock, vec![ByFunction::new()]]).faults;
            assert!(faults[0].contains("did not see the XOL bitmap"));
        }
    }
}
