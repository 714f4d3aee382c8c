//! The three grafts: the names of what each replaces in Linux, and the glue that goes there.
//!
//! The glue is written for the newest series. What differs between series is in [`super::ports`].

use super::edit::Edit::{
    self, After, Definitions, File, Include, Line, Lines, Paragraph, Substitute,
};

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
pub(super) use glue;

/// In order: the later ones use headers that the first adds.
pub const GRAFTS: &[Graft] = &[OBJPOOL, UPROBES, HW_BREAKPOINT];

const OBJPOOL: Graft = Graft {
    name: "0001-objpool.patch",
    message: "objpool: keep the objects in a kslots freelist

Each CPU's ring has room for every object, so a pool takes memory in
proportion to CPUs times objects, and a kretprobe's default number of
objects itself grows with the CPUs. A pop and a push both mask
interrupts. A pop visits each ring once, so it can fail while an object
is free.

Put the same calls on a freelist with a shard for each CPU. Its memory
grows with objects plus CPUs, it masks nothing, and it works in NMIs. A
pop now fails only if every object was out at once.

Kretprobes and rethook need no change. Pop and push become calls, which
keeps the freelist's headers out of <linux/kprobes.h>. Nothing is left
of the code in objpool.c and objpool.h, so they take the new code's
licence and lose the old code's copyright lines.

The freelist needs a 64-bit target, and objpool is always built, so this
breaks every 32-bit build. It is for measuring, and cannot be merged
until those have a pool of their own.

On 7.3 in an emulated x86-64 guest, a kretprobe's hit takes 0.92 times
the instructions under even load, and 1.02 times under uneven load.
There the cache lines that move between 8 CPUs go from 3 to none. No
real many-core machine has timed this.

CONFIG_KSLOTS_COUNTERS adds counts in debugfs, for tests.",
    header: "freelist.h",
    added: &[("include/kslots/counter.h", glue!("counter.h"))],
    edited: &[
        ("include/linux/objpool.h", &[File(glue!("objpool.h"))]),
        ("lib/objpool.c", &[File(glue!("objpool.c"))]),
        (
            "lib/Kconfig.debug",
            &[After(&["endmenu", "Rust"], glue!("counter.kconfig"))],
        ),
    ],
};

const WHOLE_AREA: [&str; 2] = ["PAGE_SIZE", "uprobe_xol_size()"];

const UPROBES: Graft = Graft {
    name: "0002-uprobes.patch",
    message: "uprobes: give each CPU XOL slots of its own

Every single step sets and clears a bit in one bitmap for the whole
process, and copies the instruction to a slot that another CPU has just
run. So the threads of a probed process all write the same cache lines.
The area is one page, which on x86-64 is 31 slots for any number of CPUs.

Size the area for 8 slots for each possible CPU, and take them from the
kslots allocator. It gives each CPU its own, and remembers what each
holds, so a repeated hit skips the write and the flush. A CPU that runs
out takes another's. Pages are allocated when they are first used.

The cost is the allocator's state, which each probed process pays at its
first hit: on x86-64, about 20 KiB with 4 possible CPUs and 170 KiB with
96. It is charged to the process's memory cgroup.

User space can see two changes. The [uprobes] mapping may be longer than
a page, and a thread that waits for a slot can be killed.

On 7.3 in an emulated x86-64 guest, a hit takes 1.02 times the
instructions, and the only line that it still moves between 8 CPUs is
the uprobe's reference count. No real many-core machine has timed this.",
    header: "xol.h",
    added: &[],
    edited: &[
        (
            "include/linux/uprobes.h",
            &[After(
                &["arch_uprobe_get_xol_area"],
                "unsigned long uprobe_xol_size(void);",
            )],
        ),
        (
            "arch/x86/kernel/uprobes.c",
            &[Substitute("arch_uprobe_get_xol_area", &[WHOLE_AREA])],
        ),
        (
            "kernel/events/uprobes.c",
            &[
                Include("\n#include <kslots/counter.h>\n#include <kslots/xol.h>"),
                Definitions(["UINSNS_PER_PAGE", "MAX_UPROBE_XOL_SLOTS"], ""),
                Definitions(["struct xol_area"; 2], glue!("xol_layout.c")),
                Definitions(["xol_fault"; 2], glue!("xol_fault.c")),
                Substitute("arch_uprobe_get_xol_area", &[WHOLE_AREA]),
                // checkpatch holds the whole of a changed statement to its rules.
                Substitute(
                    "xol_add_vma",
                    &[
                        WHOLE_AREA,
                        ["\t\t\t\t", "\t\t\t\t       "],
                        ["|V", " | V"],
                        ["|\n", " |\n"],
                    ],
                ),
                Definitions(["__create_xol_area"; 2], glue!("xol_area.c")),
                Lines(
                    "uprobe_clear_state",
                    &["put_page", "bitmap"],
                    "\txol_destroy_slots(area);",
                ),
            ],
        ),
    ],
};

