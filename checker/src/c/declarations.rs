//! The model that a C file declares with `<kslots/check.h>`.

use std::ffi::{CStr, c_char, c_int, c_long};
use std::ops::Range;
use std::ptr;
use std::rc::Rc;

use super::build::Library;
use super::hooks::per_cpu;
use super::instrument::Storage;
use super::variables::Variables;
use crate::data::program::{Context, EventKind, Globals as _};
use crate::data::waiver::Waiver;
use crate::kernel::calls;
use crate::rust::model::Model;
use crate::state::thread::Promise;

/// `enum __ks_declaration_kind`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
#[expect(dead_code, reason = "the C constructs these")]
enum Kind {
    Setup,
    Thread,
    Softirq,
    Irq,
    Nmi,
    Migration,
    AllocationFailure,
    Finally,
    Progress,
    Require,
    Cpus,
    Waive,
}

/// `struct __ks_declaration`.
#[repr(C)]
struct Declaration {
    kind: Kind,
    order: c_int,
    name: *const c_char,
    /// The function of the thread or handler that this is about.
    subject: Option<extern "C-unwind" fn()>,
    number: c_long,
    body: Option<extern "C-unwind" fn()>,
}

impl Declaration {
    fn name(&self) -> &'static str {
        // SAFETY: the header's macros put a string literal here, and the library stays loaded.
        unsafe { CStr::from_ptr(self.name) }
            .to_str()
            .unwrap_or("(not UTF-8)")
    }

    fn number(&self) -> Result<usize, String> {
        usize::try_from(self.number)
            .map_err(|_| format!("{} has the negative number {}", self.name(), self.number))
    }

    fn is_about(&self, other: &Self) -> bool {
        self.subject
            .zip(other.body)
            .is_some_and(|(subject, body)| ptr::fn_addr_eq(subject, body))
    }

    /// Its body, under whatever promise of progress is declared for it.
    fn runner(&self, all: &[&Self]) -> impl Fn(&()) + use<> {
        let promise = all
            .iter()
            .find(|other| other.kind == Kind::Progress && other.is_about(self));
        let (promise, body) = (
            promise.map(|p| Promise::new(p.number.try_into().ok())),
            self.body,
        );
        move |()| match (body, promise) {
            (Some(body), Some(promise)) => calls::promising(promise, || body()),
            (Some(body), None) => body(),
            (None, _) => {}
        }
    }
}

/// `waived` has the names of waivers, beside those that the file declares.
pub(super) fn model(
    name: String,
    library: &'static Library,
    waived: &[String],
) -> Result<Model<()>, String> {
    let globals = Rc::new(Variables::new(library)?);
    let read = |variable: Range<usize>| {
        // SAFETY: only the header's macros give a variable this storage, and each is a pointer to
        // a constant declaration.
        unsafe { ptr::with_exposed_provenance::<&'static Declaration>(variable.start).read() }
    };
    let mut all: Vec<_> = globals.stored(Storage::Declaration).map(read).collect();
    all.sort_by_key(|declaration| declaration.order);
    let of_kind = |kind| {
        all.iter()
            .copied()
            .filter(move |declaration| declaration.kind == kind)
    };
    if of_kind(Kind::Thread).next().is_none() {
        return Err(
            "it declares no thread: include <kslots/check.h> and use KS_THREAD(name, cpu)".into(),
        );
    }

    let (per_cpu, setups) = (
        globals.per_cpu(),
        of_kind(Kind::Setup)
            .map(|d| d.runner(&all))
            .collect::<Vec<_>>(),
    );
    let mut model = Model::new(name, move || {
        per_cpu::copy(per_cpu.clone());
        setups.iter().for_each(|setup| setup(&()));
    });
    model.program.globals = Some(globals);
    let waiver = |name: &str| Waiver {
        name: name.into(),
        function: library.functions.get(name).cloned(),
    };
    let declared = of_kind(Kind::Waive).map(Declaration::name);
    let waived = waived.iter().map(String::as_str);
    model.program.waivers = declared.map(waiver).chain(waived.map(waiver)).collect();
    for thread in of_kind(Kind::Thread) {
        model = model.thread(thread.number()?, thread.runner(&all));
        model.program.threads.last_mut().expect("just added").name = thread.name().into();
    }
    for declaration in &all {
        let interrupt = |context| {
            let handler = declaration.runner(&all);
            EventKind::Interrupt(context, Box::new(move |_| handler(&())))
        };
        let (label, effect) = match declaration.kind {
            Kind::Softirq => ("softirq", interrupt(Context::Softirq)),
            Kind::Irq => ("IRQ", interrupt(Context::Irq)),
            Kind::Nmi => ("NMI", interrupt(Context::Nmi)),
            Kind::Migration => ("migration of", EventKind::Migration(declaration.number()?)),
            Kind::AllocationFailure => ("allocation failure of", EventKind::AllocationFailure),
            kind => {
                model = match kind {
                    Kind::Finally => model.finally(declaration.runner(&all)),
                    Kind::Require => model.require(declaration.name()),
                    Kind::Cpus => model.cpus(declaration.number()?),
                    _ => model,
                };
                continue;
            }
        };
        let name = format!("{label} {}", declaration.name());
        let thread = of_kind(Kind::Thread).position(|thread| declaration.is_about(thread));
        let thread = thread.ok_or_else(|| format!("the {name} must name a KS_THREAD"))?;
        model = model.event(&name, effect);
        model.program.events.last_mut().expect("just added").thread = thread;
    }
    Ok(model)
}
