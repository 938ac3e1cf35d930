//! Arithmetic, comparisons and conversions of numbers.

use spirv::{Decoration, FPFastMathMode, Op};

use super::operation::{Class, Operation, require, typed_as};
use super::{Id, Reader, Result};
use crate::il::glue::call_text;
use crate::llvm::{FloatPredicate, IntPredicate, Opcode, Type, TypeKind, Value};
use crate::program::type_name;

/// The error that OpenCL allows a division of floats.
const DIVISION_ULPS: f64 = 2.5;

impl Reader<'_> {
    pub(super) fn arithmetic(&mut self, operation: Operation) -> Result<Option<Value>> {
        let Operation { op, ty, id, operands } = operation;
        let value = if let Some((class, opcode)) = binary_opcode(op) {
            let [left, right] = self.pair(operation, class)?;
            self.builder.binary(opcode, left, right)
        } else if let Some((class, predicate)) = integer_predicate(op) {
            let [left, right] = self.pair(operation, class)?;
            self.builder.compare(predicate, left, right)
        } else if let Some(predicate) = float_predicate(op) {
            let [left, right] = self.pair(operation, Class::Float)?;
            self.builder.compare_floats(predicate, left, right)
        } else if let Some(name) = built_in(op) {
            self.in_c(op, &call_text(name, operands.0.len()), operands.0, false, ty.llvm)?
        } else {
            let Some(value) = self.irregular(operation)? else { return Ok(None) };
            value
        };
        // As in source, so that a kernel gives the same bits by either way.
        let is_exact = || self.input.options.math.correctly_rounded || !self.tolerates_error(id, DIVISION_ULPS);
        if op == Op::FDiv && value.ty().scalar() == Type::float(32) && !is_exact() {
            value.allow_error(DIVISION_ULPS);
        }
        // Of the permissions of fast maths, this is the one that source has by default too.
        let permissions =
            FPFastMathMode::from_bits_truncate(self.preamble.number(id, Decoration::FPFastMathMode).unwrap_or(0));
        if permissions.intersects(FPFastMathMode::ALLOW_CONTRACT | FPFastMathMode::FAST) {
            value.allow_fusing();
        }
        for (promise, signed) in [(Decoration::NoSignedWrap, true), (Decoration::NoUnsignedWrap, false)] {
            if self.preamble.has(id, promise) {
                value.promise_no_wrap(signed);
            }
        }
        Ok(Some(value))
    }

    /// Whether the result `id` may be wrong by so many units in the last place, as far as its decorations say.
    pub(super) fn tolerates_error(&self, id: Id, ulps: f64) -> bool {
        let bound = self.preamble.number(id, Decoration::FPMaxErrorDecorationINTEL);
        bound.is_none_or(|bits| f64::from(f32::from_bits(bits)) >= ulps)
    }

    /// Two operands of one type.
    fn pair(&mut self, Operation { operands, .. }: Operation, class: Class) -> Result<[Value; 2]> {
        let left = self.operand_of(operands, 0, class)?;
        Ok([left, typed_as(self.operand(operands, 1)?, left.ty())?])
    }

    fn irregular(&mut self, operation: Operation) -> Result<Option<Value>> {
        let Operation { op, ty, operands, .. } = operation;
        Ok(Some(match op {
            Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
                let base = self.operand_of(operands, 0, Class::Integer)?;
                let count = self.operand(operands, 1)?;
                let count = self.resize(count, base.ty(), false)?;
                let shifts = [(Op::ShiftLeftLogical, Opcode::Shl), (Op::ShiftRightLogical, Opcode::LShr)];
                let opcode = shifts.into_iter().find(|&(shift, _)| shift == op).map_or(Opcode::AShr, |found| found.1);
                self.builder.binary(opcode, base, count)
            }
            Op::SNegate => {
                let value = self.operand_of(operands, 0, Class::Integer)?;
                self.builder.sub(value.ty().zero(), value)
            }
            Op::FNegate => {
                let value = self.operand_of(operands, 0, Class::Float)?;
                self.builder.negate_float(value)
            }
            Op::Not | Op::LogicalNot => {
                let value =
                    self.operand_of(operands, 0, if op == Op::Not { Class::Integer } else { Class::Boolean })?;
                self.builder.not(value)
            }
            Op::SMod => {
                // The remainder, moved to the divisor's side of zero.
                let [dividend, divisor] = self.pair(operation, Class::Integer)?;
                let (builder, zero) = (&self.builder, divisor.ty().zero());
                let rest = builder.binary(Opcode::SRem, dividend, divisor);
                let opposed =
                    builder.compare(IntPredicate::LLVMIntSLT, builder.binary(Opcode::Xor, rest, divisor), zero);
                let moves = builder.and(opposed, builder.compare(IntPredicate::LLVMIntNE, rest, zero));
                builder.select(moves, builder.add(rest, divisor), rest)
            }
            Op::FMod => {
                let moved = "rest != 0 && (rest < 0) != (a1 < 0) ? rest + a1 : copysign(rest, a1)";
                let expression = format!("({{ __typeof__(a0) rest = fmod(a0, a1); {moved}; }})");
                self.in_c(op, &expression, operands.0, true, ty.llvm)?
            }
            Op::VectorTimesScalar => {
                let vector = self.operand_of(operands, 0, Class::Float)?;
                let factor = typed_as(self.operand(operands, 1)?, vector.ty().scalar())?;
                let count = vector.ty().lanes().ok_or("it needs a vector")?;
                self.builder.binary(Opcode::FMul, vector, self.builder.splat(factor, count))
            }
            Op::Dot => {
                let [left, right] = self.pair(operation, Class::Float)?;
                self.fold(Opcode::FAdd, self.builder.binary(Opcode::FMul, left, right))?
            }
            Op::Any | Op::All => {
                let mut vector = self.operand(operands, 0)?;
                // LLVM's back end passes on the integers that OpenCL C's `any` and `all` take, whose signs count.
                if Class::of(vector.ty()) == Some(Class::Integer) {
                    vector = self.builder.compare(IntPredicate::LLVMIntSLT, vector, vector.ty().zero());
                }
                Class::Boolean.check(vector.ty())?;
                self.fold(if op == Op::Any { Opcode::Or } else { Opcode::And }, vector)?
            }
            Op::BitCount => {
                let value = self.operand_of(operands, 0, Class::Integer)?;
                self.resize(self.builder.intrinsic("ctpop", &[value.ty()], &[value]), ty.llvm, false)?
            }
            Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => {
                let expression = match op {
                    Op::BitFieldInsert => "bitfield_insert(a0, a1, a2, a3)",
                    Op::BitFieldSExtract => "bitfield_extract_signed(a0, a1, a2)",
                    _ => "bitfield_extract_unsigned(a0, a1, a2)",
                };
                self.in_c(op, expression, operands.0, false, ty.llvm)?
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => self.double_length(operation)?,
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                self.integer_dot(operation)?
            }
            Op::ConvertBF16ToFINTEL | Op::ConvertFToBF16INTEL => self.convert_bfloat(operation)?,
            _ => return Ok(None),
        }))
    }

    /// A bfloat16 is the upper half of a float, and travels as an integer.
    fn convert_bfloat(&mut self, Operation { op, ty, operands, .. }: Operation) -> Result<Value> {
        let value = self.operand(operands, 0)?;
        let [shorts, words, floats] =
            [Type::int(16), Type::int(32), Type::float(32)].map(|scalar| ty.llvm.with_scalar(scalar));
        let builder = &self.builder;
        if op == Op::ConvertBF16ToFINTEL {
            let bits = builder.resize(typed_as(value, shorts)?, words, false);
            return Ok(builder.cast(Opcode::BitCast, builder.binary(Opcode::Shl, bits, words.constant(16)), floats));
        }
        let upper_half = |bits| builder.binary(Opcode::LShr, bits, words.constant(16));
        let bits = builder.cast(Opcode::BitCast, typed_as(value, floats)?, words);
        // A tie carries into the upper half only if that is odd. Rounding could make a NaN infinite, so it is made quiet.
        let nudge = builder.add(words.constant(0x7fff), builder.and(upper_half(bits), words.constant(1)));
        let is_nan = builder.compare_floats(FloatPredicate::LLVMRealUNO, value, value);
        let rounded = builder.select(is_nan, builder.or(bits, words.constant(0x40_0000)), builder.add(bits, nudge));
        Ok(builder.resize(upper_half(rounded), shorts, false))
    }

    /// Combines a vector's components from first to last.
    fn fold(&self, opcode: Opcode, vector: Value) -> Result<Value> {
        let count = vector.ty().lanes().ok_or("it needs a vector")?;
        let component = |index| self.builder.extract_element(vector, Value::i32(index as i32));
        Ok((1..count).fold(component(0), |sum, index| self.builder.binary(opcode, sum, component(index))))
    }

    /// A result in two halves, the low one first.
    fn double_length(&mut self, operation: Operation) -> Result<Value> {
        let Operation { op, ty, operands, .. } = operation;
        let [left, right] = self.pair(operation, Class::Integer)?;
        let below = |small, large| {
            self.builder.resize(self.builder.compare(IntPredicate::LLVMIntULT, small, large), left.ty(), false)
        };
        let halves = match op {
            Op::IAddCarry => {
                let sum = self.builder.add(left, right);
                [sum, below(sum, left)]
            }
            Op::ISubBorrow => [self.builder.sub(left, right), below(left, right)],
            _ => {
                let high = self.in_c(op, "mul_hi(a0, a1)", operands.0, op == Op::SMulExtended, left.ty())?;
                [self.builder.mul(left, right), high]
            }
        };
        self.construct(ty.llvm, &halves)
    }

    fn integer_dot(&mut self, operation: Operation) -> Result<Value> {
        let Operation { op, ty, operands, .. } = operation;
        let first_signed = !matches!(op, Op::UDot | Op::UDotAccSat);
        let signs = [first_signed, matches!(op, Op::SDot | Op::SDotAccSat)];
        let mut factors = self.pair(operation, Class::Integer)?;
        require(ty.llvm.int_bits().is_some(), || "its result must be an integer".into())?;
        for (factor, signed) in factors.iter_mut().zip(signs) {
            if factor.ty().lanes().is_none() {
                *factor = self.builder.cast(Opcode::BitCast, typed_as(*factor, Type::int(32))?, Type::int(8).vector(4));
            }
            *factor = self.builder.resize(*factor, factor.ty().with_scalar(ty.llvm), signed);
        }
        let sum = self.fold(Opcode::Add, self.builder.mul(factors[0], factors[1]))?;
        if matches!(op, Op::SDot | Op::UDot | Op::SUDot) {
            return Ok(sum);
        }
        let start = typed_as(self.operand(operands, 2)?, ty.llvm)?;
        Ok(self.builder.intrinsic(if first_signed { "sadd.sat" } else { "uadd.sat" }, &[ty.llvm], &[sum, start]))
    }

    fn resize(&self, value: Value, to: Type, signed: bool) -> Result<Value> {
        check_conversion(value.ty(), Class::Integer, to, Class::Integer)?;
        Ok(self.builder.resize(value, to, signed))
    }

    pub(super) fn conversion(&mut self, Operation { op, ty, id, operands }: Operation) -> Result<Option<Value>> {
        use Class::{Float, Integer};
        let ((from, from_signed), (to, to_signed)) = match op {
            Op::ConvertFToU | Op::ConvertFToS => ((Float, true), (Integer, op == Op::ConvertFToS)),
            Op::ConvertUToF | Op::ConvertSToF => ((Integer, op == Op::ConvertSToF), (Float, true)),
            Op::UConvert | Op::SConvert => ((Integer, op == Op::SConvert), (Integer, op == Op::SConvert)),
            Op::SatConvertSToU => ((Integer, true), (Integer, false)),
            Op::SatConvertUToS => ((Integer, false), (Integer, true)),
            Op::FConvert => ((Float, true), (Float, true)),
            _ => return Ok(None),
        };
        let value = self.operand(operands, 0)?;
        check_conversion(value.ty(), from, ty.llvm, to)?;
        let saturates = matches!(op, Op::SatConvertSToU | Op::SatConvertUToS)
            || self.preamble.has(id, Decoration::SaturatedConversion);
        let rounding = self.preamble.number(id, Decoration::FPRoundingMode).map(rounding_suffix).transpose()?;
        if saturates || rounding.is_some() {
            let (name, saturation) = (type_name(ty.llvm, to_signed), if saturates { "_sat" } else { "" });
            let expression = format!("convert_{name}{saturation}{}(a0)", rounding.unwrap_or_default());
            return self.in_c(op, &expression, &operands.0[..1], from_signed, ty.llvm).map(Some);
        }
        let bits = |ty: Type| if let TypeKind::Float { bits } = ty.scalar().kind() { bits } else { 0 };
        let opcode = match op {
            Op::ConvertFToU => Opcode::FPToUI,
            Op::ConvertFToS => Opcode::FPToSI,
            Op::ConvertUToF => Opcode::UIToFP,
            Op::ConvertSToF => Opcode::SIToFP,
            Op::FConvert if bits(ty.llvm) > bits(value.ty()) => Opcode::FPExt,
            Op::FConvert => Opcode::FPTrunc,
            _ => return Ok(Some(self.builder.resize(value, ty.llvm, from_signed))),
        };
        Ok(Some(self.builder.cast(opcode, value, ty.llvm)))
    }
}

