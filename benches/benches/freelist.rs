//! The freelist beside its peers.

fn main() -> anyhow::Result<()> {
    kslots_bench::harness::main(kslots_bench::freelist::suite)
}
