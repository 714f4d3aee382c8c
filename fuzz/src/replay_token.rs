//! The checker's replay tokens: any text is refused, shows nothing, or shows a true failure.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kslots::platform::Platform;
use kslots_check::{Failure, FailureKind, Model};

use crate::dice::Dice;

type Checked = kslots_check::Checked;

const WORDS: [&str; 10] = [
    "v1-",
    "sc",
    "loom",
    "any",
    "-",
    "c11",
    "0",
    "255",
    "4294967295",
    "é",
];

/// Replays on two threads, a signal and a migration, whose increments are whole or `racy`.
fn replay(token: &str, racy: bool) -> Failure {
    let add = move |[count, _]: &[AtomicU64; 2]| match racy {
        true => Checked::store(count, Checked::load(count, Relaxed) + 1, Relaxed),
        false => _ = Checked::fetch_add(count, 1, Relaxed),
    };
    let model = Model::new("counter", <[AtomicU64; 2]>::default)
        .thread(0, add)
        .signal(add)
        .thread(1, move |words| {
            Checked::store(&words[1], Checked::cpu() as u64, Relaxed);
            add(words);
        })
        .migration(0)
        .finally(|[count, _]| assert_eq!(Checked::load(count, Relaxed), 3));
    model
        .replay(token)
        .check()
        .expect_err("a replay is no check")
}

/// Whether this is a token of that model, which has two events.
fn is_token(text: &str) -> bool {
    let text = text.trim();
    let ["v1", "sc" | "loom" | "c11" | "lkmm", bound, first, second] =
        text.split('-').collect::<Vec<_>>()[..]
    else {
        return false;
    };
    (bound == "any" || bound.parse::<u8>().is_ok())
        && [first, second]
            .iter()
            .all(|strike| strike.parse::<u32>().is_ok())
}

/// Makes a token from the input, and may splice any text into it.
pub fn play(bytes: &[u8]) {
    let dice = Dice::new(bytes);
    let number = || dice.pick(&["0", "1", "2", "3", "5", "255", "4294967295"]);
    let (engine, bound) = (
        dice.pick(&["sc", "loom", "c11"]),
        dice.pick(&["any", number()]),
    );
    let mut text = format!("v1-{engine}-{bound}-{}-{}", number(), number());
    if dice.rarely(2) {
        let start = dice.below(text.len() + 1);
        let end = start + dice.below(text.len() - start + 1);
        text.replace_range(start..end, &dice.text(dice.below(40), &WORDS));
    }

    let sound = replay(&text, false);
    assert_eq!(sound.kind(), FailureKind::Misuse, "{text:?}: {sound}");
    let refused = sound
        .to_string()
        .ends_with("is not a replay token of this model");
    // After a dot come the threads and events that a model's code has added.
    assert!(text.contains('.') || refused != is_token(&text), "{sound}");
    let racy = replay(&text, true);
    if let Some(token) = racy.replay() {
        assert_eq!(racy.kind(), FailureKind::Assertion, "{text:?}: {racy}");
        assert_eq!(replay(token, true).to_string(), racy.to_string());
    }
}
