//! The types that C has given to memory on the heap, which name its fields in a failure.

use std::collections::BTreeMap;

use crate::data::shape::{Depth, Shape};

/// The largest structure at each address. Only an execution that will be shown keeps any.
#[derive(Default)]
pub(crate) struct Casts(Option<BTreeMap<usize, &'static Shape>>);

fn size(shape: &Shape) -> usize {
    match *shape {
        Shape::Record { size, .. } => size,
        _ => 0,
    }
}

impl Casts {
    pub(crate) fn keep(&mut self) {
        self.0 = Some(BTreeMap::new());
    }

    pub(super) fn clear(&mut self) {
        self.0.iter_mut().for_each(BTreeMap::clear);
    }

    #[inline]
    pub(crate) fn note(&mut self, address: usize, shape: &'static Shape) {
        if let Some(all) = &mut self.0 {
            let known = all.entry(address).or_insert(shape);
            // One that holds only the other is seen first.
            if size(shape) > size(known) {
                *known = shape;
            }
        }
    }

    /// The way to `address` from the `start` of the `len` bytes that hold it, such as `[2].next`.
    pub(super) fn path(
        &self,
        (start, len): (usize, usize),
        address: usize,
        depth: Depth,
    ) -> String {
        let mut earlier = self.0.iter().flat_map(|all| all.range(start..=address));
        let Some((&base, shape)) =
            earlier.find(|&(base, shape)| shape.has_field_at(address - base))
        else {
            return Shape::Opaque.path(address - start, depth);
        };
        let (offset, size) = (base - start, size(shape));
        let is_element = offset.is_multiple_of(size) && len.is_multiple_of(size) && len > size;
        let is_whole = address == start && depth == Depth::Outermost;
        let object = match is_element && !is_whole && !shape.has_field_at(len) {
            true => format!("[{}]", offset / size),
            false => Shape::Opaque.path(offset, depth),
        };
        object + &shape.path(address - base, depth)
    }
}
