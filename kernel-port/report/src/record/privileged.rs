//! The part of a recording that takes root. It writes a capture to its output, stops when its input
//! closes, and leaves the machine as it found it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, anyhow};
use clap::value_parser;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{MountFlags, UnmountFlags, mount, unmount};
use rustix::system::{delete_module, finit_module};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// Its subcommand.
pub const NAME: &str = "record-as-root";

const DEBUGFS: &str = "/sys/kernel/debug";
const CONTROL: &str = "/sys/kernel/debug/kslots_profiler/control";
const CAPTURE: &str = "/sys/kernel/debug/kslots_profiler/capture";
const RECORDS: &str = "/sys/module/kslots_profiler/parameters/records";

#[derive(Clone, clap::Args)]
#[group(id = "privileged")]
pub struct Args {
    /// The kslots_profiler.ko to load, unless it is loaded [default: build it]
    #[arg(long, value_name = "FILE")]
    pub module: Option<PathBuf>,
    /// How many records of waits each CPU buffers [default: the module's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(16..=1 << 24))]
    records: Option<u32>,
}

impl Args {
    /// As a command line again.
    pub fn words(&self) -> impl Iterator<Item = OsString> {
        let module = (self.module.iter()).map(|path| {
            let mut word = OsString::from("--module=");
            word.push(path);
            word
        });
        module.chain(self.records.map(|it| format!("--records={it}").into()))
    }
}

pub fn is_loaded() -> bool {
    Path::new(RECORDS).exists()
}

/// Takes a step back when it is dropped, and complains if it cannot.
struct Undo<F: FnMut() -> io::Result<()>>(&'static str, F);

impl<F: FnMut() -> io::Result<()>> Drop for Undo<F> {
    fn drop(&mut self) {
        if let Err(error) = self.1() {
            eprintln!("kslots-report: cannot {}: {error}", self.0);
        }
    }
}

pub fn main(args: &Args) -> Result<()> {
    let is_signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, is_signalled.clone())?;
    }
    let (_loaded, _mounted, _resized);
    if let Some(path) = args.module.as_ref().filter(|_| !is_loaded()) {
        load(path).with_context(|| format!("cannot load {}", path.display()))?;
        _loaded = Undo("unload the module", || {
            Ok(delete_module(c"kslots_profiler", 0)?)
        });
    }
    if !Path::new(CONTROL).exists() {
        mount("debugfs", DEBUGFS, "debugfs", MountFlags::empty(), None)
            .context("cannot mount debugfs")?;
        _mounted = Undo("unmount debugfs", || {
            Ok(unmount(DEBUGFS, UnmountFlags::DETACH)?)
        });
    }
    if let Some(records) = args.records {
        let before = fs::read(RECORDS).context(RECORDS)?;
        fs::write(RECORDS, records.to_string()).context(RECORDS)?;
        _resized = Undo("restore `records`", move || fs::write(RECORDS, &before));
    }
    start()?;
    stream(&is_signalled)
}

fn load(path: &Path) -> Result<()> {
    finit_module(File::open(path)?, c"", 0).map_err(|error| match error {
        Errno::KEYREJECTED | Errno::NOKEY | Errno::PERM => anyhow!(
            "{error}: the kernel may take only signed modules; see Secure Boot in docs/kernel.md"
        ),
        Errno::NOEXEC => anyhow!("it is not a module for the running kernel"),
        _ => anyhow!("{error}; dmesg may say why"),
    })
}

fn start() -> Result<()> {
    fs::write(CONTROL, "start").map_err(|error| match error.kind() {
        ErrorKind::ResourceBusy => anyhow!("another recording is under way, or is being read"),
        ErrorKind::OutOfMemory => anyhow!("the buffers do not fit in memory: lower --records"),
        ErrorKind::PermissionDenied => anyhow!("{CONTROL}: {error}; kernel lockdown bars it"),
        _ => anyhow!("{CONTROL}: {error}; dmesg may say why"),
    })
}

fn stream(is_signalled: &AtomicBool) -> Result<()> {
    let mut recording = Some(Undo("stop recording", || fs::write(CONTROL, "stop")));
    let capture = rustix::fs::open(CAPTURE, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty());
    let capture = File::from(capture.context(CAPTURE)?);
    // `Stdout` would hold back what follows the last line end.
    let (input, output) = (io::stdin(), io::stdout().as_fd().try_clone_to_owned()?);
    let (output, mut buffer) = (File::from(output), vec![0; 1 << 16]);
    loop {
        let mut watched = [capture.as_fd(), input.as_fd()]
            .map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN));
        // The time-out is for a signal that came just before.
        let second = Timespec {
            tv_sec: 1,
            tv_nsec: 0,
        };
        match poll(&mut watched, Some(&second)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error).context(CAPTURE),
        }
        if !watched[1].revents().is_empty() || is_signalled.load(Relaxed) {
            drop(recording.take());
        }
        match rustix::io::read(&capture, &mut buffer[..]) {
            Ok(0) => return Ok(()),
            Ok(length) => io::Write::write_all(&mut &output, &buffer[..length])
                .context("cannot pass the capture on")?,
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(error) => return Err(error).context(CAPTURE),
        }
    }
}