fn check_conversion(source: Type, from: Class, result: Type, to: Class) -> Result<()> {
    from.check(source)?;
    to.check(result)?;
    require(source.lanes() == result.lanes(), || format!("{source:?} and {result:?} differ in length"))
}

pub fn rounding_suffix(mode: u32) -> Result<&'static str> {
    ["_rte", "_rtz", "_rtp", "_rtn"]
        .get(mode as usize)
        .copied()
        .ok_or_else(|| format!("rounding mode {mode} is unknown"))
}

fn binary_opcode(op: Op) -> Option<(Class, Opcode)> {
    use Class::*;
    Some(match op {
        Op::IAdd => (Integer, Opcode::Add),
        Op::ISub => (Integer, Opcode::Sub),
        Op::IMul => (Integer, Opcode::Mul),
        Op::UDiv => (Integer, Opcode::UDiv),
        Op::SDiv => (Integer, Opcode::SDiv),
        Op::UMod => (Integer, Opcode::URem),
        Op::SRem => (Integer, Opcode::SRem),
        Op::BitwiseAnd => (Integer, Opcode::And),
        Op::BitwiseOr => (Integer, Opcode::Or),
        Op::BitwiseXor => (Integer, Opcode::Xor),
        Op::LogicalAnd => (Boolean, Opcode::And),
        Op::LogicalOr => (Boolean, Opcode::Or),
        Op::FAdd => (Float, Opcode::FAdd),
        Op::FSub => (Float, Opcode::FSub),
        Op::FMul => (Float, Opcode::FMul),
        Op::FDiv => (Float, Opcode::FDiv),
        _ => return None,
    })
}

