//! Compares ids with bounds in scalar code where it can, since the lanes' values follow from the first one's.

use super::{Wide, Widener, lane_numbers};
use crate::cpu::analysis::{Rule, Shape};
use crate::cpu::primitive::{Primitive, Query};
use crate::llvm::IntPredicate::*;
use crate::llvm::{Opcode, Type, Value};

/// The most operations on conditions that are looked through.
const DEEPEST_CONDITION: u32 = 6;

/// If `is_sure` holds, every lane's condition is `outcome`.
#[derive(Clone, Copy)]
pub struct Agreement {
    pub is_sure: Value,
    pub outcome: Value,
}

impl Widener<'_> {
    /// Tests the end lanes, for a condition that the current block makes of comparisons of strided and uniform values.
    pub(super) fn agreement(&mut self, condition: Value, block: usize) -> Option<Agreement> {
        self.follows_from_ends(condition, block, DEEPEST_CONDITION).then(|| self.test_ends(condition))
    }

    fn follows_from_ends(&self, condition: Value, block: usize, depth: u32) -> bool {
        let shapes = &self.analysis.shapes;
        if shapes.is_uniform(condition) {
            return true;
        }
        if depth == 0 || self.analysis.flow.number(condition.block()) != block {
            return false;
        }
        match condition.opcode() {
            Some(Opcode::ICmp) => self.rule_for(condition).is_some(),
            Some(Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Select) => {
                condition.operands().all(|part| self.follows_from_ends(part, block, depth - 1))
            }
            _ => false,
        }
    }

    /// With the position of the strided operand.
    fn rule_for(&self, comparison: Value) -> Option<(Rule, usize)> {
        let shapes = [0, 1].map(|side| self.analysis.shapes.of(comparison.operand(side)));
        let (stride, side) = match shapes {
            [Shape::Strided(stride), Shape::Uniform] => (stride, 0),
            [Shape::Uniform, Shape::Strided(stride)] => (stride, 1),
            _ => return None,
        };
        Some((Rule::of_comparison(comparison, stride, self.width)?, side))
    }

    fn test_ends(&mut self, condition: Value) -> Agreement {
        let builder = self.builder;
        if self.analysis.shapes.is_uniform(condition) {
            // A `select` may never look at this operand, which then may be poison.
            return Agreement { is_sure: Value::bool(true), outcome: builder.freeze(self.get(condition).line().0) };
        }
        if condition.opcode() == Some(Opcode::ICmp) {
            let (rule, side) = self.rule_for(condition).expect("a comparison that has a rule");
            let operands = [0, 1].map(|side| self.get(condition.operand(side)));
            let outcome = builder.compare_like(condition, operands[0].line().0, operands[1].line().0);
            let is_sure = self.check(rule, condition, &operands, side, outcome);
            return Agreement { is_sure: builder.freeze(is_sure), outcome: builder.freeze(outcome) };
        }
        let parts: Vec<_> = condition.operands().map(|part| self.test_ends(part)).collect();
        let outcome = builder.copy(condition, &parts.iter().map(|part| part.outcome).collect::<Vec<_>>());
        let is_sure = parts.iter().map(|part| part.is_sure).reduce(|one, other| builder.and(one, other));
        Agreement { is_sure: is_sure.expect("an operation has operands"), outcome: builder.freeze(outcome) }
    }

    /// Compares a 64-bit id with a uniform value by the lanes' numbers, which take half the registers and no unsigned
    /// 64-bit comparison. Ids of work-items that exist never wrap.
    pub(super) fn compare_id(&self, comparison: Value, operands: &[Wide]) -> Option<Value> {
        let (builder, width) = (self.builder, i64::from(self.width));
        let asked =
            (comparison.opcode() == Some(Opcode::ICmp)).then(|| Primitive::called_by(comparison.operand(0)))??;
        let (
            Primitive::Query(Query::LocalId | Query::GlobalId, _),
            &[Wide::Strided { first, stride: 1 }, Wide::Uniform(other)],
        ) = (asked, operands)
        else {
            return None;
        };
        let long = |name, arguments: [Value; 2]| builder.intrinsic(name, &[Type::int(64)], &arguments);
        let (predicate, distance) = match comparison.int_predicate() {
            predicate @ (LLVMIntEQ | LLVMIntNE) => (predicate, builder.sub(other, first)),
            LLVMIntULT => (LLVMIntSLT, long("usub.sat", [other, first])),
            LLVMIntUGE => (LLVMIntSGE, long("usub.sat", [other, first])),
            _ => return None,
        };
        let lane = builder.resize(long("umin", [distance, Value::i64(width)]), Type::int(32), false);
        Some(builder.compare(predicate, lane_numbers(self.width), builder.splat(lane, self.width)))
    }
}
