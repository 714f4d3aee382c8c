//! The kernel's own accounts, as workloads.sh saves them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

/// What the whole machine did between two snapshots.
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
    pub fn since_boot(text: &str) -> Result<Self> {
        let version = text.lines().find(|line| line.starts_with("version"));
        let version = version.context("it has no version")?;
        // A domain's line has its label, its name (from version 17) and its mask. Then come the
        // figures for each state of the CPU, newly idle last. Each state's first counts balances.
        let (first_figure, per_state) = match version {
            "version 15" | "version 16" => (2, 8),
            "version 17" => (3, 11),
            _ => bail!("only versions 15 to 17 of /proc/schedstat are known, not {version}"),
        };
        let (mut seconds, mut switches) = (None, None);
        let (mut idle_balances, mut periodic_balances) = (0.0, 0.0);
        for line in text.lines() {
            let words: Vec<_> = line.split(' ').collect();
            let number = |index: usize| -> Result<f64> {
                let number = words.get(index).context("a line is short")?.parse()?;
                let is_count = (0.0..=u64::MAX as f64).contains(&number);
                ensure!(is_count, "{number} is not a count or a time");
                Ok(number)
            };
            match words[0] {
                "ctxt" => switches = Some(number(1)?),
                word if word.starts_with("domain") => {
                    let balances = |state: usize| number(first_figure + state * per_state);
                    periodic_balances += balances(0)? + balances(1)?;
                    idle_balances += balances(2)?;
                }
                word if word.contains('.') => seconds = Some(number(0)?),
                _ => {}
            }
        }
        // A machine with one CPU has no domains.
        Ok(Self {
            seconds: seconds.context("it has no uptime")?,
            switches: switches.context("it has no count of context switches")?,
            idle_balances,
            periodic_balances,
        })
    }
}

/// A task's /proc/PID/schedstat.
pub struct TaskAccount {
    pub pid: u64,
    pub waited_ns: u64,
    pub waits: u64,
}

impl TaskAccount {
    /// Reads a pid, and then that file's line.
    pub fn parse(line: &str) -> Result<Self> {
        let numbers: Result<Vec<u64>, _> = line.split(' ').map(str::parse).collect();
        let Ok(&[pid, _ran, waited_ns, waits]) = numbers.as_deref() else {
            bail!("cannot understand `{line}`");
        };
        Ok(Self {
            pid,
            waited_ns,
            waits,
        })
    }
}

pub fn tasks(path: &Path) -> Result<Vec<TaskAccount>> {
    let text = fs::read_to_string(path)?;
    let accounts: Result<_> = text.lines().map(TaskAccount::parse).collect();
    accounts.with_context(|| path.display().to_string())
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
    assert!(Activity::since_boot(&text.replace("version 16", "version 18")).is_err());
    for end in ["version", "12.50", "ctxt"] {
        assert!(Activity::since_boot(text.split(end).next().unwrap()).is_err());
    }
    for figure in ["nan", "inf", "-1"] {
        assert!(Activity::since_boot(&text.replace("77", figure)).is_err());
    }
}

#[test]
fn version_17_has_a_name_for_each_domain_and_more_figures() {
    let states = [1, 20, 300].map(|balances| format!(" {balances}{}", " 9".repeat(10)));
    let domain = format!("domain0 MC f{}{}", states.concat(), " 9".repeat(12));
    let found = Activity::since_boot(&format!("version 17\n{domain}\n12.50 40.00\nctxt 77\n"));
    let found = found.unwrap();
    assert_eq!(
        (found.periodic_balances, found.idle_balances),
        (21.0, 300.0)
    );
}
