//! An address as a sum of values times constants, which tells how far apart two accesses of one work-item are.

use std::collections::HashMap;

use crate::cpu::ir::{Offsets, SMALL_INDEX};
use crate::llvm::{Layout, Opcode, Type, Value};

/// The most operations that are looked through on one way from an address to a term.
const DEEPEST_TERM: u32 = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address {
    /// Each value with the bytes that the address moves when it grows by one. The base pointer is among them.
    pub terms: HashMap<Value, i64>,
    pub constant: i64,
}

impl Address {
    pub fn of(pointer: Value, layout: Layout) -> Address {
        let mut address = Address::default();
        address.add(pointer, 1, DEEPEST_TERM, layout);
        address.terms.retain(|_, scale| *scale != 0);
        address
    }

    /// A small index is taken apart like a 64-bit one. Its arithmetic wraps at 2^32, but two small indices that differ by a
    /// little in that arithmetic truly do.
    fn add(&mut self, value: Value, scale: i64, depth: u32, layout: Layout) {
        if let Some(number) = value.as_int() {
            self.constant = self.constant.wrapping_add(number.wrapping_mul(scale));
            return;
        }
        let factor = value.is_binary_operator().then(|| value.operand(1).as_int()).flatten();
        let parts = match (value.opcode().filter(|_| depth > 0), factor) {
            (Some(Opcode::Gep), _)
                if value.operands().skip(1).all(|it| it.is_constant() || it.ty() == Type::int(64)) =>
            {
                let Offsets { constant, mut terms } = Offsets::of(value, layout);
                terms.extend([(value.operand(0), 1), (Value::i64(constant), 1)]);
                terms
            }
            (Some(_), _) if value.is_addition() => vec![(value.operand(0), 1), (value.operand(1), 1)],
            (Some(Opcode::Sub), _) => vec![(value.operand(0), 1), (value.operand(1), -1)],
            (Some(Opcode::Mul), Some(factor)) => vec![(value.operand(0), factor)],
            (Some(Opcode::Shl), Some(shift @ 0..32)) => vec![(value.operand(0), 1 << shift)],
            (Some(Opcode::SExt), _) if value.has_flag(SMALL_INDEX) => vec![(value.operand(0), 1)],
            _ => {
                let total = self.terms.entry(value).or_default();
                *total = total.wrapping_add(scale);
                return;
            }
        };
        parts.into_iter().for_each(|(part, factor)| self.add(part, scale.wrapping_mul(factor), depth - 1, layout));
    }
}
