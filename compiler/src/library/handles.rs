//! Gives images, samplers, pipes and their kin on the CPU the pointer types that they have on the GPU.
//!
//! For `spir64`, clang makes each of them a type of its own that nothing can be cast to or from. The library defines
//! functions on the pointers instead, and such a call and its callee agree only once this has run.

use crate::llvm::{Module, Opcode, Type, TypeKind, Value};

const OPENING: &str = "target(\"spirv.";

const CONSTANT: &str = "ptr addrspace(2)";
const GLOBAL: &str = "ptr addrspace(1)";

/// A kernel without handles pays nothing.
pub fn lower(module: Module) -> Result<Module, String> {
    retype(module, pointer_for)
}

/// Lowers pipes, reservations, queues and device events alone. This cannot wait until a kernel is generated: where
/// source compares two queues or events, clang's IR is not valid.
pub fn lower_global(module: Module) -> Result<Module, String> {
    retype(module, |rest| pointer_for(rest).filter(|&pointer| pointer == GLOBAL))
}

/// The C API cannot change the type of a value, but text can.
fn retype(module: Module, pointer_for: fn(&str) -> Option<&'static str>) -> Result<Module, String> {
    let is_handle = |ty: &Type| {
        ty.kind() == TypeKind::Other && format!("{ty:?}").strip_prefix(OPENING).and_then(pointer_for).is_some()
    };
    let has_handles = |function: Value| {
        let TypeKind::Function { result, parameters } = function.content_type().kind() else { return false };
        let mut loads = function.instructions().filter(|instruction| instruction.opcode() == Some(Opcode::Load));
        is_handle(&result) || parameters.iter().any(is_handle) || loads.any(|load| is_handle(&load.ty()))
    };
    if !module.functions().any(has_handles) {
        return Ok(module);
    }
    // Quotes inside strings and names are escaped, so only a type can match.
    let text = module.to_string();
    let mut pieces = text.split(OPENING);
    let mut lowered = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        lowered.extend(match (pointer_for(piece), piece.split_once(')')) {
            (Some(pointer), Some((_, rest))) => [pointer, rest],
            _ => [OPENING, piece],
        });
    }
    Module::from_text(&lowered)
}

/// `rest` is what follows [`OPENING`].
fn pointer_for(rest: &str) -> Option<&'static str> {
    match rest.split_once('"')?.0 {
        "Image" | "Sampler" => Some(CONSTANT),
        "Pipe" | "Queue" | "DeviceEvent" | "ReserveId" => Some(GLOBAL),
        _ => None,
    }
}
