//! Replaces global variables with addresses that are computed at run time.
//!
//! A global can hide inside constant expressions and aggregates, which cannot hold a computed value, so those that
//! mention it are rebuilt as instructions.

use std::collections::HashMap;

use crate::llvm::{Builder, Opcode, Value};

/// `address` is asked once about each global that `function` mentions, and builds at the function's start.
pub fn replace_globals(function: Value, address: impl FnMut(&Builder, Value) -> Option<Value>) {
    let instructions: Vec<_> = function.instructions().collect();
    let Some(&first) = instructions.first() else { return };
    let mut rebuilder = Rebuilder { builder: Builder::before(first), address, rebuilt: HashMap::new() };
    for instruction in instructions {
        for index in 0..instruction.operand_count() {
            let operand = instruction.operand(index);
            let rebuilt = if operand.is_constant() { rebuilder.rebuild(operand) } else { operand };
            if rebuilt != operand {
                instruction.set_operand(index, rebuilt);
            }
        }
    }
}

struct Rebuilder<F> {
    builder: Builder,
    address: F,
    rebuilt: HashMap<Value, Value>,
}

impl<F: FnMut(&Builder, Value) -> Option<Value>> Rebuilder<F> {
    fn rebuild(&mut self, constant: Value) -> Value {
        if constant.is_function() || (constant.operand_count() == 0 && !constant.is_global_variable()) {
            return constant;
        }
        if let Some(&known) = self.rebuilt.get(&constant) {
            return known;
        }
        let rebuilt = if constant.is_global_variable() {
            (self.address)(&self.builder, constant).unwrap_or(constant)
        } else {
            let parts: Vec<_> = constant.operands().map(|part| self.rebuild(part)).collect();
            if parts.iter().copied().eq(constant.operands()) { constant } else { self.assemble(constant, &parts) }
        };
        self.rebuilt.insert(constant, rebuilt);
        rebuilt
    }

    /// Instructions that do to `parts` what `model` does to its operands.
    fn assemble(&self, model: Value, parts: &[Value]) -> Value {
        let builder = &self.builder;
        if !model.is_constant_expression() {
            return (0..).zip(parts).fold(model.ty().poison(), |whole, (index, &part)| match model.ty().lanes() {
                Some(_) => builder.insert_element(whole, part, Value::i32(index as i32)),
                None => builder.insert_value(whole, part, index),
            });
        }
        match (model.constant_opcode(), parts) {
            (Opcode::Gep, [base, indices @ ..]) => builder.gep(model.gep_type(), *base, indices),
            (opcode, &[value]) => builder.cast(opcode, value, model.ty()),
            (opcode, &[left, right]) => builder.binary(opcode, left, right),
            _ => panic!("no front end makes the constant {model:?}"),
        }
    }
}
