//! The three grafts: the names of what each replaces in Linux, and the glue that goes there.
//!
//! When Linux changes that code, the refusal gives its new fingerprint. Read the
//! change, carry it over to the glue, and only then copy the fingerprint here.

use super::edit::Edit::{self, Append, Definitions, File, Include, Lines};

pub struct Graft {
    /// The patch's file name.
    pub name: &'static str,
    /// Its subject, an empty line, and its description.
    pub message: &'static str,
    /// The header that it adds to `include/kslots`, with those that it includes.
    pub header: &'static str,
    /// Other files that it adds.
    pub added: &'static [(&'static str, &'static str)],
    pub edited: &'static [(&'static str, &'static [Edit])],
}

macro_rules! glue {
    ($file:literal) => {
        include_str!(concat!("../../../kernel-port/integration/glue/", $file))
    };
}

/// In order: the later ones use headers that the first adds.
pub const GRAFTS: &[Graft] = &[OBJPOOL, UPROBES, HW_BREAKPOINT];

const OBJPOOL: Graft = Graft {
    name: "0001-objpool.patch",
    message: "objpool: keep the objects in a kslots freelist

Each CPU's ring has room for every object, and a pop or a push masks
interrupts. Put the same calls on a freelist, whose memory grows with
objects plus CPUs and which masks nothing. A pop now fails only if every
object was out at once. Kretprobes and rethook need no change.",
    header: "freelist.h",
    added: &[("include/kslots/counter.h", glue!("counter.h"))],
    edited: &[
        (
            "include/linux/objpool.h",
            &[File(0x4d740144, glue!("objpool.h"))],
        ),
        ("lib/objpool.c", &[File(0x771c189e, glue!("objpool.c"))]),
        ("lib/Kconfig.debug", &[Append(glue!("counter.kconfig"))]),
    ],
};

const UPROBES: Graft = Graft {
    name: "0002-uprobes.patch",
    message: "uprobes: take XOL slots from the kslots allocator

Every single step takes a slot from one bitmap for the whole process, and
then writes and flushes it. Give each CPU slots of its own that remember
what they hold, so that a repeated hit skips the write and the flush. The
wait for a slot becomes killable.",
    header: "xol.h",
    added: &[],
    edited: &[(
        "kernel/events/uprobes.c",
        &[
            Include("\n#include <kslots/counter.h>\n#include <kslots/xol.h>"),
            Definitions(["UINSNS_PER_PAGE", "MAX_UPROBE_XOL_SLOTS"], 0x8fec4231, ""),
            Lines(
                "struct xol_area",
                0xe3c5e157,
                &["wq", "slot_count", "bitmap"],
                "\tstruct ks_xol\t\t\tslots;",
            ),
            Definitions(["__create_xol_area"; 2], 0x73287d88, glue!("xol_area.c")),
            Lines(
                "uprobe_clear_state",
                0xee8236ef,
                &["bitmap"],
                "\txol_destroy_slots(area);",
            ),
            Definitions(
                ["xol_take_insn_slot", "xol_free_insn_slot"],
                0x1a9fed24,
                glue!("xol_slots.c"),
            ),
            Lines(
                "uprobe_free_utask",
                0xbd4cb06d,
                &["xol_free_insn_slot"],
                "\txol_release_slot(t->mm, utask);",
            ),
        ],
    )],
};

const HW_BREAKPOINT: Graft = Graft {
    name: "0003-hw_breakpoint.patch",
    message: "perf/hw_breakpoint: admit breakpoints with the kslots ledger

Keep a running account for each task, so that a request neither walks the
task's events nor visits every CPU. A change of type becomes one step,
which keeps the old register if it is refused.",
    header: "breakpoint.h",
    added: &[],
    edited: &[(
        "kernel/events/hw_breakpoint.c",
        &[
            Include("\n#include <kslots/breakpoint.h>\n#include <kslots/counter.h>"),
            Definitions(
                ["struct bp_slots_histogram", "task_bps_ht_params"],
                0x22b5469b,
                "",
            ),
            Definitions(
                ["bp_cpuinfo_sem", "bp_slots_histogram_max_merge"],
                0x5c922b41,
                "",
            ),
            Definitions(
                ["max_task_bp_pinned", "dbg_release_bp_slot"],
                0x698a91c6,
                glue!("ledger.c"),
            ),
            Definitions(["hw_breakpoint_is_used"; 2], 0x81cc4a94, ""),
            Lines(
                "init_hw_breakpoint",
                0xb2dbda75,
                &["task_bps_ht"],
                "\tret = init_bp_accounts();",
            ),
        ],
    )],
};
