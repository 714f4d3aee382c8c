//! The machine: which CPUs to use, in what order, and how many at a time.

use std::collections::{HashMap, HashSet};
use std::env::consts;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fmt, fs, iter, thread};

use anyhow::{Result, bail};
use kslots::MAX_CPUS;
use serde::{Deserialize, Serialize};

/// The machine that the benchmarks run on.
pub struct Host {
    /// The thread counts to run, in rising order.
    pub threads: Vec<usize>,
}

impl Host {
    /// Takes the counts from `KSLOTS_THREADS`, or doubles them up to all the CPUs that we may use.
    ///
    /// # Errors
    ///
    /// If `KSLOTS_THREADS` is not a list of counts.
    pub fn detect() -> Result<Self> {
        Self::or_counts(doubling_up_to)
    }

    /// The same, with at most four counts of our own choosing.
    pub(super) fn detect_few() -> Result<Self> {
        Self::or_counts(few_up_to)
    }

    fn or_counts(counts: fn(usize) -> Vec<usize>) -> Result<Self> {
        let threads = match env::var_os("KSLOTS_THREADS") {
            Some(list) => parse_counts(&list.to_string_lossy())?,
            None => counts(cpus().len()),
        };
        Ok(Self { threads })
    }
}

/// What a result says of where it was measured.
#[derive(Serialize, Deserialize)]
pub(super) struct Machine {
    model: String,
    /// In the affinity mask.
    cpus: usize,
    /// The physical cores among them.
    cores: usize,
    is_virtual: bool,
    system: String,
    compiler: String,
    /// Other threads that were running or ready to, on any CPU, as the run began.
    busy_threads: usize,
}

impl Machine {
    pub(super) fn detect() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let info = read("/proc/cpuinfo");
        let release = read("/proc/sys/kernel/osrelease");
        let series: Vec<_> = release.trim().split(['.', '-']).take(2).collect();
        Self {
            model: model(&info),
            cpus: cpus().len(),
            cores: HashSet::<_>::from_iter(cpus().iter().map(|&cpu| core_of(cpu))).len(),
            is_virtual: field(&info, "flags").is_some_and(|flags| flags.contains("hypervisor")),
            system: format!("{} {} {}", consts::ARCH, consts::OS, series.join(".")),
            compiler: env!("KSLOTS_RUSTC").to_owned(),
            busy_threads: (0..10).map(|_| busy_threads()).min().unwrap_or(0),
        }
    }

    /// A sentence for figures that other work may have spoiled.
    pub(super) fn warning(&self) -> Option<String> {
        let busy = self.busy_threads;
        (busy > 0).then(|| format!("The host was busy, with other threads ready to run: {busy}."))
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_virtual { "virtual " } else { "" };
        let plural = if self.cpus == 1 { "" } else { "s" };
        write!(f, "{} {kind}CPU{plural}", self.cpus)?;
        if self.cores != self.cpus {
            write!(f, " on {} cores", self.cores)?;
        }
        write!(f, " of {}, {}, {}", self.model, self.system, self.compiler)
    }
}

/// After a moment's pause, so that samples differ.
fn busy_threads() -> usize {
    thread::sleep(Duration::from_millis(2));
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let ready = load
        .split([' ', '/'])
        .nth(3)
        .and_then(|ready| ready.parse().ok());
    ready.unwrap_or(1usize).saturating_sub(1)
}

fn field<'a>(cpuinfo: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
    Some(fields.find(|(key, _)| key.trim() == name)?.1.trim())
}

/// A guest's model name may be only a brand, and arm64 has none, so this adds the numbers.
fn model(cpuinfo: &str) -> String {
    let name = field(cpuinfo, "model name").unwrap_or("an unnamed processor");
    let number = |key: &str| {
        let short = key.rsplit(' ').next()?;
        Some(format!("{short} {}", field(cpuinfo, key)?))
    };
    let keys = ["cpu family", "model", "CPU implementer", "CPU part"];
    match keys.into_iter().filter_map(number).collect::<Vec<_>>() {
        numbers if numbers.is_empty() => name.to_owned(),
        numbers => format!("{name} ({})", numbers.join(", ")),
    }
}

fn parse_counts(list: &str) -> Result<Vec<usize>> {
    let parse = |word: &str| match word.trim().parse() {
        Ok(count @ 1..=MAX_CPUS) => Ok(count),
        _ => bail!("KSLOTS_THREADS has {word:?}: give counts from 1 to {MAX_CPUS}, as in 1,2,8"),
    };
    let mut counts = list.split(',').map(parse).collect::<Result<Vec<_>>>()?;
    counts.sort_unstable();
    counts.dedup();
    Ok(counts)
}

