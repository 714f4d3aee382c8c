//! Source lines and variables' names, from a module's debug metadata.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::syntax::{fields, unescape, without_metadata};

/// The text of each node, by its name, such as `!12`.
#[derive(Default)]
pub(super) struct Metadata<'a>(FxHashMap<&'a str, &'a str>);

impl<'a> Metadata<'a> {
    pub(super) fn add(&mut self, line: &'a str) {
        self.0.extend(line.split_once(" = "));
    }

    /// The nodes whose text has this in it.
    pub(super) fn containing(&self, part: &str) -> impl Iterator<Item = &'a str> {
        let nodes = self.0.iter().filter(move |(_, text)| text.contains(part));
        nodes.map(|(&node, _)| node)
    }

    /// The members of a node such as `!{!1, !2}`.
    pub(super) fn list(&self, node: &str) -> Vec<&'a str> {
        let inside = || self.0.get(node)?.strip_prefix("!{")?.strip_suffix('}');
        inside().map(fields).unwrap_or_default()
    }

    pub(super) fn field(&self, node: &str, key: &str) -> Option<&'a str> {
        let inside = self.0.get(node)?.split_once('(')?.1.strip_suffix(')')?;
        let value = |field: &'a str| field.strip_prefix(key)?.strip_prefix(": ");
        fields(inside).into_iter().find_map(value)
    }

    fn string(&self, node: &str, key: &str) -> Option<String> {
        Some(unescape(self.field(node, key)?.trim_matches('"')))
    }

    /// The file and line of a location, a function or a variable.
    pub(super) fn line(&self, node: &str) -> Option<(String, u32)> {
        let line = self
            .field(node, "line")?
            .parse()
            .ok()
            .filter(|&line| line != 0)?;
        let file = self
            .field(node, "file")
            .or_else(|| self.field(self.field(node, "scope")?, "file"))?;
        Some((self.string(file, "filename")?, line))
    }

    /// The name of a function, its file, and its lines.
    pub(super) fn extent<'b>(
        &self,
        header: &str,
        body: impl Iterator<Item = &'b str>,
    ) -> Option<(String, (String, RangeInclusive<u32>))> {
        let node = header.trim_end_matches(" {").rsplit_once(" !dbg ")?.1;
        let (file, first) = self.line(node)?;
        let lines = body.filter_map(|line| self.field(without_metadata(line).1?, "line"));
        let last = lines.filter_map(|line| line.parse().ok()).max()?;
        Some((self.name(node)?, (file, first..=last)))
    }

    pub(super) fn name(&self, node: &str) -> Option<String> {
        self.string(node, "name")
    }
}

/// If `line` only describes something to a debugger: its operands.
///
/// Up to clang 18 that is a call, and after that a record.
pub(super) fn description(line: &str) -> Option<Vec<&str>> {
    let line = line.trim_start();
    let line = line.strip_prefix("tail ").unwrap_or(line);
    let rest = line
        .strip_prefix("call void @llvm.dbg.")
        .or_else(|| line.strip_prefix("#dbg_"))?;
    let operands = fields(rest.split_once('(')?.1).into_iter();
    Some(
        operands
            .map(|text| text.trim_start_matches("metadata "))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_described_by_a_call_or_by_a_record() {
        let call = "  call void @llvm.dbg.declare(metadata ptr %2, metadata !7, metadata !DIExpression()), !dbg !9";
        let record = "    #dbg_declare(ptr %2, !7, !DIExpression(), !9)";
        for line in [call, record] {
            assert_eq!(description(line).unwrap()[..2], ["ptr %2", "!7"]);
        }
        assert_eq!(description("  call void @f(ptr %2), !dbg !9"), None);
    }
}
