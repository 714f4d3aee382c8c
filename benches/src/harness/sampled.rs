//! The cases of a suite as criterion benchmarks.

use std::time::Duration;

use criterion::{Criterion, SamplingMode};

use super::suite::Suite;

/// What one suite may spend on timing, so that five end within 30 minutes on any host.
const SUITE_TIME: Duration = Duration::from_secs(240);
const MAX_CASE_TIME: Duration = Duration::from_secs(1);

pub(super) fn run(suite: &Suite) {
    let case_time = (SUITE_TIME / suite.cases.len().max(1) as u32).min(MAX_CASE_TIME);
    let mut criterion = Criterion::default()
        .warm_up_time(case_time / 5)
        .measurement_time(case_time * 4 / 5)
        .sample_size(20)
        .nresamples(5_000)
        .configure_from_args();
    let mut group = criterion.benchmark_group(suite.name);
    group.sampling_mode(SamplingMode::Flat);
    for case in &suite.cases {
        let id = format!("{}/{}/{}", case.workload, case.threads, case.contender);
        // Built on first use, so that a case that is filtered out costs nothing.
        let mut runner = None;
        group.bench_function(id, |bencher| {
            bencher.iter_custom(runner.get_or_insert_with(&case.build));
        });
    }
    group.finish();
    criterion.final_summary();
}
