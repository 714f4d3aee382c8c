//! The layout of C's types, as far as it gives an address a name.

use std::fmt::Write;

#[derive(Debug)]
pub(crate) enum Shape {
    /// Its parts, if it has any, are not worth naming.
    Opaque,
    Array {
        stride: usize,
        element: &'static Shape,
    },
    Record {
        size: usize,
        fields: Vec<Field>,
    },
}

#[derive(Debug)]
pub(crate) struct Field {
    /// Empty for an anonymous structure or union.
    pub(crate) name: String,
    pub(crate) offset: usize,
    /// 0 for a flexible array.
    pub(crate) size: usize,
    pub(crate) shape: &'static Shape,
}

#[derive(Debug)]
pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) shape: &'static Shape,
}

/// What an address stands for, where an object and its first field share it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Outermost,
    Innermost,
}

impl Shape {
    fn field_at(&self, offset: usize) -> Option<&Field> {
        let Self::Record { fields, .. } = self else {
            return None;
        };
        let holds = |field: &&Field| offset.wrapping_sub(field.offset) < field.size;
        let is_flexible = |field: &&Field| {
            matches!(field.shape, Self::Array { .. }) && field.size == 0 && offset >= field.offset
        };
        (fields.iter().find(holds)).or_else(|| fields.last().filter(is_flexible))
    }

    pub(crate) fn has_field_at(&self, offset: usize) -> bool {
        self.field_at(offset).is_some()
    }

    /// The way to the byte at `offset`, such as `.slots[2].next`. What is left over comes as `+4`.
    pub(crate) fn path(&self, mut offset: usize, depth: Depth) -> String {
        let (mut shape, mut path) = (self, String::new());
        while offset > 0 || depth == Depth::Innermost {
            if let &Self::Array { stride, element } = shape {
                _ = write!(path, "[{}]", offset / stride);
                (shape, offset) = (element, offset % stride);
            } else if let Some(field) = shape.field_at(offset) {
                if !field.name.is_empty() {
                    _ = write!(path, ".{}", field.name);
                }
                (shape, offset) = (field.shape, offset - field.offset);
            } else {
                break;
            }
        }
        if offset > 0 {
            _ = write!(path, "+{offset}");
        }
        path
    }
}

impl Variable {
    pub(crate) fn name_at(&self, offset: usize, depth: Depth) -> String {
        self.name.clone() + &self.shape.path(offset, depth)
    }
}
