//! Rewrites one function.
//!
//! No block is split and every value keeps its name, so the function's numbering stays valid. All
//! new values are named `%f.N`.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};

use rustc_hash::FxHashMap;

use super::body::{Body, join_lines};
use super::loops::{self, Register};
use super::syntax::{Instruction, Operand, Signature, alignment, fields, names, rename};
use super::{Hook, Linker, Module, Reach, Refusal, Trap, mailbox, syntax};
use crate::data::shape::Variable;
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

/// Writing instructions.
impl<'a> Rewriter<'a, '_> {
    fn emit(&mut self, instruction: impl Display) {
        _ = writeln!(self.out, "  {instruction}");
    }

    fn fresh(&mut self) -> String {
        self.values += 1;
        format!("%f.{}", self.values)
    }

    fn compute(&mut self, instruction: impl Display) -> String {
        let name = self.fresh();
        self.emit(format_args!("{name} = {instruction}"));
        name
    }

    fn compute_first(&mut self, instruction: impl Display) -> String {
        let name = self.fresh();
        _ = writeln!(self.prologue, "  {name} = {instruction}");
        name
    }

    /// A call of `hook`. One that returns nothing leaves garbage, which is not used.
    fn call_text(&self, hook: Hook, arguments: &[(&str, &str)]) -> String {
        let types: Vec<_> = arguments.iter().map(|&(ty, _)| ty).collect();
        let arguments: Vec<_> = arguments
            .iter()
            .map(|(ty, v)| format!("{ty} {v}"))
            .collect();
        let pointer = self
            .module
            .pointers
            .to(&format!("i64 ({})", types.join(", ")));
        let (address, arguments) = (self.linker.hook(hook), arguments.join(", "));
        format!("call i64 inttoptr (i64 {address} to {pointer})({arguments})")
    }

    fn call(&mut self, hook: Hook, arguments: &[&str]) -> String {
        let arguments: Vec<_> = arguments.iter().map(|&value| ("i64", value)).collect();
        self.compute(self.call_text(hook, &arguments))
    }

    /// A pointer or an integer, as an `i64`.
    fn word(&mut self, Operand { ty, value, .. }: Operand<'_>) -> String {
        match ty {
            "i64" => value.into(),
            "i8" | "i32" => self.compute(format_args!("zext {ty} {value} to i64")),
            _ => self.compute(format_args!("ptrtoint {ty} {value} to i64")),
        }
    }

    fn address_of(&mut self, function: &Signature<'_>) -> String {
        let pointer = self.module.pointers.to(&function.function_type());
        self.compute(format_args!(
            "ptrtoint {pointer} {} to i64",
            function.callee
        ))
    }

    fn load(&mut self, slot: &str) -> String {
        let pointer = self.module.pointers.to("i64");
        self.compute(format_args!("load i64, {pointer} {slot}"))
    }

    fn store(&mut self, value: impl Display, slot: &str) {
        let pointer = self.module.pointers.to("i64");
        self.emit(format_args!("store i64 {value}, {pointer} {slot}"));
    }

    fn new_slot(&mut self) -> String {
        let (slot, pointer) = (
            self.compute_first("alloca i64"),
            self.module.pointers.to("i64"),
        );
        _ = writeln!(self.prologue, "  store i64 0, {pointer} {slot}");
        slot
    }

    fn new_join(&mut self) -> String {
        let (slot, pointer) = (self.new_slot(), self.module.pointers.to("i64"));
        self.compute_first(format_args!("ptrtoint {pointer} {slot} to i64"))
    }

    fn slot(&mut self, name: &'a str) -> String {
        if !self.slots.contains_key(name) {
            let slot = self.new_slot();
            self.slots.insert(name, slot);
        }
        self.slots[name].clone()
    }

    fn buffer(&mut self, ty: &'a str) -> (String, String) {
        if !self.buffers.contains_key(ty) {
            let pointer = self.module.pointers.to(ty);
            let buffer = self.compute_first(format_args!("alloca {ty}, align 16"));
            let address = self.compute_first(format_args!("ptrtoint {pointer} {buffer} to i64"));
            self.buffers.insert(ty, (buffer, address));
        }
        self.buffers[ty].clone()
    }

    fn mail(&mut self, index: usize) -> String {
        let (pointer, mailbox) = (self.module.pointers.to("i64"), self.mailbox.clone());
        self.compute(format_args!(
            "getelementptr i64, {pointer} {mailbox}, i64 {index}"
        ))
    }

    fn read_mail(&mut self, index: usize) -> String {
        let slot = self.mail(index);
        self.load(&slot)
    }

    fn write_mail(&mut self, index: usize, value: impl Display) {
        let slot = self.mail(index);
        self.store(value, &slot);
    }

    fn line(&self, node: Option<&str>) -> Option<(String, u32)> {
        let metadata = &self.module.metadata;
        node.and_then(|node| metadata.line(node))
            .or_else(|| metadata.line(self.subprogram))
    }

    fn site(&mut self, location: Option<&str>) -> String {
        let line = self.line(location);
        (self.caller.clone()).unwrap_or_else(|| self.linker.site(line).to_string())
    }

    /// The parts of the labels of all the values in `text`.
    fn parts(&self, text: &str) -> Parts {
        let known = names(text).filter_map(|name| self.labels.get(name));
        let mut parts: Parts = known.flatten().cloned().collect();
        parts.sort_unstable();
        parts.dedup();
        parts
    }

    fn label(&mut self, text: &str) -> String {
        let parts = self.parts(text).into_iter();
        let union = parts.reduce(|a, b| self.call(Hook::Union, &[&a, &b]));
        union.unwrap_or_else(|| "0".into())
    }
}

