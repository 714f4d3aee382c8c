//! Allocating strides.

use core::alloc::Layout;

use super::geometry::Geometry;
use super::stride::Header;
use crate::platform::{Block, Platform};
use crate::{Error, MAX_OBJECTS};

/// Strides that meet `Stride`'s (layout), with no object added.
///
/// Each has `annex` spare bytes directly before its objects, which are the caller's.
pub(crate) fn lay_out<P: Platform>(
    capacity: usize,
    cpus: usize,
    annex: usize,
    object: Layout,
) -> Result<(Block<P>, Geometry), Error> {
    Error::check_range("capacity", capacity, 0, MAX_OBJECTS)?;
    let header = Layout::from_size_align(size_of::<Header<P>>() + annex, align_of::<Header<P>>())
        .or(Err(Error::SizeOverflow))?;
    let (geometry, size) =
        Geometry::new(capacity, cpus, header, object).ok_or(Error::SizeOverflow)?;
    let block = Block::new(size, header.align().max(object.align()))?;
    for cpu in 0..cpus {
        // SAFETY: the block is ours, and the geometry puts an aligned header here with room for
        // this many links after it. Zero is a valid link.
        unsafe {
            let start = block
                .start()
                .add(geometry.stride_offset(cpu))
                .cast::<Header<P>>();
            start.write(Header::new(cpu, 0));
            start
                .add(1)
                .cast::<u64>()
                .write_bytes(0, capacity.div_ceil(cpus));
        }
    }
    Ok((block, geometry))
}
