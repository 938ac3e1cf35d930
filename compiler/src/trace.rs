//! Showing a kernel's way through the compiler.

use crate::llvm::Module;

/// Receives the text of the stages that the user asked to see.
pub trait Trace {
    fn wants(&self, stage: &str) -> bool;

    fn show(&mut self, stage: &str, text: &str);
}

pub fn show_module(trace: &mut dyn Trace, stage: &str, module: &Module) {
    if trace.wants(stage) {
        trace.show(stage, &module.to_string());
    }
}
