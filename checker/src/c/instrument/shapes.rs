//! The shapes of C's types, from a module's debug metadata.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::debug::Metadata;
use crate::data::shape::{Field, Shape};

/// Shapes last for ever, as the library does.
#[derive(Default)]
pub(super) struct Shapes<'a> {
    /// The node of each structure, by its tag or by the name that a `typedef` gives it.
    named: FxHashMap<String, &'a str>,
    known: RefCell<FxHashMap<&'a str, &'static Shape>>,
}

impl<'a> Shapes<'a> {
    pub(super) fn new(metadata: &Metadata<'a>) -> Self {
        let mut named = FxHashMap::default();
        // A tag comes last, and so wins.
        for tag in [
            "DW_TAG_typedef",
            "DW_TAG_union_type",
            "DW_TAG_structure_type",
        ] {
            let nodes = metadata.containing(tag);
            let defined = nodes.filter(|node| bytes(metadata, node).is_some());
            named.extend(defined.filter_map(|node| Some((metadata.name(node)?, node))));
        }
        Self {
            named,
            known: RefCell::default(),
        }
    }

    /// That of a type of the IR, such as `%struct.node`.
    pub(super) fn of_struct(&self, metadata: &Metadata<'a>, ty: &str) -> Option<&'static Shape> {
        let name = ty.strip_prefix('%')?.split('.').nth(1)?;
        Some(self.of_type(metadata, self.named.get(name)?))
    }

    /// That of a local or a global variable.
    pub(super) fn of_variable(
        &self,
        metadata: &Metadata<'a>,
        node: Option<&str>,
    ) -> &'static Shape {
        let variable = node.map(|node| metadata.field(node, "var").unwrap_or(node));
        let ty = variable.and_then(|variable| metadata.field(variable, "type"));
        ty.map_or(&Shape::Opaque, |ty| self.of_type(metadata, ty))
    }

    fn of_type(&self, metadata: &Metadata<'a>, node: &'a str) -> &'static Shape {
        if let Some(shape) = self.known.borrow().get(node) {
            return shape;
        }
        let shape = self.read(metadata, node).unwrap_or(&Shape::Opaque);
        self.known.borrow_mut().insert(node, shape);
        shape
    }

    fn read(&self, metadata: &Metadata<'a>, node: &'a str) -> Option<&'static Shape> {
        let base = metadata.field(node, "baseType");
        let elements = || metadata.list(metadata.field(node, "elements").unwrap_or_default());
        match metadata.field(node, "tag")? {
            "DW_TAG_pointer_type" | "DW_TAG_enumeration_type" => None,
            "DW_TAG_structure_type" | "DW_TAG_union_type" => {
                let fields = elements().into_iter();
                Some(Box::leak(Box::new(Shape::Record {
                    size: bytes(metadata, node)?,
                    fields: fields.filter_map(|one| self.field(metadata, one)).collect(),
                })))
            }
            "DW_TAG_array_type" => {
                let (mut element, mut stride) =
                    (self.of_type(metadata, base?), bytes(metadata, base?)?);
                for range in elements().into_iter().rev() {
                    element = Box::leak(Box::new(Shape::Array { stride, element }));
                    stride *= number(metadata, range, "count").unwrap_or(1).max(1);
                }
                Some(element)
            }
            // The kernel's `atomic_t`, `spinlock_t` and their like are not to be looked into.
            _ => match self.of_type(metadata, base?) {
                Shape::Record { fields, .. }
                    if fields.len() == 1
                        && metadata.name(node).is_some_and(|n| n.ends_with("_t")) =>
                {
                    None
                }
                shape => Some(shape),
            },
        }
    }

    fn field(&self, metadata: &Metadata<'a>, member: &'a str) -> Option<Field> {
        let bits = |key| number(metadata, member, key).unwrap_or(0);
        let offset = bits("offset") / 8;
        Some(Field {
            name: metadata.name(member).unwrap_or_default(),
            offset,
            size: (bits("offset") + bits("size")).div_ceil(8) - offset,
            shape: self.of_type(metadata, metadata.field(member, "baseType")?),
        })
    }
}

fn number(metadata: &Metadata<'_>, node: &str, key: &str) -> Option<usize> {
    metadata.field(node, key)?.parse().ok()
}

/// A type's size, unless that is 0 or unknown.
fn bytes(metadata: &Metadata<'_>, node: &str) -> Option<usize> {
    match number(metadata, node, "size") {
        Some(bits) => Some(bits / 8).filter(|&bytes| bytes > 0),
        None => bytes(metadata, metadata.field(node, "baseType")?),
    }
}
