//! Conversions from floating point to an integer that cannot hold the value.
//!
//! While the kernel is optimized they saturate, so that `int least = INFINITY` gives `INT_MAX`, as people expect. Those
//! that are left for run time become the processor's own instruction again, which on x86 does not saturate.

use super::replace;
use crate::llvm::{Builder, Opcode, Type, Value};

/// Each conversion, and the intrinsic that does it with saturation.
const FORMS: [(Opcode, &str); 2] = [(Opcode::FPToSI, "fptosi.sat"), (Opcode::FPToUI, "fptoui.sat")];

fn plain_form(instruction: Value) -> Option<(Opcode, &'static str)> {
    let opcode = instruction.opcode()?;
    FORMS.into_iter().find(|form| form.0 == opcode)
}

fn saturating_form(instruction: Value) -> Option<(Opcode, &'static str)> {
    let name = instruction.intrinsic()?;
    FORMS.into_iter().find(|form| form.1 == name)
}

fn is_narrow(conversion: Value) -> bool {
    conversion.ty().scalar().int_bits() < Some(32)
}

/// Converts to a narrow integer by way of `int`, as processors do. LLVM would take the result to be in range and pack a
/// vector's elements unmasked, so that one work-item's value could spoil its neighbours'.
pub fn pass_through_int(instruction: Value) {
    if plain_form(instruction).or_else(|| saturating_form(instruction)).is_some() && is_narrow(instruction) {
        let (builder, value, narrow) = (Builder::before(instruction), instruction.operand(0), instruction.ty());
        let int = builder.intrinsic("fptosi.sat", &[narrow.with_scalar(Type::int(32)), value.ty()], &[value]);
        replace(instruction, builder.resize(int, narrow, true));
    }
}

/// The narrow conversions that remain are the library's, which has clamped their operands.
pub fn saturate(instruction: Value) {
    if let Some((_, intrinsic)) = plain_form(instruction).filter(|_| !is_narrow(instruction)) {
        let (builder, value) = (Builder::before(instruction), instruction.operand(0));
        replace(instruction, builder.intrinsic(intrinsic, &[instruction.ty(), value.ty()], &[value]));
    }
}

/// `freeze` takes no instruction, and turns poison into whatever the processor gives.
pub fn stop_saturating(instruction: Value) {
    if let Some((opcode, _)) = saturating_form(instruction).filter(|_| !is_narrow(instruction)) {
        let builder = Builder::before(instruction);
        replace(instruction, builder.freeze(builder.cast(opcode, instruction.operand(0), instruction.ty())));
    }
}
