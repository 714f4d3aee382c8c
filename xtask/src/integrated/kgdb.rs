//! Plays gdb to a guest's kgdb: a hardware breakpoint that was set early in boot must come out.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use crate::kernel::boot::Guest;
use crate::kernel::initramfs::Initramfs;
use crate::kernel::tree::Kernel;

/// kgdb stops the boot before perf starts, on the second serial port.
const COMMAND_LINE: &str = "earlycon=uart8250,io,0x2f8 kgdboc_earlycon kgdboc=ttyS1 kgdbwait";
/// The guest never calls it.
const FUNCTION: &str = "__x64_sys_sethostname";

pub fn check(kernel: &Kernel, timeout: Duration, dir: &Path) -> Result<()> {
    let map = fs::read_to_string(kernel.build_dir.join("System.map"))?;
    let line = map
        .lines()
        .find(|line| line.ends_with(&format!(" {FUNCTION}")));
    let address = line.and_then(|line| line.split(' ').next());
    let address = address.with_context(|| format!("the kernel has no {FUNCTION}"))?;

    let sockets = tempfile::tempdir()?;
    let socket = sockets.path().join("kgdb");
    let listener = UnixListener::bind(&socket)?;
    // kgdb would make its events for the boot CPU alone, and oops as the next one starts.
    let mut guest = Guest::new(kernel, 1);
    guest.timeout = timeout;
    guest.show_console = false;
    guest.kernel_args.push(COMMAND_LINE.into());
    guest
        .qemu_args
        .extend(["-serial".into(), format!("unix:{}", socket.display())]);
    let initramfs = Initramfs::new(kernel.arch, "echo g >/proc/sysrq-trigger\n")?;

    thread::scope(|scope| {
        let gdb = scope.spawn(|| {
            let mut port = Port(BufReader::new(listener.accept()?.0));
            let outcome = converse(&mut port, &format!("1,{address},1"));
            // Whatever happened, let the guest go on to its end.
            port.ask("D").and(outcome)
        });
        let run = guest.run(&initramfs, dir);
        // In case QEMU never connected.
        drop(UnixStream::connect(&socket));
        run.and(gdb.join().expect("gdb does not panic"))
    })
}

fn converse(port: &mut Port, breakpoint: &str) -> Result<()> {
    let mut banner = port.0.by_ref().split(b'\n').map_while(Result::ok);
    ensure!(
        banner.any(|line| String::from_utf8_lossy(&line).contains("Waiting for connection")),
        "kgdb did not stop the boot"
    );
    for (request, answer, what) in [
        (
            format!("Z{breakpoint}"),
            "OK",
            "set a breakpoint early in boot",
        ),
        ("c".into(), "T", "stop again after the boot"),
        (
            format!("z{breakpoint}"),
            "OK",
            "remove the early breakpoint",
        ),
        (
            format!("Z{breakpoint}"),
            "OK",
            "set a breakpoint after the boot",
        ),
        (format!("z{breakpoint}"), "OK", "remove that breakpoint"),
    ] {
        let got = port.ask(&request)?;
        ensure!(
            got.starts_with(answer),
            "kgdb did not {what}: it answered `{got}`"
        );
    }
    Ok(())
}

/// gdb's remote serial protocol.
struct Port(BufReader<UnixStream>);

impl Port {
    fn ask(&mut self, request: &str) -> Result<String> {
        let sum = request.bytes().fold(0, u8::wrapping_add);
        self.0
            .get_mut()
            .write_all(format!("${request}#{sum:02x}").as_bytes())?;
        // The early console shares the port.
        let mut answer = Vec::new();
        self.0.skip_until(b'$')?;
        self.0.read_until(b'#', &mut answer)?;
        ensure!(
            answer.pop() == Some(b'#'),
            "kgdb did not answer `{request}`"
        );
        self.0.get_mut().write_all(b"+")?;
        Ok(String::from_utf8_lossy(&answer).into())
    }
}
