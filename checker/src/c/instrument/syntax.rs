//! Just enough of the syntax of LLVM's IR to take an instruction apart.
//!
//! Types and constants are never interpreted, only copied. So the same code reads typed pointers
//! (`i32*`, up to clang 14) and opaque ones (`ptr`), and passes over flags that it does not know.

/// The operators that can begin a constant expression.
const OPERATORS: [&str; 21] = [
    "getelementptr",
    "bitcast",
    "inttoptr",
    "ptrtoint",
    "add",
    "sub",
    "mul",
    "udiv",
    "sdiv",
    "urem",
    "srem",
    "and",
    "or",
    "xor",
    "shl",
    "lshr",
    "ashr",
    "zext",
    "sext",
    "trunc",
    "select",
];

/// The position of each `wanted` byte that is outside all quotes and brackets.
fn outermost(text: &str, wanted: u8) -> impl Iterator<Item = usize> {
    let (mut depth, mut quoted) = (0, false);
    text.bytes().enumerate().filter_map(move |(at, byte)| {
        let found = byte == wanted && depth == 0 && !quoted;
        match byte {
            b'"' => quoted = !quoted,
            b'(' | b'[' | b'{' | b'<' if !quoted => depth += 1,
            b')' | b']' | b'}' | b'>' if !quoted => depth -= 1,
            _ => {}
        }
        found.then_some(at)
    })
}

fn split(text: &str, separator: u8) -> Vec<&str> {
    let mut start = 0;
    outermost(text, separator)
        .chain([text.len()])
        .map(|end| text[std::mem::replace(&mut start, end + 1)..end].trim())
        .filter(|part| !part.is_empty())
        .collect()
}

/// Splits at the outermost commas.
pub(super) fn fields(text: &str) -> Vec<&str> {
    split(text, b',')
}

/// Splits at the outermost spaces.
pub(super) fn words(text: &str) -> Vec<&str> {
    split(text, b' ')
}

/// Where `part`, which is a slice of `text`, starts in it.
pub(super) fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The type that `text` starts with. A function's type goes on with its parameters.
pub(super) fn leading_type(text: &str) -> &str {
    let end = outermost(text, b' ').find(|&at| !text[at + 1..].starts_with('('));
    &text[..end.unwrap_or(text.len())]
}

/// The number of bits, if `ty` is an integer.
pub(super) fn integer_width(ty: &str) -> Option<usize> {
    ty.strip_prefix('i')?.parse().ok()
}

/// The type that `text` ends with.
fn trailing_type(text: &str) -> &str {
    let first = words(text).into_iter().rfind(|word| !word.starts_with('('));
    text[first.map_or(0, |word| offset(text, word))..].trim_end()
}

/// The name or constant that `text` ends with.
pub(super) fn trailing_value(text: &str) -> &str {
    let words = words(text);
    let first = match words.last() {
        Some(last) if last.starts_with('(') => words.iter().rfind(|word| OPERATORS.contains(word)),
        last => last,
    };
    &text[first.map_or(0, |word| offset(text, word))..]
}

/// A type, perhaps some attributes, and a value.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub(super) text: &'a str,
    pub(super) ty: &'a str,
    pub(super) value: &'a str,
}

impl<'a> Operand<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            text,
            ty: leading_type(text),
            value: trailing_value(text),
        }
    }

    /// The type of the structure, if this points to one that is passed by value.
    pub(super) fn by_value(self) -> Option<&'a str> {
        let attribute = |word: &'a str| word.strip_prefix("byval(")?.strip_suffix(')');
        words(self.text).into_iter().find_map(attribute)
    }
}

/// The number after `align` in `text`.
pub(super) fn alignment(text: &str) -> &str {
    let mut rest = words(text).into_iter().skip_while(|&word| word != "align");
    rest.nth(1).map_or("16", |word| word.trim_end_matches(','))
}

/// A call, or the first line of a function's definition.
pub(super) struct Signature<'a> {
    /// What it returns or, in a call with variable arguments, the whole type of the function.
    returns: &'a str,
    pub(super) callee: &'a str,
    pub(super) operands: Vec<Operand<'a>>,
    /// The text before the operands, and after them.
    pub(super) around: (&'a str, &'a str),
}

