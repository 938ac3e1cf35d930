//! Settles, before any optimization, the two things in arithmetic that LLVM would otherwise be free to choose.

use amdocl_abi::target::Isa;

use crate::llvm::{Builder, IntPredicate, Opcode, Value};

/// Gives: integer divisions that are defined for all operands, and multiply-adds that are either fused or not.
pub fn settle(function: Value, isa: Isa) {
    for instruction in function.instructions().collect::<Vec<_>>() {
        let settled = match instruction.opcode() {
            Some(opcode) if opcode.is_division() => guard_division(instruction, opcode),
            Some(Opcode::Call) if instruction.intrinsic().as_deref() == Some("fmuladd") => {
                multiply_add(instruction, isa)
            }
            _ => continue,
        };
        instruction.replace_uses_with(settled);
        instruction.erase();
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

fn multiply_add(call: Value, isa: Isa) -> Value {
    let (builder, arguments) = (Builder::before(call), call.arguments());
    if isa.has_fma() {
        return builder.intrinsic("fma", &[call.ty()], &arguments);
    }
    builder.binary(Opcode::FAdd, builder.binary(Opcode::FMul, arguments[0], arguments[1]), arguments[2])
}
