//! The functions that stay calls. Such a subroutine runs for one work-item at a time and keeps its variables on the
//! stack.

use std::collections::HashSet;

use super::local_memory;
use crate::cpu::primitive::Primitive;
use crate::llvm::{Module, Value};

/// A kernel that inlines to no more instructions than this has no subroutines.
const LARGEST_FLAT_KERNEL: u64 = 50_000;

pub fn choose(module: &Module, kernel: Value) -> HashSet<Value> {
    let primitives = module.functions().filter(|&function| Primitive::of_function(function).is_some());
    crate::subroutines::choose(kernel, LARGEST_FLAT_KERNEL, primitives.chain(local_memory::variables(module)))
}
