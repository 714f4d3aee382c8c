//! The `ORDER` comments in the source, and the barriers that stand outside them.

use std::ops::RangeInclusive;

use crate::comments::blank;

/// What the C11 engine never explores, and so all that can excuse a survivor in the Rust.
pub const LIMITS: [&str; 1] = ["load buffering"];

/// How many lines of code after its comment a barrier may be.
const REACH: usize = 6;

#[derive(Debug, PartialEq)]
pub struct Order {
    pub name: String,
    /// From the comment to the last line that it can speak for.
    pub lines: RangeInclusive<usize>,
    pub excuses: Vec<Excuse>,
}

/// Why a weakening fails no model.
#[derive(Debug, PartialEq)]
pub enum Excuse {
    /// `UNCHECKED (limit)`: the Rust needs the barrier, but no engine can show it.
    Unchecked { limit: String },
    /// `ENOUGH (form): reason`: under LKMM, the C would be right with this weaker form.
    Enough { form: String, reason: String },
}

impl Excuse {
    /// What it says of the weakening to this form, if anything.
    pub fn of(&self, to: &str) -> Option<&str> {
        match self {
            Self::Unchecked { limit } => Some(limit),
            Self::Enough { form, reason } => (form == to).then_some(reason),
        }
    }
}

fn excuses(comment: &str) -> Vec<Excuse> {
    let after = |mark| {
        let parts = comment.split(mark).skip(1);
        parts.map(|rest: &str| rest.split_once(')').unwrap_or((rest, "")))
    };
    let unchecked = after("UNCHECKED (").map(|(limit, _)| Excuse::Unchecked {
        limit: limit.into(),
    });
    let enough = after("ENOUGH (").flat_map(|(forms, reason)| {
        forms.split(", ").map(move |form| Excuse::Enough {
            form: form.into(),
            reason: reason.trim_matches([':', ' ']).into(),
        })
    });
    unchecked.chain(enough).collect()
}

fn is_comment(line: &str) -> bool {
    let line = line.trim();
    line == "*"
        || ["//", "/*", "* ", "*/"]
            .iter()
            .any(|start| line.starts_with(start))
}

pub fn comments(source: &str) -> Vec<Order> {
    let lines: Vec<_> = source.lines().collect();
    let name_in = |line: &str| {
        Some(
            line.split_once("ORDER ")
                .filter(|_| is_comment(line))?
                .1
                .split_once(':')?
                .0
                .to_owned(),
        )
    };
    let order_at = |(index, line): (usize, &&str)| {
        let name = name_in(line)?;
        let after = (index + 1..lines.len()).take_while(|&next| name_in(lines[next]).is_none());
        let last = after
            .filter(|&next| !is_comment(lines[next]))
            .take(REACH)
            .last()
            .unwrap_or(index);
        let comment = lines[index..].iter().take_while(|line| is_comment(line));
        let words: Vec<_> = comment
            .map(|line| line.trim_matches(['/', '*', ' ', '\t']))
            .collect();
        Some(Order {
            name,
            lines: index + 1..=last + 1,
            excuses: excuses(&words.join(" ")),
        })
    };
    lines.iter().enumerate().filter_map(order_at).collect()
}

/// Whether a line of Rust names an ordering, other than as some enum's variant, or a barrier.
fn orders_in_rust(line: &str) -> bool {
    let is_ordering = |path: &str| {
        let name = path.strip_prefix("Ordering::").unwrap_or(path);
        ["Acquire", "Release", "AcqRel", "SeqCst"].contains(&name)
    };
    line.contains("_barrier(")
        || line
            .split(|c: char| !c.is_alphanumeric() && !"_:".contains(c))
            .any(is_ordering)
}

fn orders_in_c(line: &str) -> bool {
    const STARTS: [&str; 14] = [
        "clear_bit_unlock",
        "test_bit_acquire",
        "barrier",
        "kick_all_cpus_sync",
        "smp_call_function",
        "rcu_assign_pointer",
        "rcu_dereference",
        "smp_acquire",
        "smp_mb",
        "smp_rmb",
        "smp_wmb",
        "smp_store",
        "test_and_",
        "wq_has_sleeper",
    ];
    const PARTS: [&str; 8] = [
        "_unless",
        "_not_zero",
        "xchg",
        "_return",
        "_fetch_",
        "_and_test",
        "_acquire",
        "_release",
    ];
    let is_barrier = |name: &str| {
        let is_atomic = ["atomic", "cmpxchg", "smp_", "try_cmpxchg", "xchg"]
            .iter()
            .any(|start| name.starts_with(start));
        let is_weak = ["_relaxed", "_local", "_protected"]
            .iter()
            .any(|end| name.ends_with(end));
        !is_weak
            && (STARTS.iter().any(|start| name.starts_with(start))
                || is_atomic && PARTS.iter().any(|part| name.contains(part)))
    };
    let mut before_calls = line.rsplit('(').skip(1);
    before_calls.any(|text| {
        text.rsplit(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .is_some_and(is_barrier)
    })
}

/// The numbers of the lines that order memory, up to any unit tests.
pub fn barrier_lines(source: &str, is_rust: bool) -> Vec<usize> {
    let (mut numbers, mut in_use) = (Vec::new(), false);
    let code = blank(source, false);
    let lines = code.iter().take_while(|line| *line != "#[cfg(test)]");
    for (line, number) in lines.zip(1..) {
        in_use |= is_rust && line.trim_start().starts_with("use ");
        let orders = if is_rust { orders_in_rust } else { orders_in_c };
        if !in_use && orders(line) {
            numbers.push(number);
        }
        in_use &= !line.trim_end().ends_with(';');
    }
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_speaks_for_the_code_up_to_the_next() {
        let source = "// ORDER first: why.\na();\n/*\n * ORDER second: why. UNCHECKED (load\n * buffering)\n */\n*b = 1;\n";
        let second = Order {
            name: "second".into(),
            lines: 4..=7,
            excuses: vec![Excuse::Unchecked {
                limit: "load buffering".into(),
            }],
        };
        assert_eq!(
            comments(source),
            [
                Order {
                    name: "first".into(),
                    lines: 1..=2,
                    excuses: Vec::new()
                },
                second
            ]
        );
    }

    #[test]
    fn each_reason_is_for_the_forms_that_it_names() {
        let source = "/*\n * ORDER a: why.\n * ENOUGH (rmb, wmb): one\n * reason.\n * ENOUGH (relaxed): f() does.\n */\nb();";
        let excuses = &comments(source)[0].excuses;
        let reason = |to| excuses.iter().find_map(|excuse| excuse.of(to));
        assert_eq!(
            ["rmb", "wmb", "relaxed", "acquire"].map(reason),
            [
                Some("one reason."),
                Some("one reason."),
                Some("f() does."),
                None
            ]
        );
    }

    #[test]
    fn barriers_are_told_from_other_code() {
        let c = "#include <asm/barrier.h>\ncmpxchg64(p, a, b);\ncmpxchg64_relaxed(p, a, b);\n/* smp_mb() */\n/* why */ smp_rmb();\natomic_inc(v);\natomic_inc_return(v);\nks_xol_release(x);";
        assert_eq!(barrier_lines(c, false), [2, 5, 7]);
        let rust = "use Ordering::{\n    Acquire,\n}; // why\nword.load(Acquire);\nword.load(Relaxed);\nlet barrier = f(Call::Release);\nP::light_barrier();";
        assert_eq!(barrier_lines(rust, true), [4, 7]);
    }
}
