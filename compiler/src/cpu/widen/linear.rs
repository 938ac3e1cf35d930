//! Emits operations that keep a stride: the first lane as a scalar, and the test that the [`Rule`] asks for.

use super::{Wide, Widener};
use crate::cpu::analysis::{Check, Rule};
use crate::llvm::IntPredicate::*;
use crate::llvm::{Opcode, Value};

impl Widener<'_> {
    pub(super) fn linear(&self, instruction: Value, operands: &[Wide]) -> Wide {
        let rule = self.analysis.shapes.rule(instruction, &self.analysis.arrays).expect("the analysis found a rule");
        let first = self.on_lane(instruction, &Wide::firsts(operands));
        let inherited = operands.iter().filter_map(|operand| match operand {
            Wide::Likely { holds, .. } => Some(*holds),
            _ => None,
        });
        let own = rule.check.map(|check| self.check(check, rule, instruction, operands, first));
        // Once a test has failed, later ones may be poison.
        match inherited.chain(own).reduce(|left, right| self.builder.select(left, right, Value::bool(false))) {
            None => Wide::exact(first, rule.stride),
            Some(holds) => {
                Wide::Likely { first, stride: rule.stride, holds, lanes: self.arithmetic(instruction, operands)[0] }
            }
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
        } else if opcode == Opcode::Gep {
            self.address(instruction, operands)
        } else if opcode == Opcode::Call {
            let name = instruction.intrinsic().expect("only intrinsics are arithmetic");
            self.call_elementwise(&name, instruction.ty(), operands)
        } else {
            self.builder.copy(instruction, operands)
        }
    }

    fn check(&self, check: Check, rule: Rule, instruction: Value, operands: &[Wide], result: Value) -> Value {
        let builder = self.builder;
        let ((first, stride), steps) = (operands[0].line(), i64::from(self.width - 1));
        let (ty, span) = (first.ty(), stride * steps);
        let last = builder.add(first, ty.constant(span));
        let last_result = || self.on_lane(instruction, &[last, operands[1].line().0]);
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
        match check {
            Check::NoWrap { signed } => no_wrap(signed),
            Check::Ends { signed } => builder
                .and(no_wrap(signed), equal(builder.sub(last_result(), result), ty.constant(rule.stride * steps))),
            Check::Unclamped { signed } => {
                builder.and(no_wrap(signed), builder.and(equal(result, first), equal(last_result(), last)))
            }
            Check::LowBits => {
                let other = operands[1].line().0;
                let passed = if instruction.opcode() == Some(Opcode::And) { other } else { builder.not(other) };
                // Bits below the stride are the same in all lanes, whatever is done to them.
                let passed = builder.or(passed, ty.constant((stride - 1) & !stride));
                let low = builder.and(passed, builder.not(builder.add(passed, ty.constant(1))));
                builder.compare(LLVMIntULE, builder.add(builder.and(first, low), ty.constant(span)), low)
            }
        }
    }
}
