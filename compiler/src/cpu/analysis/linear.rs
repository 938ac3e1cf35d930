//! Which integer and pointer operations keep a stride, always or after a test of the first and last lanes.
//!
//! The first lane of such a result is the scalar operation on the operands' first lanes. That lane may be inactive, so
//! the rules trust no promise that holds only for active lanes, such as `nsw`.

use super::shape::Shape;
use crate::cpu::ir::{Offsets, SMALL_INDEX, inputs};
use crate::llvm::{IntPredicate, Layout, Opcode, Type, Value};

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub stride: i64,
    /// What must hold of the first operand at run time.
    pub check: Option<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// The operand does not wrap around between the first lane and the last.
    NoWrap { signed: bool },
    /// It does not wrap, and the results at both ends are as far apart as the stride says. That is enough for a
    /// quotient, which never decreases, and for a remainder.
    Ends { signed: bool },
    /// It does not wrap, and a minimum or maximum leaves both ends as they are.
    Unclamped { signed: bool },
    /// The lanes differ only in low bits that a bitwise operation passes through.
    LowBits,
    /// It does not wrap, and the lanes differ only in this many low bits, which a mask clears.
    HighBits { cleared: u32 },
    /// No lane equals the second operand.
    NeverEqual,
    /// It does not wrap, and a comparison with the second operand comes out alike at both ends.
    OneSide { signed: bool },
    /// It is a condition that has this value in all lanes.
    Is(bool),
}

