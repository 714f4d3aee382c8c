//! Turns the C of a thread's body into instructions.

use rustc_hash::FxHashMap;

use super::error::{Error, Result};
use super::lexer::{Tokens, is_name, is_number};
use super::primitives::{Parameter, Primitive, Sequel};
use super::program::{Action, Instruction, Loads, Operation, Register, Thread};
use super::value::{Operator, Value};
use crate::lkmm::Order;

const MAX_OPERATIONS: usize = Loads::BITS as usize;
const MAX_INSTRUCTIONS: usize = 2048;

/// A thread that is being compiled, and the names of its registers.
#[derive(Default)]
pub(super) struct Scope<'a> {
    pub(super) thread: Thread,
    names: FxHashMap<&'a str, Register>,
}

impl<'a> Scope<'a> {
    /// As in herd7, a register needs no declaration, starts at 0 and lasts to the thread's end.
    pub(super) fn register(&mut self, name: &'a str) -> Register {
        if let Some(&register) = self.names.get(name) {
            return register;
        }
        let register = self.fresh(Value::ZERO);
        self.names.insert(name, register);
        register
    }

    pub(super) fn initialize(&mut self, name: &'a str, value: Value) {
        let register = self.register(name);
        self.thread.registers[register] = value;
    }

    fn fresh(&mut self, value: Value) -> Register {
        self.thread.registers.push(value);
        self.thread.registers.len() - 1
    }

    /// Compiles a block.
    pub(super) fn compile(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        let mut compiler = Compiler {
            zero: self.fresh(Value::ZERO),
            scope: self,
            line: tokens.line(),
            tokens,
            operations: 0,
            inputs: Vec::new(),
        };
        compiler.block()
    }
}

/// An expression whose last step waits on how it is used.
#[derive(Clone, Copy)]
enum Term {
    Value(Register),
    /// The location that the register points to.
    Place(Register),
}

struct Compiler<'a, 'b> {
    scope: &'b mut Scope<'a>,
    tokens: &'b mut Tokens<'a>,
    /// Of the current statement.
    line: usize,
    zero: Register,
    operations: usize,
    /// The registers that the current statement has named or loaded.
    inputs: Vec<Register>,
}

/// An operator, and how tightly it binds.
fn infix(token: &str) -> Option<(Operator, u8)> {
    Some(match token {
        "|" => (Operator::Or, 1),
        "^" => (Operator::Xor, 2),
        "&" => (Operator::And, 3),
        "==" => (Operator::Eq, 4),
        "!=" => (Operator::Ne, 4),
        "<" => (Operator::Lt, 5),
        "<=" => (Operator::Le, 5),
        ">" => (Operator::Gt, 5),
        ">=" => (Operator::Ge, 5),
        "+" => (Operator::Add, 6),
        "-" => (Operator::Sub, 6),
        "*" => (Operator::Mul, 7),
        "/" => (Operator::Div, 7),
        _ => return None,
    })
}

impl Compiler<'_, '_> {
    fn here(&self) -> usize {
        self.scope.thread.code.len()
    }

    fn emit(&mut self, instruction: Instruction) -> Result<usize> {
        if self.here() == MAX_INSTRUCTIONS {
            let message = format_args!("a thread has at most {MAX_INSTRUCTIONS} steps");
            return Err(self.tokens.error(message));
        }
        self.scope.thread.code.push((instruction, self.line));
        Ok(self.here() - 1)
    }

    fn block(&mut self) -> Result<()> {
        self.tokens.expect("{")?;
        while !self.tokens.eat("}") {
            self.statement()?;
        }
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        self.tokens.descend()?;
        self.line = self.tokens.line();
        self.inputs.clear();
        match self.tokens.peek() {
            "{" => self.block()?,
            "if" => self.branch()?,
            "" => return Err(self.tokens.expected("`}`")),
            word @ ("while" | "for" | "do" | "goto") => {
                return Err(self.tokens.error(format_args!(
                    "`{word}` is not supported: run the loop's body once, and use `filter` to \
                     keep the executions that leave it"
                )));
            }
            word @ ("switch" | "return") => {
                return Err(self.tokens.error(format_args!("`{word}` is not supported")));
            }
            _ => {
                self.simple_statement()?;
                self.tokens.expect(";")?;
            }
        }
        self.tokens.ascend();
        Ok(())
    }

