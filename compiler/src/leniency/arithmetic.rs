//! Operations on integers and vectors that LLVM defines for only some operands.

use super::replace;
use crate::llvm::{Builder, IntPredicate, Opcode, Value};

/// Lets a shift have any count, a vector any index, and a count of zeros any operand.
pub fn define(instruction: Value) {
    match instruction.opcode() {
        Some(Opcode::Shl | Opcode::LShr | Opcode::AShr) => wrap_shift_count(instruction),
        Some(Opcode::ExtractElement) if may_miss(instruction.operand(0), instruction.operand(1)) => {
            let builder = Builder::before(instruction);
            replace(instruction, builder.freeze(builder.copy(instruction, &[])));
        }
        Some(Opcode::InsertElement) if may_miss(instruction.operand(0), instruction.operand(2)) => {
            let (builder, vector, index) =
                (Builder::before(instruction), instruction.operand(0), instruction.operand(2));
            let lanes = index.ty().constant(vector.ty().lanes().expect("a vector").into());
            let hits = builder.compare(IntPredicate::LLVMIntULT, index, lanes);
            replace(instruction, builder.select(hits, builder.copy(instruction, &[]), vector));
        }
        // The second operand says that 0, or the least integer, gives poison.
        Some(Opcode::Call) if matches!(instruction.intrinsic().as_deref(), Some("ctlz" | "cttz" | "abs")) => {
            instruction.set_operand(1, Value::bool(false));
        }
        _ => {}
    }
}

fn may_miss(vector: Value, index: Value) -> bool {
    let lanes = i64::from(vector.ty().lanes().expect("a vector"));
    index.as_int().is_none_or(|index| !(0..lanes).contains(&index))
}

/// Takes the count modulo the width, as OpenCL C does. Clang has done so already, but SPIR and SPIR-V leave it to us.
fn wrap_shift_count(shift: Value) {
    let (count, bits) = (shift.operand(1), shift.ty().scalar().int_bits().expect("an integer"));
    let mask = shift.ty().constant(i64::from(bits) - 1);
    let is_wrapped = count.opcode() == Some(Opcode::And) && count.operand(1) == mask;
    if bits.is_power_of_two() && !is_wrapped {
        shift.set_operand(1, Builder::before(shift).and(count, mask));
    }
}

/// Lets an integer division have any divisor, as OpenCL C does.
pub fn guard_divisions(function: Value) {
    for division in function.instructions().collect::<Vec<_>>() {
        if let Some(opcode) = division.opcode().filter(|opcode| opcode.is_division()) {
            replace(division, guard_division(division, opcode));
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
