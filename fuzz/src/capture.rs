//! The profiler's captures: any file is refused with a reason, or shown whole and well formed.

use kslots_report::{Metric, Options, Profile};

use crate::dice::Dice;

const HEADER: usize = 104;
const RECORD: usize = 40;
const END: u8 = 2;
const FINISH: u8 = 5;

/// A whole capture, with few enough tasks and turns for starts to meet their ends.
fn sound(dice: &Dice) -> Vec<u8> {
    let cpus = dice.pick(&[2u32, 1, 3, 70]);
    let mut file = b"kslots-profile\r\n".to_vec();
    for word in [
        1,
        cpus,
        dice.below(256) as u32,
        0,
        dice.below(32) as u32,
        dice.below(2) as u32,
    ] {
        file.extend(word.to_le_bytes());
    }
    file.extend(dice.bytes(dice.below(65)));
    file.resize(HEADER, 0);
    let mut time = 0u64;
    for number in 0u64.. {
        let kind = if dice.is_spent() {
            FINISH
        } else {
            dice.pick(&[1, 2, 1, 2, 1, 2, 3, 4])
        };
        time = time.wrapping_add((dice.below(256) as u64) << dice.pick(&[0, 4, 12, 24, 40, 56]));
        file.extend(time.to_le_bytes());
        file.extend([
            kind,
            dice.pick(&[0, 0, 1, 2]),
            dice.below(cpus as usize) as u8,
            0,
        ]);
        for limit in [5, 2, 2] {
            file.extend((dice.below(limit) as u32).to_le_bytes());
        }
        if kind == FINISH {
            file.extend([number, time & 1].map(u64::to_le_bytes).concat());
            break;
        }
        file.extend(dice.bytes(dice.pick(&[0, 0, 2, 16])));
        file.resize(HEADER + (number as usize + 1) * RECORD, 0);
    }
    file
}

fn is_printable(text: &str) -> bool {
    text.chars().all(|c| c == '\n' || !c.is_control())
}

fn judge(profile: Profile, file: &[u8]) {
    for (number, metric) in (0..).zip(Metric::ALL) {
        let records = file[HEADER..].chunks_exact(RECORD);
        let ends = records
            .filter(|record| record[8..10] == [END, number])
            .count();
        let stats = profile.overall(metric);
        assert_eq!(stats.durations.count() + stats.unmatched_ends, ends as u64);
    }
    let (profiles, [mut table, mut csv, mut svg]) = ([profile], [const { Vec::new() }; 3]);
    kslots_report::table(&profiles, &mut table).unwrap();
    kslots_report::csv(&profiles, &mut csv).unwrap();
    kslots_report::svg(&profiles, &mut svg).unwrap();
    let [table, csv, svg] = [table, csv, svg].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        [&table, &csv, &svg].iter().all(|text| is_printable(text)),
        "{table:?}"
    );
    // The reader refuses rows of different lengths.
    for row in csv::Reader::from_reader(csv.as_bytes()).records() {
        let is_formula = |cell: &str| cell.starts_with(['=', '+', '-', '@']);
        assert!(!row.unwrap().iter().any(is_formula), "{csv}");
    }
    for node in roxmltree::Document::parse(&svg).unwrap().descendants() {
        let is_lost = |value: &str| value.contains("NaN") || value.ends_with("inf");
        assert!(!node.attributes().any(|it| is_lost(it.value())), "{svg}");
    }
}

/// Reads the input as a capture, or as the making of one that it may then damage.
pub fn play(bytes: &[u8]) {
    let dice = Dice::new(bytes);
    let options = Options {
        tasks: dice.below(12),
        allow_truncated: dice.rarely(2),
    };
    let (harm, place, byte) = (
        dice.below(6),
        dice.below(256) * 256 + dice.below(256),
        dice.below(256),
    );
    let mut file = if harm == 0 {
        dice.bytes(usize::MAX).to_vec()
    } else {
        sound(&dice)
    };
    let place = place % file.len().max(1);
    match harm {
        1 => file[place] ^= byte as u8,
        2 => file.truncate(place),
        _ => {}
    }
    let stored = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&stored, &file).unwrap();
    let is_readable = harm > 2 || harm == 2 && options.allow_truncated && place >= HEADER;
    match Profile::read(stored.path(), &options) {
        Ok(profile) => {
            assert!(is_readable || harm < 2, "a truncated capture was accepted");
            judge(profile, &file);
        }
        Err(error) => {
            assert!(!is_readable, "{error:#}");
            assert!(error.chain().count() > 1 && is_printable(&format!("{error:#}")));
        }
    }
}
