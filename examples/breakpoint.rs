//! A debugger watches a program that forks, while a profiler wants registers on one CPU.

use kslots::breakpoint::{Kind, Ledger, Registers, Target};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ledger = Ledger::new(Registers::Shared(4))?;
    let parent = ledger.task();
    let watches = [
        ledger.reserve(Target::task(&parent), Kind::Data, 2)?,
        ledger.reserve(Target::task(&parent), Kind::Instruction, 1)?,
    ];

    // Two tasks never run on one CPU at once, so the child's copies take no more registers.
    let (child, mut copies) = (ledger.task(), Vec::new());
    ledger.inherit(&child, &watches, &mut copies)?;
    let profile = || ledger.reserve(Target::cpu(0), Kind::Data, 2);
    if let Err(refusal) = profile() {
        println!("while they run: {refusal}");
    }

    parent.exit();
    child.exit();
    println!("once both have exited: {:?}", profile()?);
    Ok(())
}
