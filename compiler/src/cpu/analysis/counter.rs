//! The counter of a loop that runs up or down to a bound.

use std::ops::Range;

use super::flow::{Exit, Flow};
use crate::llvm::{IntPredicate, Opcode, Value};

/// The loop goes round again while `predicate` holds between the tested value and `bound`.
pub struct Counter {
    pub phi: Value,
    pub start: Value,
    /// The step and the bound do not change in the loop.
    pub step: Value,
    pub bound: Value,
    pub predicate: IntPredicate,
    /// The test at the latch is of the counter after its step, and not before.
    pub tests_next: bool,
}

impl Counter {
    pub fn of(flow: &Flow, blocks: &Range<usize>) -> Option<Counter> {
        let is_fixed = |value: Value| !value.is_instruction() || !blocks.contains(&flow.number(value.block()));
        let (header, latch) = (flow.nodes[blocks.start].block, &flow.nodes[blocks.end - 1]);
        let Exit::Branch { condition, then, .. } = latch.exit else { return None };
        let predicate = (condition.opcode() == Some(Opcode::ICmp)).then(|| condition.int_predicate())?;
        let predicate = if then == blocks.start { predicate } else { negated(predicate) };
        header.phis().find_map(|phi| {
            let from_latch = |wanted| phi.incoming().find(|&(_, from)| (from == latch.block) == wanted).map(|it| it.0);
            let (start, next) = (from_latch(false)?, from_latch(true)?);
            let terms = (next.opcode() == Some(Opcode::Add)).then(|| [next.operand(0), next.operand(1)])?;
            let step = terms[1 - terms.iter().position(|&term| term == phi)?];
            let side = (0..2).find(|&side| [phi, next].contains(&condition.operand(side)))?;
            let (bound, tests_next) = (condition.operand(1 - side), condition.operand(side) == next);
            let predicate = if side == 0 { predicate } else { swapped(predicate) };
            (is_fixed(step) && is_fixed(bound)).then_some(Counter { phi, start, step, bound, predicate, tests_next })
        })
    }

    /// About how often the loop runs. One that counts up from a work-item's id is taken to start at 0.
    pub fn trips(&self) -> Option<f64> {
        let step = self.step.as_int()?;
        let start = self.start.as_int().or((step > 0).then_some(0))?;
        let steps = (self.bound.as_int()? as f64 - start as f64) / step as f64;
        steps.is_finite().then(|| (steps.ceil() + f64::from(u8::from(!self.tests_next))).max(1.0))
    }
}

fn negated(predicate: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    opposite(
        predicate,
        &[
            [LLVMIntEQ, LLVMIntNE],
            [LLVMIntULT, LLVMIntUGE],
            [LLVMIntULE, LLVMIntUGT],
            [LLVMIntSLT, LLVMIntSGE],
            [LLVMIntSLE, LLVMIntSGT],
        ],
    )
}

fn swapped(predicate: IntPredicate) -> IntPredicate {
    use IntPredicate::*;
    opposite(
        predicate,
        &[[LLVMIntULT, LLVMIntUGT], [LLVMIntULE, LLVMIntUGE], [LLVMIntSLT, LLVMIntSGT], [LLVMIntSLE, LLVMIntSGE]],
    )
}

fn opposite(predicate: IntPredicate, pairs: &[[IntPredicate; 2]]) -> IntPredicate {
    let other = |pair: &[IntPredicate; 2]| Some(pair[1 - pair.iter().position(|&own| own == predicate)?]);
    pairs.iter().find_map(other).unwrap_or(predicate)
}
