//! The model against results that others measured on large machines. None took part in the fit.

use kslots_sim::Costs;
use serde::Serialize;

use super::pool_workloads::{Probe, probes, repeat, steady};
use super::pools::{Array, OneHead, OurSlots, Pool, Uprobes};
use super::results::in_parallel;
use super::{FAR, NEAR, machine_with};
use crate::harness::markdown::{number, table};

/// One published figure, and what the model makes of it with each set of costs.
#[derive(Serialize)]
pub(super) struct Comparison {
    figure: &'static str,
    published: &'static str,
    far: f64,
    near: f64,
}

fn bare_gain(costs: Costs) -> f64 {
    steady::<Array>(machine_with(96, costs)).per_second
        / steady::<OneHead>(machine_with(96, costs)).per_second
}

/// Millions of return probes a second on the one-head list. The probe's own work is what is left
/// of the array's published rate, which is taken to be linear.
fn return_probes(cpus: usize, arrays_rate: f64, costs: Costs) -> f64 {
    let own = cpus as f64 * 1e9 / arrays_rate - steady::<Array>(machine_with(1, costs)).ns_each();
    repeat::<OneHead>(machine_with(cpus, costs), own).per_second / 1e6
}

/// Millions of single-stepped probes a second. The probe's own work is what is left of the
/// published 1.2M a second on one CPU, and half of it is taken to be done holding the slot.
fn steps<L: Pool>(cpus: usize, costs: Costs) -> f64 {
    let own = 1e9 / 1.2e6 - steady::<Uprobes<true>>(machine_with(1, costs)).ns_each();
    let probe = Probe {
        holding: own / 2.0,
        between: own / 2.0,
    };
    probes::<L>(machine_with(cpus, costs), probe, true).per_second / 1e6
}

/// The count of CPUs at which the bitmap and counter do best, and that rate.
fn best(counts: impl Iterator<Item = usize>, costs: Costs) -> (usize, f64) {
    let rates = counts.map(|cpus| (cpus, steps::<Uprobes<true>>(cpus, costs)));
    rates.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
}

type Model = fn(Costs) -> f64;

const FIGURES: [(&str, &str, Model); 7] = [
    (
        "bare freelist, 96 CPUs: the array's speed over the list's",
        "1975",
        bare_gain,
    ),
    (
        "return probes on the list, 20 CPUs: M a second",
        "19",
        |costs| return_probes(20, 126e6, costs),
    ),
    (
        "return probes on the list, 96 CPUs: M a second",
        "2.7",
        |costs| return_probes(96, 1278e6, costs),
    ),
    (
        "XOL's bitmap and counter: CPUs at the peak",
        "4 to 7",
        |costs| best((1..=8).chain([12, 16, 24, 32, 48, 64, 80]), costs).0 as f64,
    ),
    (
        "XOL's bitmap and counter, best of 4 to 7 CPUs: M a second",
        "about 3.5",
        |costs| best(4..=7, costs).1,
    ),
    (
        "XOL's bitmap and counter, 80 CPUs: M a second",
        "1.0",
        |costs| steps::<Uprobes<true>>(80, costs),
    ),
    (
        "kslots in their place, with the same 31 slots",
        "",
        |costs| steps::<OurSlots>(80, costs),
    ),
];

pub(super) fn compare() -> Vec<Comparison> {
    in_parallel(&FIGURES, |&(figure, published, model)| Comparison {
        figure,
        published,
        far: model(FAR),
        near: model(NEAR),
    })
}

pub(super) fn render(comparisons: &[Comparison]) -> String {
    let headings = ["figure", "published", "simulated, far", "simulated, near"];
    let row = |it: &Comparison| {
        let words = [it.figure, it.published].map(String::from);
        [words, [it.far, it.near].map(number)].concat()
    };
    table(&headings, comparisons.iter().map(row))
}