    fn simple_statement(&mut self) -> Result<()> {
        let (first, second) = (self.tokens.peek(), self.tokens.ahead(1));
        if self.tokens.is_type(0) {
            loop {
                self.tokens.skip_type();
                self.assignment()?;
                if !self.tokens.eat(",") {
                    break;
                }
            }
        } else if is_name(first) && second == "=" {
            self.assignment()?;
        } else if is_name(first) && second == "(" {
            self.call(false)?;
        } else if first != ";" {
            let start = self.here();
            match self.expression(0)? {
                Term::Place(address) if self.tokens.eat("=") => {
                    let middle = self.here();
                    let operand = self.value()?;
                    self.require_any_order(start, middle)?;
                    let store = self.operation(Action::Store, Order::Plain, address);
                    self.perform(Operation { operand, ..store })?;
                }
                term => _ = self.load(term)?,
            }
        }
        Ok(())
    }

    /// A register's name, and any value for it.
    fn assignment(&mut self) -> Result<()> {
        let to = self.scope.register(self.tokens.name()?);
        if self.tokens.eat("=") {
            let from = self.value()?;
            self.emit(Instruction::Copy { to, from })?;
        }
        Ok(())
    }

    fn branch(&mut self) -> Result<()> {
        self.tokens.take();
        self.tokens.expect("(")?;
        let condition = self.value()?;
        self.tokens.expect(")")?;
        let inputs = std::mem::take(&mut self.inputs);
        // Both jumps are filled in once their targets are known.
        let start = self.emit(Instruction::Jump(0))?;
        self.statement()?;
        let mut otherwise = self.here();
        if self.tokens.eat("else") {
            let jump = self.emit(Instruction::Jump(0))?;
            otherwise = self.here();
            self.statement()?;
            self.scope.thread.code[jump].0 = Instruction::Jump(self.here());
        }
        self.scope.thread.code[start].0 = Instruction::Branch {
            condition,
            inputs,
            otherwise,
            end: self.here(),
        };
        Ok(())
    }

    fn value(&mut self) -> Result<Register> {
        let term = self.expression(0)?;
        self.load(term)
    }

    fn load(&mut self, term: Term) -> Result<Register> {
        match term {
            Term::Value(register) => Ok(register),
            Term::Place(address) => {
                let load = self.operation(Action::Load, Order::Plain, address);
                self.perform(load)
            }
        }
    }

    /// An expression whose operators bind more tightly than `floor`.
    fn expression(&mut self, floor: u8) -> Result<Term> {
        let start = self.here();
        let mut term = self.prefixed()?;
        while let Some((operator, binding)) = infix(self.tokens.peek()).filter(|it| it.1 > floor) {
            self.tokens.take();
            let left = self.load(term)?;
            let middle = self.here();
            let right = self.expression(binding)?;
            let right = self.load(right)?;
            self.require_any_order(start, middle)?;
            term = Term::Value(self.compute(operator, [left, right])?);
        }
        match self.tokens.peek() {
            token @ ("&&" | "||" | "<<" | ">>" | "++" | "--" | "->" | "%" | "?" | "[" | ".") => {
                Err(self
                    .tokens
                    .error(format_args!("`{token}` is not supported")))
            }
            _ => Ok(term),
        }
    }

    fn prefixed(&mut self) -> Result<Term> {
        self.tokens.descend()?;
        let term = match self.tokens.peek() {
            prefix @ ("*" | "-" | "!") => {
                self.tokens.take();
                let inner = self.prefixed()?;
                let inner = self.load(inner)?;
                match prefix {
                    "*" => Term::Place(inner),
                    "-" => Term::Value(self.compute(Operator::Sub, [self.zero, inner])?),
                    _ => Term::Value(self.compute(Operator::Eq, [self.zero, inner])?),
                }
            }
            "(" if self.tokens.is_type(1) => {
                self.tokens.take();
                self.tokens.skip_type();
                self.tokens.expect(")")?;
                self.prefixed()?
            }
            "(" => {
                self.tokens.take();
                let inner = self.expression(0)?;
                self.tokens.expect(")")?;
                inner
            }
            _ => Term::Value(self.atom()?),
        };
        self.tokens.ascend();
        Ok(term)
    }

    fn atom(&mut self) -> Result<Register> {
        let token = self.tokens.peek();
        if is_number(token) {
            return Ok(self.scope.fresh(Value::Int(self.tokens.number()?)));
        }
        if !is_name(token) {
            return Err(self.tokens.expected("an expression"));
        }
        if self.tokens.ahead(1) == "(" {
            return self.call(true);
        }
        let register = match self.scope.names.get(token) {
            Some(&register) => register,
            None if token == "NULL" => self.zero,
            None => {
                let message = format_args!("`{token}` is neither a parameter nor a register");
                return Err(self.tokens.error(message));
            }
        };
        self.tokens.take();
        self.inputs.push(register);
        Ok(register)
    }

