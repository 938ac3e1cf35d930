//! Settles, before any optimization, the two things in arithmetic that LLVM would otherwise be free to choose.

use amdocl_abi::target::Isa;

use crate::leniency;
use crate::llvm::{Builder, Opcode, Type, Value};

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
    // x86 has no fused operation on halves, and LLVM would call a function for each lane. A float holds the exact product.
    if call.ty().scalar() == Type::float(16) {
        let wide: Vec<_> =
            arguments.iter().map(|&it| builder.cast(Opcode::FPExt, it, it.ty().with_scalar(Type::float(32)))).collect();
        let sum = builder.binary(Opcode::FAdd, builder.binary(Opcode::FMul, wide[0], wide[1]), wide[2]);
        return builder.cast(Opcode::FPTrunc, sum, call.ty());
    }
    if isa.has_fma() {
        return builder.intrinsic("fma", &[call.ty()], &arguments);
    }
    builder.binary(Opcode::FAdd, builder.binary(Opcode::FMul, arguments[0], arguments[1]), arguments[2])
}
