//! Entries, branches and returns.

use std::fmt::Write;

use super::{Parts, Rewriter};
use crate::c::instrument::syntax::{Instruction, Signature, alignment, fields};
use crate::c::instrument::{Hook, Refusal, Trap, mailbox, syntax};

impl<'a> Rewriter<'a, '_> {
    pub(super) fn enter(&mut self, signature: &Signature<'a>, copies: &'a [String]) {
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
            self.with_fields.insert(parameter.value);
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

    pub(super) fn block(&mut self, number: usize) -> Result<(), Refusal> {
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
            } else {
                self.with_fields.insert(phi.result);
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
                let (label, slot) = (self.label_with_fields(incoming), self.slot(phi.result));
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
                let (label, myself) = (self.label_with_fields(last.rest), self.myself.clone());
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
