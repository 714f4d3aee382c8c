//! All that differs between the series of Linux that the grafts fit.
//!
//! When Linux changes code that a graft replaces, the refusal gives its new fingerprint.
//! Read the change, carry it over to the glue, and only then copy the fingerprint here.

use anyhow::{Context, Result};

use super::edit::Dialect;
use super::edit::Edit::{self, Definitions, Lines};
use super::grafts::glue;
use crate::kernel::debian::{Series, Wanted};

pub struct Port {
    pub series: Series,
    pub dialect: Dialect<'static>,
    /// More edits to `kernel/events/uprobes.c`.
    uprobes: &'static [Edit],
}

/// The newest comes first.
pub const PORTS: &[Port] = &[LINUX_7_3, LINUX_6_12];

impl Port {
    pub fn of(wanted: Wanted) -> Result<&'static Self> {
        let fits = |port: &&Self| [Wanted::Newest, Wanted::Series(port.series)].contains(&wanted);
        PORTS.iter().find(fits).with_context(|| {
            let known = Vec::from_iter(PORTS.iter().map(|port| port.series.to_string()));
            format!(
                "there are no patches for Linux {wanted}, only for {}",
                known.join(" and ")
            )
        })
    }

    pub fn edits_to(&self, path: &str) -> &'static [Edit] {
        match path {
            "kernel/events/uprobes.c" => self.uprobes,
            _ => &[],
        }
    }
}

/// The code that is the same in every series.
const UNCHANGED: &[(&str, u32)] = &[
    ("lib/objpool.c", 0x771c189e),
    (
        "arch/x86/kernel/uprobes.c:arch_uprobe_get_xol_area",
        0x1779c691,
    ),
    ("kernel/events/uprobes.c:UINSNS_PER_PAGE", 0x8fec4231),
    ("kernel/events/uprobes.c:xol_fault", 0x13ffb318),
    (
        "kernel/events/uprobes.c:arch_uprobe_get_xol_area",
        0xcd84911f,
    ),
    ("kernel/events/uprobes.c:uprobe_clear_state", 0xee8236ef),
    (
        "kernel/events/hw_breakpoint.c:struct bp_slots_histogram",
        0x22b5469b,
    ),
    (
        "kernel/events/hw_breakpoint.c:max_task_bp_pinned",
        0x698a91c6,
    ),
    (
        "kernel/events/hw_breakpoint.c:hw_breakpoint_is_used",
        0x81cc4a94,
    ),
    (
        "kernel/events/hw_breakpoint.c:init_hw_breakpoint",
        0xb2dbda75,
    ),
];

/// As of Debian's 7.3.8.
const LINUX_7_3: Port = Port {
    series: Series(7, 3),
    uprobes: &[
        Definitions(["xol_get_slot_nr"; 2], glue!("xol_slots.c")),
        Definitions(
            ["xol_get_insn_slot", "xol_free_insn_slot"],
            glue!("xol_calls_7.3.c"),
        ),
    ],
    dialect: Dialect {
        spellings: &[],
        fingerprints: &[
            UNCHANGED,
            &[
                ("include/linux/objpool.h", 0xc071eff4),
                ("kernel/events/uprobes.c:struct xol_area", 0xa89bcd33),
                ("kernel/events/uprobes.c:xol_add_vma", 0x39d75079),
                ("kernel/events/uprobes.c:__create_xol_area", 0x208abaa9),
                ("kernel/events/uprobes.c:xol_get_slot_nr", 0x3717ed6f),
                ("kernel/events/uprobes.c:xol_get_insn_slot", 0x1ad54195),
                ("kernel/events/hw_breakpoint.c:bp_cpuinfo_sem", 0x1e1b17de),
            ],
        ],
    },
};

/// As of Debian's 6.12.122.
const LINUX_6_12: Port = Port {
    series: Series(6, 12),
    uprobes: &[
        Definitions(["xol_take_insn_slot"; 2], glue!("xol_slots.c")),
        Definitions(
            ["xol_get_insn_slot", "xol_free_insn_slot"],
            glue!("xol_calls_6.12.c"),
        ),
        // By then the task no longer points to its uprobe_task.
        Lines(
            "uprobe_free_utask",
            &["xol_free_insn_slot"],
            "\txol_release_slot(t->mm, utask);",
        ),
    ],
    dialect: Dialect {
        spellings: &[
            ["arch_uretprobe_trampoline", "arch_uprobe_trampoline"],
            ["kzalloc_obj(*store, gfp)", "kzalloc(sizeof(*store), gfp)"],
            [
                "kzalloc_flex(*new, pages, xol_page_count())",
                "kzalloc(struct_size(new, pages, xol_page_count()), GFP_KERNEL)",
            ],
        ],
        fingerprints: &[
            UNCHANGED,
            &[
                ("include/linux/objpool.h", 0x4d740144),
                ("kernel/events/uprobes.c:struct xol_area", 0xe3c5e157),
                ("kernel/events/uprobes.c:xol_add_vma", 0xf5511fb2),
                ("kernel/events/uprobes.c:__create_xol_area", 0x73287d88),
                ("kernel/events/uprobes.c:xol_take_insn_slot", 0xf9584204),
                ("kernel/events/uprobes.c:xol_get_insn_slot", 0xe3638f9a),
                ("kernel/events/uprobes.c:uprobe_free_utask", 0xbd4cb06d),
                ("kernel/events/hw_breakpoint.c:bp_cpuinfo_sem", 0x5c922b41),
            ],
        ],
    },
};

#[test]
fn a_series_with_no_patches_is_refused_with_those_that_have_them() {
    let error = Port::of(Wanted::Series(Series(6, 1))).err().unwrap();
    assert!(error.to_string().ends_with("6.1, only for 7.3 and 6.12"));
    let newest = PORTS.iter().map(|port| port.series).max();
    assert_eq!(Some(Port::of(Wanted::Newest).unwrap().series), newest);
}
