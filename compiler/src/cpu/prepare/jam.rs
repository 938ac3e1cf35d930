//! Makes one work-item do the work of those in the next rows too, so that they share what they have in common.
//!
//! In a matrix product, each element of one operand is then loaded once for several rows. Only instructions that differ
//! from row to row are repeated, so all rows must take the same branches.

use std::collections::HashMap;

use crate::cpu::analysis::{Flow, Shapes};
use crate::cpu::ir::{Access, is_arithmetic};
use crate::cpu::primitive::{Primitive, Query};
use crate::llvm::{Builder, Opcode, Value};

/// `across` compares the work-items of neighbouring rows.
pub fn is_possible(flow: &Flow, across: &Shapes) -> bool {
    let can_repeat = |instruction: Value| match Primitive::called_by(instruction) {
        Some(primitive) => !primitive.needs_sub_groups(),
        None if Access::of(instruction).is_some() => !instruction.is_atomic() && !instruction.is_volatile(),
        None => is_arithmetic(instruction) || instruction.is_terminator() || instruction.opcode() == Some(Opcode::Phi),
    };
    !across.divergent.contains(&true) && flow.instructions().all(can_repeat)
}

pub fn rows(flow: &Flow, across: &Shapes, axis: usize, count: u32) {
    let differs = |instruction: &Value| {
        !across.is_uniform(*instruction) || instruction.operands().any(|operand| !across.is_uniform(operand))
    };
    let differing: Vec<_> = flow.instructions().filter(differs).collect();
    // Going backwards leaves the copies of an instruction in the order of their rows.
    for row in (1..count).rev() {
        let mut copy_of = HashMap::new();
        for &instruction in &differing {
            let builder = Builder::before(instruction.next_instruction().expect("a terminator follows"));
            builder.locate(instruction.location());
            let copy = match Primitive::called_by(instruction) {
                Some(Primitive::Query(Query::LocalId | Query::GlobalId, asked)) if asked == axis => {
                    builder.add(instruction, Value::i64(row.into()))
                }
                _ => builder.copy(instruction, &[]),
            };
            copy_of.insert(instruction, copy);
        }
        for (&instruction, &copy) in &copy_of {
            for (index, operand) in (0..).zip(instruction.operands()) {
                copy_of.get(&operand).inspect(|&&own| copy.set_operand(index, own));
            }
        }
    }
}
