//! The shim is embedded in the checker, so a file added to it must cause a rebuild.

fn main() {
    println!("cargo::rerun-if-changed=shim/common");
    println!("cargo::rerun-if-changed=shim/checker");
    println!("cargo::rerun-if-changed=linux");
}
