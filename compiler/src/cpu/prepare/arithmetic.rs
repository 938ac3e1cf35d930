//! Settles, before any optimization, the two things in arithmetic that LLVM would otherwise be free to choose.

use amdocl_abi::target::Isa;

use crate::leniency;
use crate::llvm::{Builder, Opcode, Value};

/// Gives: integer divisions that are defined for all operands, and multiply-adds that are either fused or not.
pub fn settle(function: Value, isa: Isa) {
    leniency::guard_divisions(function);
    let calls = function.instructions().filter(|call| call.intrinsic().as_deref() == Some("fmuladd"));
    for call in calls.collect::<Vec<_>>() {
        call.replace_uses_with(multiply_add(call, isa));
        call.erase();
    }
}

fn multiply_add(call: Value, isa: Isa) -> Value {
    let (builder, arguments) = (Builder::before(call), call.arguments());
    if isa.has_fma() {
        return builder.intrinsic("fma", &[call.ty()], &arguments);
    }
    builder.binary(Opcode::FAdd, builder.binary(Opcode::FMul, arguments[0], arguments[1]), arguments[2])
}
