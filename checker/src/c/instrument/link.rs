//! Settles what each name that a module declares, and does not define, stands for.
//!
//! Linux's files name far more than a model runs. So what the model cannot reach is dropped, and
//! any other undefined name gets an address whose use is refused when it happens.

use rustc_hash::{FxHashMap, FxHashSet};

use super::syntax::{Pointers, Signature, fields, leading_type, offset, words};

/// A definition whose name is `@shim_for_NAME` stands in for an undefined `@NAME`.
const STAND_IN: &str = "@shim_for_";
/// The instrumenter deals with the names that start so.
const INTRINSICS: [&str; 4] = ["@llvm.", "@shim_", "@__atomic_", "@__sync_"];

/// A function or a variable.
struct Symbol<'a> {
    name: &'a str,
    /// Its lines.
    text: &'a str,
    is_defined: bool,
}

impl<'a> Symbol<'a> {
    fn new(text: &'a str) -> Option<Self> {
        let is_elsewhere = |line| words(line).get(2) == Some(&"external");
        let is_defined = match text.split_once(' ')? {
            ("define", _) => true,
            ("declare", _) => text.contains(" extern_weak "),
            (name, _) if name.starts_with('@') => !is_elsewhere(text),
            _ => return None,
        };
        Some(Self {
            name: names(text).next()?,
            text,
            is_defined,
        })
    }

    fn ty(&self) -> Option<String> {
        let line = self.text.lines().next()?;
        if !line.starts_with('@') {
            return Some(Signature::new(line)?.function_type());
        }
        let line = fields(line)[0];
        let mut words = words(line).into_iter();
        words.find(|word| ["global", "constant", "alias"].contains(word));
        Some(leading_type(&line[offset(line, words.next()?)..]).into())
    }
}

/// Each `@name` in `text` that is outside a string.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let is_end = |c: char| !c.is_ascii_alphanumeric() && !"._$-".contains(c);
    let names = text.split('"').step_by(2).flat_map(move |code| {
        code.match_indices('@').map(move |(at, _)| {
            let rest = &code[at + 1..];
            &code[at..=at + rest.find(is_end).unwrap_or(rest.len())]
        })
    });
    // One in quotes has characters that only an `asm` label or a non-ASCII identifier gives it.
    names.filter(|name| name.len() > 1)
}

/// The lines of `ir`, with those of a function together.
fn items(mut ir: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let ending = if ir.starts_with("define ") {
            "\n}\n"
        } else {
            "\n"
        };
        let item;
        (item, ir) = ir.split_at(ir.find(ending)? + ending.len());
        Some(item)
    })
}

/// A module, and which of its symbols are kept.
pub(crate) struct Unit<'a> {
    ir: &'a str,
    symbols: FxHashMap<&'a str, Symbol<'a>>,
    kept: FxHashSet<&'a str>,
}

impl<'a> Unit<'a> {
    /// All of it.
    pub(crate) fn whole(ir: &'a str) -> Self {
        let symbols = items(ir).filter_map(Symbol::new);
        let symbols: FxHashMap<_, _> = symbols.map(|symbol| (symbol.name, symbol)).collect();
        let kept = symbols.keys().copied().collect();
        Self { ir, symbols, kept }
    }

    /// Only what the declarations of `<kslots/check.h>` lead to.
    pub(crate) fn reachable(ir: &'a str) -> Self {
        let mut unit = Self::whole(ir);
        let is_root = |symbol: &&Symbol<'_>| {
            symbol.name == "@shim_pointer" || symbol.text.contains("section \"shim_declarations\"")
        };
        let roots = unit.symbols.values().filter(is_root);
        let mut pending: Vec<_> = roots.map(|symbol| symbol.name).collect();
        unit.kept.clear();
        while let Some(name) = pending.pop() {
            if let Some(symbol) = unit.symbols.get(name)
                && unit.kept.insert(name)
            {
                pending.extend(names(unit.stand_in(symbol).unwrap_or(symbol).text));
            }
        }
        unit
    }

    fn stand_in(&self, symbol: &Symbol<'_>) -> Option<&Symbol<'a>> {
        let name = (!symbol.is_defined).then(|| format!("{STAND_IN}{}", &symbol.name[1..]))?;
        self.symbols.get(name.as_str())
    }

    /// The names that are kept, and that nothing defines or stands in for.
    pub(crate) fn undefined(&self) -> Vec<&'a str> {
        let symbols = self.kept.iter().map(|name| &self.symbols[name]);
        let missing = symbols.filter(|symbol| {
            let is_intrinsic = (INTRINSICS.iter()).any(|start| symbol.name.starts_with(start));
            !symbol.is_defined && !is_intrinsic && self.stand_in(symbol).is_none()
        });
        let mut names: Vec<_> = missing.map(|symbol| &symbol.name[1..]).collect();
        names.sort_unstable();
        names
    }

    /// The IR of what is kept. An undefined name is left to the system's linker if `place` gives it
    /// no address.
    pub(crate) fn link(&self, mut place: impl FnMut(&str) -> Option<usize>) -> String {
        let pointers = match self.symbols.get("@shim_pointer").and_then(Symbol::ty) {
            Some(ty) if ty == "ptr" => Pointers::Opaque,
            _ => Pointers::Typed,
        };
        let pointer = |symbol: &Symbol<'_>| pointers.to(&symbol.ty().unwrap_or_default());
        let mut meanings = FxHashMap::default();
        for name in self.undefined() {
            let symbol = &self.symbols[format!("@{name}").as_str()];
            let constant = |address| format!("inttoptr (i64 {address} to {})", pointer(symbol));
            meanings.extend(place(name).map(|address| (symbol.name, constant(address))));
        }
        for symbol in self.symbols.values() {
            if let Some(other) = self.stand_in(symbol) {
                let meaning = match (pointer(other), pointer(symbol)) {
                    (from, to) if from == to => other.name.into(),
                    (from, to) => format!("bitcast ({from} {} to {to})", other.name),
                };
                meanings.insert(symbol.name, meaning);
            }
        }

        let mut text = String::with_capacity(self.ir.len());
        for item in items(self.ir) {
            let mut done = 0;
            if let Some(Symbol { name, .. }) = Symbol::new(item) {
                if !self.kept.contains(name) || meanings.contains_key(name) {
                    continue;
                }
                for name in names(item) {
                    if let Some(meaning) = meanings.get(name) {
                        text.extend([&item[done..offset(item, name)], meaning]);
                        done = offset(item, name) + name.len();
                    }
                }
            }
            text += &item[done..];
        }
        text
    }
}
