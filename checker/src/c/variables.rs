//! The globals of a C model.

use std::ops::Range;
use std::{ptr, slice};

use super::build::Library;
use super::instrument::{GAP, Global, Storage, TABLE};
use crate::data::program::Globals;
use crate::data::shape::Variable;

pub(super) struct Variables {
    /// Each variable and its addresses, which rise.
    all: Vec<(&'static Global, Range<usize>)>,
    /// All of them, and the gaps around them.
    addresses: Range<usize>,
    initial: Vec<u8>,
    constants: Vec<Range<usize>>,
}

impl Variables {
    pub(super) fn new(library: &'static Library) -> Result<Self, String> {
        let table = library.symbol::<[usize; 2]>(TABLE)?;
        // SAFETY: the instrumenter gave the table an address and a size for each global.
        let table = unsafe { slice::from_raw_parts(table, library.globals.len()) };
        let extents = table.iter().map(|&[start, size]| start..start + size);
        let (constants, all): (Vec<_>, Vec<_>) = (library.globals.iter().zip(extents))
            .partition(|(global, _)| global.storage == Storage::Constant);
        let constants = constants.into_iter().map(|(_, at)| at).collect();
        if !all.is_sorted_by(|(_, a), (_, b)| a.end + GAP <= b.start) {
            return Err("the compiler did not keep the variables in order".into());
        }
        let (addresses, initial) = match all.first().zip(all.last()) {
            Some(((_, first), (_, last))) => {
                let addresses = first.start - GAP..last.end + GAP;
                let start = ptr::with_exposed_provenance(addresses.start);
                // SAFETY: the variables are in one section, with a gap at each end.
                let initial = unsafe { slice::from_raw_parts(start, addresses.len()) };
                (addresses, initial.to_vec())
            }
            None => (0..0, Vec::new()),
        };
        Ok(Self {
            all,
            addresses,
            initial,
            constants,
        })
    }

    /// The addresses of those with this storage.
    pub(super) fn stored(&self, storage: Storage) -> impl Iterator<Item = Range<usize>> {
        let wanted = self
            .all
            .iter()
            .filter(move |(global, _)| global.storage == storage);
        wanted.map(|(_, addresses)| addresses.clone())
    }

    /// The last of the model's own variables that starts at or before `address`.
    fn before(&self, address: usize) -> Option<&(&'static Global, Range<usize>)> {
        let earlier = &self.all[..self.all.partition_point(|(_, at)| at.start <= address)];
        (earlier.iter()).rfind(|(global, _)| global.storage != Storage::Declaration)
    }
}

impl Globals for Variables {
    fn addresses(&self) -> Range<usize> {
        self.addresses.clone()
    }

    fn restore(&self) {
        for (_, at) in self
            .all
            .iter()
            .take_while(|(g, _)| g.storage != Storage::Declaration)
        {
            let initial = &self.initial[at.start - self.addresses.start..][..at.len()];
            let variable = ptr::with_exposed_provenance_mut::<u8>(at.start);
            // SAFETY: the variable is writable and of this length, and no C is running.
            unsafe { variable.copy_from_nonoverlapping(initial.as_ptr(), initial.len()) }
        }
    }

    fn holds(&self, address: usize, len: usize, write: bool) -> bool {
        let holds =
            |at: &Range<usize>| at.start <= address && address.saturating_add(len) <= at.end;
        self.before(address).is_some_and(|(_, at)| holds(at))
            || !write && self.constants.iter().any(holds)
    }

    fn symbol(&self, address: usize) -> Option<(&'static Variable, usize)> {
        let &(global, ref at) = self
            .before(address)
            .filter(|_| self.addresses.contains(&address))?;
        Some((&global.variable, address - at.start))
    }

    fn per_cpu(&self) -> Range<usize> {
        let all = self.stored(Storage::PerCpu);
        all.reduce(|first, last| first.start..last.end)
            .unwrap_or_default()
    }
}
