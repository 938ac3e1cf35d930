//! Follows a pointer back through the offsets, casts and choices that made it.

use std::collections::HashSet;

use crate::llvm::{Opcode, Value};

/// The origins of a pointer that is made in more steps than this are unknown.
const LONGEST_DERIVATION: usize = 64;

/// The pointers that `pointer` may have been made from. The search also ends at each step for which `is_origin` holds.
pub fn origins(pointer: Value, is_origin: impl Fn(Value) -> bool) -> Option<Vec<Value>> {
    let (mut work, mut seen, mut found) = (vec![pointer], HashSet::new(), Vec::new());
    while let Some(step) = work.pop() {
        if !seen.insert(step) {
            continue;
        }
        if seen.len() > LONGEST_DERIVATION {
            return None;
        }
        match step.operation() {
            Some(Opcode::Gep | Opcode::AddrSpaceCast | Opcode::Freeze | Opcode::Phi | Opcode::Select)
                if !is_origin(step) =>
            {
                work.extend(step.operands().filter(|operand| operand.ty().address_space().is_some()))
            }
            _ => found.push(step),
        }
    }
    Some(found)
}
