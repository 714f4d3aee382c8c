//! Reads the directory that `run-on-host.sh -e` leaves.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::pair::SIDES;

/// The `guest:` of a run under QEMU's TCG.
pub const EMULATED: &str = "emulated";
/// The `clock:` of a run under QEMU's `-icount`.
pub const COUNTING: &str = "instructions";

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
    /// `dir` is the run, or the directory of the guest that made it.
    pub fn read(dir: &Path) -> Result<Self> {
        let places = [dir.join("out/run"), dir.join("run"), dir.into()];
        let Some(dir) = places.iter().find(|it| it.join("machine.txt").exists()) else {
            ensure!(
                !dir.join("console.log").exists(),
                "the guest of {} did not finish. Its console.log has the samples that it took",
                dir.display()
            );
            bail!(
                "{} is no run of the experiments: give the directory, unpacked, that has \
                 machine.txt and samples.csv",
                dir.display()
            );
        };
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
        ensure!(
            saved.field("samples") == saved.samples.len().to_string()
                && samples.trim_end().ends_with(saved.field("last sample")),
            "samples.csv is cut short or changed: it should have {} samples, the last {}",
            saved.field("samples"),
            saved.field("last sample")
        );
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
        let detail = |key, suffix| match self.machine.get(key) {
            Some(value) if !value.is_empty() => format!(", {value}{suffix}"),
            _ => String::new(),
        };
        format!(
            "{arch}{}, CPUs {}{}{}",
            detail("model name", ""),
            self.field("online cpus"),
            detail("guest", " guest"),
            detail("machine", "")
        )
    }

    fn release(&self) -> &str {
        self.field("kernel").split(' ').nth(1).unwrap_or_default()
    }

    /// What should be the same in both runs, each by name.
    fn conditions(&self) -> [(&str, String); 5] {
        let mut words = self.field("kernel").split(' ');
        let preemption = words.find(|word| word.starts_with("PREEMPT"));
        let mut parts = self.release().split(['-', '+']);
        let number = parts.next();
        let candidate = parts.next().filter(|part| part.starts_with("rc"));
        let version = Vec::from_iter(number.into_iter().chain(candidate)).join("-");
        let setting = |name| (name, self.setting(name));
        [
            ("Linux", version),
            (
                "preemption",
                preemption.unwrap_or("none or voluntary").into(),
            ),
            setting("parameters"),
            setting("command line"),
            setting("governor"),
        ]
    }

    /// Less the kernel's own image, which a boot loader names on the command line.
    fn setting(&self, name: &str) -> String {
        let words = self.field(name).split_whitespace();
        Vec::from_iter(words.filter(|word| !word.starts_with("BOOT_IMAGE="))).join(" ")
    }
}

/// Says what ran, on what, and what else differed. Runs on different hardware, or that are not
/// one stock and one patched, are an error.
pub fn identity(runs: &[Saved; 2]) -> Result<String> {
    let [stock, patched] = runs;
    let hardware = stock.hardware();
    ensure!(
        hardware == patched.hardware(),
        "the runs are from different machines:\n  {hardware}\n  {}",
        patched.hardware()
    );
    let mut text = String::new();
    for (side, run) in SIDES.into_iter().zip(runs) {
        let (dir, found) = (run.dir.display(), run.field("side"));
        ensure!(
            found == side,
            "{dir} is from a {found} kernel. Give the stock run, and then the patched one"
        );
        text += &format!("{:8} Linux {}\n", format!("{side}:"), run.release());
    }
    let parameters = Some(stock.setting("parameters")).filter(|given| !given.is_empty());
    let parameters = parameters.as_deref().unwrap_or("the default parameters");
    text += &format!("machine: {hardware}\nsamples: {parameters}\n");
    for ((name, stock), (_, patched)) in stock.conditions().into_iter().zip(patched.conditions()) {
        if stock != patched {
            text += &format!("DIFFERS: {name}, \"{stock}\" against \"{patched}\"\n");
        }
    }
    for (side, [run, other]) in SIDES.iter().zip([[stock, patched], [patched, stock]]) {
        let mut cases = run.cases();
        cases.retain(|case| !other.cases().contains(case));
        if !cases.is_empty() {
            text += &format!("DIFFERS: only the {side} run has {}\n", cases.join(", "));
        }
    }
    Ok(text + "\n")
}

