//! `kslots-check FILE.litmus`. As with herd7, any answer is a success, whatever it says.

use std::error::Error;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use kslots_check::litmus::Test;

use crate::Arguments;

pub(crate) fn run(arguments: &Arguments) -> ExitCode {
    match answer(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{}: {error}", arguments.file.display());
            ExitCode::from(2)
        }
    }
}

fn answer(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    if !arguments.include.is_empty() || !arguments.define.is_empty() || arguments.bound.is_some() {
        return Err("-I, -D and --bound do not apply to a litmus test".into());
    }
    let (file, test) = (arguments.file.display(), Test::read(&arguments.file)?);
    let outcome = test.run(arguments.limit)?;
    match io::stdout().write_all(format!("{outcome}\n").as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => return Err(error.into()),
        _ => {}
    }
    for warning in outcome.warnings() {
        eprintln!("{file}: warning: {warning}");
    }
    match (&arguments.graph, outcome.graph()) {
        (Some(path), Some(graph)) => fs::write(path, graph)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?,
        (Some(_), None) => eprintln!("{file}: no graph: no execution is a witness or has a race"),
        (None, _) => {}
    }
    Ok(())
}
