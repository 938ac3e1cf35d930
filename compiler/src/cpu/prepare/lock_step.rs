//! Gives work-items the lock step that the last stages of a textbook reduction count on.
//!
//! Such code has no barrier between its steps, since a GPU runs a warp of 32 or 64 work-items together. It makes its
//! local memory `volatile` instead. A barrier between any two such accesses that can depend on each other gives the same
//! order for a warp of any size, and `reconvergence` lets the other work-items pass it by.

use std::collections::HashSet;

use crate::cpu::analysis::{Exit, Flow};
use crate::cpu::ir::{Access, is_local};
use crate::llvm::Value;

/// The addresses that a work-item has read, or written, since its last barrier.
#[derive(Clone, Copy, Default, PartialEq)]
enum Touched {
    #[default]
    Nothing,
    One(Value),
    Several,
}

impl Touched {
    fn with(self, other: Touched) -> Touched {
        match (self, other) {
            (Touched::Nothing, only) | (only, Touched::Nothing) => only,
            _ if self == other => self,
            _ => Touched::Several,
        }
    }
}

/// The accesses that need a barrier before them. There are none unless a work-item writes one address and then reads
/// another, which is what tells this style from a kernel that is merely cautious with `volatile`.
pub fn steps(flow: &Flow) -> Vec<Value> {
    let is_shared = |instruction: Value, access: &Access| instruction.is_volatile() && is_local(access.address);
    let (mut steps, mut reads_after_writing) = (HashSet::new(), false);
    // For the end of each block, what has been read and what written.
    let mut at_end = vec![[Touched::Nothing; 2]; flow.nodes.len()];
    let mut is_stale = flow.instructions().any(Value::is_volatile);
    while std::mem::take(&mut is_stale) {
        for (number, node) in flow.nodes.iter().enumerate() {
            let before = |kind: usize| {
                node.predecessors.iter().map(|&from| at_end[from][kind]).fold(Touched::Nothing, Touched::with)
            };
            let mut touched = [before(0), before(1)];
            for instruction in node.block.instructions() {
                let Some(access) = Access::of(instruction).filter(|access| is_shared(instruction, access)) else {
                    continue;
                };
                let (kind, own) = (usize::from(access.stored.is_some()), Touched::One(access.address));
                if touched[1 - kind].with(own) != own {
                    steps.insert(instruction);
                    reads_after_writing |= access.stored.is_none();
                }
                if steps.contains(&instruction) {
                    touched = [Touched::Nothing; 2];
                }
                touched[kind] = touched[kind].with(own);
            }
            if matches!(node.exit, Exit::Barrier(_)) {
                touched = [Touched::Nothing; 2];
            }
            is_stale |= std::mem::replace(&mut at_end[number], touched) != touched;
        }
    }
    flow.instructions().filter(|instruction| reads_after_writing && steps.contains(instruction)).collect()
}
