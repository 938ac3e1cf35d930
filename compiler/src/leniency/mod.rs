//! Gives a meaning to things that kernels do and that LLVM assumes never happen.
//!
//! OpenCL says that such an operation gives some value. LLVM would not merely do that. It would call the result poison,
//! delete the store that takes it and the branch that tests it, and conclude that no work-item ever gets that far.
//!
//! All this is done when a kernel's code is made, so that it also covers SPIR, SPIR-V and binaries of earlier releases.
//! `docs/compiler.md` lists what a program may rely on.

mod arithmetic;
mod conversions;
mod promises;
mod unset;

pub use arithmetic::guard_divisions;
pub use unset::{born_at, has_zero};

use crate::llvm::{Module, Value};

/// Needs: the program's own code, not yet optimized. The library needs none of this, and would only be slower for it.
pub fn before_linking(module: &Module) {
    unset::define_initializers(module);
    for function in definitions(module) {
        promises::drop_from_accesses(function);
        unset::fill_variables(module, function);
        for instruction in function.instructions() {
            unset::define_operands(instruction);
        }
        for instruction in function.instructions() {
            arithmetic::define(instruction);
        }
        for instruction in function.instructions() {
            conversions::pass_through_int(instruction);
        }
        unset::return_at_end(function);
    }
}

/// Needs: the program and the built-ins that it calls, not yet optimized together.
pub fn after_linking(module: &Module) {
    module.functions().for_each(promises::drop_from_values);
    definitions(module).flat_map(Value::instructions).for_each(conversions::saturate);
}

/// Takes out what only served to keep the optimizer honest, so that it costs nothing at run time.
pub fn after_optimizing(module: &Module) {
    unset::drop_fills(module);
    definitions(module).flat_map(Value::instructions).for_each(conversions::stop_saturating);
}

fn definitions(module: &Module) -> impl Iterator<Item = Value> + use<> {
    module.functions().filter(|function| !function.is_declaration())
}

fn replace(instruction: Value, new: Value) {
    instruction.replace_uses_with(new);
    instruction.erase();
}
