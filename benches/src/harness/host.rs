//! The machine: which CPUs to use, in what order, and how many at a time.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::{env, fmt, fs, iter};

use anyhow::{Result, bail};
use kslots::MAX_CPUS;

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
        let threads = match env::var_os("KSLOTS_THREADS") {
            Some(list) => parse_counts(&list.to_string_lossy())?,
            None => doubling_up_to(cpus().len()),
        };
        Ok(Self { threads })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = info
            .lines()
            .find_map(|line| line.strip_prefix("model name"));
        let model = model.map_or(env::consts::ARCH, |rest| {
            rest.trim_matches([' ', '\t', ':'])
        });
        write!(f, "{} CPUs of {model}", cpus().len())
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

/// The CPUs that we may use: one of each physical core, and then their siblings.
pub(super) fn cpus() -> &'static [usize] {
    static CPUS: OnceLock<Vec<usize>> = OnceLock::new();
    CPUS.get_or_init(|| {
        cores_first(os::allowed(), |cpu| {
            let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
            fs::read_to_string(path).unwrap_or_else(|_| cpu.to_string())
        })
    })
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
