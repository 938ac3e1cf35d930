//! Brings the work-item function into the form that the analyses and the widener rely on.
//!
//! Gives: a reducible graph of two-way branches with one return; loops with a preheader and one latch, in LCSSA form;
//! each barrier last in its block, before a jump to a block that has no other way in; no hints to the optimizer
//! but the scopes of `objects.rs`.

use super::{lock_step, reconvergence};
use crate::cpu::analysis::{Flow, Lanes, PrivateArrays, Repetition, Shapes, repetition};
use crate::cpu::ir::{Access, is_serial};
use crate::cpu::primitive::Primitive;
use crate::cpu::work_item::{definitions, item};
use crate::llvm::{Builder, Machine, Module, Opcode, Type, TypeKind, Value};

/// Takes out what the widener has no use for, and what would end the host.
pub fn drop_hints(module: &Module) {
    for instruction in definitions(module).flat_map(Value::instructions) {
        let function = instruction.block().function();
        if Access::of(instruction).is_some() && !instruction.is_atomic() && is_serial(function) {
            // A buffer in the host's memory may have any alignment.
            instruction.set_alignment(1);
        }
        if instruction.opcode() == Some(Opcode::Unreachable) {
            // Undefined behaviour ends the work-item, not the host.
            let TypeKind::Function { result, .. } = function.content_type().kind() else { unreachable!() };
            Builder::before(instruction).ret((!result.is_void()).then(|| result.zero()));
            instruction.erase();
        } else if instruction.intrinsic().is_some_and(|name| is_hint(&name)) || handles_event(instruction) {
            instruction.erase();
        }
    }
}

pub fn normalize(module: &Module, machine: &Machine) -> Result<(), String> {
    drop_hints(module);
    simplify_loops(module, machine)?;
    let is_barrier = |&instruction: &Value| Primitive::called_by(instruction) == Some(Primitive::Barrier);
    item(module).instructions().filter(is_barrier).collect::<Vec<_>>().into_iter().for_each(end_block_with);
    add_stops(module)
}

/// The part of the normal form that the graph's analysis needs.
pub fn simplify_loops(module: &Module, machine: &Machine) -> Result<(), String> {
    let passes = "function(lower-constant-intrinsics,lower-switch,unreachableblockelim,mergereturn,fix-irreducible,\
        dce,loop-simplify,lcssa)";
    module.run_passes(passes, Some(machine))
}

/// Adds the barriers and joins that kernels written for GPUs get there for nothing.
fn add_stops(module: &Module) -> Result<(), String> {
    let stop_before = |instruction: Value, primitive: &str| {
        let function = module.declare(primitive, Type::function(Type::void(), &[]));
        end_block_with(Builder::before(instruction).call(function, &[]));
    };
    let mut flow = Flow::new(item(module))?;
    let steps = lock_step::steps(&flow);
    // A work-item that holds a lock must not stop for those that wait for it.
    if !steps.is_empty()
        && flow.loops.iter().all(|blocks| repetition(&flow, blocks, module.layout()) != Repetition::Wait)
    {
        steps.into_iter().for_each(|access| stop_before(access, "__amdocl_barrier"));
        flow = Flow::new(item(module))?;
    }
    if flow.has_barriers() {
        let arrays = PrivateArrays::new(item(module), module.layout(), 1)?;
        let in_group = Shapes::new(&flow, &arrays, module.layout(), Lanes::Group, 1);
        let joins = reconvergence::joins(&flow, &in_group.divergent);
        for join in reconvergence::with_crossroads(joins, &flow, &in_group.divergent) {
            stop_before(join.instructions().nth(join.phis().count()).expect("a terminator"), "__amdocl_join");
        }
    }
    Ok(())
}

fn end_block_with(barrier: Value) {
    let resume = barrier.block();
    let head = resume.split_off_head(barrier.next_instruction().expect("a terminator follows"));
    Builder::at_end(head).jump(resume);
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
