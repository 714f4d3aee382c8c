//! A function's blocks, and what can be known of its local variables and branches beforehand.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::Graph;
use super::syntax::{Instruction, fields, names, trailing_value};
use super::{Reach, Refusal, debug};

/// `shim_transient()` calls these around its code. They are only markers, and are taken out.
const BEGIN_TRANSIENT: &str = "@shim_begin_transient(";
const END_TRANSIENT: &str = "@shim_end_transient(";

#[derive(Default)]
pub(super) struct Block<'a> {
    /// Without its `%`. The entry may have none.
    pub(super) name: &'a str,
    /// The last is its terminator.
    pub(super) instructions: Vec<Instruction<'a>>,
    /// Whether it calls a function or a primitive, outside `shim_transient()`.
    has_call: bool,
    ends_transient: bool,
}

impl<'a> Block<'a> {
    /// The value that decides where it jumps to, unless that is a constant.
    pub(super) fn condition(&self) -> Option<&'a str> {
        let last = self.instructions.last()?;
        let decides = matches!(last.opcode, "br" | "switch" | "indirectbr");
        (decides && !last.rest.starts_with("label "))
            .then(|| trailing_value(fields(last.rest)[0]))
            .filter(|value| value.starts_with('%'))
    }
}

pub(super) struct Body<'a> {
    pub(super) blocks: Vec<Block<'a>>,
    pub(super) graph: Graph,
    /// Each block's number, by its name.
    numbers: FxHashMap<&'a str, usize>,
    /// The `DILocalVariable` of each address that has one.
    pub(super) variables: FxHashMap<&'a str, &'a str>,
    /// The variables that are only ever loaded and stored whole, so that nothing else can reach
    /// them. The value is whether one's label must be kept in memory, from block to block.
    pub(super) registers: FxHashMap<&'a str, bool>,
}

/// One line for each instruction: a `switch` is printed on several.
pub(super) fn join_lines<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let (mut joined, mut open) = (Vec::<String>::new(), false);
    for line in lines.filter(|line| !line.is_empty()) {
        match joined.last_mut().filter(|_| open) {
            Some(last) => last.push_str(line),
            None => joined.push(line.into()),
        }
        open = line.ends_with('[') || open && !line.trim_start().starts_with(']');
    }
    joined
}

impl<'a> Body<'a> {
    pub(super) fn new(lines: &'a [String]) -> Result<Self, Refusal> {
        let (mut blocks, mut variables) = (Vec::<Block<'a>>::new(), FxHashMap::default());
        let mut transient = 0;
        for line in lines {
            if !line.starts_with(' ') || blocks.is_empty() {
                blocks.push(Block::default());
            }
            let block = blocks.last_mut().expect("there is one now");
            if !line.starts_with(' ') {
                block.name = line.split(':').next().unwrap_or_default();
            } else if let Some(operands) = debug::description(line) {
                if let [address, variable, ..] = operands[..] {
                    variables.insert(trailing_value(address), variable);
                }
            } else if line.contains(BEGIN_TRANSIENT) {
                transient += 1;
            } else if line.contains(END_TRANSIENT) {
                transient -= 1;
            } else {
                let instruction = Instruction::new(line);
                let is_call = instruction.opcode == "call" && !instruction.rest.contains("@llvm.");
                block.has_call |= is_call && transient == 0;
                block.ends_transient = transient > 0;
                block.instructions.push(instruction);
            }
        }
        let numbers: FxHashMap<_, _> = blocks.iter().map(|block| block.name).zip(0..).collect();
        let successors = |block: &Block<'a>| match block.instructions.last()? {
            last if last.opcode == "ret" => Some(vec![blocks.len()]),
            last => last
                .targets()
                .map(|name| numbers.get(&name[1..]).copied())
                .collect(),
        };
        let successors = blocks
            .iter()
            .map(|block| successors(block).ok_or_else(|| Refusal::Unreadable(block.name.into())))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            graph: Graph::new(successors),
            registers: registers(&blocks),
            blocks,
            numbers,
            variables,
        })
    }

    /// The block that an operand names. Only the entry can be without a name of its own.
    pub(super) fn number(&self, name: &str) -> usize {
        self.numbers.get(&name[1..]).copied().unwrap_or(0)
    }

    /// How long the condition at the end of `block` matters.
    pub(super) fn reach(&self, block: usize) -> Reach {
        let may_loop = !self.blocks[block].ends_transient && self.graph.heads.contains(&true);
        let has_call = |block: usize| self.blocks[block].has_call;
        if may_loop && self.graph.loop_ended_by(block).into_iter().any(has_call) {
            Reach::Thread
        } else {
            Reach::Join
        }
    }
}

fn registers<'a>(blocks: &[Block<'a>]) -> FxHashMap<&'a str, bool> {
    let mut types = FxHashMap::default();
    for alloca in blocks[0]
        .instructions
        .iter()
        .filter(|i| i.opcode == "alloca")
    {
        if let [ty, align] = fields(alloca.rest)[..]
            && align.starts_with("align ")
            // An array or a structure could be too large for a fiber's stack.
            && (ty.ends_with('*') || !ty.starts_with(['[', '%']))
        {
            types.insert(alloca.result, ty);
        }
    }
    let (mut stored_after_entry, mut loaded_first) = (FxHashSet::default(), FxHashSet::default());
    for (number, block) in blocks.iter().enumerate() {
        let mut stored = FxHashSet::default();
        for instruction in &block.instructions {
            let mut uses: Vec<_> = names(instruction.rest).collect();
            if let Some((ty, address)) = instruction.access()
                && types.get(address.value) == Some(&ty)
            {
                uses.pop();
                if instruction.opcode == "store" {
                    stored.insert(address.value);
                } else if !stored.contains(address.value) {
                    loaded_first.insert(address.value);
                }
            }
            uses.into_iter().for_each(|name| _ = types.remove(name));
        }
        if number != 0 {
            stored_after_entry.extend(stored);
        }
    }
    let varies = |name| stored_after_entry.contains(name) && loaded_first.contains(name);
    types.into_keys().map(|name| (name, varies(name))).collect()
}
