//! The instructions inside a block. Each method returns the label of the result.

use super::{ATOMIC, ATOMICS, Parts, Rewriter};
use crate::c::instrument::syntax::{Instruction, Operand, Signature, alignment, fields};
use crate::c::instrument::{Hook, Module, Refusal, Trap, syntax};
use crate::data::shape::Variable;

impl<'a> Rewriter<'a, '_> {
    pub(super) fn instruction(&mut self, instruction: &Instruction<'a>) -> Result<Parts, Refusal> {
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
                    let (yes, no) = (self.label_with_fields(yes), self.label_with_fields(no));
                    self.with_fields.insert(instruction.result);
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
            "and" | "or" | "shl" | "lshr" | "ashr" | "trunc" | "zext" | "extractvalue" => {
                let whole = self.pure(instruction);
                self.field_access(instruction).unwrap_or(whole)
            }
            "call" => {
                let call = Signature::new(instruction.text).ok_or_else(unreadable)?;
                self.any_call(instruction, &call)?
            }
            _ => self.pure(instruction),
        })
    }

    pub(super) fn pure(&mut self, instruction: &Instruction<'a>) -> Parts {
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

    /// `happens` is an `i1`.
    pub(super) fn trap(&mut self, at: &Instruction<'a>, trap: Trap, happens: &str) {
        let happens = self.compute(format_args!("zext i1 {happens} to i64"));
        let site = self.site(at.location);
        self.call(Hook::Trap, &[&site, &(trap as u64).to_string(), &happens]);
    }

    fn check_division(&mut self, division: &Instruction<'a>) -> Option<()> {
        let operands = fields(division.rest.trim_start_matches("exact "));
        let (Operand { ty, value, .. }, divisor) = (Operand::new(operands[0]), operands.get(1)?);
        // Vectors are not checked.
        let bits = syntax::integer_width(ty);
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
    pub(super) fn local(&mut self, name: &str, ty: &str, size: &str, align: &str) -> String {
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
            let value = fields(access.rest)[0];
            let mut parts = self.parts(value);
            match varies || self.with_fields.contains(syntax::trailing_value(value)) {
                true => self.with_fields.insert(name),
                false => self.with_fields.remove(name),
            };
            if varies {
                let (label, slot) = (self.label_with_fields(value), self.slot(name));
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
        } else if varies || self.with_fields.contains(name) {
            self.with_fields.insert(access.result);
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
            let data = self.label_with_fields(value);
            self.call(Hook::Write, &[&site, &at, &size, &bytes, &by, &data]);
            return Parts::new();
        }
        let label = self.call(Hook::Read, &[&site, &at, &size, &bytes, &by]);
        self.emit(format_args!(
            "{} = load {ty}, {pointer} {buffer}",
            access.result
        ));
        self.with_fields.insert(access.result);
        vec![label]
    }
}
