//! Emits operations that keep a stride: the first lane as a scalar, and the test that the [`Rule`] asks for.

use super::{Wide, Widener};
use crate::cpu::analysis::{Check, Rule};
use crate::llvm::IntPredicate::*;
use crate::llvm::{Opcode, Value};

impl Widener<'_> {
    pub(super) fn linear(&self, instruction: Value, operands: &[Wide]) -> Wide {
        let Some(rule) = self.analysis.shapes.rule(instruction, &self.analysis.arrays) else {
            return self.table_choice(instruction, operands);
        };
        let first = self.on_lane(instruction, &Wide::firsts(operands));
        let inherited = operands.iter().filter_map(|operand| match operand {
            Wide::Likely { holds, .. } => Some(*holds),
            _ => None,
        });
        let own = rule.check.map(|_| self.check(rule, instruction, operands, 0, first));
        // Where the test fails, the line that it hoped for may still be right for all the lanes that are active.
        let first = match rule.check {
            Some(Check::Unclamped { .. }) => operands[0].line().0,
            Some(Check::Is(condition)) => operands[if condition { 1 } else { 2 }].line().0,
            _ => first,
        };
        // Once a test has failed, later ones may be poison.
        match inherited.chain(own).reduce(|left, right| self.builder.select(left, right, Value::bool(false))) {
            None => Wide::exact(first, rule.stride),
            Some(holds) => {
                Wide::Likely { first, stride: rule.stride, holds, lanes: self.arithmetic(instruction, operands)[0] }
            }
        }
    }

    /// A select between two uniform values, which is uniform too if all lanes choose alike.
    fn table_choice(&self, select: Value, operands: &[Wide]) -> Wide {
        // The condition of an inactive lane may be poison.
        let condition = self.builder.freeze(self.lanes(&operands[0]));
        let (any, all) = (self.any(condition), self.all(condition));
        Wide::Likely {
            first: self.builder.select(any, operands[1].line().0, operands[2].line().0),
            stride: 0,
            holds: self.builder.compare(LLVMIntEQ, any, all),
            lanes: self.arithmetic(select, operands)[0],
        }
    }

    /// The operation for a lane that may be inactive, and so without its flags.
    fn on_lane(&self, instruction: Value, operands: &[Value]) -> Value {
        let opcode = instruction.opcode().expect("an instruction");
        if instruction.is_disjoint_or() {
            self.builder.add(operands[0], operands[1])
        } else if instruction.is_binary_operator() {
            self.builder.binary(opcode, operands[0], operands[1])
        } else if instruction.is_cast() {
            self.builder.cast(opcode, operands[0], instruction.ty())
        } else if opcode == Opcode::ICmp {
            self.builder.compare_like(instruction, operands[0], operands[1])
        } else if opcode == Opcode::Gep {
            self.address(instruction, operands)
        } else if opcode == Opcode::Call {
            let name = instruction.intrinsic().expect("only intrinsics are arithmetic");
            self.call_elementwise(&name, instruction.ty(), operands)
        } else {
            self.builder.copy(instruction, operands)
        }
    }

    /// The test that `rule` asks of the operand at `side`. `result` is that of the first lane.
    pub(super) fn check(&self, rule: Rule, instruction: Value, operands: &[Wide], side: usize, result: Value) -> Value {
        let builder = self.builder;
        let ((first, stride), steps) = (operands[side].line(), i64::from(self.width - 1));
        let (ty, span, other) = (first.ty(), stride * steps, || operands[1 - side].line().0);
        let last = builder.add(first, ty.constant(span));
        let last_result = || self.on_lane(instruction, &if side == 0 { [last, other()] } else { [other(), last] });
        let no_wrap = |signed: bool| {
            let unused_bits = 64 - ty.int_bits().expect("an integer");
            let (predicate, limit) = match (signed, span >= 0) {
                (true, true) => (LLVMIntSLE, i64::MAX >> unused_bits),
                (true, false) => (LLVMIntSGE, i64::MIN >> unused_bits),
                (false, true) => (LLVMIntULE, -1),
                (false, false) => (LLVMIntUGE, 0),
            };
            builder.compare(predicate, first, ty.constant(limit - span))
        };
        let equal = |left, right| builder.compare(LLVMIntEQ, left, right);
        match rule.check.expect("a rule with a test") {
            Check::NoWrap { signed } => no_wrap(signed),
            Check::Ends { signed } => builder
                .and(no_wrap(signed), equal(builder.sub(last_result(), result), ty.constant(rule.stride * steps))),
            Check::Unclamped { signed } => {
                builder.and(no_wrap(signed), builder.and(equal(result, first), equal(last_result(), last)))
            }
            Check::HighBits { cleared } => {
                let differing = builder.binary(Opcode::Xor, first, last);
                let above = builder.binary(Opcode::LShr, differing, ty.constant(cleared.into()));
                builder.and(no_wrap(false), equal(above, ty.zero()))
            }
            Check::NeverEqual => {
                let lowest = if span >= 0 { first } else { last };
                builder.compare(LLVMIntUGT, builder.sub(other(), lowest), ty.constant(span.abs()))
            }
            Check::OneSide { signed } => builder.and(no_wrap(signed), equal(last_result(), result)),
            Check::Is(value) => equal(first, Value::bool(value)),
            Check::LowBits => {
                let other = other();
                let passed = if instruction.opcode() == Some(Opcode::And) { other } else { builder.not(other) };
                // Bits below the stride are the same in all lanes, whatever is done to them.
                let passed = builder.or(passed, ty.constant((stride - 1) & !stride));
                let low = builder.and(passed, builder.not(builder.add(passed, ty.constant(1))));
                builder.compare(LLVMIntULE, builder.add(builder.and(first, low), ty.constant(span)), low)
            }
        }
    }
}
