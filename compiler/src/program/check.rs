//! Finds what would stop a kernel from getting native code. That code is made later, when the kernel is used, so the
//! check is made now, while `clBuildProgram` can still report it.

use std::collections::HashMap;

use amdocl_abi::target::Target;

use super::obstacles;
use crate::conventions;
use crate::library;
use crate::llvm::{Module, TypeKind, Value};

/// The most IR instructions in a kernel once every call is inlined, a number that can double with each function.
const MAX_INLINED_INSTRUCTIONS: u64 = 50_000_000;

/// The error is a log.
pub fn executable(module: &Module, target: &Target) -> Result<(), String> {
    let mut log = String::new();
    for symbol in module.functions().chain(module.globals()).filter(|symbol| symbol.is_declaration()) {
        let name = symbol.name();
        let provided = symbol.is_function()
            && (name.starts_with("llvm.") || library::defines(&name, target) || obstacles::reason(&name).is_some());
        // Uses are listed newest first.
        if !provided && let Some(&user) = symbol.users().last() {
            let kind = if symbol.is_function() { "function" } else { "variable" };
            log += &error_at(user, &format!("undefined {kind} '{}'", readable(&name)));
        }
    }
    if matches!(target, Target::Cpu(_)) {
        // Programs try a GPU's assembly and fall back when the build fails. An empty statement only binds the optimizer.
        let has_text = |instruction: &Value| instruction.inline_assembly().is_some_and(|text| !text.trim().is_empty());
        if let Some(call) = module.functions().flat_map(Value::instructions).find(has_text) {
            log += &error_at(call, "the CPU device has no inline assembly");
        }
    }
    let mut sizes = InlinedSizes::default();
    for kernel in conventions::kernels(module) {
        if sizes.of(kernel).map_err(|error| log.clone() + &error)? > MAX_INLINED_INSTRUCTIONS {
            let (name, limit) = (kernel.name(), MAX_INLINED_INSTRUCTIONS);
            log += &format!("error: kernel '{name}' has more than {limit} instructions once its calls are inlined\n");
        }
    }
    if log.is_empty() { Ok(()) } else { Err(log) }
}

/// `None` for a function that is being measured.
#[derive(Default)]
struct InlinedSizes(HashMap<Value, Option<u64>>);

impl InlinedSizes {
    /// Fails on a call that cannot be inlined.
    fn of(&mut self, function: Value) -> Result<u64, String> {
        self.0.insert(function, None);
        let mut size = 0u64;
        for instruction in function.instructions() {
            size = size.saturating_add(match instruction.callee().map(|callee| (callee, self.0.get(&callee))) {
                None => 1,
                Some((callee, _)) if !fits(instruction, callee) => {
                    let message =
                        format!("'{}' is defined with other types than this call has", readable(&callee.name()));
                    return Err(error_at(instruction, &message));
                }
                Some((_, Some(&Some(known)))) => known,
                Some((callee, None)) => self.of(callee)?,
                Some((callee, Some(None))) => {
                    let message = format!(
                        "recursive call to '{}' cannot become a loop, and OpenCL has no recursion",
                        readable(&callee.name())
                    );
                    return Err(error_at(instruction, &message));
                }
            });
        }
        self.0.insert(function, Some(size));
        Ok(size)
    }
}

/// Separately compiled modules can disagree about a function.
fn fits(call: Value, callee: Value) -> bool {
    let TypeKind::Function { result, parameters } = callee.content_type().kind() else { return false };
    let arguments: Vec<_> = call.arguments().into_iter().map(Value::ty).collect();
    result == call.ty() && (arguments == parameters || callee.is_declaration())
}

fn error_at(user: Value, message: &str) -> String {
    match user.is_instruction().then(|| user.source_location()).flatten() {
        Some(location) => format!("{location}: error: {message}\n"),
        None => format!("error: {message}\n"),
    }
}

/// A symbol as the source spells it. Where that leaves out its parameters' types, the symbol follows.
fn readable(symbol: &str) -> String {
    match conventions::split_mangled(symbol) {
        Some((name, _)) => format!("{name}' as '{symbol}"),
        None => symbol.trim_start_matches(conventions::BODY_PREFIX).into(),
    }
}
