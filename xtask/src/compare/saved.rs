//! Reads the directory that `run-on-host.sh -e` leaves.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// The `guest:` of a run under QEMU's TCG.
pub const EMULATED: &str = "emulated";

const VERSION: u32 = 1;

pub struct Saved {
    pub dir: PathBuf,
    machine: BTreeMap<String, String>,
    /// In the order in which they were taken.
    pub samples: Vec<Sample>,
}

#[derive(Deserialize)]
pub struct Sample {
    version: u32,
    pub case: String,
    pub threads: u32,
    /// By all threads.
    pub operations: u64,
    pub misses: u64,
    /// A thread's, on average.
    pub nanoseconds: u64,
}

impl Sample {
    /// What one operation took its thread.
    pub fn nanoseconds_each(&self) -> f64 {
        self.nanoseconds as f64 * f64::from(self.threads) / self.operations as f64
    }
}

impl Saved {
    pub fn read(dir: &Path) -> Result<Self> {
        let read = |file| fs::read_to_string(dir.join(file)).context(format!("cannot read {file}"));
        let parse = || Self::parse(dir, &read("machine.txt")?, &read("samples.csv")?);
        parse().with_context(|| format!("{} is no finished run of the experiments", dir.display()))
    }

    pub fn parse(dir: &Path, machine: &str, samples: &str) -> Result<Self> {
        // Backwards, so that our own lines win over those of lscpu.
        let fields = machine
            .trim_start_matches('\u{feff}')
            .lines()
            .rev()
            .filter_map(|line| line.split_once(':'));
        let fields = fields.map(|(key, value)| (key.trim().to_lowercase(), value.trim().into()));
        let mut saved = Self {
            dir: dir.into(),
            machine: fields.collect(),
            samples: Vec::new(),
        };
        let (version, result) = (saved.field("version"), saved.field("result"));
        ensure!(
            version == VERSION.to_string(),
            "machine.txt has version {version}, not {VERSION}"
        );
        ensure!(result == "pass", "its result is: {result}");
        for (line, sample) in (2..).zip(csv::Reader::from_reader(samples.as_bytes()).deserialize())
        {
            let sample: Sample = sample.context("cannot parse samples.csv")?;
            let version = sample.version;
            ensure!(
                version == VERSION,
                "samples.csv has version {version}, not {VERSION}"
            );
            ensure!(
                sample.threads > 0 && sample.operations > 0 && sample.nanoseconds > 0,
                "line {line} of samples.csv measured nothing"
            );
            saved.samples.push(sample);
        }
        Ok(saved)
    }

    pub fn is_emulated(&self) -> bool {
        self.field("guest") == EMULATED
    }

    /// Each case once, in the order in which they ran.
    pub fn cases(&self) -> Vec<&str> {
        let mut cases = Vec::from_iter(self.samples.iter().map(|sample| sample.case.as_str()));
        cases.dedup();
        cases
    }

    fn field(&self, name: &str) -> &str {
        self.machine.get(name).map_or("unknown", String::as_str)
    }

    fn hardware(&self) -> String {
        let arch = self.field("kernel").rsplit(' ').next().unwrap_or_default();
        let model = self
            .machine
            .get("model name")
            .map(|name| format!(", {name}"));
        let guest = self
            .machine
            .get("guest")
            .map(|kind| format!(", {kind} guest"));
        let [model, guest] = [model, guest].map(Option::unwrap_or_default);
        format!("{arch}{model}, CPUs {}{guest}", self.field("online cpus"))
    }
}

/// Says what ran, and on what. Runs on different hardware are an error.
pub fn identity([stock, patched]: &[Saved; 2]) -> Result<String> {
    let hardware = stock.hardware();
    ensure!(
        hardware == patched.hardware(),
        "the runs are from different machines:\n  {hardware}\n  {}",
        patched.hardware()
    );
    let [stock, patched] = [stock, patched].map(|run| run.field("kernel").split(' ').nth(1));
    let [stock, patched] = [stock, patched].map(Option::unwrap_or_default);
    Ok(format!(
        "stock:   Linux {stock}\npatched: Linux {patched}\nmachine: {hardware}\n\n"
    ))
}

/// The same, for times.
pub fn heading(runs: &[Saved; 2]) -> Result<String> {
    let warning = match runs.iter().any(Saved::is_emulated) {
        true => "EMULATED: these times say nothing about hardware.\n\n",
        false => "",
    };
    Ok(identity(runs)? + warning)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    const MACHINE: &str =
        "version: 1\nkernel: Linux 7.3.8 #1 SMP x86_64\nonline CPUs: 0-1\nresult: pass\n";

    fn parse(machine: &str, rows: &str) -> Result<Saved> {
        let samples = format!("version,case,threads,operations,misses,nanoseconds\n{rows}");
        Saved::parse(Path::new(""), machine, &samples)
    }

    pub fn run(rows: &str) -> Saved {
        parse(MACHINE, rows).unwrap()
    }

    #[test]
    fn a_run_that_failed_or_is_damaged_or_newer_is_refused_with_the_cause() {
        for (machine, rows, cause) in [
            (
                MACHINE.replace("pass", "the load failed"),
                "",
                "the load failed",
            ),
            (
                MACHINE.replace("result: pass", ""),
                "",
                "its result is: unknown",
            ),
            (
                MACHINE.replace("version: 1", "version: 2"),
                "",
                "has version 2",
            ),
            (MACHINE.into(), "2,a,1,1,0,1\n", "has version 2"),
            (MACHINE.into(), "1,a,1,1,0,1\n1,a,1,0,0,1\n", "line 3"),
            (MACHINE.into(), "1,a,1,1\n", "cannot parse"),
        ] {
            let error = parse(&machine, rows).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_run_that_came_by_mail_with_a_bom_and_crlf_reads_the_same() {
        let mailed = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let samples = "version,case,threads,operations,misses,nanoseconds\n1,a,1,2,0,6\n";
        let saved = Saved::parse(Path::new(""), &mailed(MACHINE), &mailed(samples)).unwrap();
        assert_eq!(saved.hardware(), run("").hardware());
        assert_eq!(saved.samples[0].nanoseconds_each(), 3.0);
    }

    #[test]
    fn emulation_is_labelled_and_different_machines_are_refused() {
        let emulated = || parse(&format!("{MACHINE}guest: emulated\n"), "").unwrap();
        assert!(
            heading(&[emulated(), emulated()])
                .unwrap()
                .contains("EMULATED")
        );
        assert!(!heading(&[run(""), run("")]).unwrap().contains("EMULATED"));
        let larger = parse(&MACHINE.replace("0-1", "0-3"), "").unwrap();
        assert!(heading(&[run(""), larger]).is_err() && heading(&[run(""), emulated()]).is_err());
    }
}
