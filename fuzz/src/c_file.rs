//! The checker's reading of a C file: each declaration counts, and a wrong one is refused.
//!
//! The compiler parses the C, and the checker then runs it. So the input chooses only among
//! declarations, their numbers and harmless bodies.

use kslots_check::FailureKind;
use kslots_check::c::Source;

use crate::dice::Dice;

#[derive(Default)]
struct File {
    text: String,
    /// Whether each body so far is a thread's.
    bodies: Vec<bool>,
    events: usize,
    is_wrong: bool,
}

impl File {
    fn cpu(&mut self, dice: &Dice) -> i64 {
        if !dice.rarely(16) {
            return dice.below(4) as i64;
        }
        self.is_wrong = true;
        dice.pick(&[-1, 1 << 20, 1 << 32, i64::MAX, -i64::MAX])
    }

    /// The name of the thread that a new event strikes.
    fn subject(&mut self, dice: &Dice) -> String {
        let which = if dice.rarely(3) {
            dice.below(self.bodies.len() + 1)
        } else {
            0
        };
        self.is_wrong |= self.bodies.get(which) != Some(&true);
        self.events += 1;
        format!("body{which}")
    }

    fn body(&mut self, dice: &Dice, is_thread: bool) -> String {
        self.bodies.push(is_thread);
        let unsupported = dice.rarely(32);
        self.is_wrong |= unsupported;
        let more = match unsupported {
            true => dice.pick(&[
                "no_such_call();",
                "no_such_t x;",
                "\n#include <no/such.h>\n",
            ]),
            false => dice.pick(&["", "smp_mb();", "raw_smp_processor_id();", "for (; 0;);"]),
        };
        format!("{{ atomic_inc(&ran); {more} }}")
    }

    fn declare(&mut self, dice: &Dice, kind: usize) {
        let name = format!("body{}", self.bodies.len());
        let line = match kind {
            0 | 1 => format!(
                "KS_THREAD({name}, {}) {}",
                self.cpu(dice),
                self.body(dice, true)
            ),
            2 | 3 => {
                let (context, thread) = (dice.pick(&["IRQ", "NMI", "SOFTIRQ"]), self.subject(dice));
                format!("KS_{context}({name}, {thread}) {}", self.body(dice, false))
            }
            4 => format!("KS_MIGRATION({}, {});", self.subject(dice), self.cpu(dice)),
            5 => format!("KS_ALLOCATION_FAILURE({});", self.subject(dice)),
            6 => format!(
                "KS_WAIT_FREE(body0, {});",
                dice.pick(&[9, -1, 1 << 32, i64::MAX])
            ),
            _ => format!("KS_REQUIRE({:?});", "the end"),
        };
        self.text += &(line + "\n");
    }
}

/// Builds and checks the file that the input describes.
pub fn play(bytes: &[u8]) {
    let (dice, mut file) = (Dice::new(bytes), File::default());
    if !dice.rarely(16) {
        file.declare(&dice, 0);
    }
    for _ in 0..dice.pick(&[0, 1, 2, 3, 3, 4, 6, 14]) {
        file.declare(&dice, dice.below(8));
    }
    if dice.rarely(4) {
        let cpus = file.cpu(&dice);
        file.is_wrong |= cpus == 0;
        file.text += &format!("KS_CPUS({cpus});\n");
    }
    let threads = file.bodies.iter().filter(|&&is_thread| is_thread).count();
    let is_wrong = file.is_wrong || !(1..=4).contains(&threads) || file.events > 8;
    let text = format!(
        "#include <kslots/check.h>\nstatic atomic_t ran;\n{}\
         KS_FINALLY() {{ ks_assert(atomic_read(&ran) == {}); ks_reached(\"the end\"); }}\n",
        file.text,
        file.bodies.len()
    );

    let stored = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&stored, &text).unwrap();
    // SAFETY: no body writes through a pointer of its own.
    let model = unsafe { Source::new(stored.path()).model() };
    match model.and_then(|model| model.execution_limit(100).check()) {
        Ok(_) => assert!(!is_wrong, "accepted:\n{text}"),
        Err(failure) => {
            let expected: &[_] = match is_wrong {
                true => &[FailureKind::Build, FailureKind::Misuse],
                false => &[FailureKind::Limit],
            };
            assert!(expected.contains(&failure.kind()), "{failure}\n{text}");
        }
    }
}
