//! A bug for each fuzz target, which no other target can show.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::work_dir;
use crate::util::{fresh_dir, output, repository_files, root};

/// A file, some of its text, and what takes that text's place.
const BUGS: [(&str, &str, &str); 9] = [
    // freelist: a pop leaves the tag alone, so an interrupt at the right step causes ABA.
    (
        "kernel-port/include/kslots/shard.h",
        "__ks_word_out(__ks_word_bumped(head))",
        "__ks_word_out(head)",
    ),
    // xol: content outlives an invalidation.
    (
        "kernel-port/include/kslots/xol_record.h",
        "(record->stamp ^ (epoch + key.len))",
        "((record->stamp ^ key.len) % __KS_XOL_EPOCH_STEP)",
    ),
    // breakpoint: a task is held to its emptiest CPU.
    (
        "kernel-port/include/kslots/breakpoint_account.h",
        "__ks_bp_total(load) > __ks_bp_total(fullest)",
        "__ks_bp_total(load) < __ks_bp_total(fullest)",
    ),
    // function_table: a search ends at its first group.
    (
        "src/function_table/generation.rs",
        "None if !tags.is_full(Self::WIDTH) => return None",
        "None if true => return None",
    ),
    // recorder: an unfinished record is taken to be one granule long.
    (
        "kernel-port/include/kslots/recorder_descriptors.h",
        "__ks_recorder_with(head, state)",
        "__ks_recorder_word(position, 1, state)",
    ),
    // capture: a task's name may hold an escape.
    (
        "kernel-port/report/src/text.rs",
        r"'\0'..='\x1f'",
        r"'\0'..='\x1a'",
    ),
    // replay_token: a token may have too many strikes.
    (
        "checker/src/driver/replay.rs",
        "self.strikes.len() == program.events.len()",
        "self.strikes.len() >= program.events.len()",
    ),
    // c_file: a wrong count of CPUs is ignored.
    (
        "checker/src/c/declarations.rs",
        "model.cpus(declaration.number()?)",
        "model",
    ),
    // litmus: a carriage return counts as a line.
    (
        "checker/src/litmus/lexer.rs",
        r"text.matches('\n')",
        r"text.matches(['\n', '\r'])",
    ),
];

/// A copy of the working tree, with every bug in it.
pub fn tree() -> Result<PathBuf> {
    let tree = work_dir().join("planted/source");
    fresh_dir(&tree)?;
    output(
        Command::new("cp")
            .current_dir(root())
            .args(["--parents", "--no-dereference", "--target-directory"])
            .arg(&tree)
            .args(repository_files(&[])?),
    )?;
    for bug in BUGS {
        fs::write(tree.join(bug.0), with_bug(bug)?)?;
    }
    Ok(tree)
}

fn with_bug((file, from, to): (&str, &str, &str)) -> Result<String> {
    let text = fs::read_to_string(root().join(file))?;
    let count = text.matches(from).count();
    ensure!(count == 1, "{file} has `{from}` {count} times, not once");
    Ok(text.replace(from, to))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_bug_still_has_its_place() {
        for bug in super::BUGS {
            super::with_bug(bug).unwrap();
        }
    }
}
