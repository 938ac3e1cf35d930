//! Unrolls the loops in which each work-item walks along a row of its own, so that `coalesce.rs` finds adjacent elements.
//!
//! The unrolled loop comes before the original one, and always leaves it at least one iteration. So whatever follows the
//! loop still takes its values from the original.

use std::collections::HashMap;
use std::ops::Range;

use super::coalesce::Coalescer;
use crate::cpu::analysis::{Address, Counter, Flow};
use crate::cpu::ir::{Access, is_arithmetic};
use crate::llvm::IntPredicate::*;
use crate::llvm::{Block, Builder, Type, Value};

const LONGEST_BODY: usize = 100;

/// A loop of one block in which a scattered access moves on by one element in each iteration.
pub struct RowWalk {
    body: Block,
    before: Block,
    counter: Counter,
}

pub fn row_walks(flow: &Flow, coalescer: &Coalescer) -> Vec<RowWalk> {
    let walk = |blocks: &Range<usize>| {
        let (node, layout) = (&flow.nodes[blocks.start], coalescer.layout);
        let counter =
            Counter::of(flow, blocks).filter(|_| blocks.len() == 1 && !coalescer.shapes.divergent[blocks.start])?;
        let step = counter.step.as_int()?;
        let has_a_test = match counter.predicate {
            LLVMIntNE => step.abs() == 1,
            LLVMIntULT | LLVMIntULE | LLVMIntSLT | LLVMIntSLE => step > 0,
            LLVMIntUGT | LLVMIntUGE | LLVMIntSGT | LLVMIntSGE => step < 0,
            LLVMIntEQ => false,
        };
        let walks = |instruction: Value| {
            Access::of(instruction).filter(|&access| coalescer.is_scattered(instruction, access)).is_some_and(
                |access| {
                    let scale = Address::of(access.address, layout).terms.get(&counter.phi).copied();
                    scale.is_some_and(|scale| scale.wrapping_mul(step).unsigned_abs() == layout.size(access.ty))
                },
            )
        };
        let is_simple =
            work_of(node.block).all(|instruction| is_arithmetic(instruction) || Access::of(instruction).is_some());
        let before =
            node.predecessors.iter().find(|&&from| from != blocks.start).map(|&from| flow.nodes[from].block)?;
        (has_a_test && is_simple && work_of(node.block).count() <= LONGEST_BODY && work_of(node.block).any(walks))
            .then_some(RowWalk { body: node.block, before, counter })
    };
    flow.loops.iter().filter_map(walk).collect()
}

fn work_of(block: Block) -> impl Iterator<Item = Value> {
    block.instructions().skip(block.phis().count()).filter(|instruction| !instruction.is_terminator())
}

impl RowWalk {
    pub fn counter(&self) -> &Counter {
        &self.counter
    }

    /// `trips` is how often the loop is expected to run.
    pub fn unroll(&self, copies: u32, trips: f64) {
        let (body, rest) = (self.body, self.before);
        let phis: Vec<_> = body.phis().collect();
        let edge_from =
            |phi: Value, from: Block| phi.incoming().position(|(_, block)| block == from).expect("an edge") as u32;
        let starts: Vec<_> = phis.iter().map(|&phi| phi.operand(edge_from(phi, rest))).collect();
        let counter = phis.iter().position(|&phi| phi == self.counter.phi).expect("the counter is a phi of the loop");
        let (head, unrolled) = (rest.split_off_head(rest.terminator()), body.function().append_block("unrolled"));
        let builder = Builder::at_end(head);
        builder.branch(self.has_room(&builder, starts[counter], copies), unrolled, rest);

        builder.move_to_end(unrolled);
        let carried: Vec<_> = starts.iter().map(|&start| builder.phi(start.ty(), &[(start, head)])).collect();
        let mut current = carried.clone();
        for _ in 0..copies {
            let mut copy_of: HashMap<_, _> = phis.iter().copied().zip(current).collect();
            let translate =
                |copy_of: &HashMap<Value, Value>, value: Value| copy_of.get(&value).copied().unwrap_or(value);
            for instruction in work_of(body) {
                let operands: Vec<_> = instruction.operands().map(|operand| translate(&copy_of, operand)).collect();
                copy_of.insert(instruction, builder.copy(instruction, &operands));
            }
            current = phis.iter().map(|&phi| translate(&copy_of, phi.operand(edge_from(phi, body)))).collect();
        }
        let again = builder.branch(self.has_room(&builder, current[counter], copies), unrolled, rest);
        again.set_expected_trips((trips / f64::from(copies) - 1.0).max(0.1));
        body.terminator().set_expected_trips(trips.min(copies.into()));

        let builder = Builder::before(rest.terminator());
        for (index, &phi) in phis.iter().enumerate() {
            carried[index].add_incoming(current[index], unrolled);
            phi.set_operand(
                edge_from(phi, rest),
                builder.phi(phi.ty(), &[(starts[index], head), (current[index], unrolled)]),
            );
        }
    }

    /// Whether the loop goes on after `copies` more iterations, the first with the counter at `counter`.
    fn has_room(&self, builder: &Builder, counter: Value, copies: u32) -> Value {
        let Counter { step, bound, predicate, tests_next, .. } = self.counter;
        let (step, last) = (step.as_int().expect("a constant step"), i64::from(copies) - 1 + i64::from(tests_next));
        let (is_signed, in_wide_type) = match predicate {
            LLVMIntNE => {
                let left = if step > 0 { builder.sub(bound, counter) } else { builder.sub(counter, bound) };
                return builder.compare(LLVMIntUGT, left, left.ty().constant(last));
            }
            LLVMIntULT => (false, LLVMIntSLT),
            LLVMIntULE => (false, LLVMIntSLE),
            LLVMIntUGT => (false, LLVMIntSGT),
            LLVMIntUGE => (false, LLVMIntSGE),
            signed => (true, signed),
        };
        // Nothing wraps in a type of twice the size.
        let wide = Type::int(2 * counter.ty().int_bits().expect("an integer"));
        let [counter, bound] = [counter, bound].map(|value| builder.resize(value, wide, is_signed));
        builder.compare(in_wide_type, builder.add(counter, wide.constant(step * last)), bound)
    }
}
