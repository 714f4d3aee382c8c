//! What is run, with which edits to Linux, and what must come of it.

use super::copy::Edit;

pub struct Case {
    /// A file of `checker/linux-gallery`, without its `.c`.
    pub model: &'static str,
    pub variant: &'static str,
    pub edits: &'static [Edit],
    pub options: &'static [&'static str],
    /// The exit status, and some words of the verdict.
    pub expected: (i32, &'static str),
}

const PASS: (i32, &str) = (0, "; exhaustive under the Linux kernel memory model");

const fn bug(words: &'static str) -> (i32, &'static str) {
    (1, words)
}

const fn case(
    model: &'static str,
    variant: &'static str,
    edits: &'static [Edit],
    expected: (i32, &'static str),
) -> Case {
    Case {
        model,
        variant,
        edits,
        options: &[],
        expected,
    }
}

const fn unmodified(model: &'static str, expected: (i32, &'static str)) -> Case {
    case(model, "unmodified", &[], expected)
}

const fn planted(model: &'static str, edits: &'static [Edit], words: &'static str) -> Case {
    case(model, "with a planted bug", edits, bug(words))
}

const fn edit(files: &'static [&'static str], from: &'static str, to: &'static str) -> Edit {
    Edit { files, from, to }
}

const OBJPOOL: &[&str] = &["include/linux/objpool.h"];
const OBJPOOL_ACQUIRE: Edit = edit(
    OBJPOOL,
    "READ_ONCE(slot->last) -",
    "smp_load_acquire(&slot->last) -",
);
const OBJPOOL_SIGNED: Edit = edit(OBJPOOL, "(tail - head >", "((int)(tail - head) >");
const OBJPOOL_IN_ORDER: Edit = edit(
    OBJPOOL,
    "smp_store_release(&slot->last, tail + 1);",
    "while (cmpxchg_release(&slot->last, tail, tail + 1) == tail && ++tail != READ_ONCE(slot->tail));",
);

