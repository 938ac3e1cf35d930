//! Instructions that run once for a whole wave.

mod alu;
mod control;

pub use control::invalidate;

use super::family::Family;
use super::handler::Decoded;
use super::syntax::{Syntax, Value};
use super::wave::{Wave, sgpr};

/// `next` is the address of the following instruction.
pub fn decode(syntax: &Syntax<'_>, next: u64, family: &Family) -> Option<Decoded> {
    control::decode(syntax, next, family).or_else(|| alu::decode(syntax).map(Decoded::Plain))
}

/// A scalar operand of 32 or 64 bits: the masked bits of a register pair, or a constant. Reading it takes no branch.
#[derive(Clone, Copy)]
pub struct Source {
    register: u8,
    mask: u64,
    constant: u64,
}

impl Source {
    pub fn new(value: Value, wide: bool) -> Option<Self> {
        let mask = if wide { u64::MAX } else { u32::MAX.into() };
        let constant = match value {
            Value::Scalar { first, count } => {
                return Some(Self {
                    register: first,
                    mask: if count == 1 { u32::MAX.into() } else { mask },
                    constant: 0,
                });
            }
            Value::Integer(value) => value as u64,
            Value::Float(value) if wide => value.to_bits(),
            Value::Float(value) => (value as f32).to_bits().into(),
            Value::Literal(bits) => bits,
            Value::Nothing => 0,
            Value::Vector { .. } => return None,
        };
        Some(Self::constant(constant & mask))
    }

    fn constant(constant: u64) -> Self {
        Self { register: 0, mask: 0, constant }
    }

    #[inline(always)]
    pub fn read(self, wave: &Wave) -> u64 {
        wave.pair(self.register) & self.mask | self.constant
    }
}

/// A scalar result of 32 or 64 bits. The upper half of a narrow one is discarded.
#[derive(Clone, Copy)]
struct Target {
    low: u8,
    high: u8,
}

impl Target {
    fn new(value: Value) -> Option<Self> {
        let low = value.sgpr()?;
        Some(Self { low, high: if matches!(value, Value::Scalar { count: 2, .. }) { low + 1 } else { sgpr::DISCARD } })
    }

    #[inline(always)]
    fn write(self, wave: &mut Wave, value: u64) {
        wave.set_sgpr(self.low, value as u32);
        wave.set_sgpr(self.high, (value >> 32) as u32);
    }
}
