//! Calls. Each method returns the label of the result.

use super::{ATOMICS, Parts, Rewriter};
use crate::c::instrument::syntax::{Instruction, Operand, Signature};
use crate::c::instrument::{Hook, Reach, Refusal, Trap, mailbox};

impl<'a> Rewriter<'a, '_> {
    pub(super) fn any_call(
        &mut self,
        at: &Instruction<'a>,
        call: &Signature<'a>,
    ) -> Result<Parts, Refusal> {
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
        let label = self.label_with_fields(operand.value);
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
        self.with_fields.insert(at.result);
        if direct {
            return vec![label];
        }
        let returner = self.read_mail(mailbox::RETURNER);
        let is_ours = self.compute(format_args!("icmp eq i64 {returner}, {callee}"));
        vec![self.compute(format_args!("select i1 {is_ours}, i64 {label}, i64 0"))]
    }
}
