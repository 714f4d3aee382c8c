//! What the published crates read from the system: its list of CPUs, and binutils' answers.

#[path = "../../checker/src/c/binutils.rs"]
mod binutils;
#[path = "../../src/platform/cpu_list.rs"]
mod cpu_list;

use crate::dice::Dice;

const BASE: usize = 0x1000;

const WORDS: [&str; 10] = [
    "\n",
    "0-3,",
    "18446744073709551615",
    "/./",
    "a.c:",
    " (discriminator 1)",
    "\n10 8 B ",
    "ffffffffffffffff ",
    "8 B name\n",
    "é",
];

/// Reads the input as each of them, alone and before an end that is known.
pub fn play(bytes: &[u8]) {
    let dice = Dice::new(bytes);
    let number = dice.below(256);
    let text = dice.text(dice.pick(&[usize::MAX, 4, 12]), &WORDS);

    assert_ne!(cpu_list::past_highest(&text), Some(0), "{text}");
    let list = format!("{text}{}{number}\n", [',', '-'][number % 2]);
    assert_eq!(cpu_list::past_highest(&list), Some(number + 1), "{list}");

    if !text.contains(" (discriminator") {
        let file = format!("/{text}.c");
        let found = binutils::file_and_line(&format!("{file}:{number} (discriminator 2)\n"));
        assert_eq!(found, Some((file.replace("/./", "/"), number as u32)));
    }
    if let Some((_, line)) = binutils::file_and_line(&text) {
        assert!(text.contains(&line.to_string()), "{text}");
    }

    let found = binutils::variables(&format!("{text}\n20 {number:x} b last\n"), BASE);
    let last = (BASE + 0x20..BASE + 0x20 + number, "last".into());
    assert_eq!(found.last(), Some(&last), "{text}");
    for (addresses, _) in found {
        assert!((BASE..=addresses.end).contains(&addresses.start), "{text}");
    }
}
