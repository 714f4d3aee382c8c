//! Rewrites the text of unoptimized LLVM IR, so that the code tells the checker what it does.
//!
//! Each value gets a *label*, which names the loads that it depends on. Memory is reached only
//! through [`Hook`]s, which are also told of branches, loops and calls. This module is a function
//! from text to text: it knows the hooks' arguments, and nothing of what they do.

mod body;
mod debug;
mod function;
mod globals;
mod graph;
mod link;
mod loops;
mod shapes;
mod syntax;

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};

use self::debug::Metadata;
pub(super) use self::globals::{GAP, Global, Storage, TABLE};
pub(super) use self::link::Unit;
use self::shapes::Shapes;
use self::syntax::{Pointers, Signature};
use crate::data::shape::{Shape, Variable};

/// What instrumented code calls. Arguments and results are 64-bit integers, unless the shim's
/// prototype says otherwise. A `join` is the address of a word that is 0 when its function begins.
#[derive(Clone, Copy, Debug)]
pub(super) enum Hook {
    /// `(label, label) -> label`
    Union,
    /// `(label, first bit, number of bits, the bit that they move to) -> label`
    Extract,
    /// `(label of a word, its width, label of a field, first bit, number of bits) -> label`
    Insert,
    /// `(site, function, number of parameters) -> mailbox`
    Enter,
    /// `(site, function, label of the result)`
    Leave,
    /// `(site, address)`, before a call through a pointer.
    Callee,
    /// `(site, variable, size, alignment) -> address`, good until an earlier mark is released.
    Local,
    /// `(address, shape)`, as the code takes a field of the structure there.
    Cast,
    /// `(site, address)`, for each pointer that a library function is given.
    Argument,
    /// `() -> mark`, before a function's locals, or an array of variable length.
    Mark,
    /// `(site, mark)`, at the end of their scope.
    Release,
    /// `(site, address, size, buffer, label of the address) -> label`
    Read,
    /// `(site, address, size, buffer, label of the address, label of the data)`
    Write,
    /// `(site, to, from, size, label of to, label of from, label of size)`
    Copy,
    /// `(site, to, byte, size, label of to, label of byte, label of size)`
    Fill,
    /// `(label of the condition, join, reach)`
    Branch,
    /// `(join) -> label of the conditions that join here`
    Join,
    /// `(site, turn, whether a register has changed)`, as each turn of a loop begins. `turn` is the
    /// address of two words, of which the first is 0 on entering the loop.
    Turn,
    /// `(site, trap, whether it happens)`, before an instruction that could end the process.
    Trap,
    /// `shim_atomic()`: the site, its arguments, then the labels of the 64-bit ones. The label of
    /// the result is left in the mailbox.
    Atomic,
    /// `shim_service()`, likewise.
    Service,
    /// `shim_annotate()`, with just its own arguments.
    Annotate,
}

/// How long the condition of a branch matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub(super) enum Reach {
    /// Until it joins.
    Join,
    /// For the rest of the thread: it ends a loop that has a call in it.
    Thread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub(super) enum Trap {
    DivisionByZero,
    DivisionOverflow,
    Unreachable,
    Abort,
    Exit,
}

/// The words through which labels cross a call. No hook runs between a write here and its read.
pub(super) mod mailbox {
    /// The function that the arguments are meant for, or [`DIRECT`]. Rust never sets it.
    pub(crate) const CALLEE: usize = 0;
    /// The function that the result is from.
    pub(crate) const RETURNER: usize = 1;
    pub(crate) const RESULT: usize = 2;
    /// The site of the call, for a function in a file of primitives.
    pub(crate) const SITE: usize = 3;
    pub(crate) const ARGUMENTS: usize = 4;
    /// C promises 127 parameters. Any after that have no label.
    pub(crate) const MAX_ARGUMENTS: usize = 127;
    /// Stands for whichever function is entered next.
    pub(crate) const DIRECT: usize = 1;
}

