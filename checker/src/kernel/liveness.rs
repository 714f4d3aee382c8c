//! The check that each access is to live memory.

use crate::data::{FailureKind, NULL_PAGE, Site};
use crate::state::{engine, fail, with};

#[inline]
pub(crate) fn check(address: usize, len: usize, site: Site) {
    if address < NULL_PAGE || with(|x| x.arena.contains(address) && !x.arena.is_live(address, len))
    {
        judge(address, len, site);
    }
}

#[cold]
fn judge(address: usize, len: usize, site: Site) {
    let freed_by_another = with(|x| {
        x.arena
            .find(address)
            .map(|index| x.arena.blocks[index])
            .is_some_and(|block| {
                let is_inside =
                    (address - block.start).saturating_add(len) <= block.size.next_multiple_of(8);
                is_inside
                    && block
                        .freed_by
                        .is_some_and(|thread| thread != x.current && thread != x.main())
            })
    });
    if !freed_by_another || engine().runs_in_real_time() {
        bad_access(address, site);
    }
}

fn bad_access(address: usize, site: Site) -> ! {
    let message = with(|x| {
        let what = match x.arena.find(address).map(|index| x.arena.blocks[index]) {
            _ if address < NULL_PAGE => "a null pointer".into(),
            Some(block) if block.freed_by.is_some() => {
                format!("{} after it was freed", x.describe(address))
            }
            _ => format!("{}, outside any allocation", x.describe(address)),
        };
        format!("{} uses {what}, at {site}", x.who())
    });
    fail(FailureKind::BadAccess, message)
}