/// Entries, branches and returns.
impl<'a> Rewriter<'a, '_> {
    fn enter(&mut self, signature: &Signature<'a>, copies: &'a [String]) {
        let pointer = self.module.pointers.to("i64");
        for (number, block) in self.body.blocks.iter().enumerate() {
            let join = self.body.graph.joins[number];
            if block.condition().is_some() && !self.joins.contains_key(&join) {
                let address = self.new_join();
                self.joins.insert(join, address);
            }
        }
        let parameters = signature.operands.iter().filter(|p| p.ty != "...");
        let parameters: Vec<_> = parameters.take(mailbox::MAX_ARGUMENTS).collect();
        let (site, myself) = (self.site(None), self.address_of(signature));
        let mailbox = self.call(
            Hook::Enter,
            &[&site, &myself, &parameters.len().to_string()],
        );
        self.mailbox = self.compute(format_args!("inttoptr i64 {mailbox} to {pointer}"));
        self.myself = myself;
        if (self.line(None)).is_some_and(|(file, _)| self.linker.holds_primitives(&file)) {
            let caller = self.read_mail(mailbox::SITE);
            let is_known = self.compute(format_args!("icmp ne i64 {caller}, 0"));
            let choice = format_args!("select i1 {is_known}, i64 {caller}, i64 {site}");
            self.caller = Some(self.compute(choice));
        }
        for (index, parameter) in parameters.iter().enumerate() {
            let label = self.read_mail(mailbox::ARGUMENTS + index);
            self.labels.insert(parameter.value, vec![label]);
        }
        let mut instructions = self
            .body
            .blocks
            .iter()
            .flat_map(|block| &block.instructions);
        if instructions.any(|i| i.opcode == "alloca" && !self.body.registers.contains_key(i.result))
            || signature.operands.iter().any(|p| p.by_value().is_some())
        {
            self.mark = Some(self.call(Hook::Mark, &[]));
        }
        for (&parameter, copy) in signature.operands.iter().zip(copies) {
            if let Some(ty) = parameter.by_value() {
                let size = self.module.pointers.size_of(ty);
                let to = self.local(copy, ty, &size, alignment(parameter.text));
                let (from, label) = (self.word(parameter), self.label(parameter.value));
                self.call(Hook::Write, &[&site, &to, &size, &from, "0", &label]);
            }
        }
    }

    fn join(&mut self, block: usize) -> Parts {
        let word = self.joins.get(&block).cloned();
        Parts::from_iter(word.map(|word| self.call(Hook::Join, &[&word])))
    }

    fn block(&mut self, number: usize) -> Result<(), Refusal> {
        let body = self.body;
        let instructions = &body.blocks[number].instructions;
        let (last, rest) = instructions
            .split_last()
            .expect("`Body` found a terminator");
        let (phis, rest) = rest.split_at(rest.iter().take_while(|i| i.opcode == "phi").count());
        phis.iter().for_each(|phi| self.emit(phi.text));
        self.joined = self.join(number);
        for phi in phis {
            let slot = self.slot(phi.result);
            let mut parts = vec![self.load(&slot)];
            if phi.rest.starts_with("i1 ") {
                parts.extend(self.joined.clone());
            }
            self.labels.insert(phi.result, parts);
        }
        if body.graph.heads[number] {
            self.begin_turn(number, !phis.is_empty());
        }
        self.held.retain(|name, _| !body.registers[name]);
        for instruction in rest {
            let parts = self.instruction(instruction)?;
            self.labels.insert(instruction.result, parts);
        }
        self.leave_block(number, last)
    }

    /// The two words of the loop that begins at `head`.
    fn turn(&mut self, head: usize) -> String {
        if !self.turns.contains_key(&head) {
            let words = self.compute_first("alloca i64, i32 2");
            let pointer = self.module.pointers.to("i64");
            let second =
                self.compute_first(format_args!("getelementptr i64, {pointer} {words}, i64 1"));
            for word in [&words, &second] {
                _ = writeln!(self.prologue, "  store i64 0, {pointer} {word}");
            }
            self.turns.insert(head, words);
        }
        self.turns[&head].clone()
    }

    fn begin_turn(&mut self, head: usize, has_phi: bool) {
        let mut has_moved = has_phi.to_string();
        for (name, ty) in std::mem::take(&mut self.live[head]) {
            if !(ty.starts_with('i') || ty.ends_with('*') || ty == "ptr") {
                has_moved = "true".into();
                continue;
            }
            let pointer = self.module.pointers.to(ty);
            let copy = self.compute_first(format_args!("alloca {ty}"));
            let now = self.compute(format_args!("load {ty}, {pointer} {name}"));
            let before = self.compute(format_args!("load {ty}, {pointer} {copy}"));
            self.emit(format_args!("store {ty} {now}, {pointer} {copy}"));
            let differs = self.compute(format_args!("icmp ne {ty} {now}, {before}"));
            has_moved = self.compute(format_args!("or i1 {has_moved}, {differs}"));
        }
        let has_moved = self.compute(format_args!("zext i1 {has_moved} to i64"));
        let (turn, pointer) = (self.turn(head), self.module.pointers.to("i64"));
        let turn = self.compute(format_args!("ptrtoint {pointer} {turn} to i64"));
        let mut instructions = self.body.blocks[head].instructions.iter();
        let site = self.site(instructions.find_map(|instruction| instruction.location));
        self.call(Hook::Turn, &[&site, &turn, &has_moved]);
    }

    fn leave_block(&mut self, number: usize, last: &Instruction<'a>) -> Result<(), Refusal> {
        let body = self.body;
        for target in last.targets() {
            let instructions = body.blocks[body.number(target)].instructions.iter();
            for phi in instructions.take_while(|i| i.opcode == "phi") {
                let incoming = fields(phi.rest).into_iter().find_map(|field| {
                    let pair = *syntax::words(field).last()?;
                    let (value, from) = pair.strip_suffix(" ]")?.rsplit_once(", ")?;
                    (body.number(from) == number).then_some(value)
                });
                let incoming = incoming.ok_or_else(|| Refusal::Unreadable(phi.text.into()))?;
                let (label, slot) = (self.label(incoming), self.slot(phi.result));
                self.store(label, &slot);
            }
        }
        for &next in &body.graph.successors[number] {
            if body.graph.enters(number, next) {
                let turn = self.turn(next);
                self.store(0, &turn);
            }
        }
        if let Some(condition) = body.blocks[number].condition() {
            let (label, reach) = (self.label(condition), body.reach(number) as u64);
            let join = self.joins[&body.graph.joins[number]].clone();
            self.call(Hook::Branch, &[&label, &join, &reach.to_string()]);
        }
        match last.opcode {
            "ret" => {
                self.join(body.blocks.len());
                let (label, myself) = (self.label(last.rest), self.myself.clone());
                let site = self.site(last.location);
                if let Some(mark) = self.mark.clone() {
                    self.call(Hook::Release, &[&site, &mark]);
                }
                self.call(Hook::Leave, &[&site, &myself, &label]);
            }
            "unreachable" => self.trap(last, Trap::Unreachable, "true"),
            "br" | "switch" | "indirectbr" => {}
            "callbr" => return Err(Refusal::Unsupported("`asm`")),
            _ => return Err(Refusal::Unreadable(last.text.into())),
        }
        self.emit(last.text);
        Ok(())
    }
}

