//! Per-CPU variables: one block of the arena holds a copy for each CPU.

use std::ops::Range;
use std::ptr;

use super::allocation;
use crate::data::{FailureKind, Site};
use crate::state::arena::Purpose;
use crate::state::{fail, with};

pub(super) fn allocate(size: usize, site: Site) -> usize {
    let apart = size
        .max(1)
        .checked_next_multiple_of(128)
        .unwrap_or(usize::MAX);
    allocation::allocate(
        Purpose::PerCpu(apart),
        apart.saturating_mul(with(|x| x.cpus)),
        true,
        site,
    )
}

/// Gives each CPU its copy of the variables that `DEFINE_PER_CPU` declares.
pub(crate) fn copy(initial: Range<usize>) {
    if initial.is_empty() {
        return;
    }
    allocate(initial.len(), Site::Unknown);
    for cpu in 0..with(|x| x.cpus) {
        let copy = ptr::with_exposed_provenance_mut::<u8>(find(initial.start, cpu, Site::Unknown));
        // SAFETY: both ranges are of this length: one in the library, and one just allocated.
        unsafe {
            copy.copy_from_nonoverlapping(
                ptr::with_exposed_provenance(initial.start),
                initial.len(),
            )
        };
    }
}

/// The address of `cpu`'s copy.
pub(super) fn find(address: usize, cpu: usize, site: Site) -> usize {
    super::undefined::check(address, site);
    let found = with(|x| {
        let fixed = x
            .program
            .globals
            .as_ref()
            .map(|globals| globals.per_cpu())
            .filter(|all| all.contains(&address));
        let (block, offset) = match fixed {
            Some(all) => (
                x.arena
                    .blocks
                    .iter()
                    .find(|b| matches!(b.purpose, Purpose::PerCpu(_)))?,
                address - all.start,
            ),
            None => x
                .arena
                .find(address)
                .map(|index| &x.arena.blocks[index])
                .map(|b| (b, address - b.start))?,
        };
        match block.purpose {
            Purpose::PerCpu(apart) if offset < apart => {
                Some((cpu < x.cpus).then(|| block.start + cpu * apart + offset))
            }
            _ => None,
        }
    });
    match found {
        Some(Some(copy)) => copy,
        Some(None) => fail(
            FailureKind::BadAccess,
            format!("CPU {cpu} is not a possible CPU, at {site}"),
        ),
        None => fail(
            FailureKind::BadAccess,
            format!("the pointer at {site} is not to a per-CPU variable"),
        ),
    }
}
