//! Plain accesses.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use super::{calls, context, flow, limits, liveness};
use crate::data::{Action, NULL_PAGE, Piece, Place, Seen, Site, Step, Transfer, freeze};
use crate::state::survey::Survey;
use crate::state::{Execution, engine, is_on, when_on, with};

/// Checks an access and offers its point. True if the engine must see it.
fn begin(address: usize, len: usize, write: bool, site: Site) -> bool {
    if len == 0 || !is_on() {
        return false;
    }
    limits::count_work(site, 0);
    liveness::check(address, len, site);
    let Some(distinct) = with(|x| {
        (x.is_racing() && x.tracks(address)).then(|| {
            x.note_seen();
            let parts = Survey::split(address, len);
            parts.fold(false, |any, (at, len)| {
                any | x.survey(at, len, write, false).distinct
            })
        })
    }) else {
        return false;
    };
    context::point(distinct, false);
    if distinct {
        context::admit_callbacks();
        calls::first_step();
        liveness::check(address, len, site);
        let action = if write {
            Action::Write(len)
        } else {
            Action::Read(len)
        };
        with(|x| x.record(Step::at(action, site, address)));
    }
    distinct
}

/// Hands each contended piece of an access to the engine.
pub(super) fn hand_over(address: usize, len: usize, mut transfer: Transfer<'_>, site: Site) {
    let (engine, write) = (engine(), transfer.writes());
    let data = with(|x| x.thread().deps.data);
    for (at, part) in Survey::split(address, len) {
        let pieces = with(|x| {
            x.survey(at, part, write, false)
                .contended
                .then(|| x.survey.pieces(at, part))
        });
        for piece in pieces.into_iter().flatten() {
            let offset = piece.address - address;
            let bits = 8 * offset..8 * (offset + piece.len);
            // The engine would carry a piece's dependency to each of its bit-fields. The shadow
            // carries them one by one.
            let own = Some(flow::extract(data, bits.clone(), 0)).filter(|own| !own.has_fields());
            with(|x| x.thread().deps.data = own.unwrap_or_default());
            if let Some(event) = engine.plain(piece, transfer.part(offset, piece.len), site) {
                with(|x| x.note_part_read(event, bits, 8 * len));
            }
        }
    }
}

/// Announces an access that the code under test is about to make by itself.
pub(crate) fn announce(address: usize, len: usize, write: bool, site: Site) {
    if begin(address, len, write, site) {
        let transfer = if write {
            Transfer::AnnouncedWrite
        } else {
            Transfer::AnnouncedRead
        };
        hand_over(address, len, transfer, site);
    }
}

/// The same for one byte, with no row of the trace and no point for interrupts.
pub(crate) fn announce_quietly(address: usize, write: bool, site: Site) {
    if is_on() {
        liveness::check(address, 1, site);
        let transfer = match write {
            true => Transfer::AnnouncedWrite,
            false => Transfer::AnnouncedRead,
        };
        with(|x| x.is_racing()).then(|| hand_over(address, 1, transfer, site));
    }
}

/// Reads `bytes.len()` bytes.
///
/// # Safety
///
/// As for `Place::new`, during the call; and `bytes` does not overlap them.
pub(crate) unsafe fn read(address: usize, bytes: &mut [u8], site: Site) {
    let (buffer, len) = (bytes.as_mut_ptr(), bytes.len());
    let shown = begin(address, len, false, site);
    if len > 0 && address >= NULL_PAGE {
        // SAFETY: outside the null page the source is valid, and it is apart from the buffer.
        unsafe { buffer.copy_from_nonoverlapping(ptr::with_exposed_provenance(address), len) };
        freeze(buffer);
    }
    if shown {
        hand_over(address, len, Transfer::Read(&mut *bytes), site);
        with(|x| watch(x, address, bytes));
    }
}

/// Notes a read that a loop may be waiting on. One that is not of a whole location makes its turn
/// count as a busy one.
fn watch(x: &mut Execution, address: usize, bytes: &[u8]) {
    let (size, mut value) = (bytes.len(), [0; 8]);
    let is_integer = matches!(size, 1 | 2 | 4 | 8) && address.is_multiple_of(size);
    let is_whole = |piece: Piece| (piece.location, piece.size) == (address, size);
    if !is_integer || !x.survey.pieces(address, size).all(is_whole) {
        return x.thread().turns.effect();
    }
    value[..size].copy_from_slice(bytes);
    x.thread().turns.read_plainly(Seen {
        // SAFETY: the engine sees only tracked memory, which outlives the execution.
        place: unsafe { Place::new(address, size) },
        value: u64::from_le_bytes(value),
        operand: 0,
    });
}

/// Writes `bytes`.
///
/// # Safety
///
/// As for `read`.
pub(crate) unsafe fn write(address: usize, bytes: &[u8], site: Site) {
    let shown = begin(address, bytes.len(), true, site);
    if shown {
        hand_over(address, bytes.len(), Transfer::Write(bytes), site);
    }
    if bytes.is_empty() || address < NULL_PAGE {
        return;
    }
    let target = ptr::with_exposed_provenance_mut::<u8>(address);
    when_on(|x| {
        if shown || !x.arena.frame_area(x.current).contains(&address) {
            x.thread().turns.effect();
        // SAFETY: the bytes are valid, and a local is filled when it is made.
        } else if unsafe { slice::from_raw_parts(target, bytes.len()) } != bytes {
            x.thread().changes_local(address);
        }
    });
    // SAFETY: outside the null page the target is valid, and it is apart from `bytes`.
    unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
}

/// A value's bytes, with arbitrary ones for its padding.
pub(crate) fn bytes_of<T>(value: &mut MaybeUninit<T>) -> &mut [u8] {
    let start = value.as_mut_ptr().cast::<u8>();
    freeze(start);
    // SAFETY: the bytes are borrowed exclusively, and `freeze` has initialized them.
    unsafe { slice::from_raw_parts_mut(start, size_of::<T>()) }
}
