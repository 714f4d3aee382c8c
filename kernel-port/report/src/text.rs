//! Names and durations as text.

/// A NUL-padded string from the kernel, which may hold any bytes.
pub fn from_kernel(bytes: &[u8]) -> String {
    printable(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
}

/// Spells as `\xNN` the bytes that are not UTF-8, that would steer a terminal or
/// reorder a line, or that XML forbids. A backslash is doubled.
pub fn printable(bytes: &[u8]) -> String {
    let spell =
        |bytes: &[u8]| -> String { bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect() };
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '\\' => text += "\\\\",
                '\0'..='\x1f'
                | '\x7f'..='\u{9f}'
                | '\u{61c}'
                | '\u{200e}'..='\u{200f}'
                | '\u{2028}'..='\u{202e}'
                | '\u{2066}'..='\u{2069}'
                | '\u{fffe}'
                | '\u{ffff}' => text += &spell(c.encode_utf8(&mut [0; 4]).as_bytes()),
                _ => text.push(c),
            }
        }
        text += &spell(chunk.invalid());
    }
    text
}

/// Three digits and a unit.
pub fn duration(nanoseconds: u64) -> String {
    let mut value = nanoseconds as f64;
    let mut units = ["ns", "µs", "ms", "s"].as_slice();
    while value >= 999.5 && units.len() > 1 {
        value /= 1000.0;
        units = &units[1..];
    }
    let decimals = match value {
        _ if nanoseconds < 1000 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[0])
}

#[test]
fn a_duration_keeps_three_digits_across_each_unit() {
    let shown = [0, 999, 1000, 99_960, 999_600, 12_340_000, 5_000_000_000_000].map(duration);
    let expected = [
        "0 ns", "999 ns", "1.00 µs", "100 µs", "1.00 ms", "12.3 ms", "5000 s",
    ];
    assert_eq!(shown, expected);
}
