//! What instrumented C calls. [`Hook`] gives each one's arguments.
//!
//! A hook checks the addresses that it is given, tells [`crate::kernel::flow`] what its operands
//! depend on, and calls a primitive.

mod allocation;
mod annotations;
mod atomics;
mod bounds;
mod calls;
mod control;
mod labels;
mod mappings;
pub(super) mod per_cpu;
mod plain;
mod services;
pub(super) mod undefined;

use rustc_hash::FxHashMap;

use super::instrument::{Hook, Linker};
use crate::data::Site;
use crate::data::shape::{Shape, Variable};
use crate::state::labels::Label;

/// A label, as instrumented code holds it.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Tag(u64);

impl Tag {
    const NONE: Self = Self(0);

    #[inline]
    fn label(self) -> Label {
        self.with_fields().whole()
    }

    #[inline]
    fn with_fields(self) -> Label {
        Label(self.0 as u32)
    }
}

impl From<Label> for Tag {
    #[inline]
    fn from(label: Label) -> Self {
        Self(label.0.into())
    }
}

/// Links code to this process. What it allocates lasts for ever, as the library does.
#[derive(Default)]
pub(super) struct Addresses {
    /// Parts of the paths of the files for which `holds_primitives` is true, and `marks_accesses`.
    pub(super) primitives: &'static [&'static str],
    pub(super) marked: &'static [&'static str],
    names: FxHashMap<String, &'static str>,
    sites: FxHashMap<(&'static str, u32), &'static Site>,
}

impl Addresses {
    fn intern(&mut self, name: String) -> &'static str {
        let entry = self.names.entry(name);
        entry.or_insert_with_key(|name| name.clone().leak())
    }
}

impl Linker for Addresses {
    fn hook(&self, hook: Hook) -> usize {
        let function = match hook {
            Hook::Union => labels::union as *const (),
            Hook::Extract => labels::extract as _,
            Hook::Insert => labels::insert as _,
            Hook::Branch => control::branch as _,
            Hook::Join => control::join as _,
            Hook::Turn => control::turn as _,
            Hook::Trap => control::trap as _,
            Hook::Enter => calls::enter as _,
            Hook::Leave => calls::leave as _,
            Hook::Callee => calls::callee as _,
            Hook::Local => calls::local as _,
            Hook::Cast => calls::cast as _,
            Hook::Argument => calls::argument as _,
            Hook::Mark => calls::mark as _,
            Hook::Release => calls::release as _,
            Hook::Read => plain::read as _,
            Hook::Write => plain::write as _,
            Hook::Copy => plain::copy as _,
            Hook::Fill => plain::fill as _,
            Hook::Atomic => atomics::atomic as _,
            Hook::Annotate => annotations::annotate as _,
            Hook::Service => services::service as _,
        };
        function.expose_provenance()
    }

    fn site(&mut self, line: Option<(String, u32)>) -> usize {
        let site = line.map_or(&Site::Unknown, |(file, line)| {
            let file = self.intern(file);
            let entry = self.sites.entry((file, line));
            *entry.or_insert_with(|| Box::leak(Box::new(Site::Line(file, line))))
        });
        std::ptr::from_ref(site).expose_provenance()
    }

    fn holds_primitives(&self, file: &str) -> bool {
        self.primitives.iter().any(|part| file.contains(part))
    }

    fn marks_accesses(&self, file: &str) -> bool {
        self.marked.iter().any(|part| file.contains(part))
    }

    fn variable(&mut self, variable: Variable) -> usize {
        Box::into_raw(Box::new(variable)).expose_provenance()
    }

    fn shape(&self, shape: &'static Shape) -> usize {
        std::ptr::from_ref(shape).expose_provenance()
    }
}
