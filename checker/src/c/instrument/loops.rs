//! The registers that a loop carries from one turn to the next.

use std::collections::BTreeSet;

use super::body::Body;

/// A register's name and type.
pub(super) type Register<'a> = (&'a str, &'a str);

/// For each block, the registers that may be loaded from there on before they are stored. Those
/// that only the entry stores never change, and are left out.
pub(super) fn live<'a>(body: &Body<'a>) -> Vec<BTreeSet<Register<'a>>> {
    let mut live = vec![BTreeSet::new(); body.blocks.len() + 1];
    let mut changed = body.graph.heads.contains(&true);
    while std::mem::take(&mut changed) {
        for &block in body.graph.order.iter().rev() {
            let after = body.graph.successors[block].iter();
            let mut here: BTreeSet<_> = after.flat_map(|&next| &live[next]).copied().collect();
            for instruction in body.blocks[block].instructions.iter().rev() {
                let Some((ty, address)) = instruction.access() else {
                    continue;
                };
                if instruction.opcode == "store" {
                    here.remove(&(address.value, ty));
                } else if body.registers.get(address.value) == Some(&true) {
                    here.insert((address.value, ty));
                }
            }
            changed |= here != live[block];
            live[block] = here;
        }
    }
    live
}
