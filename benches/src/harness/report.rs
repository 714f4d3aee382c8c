//! All that was measured of one structure. This is the JSON; tables and plots are made from it.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::host::Machine;
use super::verdict::{Figure, Spread};

/// Version 1 is the same, but names no requirements.
pub(super) const VERSION: u64 = 2;

/// The contender that does nothing between two readings of the clock.
pub(super) const CLOCK: &str = "the clock alone";

/// The name and the quantile of each of [`Call::ns`].
pub(super) const PERCENTILES: [(&str, f64); 4] = [
    ("p50", 0.5),
    ("p99", 0.99),
    ("p99.9", 0.999),
    ("maximum", 1.0),
];

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub(super) version: u64,
    pub(super) name: String,
    pub(super) operation: String,
    pub(super) machine: Machine,
    pub(super) quick: bool,
    pub(super) runs: usize,
    /// The fewest that a run had.
    pub(super) rounds: usize,
    pub(super) skipped: Vec<String>,
    pub(super) peers: Vec<Peer>,
    pub(super) figures: Vec<Figure>,
    pub(super) times: Vec<Time>,
    pub(super) tails: Option<Tails>,
}

/// A contender that a user might choose instead.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Peer {
    pub(super) name: String,
    pub(super) gives_up: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Time {
    pub(super) workload: String,
    pub(super) threads: usize,
    pub(super) contender: String,
    /// For one operation on each thread.
    pub(super) ns: Spread,
    pub(super) over_ours: Option<Spread>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tails {
    pub(super) cpus: usize,
    pub(super) threads: usize,
    pub(super) runs: usize,
    pub(super) calls: Vec<Call>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Call {
    pub(super) workload: String,
    pub(super) call: String,
    pub(super) contender: String,
    #[serde(rename = "ns_p50_p99_p999_max")]
    pub(super) ns: [Spread; 4],
    /// Over all the threads.
    pub(super) a_second: Spread,
}

impl Call {
    /// Each percentile's median over the runs, and the maximum of them all.
    pub(super) fn shown(&self) -> [f64; 4] {
        let [p50, p99, p999, maximum] = self.ns;
        [p50.median, p99.median, p999.median, maximum.most]
    }
}

impl Report {
    pub(super) fn from_json(text: &str) -> Result<Self> {
        let json: serde_json::Value = serde_json::from_str(text)?;
        let version = &json["version"];
        ensure!(
            (1..=VERSION).any(|known| version == known),
            "its version is {version}, and this program reads 1 to {VERSION}"
        );
        Ok(serde_json::from_value(json)?)
    }

    pub(super) fn is_peer(&self, contender: &str) -> bool {
        self.peers.iter().any(|peer| peer.name == contender)
    }
}