/// The other instructions. Each method returns the label of the result.
impl<'a> Rewriter<'a, '_> {
    fn instruction(&mut self, instruction: &Instruction<'a>) -> Result<Parts, Refusal> {
        let unreadable = || Refusal::Unreadable(instruction.text.into());
        Ok(match instruction.opcode {
            "atomicrmw" | "cmpxchg" | "fence" => return Err(ATOMICS),
            "load" | "store" if instruction.rest.starts_with("atomic ") => return Err(ATOMICS),
            "load" | "store" => {
                let (ty, address) = instruction.access().ok_or_else(unreadable)?;
                match self.body.registers.get(address.value) {
                    Some(&varies) => self.register(instruction, ty, address.value, varies),
                    None => {
                        self.annotated(instruction, |this| this.memory(instruction, ty, address))
                    }
                }
            }
            "alloca" if !self.body.registers.contains_key(instruction.result) => {
                self.alloca(instruction)
            }
            "select" => match fields(instruction.rest)[..] {
                [condition, yes, no] if syntax::words(condition).contains(&"i1") => {
                    self.emit(instruction.text);
                    let (yes, no) = (self.label(yes), self.label(no));
                    let which = syntax::trailing_value(condition);
                    vec![self.compute(format_args!("select i1 {which}, i64 {yes}, i64 {no}"))]
                }
                _ => self.pure(instruction),
            },
            "getelementptr" => {
                self.note_cast(instruction);
                self.pure(instruction)
            }
            "udiv" | "urem" | "sdiv" | "srem" => {
                self.check_division(instruction).ok_or_else(unreadable)?;
                self.pure(instruction)
            }
            "call" => {
                let call = Signature::new(instruction.text).ok_or_else(unreadable)?;
                self.any_call(instruction, &call)?
            }
            _ => self.pure(instruction),
        })
    }

    fn pure(&mut self, instruction: &Instruction<'a>) -> Parts {
        self.emit(instruction.text);
        self.parts(instruction.rest)
    }

    fn note_cast(&mut self, element: &Instruction<'a>) {
        let Module {
            shapes, metadata, ..
        } = self.module;
        if let [ty, base, _, _] = fields(element.rest)[..]
            && let Some(shape) = shapes.of_struct(metadata, syntax::trailing_value(ty))
        {
            let (base, shape) = (self.word(Operand::new(base)), self.linker.shape(shape));
            self.call(Hook::Cast, &[&base, &shape.to_string()]);
        }
    }

    /// The checker does not see what such a function does with its pointers.
    fn library_call(&mut self, at: &Instruction<'a>, call: &Signature<'a>) -> Parts {
        let is_pointer = |operand: &&Operand<'_>| operand.ty == "ptr" || operand.ty.ends_with('*');
        if !call.function_type().contains("...") {
            for &operand in call.operands.iter().filter(is_pointer) {
                let (site, address) = (self.site(at.location), self.word(operand));
                self.call(Hook::Argument, &[&site, &address]);
            }
        }
        self.pure(at)
    }

    /// `happens` is an `i1`.
    fn trap(&mut self, at: &Instruction<'a>, trap: Trap, happens: &str) {
        let happens = self.compute(format_args!("zext i1 {happens} to i64"));
        let site = self.site(at.location);
        self.call(Hook::Trap, &[&site, &(trap as u64).to_string(), &happens]);
    }

    fn check_division(&mut self, division: &Instruction<'a>) -> Option<()> {
        let operands = fields(division.rest.trim_start_matches("exact "));
        let (Operand { ty, value, .. }, divisor) = (Operand::new(operands[0]), operands.get(1)?);
        // Vectors are not checked.
        let bits = ty
            .strip_prefix('i')
            .and_then(|bits| bits.parse::<u32>().ok());
        let Some(bits) = bits.filter(|_| !divisor.parse::<i128>().is_ok_and(|by| by > 0)) else {
            return Some(());
        };
        let by_zero = self.compute(format_args!("icmp eq {ty} {divisor}, 0"));
        self.trap(division, Trap::DivisionByZero, &by_zero);
        if division.opcode.starts_with('s') {
            let least = self.compute(format_args!("shl {ty} 1, {}", bits - 1));
            let is_least = self.compute(format_args!("icmp eq {ty} {value}, {least}"));
            let negates = self.compute(format_args!("icmp eq {ty} {divisor}, -1"));
            let overflows = self.compute(format_args!("and i1 {is_least}, {negates}"));
            self.trap(division, Trap::DivisionOverflow, &overflows);
        }
        Some(())
    }

    /// Defines `name` as a pointer to a new variable in the thread's frames. Returns its address.
    fn local(&mut self, name: &str, ty: &str, size: &str, align: &str) -> String {
        let node = self.body.variables.get(name).copied();
        let called = node.and_then(|node| self.module.metadata.name(node));
        let variable = Variable {
            name: called.unwrap_or_else(|| "temporary".into()),
            shape: self.module.shapes.of_variable(&self.module.metadata, node),
        };
        let variable = self.linker.variable(variable).to_string();
        let site = self.linker.site(self.line(node)).to_string();
        let address = self.call(Hook::Local, &[&site, &variable, size, align]);
        let pointer = self.module.pointers.to(ty);
        self.emit(format_args!("{name} = inttoptr i64 {address} to {pointer}"));
        address
    }

    fn alloca(&mut self, instruction: &Instruction<'a>) -> Parts {
        let fields = fields(instruction.rest);
        let mut size = self.module.pointers.size_of(fields[0]);
        if let Some(count) = fields.get(1).filter(|field| !field.starts_with("align ")) {
            let count = self.word(Operand::new(count));
            size = self.compute(format_args!("mul i64 {count}, {size}"));
        }
        self.local(
            instruction.result,
            fields[0],
            &size,
            alignment(instruction.rest),
        );
        Parts::new()
    }

    fn register(
        &mut self,
        access: &Instruction<'a>,
        ty: &str,
        name: &'a str,
        varies: bool,
    ) -> Parts {
        self.emit(access.text);
        if access.opcode == "store" {
            let mut parts = self.parts(access.rest);
            if varies {
                let (label, slot) = (self.label(access.rest), self.slot(name));
                self.store(&label, &slot);
                parts = Parts::from_iter((label != "0").then_some(label));
            }
            self.held.insert(name, parts);
            return Parts::new();
        }
        if varies && !self.held.contains_key(name) {
            let slot = self.slot(name);
            let label = self.load(&slot);
            self.held.insert(name, vec![label]);
        }
        let mut parts = self.held.get(name).cloned().unwrap_or_default();
        // The only `i1` that clang keeps in memory is the result of a function with many returns.
        if ty == "i1" {
            parts.extend(self.joined.clone());
        }
        parts
    }

    /// Wraps an access in its function's annotation. To KCSAN, a volatile one is marked.
    fn annotated(
        &mut self,
        at: &Instruction<'a>,
        access: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        let is_volatile = syntax::words(at.text).contains(&"volatile");
        let Some([begin, end]) = self.annotation.or(is_volatile.then_some(ATOMIC)) else {
            return access(self);
        };
        self.call(Hook::Annotate, &[&(begin as u64).to_string(), "0"]);
        let parts = access(self);
        self.call(Hook::Annotate, &[&(end as u64).to_string(), "0"]);
        parts
    }

    fn memory(&mut self, access: &Instruction<'a>, ty: &'a str, address: Operand<'a>) -> Parts {
        let pointers = self.module.pointers;
        let (pointer, size) = (pointers.to(ty), pointers.size_of(ty));
        let (site, (buffer, bytes)) = (self.site(access.location), self.buffer(ty));
        let (at, by) = (self.word(address), self.label(address.value));
        if access.opcode == "store" {
            let value = fields(access.rest)[0];
            self.emit(format_args!("store {value}, {pointer} {buffer}"));
            let data = self.label(value);
            self.call(Hook::Write, &[&site, &at, &size, &bytes, &by, &data]);
            return Parts::new();
        }
        let label = self.call(Hook::Read, &[&site, &at, &size, &bytes, &by]);
        self.emit(format_args!(
            "{} = load {ty}, {pointer} {buffer}",
            access.result
        ));
        vec![label]
    }

    fn any_call(&mut self, at: &Instruction<'a>, call: &Signature<'a>) -> Result<Parts, Refusal> {
        let is = |prefix| call.callee.starts_with(prefix);
        Ok(match call.callee {
            "@shim_atomic" => self.primitive(Hook::Atomic, at, call),
            "@shim_service" => self.primitive(Hook::Service, at, call),
            "@shim_annotate" => {
                let arguments = Vec::from_iter(call.operands.iter().map(|operand| operand.value));
                self.call(Hook::Annotate, &arguments);
                Parts::new()
            }
            name if self.module.defined.contains(name) => self.function_call(at, call, true),
            "@llvm.trap" | "@llvm.debugtrap" | "@abort" | "@__assert_fail" => {
                self.trap(at, Trap::Abort, "true");
                Parts::new()
            }
            "@exit" | "@_exit" | "@_Exit" | "@quick_exit" => {
                self.trap(at, Trap::Exit, "true");
                Parts::new()
            }
            _ if is("@llvm.memcpy") || is("@llvm.memmove") => self.bulk(Hook::Copy, at, call),
            _ if is("@llvm.memset") => self.bulk(Hook::Fill, at, call),
            _ if is("@llvm.stacksave") => {
                let (mark, pointer) = (self.call(Hook::Mark, &[]), self.module.pointers.to("i8"));
                self.emit(format_args!(
                    "{} = inttoptr i64 {mark} to {pointer}",
                    at.result
                ));
                Parts::new()
            }
            _ if is("@llvm.stackrestore") => {
                let (site, mark) = (self.site(at.location), self.word(call.operands[0]));
                self.call(Hook::Release, &[&site, &mark]);
                Parts::new()
            }
            _ if is("@__atomic_") || is("@__sync_") => return Err(ATOMICS),
            // Assembly with no instructions only hides a value from the optimizer.
            _ if is("\"") && !call.around.0.contains(" \"\", ") => {
                return Err(Refusal::Unsupported("`asm`"));
            }
            _ if is("@llvm.") || is("\"") => self.pure(at),
            _ if is("@") => self.library_call(at, call),
            _ => self.indirect_call(at, call),
        })
    }

    fn primitive(&mut self, hook: Hook, at: &Instruction<'a>, call: &Signature<'a>) -> Parts {
        let site = self.site(at.location);
        let wide = call.operands.iter().filter(|operand| operand.ty == "i64");
        let labels: Vec<_> = wide.map(|operand| self.label(operand.value)).collect();
        let mut arguments = vec![("i64", site.as_str())];
        arguments.extend(
            call.operands
                .iter()
                .map(|operand| (operand.ty, operand.value)),
        );
        arguments.extend(labels.iter().map(|label| ("i64", label.as_str())));
        let text = self.call_text(hook, &arguments);
        self.emit(format_args!("{} = {text}", at.result));
        vec![self.read_mail(mailbox::RESULT)]
    }

    fn bulk(&mut self, hook: Hook, at: &Instruction<'a>, call: &Signature<'a>) -> Parts {
        let mut arguments = vec![self.site(at.location)];
        let operands = &call.operands[..3];
        arguments.extend(operands.iter().map(|&operand| self.word(operand)));
        arguments.extend(operands.iter().map(|operand| self.label(operand.value)));
        self.call(
            hook,
            &arguments.iter().map(String::as_str).collect::<Vec<_>>(),
        );
        Parts::new()
    }

    /// An argument's text and label. A structure that is passed by value is read here.
    fn argument(&mut self, at: &Instruction<'a>, operand: Operand<'a>) -> (String, String) {
        let label = self.label(operand.value);
        let Some(ty) = operand.by_value() else {
            return (operand.text.into(), label);
        };
        let (site, (buffer, bytes)) = (self.site(at.location), self.buffer(ty));
        let (from, size) = (self.word(operand), self.module.pointers.size_of(ty));
        let label = self.call(Hook::Read, &[&site, &from, &size, &bytes, &label]);
        let attributes = operand.text.strip_suffix(operand.value).unwrap_or_default();
        (format!("{attributes}{buffer}"), label)
    }

    /// The choice of a function is a branch, which joins when that returns.
    fn indirect_call(&mut self, at: &Instruction<'a>, call: &Signature<'a>) -> Parts {
        let (site, callee) = (self.site(at.location), self.address_of(call));
        self.call(Hook::Callee, &[&site, &callee]);
        let (label, join) = (self.label(call.callee), self.new_join());
        self.call(
            Hook::Branch,
            &[&label, &join, &(Reach::Join as u64).to_string()],
        );
        let result = self.function_call(at, call, false);
        self.call(Hook::Join, &[&join]);
        result
    }

    /// Unless it is `direct`, the callee may be Rust, which neither takes labels nor gives any.
    fn function_call(&mut self, at: &Instruction<'a>, call: &Signature<'a>, direct: bool) -> Parts {
        let (arguments, labels): (Vec<_>, Vec<_>) = call
            .operands
            .iter()
            .map(|&operand| self.argument(at, operand))
            .unzip();
        let callee = match direct {
            true => mailbox::DIRECT.to_string(),
            false => self.address_of(call),
        };
        if labels.iter().any(|label| label != "0") {
            self.write_mail(mailbox::CALLEE, &callee);
            for (index, label) in labels.iter().take(mailbox::MAX_ARGUMENTS).enumerate() {
                self.write_mail(mailbox::ARGUMENTS + index, label);
            }
        }
        let (site, (before, after)) = (self.site(at.location), call.around);
        self.write_mail(mailbox::SITE, site);
        self.emit(format_args!("{before}{}{after}", arguments.join(", ")));
        if at.result.is_empty() {
            return Parts::new();
        }
        let label = self.read_mail(mailbox::RESULT);
        if direct {
            return vec![label];
        }
        let returner = self.read_mail(mailbox::RETURNER);
        let is_ours = self.compute(format_args!("icmp eq i64 {returner}, {callee}"));
        vec![self.compute(format_args!("select i1 {is_ours}, i64 {label}, i64 0"))]
    }
}
