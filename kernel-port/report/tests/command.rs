//! The command, on captures that are written here from the format's description.

use std::collections::HashMap;
use std::fs;
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

const COMMAND: &str = env!("CARGO_BIN_EXE_kslots-report");
const START: u8 = 1;
const END: u8 = 2;
const EXIT: u8 = 3;

/// A pid and a birth.
type Task = (u32, u32);

struct Capture<W = Vec<u8>> {
    out: W,
    records: u64,
    metric: u8,
    name: [u8; 16],
}

impl<W: Write> Capture<W> {
    fn to(mut out: W, cpus: u32, missing: u64) -> Self {
        let mut header = b"kslots-profile\r\n".to_vec();
        header.extend([1, cpus].map(u32::to_le_bytes).as_flattened());
        header.extend([0, missing].map(u64::to_le_bytes).as_flattened());
        header.extend(b"6.12.0");
        header.resize(104, 0);
        out.write_all(&header).unwrap();
        Self {
            out,
            records: 0,
            metric: 0,
            name: [0; 16],
        }
    }

    fn add(&mut self, time: u64, kind: u8, cpu: u16, (pid, birth): Task, turn: u32) {
        for field in [
            &time.to_le_bytes()[..],
            &[kind, self.metric],
            &cpu.to_le_bytes(),
            &pid.to_le_bytes(),
            &birth.to_le_bytes(),
            &turn.to_le_bytes(),
            &self.name,
        ] {
            self.out.write_all(field).unwrap();
        }
        self.records += 1;
    }

    fn span(&mut self, length: u64, cpu: u16, task: Task, turn: u32) {
        self.add(0, START, cpu, task, turn);
        self.add(length, END, cpu, task, turn);
    }

    fn lose(&mut self, cpu: u16, count: u128) {
        self.name = count.to_le_bytes();
        self.add(0, 4, cpu, (0, 0), 0);
    }

    fn finish(mut self, missed: u128) -> W {
        self.name = (missed << 64 | u128::from(self.records)).to_le_bytes();
        self.add(0, 5, 0, (0, 0), 0);
        self.out
    }
}

fn capture() -> Capture {
    Capture::to(Vec::new(), 2, 0)
}

#[derive(Debug)]
struct Report {
    table: String,
    rows: Vec<HashMap<String, String>>,
    svg: String,
}

impl Report {
    /// The named columns of each row of this metric and scope.
    fn select(&self, metric: &str, scope: &str, columns: &str) -> Vec<String> {
        (self.rows.iter())
            .filter(|row| row["metric"] == metric && row["scope"] == scope)
            .map(|row| Vec::from_iter(columns.split(' ').map(|name| &*row[name])).join(" "))
            .collect()
    }

    fn drawn(&self, tag: &str, attribute: Option<&str>) -> Vec<String> {
        let svg = roxmltree::Document::parse(&self.svg).unwrap();
        (svg.descendants().filter(|node| node.has_tag_name(tag)))
            .filter_map(|node| attribute.map_or(node.text(), |name| node.attribute(name)))
            .map(|text| text.trim_matches('\n').to_owned())
            .collect()
    }
}

/// Names the captures 0, 1..., and returns the report or the error message.
fn run(captures: &[&[u8]], flags: &[&str]) -> Result<Report, String> {
    let dir = tempfile::tempdir().unwrap();
    let mut command = Command::new(COMMAND);
    command.current_dir(&dir).args(flags);
    for (name, bytes) in captures.iter().enumerate() {
        fs::write(dir.path().join(name.to_string()), bytes).unwrap();
        command.arg(dir.path().join(name.to_string()));
    }
    let done = command.args(["--csv=csv", "--svg=svg"]).output().unwrap();
    if !done.status.success() {
        assert_eq!(done.status.code(), Some(1), "{done:?}");
        return Err(String::from_utf8(done.stderr).unwrap());
    }
    let mut csv = csv::Reader::from_path(dir.path().join("csv")).unwrap();
    Ok(Report {
        table: String::from_utf8(done.stdout).unwrap(),
        rows: csv.deserialize().map(Result::unwrap).collect(),
        svg: fs::read_to_string(dir.path().join("svg")).unwrap(),
    })
}

