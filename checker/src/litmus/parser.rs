//! Reads a test: its name, its initial state, its threads and its condition.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use super::compiler::Scope;
use super::condition::{Proposition, Quantifier, Variable};
use super::error::{Error, Result};
use super::lexer::{Tokens, is_name, is_number};
use super::program::Program;
use super::value::Value;

const MAX_BYTES: usize = 1 << 20;
const MAX_THREADS: usize = 64;
const MAX_LOCATIONS: usize = 1024;

/// A litmus test, from [`Test::read`] or [`str::parse`].
pub struct Test {
    pub(super) name: String,
    pub(super) program: Program,
    /// What a final state lists, in order.
    pub(super) observed: Vec<Variable>,
    pub(super) filter: Proposition,
    pub(super) quantifier: Quantifier,
    pub(super) condition: Proposition,
}

impl Test {
    /// Reads the test in a file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or is not a C litmus test.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = |file: File| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        File::open(path).and_then(read).map_err(Error::new)?;
        String::from_utf8_lossy(&bytes).parse()
    }
}

impl FromStr for Test {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::new("a litmus test has at most 1 MiB"));
        }
        let rest = text.trim_start_matches('\u{feff}').trim_start();
        let line = 1 + text[..text.len() - rest.len()].matches('\n').count();
        let name = rest
            .strip_prefix('C')
            .and_then(|rest| rest.strip_prefix([' ', '\t']));
        let rest = name.unwrap_or("").trim_start_matches([' ', '\t']);
        let (name, rest) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
        if name.is_empty() {
            return Err(Error::at(line, "expected `C` and the test's name"));
        }
        let parser = Parser {
            tokens: Tokens::new(rest, line)?,
            program: Program::default(),
            scopes: Vec::new(),
        };
        parser.test(name.strip_suffix(".litmus").unwrap_or(name))
    }
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    program: Program,
    scopes: Vec<Scope<'a>>,
}

/// A register that the initial state sets.
struct Preset<'a> {
    line: usize,
    thread: usize,
    name: &'a str,
    value: Value,
}

fn no_such_thread(line: usize, thread: usize) -> Error {
    Error::at(line, format_args!("there is no thread P{thread}"))
}

impl<'a> Parser<'a> {
    fn test(mut self, name: &str) -> Result<Test> {
        let presets = self.initial_state()?;
        while self.scopes.is_empty() || self.is_thread_next() {
            self.thread(&presets)?;
        }
        if let Some(stray) = presets.iter().find(|it| it.thread >= self.scopes.len()) {
            return Err(no_such_thread(stray.line, stray.thread));
        }
        let mut observed = self.listed()?;
        let filter = match self.tokens.eat("filter") {
            true => self.disjunction()?,
            false => Proposition::Constant(true),
        };
        let (quantifier, condition) = self.condition()?;
        observed.extend(condition.variables().into_iter().cloned());
        observed.sort();
        observed.dedup();
        self.program.threads = self.scopes.into_iter().map(|scope| scope.thread).collect();
        Ok(Test {
            name: name.into(),
            program: self.program,
            observed,
            filter,
            quantifier,
            condition,
        })
    }