/// The same, for times.
pub fn heading(runs: &[Saved; 2]) -> Result<String> {
    for run in runs {
        ensure!(
            run.field("clock") != COUNTING,
            "{} is from --count, and holds no times",
            run.dir.display()
        );
    }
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

    const HEADER: &str = "version,case,threads,operations,misses,nanoseconds\n";

    fn describing(machine: &str, rows: &str) -> String {
        let (count, last) = (rows.lines().count(), rows.lines().last().unwrap_or(""));
        format!("{machine}samples: {count}\nlast sample: {last}\n")
    }

    fn parse(machine: &str, rows: &str) -> Result<Saved> {
        let samples = format!("{HEADER}{rows}");
        Saved::parse(Path::new(""), &describing(machine, rows), &samples)
    }

    fn side(name: &str, more: &str, rows: &str) -> Saved {
        parse(&format!("{more}side: {name}\n{MACHINE}"), rows).unwrap()
    }

    pub fn pair(stock: &str, patched: &str) -> [Saved; 2] {
        [side("stock", "", stock), side("patched", "", patched)]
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
    fn samples_that_are_cut_short_anywhere_are_refused() {
        let rows = "1,a,1,2,0,600\n1,a,1,2,0,600\n";
        let (machine, samples) = (describing(MACHINE, rows), format!("{HEADER}{rows}"));
        for end in 0..=samples.len() {
            let saved = Saved::parse(Path::new(""), &machine, &samples[..end]);
            assert_eq!(saved.is_ok(), end >= samples.len() - 1, "{end}");
        }
    }

    #[test]
    fn a_run_that_came_by_mail_with_a_bom_and_crlf_reads_the_same() {
        let mailed = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let rows = "1,a,1,2,0,6\n";
        let (machine, samples) = (describing(MACHINE, rows), format!("{HEADER}{rows}"));
        let saved = Saved::parse(Path::new(""), &mailed(&machine), &mailed(&samples)).unwrap();
        assert_eq!(saved.hardware(), "x86_64, CPUs 0-1");
        assert_eq!(saved.samples[0].nanoseconds_each(), 3.0);
    }

    #[test]
    fn emulation_is_labelled() {
        let emulated = SIDES.map(|name| side(name, "guest: emulated\n", ""));
        assert!(heading(&emulated).unwrap().contains("EMULATED"));
        assert!(!heading(&pair("", "")).unwrap().contains("EMULATED"));
    }

    #[test]
    fn another_machine_or_the_wrong_kernel_is_refused() {
        for (name, more, cause) in [
            ("patched", "online CPUs: 0-3\n", "different machines"),
            ("patched", "guest: emulated\n", "different machines"),
            ("patched", "machine: Other\n", "different machines"),
            ("stock", "", "is from a stock kernel"),
        ] {
            let error = heading(&[side("stock", "", ""), side(name, more, "")]).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }

    #[test]
    fn another_version_or_preemption_model_is_named_and_a_local_version_is_not() {
        let differences = |kernel: &str| {
            let patched = side("patched", &format!("kernel: Linux {kernel} x86_64\n"), "");
            let text = heading(&[side("stock", "", ""), patched]).unwrap();
            text.matches("DIFFERS").count()
        };
        assert_eq!(differences("7.3.8-kslots+ #4 SMP Mon"), 0);
        assert_eq!(differences("6.12.122 #1 SMP"), 1);
        assert_eq!(differences("7.3.8-rc7-kslots #1 SMP"), 1);
        assert_eq!(differences("7.3.8 #1 SMP PREEMPT_RT"), 1);
    }

    #[test]
    fn counts_are_not_shown_as_times() {
        let counted = SIDES.map(|name| side(name, "clock: instructions\n", ""));
        assert!(identity(&counted).is_ok());
        assert!(heading(&counted).is_err());
    }

    #[test]
    fn other_differences_are_named() {
        let stock = "command line: BOOT_IMAGE=a quiet\ngovernor: powersave\n";
        let patched = "command line: BOOT_IMAGE=b quiet\ngovernor: performance\n";
        let runs = [
            side("stock", stock, "1,a,1,1,0,1\n"),
            side("patched", patched, ""),
        ];
        let text = heading(&runs).unwrap();
        assert_eq!(
            Vec::from_iter(
                text.lines()
                    .filter_map(|line| line.strip_prefix("DIFFERS: "))
            ),
            [
                "governor, \"powersave\" against \"performance\"",
                "only the stock run has a"
            ]
        );
    }
}