fn integer_predicate(op: Op) -> Option<(Class, IntPredicate)> {
    use {Class::*, IntPredicate::*};
    Some(match op {
        Op::LogicalEqual => (Boolean, LLVMIntEQ),
        Op::LogicalNotEqual => (Boolean, LLVMIntNE),
        Op::IEqual => (Integer, LLVMIntEQ),
        Op::INotEqual => (Integer, LLVMIntNE),
        Op::UGreaterThan => (Integer, LLVMIntUGT),
        Op::SGreaterThan => (Integer, LLVMIntSGT),
        Op::UGreaterThanEqual => (Integer, LLVMIntUGE),
        Op::SGreaterThanEqual => (Integer, LLVMIntSGE),
        Op::ULessThan => (Integer, LLVMIntULT),
        Op::SLessThan => (Integer, LLVMIntSLT),
        Op::ULessThanEqual => (Integer, LLVMIntULE),
        Op::SLessThanEqual => (Integer, LLVMIntSLE),
        _ => return None,
    })
}

fn float_predicate(op: Op) -> Option<FloatPredicate> {
    use FloatPredicate::*;
    Some(match op {
        Op::FOrdEqual => LLVMRealOEQ,
        Op::FUnordEqual => LLVMRealUEQ,
        Op::FOrdNotEqual | Op::LessOrGreater => LLVMRealONE,
        Op::FUnordNotEqual => LLVMRealUNE,
        Op::FOrdLessThan => LLVMRealOLT,
        Op::FUnordLessThan => LLVMRealULT,
        Op::FOrdGreaterThan => LLVMRealOGT,
        Op::FUnordGreaterThan => LLVMRealUGT,
        Op::FOrdLessThanEqual => LLVMRealOLE,
        Op::FUnordLessThanEqual => LLVMRealULE,
        Op::FOrdGreaterThanEqual => LLVMRealOGE,
        Op::FUnordGreaterThanEqual => LLVMRealUGE,
        Op::Ordered => LLVMRealORD,
        Op::Unordered => LLVMRealUNO,
        _ => return None,
    })
}

/// The built-in function that takes the same operands.
fn built_in(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::FRem => "fmod",
        Op::IsNan => "isnan",
        Op::IsInf => "isinf",
        Op::IsFinite => "isfinite",
        Op::IsNormal => "isnormal",
        Op::SignBitSet => "signbit",
        Op::BitReverse => "bit_reverse",
        _ => return None,
    })
}
