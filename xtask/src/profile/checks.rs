//! Holds the captures to the kernel's own accounts.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use kslots_report::{Metric, Profile};

use super::accounts::{self, Activity};

/// How far a task's waits may be from its schedstat, in percent.
const TOLERANCE: f64 = 5.0;

/// Every probe worked, nothing was lost, and each call of the balancer was seen.
pub fn complete(dir: &Path, profile: &Profile) -> Result<()> {
    let workload = &profile.label;
    ensure!(profile.warnings.is_empty(), "{:?}", profile.warnings);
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
        let count = profile.overall(metric).durations.count();
        let line = format!("{workload}: {count} of {metric:?}, and the kernel counts {bounds:?}");
        ensure!(bounds.contains(&(count as f64)), line);
        println!("  {line}");
    }
    Ok(())
}

/// Each worker's waits are all matched and as many as its schedstat says, and a
/// spinner's add up to the same. A sleeper's total is only shown: the kernel books
/// no wait for a wake-up that preempts, however long the switch then takes.
pub fn waits(dir: &Path, profile: &Profile) -> Result<()> {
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
        let spins = task.name.contains("spinner");
        let unmatched = task.stats.unmatched_starts + task.stats.unmatched_ends;
        println!(
            "  {workload:<10} {:<13} {count:>6} {:>9} {unmatched:>9} {:>9.1} {:>9.1} {error:>+9.2}%{}",
            task.name,
            account.waits,
            total as f64 / 1e6,
            account.waited_ns as f64 / 1e6,
            if spins {
                ""
            } else {
                "  (sleeps: total not judged)"
            },
        );
        let agrees = percent_over(count, account.waits).abs() <= TOLERANCE
            && (error.abs() <= TOLERANCE || !spins);
        if !agrees || unmatched > 0 {
            wrong.push(&task.name);
        }
    }
    ensure!(
        wrong.is_empty(),
        "{workload}: these disagree with schedstat: {wrong:?}"
    );
    Ok(())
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
pub fn spoiled(lossy: &Profile, partial: &Profile) -> Result<()> {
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