    fn initial_state(&mut self) -> Result<Vec<Preset<'a>>> {
        let mut presets = Vec::new();
        self.tokens.expect("{")?;
        while !self.tokens.eat("}") {
            if self.tokens.eat(";") {
                continue;
            }
            self.tokens.skip_type();
            let line = self.tokens.line();
            if is_number(self.tokens.peek()) {
                let (thread, name) = self.register()?;
                let value = self.initializer()?;
                presets.push(Preset {
                    line,
                    thread,
                    name,
                    value,
                });
            } else {
                let (_, location) = self.location()?;
                self.program.memory[location] = self.initializer()?;
            }
            if self.tokens.peek() != "}" {
                self.tokens.expect(";")?;
            }
        }
        Ok(presets)
    }

    fn initializer(&mut self) -> Result<Value> {
        if self.tokens.peek() == "[" {
            return Err(self.tokens.error("arrays are not supported"));
        }
        if !self.tokens.eat("=") {
            return Ok(Value::ZERO);
        }
        if !self.tokens.eat("ATOMIC_INIT") {
            return self.constant();
        }
        self.tokens.expect("(")?;
        let value = self.constant()?;
        self.tokens.expect(")")?;
        Ok(value)
    }

    /// A number, or a location's name for its address.
    fn constant(&mut self) -> Result<Value> {
        if self.tokens.eat("NULL") {
            Ok(Value::ZERO)
        } else if self.tokens.eat("&") || is_name(self.tokens.peek()) {
            Ok(Value::Address(self.location()?.1 as u16, 0))
        } else {
            self.tokens.number().map(Value::Int)
        }
    }

    fn location(&mut self) -> Result<(&'a str, usize)> {
        let (name, program) = (self.tokens.name()?, &mut self.program);
        if let Some(location) = program.locations.iter().position(|other| other == name) {
            return Ok((name, location));
        }
        if program.locations.len() == MAX_LOCATIONS {
            let message = format_args!("a test has at most {MAX_LOCATIONS} locations");
            return Err(self.tokens.error(message));
        }
        program.locations.push(name.into());
        program.memory.push(Value::ZERO);
        Ok((name, program.locations.len() - 1))
    }

    /// Such as `0:r1`.
    fn register(&mut self) -> Result<(usize, &'a str)> {
        let thread = self.tokens.number()? as u32;
        self.tokens.expect(":")?;
        Ok((thread as usize, self.tokens.name()?))
    }

    fn is_thread_next(&self) -> bool {
        self.tokens.peek() == "void" || self.tokens.peek().strip_prefix('P').is_some_and(is_number)
    }

    fn thread(&mut self, presets: &[Preset<'a>]) -> Result<()> {
        let (number, mut scope) = (self.scopes.len(), Scope::default());
        if number == MAX_THREADS {
            let message = format_args!("a test has at most {MAX_THREADS} threads");
            return Err(self.tokens.error(message));
        }
        for preset in presets.iter().filter(|preset| preset.thread == number) {
            scope.initialize(preset.name, preset.value);
        }
        self.tokens.eat("void");
        self.tokens.expect(&format!("P{number}"))?;
        self.tokens.expect("(")?;
        self.tokens.skip_type();
        while !self.tokens.eat(")") {
            let (name, location) = self.location()?;
            scope.initialize(name, Value::Address(location as u16, 0));
            if self.tokens.peek() != ")" {
                self.tokens.expect(",")?;
                self.tokens.skip_type();
            }
        }
        scope.compile(&mut self.tokens)?;
        self.scopes.push(scope);
        Ok(())
    }

    /// The `locations` clause.
    fn listed(&mut self) -> Result<Vec<Variable>> {
        let mut variables = Vec::new();
        if self.tokens.eat("locations") {
            self.tokens.expect("[")?;
            while !self.tokens.eat("]") {
                variables.push(self.variable()?);
                if self.tokens.peek() != "]" {
                    self.tokens.expect(";")?;
                }
            }
        }
        Ok(variables)
    }

    fn variable(&mut self) -> Result<Variable> {
        if is_number(self.tokens.peek()) {
            let line = self.tokens.line();
            let (thread, name) = self.register()?;
            let scope = self.scopes.get_mut(thread);
            let scope = scope.ok_or_else(|| no_such_thread(line, thread))?;
            return Ok(Variable::Register {
                thread,
                name: name.into(),
                register: scope.register(name),
            });
        }
        let is_bracketed = self.tokens.eat("[");
        let (name, location) = self.location()?;
        if is_bracketed {
            self.tokens.expect("]")?;
        }
        let name = name.into();
        Ok(Variable::Location { name, location })
    }

    fn condition(&mut self) -> Result<(Quantifier, Proposition)> {
        let quantifier = match (self.tokens.peek(), self.tokens.ahead(1)) {
            ("", _) => return Ok((Quantifier::ForAll, Proposition::Constant(true))),
            ("exists", _) => Quantifier::Exists,
            ("forall", _) => Quantifier::ForAll,
            ("~" | "not", "exists") => {
                self.tokens.take();
                Quantifier::NotExists
            }
            _ => return Err(self.tokens.expected("`exists`, `~exists` or `forall`")),
        };
        self.tokens.take();
        let condition = self.disjunction()?;
        self.tokens.eat(";");
        match self.tokens.peek() {
            "" => Ok((quantifier, condition)),
            _ => Err(self.tokens.expected("the end of the file")),
        }
    }

    fn disjunction(&mut self) -> Result<Proposition> {
        let conjunction = |this: &mut Self| this.joined("/\\", Self::literal, Proposition::All);
        self.joined("\\/", conjunction, Proposition::Any)
    }

    fn joined(
        &mut self,
        separator: &str,
        part: fn(&mut Self) -> Result<Proposition>,
        join: fn(Vec<Proposition>) -> Proposition,
    ) -> Result<Proposition> {
        let mut parts = vec![part(self)?];
        while self.tokens.eat(separator) {
            parts.push(part(self)?);
        }
        Ok(match parts.len() {
            1 => parts.remove(0),
            _ => join(parts),
        })
    }

    fn literal(&mut self) -> Result<Proposition> {
        self.tokens.descend()?;
        let literal = if self.tokens.eat("~") || self.tokens.eat("not") {
            Proposition::Not(self.literal()?.into())
        } else if self.tokens.eat("(") {
            let inner = self.disjunction()?;
            self.tokens.expect(")")?;
            inner
        } else if matches!(self.tokens.peek(), "true" | "false") {
            Proposition::Constant(self.tokens.take() == "true")
        } else {
            self.comparison()?
        };
        self.tokens.ascend();
        Ok(literal)
    }

    fn comparison(&mut self) -> Result<Proposition> {
        let left = self.variable()?;
        let is_negated = self.tokens.eat("!=");
        if !is_negated && !self.tokens.eat("==") {
            self.tokens.expect("=")?;
        }
        let equality = match self.tokens.peek() == "[" || self.tokens.ahead(1) == ":" {
            true => Proposition::Same(left, self.variable()?),
            false => Proposition::Is(left, self.constant()?),
        };
        Ok(match is_negated {
            true => Proposition::Not(equality.into()),
            false => equality,
        })
    }
}
