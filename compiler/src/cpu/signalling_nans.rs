//! Keeps a signalling NaN from passing through a minimum or a maximum.
//!
//! OpenCL's `fmax(NaN, 0)` is 0 for any NaN, and so is `NaN > 0 ? NaN : 0`. LLVM makes AArch64's `fmaxnm` of both, which
//! gives 0 only if the NaN is quiet.

use crate::llvm::{Builder, Opcode, Value};

/// Must follow the optimizer, which would undo it.
pub fn stop_at_extrema(function: Value) {
    for instruction in function.instructions().collect::<Vec<_>>() {
        let builder = Builder::before(instruction);
        if let Some(name @ ("minnum" | "maxnum")) = instruction.intrinsic().as_deref() {
            let exact = name.replace("num", "imumnum");
            instruction.replace_uses_with(builder.intrinsic(&exact, &[instruction.ty()], &instruction.arguments()));
            instruction.erase();
        } else if instruction.opcode() == Some(Opcode::Select) && picks_what_it_compares(instruction) {
            // `freeze` takes no instruction, and hides the comparison.
            instruction.set_operand(0, builder.freeze(instruction.operand(0)));
        }
    }
}

fn picks_what_it_compares(select: Value) -> bool {
    let comparison = select.operand(0);
    comparison.opcode() == Some(Opcode::FCmp)
        && (0..2).any(|side| [select.operand(1), select.operand(2)].contains(&comparison.operand(side)))
}
