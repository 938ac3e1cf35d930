//! OpenCL's scalar types as data, with exact values of them.

use half::f16;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub name: &'static str,
    pub bits: u32,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

pub const CHAR: Type = Type { name: "char", bits: 8, kind: Kind::Signed };
pub const UCHAR: Type = Type { name: "uchar", bits: 8, kind: Kind::Unsigned };
pub const SHORT: Type = Type { name: "short", bits: 16, kind: Kind::Signed };
pub const USHORT: Type = Type { name: "ushort", bits: 16, kind: Kind::Unsigned };
pub const INT: Type = Type { name: "int", bits: 32, kind: Kind::Signed };
pub const UINT: Type = Type { name: "uint", bits: 32, kind: Kind::Unsigned };
pub const LONG: Type = Type { name: "long", bits: 64, kind: Kind::Signed };
pub const ULONG: Type = Type { name: "ulong", bits: 64, kind: Kind::Unsigned };
pub const HALF: Type = Type { name: "half", bits: 16, kind: Kind::Float };
pub const FLOAT: Type = Type { name: "float", bits: 32, kind: Kind::Float };
pub const DOUBLE: Type = Type { name: "double", bits: 64, kind: Kind::Float };

pub const INTEGERS: [Type; 8] = [CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG];
pub const FLOATS: [Type; 3] = [HALF, FLOAT, DOUBLE];

pub fn all_types() -> impl Iterator<Item = Type> {
    INTEGERS.into_iter().chain(FLOATS)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Even,
    Zero,
    Up,
    Down,
}

/// The bits of a value, with its type.
#[derive(Clone, Copy)]
pub struct Number {
    pub ty: Type,
    pub bits: u64,
}

impl Number {
    pub fn int(self) -> i128 {
        let unused = 64 - self.ty.bits;
        if self.ty.kind == Kind::Signed { ((self.bits as i64) << unused >> unused).into() } else { self.bits.into() }
    }

    pub fn float(self) -> f64 {
        match self.ty.bits {
            16 => f16::from_bits(self.bits as u16).into(),
            32 => f32::from_bits(self.bits as u32).into(),
            _ => f64::from_bits(self.bits),
        }
    }

    pub fn top_bit(self) -> bool {
        self.bits >> (self.ty.bits - 1) == 1
    }

    pub fn is_nan(self) -> bool {
        self.ty.kind == Kind::Float && self.float().is_nan()
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Number) -> bool {
        self.ty == other.ty && (self.bits == other.bits || self.is_nan() && other.is_nan())
    }
}

impl std::fmt::Debug for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.ty.kind {
            Kind::Float => write!(f, "{:e} ({:#x})", self.float(), self.bits),
            _ => write!(f, "{}", self.int()),
        }
    }
}

impl Type {
    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    /// The type's name at a width, 1 being the scalar.
    pub fn vector(self, width: usize) -> String {
        format!("{}{}", self.name, suffix(width))
    }

    pub fn integer(bits: u32, kind: Kind) -> Type {
        INTEGERS.into_iter().find(|ty| (ty.bits, ty.kind) == (bits, kind)).unwrap()
    }

    pub fn signed(self) -> Type {
        Type::integer(self.bits, Kind::Signed)
    }

    pub fn unsigned(self) -> Type {
        Type::integer(self.bits, Kind::Unsigned)
    }

    pub fn least(self) -> i128 {
        if self.kind == Kind::Signed { -1 << (self.bits - 1) } else { 0 }
    }

    pub fn greatest(self) -> i128 {
        self.least() + (1 << self.bits) - 1
    }

    /// The number with the low bits of `value`.
    pub fn wrap(self, value: impl Into<i128>) -> Number {
        Number { ty: self, bits: value.into() as u64 & u64::MAX >> (64 - self.bits) }
    }

    pub fn saturate(self, value: i128) -> Number {
        self.wrap(value.clamp(self.least(), self.greatest()))
    }

    /// The bits of a floating-point type's significand, and the exponent of its least normal number.
    pub fn format(self) -> (i32, i32) {
        match self.bits {
            16 => (11, -14),
            32 => (24, -126),
            _ => (53, -1022),
        }
    }

    pub fn nearest(self, value: f64) -> Number {
        self.round(value, Rounding::Even)
    }

