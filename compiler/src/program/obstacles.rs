//! Code that the device cannot run, in a program whose other kernels it can.
//!
//! Such code is replaced by a call of an undefined function whose name gives the reason. A call survives linking and
//! inlining, so the kernels that are affected are simply those that reach one.

use crate::llvm::{Builder, Module, Type, Value};

const PREFIX: &str = "amdocl.obstacle: ";

pub fn replace_body(module: &Module, function: Value, reason: &str) {
    function.delete_body();
    let builder = Builder::at_end(function.append_block(""));
    builder.call(module.add_function(&format!("{PREFIX}{reason}"), Type::function(Type::void(), &[])), &[]);
    builder.unreachable();
}

/// `None` for the name of any ordinary function.
pub(super) fn reason(name: &str) -> Option<&str> {
    name.strip_prefix(PREFIX)
}
