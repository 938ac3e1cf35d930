//! Answers what the library asks about the target, by replacing calls with constants.
//!
//! This comes before widening, which can then see through the choice between an instruction and its stand-in.

use amdocl_abi::target::Target;
use amdocl_abi::{cpu, gpu};

use crate::conventions::DEBUG_MARK;
use crate::llvm::{AtomicOp, Builder, LOCAL_SPACE, Module, Type, Value};

/// The local variable in which work-group functions exchange values.
pub const GROUP_SCRATCH: &str = "group.scratch";

pub fn answer(module: &Module, target: &Target, sub_group_size: u32) {
    let (has_fma, has_ldexp, max_group_size) = match target {
        Target::Cpu(target) => (target.isa.has_fma(), target.isa.has_ldexp(), cpu::MAX_GROUP_SIZE),
        Target::Gpu(_) => (true, true, gpu::MAX_GROUP_SIZE),
    };
    let most_sub_groups = max_group_size / sub_group_size;
    replace_calls(module, "__amdocl_has_fma", || Value::bool(has_fma));
    replace_calls(module, "__amdocl_has_ldexp", || Value::bool(has_ldexp));
    replace_calls(module, "__amdocl_group_scratch", || {
        let slots =
            module.add_variable(GROUP_SCRATCH, Type::int(64).array(1 + u64::from(most_sub_groups)), LOCAL_SPACE);
        slots.set_alignment(8);
        slots
    });
    replace_calls(module, "__amdocl_is_debug", || Value::bool(module.has_mark(DEBUG_MARK)));
    if let Some(function) = module.function("__amdocl_subtract_if_enough") {
        // Clang has no built-in for this instruction.
        let (builder, parameters) = (Builder::at_end(function.append_block("")), function.parameters());
        builder.ret(Some(builder.atomic_update(AtomicOp::LLVMAtomicRMWBinOpUSubCond, parameters[0], parameters[1])));
    }
    if let Target::Gpu(target) = target {
        // No instruction of gfx10 moves values between the halves of a wave of 64.
        let is_split = sub_group_size == 64 && target.chip.starts_with("gfx10");
        replace_calls(module, "__amdocl_permutes_whole_wave", || Value::bool(!is_split));
    }
}

fn replace_calls(module: &Module, name: &str, answer: impl FnOnce() -> Value) {
    let Some(function) = module.function(name) else { return };
    let answer = answer();
    for call in function.users() {
        call.replace_uses_with(answer);
        call.erase();
    }
    function.erase();
}
