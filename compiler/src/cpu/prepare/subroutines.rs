//! Inlines all functions into the work-item but the *subroutines*, which stay calls and are widened on their own.

use super::local_memory;
use crate::cpu::ir::{Access, CONSTANT_SPACE, PURE, calls_pure_subroutine, is_arithmetic, is_private};
use crate::cpu::primitive::Primitive;
use crate::cpu::work_item::{callees_first, definitions, item};
use crate::llvm::{Builder, Machine, Module, Opcode, Place, Value};
use crate::subroutines::Budget;

/// For code that has to be there soon.
pub const TIGHT: Budget = Budget { built_in_copies: 60, kernel: 4_000 };
/// For code that has to be fast.
pub const GENEROUS: Budget = Budget { built_in_copies: 20_000, kernel: 50_000 };

/// `is_wanted` names functions that stay calls whatever their size. Returns whether any call was inlined.
pub fn inline_within(
    budget: Budget,
    is_wanted: impl Fn(Value) -> bool,
    module: &Module,
    machine: &Machine,
) -> Result<bool, String> {
    let subroutines = crate::subroutines::choose(item(module), budget, anchors(module), is_wanted);
    let inlined = || definitions(module).filter(|it| !subroutines.contains(it) && *it != item(module));
    if inlined().next().is_none() {
        return Ok(false);
    }
    inlined().for_each(|function| function.add_attribute(Place::Function, "alwaysinline", 0));
    module.run_passes("always-inline,globaldce", Some(machine))?;
    if let Some(left) = inlined().next() {
        return Err(format!("function {} cannot be inlined, because its address is taken", left.name()));
    }
    Ok(true)
}

/// Makes the subroutines fit to be widened.
pub fn settle(module: &Module) {
    for subroutine in callees_first(item(module)) {
        copy_parameters_by_value(subroutine, module);
        mark_if_pure(subroutine);
    }
}

fn anchors(module: &Module) -> impl Iterator<Item = Value> {
    let primitives = module.functions().filter(|&function| Primitive::of_function(function).is_some());
    // A loop that waits for another work-item can give way to it only in the kernel's own function.
    let may_wait = |function: &Value| {
        function.instructions().any(|access| {
            let is_shared = || Access::of(access).is_some_and(|access| !is_private(access.address));
            access.is_atomic() || access.opcode() == Some(Opcode::Fence) || (access.is_volatile() && is_shared())
        })
    };
    primitives.chain(local_memory::variables(module)).chain(definitions(module).filter(may_wait))
}

/// The code generator would copy a struct that is passed by value, but a widened call passes only addresses.
fn copy_parameters_by_value(subroutine: Value, module: &Module) {
    for (parameter, place) in subroutine.parameters().into_iter().zip((0..).map(Place::Parameter)) {
        let Some(ty) = subroutine.type_attribute(place, "byval") else { continue };
        let builder = Builder::before(subroutine.instructions().next().expect("a subroutine has a body"));
        let (copy, bytes) = (builder.alloca(ty), Value::i64(module.layout().size(ty) as i64));
        parameter.replace_uses_with(copy);
        builder.intrinsic("memcpy", &[copy.ty(), copy.ty(), bytes.ty()], &[copy, parameter, bytes, Value::bool(false)]);
        subroutine.users().into_iter().chain([subroutine]).for_each(|it| it.remove_attribute(place, "byval"));
    }
}

/// Calls of a pure subroutine can be merged and hoisted like arithmetic.
fn mark_if_pure(subroutine: Value) {
    let reads_table = |load: Value| {
        load.opcode() == Some(Opcode::Load) && load.operand(0).ty().address_space() == Some(CONSTANT_SPACE)
    };
    let only_computes = |instruction: Value| {
        let steers = instruction.is_terminator() || instruction.opcode() == Some(Opcode::Phi);
        steers || is_arithmetic(instruction) || reads_table(instruction) || calls_pure_subroutine(instruction)
    };
    let takes_numbers = subroutine.parameters().iter().all(|parameter| parameter.ty().address_space().is_none());
    if takes_numbers && subroutine.instructions().all(only_computes) {
        subroutine.set_text_attribute(PURE, "");
        ["memory", "nounwind", "willreturn"].iter().for_each(|it| subroutine.add_attribute(Place::Function, it, 0));
    }
}