    fn call(&mut self, needs_result: bool) -> Result<Register> {
        let (line, name) = (self.tokens.line(), self.tokens.take());
        let refuse = |why: &str| Error::at(line, format_args!("`{name}()` {why}"));
        let primitive = Primitive::named(name);
        let primitive =
            primitive.ok_or_else(|| refuse("is not a primitive of the memory model"))?;
        if needs_result && !primitive.has_result() {
            return Err(refuse("returns nothing"));
        }
        let arguments = self.arguments(primitive.parameters())?;
        let argument = |wanted: &[Parameter]| {
            let mut all = primitive.parameters().iter().zip(&arguments);
            all.find_map(|(parameter, &register)| wanted.contains(parameter).then_some(register))
        };
        let address = argument(&[Parameter::Place, Parameter::Pointer]).unwrap_or(self.zero);
        let instruction = match primitive {
            Primitive::Fence(fence) => Instruction::Fence(fence),
            Primitive::SyncSrcu => Instruction::SyncSrcu(address),
            Primitive::Memory {
                action,
                order,
                sequel,
                ..
            } => {
                let implied = Value::Int(action.operator().is_some().into());
                let operation = Operation {
                    operand: argument(&[Parameter::Operand])
                        .unwrap_or_else(|| self.scope.fresh(implied)),
                    comparand: argument(&[Parameter::Comparand]).unwrap_or(self.zero),
                    ..self.operation(action, order, address)
                };
                let result = self.perform(operation)?;
                match sequel {
                    Sequel::None => return Ok(result),
                    Sequel::Test(operator) => return self.compute(operator, [result, self.zero]),
                    Sequel::Fence(fence) => Instruction::Fence(fence),
                }
            }
        };
        self.emit(instruction)?;
        Ok(self.zero)
    }

    fn arguments(&mut self, parameters: &[Parameter]) -> Result<Vec<Register>> {
        self.tokens.expect("(")?;
        let (start, mut arguments) = (self.here(), Vec::new());
        for &parameter in parameters {
            if !arguments.is_empty() {
                self.tokens.expect(",")?;
            }
            let middle = self.here();
            arguments.push(match (parameter, self.expression(0)?) {
                (Parameter::Place, Term::Place(address)) => address,
                (Parameter::Place, Term::Value(_)) => {
                    return Err(self.tokens.error("expected a location, such as `*x`"));
                }
                (_, term) => self.load(term)?,
            });
            self.require_any_order(start, middle)?;
        }
        self.tokens.expect(")")?;
        Ok(arguments)
    }

    /// C may run the code from `start` before or after the code from `middle`. That makes no
    /// difference only to unordered loads of different locations.
    fn require_any_order(&self, start: usize, middle: usize) -> Result<()> {
        let Thread { code, registers } = &self.scope.thread;
        let targets = |code: &[(Instruction, usize)]| {
            Vec::from_iter(code.iter().filter_map(|(instruction, _)| {
                let Instruction::Memory(access) = instruction else {
                    return None;
                };
                let is_unordered = access.action == Action::Load && access.order != Order::Acquire;
                Some(registers[access.address].target().filter(|_| is_unordered))
            }))
        };
        let (first, second) = (targets(&code[start..middle]), targets(&code[middle..]));
        let commute = |a: &Option<_>, b: &Option<_>| a.is_some() && b.is_some() && a != b;
        match first.iter().all(|a| second.iter().all(|b| commute(a, b))) {
            true => Ok(()),
            false => Err(self.tokens.error(
                "C leaves the order of these accesses open: give each a statement of its own",
            )),
        }
    }

    fn compute(&mut self, operator: Operator, operands: [Register; 2]) -> Result<Register> {
        let to = self.scope.fresh(Value::ZERO);
        self.emit(Instruction::Compute {
            to,
            operator,
            operands,
        })?;
        Ok(to)
    }

    fn operation(&mut self, action: Action, order: Order, address: Register) -> Operation {
        Operation {
            action,
            order,
            number: self.operations,
            address,
            operand: self.zero,
            comparand: self.zero,
            result: self.scope.fresh(Value::ZERO),
        }
    }

    fn perform(&mut self, operation: Operation) -> Result<Register> {
        if self.operations == MAX_OPERATIONS {
            let message = format_args!("a thread has at most {MAX_OPERATIONS} accesses");
            return Err(self.tokens.error(message));
        }
        self.operations += 1;
        self.inputs.push(operation.result);
        self.emit(Instruction::Memory(operation))?;
        Ok(operation.result)
    }
}
