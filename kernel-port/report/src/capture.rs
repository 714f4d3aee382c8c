//! The capture format, which kernel-port/module/profiler/format.h defines.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::text;

const MAGIC: &[u8; 16] = b"kslots-profile\r\n";
const VERSION: u32 = 1;
const HEADER_SIZE: usize = 104;
const RECORD_SIZE: usize = 40;
const MAX_CPUS: u32 = 8192;

/// The probe points, in the order of their bits in the header.
const PROBES: [&str; 4] = [
    "sched_switch",
    "sched_wakeup",
    "sched_wakeup_new",
    "sched_balance_rq or load_balance",
];

/// What a span of time measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Metric {
    /// From a task's wake-up or preemption until it runs.
    Wait,
    /// Balancing one domain, on a CPU that has just run out of tasks.
    IdleBalance,
    /// Balancing one domain, from the scheduler's softirq.
    PeriodicBalance,
}

impl Metric {
    /// In the order of their numbers in a record.
    pub const ALL: [Self; 3] = [Self::Wait, Self::IdleBalance, Self::PeriodicBalance];
}

pub struct Header {
    pub cpus: usize,
    pub started: u64,
    pub release: String,
    pub missing: Vec<&'static str>,
    /// An earlier reader took some of the records.
    pub resumed: bool,
}

/// Tells a task from every other, one with the same pid included.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    pub pid: u32,
    pub birth: u32,
}

/// One end of a span. Its other end has the same task and turn.
pub struct Edge {
    pub task: TaskId,
    pub turn: u32,
    pub name: [u8; 16],
}

pub enum Event {
    Start(Edge),
    End(Edge),
    Exit(TaskId),
    Lost(u64),
    Finish { missed: u64, saw_sched_ext: bool },
}

pub struct Record {
    pub time: u64,
    pub metric: Metric,
    pub cpu: usize,
    pub event: Event,
}

pub struct Reader<R> {
    input: R,
    cpus: usize,
    /// How many whole records it has read.
    pub records: u64,
}

impl<R: Read> Reader<R> {
    pub fn new(mut input: R) -> Result<(Self, Header)> {
        let mut bytes = [0; HEADER_SIZE];
        let length = fill(&mut input, &mut bytes)?;
        let header = header(&bytes[..length])?;
        let reader = Self {
            input,
            cpus: header.cpus,
            records: 0,
        };
        Ok((reader, header))
    }

    /// The next record, or none if the file ends first.
    pub fn next(&mut self) -> Result<Option<Record>> {
        let mut bytes = [0; RECORD_SIZE];
        if fill(&mut self.input, &mut bytes)? < RECORD_SIZE {
            return Ok(None);
        }
        let record = self.parse(&bytes).with_context(|| {
            let offset = HEADER_SIZE as u64 + self.records * RECORD_SIZE as u64;
            format!("damaged at byte {offset}")
        })?;
        self.records += 1;
        Ok(Some(record))
    }

    fn parse(&mut self, bytes: &[u8]) -> Result<Record> {
        let metric = *Metric::ALL
            .get(usize::from(bytes[9]))
            .with_context(|| format!("there is no metric {}", bytes[9]))?;
        let cpu = u16::from_le_bytes(field(bytes, 10)).into();
        ensure!(cpu < self.cpus, "there is no CPU {cpu} among {}", self.cpus);
        let edge = Edge {
            task: TaskId {
                pid: u32::from_le_bytes(field(bytes, 12)),
                birth: u32::from_le_bytes(field(bytes, 16)),
            },
            turn: u32::from_le_bytes(field(bytes, 20)),
            name: field(bytes, 24),
        };
        let count = u64::from_le_bytes(field(bytes, 24));
        let event = match bytes[8] {
            1 => Event::Start(edge),
            2 => Event::End(edge),
            3 => Event::Exit(edge.task),
            4 => Event::Lost(count),
            5 => {
                ensure!(
                    count == self.records,
                    "the kernel wrote {count} records, but the file has {}",
                    self.records
                );
                ensure!(
                    fill(&mut self.input, &mut [0])? == 0,
                    "more follows the last record; keep each capture in a file of its own"
                );
                let missed = u64::from_le_bytes(field(bytes, 32));
                let saw_sched_ext = bytes[20] & 1 == 1;
                Event::Finish {
                    missed,
                    saw_sched_ext,
                }
            }
            kind => bail!("there is no kind of record {kind}"),
        };
        Ok(Record {
            time: u64::from_le_bytes(field(bytes, 0)),
            metric,
            cpu,
            event,
        })
    }
}

/// Whether this is a plain file that begins as a capture does.
pub fn is_capture(path: &Path) -> bool {
    let mut magic = [0; MAGIC.len()];
    let mut read = || File::open(path)?.read_exact(&mut magic);
    path.is_file() && read().is_ok() && magic == *MAGIC
}

fn header(bytes: &[u8]) -> Result<Header> {
    ensure!(!bytes.is_empty(), "the file is empty");
    if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(bytes) {
        bail!("not a kslots capture: {}", what_else(bytes));
    }
    if bytes.len() >= 20 {
        let version = u32::from_le_bytes(field(bytes, 16));
        ensure!(
            version == VERSION,
            "the capture has version {version}, and this kslots-report reads version {VERSION}"
        );
    }
    ensure!(bytes.len() == HEADER_SIZE, "truncated inside its header");
    let cpus = u32::from_le_bytes(field(bytes, 20));
    ensure!(
        (1..=MAX_CPUS).contains(&cpus),
        "damaged: it claims {cpus} CPUs, and a capture has 1 to {MAX_CPUS}"
    );
    let missing = u32::from_le_bytes(field(bytes, 32));
    Ok(Header {
        cpus: cpus as usize,
        started: u64::from_le_bytes(field(bytes, 24)),
        release: text::from_kernel(&bytes[40..]),
        missing: (0..PROBES.len())
            .filter(|bit| missing >> bit & 1 == 1)
            .map(|bit| PROBES[bit])
            .collect(),
        resumed: field(bytes, 36) != [0; 4],
    })
}

/// The likely ways to arrive with the wrong bytes.
fn what_else(bytes: &[u8]) -> &'static str {
    match bytes {
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', ..] => {
            "it is compressed; unpack it, or pipe it to /dev/stdin"
        }
        _ if bytes.starts_with(MAGIC.trim_ascii_end()) => {
            "its line ends were changed; copy it as binary, and not through a terminal"
        }
        _ => "it does not begin with `kslots-profile`",
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    *bytes[offset..].first_chunk().expect("the field is inside")
}

/// Reads until `buffer` is full or the input ends, and returns how much it got.
fn fill(input: &mut impl Read, buffer: &mut [u8]) -> std::io::Result<usize> {
    let mut length = 0;
    while length < buffer.len() {
        match input.read(&mut buffer[length..]) {
            Ok(0) => break,
            Ok(more) => length += more,
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(length)
}