fn report(capture: Capture) -> Report {
    run(&[&capture.finish(0)], &[]).unwrap()
}

const TALLY: &str = "count total_ns lost unmatched_starts unmatched_ends";

#[test]
fn the_table_has_the_count_losses_and_percentiles() {
    let mut capture = capture();
    (1..=100).for_each(|turn| capture.span(turn.into(), 1, (7, 0), turn));
    capture.lose(1, 3);
    let table = report(capture).table;
    let table = Vec::from_iter(table.split_whitespace()).join(" ");
    let figures = "100 3 0 0 50 ns 90 ns 99 ns 100 ns 5.05 µs";
    let expected = format!("p99 max total all CPUs {figures} CPU 1 {figures} Idle");
    assert!(table.contains(&expected), "{table}");
}

#[test]
fn a_wait_follows_its_task_and_counts_where_it_ends() {
    let mut capture = capture();
    capture.add(10, START, 0, (7, 0), 0);
    capture.add(20, START, 0, (8, 0), 0);
    capture.add(25, END, 0, (8, 0), 0);
    capture.add(50, END, 1, (7, 0), 0);
    let report = report(capture);
    assert_eq!(
        report.select("wait", "cpu", "cpu total_ns"),
        ["0 5", "1 40"]
    );
    assert_eq!(
        report.select("wait", "task", "pid total_ns"),
        ["7 40", "8 5"]
    );
}

#[test]
fn a_reused_pid_is_another_task_even_before_the_first_has_left() {
    let mut capture = capture();
    capture.add(0, START, 0, (7, 1), 0);
    capture.add(10, START, 0, (7, 2), 0);
    capture.add(30, END, 0, (7, 1), 0);
    capture.add(31, EXIT, 0, (7, 1), 1);
    capture.add(35, END, 0, (7, 2), 0);
    let tasks = report(capture).select("wait", "task", "pid total_ns");
    assert_eq!(tasks, ["7 30", "7 25"]);
}

#[test]
fn waking_a_waiting_task_does_not_restart_its_wait() {
    let mut capture = capture();
    capture.add(0, START, 0, (7, 0), 4);
    capture.add(10, START, 1, (7, 0), 4);
    capture.add(30, END, 0, (7, 0), 4);
    assert_eq!(report(capture).select("wait", "all", TALLY), ["1 30 0 0 0"]);
}

#[test]
fn a_loss_leaves_unmatched_halves_and_never_a_false_span() {
    for (metric, name) in (0..).zip(["wait", "idle_balance", "periodic_balance"]) {
        let mut capture = capture();
        capture.metric = metric;
        capture.add(0, START, 1, (7, 0), 1);
        capture.lose(1, 2);
        capture.add(1000, END, 1, (7, 0), 2);
        capture.add(1001, START, 1, (7, 0), 3);
        assert_eq!(report(capture).select(name, "all", TALLY), ["0 0 2 2 1"]);
    }
}

#[test]
fn balancing_is_paired_by_cpu_and_by_kind() {
    let mut capture = capture();
    for (time, kind, metric, cpu) in [
        (0, START, 1, 0),
        (1, START, 1, 1),
        (2, START, 2, 0),
        (10, END, 1, 0),
        (21, END, 1, 1),
        (32, END, 2, 0),
    ] {
        capture.metric = metric;
        capture.add(time, kind, cpu, (0, 0), 1);
    }
    let report = report(capture);
    assert_eq!(
        report.select("idle_balance", "cpu", "total_ns"),
        ["10", "20"]
    );
    assert_eq!(report.select("periodic_balance", "cpu", "total_ns"), ["30"]);
}

#[test]
fn captures_stand_side_by_side_on_a_log_scale() {
    let captures = [(1, 2_000), (2, 20_000), (4, 200_000)].map(|(cpus, length)| {
        let mut capture = Capture::to(Vec::new(), cpus, 0);
        capture.span(length, 0, (7, 0), 0);
        capture.finish(0)
    });
    let report = run(&captures.each_ref().map(|bytes| &bytes[..]), &[]).unwrap();
    let rows = report.select("wait", "cpu", "capture max_ns");
    assert_eq!(rows, ["0 2000", "1 20000", "2 200000"]);
    let dots = report.drawn("circle", Some("cx"));
    let [a, b, c] = [0, 1, 2].map(|dot| dots[dot].parse::<f64>().unwrap());
    assert!(b - a > 100.0 && (c - b - (b - a)).abs() <= 1.0, "{dots:?}");
}