/// Gives the addresses that instrumented code has as constants.
pub(super) trait Linker {
    fn hook(&self, hook: Hook) -> usize;
    fn site(&mut self, line: Option<(String, u32)>) -> usize;
    /// Whether the steps of this file's functions have their caller's site.
    fn holds_primitives(&self, file: &str) -> bool;
    /// Whether the plain accesses of this file's functions count as marked.
    fn marks_accesses(&self, file: &str) -> bool;
    fn variable(&mut self, variable: Variable) -> usize;
    fn shape(&self, shape: &'static Shape) -> usize;
}

/// Why a module cannot be instrumented.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    /// It uses this, which the checker could not see through.
    Unsupported(&'static str),
    /// This line is not IR as we know it.
    Unreadable(String),
}

/// The file and the lines of each function, by its name.
pub(super) type Functions = FxHashMap<String, (String, RangeInclusive<u32>)>;

pub(super) struct Instrumented {
    /// IR with no debug metadata.
    pub(super) text: String,
    pub(super) globals: Vec<Global>,
    pub(super) functions: Functions,
}

/// What the rewriting of each function needs to know of the rest.
struct Module<'a> {
    pointers: Pointers,
    metadata: Metadata<'a>,
    shapes: Shapes<'a>,
    defined: FxHashSet<&'a str>,
}

impl<'a> Module<'a> {
    fn new(ir: &'a str) -> Self {
        let mut module = Self {
            pointers: Pointers::Typed,
            metadata: Metadata::default(),
            shapes: Shapes::default(),
            defined: FxHashSet::default(),
        };
        for line in ir.lines() {
            if line.starts_with('!') {
                module.metadata.add(line);
            } else if line.starts_with("define ") {
                let signature = Signature::new(line);
                module
                    .defined
                    .extend(signature.map(|signature| signature.callee));
            } else if line.starts_with("@shim_pointer = ") && line.contains(" ptr ") {
                module.pointers = Pointers::Opaque;
            }
        }
        module.shapes = Shapes::new(&module.metadata);
        module
    }
}

/// Instruments what clang makes of a file that includes the shim.
pub(super) fn instrument(ir: &str, linker: &mut dyn Linker) -> Result<Instrumented, Refusal> {
    let module = Module::new(ir);
    let (mut text, mut functions) = (String::new(), String::new());
    let mut extents = Functions::default();
    let mut layout = globals::Layout::default();
    let is_thread_local = |word: &&str| word.starts_with("thread_local");
    let mut lines = ir.lines();
    while let Some(line) = lines.next() {
        if line.starts_with("define ") {
            let body = lines.clone().take_while(|&line| line != "}");
            extents.extend(module.metadata.extent(line, body));
            let body = lines.by_ref().take_while(|&line| line != "}");
            function::rewrite(&module, linker, line, body, &mut functions)?;
        } else if line.starts_with("module asm") {
            return Err(Refusal::Unsupported("`asm`"));
        } else if line.starts_with("@llvm.global_ctors") || line.starts_with("@llvm.global_dtors") {
            return Err(Refusal::Unsupported("constructors and destructors"));
        } else if line.starts_with('@') && syntax::words(line).iter().any(is_thread_local) {
            return Err(Refusal::Unsupported("thread-local variables"));
        } else if line.starts_with('@') {
            text.extend(layout.take(line).into_iter().flat_map(|line| [line, "\n"]));
        } else if let Some(rest) = line.strip_prefix("declare !dbg ") {
            text.extend(["declare ", rest.split_once(' ').unwrap_or_default().1, "\n"]);
        } else if !line.starts_with(['!', ';']) {
            text.extend([line, "\n"]);
        }
    }
    let globals = layout.write(module.pointers, &mut text, |node| {
        module.shapes.of_variable(&module.metadata, node)
    });
    text += &functions;
    Ok(Instrumented {
        text,
        globals,
        functions: extents,
    })
}