const HW_BREAKPOINT: Graft = Graft {
    name: "0003-hw_breakpoint.patch",
    message: "perf/hw_breakpoint: admit breakpoints with the kslots ledger

To reserve or release a task's breakpoint, we find the task's events in
one hash table, walk them, and update one histogram for all tasks. A
process that starts threads with inherited breakpoints does that for
each breakpoint of each thread, so all its CPUs write those cache lines.

Keep a running account in task_struct, and each breakpoint's claim in
hw_perf_event, in place of its link in the table. Tasks are counted in a
histogram for each CPU, and only a request for a CPU's own breakpoint
adds those up. No request allocates. task_struct grows by 48 bytes, and
perf_event not at all.

A change of type becomes one step, which keeps the old register if it is
refused. When kgdb removes a breakpoint that it set before perf started,
nothing was reserved, and so nothing is released.

On 7.3 in an emulated x86-64 guest, a thread with 4 inherited
breakpoints takes 0.96 times the instructions to create and join, and
the ledger moves no line between 8 CPUs. No real many-core machine has
timed this.",
    header: "breakpoint.h",
    added: &[],
    edited: &[
        (
            "include/linux/sched.h",
            &[After(
                &["perf_event_list"],
                "#ifdef CONFIG_HAVE_HW_BREAKPOINT\n\
                 \t/* Private to kernel/events/hw_breakpoint.c, and has a lock in it: */\n\
                 \tu64\t\t\t\tperf_bp_account[6 + sizeof(raw_spinlock_t) / sizeof(u64)];\n\
                 #endif",
            )],
        ),
        (
            "include/linux/perf_event.h",
            &[Line(
                &["bp_list"],
                "\t\t\t/* Private to kernel/events/hw_breakpoint.c: */\n\
                 \t\t\tu64\t\t\t\tbp_claim[5];",
            )],
        ),
        (
            "include/linux/hw_breakpoint.h",
            &[
                After(
                    &["extern", "hw_breakpoint_is_used"],
                    "void hw_breakpoint_init_task(struct task_struct *task);",
                ),
                After(
                    &["inline", "hw_breakpoint_is_used"],
                    "static inline void hw_breakpoint_init_task(struct task_struct *task) { }",
                ),
            ],
        ),
        (
            "kernel/events/core.c",
            &[After(
                &["INIT_LIST_HEAD", "perf_event_list"],
                "\thw_breakpoint_init_task(child);",
            )],
        ),
        (
            "kernel/events/hw_breakpoint.c",
            &[
                Include(
                    "#include <linux/sched/task.h>\n\n\
                     #include <kslots/breakpoint.h>\n#include <kslots/counter.h>",
                ),
                Line(&["include", "percpu", "rwsem"], ""),
                Line(&["include", "rhashtable"], ""),
                Definitions(["struct bp_slots_histogram", "task_bps_ht_params"], ""),
                Definitions(["bp_cpuinfo_sem", "bp_slots_histogram_max_merge"], ""),
                Definitions(
                    ["max_task_bp_pinned", "dbg_release_bp_slot"],
                    glue!("ledger.c"),
                ),
                Definitions(["hw_breakpoint_is_used"; 2], ""),
                Paragraph("init_hw_breakpoint", "task_bps_ht"),
            ],
        ),
    ],
};
