//! Keeps the steps of a search free of branches.
//!
//! In a loop, x86's code generator turns a select back into a branch if its condition waits for a load, on the guess that
//! the branch will be predicted. In a binary search or a merge it is as good as random, and every other step is lost.
//!
//! Yet in a table that is larger than the caches, the branch wins: a right guess starts the next miss early. So only
//! variants go without, and their trial against the first code shows which is the case.

use std::collections::HashSet;

use crate::llvm::{Opcode, Value};

/// A search's step is short, and this keeps the time linear in the kernel's size.
const LONGEST_STEP: usize = 32;

/// Marks each scalar select that decides the address of the load which decides it next.
pub fn mark_unpredictable(function: Value) {
    let is_scalar_select = |it: &Value| it.opcode() == Some(Opcode::Select) && it.ty().lanes().is_none();
    for select in function.instructions().filter(is_scalar_select) {
        let mut loads = nearest_sources(select.operand(0)).into_iter().filter(|it| it.opcode() == Some(Opcode::Load));
        if loads.any(|load| nearest_sources(load.operand(0)).contains(&select)) {
            select.set_flag("unpredictable");
        }
    }
}

/// `value` and the instructions that it is computed from, as far back as the loads.
fn nearest_sources(value: Value) -> Vec<Value> {
    let (mut sources, mut seen) = (Vec::from_iter(value.is_instruction().then_some(value)), HashSet::from([value]));
    for next in 0..LONGEST_STEP {
        let Some(&source) = sources.get(next) else { break };
        if source.opcode() != Some(Opcode::Load) {
            sources.extend(source.operands().filter(|&operand| operand.is_instruction() && seen.insert(operand)));
        }
    }
    sources
}
