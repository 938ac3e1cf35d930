//! The functions that stay calls. Such a subroutine runs for one work-item at a time and keeps its variables on the
//! stack.

use std::collections::HashSet;

use super::{definitions, local_memory};
use crate::cpu::ir::{Access, is_private};
use crate::cpu::primitive::Primitive;
use crate::llvm::{Module, Opcode, Value};

/// A kernel that inlines to no more instructions than this has no subroutines.
const LARGEST_FLAT_KERNEL: u64 = 50_000;

pub fn choose(module: &Module, kernel: Value) -> HashSet<Value> {
    let primitives = module.functions().filter(|&function| Primitive::of_function(function).is_some());
    // A loop that waits for another work-item can give way to it only in the kernel's own function.
    let may_wait = |function: &Value| {
        function.instructions().any(|access| {
            let is_shared = || Access::of(access).is_some_and(|access| !is_private(access.address));
            access.is_atomic() || access.opcode() == Some(Opcode::Fence) || (access.is_volatile() && is_shared())
        })
    };
    let anchors = primitives.chain(local_memory::variables(module)).chain(definitions(module).filter(may_wait));
    crate::subroutines::choose(kernel, LARGEST_FLAT_KERNEL, anchors)
}