impl Rule {
    /// For a comparison of a uniform integer with one that has `stride`.
    pub fn of_comparison(comparison: Value, stride: i64, width: u32) -> Option<Rule> {
        use IntPredicate::*;
        let bits = comparison.operand(0).ty().int_bits().filter(|bits| (8..=64).contains(bits))?;
        let check = match comparison.int_predicate() {
            LLVMIntEQ | LLVMIntNE => Check::NeverEqual,
            predicate => {
                Check::OneSide { signed: matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE) }
            }
        };
        let span = stride.checked_mul((width - 1).into())?.unsigned_abs();
        (span < 1 << (bits - 1)).then_some(Rule { stride: 0, check: Some(check) })
    }

    /// `spacing` multiplies the offsets of a `getelementptr`, as an interleaved private array needs.
    pub fn find(
        instruction: Value,
        shape: &dyn Fn(Value) -> Shape,
        width: u32,
        spacing: u32,
        layout: Layout,
    ) -> Option<Rule> {
        let opcode = if instruction.is_disjoint_or() { Opcode::Add } else { instruction.opcode()? };
        let inputs = inputs(instruction);
        let is_condition = instruction.ty() == Type::int(1);
        let bits = if is_condition { 64 } else { stride_bits(instruction.ty())? };
        let strides = inputs.iter().map(|&input| shape(input).stride()).collect::<Option<Vec<_>>>()?;
        let always = |stride: i64| Some(Rule { stride: stride << (64 - bits) >> (64 - bits), check: None });
        // A condition can be the same in all lanes, but has no other stride.
        if is_condition && opcode != Opcode::ICmp {
            return always(0).filter(|_| strides.iter().all(|&stride| stride == 0));
        }
        let constant = inputs.get(1).and_then(|input| input.as_int());
        let shift = constant.filter(|shift| (0..bits.into()).contains(shift));
        match opcode {
            Opcode::Add => return always(strides[0].wrapping_add(strides[1])),
            Opcode::Sub => return always(strides[0].wrapping_sub(strides[1])),
            Opcode::Mul if constant.is_some() => return always(strides[0].wrapping_mul(constant?)),
            Opcode::Shl if shift.is_some() => return always(strides[0] << shift?),
            Opcode::Xor if constant == Some(-1) => return always(strides[0].wrapping_neg()),
            Opcode::Trunc | Opcode::PtrToInt | Opcode::AddrSpaceCast | Opcode::Freeze => return always(strides[0]),
            Opcode::SExt if is_near(strides[0], width) && instruction.has_flag(SMALL_INDEX) => {
                return always(strides[0]);
            }
            Opcode::AShr if instruction.has_flag(SMALL_INDEX) && i64::from(strides[0].trailing_zeros()) >= shift? => {
                return always(strides[0] >> shift?).filter(|rule| is_near(rule.stride, width));
            }
            Opcode::IntToPtr if inputs[0].ty() == Type::int(64) => return always(strides[0]),
            Opcode::Select if strides[1] == strides[2] => return always(strides[1]),
            // At an edge, a stencil takes a fixed index for its neighbour's.
            Opcode::Select if shape(inputs[0]).is_likely() && strides[1..].contains(&0) => {
                return Some(Rule { stride: strides[1] + strides[2], check: Some(Check::Is(strides[1] != 0)) });
            }
            Opcode::Gep => {
                let mut stride = strides[0];
                for (index, scale) in Offsets::of(instruction, layout).terms {
                    let step = shape(index).stride().filter(|&step| step == 0 || index.ty() == Type::int(64))?;
                    stride = stride.wrapping_add(step.wrapping_mul(scale).wrapping_mul(spacing.into()));
                }
                return always(stride);
            }
            _ => {}
        }
        // A second operand that only probably is uniform could be a zero divisor in the first lane.
        let by_uniform = inputs.get(1).is_none_or(|&input| shape(input) == Shape::Uniform);
        if strides.iter().all(|&stride| stride == 0) && (by_uniform || !opcode.is_division()) {
            return always(0);
        }
        let stride = strides[0];
        let span = stride.checked_mul((width - 1).into())?.unsigned_abs();
        if !by_uniform || span >= 1 << (stride_bits(inputs[0].ty())? - 1) {
            return None;
        }
        let checked = |stride, check| Some(Rule { stride, check: Some(check) });
        // A test that can never pass would only cost time.
        let divisor_covers_span = constant.is_none_or(|divisor| divisor.unsigned_abs() > span);
        let signed = matches!(opcode, Opcode::SExt | Opcode::AShr | Opcode::SDiv | Opcode::SRem);
        match opcode {
            Opcode::ICmp => Rule::of_comparison(instruction, stride, width),
            Opcode::And if constant.is_some_and(|mask| mask != 0 && span >> mask.trailing_zeros() == 0) => {
                checked(0, Check::HighBits { cleared: constant?.trailing_zeros() })
            }
            Opcode::SExt | Opcode::ZExt => checked(stride, Check::NoWrap { signed }),
            Opcode::AShr | Opcode::LShr if i64::from(stride.trailing_zeros()) >= shift? => {
                checked(stride >> shift?, Check::NoWrap { signed })
            }
            Opcode::AShr | Opcode::LShr if span >> shift? == 0 => checked(0, Check::Ends { signed }),
            Opcode::SDiv | Opcode::UDiv if divisor_covers_span => checked(0, Check::Ends { signed }),
            Opcode::SRem | Opcode::URem if divisor_covers_span => checked(stride, Check::Ends { signed }),
            Opcode::And | Opcode::Or | Opcode::Xor if stride > 0 => {
                let passed =
                    |other: i64| (if opcode == Opcode::And { other } else { !other }) | ((stride - 1) & !stride);
                let can_pass = constant.is_none_or(|other| passed(other).trailing_ones() > span.ilog2());
                checked(stride, Check::LowBits).filter(|_| can_pass)
            }
            Opcode::Call => match instruction.intrinsic()?.as_str() {
                "smin" | "smax" => checked(stride, Check::Unclamped { signed: true }),
                "umin" | "umax" => checked(stride, Check::Unclamped { signed: false }),
                _ => None,
            },
            _ => None,
        }
    }
}

/// Whether all lanes of a 32-bit value lie within 2^29 of each other. Then none wraps if any of them is small.
fn is_near(stride: i64, width: u32) -> bool {
    stride.unsigned_abs().saturating_mul(width.into()) <= 1 << 29
}

/// The width of a type that can have a stride.
fn stride_bits(ty: Type) -> Option<u32> {
    ty.address_space().map(|_| 64).or(ty.int_bits()).filter(|bits| (8..=64).contains(bits))
}