const KFIFO: &[&str] = &["lib/kfifo.c"];
const KFIFO_SEES_IN: Edit = edit(KFIFO, "= fifo->in -", "= smp_load_acquire(&fifo->in) -");
const KFIFO_SEES_OUT: Edit = edit(KFIFO, "- fifo->out);", "- smp_load_acquire(&fifo->out));");
const KFIFO_SETS_IN: Edit = edit(
    KFIFO,
    "fifo->in += len;",
    "smp_store_release(&fifo->in, fifo->in + len);",
);
const KFIFO_SETS_OUT: Edit = edit(
    KFIFO,
    "fifo->out += len;",
    "smp_store_release(&fifo->out, fifo->out + len);",
);
const KFIFO_SETS_OUT_EARLY: Edit = edit(
    KFIFO,
    "fifo->out += len;",
    "WRITE_ONCE(fifo->out, fifo->out + len);",
);

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    // The slowest go first.
    unmodified("percpu_freelist", PASS),
    planted("percpu_freelist", &[edit(&["kernel/bpf/percpu_freelist.c"], "if (node) {", "{")], "null pointer"),

    unmodified("printk_ringbuffer", PASS),
    planted("printk_ringbuffer", &[edit(&["kernel/printk/printk_ringbuffer.c"], "smp_rmb(); /* LMM(desc_read:", "/*")], "is false in console"),

    unmodified("objpool_steal", bug("== returned is false")),
    case("objpool_steal", "fixed", &[OBJPOOL_ACQUIRE], PASS),
    planted("objpool_steal", &[OBJPOOL_ACQUIRE, edit(OBJPOOL, "smp_store_release(&", "WRITE_ONCE(")], "== returned is false"),

    unmodified("objpool_nmi", bug("WARN_ON_ONCE(tail - head")),
    case("objpool_nmi", "with the warning fixed", &[OBJPOOL_SIGNED], bug("is false in the final check")),
    case("objpool_nmi", "fixed", &[OBJPOOL_SIGNED, OBJPOOL_IN_ORDER], PASS),

    unmodified("llist", PASS),
    planted("llist", &[edit(&["lib/llist.c", "include/linux/llist.h"], "try_cmpxchg(&head->first, &first", "try_cmpxchg_relaxed(&head->first, &first")], "data race"),

    unmodified("refcount", PASS),
    planted("refcount", &[edit(&["include/linux/refcount.h"], "smp_acquire__after_ctrl_dep();", "")], "data race"),

    unmodified("seqlock", PASS),
    planted("seqlock", &[edit(&["include/linux/seqlock.h"], "smp_rmb();", "")], "a == b is false"),

    unmodified("kfifo", bug("data race")),
    Case { options: &["--waive", "fifo"], ..case("kfifo", "with its races waived", &[], bug("value == ++received is false")) },
    case("kfifo", "fixed", &[KFIFO_SEES_IN, KFIFO_SEES_OUT, KFIFO_SETS_IN, KFIFO_SETS_OUT], PASS),
    planted("kfifo", &[KFIFO_SEES_IN, KFIFO_SEES_OUT, KFIFO_SETS_IN, KFIFO_SETS_OUT_EARLY], "data race"),

    unmodified("ptr_ring", PASS),
    planted("ptr_ring", &[edit(&["include/linux/ptr_ring.h"], "smp_wmb();", "")], "data race"),

    unmodified("mcs_lock", PASS),
    planted("mcs_lock", &[edit(&["kernel/locking/mcs_spinlock.h"], "smp_store_release((l)", "WRITE_ONCE(*(l)")], "data race"),

    unmodified("osq_lock", PASS),
    planted("osq_lock", &[edit(&["kernel/locking/osq_lock.c"], "xchg(&node->next, NULL)", "READ_ONCE(node->next)")], "!osq_is_locked(&queue) is false"),

    unmodified("sbitmap", PASS),
    planted("sbitmap", &[edit(&["lib/sbitmap.c"], "smp_mb__after_atomic();", "")], "waiter sleeps"),

    unmodified("rcuref", PASS),
    planted("rcuref", &[edit(&["lib/rcuref.c"], "smp_acquire__after_ctrl_dep();", "")], "data race"),

    unmodified("percpu_ref", PASS),
    planted("percpu_ref", &[edit(&["lib/percpu-refcount.c"], "call_rcu_hurry(", "\n#define at_once(head, callback) callback(head)\nat_once(")], "after it was freed"),

    unmodified("completion", PASS),
    planted("completion", &[edit(&["kernel/sched/completion.c"], "swake_up_locked(&x->wait, wake_flags);", "")], "waiter sleeps"),
    Case { options: &["-D", "FROM_NMI"], ..case("completion", "from an NMI", &[], bug("lock in an NMI")) },

    unmodified("rwsem", PASS),
    planted("rwsem", &[edit(&["kernel/locking/rwsem.c"], "fetch_add_release(", "fetch_add_relaxed(")], "data race"),

    unmodified("rhashtable", PASS),
    planted("rhashtable", &[edit(&["include/linux/rhashtable.h"], "rcu_assign_pointer(", "RCU_INIT_POINTER(")], "data race"),

    unmodified("xarray", PASS),
    planted("xarray", &[edit(&["lib/xarray.c"], "rcu_assign_pointer(", "RCU_INIT_POINTER(")], "data race"),

    unmodified("qspinlock", (2, "atomic accesses of different sizes overlap")),
];

#[test]
fn each_model_has_a_case() {
    let files = std::fs::read_dir(crate::util::root().join("checker/linux-gallery")).unwrap();
    for file in files.map(|file| file.unwrap().path()) {
        let is_its = |case: &Case| file.file_stem() == Some(case.model.as_ref());
        assert!(CASES.iter().any(is_its), "{}", file.display());
    }
}
