//! Reserved words and their revocation, which only the Rust has. A sequence may be preempted,
//! signalled or migrated between any two of its steps.

use kslots_check::{Model, move_to};
use kslots_support::model;

use crate::pool::{Pool, Rust, prepared};

/// A word is reserved by its first take and every fourth after that, if its shard is calm. So the
/// set-up can reserve one, and no thread here makes enough takes to do so.
type Reserving<const PERIOD: u64 = 4> = Pool<Rust<1, PERIOD>>;

/// CPU `c` has object `c`, in a cell that is reserved.
fn reserved_cells(cpus: usize, objects: usize, out: &'static [usize]) -> Model<Reserving> {
    prepared(cpus, objects, move |pool: &Reserving| {
        for cpu in 0..objects {
            move_to(cpu);
            (0..4).for_each(|_| pool.borrow());
            pool.shelve(cpu, pool.get());
            if !out.contains(&cpu) {
                pool.put(pool.unshelve(cpu));
            }
        }
    })
}

/// CPU 0 has objects 0, 2 and 4, and has reserved its first stack. Object 0, which has its cell,
/// and all of CPU 1's are on the shelf, and so is the top of that stack if `hold_top`, at place 4.
fn reserved_stack(hold_top: bool) -> Model<Reserving> {
    prepared(2, 5, move |pool: &Reserving| {
        pool.shelve(0, pool.get());
        pool.borrow();
        if hold_top {
            pool.shelve(4, pool.get());
        }
        move_to(1);
        [1, 3].into_iter().for_each(|place| keep(place)(pool));
    })
}

fn keep<const PERIOD: u64>(place: usize) -> impl Fn(&Reserving<PERIOD>) {
    move |pool| pool.shelve(place, pool.get())
}

model! {
    fn a_thief_and_the_owner_never_share_a_reserved_cell() {
        reserved_cells(2, 1, &[])
            .thread(0, Pool::try_borrow)
            .thread(1, Pool::try_borrow)
            .require("shards: reserved claim")
            .require("shards: revoke")
            .require("shards: mark overwritten")
            .require("sequence abandoned")
            .require("shards: empty")
    }
}

model! {
    fn a_sequence_that_is_preempted_takes_nothing() {
        reserved_cells(1, 1, &[])
            .thread(0, Pool::try_borrow)
            .thread(0, Pool::try_borrow)
            .require("shards: reserved claim")
            .require("sequence abandoned")
            .require("shards: revoke")
    }
}

model! {
    fn a_signal_at_any_step_of_a_sequence_or_its_revocation_is_served() {
        reserved_cells(2, 1, &[])
            .thread(0, keep(1))
            .signal(keep(3))
            .thread(1, keep(2))
            .require("sequence abandoned")
            .require("shards: revoke")
    }
}

model! {
    fn a_signal_handler_revokes_inside_a_revocation() {
        reserved_cells(2, 1, &[])
            .thread(0, keep(1))
            .thread(1, keep(2))
            .signal(keep(3))
            .require("shards: revoke")
            .require("shards: mark overwritten")
    }
}

model! {
    fn an_owner_that_migrates_at_any_step_must_revoke_too() {
        reserved_cells(2, 1, &[])
            .thread(0, Pool::try_borrow)
            .migration(1)
            .thread(0, keep(1))
            .require("sequence abandoned")
            .require("shards: revoke")
    }
}

model! {
    #[ignore = "deep tier"]
    fn a_second_thief_waits_for_nobody() {
        reserved_cells(3, 1, &[])
            .thread(1, keep(1))
            .thread(2, keep(2))
            .require("shards: revoke")
    }
}

model! {
    fn a_cell_is_reserved_while_a_thief_is_at_it() {
        // One more calm take reserves the cell.
        prepared(2, 1, |pool: &Reserving<1>| pool.borrow())
            .thread(0, |pool| {
                pool.try_borrow();
                keep(0)(pool);
            })
            .thread(1, keep(1))
            .require("shards: reserve")
            .require("shards: claim lost")
            .require("shards: mark overwritten")
    }
}

model! {
    fn a_reserved_cell_is_handed_off_from_another_cpu() {
        reserved_cells(2, 1, &[0])
            .thread(0, keep(1))
            .thread(1, |pool| {
                let held = pool.unshelve(0);
                pool.put(pool.touch(held));
            })
            .require("shards: reserved claim")
    }
}

model! {
    /// As the other trades do, this defeats one pass. Here each take is a sequence or revokes one.
    fn empty_is_true_while_a_reserved_cell_is_traded_for_another() {
        reserved_cells(3, 2, &[0])
            .thread(1, |pool| {
                pool.put(pool.unshelve(0));
                pool.shelve(6, Some(pool.must_get()));
            })
            .thread(2, |pool| pool.shelve(7, Some(pool.must_get())))
            .require("shards: reserved claim")
            .require("shards: found by a later pass")
    }
}

model! {
    fn a_thief_and_the_owner_share_a_reserved_stack() {
        reserved_stack(false)
            .thread(0, Pool::borrow)
            .thread(1, |pool| pool.shelve(5, Some(pool.must_get())))
            .require("shards: reserved pop")
            .require("shards: reserved push")
            .require("shards: revoke")
            .require("shards: mark overwritten")
    }
}

model! {
    fn a_push_that_overwrites_a_mark_is_not_taken_for_the_marked_head() {
        reserved_stack(true)
            .thread(0, |pool| {
                pool.put(pool.unshelve(4));
                keep(6)(pool);
            })
            .thread(1, |pool| pool.shelve(5, Some(pool.must_get())))
            .require("shards: reserved push")
            .require("shards: mark overwritten")
    }
}

model! {
    fn a_put_from_elsewhere_passes_a_reserved_stack_by() {
        reserved_stack(true)
            .thread(0, |pool| (5..7).for_each(|place| keep(place)(pool)))
            .thread(1, |pool| pool.put(pool.touch(pool.unshelve(4))))
            .require("shards: reserved pop")
            .require("shards: turn")
            .require("shards: revoke")
    }
}

model! {
    fn a_signal_pops_and_pushes_inside_a_reserved_pop_or_push() {
        reserved_stack(false)
            .thread(0, Pool::borrow)
            .signal(Pool::borrow)
            .require("sequence abandoned")
            .require("shards: reserved push")
    }
}
