//! Gives images, samplers, pipes and their kin on the CPU the pointer types that they have on the GPU.
//!
//! For `spir64`, clang makes each of them a type of its own that nothing can be cast to or from. The library defines
//! functions on the pointers instead, and such a call and its callee agree only once this has run.

use crate::llvm::{Module, Type, TypeKind};

const OPENING: &str = "target(\"spirv.";

/// The C API cannot change the type of a value, but text can. A kernel without handles pays nothing for that.
pub fn lower(module: Module) -> Result<Module, String> {
    let is_handle = |ty: &Type| {
        ty.kind() == TypeKind::Other && format!("{ty:?}").strip_prefix(OPENING).and_then(pointer_for).is_some()
    };
    let passes_handles = module.functions().any(|function| match function.content_type().kind() {
        TypeKind::Function { result, parameters } => is_handle(&result) || parameters.iter().any(is_handle),
        _ => false,
    });
    if !passes_handles {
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
        "Image" | "Sampler" => Some("ptr addrspace(2)"),
        "Pipe" | "Queue" | "DeviceEvent" | "ReserveId" => Some("ptr addrspace(1)"),
        _ => None,
    }
}
