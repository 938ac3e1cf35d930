//! Decides what LLVM would otherwise be free to choose in arithmetic: what a division by zero gives, and which
//! multiply-adds are fused. All widths and variants of a kernel then give the same results.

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

/// Gives: arithmetic that rounds the same way at every width and in every variant. Fast maths has had its say in the
/// optimizer, and what it would have let the code generator fuse is fused here.
pub fn fix_rounding(function: Value, isa: Isa) {
    let is_sum =
        |sum: &Value| matches!(sum.opcode(), Some(Opcode::FAdd | Opcode::FSub)) && sum.ty().scalar() != Type::float(16);
    for sum in
        function.instructions().filter(|sum| isa.has_fma() && is_sum(sum) && sum.may_be_fused()).collect::<Vec<_>>()
    {
        let is_product =
            |term: Value| term.opcode() == Some(Opcode::FMul) && term.may_be_fused() && term.users().len() == 1;
        let Some(side) = (0..2).find(|&side| is_product(sum.operand(side)) && sum.operand(0) != sum.operand(1)) else {
            continue;
        };
        let (builder, product) = (Builder::before(sum), sum.operand(side));
        let mut arguments = [product.operand(0), product.operand(1), sum.operand(1 - side)];
        if sum.opcode() == Some(Opcode::FSub) {
            let subtracted = &mut arguments[if side == 0 { 2 } else { 0 }];
            *subtracted = builder.negate_float(*subtracted);
        }
        sum.replace_uses_with(builder.intrinsic("fma", &[sum.ty()], &arguments));
        sum.erase();
        product.erase();
    }
    function.instructions().for_each(Value::clear_fast_math);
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
