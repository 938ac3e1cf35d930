//! Gives images, samplers, pipes and the other opaque types on the CPU the pointer types that they have on the GPU.
//!
//! For `spir64`, clang makes each of them a type of its own that nothing can be cast to or from. The library defines
//! functions on the pointers instead, and such a call and its callee agree only once this has run.

use std::collections::BTreeSet;

use crate::llvm::{Module, Opcode, TypeKind};

/// How the text of such a type starts. Its name follows.
const OPENING: &str = "target(\"";

const CONSTANT: &str = "ptr addrspace(2)";
const GLOBAL: &str = "ptr addrspace(1)";

/// The event of an asynchronous copy is never looked into, and keeps its type.
const COPY_EVENT: &str = "spirv.Event";

/// A kernel without handles pays nothing.
pub fn lower(module: Module) -> Result<Module, String> {
    retype(module, |_| true)
}

/// Lowers pipes, reservations, queues and device events alone. This cannot wait until a kernel is generated: where
/// source compares two queues or events, clang's IR is not valid.
pub fn lower_global(module: Module) -> Result<Module, String> {
    retype(module, |pointer| pointer == GLOBAL)
}

/// The C API cannot change the type of a value, but text can.
fn retype(module: Module, is_wanted: fn(&str) -> bool) -> Result<Module, String> {
    let replacement = |name: &str| pointer_for(name).filter(|pointer| is_wanted(pointer));
    let found = handle_types(&module);
    if let Some(name) = found.iter().find(|name| pointer_for(name).is_none() && *name != COPY_EVENT) {
        return Err(format!("the type '{name}' is not supported"));
    }
    if found.iter().all(|name| replacement(name).is_none()) {
        return Ok(module);
    }
    // Quotes inside strings and names are escaped, so only a type can match.
    let text = module.to_string();
    let mut pieces = text.split(OPENING);
    let mut lowered = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        lowered.extend(match (piece.split('"').next().and_then(replacement), piece.split_once(')')) {
            (Some(pointer), Some((_, rest))) => [pointer, rest],
            _ => [OPENING, piece],
        });
    }
    let lowered = Module::from_text(&lowered)?;
    match handle_types(&lowered).iter().find(|name| replacement(name).is_some()) {
        Some(name) => Err(format!("this LLVM prints the type '{name}' in an unknown way")),
        None => Ok(lowered),
    }
}

/// The names of those that the module's functions take, return or load.
fn handle_types(module: &Module) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for function in module.functions() {
        let TypeKind::Function { result, parameters } = function.content_type().kind() else { continue };
        let loads = function.instructions().filter(|instruction| instruction.opcode() == Some(Opcode::Load));
        let types = parameters.into_iter().chain([result]).chain(loads.map(|load| load.ty()));
        names.extend(types.filter_map(|ty| ty.extension_name()));
    }
    names
}

fn pointer_for(name: &str) -> Option<&'static str> {
    match name {
        "spirv.Image" | "spirv.Sampler" => Some(CONSTANT),
        "spirv.Pipe" | "spirv.Queue" | "spirv.DeviceEvent" | "spirv.ReserveId" => Some(GLOBAL),
        _ => None,
    }
}
