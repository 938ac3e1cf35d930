//! Removes the attributes and metadata by which clang promises LLVM that a program keeps certain rules, such as those
//! on aliasing, since real programs break them.

use crate::conventions;
use crate::llvm::{Opcode, Place, Value};

/// Lets memory be read as another type than it was written as, and a `bool` in memory hold any byte.
pub fn drop_from_accesses(function: Value) {
    let broken: &[_] = match function.text_attribute(conventions::STRICT_ALIASING) {
        Some(_) => &["range", "noundef"],
        None => &["range", "noundef", "tbaa", "tbaa.struct"],
    };
    let is_access =
        |instruction: &Value| matches!(instruction.opcode(), Some(Opcode::Load | Opcode::Store | Opcode::Call));
    for access in function.instructions().filter(is_access) {
        broken.iter().for_each(|kind| access.remove_metadata(kind));
    }
}

/// Lets any value be infinite or not a number, and an unsigned index stand for a negative one, as in `row[id - 1]`.
///
/// Kernels that are built with `-cl-fast-relaxed-math` still start a search for the least value at `INFINITY`.
pub fn drop_from_values(function: Value) {
    drop_from_signature(function, function.parameters().len());
    for attribute in ["no-infs-fp-math", "no-nans-fp-math"] {
        if function.text_attribute(attribute).is_some() {
            function.set_text_attribute(attribute, "false");
        }
    }
    for instruction in function.instructions() {
        instruction.allow_infinity_and_nan();
        instruction.allow_negative_offset();
        if instruction.callee().is_some() {
            drop_from_signature(instruction, instruction.arguments().len());
        }
    }
}

/// `holder` is a function or a call.
fn drop_from_signature(holder: Value, parameters: usize) {
    // The driver sets every argument of a kernel.
    let is_kernel = holder.is_function() && conventions::is_kernel(holder);
    for place in (0..parameters as u32).map(Place::Parameter).chain([Place::Result]) {
        holder.remove_attribute(place, "nofpclass");
        if !is_kernel {
            holder.remove_attribute(place, "noundef");
        }
    }
}
