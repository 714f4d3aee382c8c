//! The kernel's own accounts, as workloads.sh saves them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

/// What the whole machine did between two snapshots.
#[derive(Default)]
pub struct Activity {
    pub seconds: f64,
    pub switches: f64,
    pub idle_balances: f64,
    pub periodic_balances: f64,
}

impl Activity {
    /// Between `NAME.from` and `NAME.to`.
    pub fn read(dir: &Path, name: &str) -> Result<Self> {
        let snapshot = |end| {
            let path = dir.join(format!("{name}.{end}"));
            Self::since_boot(&fs::read_to_string(&path)?)
                .with_context(|| format!("cannot understand {}", path.display()))
        };
        let (from, to) = (snapshot("from")?, snapshot("to")?);
        Ok(Self {
            seconds: to.seconds - from.seconds,
            switches: to.switches - from.switches,
            idle_balances: to.idle_balances - from.idle_balances,
            periodic_balances: to.periodic_balances - from.periodic_balances,
        })
    }

    /// Reads /proc/schedstat, /proc/uptime and /proc/stat.
    fn since_boot(text: &str) -> Result<Self> {
        let mut this = Self::default();
        for line in text.lines() {
            let words: Vec<_> = line.split(' ').collect();
            let number = |index: usize| -> Result<f64> {
                Ok(words.get(index).context("a line is short")?.parse()?)
            };
            match words[0] {
                "version" if !matches!(words[1..], ["15" | "16"]) => {
                    bail!("only versions 15 and 16 of /proc/schedstat are known, not {line}")
                }
                "ctxt" => this.switches = number(1)?,
                // A mask, then 8 figures for each state of the CPU, newly idle last.
                word if word.starts_with("domain") => {
                    this.periodic_balances += number(2)? + number(10)?;
                    this.idle_balances += number(18)?;
                }
                word if word.contains('.') => this.seconds = number(0)?,
                _ => {}
            }
        }
        Ok(this)
    }
}

/// A task's /proc/PID/schedstat.
pub struct TaskAccount {
    pub pid: u64,
    pub waited_ns: u64,
    pub waits: u64,
}

pub fn tasks(path: &Path) -> Result<Vec<TaskAccount>> {
    let account = |line: &str| {
        let numbers: Result<Vec<u64>, _> = line.split(' ').map(str::parse).collect();
        let Ok(&[pid, _ran, waited_ns, waits]) = numbers.as_deref() else {
            bail!("cannot understand `{line}` in {}", path.display());
        };
        Ok(TaskAccount {
            pid,
            waited_ns,
            waits,
        })
    };
    fs::read_to_string(path)?.lines().map(account).collect()
}

#[test]
fn balances_are_summed_over_domains_with_the_newly_idle_apart() {
    let domain = |name| format!("{name} f 1 9 9 9 9 9 9 9 20 9 9 9 9 9 9 9 300 9 9 9\n");
    let domains = domain("domain0") + &domain("domain1");
    let text = format!("version 16\ncpu0 9 9\n{domains}12.50 40.00\ncpu  9 9\nctxt 77\n");
    let found = Activity::since_boot(&text).unwrap();
    assert_eq!((found.seconds, found.switches), (12.5, 77.0));
    assert_eq!(
        (found.periodic_balances, found.idle_balances),
        (42.0, 600.0)
    );
    assert!(Activity::since_boot(&text.replace("version 16", "version 17")).is_err());
}
