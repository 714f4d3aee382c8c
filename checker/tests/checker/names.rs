//! A failure speaks in the words of the source.

use kslots_check::FailureKind;

use crate::c_files::check;
use crate::command::{expect, run};
use crate::{fails, says};

#[test]
fn a_location_is_named_by_its_fields() {
    let text = "
        struct slot { atomic_t users; union { long word; char bytes[8]; }; };
        struct ring { int head; struct slot grid[2][3]; struct slot *last; struct slot more[]; };
        static struct ring fixed, *ring; static struct slot *slots;
        static DEFINE_PER_CPU(struct slot, mine);
        KS_SETUP() {
            ring = kzalloc(sizeof(*ring) + 3 * sizeof(struct slot), GFP_KERNEL);
            slots = kcalloc(4, sizeof(*slots), GFP_KERNEL);
        }
        KS_THREAD(t, 0) {
            struct slot local;
            WRITE_ONCE(fixed.grid[1][2].word, 1);
            atomic_inc(&ring->more[2].users);
            WRITE_ONCE(ring->last, slots);
            WRITE_ONCE(slots[3].word, 1);
            WRITE_ONCE(local.word, 1);
            WRITE_ONCE(per_cpu_ptr(&mine, 0)->word, 1);
            ks_assert(false);
        }";
    says(
        &fails(FailureKind::Assertion, check(text, 0)),
        &[
            " fixed.grid[1][2].word ",
            " heap0.more[2].users ",
            " heap0.last ",
            " &heap1 ",
            " heap1[3].word ",
            " local.word of t ",
            " mine.word@cpu0 ",
        ],
    );
}

#[test]
fn a_race_in_a_header_names_the_header() {
    let text = "#include <kslots/check.h>\n#include <bump.h>\nstatic int count;
        KS_THREAD(a, 0) { bump(&count); }
        KS_THREAD(b, 1) { bump(&count); }";
    expect(run(text, &[], &[]), 1, "count at my headers/bump.h:2");
}

#[test]
fn a_spin_is_one_row() {
    let text = "static int x, y;
        KS_THREAD(t, 0) {
            for (int i = 0; i < 90; i++) READ_ONCE(x);
            for (int i = 0; i < 40; i++) READ_ONCE(y), READ_ONCE(x);
            ks_assert(false);
        }";
    let failure = fails(FailureKind::Assertion, check(text, 0));
    says(&failure, &["(90 times)", "(these 2 rows, 40 times)"]);
    assert_eq!(failure.to_string().matches(" load ").count(), 3);
}
