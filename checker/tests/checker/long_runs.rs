//! A long search uses several cores, says how far it is, and ends whole on a signal.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use crate::command::{expect, run};

/// Each interleaving gives other sums.
const COUNTERS: &str = "#include <kslots/check.h>
    static atomic_t count; static int sums[2];
    static void add(int me) { for (int i = 0; i < ADDS; i++) sums[me] = sums[me] * 16 + atomic_inc_return(&count); }
    KS_SETUP() { for (int i = 0; i < SLOW; i++) ; }
    KS_THREAD(a, 0) { add(0); }
    KS_THREAD(b, 1) { add(1); }
    #ifdef STRUCK
    KS_NMI(nmi, a) { atomic_read(&count); }
    KS_IRQ(irq, b) { atomic_read(&count); }
    #endif
    KS_FINALLY() { ks_assert(sums[0] != RARE); }";

#[test]
fn several_cores_run_the_same_executions_as_one() {
    let one_plan = ["-DADDS=8", "-DSLOW=1500", "-DRARE=0"];
    let many_plans = ["-DADDS=3", "-DSLOW=3000", "-DRARE=0", "-DSTRUCK"];
    for (model, count) in [(&one_plan[..], "12870 LKMM"), (&many_plans, "placings")] {
        let with = |jobs| {
            let said = expect(run(COUNTERS, &[model, &[jobs]].concat(), &[]), 0, count);
            said.lines().next().unwrap().to_string()
        };
        assert_eq!(with("-j1"), with("-j3"));
    }
}

#[test]
fn a_bug_that_a_worker_finds_is_reported() {
    let model = ["-DADDS=8", "-DSLOW=1500", "-DRARE=0x2468ace0+16", "-j3"];
    expect(run(COUNTERS, &model, &[]), 1, "sums[0] != RARE is false");
}

#[test]
fn a_signal_ends_every_process_and_leaves_no_file() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("long.c");
    std::fs::write(&file, COUNTERS).unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_kslots-check"))
        .args(["-DADDS=20", "-DSLOW=0", "-DRARE=0", "-j2"])
        .arg(file)
        .env("TMPDIR", directory.path())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut errors, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    errors.read_line(&mut said).unwrap();
    // SAFETY: it takes numbers, of which the first is our child's.
    unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
    // The pipe ends when the last process does.
    errors.read_to_string(&mut said).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert!(
        said.contains("executions so far") && said.contains("was stopped"),
        "{said}"
    );
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
}
