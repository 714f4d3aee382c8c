//! Tells our data races from Linux's own, which it has under KCSAN's strict rules.

const TITLE: &str = "BUG: KCSAN: ";
const END: &str = "Reported by Kernel Concurrency Sanitizer";

/// Linux's functions that touch only the memory that their caller names.
const HELPERS: &[&str] = &[
    "mem",
    "__mem",
    "str",
    "sized_str",
    "_find_",
    "__bitmap_",
    "prandom_",
    "sort",
];

/// The log without the titles of the races in which we make neither access, and their number.
pub fn without_linuxs_races(log: &str) -> (String, usize) {
    let mut pieces = log.split(TITLE);
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    let mut excused = 0;
    for piece in pieces {
        // A report that is cut short might have been ours.
        if piece
            .split_once(END)
            .is_some_and(|(report, _)| is_linuxs(report))
        {
            excused += 1;
        } else {
            kept += TITLE;
        }
        kept += piece;
    }
    (kept, excused)
}

fn is_linuxs(report: &str) -> bool {
    let mut accesses = report.split(" bytes by ").skip(1).peekable();
    accesses.peek().is_some()
        && accesses.all(|stack| {
            let is_helper = |frame: &&str| HELPERS.iter().any(|name| frame.starts_with(name));
            (stack.lines().map(str::trim))
                .filter(|line| line.contains("+0x"))
                .find(|frame| frame.contains("[kslots") || !is_helper(frame))
                .is_some_and(|frame| !frame.contains("[kslots"))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(first: &str, second: &str) -> String {
        let stack = |frames: &str| -> String {
            let frame = |name: &str| match name.strip_prefix("ks_") {
                Some(name) => format!(" {name}+0x1/0x9 [kslots]\n"),
                None => format!(" {name}+0x1/0x9\n"),
            };
            frames.split_whitespace().map(frame).collect()
        };
        format!(
            "{TITLE}data-race in a / b\n\nread to 0x10 of 8 bytes by task 7 on cpu 0:\n{}\n\
             write to 0x10 of 8 bytes by interrupt on cpu 1:\n{}\n{END} on:\n",
            stack(first),
            stack(second)
        )
    }

    #[test]
    fn a_race_of_linuxs_is_excused_even_below_a_call_of_ours() {
        let log = report("update_curr schedule ks_step", "memset tick ks_step").repeat(2);
        let (kept, excused) = without_linuxs_races(&format!("{log}WARNING: CPU: 1\n"));
        assert_eq!(excused, 2);
        assert!(!kept.contains("BUG") && kept.contains("WARNING: CPU: 1"));
    }

    #[test]
    fn a_race_that_is_or_may_be_ours_is_kept() {
        let linuxs = report("tick", "tick");
        for log in [
            report("ks_step", "tick"),
            report("tick", "ks_step"),
            report("memcmp ks_step", "tick"),
            report("ks_member_main kthread", "tick"),
            report("", "tick"),
            linuxs.replace(END, ""),
            linuxs.replace("bytes", ""),
        ] {
            assert_eq!(without_linuxs_races(&log), (log.clone(), 0));
            assert!(without_linuxs_races(&(log + &linuxs)).0.contains(TITLE));
        }
    }
}
