//! Rewrites one function.
//!
//! No block is split and every value keeps its name, so the function's numbering stays valid. All
//! new values are named `%f.N`.

mod bits;
mod calls;
mod control;
mod emit;
mod instructions;

use std::collections::BTreeSet;
use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use super::body::{Body, join_lines};
use super::loops::{self, Register};
use super::syntax::{Signature, rename};
use super::{Linker, Module, Refusal};
use crate::state::annotations::Annotation;

const ATOMIC: [Annotation; 2] = [Annotation::BeginAtomic, Annotation::EndAtomic];
const IGNORED: [Annotation; 2] = [Annotation::BeginIgnored, Annotation::EndIgnored];

const ATOMICS: Refusal =
    Refusal::Unsupported("the compiler's own atomics (__atomic_*, __sync_*, _Atomic)");

/// The values whose union is a label. It is computed only where it is needed.
type Parts = Vec<String>;

struct Rewriter<'a, 'm> {
    module: &'a Module<'m>,
    linker: &'a mut dyn Linker,
    body: &'a Body<'a>,
    /// The function's `DISubprogram`.
    subprogram: &'a str,
    /// The function's own address, and the mailbox's.
    myself: String,
    mailbox: String,
    /// The site of all its steps, if it is a primitive.
    caller: Option<String>,
    /// What begins and ends the annotation that covers each of its accesses.
    annotation: Option<[Annotation; 2]>,
    /// The mark to release on return, if it has locals in the thread's frames.
    mark: Option<String>,
    /// The new `alloca`s, which go first.
    prologue: String,
    /// The text of the block in hand.
    out: String,
    values: usize,
    labels: FxHashMap<&'a str, Parts>,
    /// The values and registers whose label is one part, with fields that fit their own bits.
    with_fields: FxHashSet<&'a str>,
    masks: bits::Masks<'a>,
    /// The label of what each register holds, where that is known without a load.
    held: FxHashMap<&'a str, Parts>,
    /// The word that keeps the label of a register or a `phi`.
    slots: FxHashMap<&'a str, String>,
    /// For each type, where values pass to and from the hooks: a pointer, and its address.
    buffers: FxHashMap<&'a str, (String, String)>,
    /// The address of the word for each block where branches join.
    joins: FxHashMap<usize, String>,
    /// The conditions of the branches that join at the block in hand.
    joined: Parts,
    /// The words of each loop, by its first block.
    turns: FxHashMap<usize, String>,
    live: Vec<BTreeSet<Register<'a>>>,
}

pub(super) fn rewrite<'a>(
    module: &Module<'_>,
    linker: &mut dyn Linker,
    header: &str,
    lines: impl Iterator<Item = &'a str>,
    out: &mut String,
) -> Result<(), Refusal> {
    let signature = Signature::new(header).ok_or_else(|| Refusal::Unreadable(header.into()))?;
    let mut lines = join_lines(lines);
    // A structure that is passed by value gets a copy that the checker can see.
    let copies: Vec<_> = (signature.operands.iter())
        .map(|parameter| format!("%f.copy.{}", &parameter.value[1..]))
        .collect();
    for (parameter, copy) in signature.operands.iter().zip(&copies) {
        if parameter.by_value().is_some() {
            lines
                .iter_mut()
                .for_each(|line| *line = rename(line, parameter.value, copy));
        }
    }
    let body = Body::new(&lines)?;
    let header = header.trim_end_matches(" {");
    let (header, subprogram) = header.rsplit_once(" !dbg ").unwrap_or((header, ""));
    let file = module.metadata.line(subprogram).unwrap_or_default().0;
    let annotation = match header.contains(" section \"shim_no_kcsan\"") {
        true => Some(IGNORED),
        false => linker.marks_accesses(&file).then_some(ATOMIC),
    };
    let mut rewriter = Rewriter {
        module,
        linker,
        body: &body,
        subprogram,
        myself: String::new(),
        mailbox: String::new(),
        caller: None,
        annotation,
        mark: None,
        prologue: String::new(),
        out: String::new(),
        values: 0,
        labels: FxHashMap::default(),
        with_fields: FxHashSet::default(),
        masks: bits::Masks::default(),
        held: FxHashMap::default(),
        slots: FxHashMap::default(),
        buffers: FxHashMap::default(),
        joins: FxHashMap::default(),
        joined: Parts::new(),
        turns: FxHashMap::default(),
        live: loops::live(&body),
    };
    rewriter.enter(&signature, &copies);
    let mut texts = vec![String::new(); body.blocks.len()];
    for &block in &body.graph.order {
        rewriter.block(block)?;
        texts[block] = std::mem::take(&mut rewriter.out);
    }
    texts[0].insert_str(0, &rewriter.prologue);

    // Nothing is inlined, so a definition that was meant only for inlining must be emitted.
    let header = header.replacen("define available_externally ", "define internal ", 1);
    _ = writeln!(out, "{header} {{");
    for (block, text) in body.blocks.iter().zip(texts) {
        if !block.name.is_empty() {
            _ = writeln!(out, "{}:", block.name);
        }
        out.push_str(&text);
    }
    out.push_str("}\n");
    Ok(())
}