#[test]
fn the_picture_of_a_large_machine_keeps_its_worst_cpus() {
    let mut capture = Capture::to(Vec::new(), 256, 0);
    (0..256).for_each(|cpu| capture.span(cpu.into(), cpu, (7, 0), cpu.into()));
    let report = report(capture);
    assert_eq!(report.select("wait", "cpu", "cpu").len(), 256);
    let mut labels = report.drawn("text", None);
    labels.retain(|text| text.starts_with("CPU "));
    let worst = (240..256).rev().map(|cpu| format!("CPU {cpu}"));
    assert_eq!(labels, Vec::from_iter(worst));
}

#[test]
fn task_names_stay_text() {
    for (name, shown, in_csv) in [
        (&b"</text><a>&\"',x"[..], "</text><a>&\"',x", None),
        (b"=1+1", "=1+1", Some("'=1+1")),
        (b" @a;=b", " @a;=b", Some("' @a\\x3b=b")),
        (b"\x1b[2J\n\xff\\", r"\x1b[2J\x0a\xff\\", None),
        ("é\u{ffff}".as_bytes(), r"é\xef\xbf\xbf", None),
        ("a\u{200f}".as_bytes(), r"a\xe2\x80\x8f", None),
        (b"sixteen-bytes-16", "sixteen-bytes-16", None),
    ] {
        let mut capture = capture();
        capture.name[..name.len()].copy_from_slice(name);
        capture.span(5, 0, (7, 0), 0);
        let report = report(capture);
        let label = format!("{shown} (7)");
        assert!(report.table.contains(&label), "{}", report.table);
        assert!(report.drawn("text", None).contains(&label), "{label}");
        let tasks = report.select("wait", "task", "task");
        assert_eq!(tasks, [in_csv.unwrap_or(shown)]);
    }
}

#[test]
fn missing_probes_and_missed_calls_are_shown() {
    let report = run(&[&Capture::to(Vec::new(), 1, 0b100).finish(9)], &[]).unwrap();
    for warning in ["sched_wakeup_new was missing", "missed 9 calls"] {
        assert!(report.table.contains(warning) && report.svg.contains(warning));
    }
}

#[test]
fn sched_ext_is_named_where_it_leaves_no_balancing_or_only_some() {
    for (flag, balances, warning) in [
        (0, false, None),
        (1, false, Some("which left no load balancing to time")),
        (1, true, Some("its own load balancing is not timed")),
    ] {
        let mut capture = capture();
        capture.metric = 2 * u8::from(balances);
        capture.span(5, 0, (7, 0), 0);
        let mut bytes = capture.finish(0);
        let last = bytes.len() - 40;
        bytes[last + 20] = flag;
        let report = run(&[&bytes], &[]).unwrap();
        for text in [report.table, report.svg] {
            assert_eq!(text.contains("sched_ext"), warning.is_some(), "{text}");
            assert!(text.contains(warning.unwrap_or_default()), "{text}");
        }
    }
}

/// The first module that had this format wrote the file, in an emulated guest with small buffers.
#[test]
fn a_stored_capture_of_version_1_still_opens() {
    let report = run(&[include_bytes!("version-1.capture")], &[]).unwrap();
    assert!(!report.table.contains("sched_ext"), "{}", report.table);
    for (metric, tally) in [
        ("wait", "27 97685901 146 3 3"),
        ("idle_balance", "6 297596 4 0 0"),
        ("periodic_balance", "8 477626 264 0 0"),
    ] {
        assert_eq!(report.select(metric, "all", TALLY), [tally]);
    }
}

#[test]
fn a_task_that_starves_to_the_end_is_named_unless_its_end_may_be_lost() {
    for (since, lost, named) in [(1000, 0, true), (1000, 1, false), (8999, 0, false)] {
        let mut capture = capture();
        capture.name[..4].copy_from_slice(b"thin");
        capture.add(since, START, 0, (7, 0), 0);
        capture.add(8995, START, 1, (8, 0), 0);
        capture.add(9000, END, 1, (8, 0), 0);
        capture.lose(0, lost);
        let table = report(capture).table;
        assert_eq!(table.contains("warning"), named, "{table}");
        assert_eq!(table.contains("thin (7) had waited 8.00 µs"), named);
    }
}

