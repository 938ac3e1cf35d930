//! The argument or variable that a pointer was made from.

use std::collections::HashSet;

use crate::cpu::ir::{argument_offset, is_private};
use crate::llvm::{Layout, Opcode, Value};

/// A pointer that is made in more steps than this has no known base.
const LONGEST_DERIVATION: usize = 64;

/// Different bases may still be the same memory, since a program can pass one buffer twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    /// By its offset in the argument block.
    Argument(u32),
    /// A variable, or the area of local memory.
    Named(Value),
    Private,
}

impl Base {
    pub fn of(pointer: Value, layout: Layout) -> Option<Base> {
        if is_private(pointer) {
            return Some(Base::Private);
        }
        let (mut work, mut seen, mut found) = (vec![pointer], HashSet::new(), None);
        while let Some(step) = work.pop().filter(|_| seen.len() < LONGEST_DERIVATION) {
            let base = match step.opcode().or_else(|| step.is_constant_expression().then(|| step.constant_opcode())) {
                _ if !seen.insert(step) => continue,
                Some(Opcode::Gep | Opcode::AddrSpaceCast | Opcode::Freeze | Opcode::Phi | Opcode::Select) => {
                    work.extend(step.operands().filter(|operand| operand.ty().address_space().is_some()));
                    continue;
                }
                Some(_) => Base::Argument(argument_offset(step, layout)?),
                None => Base::Named(step),
            };
            if *found.get_or_insert(base) != base {
                return None;
            }
        }
        found.filter(|_| seen.len() < LONGEST_DERIVATION)
    }

    pub fn may_be_same(one: Option<Base>, other: Option<Base>) -> bool {
        one.zip(other).is_none_or(|(one, other)| one == other)
    }
}