    pub fn round(self, value: f64, mode: Rounding) -> Number {
        if !value.is_finite() || self == DOUBLE {
            return self.exactly(value);
        }
        let (exponent, fraction) = ((value.to_bits() >> 52 & 0x7ff) as i32, value.to_bits() & ((1 << 52) - 1));
        let significand = fraction | u64::from(exponent > 0) << 52;
        self.round_parts(value.is_sign_negative(), significand.into(), exponent.max(1) - 1075, mode)
    }

    pub fn round_integer(self, value: i128, mode: Rounding) -> Number {
        self.round_parts(value < 0, value.unsigned_abs(), 0, mode)
    }

    fn round_parts(self, negative: bool, significand: u128, exponent: i32, mode: Rounding) -> Number {
        let (precision, least) = self.format();
        let length = 128 - significand.leading_zeros() as i32;
        let last_place = (exponent + length - precision).max(least + 1 - precision).max(exponent);
        let shift = (last_place - exponent).min(100);
        let (kept, lost) = (significand >> shift, significand & ((1 << shift) - 1));
        let outward = mode == if negative { Rounding::Down } else { Rounding::Up };
        let increment = if mode == Rounding::Even { 2 * lost + kept % 2 > 1 << shift } else { outward && lost > 0 };
        let mut magnitude = (kept + u128::from(increment)) as f64 * 2f64.powi(last_place);
        let greatest = (2.0 - 2f64.powi(1 - precision)) * 2f64.powi(1 - least);
        if magnitude > greatest {
            magnitude = if mode == Rounding::Even || outward { f64::INFINITY } else { greatest };
        }
        self.exactly(if negative { -magnitude } else { magnitude })
    }

    fn exactly(self, value: f64) -> Number {
        match self.bits {
            16 => self.wrap(f16::from_f64(value).to_bits()),
            32 => self.wrap((value as f32).to_bits()),
            _ => self.wrap(value.to_bits()),
        }
    }

    /// A small whole number, in any type.
    pub fn small(self, value: i32) -> Number {
        if self.kind == Kind::Float { self.nearest(value.into()) } else { self.wrap(value) }
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<Number> {
        let number = |bytes: &[u8]| self.wrap(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        bytes.chunks(self.bytes()).map(number).collect()
    }
}

pub fn encode(numbers: &[Number]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.bits.to_le_bytes().into_iter().take(number.ty.bytes())).collect()
}

pub fn suffix(width: usize) -> String {
    if width == 1 { String::new() } else { width.to_string() }
}

/// Seeded inputs.
pub struct Random(TestRng);

impl Random {
    pub fn new() -> Random {
        Random(TestRng::deterministic_rng(RngAlgorithm::ChaCha))
    }

    pub fn word(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.word() as usize % end
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        (0..count).map(|_| self.word() as u8).collect()
    }

    /// Often at or beside an edge: a power of two, a tie between neighbours, or a special value.
    pub fn number(&mut self, ty: Type) -> Number {
        let sign = [1, -1][self.below(2)];
        let nudge = self.below(3) as i128 - 1;
        let bit = |random: &mut Random| 1i128 << random.below(ty.bits as usize + 1);
        if ty.kind != Kind::Float {
            return match self.below(4) {
                0 => ty.wrap(sign * bit(self) + nudge),
                1 => ty.wrap(sign * (bit(self) + bit(self)) + nudge),
                2 => ty.wrap(sign * i128::from(self.word() >> self.below(64))),
                _ => ty.wrap(self.word()),
            };
        }
        let power = |exponent: usize| 2f64.powi(exponent as i32 - 26);
        let value = match self.below(6) {
            0 => [0.0, f64::INFINITY, 1.0, 0.5, 65520.0, 2f64.powi(ty.format().1)][self.below(6)],
            1 => power(self.below(92)),
            2 => power(self.below(92)) * (1.0 + power(self.below(26))),
            3 => self.below(600) as f64 / 2.0,
            4 => self.word() as f64 * power(self.below(27)) / 2f64.powi(48),
            _ => return ty.wrap(self.word()),
        };
        ty.wrap(i128::from(ty.nearest(sign as f64 * value).bits) + nudge)
    }
}
