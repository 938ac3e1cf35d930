//! Finds where a work-item picks one of two tables by a threshold, and then walks that table in a loop.
//!
//! Neighbours nearly always fall on the same side of a threshold. One test before the loop then turns each of its
//! gathers into a single load.

use std::collections::{HashMap, HashSet};

use super::flow::Flow;
use crate::cpu::ir::{Access, is_arithmetic};
use crate::llvm::{IntPredicate, Opcode, Value};

/// The selects from which an address in a deeper loop is computed.
pub fn find(flow: &Flow) -> HashSet<Value> {
    // For each value, the deepest loop in which it goes into an address. Users come after their operands.
    let mut deepest_use = HashMap::<Value, _>::new();
    let mut choices = HashSet::new();
    for node in flow.nodes.iter().rev() {
        for instruction in node.block.instructions().collect::<Vec<_>>().into_iter().rev() {
            let (depth, sources) = match (Access::of(instruction), deepest_use.get(&instruction)) {
                (Some(access), _) => (node.loop_depth, vec![access.address]),
                (None, Some(&depth)) if is_arithmetic(instruction) => (depth, instruction.operands().collect()),
                _ => continue,
            };
            if depth > node.loop_depth && is_threshold_choice(instruction) {
                choices.insert(instruction);
            }
            for source in sources.into_iter().filter(|_| depth > 0) {
                deepest_use.entry(source).and_modify(|known| *known = depth.max(*known)).or_insert(depth);
            }
        }
    }
    choices
}

/// A test for equality is left out, since it more often tells neighbours apart, as that of an id's parity does.
fn is_threshold_choice(instruction: Value) -> bool {
    let is_threshold = |condition: Value| match condition.opcode() {
        Some(Opcode::ICmp) => !matches!(condition.int_predicate(), IntPredicate::LLVMIntEQ | IntPredicate::LLVMIntNE),
        opcode => opcode == Some(Opcode::FCmp),
    };
    let is_index = instruction.ty().address_space().is_some() || matches!(instruction.ty().int_bits(), Some(8..=64));
    instruction.opcode() == Some(Opcode::Select) && is_index && is_threshold(instruction.operand(0))
}
