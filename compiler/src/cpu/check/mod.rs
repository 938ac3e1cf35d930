//! The compiler's half of the checking modes of `docs/checking.md`. `src/device/cpu/check/` is the driver's.
//!
//! Needs: the inlined work-item function and its subroutines, with their [`marks`], before any pass has reasoned from
//! the absence of undefined behaviour, which would delete or distort the very accesses that are looked for.
//! Gives: the same, in which no access leaves its object, and which under [`Checks::All`] tells the driver of each.
//!
//! Every pointer has an [`origins::Origin`] computed beside it, and every value that may be unset a [`tags`] entry.
//! Built-ins are inlined by now, and so `vload4` or an atomic is checked at the line that called it.

mod bounds;
mod catalog;
mod insertion;
mod marks;
mod origins;
mod runtime;
mod tags;
mod touch;
mod watch;

use amdocl_abi::check::{Catalog, Checks};
use amdocl_abi::kernel::Signature;

use self::bounds::Guards;
use self::catalog::Numbering;
pub use self::marks::{mark_arguments, mark_built_ins, mark_declarations, mark_variables};
use self::origins::Origins;
use self::runtime::Calls;
use self::watch::Watch;
use super::ir::SERIAL;
use super::work_item::{definitions, item};
use crate::conventions::DEBUG_MARK;
use crate::llvm::{Builder, Machine, Module, Opcode, Place, Type, Value};

pub fn insert(
    module: &Module,
    signature: &Signature,
    checks: Checks,
    sub_group_size: u32,
    machine: &Machine,
) -> Result<Catalog, String> {
    module.run_passes("function(unreachableblockelim,mem2reg)", Some(machine))?;
    let functions: Vec<_> = definitions(module).collect();
    let globals: Vec<_> = module.globals().collect();
    let (calls, numbering, layout) = (&Calls::new(module), Numbering::new(), module.layout());
    let guards = Guards { module, calls, numbering: &numbering, may_go_on: checks == Checks::All };
    for &function in &functions {
        let instructions: Vec<_> = function.instructions().collect();
        let touches: Vec<_> = instructions.iter().flat_map(|&it| touch::touches(it, layout)).collect();
        let mut origins = Origins::new(module, calls, &numbering, signature, function);
        if function == item(module) {
            origins.note_hidden_escapes(&globals);
        }
        instructions.iter().for_each(|&instruction| origins.note_escapes(instruction));
        let with_origin = |touch: touch::Touch| origins.of(touch.pointer).map(|origin| (touch, origin));
        let mut accesses: Vec<_> = touches.into_iter().filter_map(with_origin).collect();
        for (touch, origin) in accesses.iter_mut().filter(|(touch, _)| !origins.is_inside(touch)) {
            origin.object = guards.guard(touch, *origin);
        }
        for &instruction in &instructions {
            guards.follow_stops(instruction);
            instruction.allow_wrap();
        }
        if checks == Checks::All {
            let item = calls.linear_id(function);
            Watch { calls, numbering: &numbering, layout, function, item }.insert(&instructions, &accesses);
        }
        instructions.into_iter().filter(|it| it.opcode() == Some(Opcode::Alloca)).for_each(pad);
        // It now calls the driver.
        function.remove_attribute(Place::Function, "memory");
    }
    marks::erase(module);
    calls.name_work_item(&functions);
    // The driver is told which work-item is running before each call that it may refuse.
    definitions(module).filter(|&it| it != item(module)).for_each(|it| it.set_text_attribute(SERIAL, ""));
    if !module.has_mark(DEBUG_MARK) {
        module.strip_debug_info();
    }
    Ok(numbering.finish(&signature.name, sub_group_size))
}

/// With a gap behind each private variable, the driver can tell the end of one from the start of the next.
fn pad(variable: Value) {
    let padded = Builder::before(variable).alloca(Type::structure(&[variable.allocated_type(), Type::int(8)], true));
    padded.set_operand(0, variable.operand(0));
    padded.set_alignment(variable.alignment());
    variable.replace_uses_with(padded);
    variable.erase();
}
