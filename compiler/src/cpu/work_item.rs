//! Finds the functions in a module that every stage works on.
//!
//! The *work-item function* is the kernel with its calls inlined, as one work-item runs it. It takes the argument block
//! and the group's local memory. The functions that were not inlined into it are its *subroutines*.

use std::collections::HashSet;

use amdocl_abi::kernel::Signature;

use super::ir::is_serial;
use crate::llvm::{Module, Place, Value};

/// The name of the work-item function.
pub const ITEM: &str = "work.item";

pub fn item(module: &Module) -> Value {
    module.function(ITEM).expect("the work-item function")
}

/// The work-item function and its subroutines.
pub fn definitions(module: &Module) -> impl Iterator<Item = Value> + use<> {
    module.functions().filter(|function| !function.is_declaration())
}

/// The subroutines with a wide form that `function` reaches, each after those that it calls.
pub fn callees_first(function: Value) -> Vec<Value> {
    fn visit(function: Value, seen: &mut HashSet<Value>, order: &mut Vec<Value>) {
        for callee in function.instructions().filter_map(Value::callee) {
            if !callee.is_declaration() && !is_serial(callee) && seen.insert(callee) {
                visit(callee, seen, order);
                order.push(callee);
            }
        }
    }
    let mut order = Vec::new();
    visit(function, &mut HashSet::new(), &mut order);
    order
}

/// Marks a function's first parameter as the argument block.
pub fn describe_argument_block(function: Value, signature: &Signature) {
    function.add_attribute(Place::Parameter(0), "noalias", 0);
    function.add_attribute(Place::Parameter(0), "readonly", 0);
    if signature.block_bytes > 0 {
        function.add_attribute(Place::Parameter(0), "dereferenceable", signature.block_bytes.into());
    }
}
