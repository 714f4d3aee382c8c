//! `kslots-report record`: takes a capture of this machine.
//!
//! Only [`privileged`] runs as root, in a process of its own. So the module is built, the program is
//! run and the files are written as the user, and a recording ends however this process does.

pub mod privileged;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

#[derive(clap::Args)]
pub struct Args {
    /// Record for this long, or until Ctrl-C
    #[arg(long, value_name = "N", default_value = "10", value_parser = seconds, conflicts_with = "program")]
    seconds: Duration,
    /// A new file for the capture; the plots go beside it [default: profile-N.capture]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    module: privileged::Args,
    /// Record the whole machine while this runs, and exit with its status
    #[arg(trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    ensure!(
        seconds > 0.0 && seconds <= 86_400.0,
        "it must be above 0, and at most 86400"
    );
    Ok(Duration::from_secs_f64(seconds))
}

pub struct Recorded {
    pub capture: PathBuf,
    /// The program's, as a shell gives it; or 0.
    pub status: u8,
}

enum Event {
    Signal(i32),
    CaptureEnded,
}

pub fn record(args: &Args) -> Result<Recorded> {
    let mut module = args.module.clone();
    if module.module.is_none() && !privileged::is_loaded() {
        module.module = Some(build_module()?);
    }
    let (capture, file) = create(args.output.as_deref())?;
    let mut is_worth_keeping = false;
    let result = record_to(file, &module, args, &mut is_worth_keeping);
    if !is_worth_keeping {
        _ = fs::remove_file(&capture);
    }
    result.map(|status| Recorded { capture, status })
}

/// Builds it for the running kernel, from the sources that this program was built from.
fn build_module() -> Result<PathBuf> {
    let port = Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap_or(Path::new("/"));
    ensure!(
        port.join("Makefile").exists(),
        "the module is not loaded, and its sources have left {}: pass --module",
        port.display()
    );
    eprintln!("Building the module.");
    let mut make = Command::new("make");
    make.args(["--silent", "-C"]).arg(port).arg("profiler");
    let status = make.stdout(io::stderr()).status();
    ensure!(
        status.context("cannot run make")?.success(),
        "cannot build the module; docs/kernel.md lists the packages that it needs"
    );
    Ok(port.join("module/profiler/kslots_profiler.ko"))
}

/// Never over an older file.
fn create(chosen: Option<&Path>) -> Result<(PathBuf, File)> {
    let mut number = 0;
    loop {
        number += 1;
        let path = chosen.map_or(format!("profile-{number}.capture").into(), Path::to_owned);
        match File::create_new(&path) {
            Ok(file) => return Ok((path, file)),
            Err(error) if error.kind() == ErrorKind::AlreadyExists && chosen.is_none() => {}
            Err(error) => bail!("cannot create {}: {error}", path.display()),
        }
    }
}

fn start_privileged(module: &privileged::Args) -> Result<Child> {
    let this = env::current_exe()?;
    let (mut command, mut failure) = (Command::new(&this), "cannot start the recording");
    if !geteuid().is_root() {
        (command, failure) = (Command::new("sudo"), "recording takes root, or sudo");
        command.arg(this);
    }
    command.arg(privileged::NAME).args(module.words());
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command.spawn().context(failure)
}

fn record_to(
    mut file: File,
    module: &privileged::Args,
    args: &Args,
    is_worth_keeping: &mut bool,
) -> Result<u8> {
    let (sender, events) = mpsc::channel();
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGCHLD])?;
    let to_main = sender.clone();
    thread::spawn(move || {
        for signal in &mut signals {
            // Once the recording is over, a signal does as it usually does.
            if to_main.send(Event::Signal(signal)).is_err() {
                _ = emulate_default_handler(signal);
            }
        }
    });

    let mut recorder = start_privileged(module)?;
    let mut stream = recorder.stdout.take().expect("it is piped");
    // The first byte comes once the probes are in place.
    let mut first = [0];
    if stream.read_exact(&mut first).is_err() {
        recorder.wait()?;
        bail!("the recording did not start");
    }
    let copier = thread::spawn(move || {
        let copied = (file.write_all(&first)).and_then(|()| io::copy(&mut stream, &mut file));
        _ = sender.send(Event::CaptureEnded);
        copied
    });

    let status = match &args.program[..] {
        [program, arguments @ ..] => run(program, arguments, &events),
        [] => {
            sleep(args.seconds, &events);
            Ok(0)
        }
    };
    *is_worth_keeping = status.is_ok();
    // This closes its input first, which stops it.
    let has_finished = recorder.wait()?.success();
    let copied = copier.join().expect("copying does not panic");
    copied.context("cannot write the capture")?;
    ensure!(has_finished, "the recording failed");
    status
}

fn sleep(time: Duration, events: &Receiver<Event>) {
    eprintln!("Recording for {time:?}; Ctrl-C ends it sooner.");
    let end = Instant::now() + time;
    let next = || events.recv_timeout(end.saturating_duration_since(Instant::now()));
    while let Ok(Event::Signal(SIGCHLD)) = next() {}
}

fn run(program: &OsString, arguments: &[OsString], events: &Receiver<Event>) -> Result<u8> {
    let child = Command::new(program).args(arguments).spawn();
    let mut child = child.with_context(|| format!("cannot run {}", program.display()))?;
    loop {
        if let Some(status) = child.try_wait()? {
            let code = status.code().or(status.signal().map(|signal| 128 + signal));
            return Ok(code.unwrap_or(1) as u8);
        }
        // A terminal sends Ctrl-C to the program too.
        if let Event::Signal(SIGTERM | SIGHUP) = events.recv()? {
            _ = kill_process(Pid::from_child(&child), Signal::TERM);
        }
    }
}
