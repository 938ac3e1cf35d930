//! Carries line tables from the kernel to its entry function. Without them, all this does nothing.
//!
//! A location is valid only in the function that its chain of inlined calls ends in. So the kernel's description is
//! handed to the work-item function and on to the entry, and the widener need only copy locations. Built-ins have no
//! lines of their own, and inlining gives them their caller's.

use super::work_item::{definitions, item};
use crate::llvm::{Module, Value};

/// Comes before `kernel` is inlined into the work-item function.
pub fn adopt(module: &Module, kernel: Value) {
    let mut owner = kernel;
    while owner.opening().is_none() {
        // The kernel of an enqueued block has no lines, and only passes its arguments on.
        match owner.instructions().filter_map(Value::callee).filter(|it| !it.is_declaration()).collect::<Vec<_>>()[..] {
            [only] if only.users().len() == 1 => owner = only,
            _ => return module.strip_debug_info(),
        }
    }
    item(module).take_lines_of(owner);
}

/// Gives an instruction with no line that of the next in its block, and the loops over work-items the kernel's first.
pub fn fill_gaps(module: &Module) {
    for function in definitions(module) {
        let Some(opening) = function.opening() else { continue };
        for block in function.blocks() {
            let mut next = opening;
            for instruction in block.instructions().collect::<Vec<_>>().into_iter().rev() {
                next = instruction.location().unwrap_or(next);
                instruction.set_location(Some(next));
            }
        }
    }
}
