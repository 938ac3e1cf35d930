//! Gives a meaning to things that kernels do and that LLVM assumes never happen.
//!
//! LLVM would not merely give such an operation some value. It would conclude that the branch that leads there is never
//! taken, and send every work-item the other way.

use crate::conventions;
use crate::llvm::{Builder, IntPredicate, Module, Opcode, Place, Value};

/// Lets memory be read as another type than it was written as. SPIR and old binaries say otherwise without being asked.
pub fn allow_type_punning(module: &Module) {
    let unpromised =
        module.functions().filter(|function| function.text_attribute(conventions::STRICT_ALIASING).is_none());
    for instruction in unpromised.flat_map(Value::instructions) {
        instruction.remove_metadata("tbaa");
        instruction.remove_metadata("tbaa.struct");
    }
}

/// Lets a call take a variable that is unset, as when one work-item sets a value that all then pass to a broadcast.
pub fn allow_unset_arguments(module: &Module) {
    let allow = |holder: Value, count| {
        (0..count as u32).for_each(|index| holder.remove_attribute(Place::Parameter(index), "noundef"));
    };
    for function in module.functions() {
        if !conventions::is_kernel(function) {
            allow(function, function.parameters().len());
        }
        for call in function.instructions().filter(|instruction| instruction.callee().is_some()) {
            allow(call, call.arguments().len());
        }
    }
}

/// Lets an integer division have any divisor, as OpenCL C does.
pub fn guard_divisions(function: Value) {
    for division in function.instructions().collect::<Vec<_>>() {
        if let Some(opcode) = division.opcode().filter(|opcode| opcode.is_division()) {
            division.replace_uses_with(guard_division(division, opcode));
            division.erase();
        }
    }
}

/// Divides by 1 where x86 would trap. The new divisor depends on the old one alone, so a uniform one stays uniform.
fn guard_division(division: Value, opcode: Opcode) -> Value {
    let builder = Builder::before(division);
    let (ty, dividend) = (division.ty(), division.operand(0));
    let divisor = Some(division.operand(1)).filter(|divisor| divisor.is_constant());
    let divisor = divisor.unwrap_or_else(|| builder.freeze(division.operand(1)));
    let equals = |number| builder.compare(IntPredicate::LLVMIntEQ, divisor, ty.constant(number));
    let signed = matches!(opcode, Opcode::SDiv | Opcode::SRem);
    let traps = if signed { builder.or(equals(0), equals(-1)) } else { equals(0) };
    let result = builder.binary(opcode, dividend, builder.select(traps, ty.constant(1), divisor));
    if opcode == Opcode::SDiv { builder.select(equals(-1), builder.sub(ty.zero(), dividend), result) } else { result }
}