#[test]
fn a_capture_that_another_reader_began_says_so() {
    let mut bytes = one_span();
    assert!(!run(&[&bytes], &[]).unwrap().table.contains("warning"));
    bytes[36] = 1;
    let table = run(&[&bytes], &[]).unwrap().table;
    assert!(table.contains("warning: an earlier reader"), "{table}");
}

fn one_span() -> Vec<u8> {
    let mut capture = capture();
    capture.span(5, 0, (7, 0), 0);
    capture.finish(0)
}

#[test]
fn a_truncated_capture_is_refused_unless_allowed() {
    let whole = one_span();
    for length in [1, 16, 20, 103, 104, 105, 144, 184, whole.len() - 1] {
        let message = run(&[&whole[..length]], &[]).unwrap_err();
        assert!(message.contains("0: truncated"), "{length}: {message}");
    }
    let report = run(&[&whole[..190]], &["--allow-truncated"]).unwrap();
    assert!(report.table.contains("warning: truncated after 2 records"));
    assert_eq!(report.select("wait", "all", TALLY), ["1 5 0 0 0"]);
}

#[test]
fn a_foreign_or_damaged_file_is_refused_with_the_cause() {
    let with = |offset: usize, byte| {
        let mut bytes = one_span();
        bytes[offset] = byte;
        bytes
    };
    let whole = one_span();
    for (bytes, cause) in [
        (vec![], "empty"),
        (b"PERFILE2".to_vec(), "not a kslots capture"),
        (vec![0x1f, 0x8b, 8], "compressed"),
        (with(14, b'\n'), "line ends"),
        (with(16, 2), "has version 2"),
        (with(23, 1), "16777218 CPUs"),
        (with(152, 9), "byte 144: there is no kind of record 9"),
        (with(153, 3), "no metric 3"),
        (with(154, 2), "no CPU 2"),
        ([&whole[..104], &whole[144..]].concat(), "wrote 2 records"),
        (whole.repeat(2), "more follows"),
    ] {
        let message = run(&[&bytes], &[]).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn no_damage_makes_it_panic_or_draw_nonsense() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let mut bytes = one_span();
        let offset = random.usize(20..bytes.len() - 8);
        bytes[offset..][..random.usize(1..=8)].fill([0, 0xff][random.usize(..2)]);
        if let Ok(report) = run(&[&bytes], &[]) {
            assert!(
                !report
                    .drawn("path", Some("d"))
                    .concat()
                    .contains(['N', 'i'])
            );
        }
    }
}

#[test]
fn a_capture_is_never_overwritten() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, one_span()).unwrap();
    let mut command = Command::new(COMMAND);
    let done = command.arg("--svg").args([file.path(); 2]).output();
    assert!(!done.unwrap().status.success());
    assert_eq!(fs::read(&file).unwrap(), one_span());
}

/// Pipes in a task for every two or three records, and requires that all be counted.
fn count_within(mebibytes: u32, tasks: u32, exits: bool) {
    let script = format!("ulimit -d {} && exec \"$0\" /dev/stdin", mebibytes * 1024);
    let mut child = Command::new("sh")
        .args(["-c", &script, COMMAND])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut capture = Capture::to(BufWriter::new(child.stdin.take().unwrap()), 256, 0);
    for task in 0..tasks {
        capture.span(task.into(), task as u16 % 256, (task, 0), 0);
        if exits {
            capture.add(0, EXIT, 0, (task, 0), 1);
        }
    }
    drop(capture.finish(0));
    let table = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(table.contains(&format!("all CPUs  {tasks} ")), "{table}");
}

#[test]
fn tasks_that_have_exited_take_no_memory() {
    count_within(8, 100_000, true);
}

#[test]
#[ignore = "takes a minute without --release"]
fn ten_million_events_are_read_in_bounded_memory() {
    count_within(16, 3_400_000, true);
    count_within(192, 5_000_000, false);
}
