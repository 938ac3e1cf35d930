//! Brings the work-item function into the form that the analyses and the widener rely on.
//!
//! Gives: a reducible graph of two-way branches with one return; loops with a preheader and one latch, in LCSSA form;
//! each barrier last in its block, before a jump to a block that has no other way in; no hints to the optimizer.

use super::{block_moves, definitions, item};
use crate::cpu::ir::{Access, indexes_small_object};
use crate::cpu::primitive::Primitive;
use crate::llvm::{Builder, Machine, Module, Opcode, TypeKind, Value};

pub fn normalize(module: &Module, machine: &Machine) -> Result<(), String> {
    for instruction in definitions(module).flat_map(Value::instructions) {
        let function = instruction.block().function();
        instruction.clear_metadata();
        if function != item(module) && Access::of(instruction).is_some() && !instruction.is_atomic() {
            // A subroutine is compiled as it stands, and a buffer in the host's memory may have any alignment.
            instruction.set_alignment(1);
        }
        if instruction.opcode() == Some(Opcode::Unreachable) {
            // Undefined behaviour ends the work-item, not the host.
            let TypeKind::Function { result, .. } = function.content_type().kind() else { unreachable!() };
            Builder::before(instruction).ret((!result.is_void()).then(|| result.zero()));
            instruction.erase();
        } else if instruction.intrinsic().is_some_and(|name| is_hint(&name)) || handles_event(instruction) {
            instruction.erase();
        } else if instruction.opcode() == Some(Opcode::ZExt) && indexes_small_object(instruction) {
            let signed = Builder::before(instruction).resize(instruction.operand(0), instruction.ty(), true);
            instruction.replace_uses_with(signed);
            instruction.erase();
        }
    }
    block_moves::expand(item(module), module.layout());
    let passes = "function(lower-constant-intrinsics,lower-switch,unreachableblockelim,mergereturn,fix-irreducible,\
        dce,loop-simplify,lcssa)";
    module.run_passes(passes, Some(machine))?;
    let is_barrier = |&instruction: &Value| Primitive::called_by(instruction) == Some(Primitive::Barrier);
    for barrier in item(module).instructions().filter(is_barrier).collect::<Vec<_>>() {
        let resume = barrier.block();
        let head = resume.split_off_head(barrier.next_instruction().expect("a terminator follows"));
        Builder::at_end(head).jump(resume);
    }
    Ok(())
}

fn is_hint(intrinsic: &str) -> bool {
    matches!(
        intrinsic,
        "assume"
            | "lifetime.start"
            | "lifetime.end"
            | "experimental.noalias.scope.decl"
            | "prefetch"
            | "sideeffect"
            | "trap"
            | "debugtrap"
    )
}

/// Copies finish before they return, so nothing ever looks inside an `event_t`, whose type no vector can hold.
fn handles_event(instruction: Value) -> bool {
    Access::of(instruction).map_or(instruction.ty(), |access| access.ty).kind() == TypeKind::Other
}
