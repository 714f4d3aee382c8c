//! Lays the writable globals out together, with gaps between them, and lists them and the
//! constants in a table.

use std::fmt::Write;

use super::syntax::{Pointers, fields, leading_type, offset, unescape, without_metadata, words};
use crate::data::shape::{Shape, Variable};

/// The exported array that has the address and the size of each [`Global`], in order.
pub(crate) const TABLE: &str = "shim_globals";
/// The bytes that belong to no variable, before and after each one.
pub(crate) const GAP: usize = 128;
const SECTION: &str = "section \"shim_data\"";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Storage {
    Shared,
    /// The initial value of a variable that `DEFINE_PER_CPU` declares.
    PerCpu,
    /// A pointer to one of the declarations of `<kslots/check.h>`.
    Declaration,
    /// It stays where the compiler put it.
    Constant,
}

#[derive(Debug)]
pub(crate) struct Global {
    pub(crate) variable: Variable,
    pub(crate) storage: Storage,
}

struct Definition<'a> {
    symbol: &'a str,
    ty: &'a str,
    /// Its debug metadata.
    node: Option<&'a str>,
    storage: Storage,
    /// Its line. Only a constant keeps its section.
    text: String,
}

#[derive(Default)]
pub(super) struct Layout<'a>(Vec<Definition<'a>>);

impl<'a> Layout<'a> {
    /// Takes the line if it defines a global. Otherwise returns it, without its metadata.
    pub(super) fn take(&mut self, line: &'a str) -> Option<&'a str> {
        let (line, node) = without_metadata(line);
        let mut fields = fields(line);
        let words = words(fields[0]);
        let is_elsewhere = |word: &&str| ["external", "extern_weak", "appending"].contains(word);
        let keyword = words
            .iter()
            .position(|word| ["global", "constant"].contains(word));
        let Some(keyword) = keyword.filter(|&at| !words[..at].iter().any(is_elsewhere)) else {
            return Some(line);
        };
        let ty = leading_type(&line[offset(line, words.get(keyword + 1)?)..]);
        let section = fields
            .iter()
            .position(|field| field.starts_with("section "));
        let storage = match (section.map(|index| fields[index]), words[keyword]) {
            (_, "constant") => Storage::Constant,
            (Some("section \"shim_per_cpu\""), _) => Storage::PerCpu,
            (Some("section \"shim_declarations\""), _) => Storage::Declaration,
            _ => Storage::Shared,
        };
        if let Some(index) = section.filter(|_| storage != Storage::Constant) {
            fields.remove(index);
        }
        self.0.push(Definition {
            symbol: words[0],
            node,
            ty,
            storage,
            text: fields.join(", "),
        });
        None
    }

    /// Writes the definitions and the table. A section keeps the order of the text.
    pub(super) fn write(
        mut self,
        pointers: Pointers,
        out: &mut String,
        shape: impl Fn(Option<&str>) -> &'static Shape,
    ) -> Vec<Global> {
        self.0.sort_by_key(|definition| definition.storage);
        let gap = format!("internal global [{GAP} x i8] zeroinitializer, {SECTION}");
        let mut table = Vec::new();
        for (
            index,
            Definition {
                symbol,
                ty,
                text,
                storage,
                ..
            },
        ) in self.0.iter().enumerate()
        {
            _ = match storage {
                Storage::Constant => writeln!(out, "{text}"),
                _ => writeln!(out, "@shim.gap.{index} = {gap}\n{text}, {SECTION}"),
            };
            table.push(format!(
                "i64 ptrtoint ({} {symbol} to i64)",
                pointers.to(ty)
            ));
            table.push(format!("i64 {}", pointers.size_of(ty)));
        }
        // The last word keeps the table from being empty.
        table.push("i64 0".into());
        let (length, table) = (table.len(), table.join(", "));
        _ = writeln!(
            out,
            "@shim.gap = {gap}\n@{TABLE} = constant [{length} x i64] [{table}]"
        );
        let global = |definition: Definition<'_>| Global {
            variable: Variable {
                name: unescape(definition.symbol[1..].trim_matches('"')),
                shape: shape(definition.node),
            },
            storage: definition.storage,
        };
        self.0.into_iter().map(global).collect()
    }
}
