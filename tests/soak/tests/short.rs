//! A short soak, so that the long one cannot rot.

use std::process::Command;

#[test]
fn a_short_soak_loses_and_doubles_nothing() {
    let done = Command::new(env!("CARGO_BIN_EXE_soak"))
        .arg("500000")
        .output()
        .unwrap();
    let [out, errors] = [&done.stdout, &done.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        done.status.success() && out.contains("nothing lost"),
        "{out}{errors}"
    );
}