impl<'a> Signature<'a> {
    pub(super) fn new(text: &'a str) -> Option<Self> {
        // Of all the brackets, only those of the operands and of attributes follow no space.
        let open = outermost(text, b'(').find(|&at| {
            let word = text[..at].rsplit(' ').next().unwrap_or_default();
            word.starts_with(['@', '%']) || word.ends_with([')', '"'])
        })?;
        let length = outermost(&text[open + 1..], b')').next()?;
        let (before, rest) = text.split_at(open + 1);
        let callee = trailing_value(&text[..open]);
        Some(Self {
            returns: trailing_type(&text[..offset(text, callee)]),
            callee,
            operands: fields(&rest[..length])
                .into_iter()
                .map(Operand::new)
                .collect(),
            around: (before, &rest[length..]),
        })
    }

    pub(super) fn function_type(&self) -> String {
        if self.returns.ends_with(')') {
            return self.returns.into();
        }
        let types: Vec<_> = self.operands.iter().map(|operand| operand.ty).collect();
        format!("{} ({})", self.returns, types.join(", "))
    }
}

/// Each `%name` in `text`: values, blocks and types alike.
pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('%').map(|(at, _)| {
        let is_end = |c: char| !c.is_ascii_alphanumeric() && !"._$-".contains(c);
        let rest = &text[at + 1..];
        &text[at..=at + rest.find(is_end).unwrap_or(rest.len())]
    })
}

/// `text`, with the name `to` wherever it has the name `from`.
pub(super) fn rename(text: &str, from: &str, to: &str) -> String {
    let (mut renamed, mut done) = (String::new(), 0);
    for at in names(text)
        .filter(|&name| name == from)
        .map(|name| offset(text, name))
    {
        renamed.extend([&text[done..at], to]);
        done = at + from.len();
    }
    renamed + &text[done..]
}

/// Takes the metadata off a line. Also returns its `!dbg` node.
pub(super) fn without_metadata(line: &str) -> (&str, Option<&str>) {
    let end = outermost(line, b',').find(|&at| line[at..].starts_with(", !"));
    let (code, metadata) = line.split_at(end.unwrap_or(line.len()));
    let node = metadata
        .split(", ")
        .find_map(|part| part.strip_prefix("!dbg "));
    (code, node)
}

/// One instruction, without its metadata.
#[derive(Clone, Copy)]
pub(super) struct Instruction<'a> {
    pub(super) text: &'a str,
    /// The name of its value, or nothing.
    pub(super) result: &'a str,
    pub(super) opcode: &'a str,
    /// What follows the opcode.
    pub(super) rest: &'a str,
    /// Its `DILocation`.
    pub(super) location: Option<&'a str>,
}

impl<'a> Instruction<'a> {
    pub(super) fn new(line: &'a str) -> Self {
        let (text, location) = without_metadata(line.trim());
        let named = text.split_once(" = ").filter(|_| text.starts_with('%'));
        let (result, mut rest) = named.unwrap_or(("", text));
        for marker in ["tail ", "notail "] {
            rest = rest.strip_prefix(marker).unwrap_or(rest);
        }
        let (opcode, rest) = rest.split_once(' ').unwrap_or((rest, ""));
        Self {
            text,
            result,
            opcode,
            rest: rest.strip_prefix("volatile ").unwrap_or(rest),
            location,
        }
    }

    /// For a load or a store: the type of the value, and the address.
    pub(super) fn access(&self) -> Option<(&'a str, Operand<'a>)> {
        if !matches!(self.opcode, "load" | "store") {
            return None;
        }
        let fields = fields(self.rest);
        Some((leading_type(fields[0]), Operand::new(fields.get(1)?)))
    }

    /// The blocks that it can jump to.
    pub(super) fn targets(&self) -> impl Iterator<Item = &'a str> {
        let after_label = self.rest.split("label ").skip(1);
        after_label.filter_map(|rest| names(rest).next())
    }
}

/// The bytes of a string whose quotes are off.
pub(super) fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let code = escaped
            .get(..2)
            .and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        rest = escaped
            .get(if code.is_some() { 2 } else { 1 }..)
            .unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into()
}

/// How this version of LLVM writes a pointer's type.
#[derive(Clone, Copy)]
pub(super) enum Pointers {
    Typed,
    Opaque,
}

impl Pointers {
    pub(super) fn to(self, ty: &str) -> String {
        match self {
            Self::Typed => format!("{ty}*"),
            Self::Opaque => "ptr".into(),
        }
    }

    /// A constant `i64`: how many bytes a load or a store of `ty` touches.
    pub(super) fn size_of(self, ty: &str) -> String {
        // The word of a bit-field may be an `i24`, which is shorter than its place in an array.
        match integer_width(ty) {
            Some(bits) => bits.div_ceil(8).to_string(),
            None => {
                let pointer = self.to(ty);
                format!("ptrtoint ({pointer} getelementptr ({ty}, {pointer} null, i32 1) to i64)")
            }
        }
    }
}
