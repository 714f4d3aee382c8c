//! Holds the captures to the kernel's own accounts.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use kslots_report::{Metric, Profile};

use super::accounts::{self, Activity};

/// How far a task's waits may be from its schedstat, in percent.
const TOLERANCE: f64 = 5.0;

/// Every probe worked, nothing was lost, and each call of the balancer was seen.
pub fn complete(dir: &Path, profile: &Profile, cpus: u32) -> Result<()> {
    let workload = &profile.label;
    // A host that pauses a CPU across the stop can make a task look starved.
    let harmless = |warning: &String| warning.contains("had waited");
    let warnings = &profile.warnings;
    ensure!(warnings.iter().all(harmless), "{warnings:?}");
    let lost = Metric::ALL.map(|metric| profile.overall(metric).lost);
    ensure!(lost == [0; 3], "{workload}: records were lost: {lost:?}");

    // No snapshot coincides with the start or the stop, so two pairs bracket them.
    let inner = Activity::read(dir, &format!("{workload}.inner"))?;
    let outer = Activity::read(dir, &format!("{workload}.outer"))?;
    for (metric, bounds) in [
        (
            Metric::IdleBalance,
            inner.idle_balances..=outer.idle_balances,
        ),
        (
            Metric::PeriodicBalance,
            inner.periodic_balances..=outer.periodic_balances,
        ),
    ] {
        let stats = profile.overall(metric);
        let count = stats.durations.count();
        // On each CPU, one call may straddle the start and one the stop.
        let halves = stats.unmatched_starts + stats.unmatched_ends;
        ensure!(
            halves <= 2 * u64::from(cpus),
            "{workload}: {halves} of {metric:?} are unmatched"
        );
        let line = format!("{workload}: {count} of {metric:?}, and the kernel counts {bounds:?}");
        let agrees = (count..=count + halves).any(|calls| bounds.contains(&(calls as f64)));
        ensure!(agrees, line);
        println!("  {line}");
    }
    Ok(())
}

/// Each worker's waits are all matched. Returns those whose number or total of waits
/// is not their schedstat's.
///
/// The kernel books no wait for a wake-up that preempts, however long the switch then
/// takes, so the totals of those that often wake that way are only shown. The churner
/// stands for the tasks that sleep: it wakes behind spinners.
pub fn waits(dir: &Path, profile: &Profile) -> Result<Vec<String>> {
    let workload = &profile.label;
    let accounts = accounts::tasks(&dir.join(format!("{workload}.on.tasks")))?;
    ensure!(!accounts.is_empty(), "{workload}: there were no workers");
    let mut wrong = Vec::new();
    for account in accounts {
        let task = (profile.tasks.iter())
            .find(|task| u64::from(task.pid) == account.pid)
            .with_context(|| format!("{workload}: task {} is not in the capture", account.pid))?;
        let (count, total) = (task.stats.durations.count(), task.stats.durations.total());
        let error = percent_over(total, account.waited_ns);
        let judged = task.name.contains("spinner") || task.name == "churner";
        let unmatched = task.stats.unmatched_starts + task.stats.unmatched_ends;
        println!(
            "  {workload:<10} {:<13} {count:>6} {:>9} {unmatched:>9} {:>9.1} {:>9.1} {error:>+9.2}%{}",
            task.name,
            account.waits,
            total as f64 / 1e6,
            account.waited_ns as f64 / 1e6,
            if judged { "" } else { "  (total not judged)" },
        );
        let agrees = percent_over(count, account.waits).abs() <= TOLERANCE
            && (error.abs() <= TOLERANCE || !judged);
        ensure!(
            unmatched == 0,
            "{workload}: {} has unmatched waits",
            task.name
        );
        if !agrees {
            wrong.push(task.name.clone());
        }
    }
    Ok(wrong)
}

fn percent_over(ours: u64, kernels: u64) -> f64 {
    100.0 * (ours as f64 / kernels as f64 - 1.0)
}

/// The tasks that shared a pid are told apart.
pub fn reused_pids(profile: &Profile) -> Result<()> {
    let mut pids = HashSet::new();
    let reused = profile.tasks.iter().any(|task| !pids.insert(task.pid));
    ensure!(reused, "{}: no two tasks have one pid", profile.label);
    Ok(())
}

/// Each of the 400 tasks that interface.sh forks with nobody reading has all its waits.
pub fn backlog(profile: &Profile) -> Result<()> {
    let whole = (profile.tasks.iter())
        .filter(|task| task.stats.unmatched_starts + task.stats.unmatched_ends == 0)
        .filter(|task| task.name == "sh")
        .count();
    ensure!(
        whole >= 400,
        "a backlog of 400 tasks has only {whole} whole"
    );
    Ok(())
}

/// The captures that interface.sh spoils say so, and still have the rest.
pub fn spoiled(lossy: &Profile, partial: &Profile, resumed: &Profile) -> Result<()> {
    ensure!(
        (resumed.warnings.iter()).any(|warning| warning.contains("earlier reader")),
        "a second reader's capture passes for the whole recording"
    );
    let lost = lossy.overall(Metric::Wait).lost;
    ensure!(lost > 0, "buffers of 16 records show no loss");
    ensure!(
        (partial.warnings.iter()).any(|warning| warning.contains("load_balance was missing")),
        "a capture without the balancer does not say so"
    );
    let waits = partial.overall(Metric::Wait).durations.count();
    ensure!(waits > 0, "a capture without the balancer has no waits");
    Ok(())
}
