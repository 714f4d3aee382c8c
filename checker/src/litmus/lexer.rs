//! Splits a test into tokens, and walks through them.

use std::fmt::Display;

use super::error::{Error, Result};

/// How deeply blocks, brackets and prefixes may nest.
const MAX_DEPTH: usize = 100;

const PAIRS: [&str; 14] = [
    "/\\", "\\/", "==", "!=", "<=", ">=", "&&", "||", "<<", ">>", "++", "--", "->", "=>",
];

/// Besides these, any name that ends in `_t` is a type.
const TYPES: [&str; 20] = [
    "bool", "char", "const", "int", "long", "short", "signed", "struct", "unsigned", "void",
    "volatile", "__rcu", "u8", "u16", "u32", "u64", "s8", "s16", "s32", "s64",
];

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| is_word(c) && !c.is_ascii_digit())
}

pub(super) fn is_number(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_digit())
}

/// The length of the comment that `text` starts with `(*`. These nest, but `(*x)` opens none.
fn outer_comment(text: &str) -> Option<usize> {
    let (bytes, mut depth) = (text.as_bytes(), 1);
    (2..bytes.len()).find_map(|at| {
        match bytes[at..] {
            [b'(', b'*', next, ..] if next.is_ascii_whitespace() => depth += 1,
            [b'*', b')', ..] => depth -= 1,
            _ => {}
        }
        (depth == 0).then_some(at + 2)
    })
}

pub(super) struct Tokens<'a> {
    /// Each with its line.
    tokens: Vec<(&'a str, usize)>,
    next: usize,
    depth: usize,
}

impl<'a> Tokens<'a> {
    /// `rest` follows the test's name. Its tokens start at the initial state, after any remarks.
    pub(super) fn new(mut rest: &'a str, mut line: usize) -> Result<Self> {
        let (mut tokens, mut braces, mut in_threads) = (Vec::new(), 0, false);
        while let Some(first) = rest.chars().next() {
            let unclosed = || Error::at(line, "this comment never ends");
            let to_line_end = || rest.find('\n').unwrap_or(rest.len());
            let mut is_token = false;
            let len = if first.is_whitespace() {
                first.len_utf8()
            } else if rest.starts_with("(*") && !(in_threads && braces > 0) {
                outer_comment(rest).ok_or_else(unclosed)?
            } else if let Some(comment) = rest.strip_prefix("/*") {
                comment.find("*/").ok_or_else(unclosed)? + 4
            } else if rest.starts_with("//") {
                to_line_end()
            } else if tokens.is_empty() && first != '{' {
                if rest.starts_with("P0") {
                    return Err(Error::at(line, "expected the initial state, or `{}`"));
                }
                to_line_end()
            } else {
                is_token = true;
                match first {
                    _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
                    _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => 2,
                    _ => first.len_utf8(),
                }
            };
            let text;
            (text, rest) = rest.split_at(len);
            if is_token {
                tokens.push((text, line));
                braces += i32::from(text == "{") - i32::from(text == "}");
                in_threads |= text == "}";
            }
            line += text.matches('\n').count();
        }
        tokens.push(("", tokens.last().map_or(line, |&(_, line)| line)));
        Ok(Self {
            tokens,
            next: 0,
            depth: 0,
        })
    }

    /// The next token, which is empty at the end.
    pub(super) fn peek(&self) -> &'a str {
        self.ahead(0)
    }

    pub(super) fn ahead(&self, distance: usize) -> &'a str {
        let token = self.tokens.get(self.next + distance);
        token.map_or("", |&(text, _)| text)
    }

    pub(super) fn line(&self) -> usize {
        self.tokens[self.next].1
    }

    pub(super) fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.next += usize::from(!token.is_empty());
        token
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.take() == token
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) {
            return Ok(());
        }
        // What lacks its semicolon is the line before.
        let line = self.tokens[self.next.saturating_sub((token == ";").into())].1;
        Err(self.expected_at(line, &format!("`{token}`")))
    }

    pub(super) fn error(&self, message: impl Display) -> Error {
        Error::at(self.line(), message)
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        self.expected_at(self.line(), what)
    }

    fn expected_at(&self, line: usize, what: &str) -> Error {
        let found = match self.peek() {
            "" => "the end of the file".into(),
            token if token.contains(char::is_control) => format!("{token:?}"),
            token => format!("`{token}`"),
        };
        Error::at(line, format_args!("expected {what}, found {found}"))
    }

    pub(super) fn name(&mut self) -> Result<&'a str> {
        match is_name(self.peek()) {
            true => Ok(self.take()),
            false => Err(self.expected("a name")),
        }
    }

    /// A decimal or hexadecimal number of 32 bits, signed or not.
    pub(super) fn number(&mut self) -> Result<i32> {
        let is_negative = self.eat("-");
        let number = match self.peek().strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16),
            None => self.peek().parse(),
        };
        let number = number.map_err(|_| self.expected("a number of at most 32 bits"))? as i32;
        self.take();
        Ok(if is_negative {
            number.wrapping_neg()
        } else {
            number
        })
    }

    pub(super) fn is_type(&self, distance: usize) -> bool {
        let token = self.ahead(distance);
        let is_used = !is_name(self.ahead(distance + 1)) && self.ahead(distance + 1) != "*";
        TYPES.contains(&token)
            || token.ends_with("_t") && (!is_used || token.contains("int") || token == "atomic_t")
    }

    /// Passes over any type and its stars, which mean nothing here.
    pub(super) fn skip_type(&mut self) {
        while self.is_type(0) || self.peek() == "*" {
            if self.take() == "struct" {
                self.take();
            }
        }
    }

    /// Enters a nested construct, until [`Self::ascend`].
    pub(super) fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        match self.depth > MAX_DEPTH {
            true => Err(self.error(format_args!("this nests more than {MAX_DEPTH} deep"))),
            false => Ok(()),
        }
    }

    pub(super) fn ascend(&mut self) {
        self.depth -= 1;
    }
}
