//! `-cl-denorms-are-zero`, which a program's IR carries as an attribute of each function.
//!
//! The attribute makes LLVM fold constants as the processor would compute them. On the GPU it also sets the mode in
//! the kernel's descriptor. On the CPU the driver sets the mode, which holds for floats and doubles alike.

use amdocl_abi::options::Options;
use amdocl_abi::target::Target;

use crate::llvm::{Builder, Module, Opcode, Type, Value};

const ALL_TYPES: &str = "denormal-fp-math";
const FLOAT_ONLY: &str = "denormal-fp-math-f32";

/// The two halves of a mode are for results and for operands.
const FLUSHED: &str = "preserve-sign,preserve-sign";
const KEPT: &str = "ieee,ieee";

/// Marks the functions that a compilation or a link has made, if its options ask for flushing.
pub fn apply_option(module: &Module, options: &Options, target: &Target) {
    if options.math.denormals_are_zero {
        set_all(module, if matches!(target, Target::Cpu(_)) { ALL_TYPES } else { FLOAT_ONLY }, FLUSHED);
    }
}

/// Whether this function of a program for the CPU is to run with denormals flushed.
pub fn are_flushed(function: Value) -> bool {
    function.text_attribute(ALL_TYPES).as_deref() == Some(FLUSHED)
}

/// A CPU kernel runs in one mode throughout, so built-ins and functions from other objects take on that of `kernel`.
pub fn spread_from(kernel: Value, module: &Module) {
    set_all(module, ALL_TYPES, if are_flushed(kernel) { FLUSHED } else { KEPT });
}

/// Makes the flush in each conversion from double to float explicit, if `kernel` flushes. Whatever the mode, LLVM
/// would otherwise test the double where the program tests the float, and find that a flushed zero is positive.
pub fn flush_conversions(module: &Module, kernel: &str) {
    let Some(kernel) = module.function(kernel) else { return };
    if !are_flushed(kernel) && kernel.text_attribute(FLOAT_ONLY).as_deref() != Some(FLUSHED) {
        return;
    }
    let narrows = |value: &Value| value.opcode() == Some(Opcode::FPTrunc) && value.ty().scalar() == Type::float(32);
    for narrowed in module.functions().flat_map(Value::instructions).filter(narrows).collect::<Vec<_>>() {
        let builder = Builder::before(narrowed.next_instruction().expect("a terminator follows"));
        let flushed = builder.intrinsic("canonicalize", &[narrowed.ty()], &[narrowed]);
        narrowed.replace_uses_with(flushed);
        flushed.set_operand(0, narrowed);
    }
}

fn set_all(module: &Module, key: &str, mode: &str) {
    let definitions = module.functions().filter(|function| !function.is_declaration());
    definitions.for_each(|function| function.set_text_attribute(key, mode));
}