fn doubling_up_to(all: usize) -> Vec<usize> {
    iter::successors(Some(1), |&count| (count < all).then(|| all.min(count * 2))).collect()
}

/// 1 and 2, where the targets are; all; and one between.
fn few_up_to(all: usize) -> Vec<usize> {
    let mut counts = doubling_up_to(all);
    let between = counts[counts.len() / 2];
    counts.retain(|&count| count <= 2 || count == between || count == all);
    counts
}

/// How many CPUs we may use.
pub fn cpu_count() -> usize {
    cpus().len()
}

/// The CPUs that we may use: one of each physical core, and then their siblings.
pub(super) fn cpus() -> &'static [usize] {
    static CPUS: OnceLock<Vec<usize>> = OnceLock::new();
    CPUS.get_or_init(|| cores_first(os::allowed(), core_of))
}

fn core_of(cpu: usize) -> String {
    let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
    fs::read_to_string(path).unwrap_or_else(|_| cpu.to_string())
}

fn cores_first(mut cpus: Vec<usize>, core_of: impl Fn(usize) -> String) -> Vec<usize> {
    let mut siblings_seen = HashMap::new();
    cpus.sort_by_cached_key(|&cpu| {
        let seen = siblings_seen.entry(core_of(cpu));
        *seen.and_modify(|seen| *seen += 1).or_insert(0)
    });
    cpus
}

pub(super) use os::pin;

#[cfg(target_os = "linux")]
mod os {
    use std::io::Error;

    use libc::c_ulong;

    use super::MAX_CPUS;

    const BITS: usize = c_ulong::BITS as usize;

    /// `cpu_set_t` stops at 1,024 CPUs.
    type Mask = [c_ulong; MAX_CPUS / BITS];

    pub fn allowed() -> Vec<usize> {
        let mut mask: Mask = [0; _];
        // SAFETY: the call writes at most the size that it is given.
        let code = unsafe { libc::sched_getaffinity(0, size_of::<Mask>(), (&raw mut mask).cast()) };
        assert!(code == 0, "no affinity mask: {}", Error::last_os_error());
        let is_set = |cpu: &usize| mask[cpu / BITS] >> (cpu % BITS) & 1 == 1;
        (0..MAX_CPUS).filter(is_set).collect()
    }

    pub fn pin(cpu: usize) {
        let mut mask: Mask = [0; _];
        mask[cpu / BITS] = 1 << (cpu % BITS);
        // SAFETY: the call reads at most the size that it is given.
        let code = unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), mask.as_ptr().cast()) };
        assert!(code == 0, "cannot pin to {cpu}: {}", Error::last_os_error());
    }
}

/// Elsewhere, threads run unpinned.
#[cfg(not(target_os = "linux"))]
mod os {
    pub fn allowed() -> Vec<usize> {
        (0..std::thread::available_parallelism().map_or(1, usize::from)).collect()
    }

    pub fn pin(_cpu: usize) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_double_and_end_at_all_cpus() {
        assert_eq!(doubling_up_to(1), [1]);
        assert_eq!(doubling_up_to(4), [1, 2, 4]);
        assert_eq!(doubling_up_to(96), [1, 2, 4, 8, 16, 32, 64, 96]);
    }

    #[test]
    fn a_quick_run_has_few_counts_and_still_ends_at_all_cpus() {
        assert_eq!(few_up_to(1), [1]);
        assert_eq!(few_up_to(3), [1, 2, 3]);
        assert_eq!(few_up_to(256), [1, 2, 16, 256]);
    }

    #[test]
    fn a_processor_is_named_with_its_numbers() {
        let x86 = "cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC\n";
        assert_eq!(model(x86), "AMD EPYC (family 25, model 1)");
        let arm = model("CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n");
        assert_eq!(arm, "an unnamed processor (implementer 0x41, part 0xd0c)");
    }

    #[test]
    fn a_list_of_counts_is_sorted_and_a_bad_one_is_refused() {
        assert_eq!(parse_counts("8, 1,2,8").unwrap(), [1, 2, 8]);
        for bad in ["", "0", "1,,2", "two", "-1", "8193"] {
            let error = parse_counts(bad).unwrap_err().to_string();
            assert!(error.contains("KSLOTS_THREADS"), "{error}");
        }
    }

    #[test]
    fn siblings_come_after_every_core() {
        let order = cores_first(vec![0, 1, 3, 4, 5], |cpu| (cpu / 2).to_string());
        assert_eq!(order, [0, 3, 4, 1, 5]);
    }
}
