//! Writing instructions.

use std::fmt::{Display, Write};

use super::{Parts, Rewriter};
use crate::c::instrument::Hook;
use crate::c::instrument::syntax::{Operand, Signature, names, trailing_value};
use crate::state::labels::HAS_FIELDS;

impl<'a> Rewriter<'a, '_> {
    pub(super) fn emit(&mut self, instruction: impl Display) {
        _ = writeln!(self.out, "  {instruction}");
    }

    fn fresh(&mut self) -> String {
        self.values += 1;
        format!("%f.{}", self.values)
    }

    pub(super) fn compute(&mut self, instruction: impl Display) -> String {
        let name = self.fresh();
        self.emit(format_args!("{name} = {instruction}"));
        name
    }

    pub(super) fn compute_first(&mut self, instruction: impl Display) -> String {
        let name = self.fresh();
        _ = writeln!(self.prologue, "  {name} = {instruction}");
        name
    }

    /// A call of `hook`. One that returns nothing leaves garbage, which is not used.
    pub(super) fn call_text(&self, hook: Hook, arguments: &[(&str, &str)]) -> String {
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

    pub(super) fn call(&mut self, hook: Hook, arguments: &[&str]) -> String {
        let arguments: Vec<_> = arguments.iter().map(|&value| ("i64", value)).collect();
        self.compute(self.call_text(hook, &arguments))
    }

    /// A pointer or an integer, as an `i64`.
    pub(super) fn word(&mut self, Operand { ty, value, .. }: Operand<'_>) -> String {
        match ty {
            "i64" => value.into(),
            "i8" | "i32" => self.compute(format_args!("zext {ty} {value} to i64")),
            _ => self.compute(format_args!("ptrtoint {ty} {value} to i64")),
        }
    }

    pub(super) fn address_of(&mut self, function: &Signature<'_>) -> String {
        let pointer = self.module.pointers.to(&function.function_type());
        self.compute(format_args!(
            "ptrtoint {pointer} {} to i64",
            function.callee
        ))
    }

    pub(super) fn load(&mut self, slot: &str) -> String {
        let pointer = self.module.pointers.to("i64");
        self.compute(format_args!("load i64, {pointer} {slot}"))
    }

    pub(super) fn store(&mut self, value: impl Display, slot: &str) {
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

    pub(super) fn new_join(&mut self) -> String {
        let (slot, pointer) = (self.new_slot(), self.module.pointers.to("i64"));
        self.compute_first(format_args!("ptrtoint {pointer} {slot} to i64"))
    }

    pub(super) fn slot(&mut self, name: &'a str) -> String {
        if !self.slots.contains_key(name) {
            let slot = self.new_slot();
            self.slots.insert(name, slot);
        }
        self.slots[name].clone()
    }

    pub(super) fn buffer(&mut self, ty: &'a str) -> (String, String) {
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

    pub(super) fn read_mail(&mut self, index: usize) -> String {
        let slot = self.mail(index);
        self.load(&slot)
    }

    pub(super) fn write_mail(&mut self, index: usize, value: impl Display) {
        let slot = self.mail(index);
        self.store(value, &slot);
    }

    pub(super) fn line(&self, node: Option<&str>) -> Option<(String, u32)> {
        let metadata = &self.module.metadata;
        node.and_then(|node| metadata.line(node))
            .or_else(|| metadata.line(self.subprogram))
    }

    pub(super) fn site(&mut self, location: Option<&str>) -> String {
        let line = self.line(location);
        (self.caller.clone()).unwrap_or_else(|| self.linker.site(line).to_string())
    }

    /// The parts of the labels of all the values in `text`.
    pub(super) fn parts(&self, text: &str) -> Parts {
        let known = names(text).filter_map(|name| self.labels.get(name));
        let mut parts: Parts = known.flatten().cloned().collect();
        parts.sort_unstable();
        parts.dedup();
        parts
    }

    pub(super) fn label(&mut self, text: &str) -> String {
        let parts = self.parts(text).into_iter();
        let union = parts.reduce(|a, b| self.call(Hook::Union, &[&a, &b]));
        union.unwrap_or_else(|| "0".into())
    }

    /// The label of a value that is passed on whole. Arithmetic leaves it no fields.
    pub(super) fn label_with_fields(&mut self, operand: &str) -> String {
        let (label, value) = (self.label(operand), trailing_value(operand));
        if self.parts(operand).len() != 1 || self.with_fields.contains(value) {
            return label;
        }
        self.compute(format_args!("and i64 {label}, {}", !HAS_FIELDS))
    }
}
