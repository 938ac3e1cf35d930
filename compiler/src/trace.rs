//! The hook through which each stage of the compiler shows its result, as `--print` asks. It has nothing to do with
//! `AMDOCL_TRACE`.

use amdocl_abi::profile::Explanation;

use crate::llvm::Module;

/// Receives the text of the stages that the user asked to see.
pub trait Trace {
    fn wants(&self, stage: &str) -> bool;

    fn show(&mut self, stage: &str, text: &str);

    /// Receives the stage `remarks`.
    fn explain(&mut self, explanation: Explanation) {
        self.show("remarks", &explanation.remarks.iter().map(|remark| format!("{remark}\n")).collect::<String>());
    }
}

pub fn show_module(trace: &mut dyn Trace, stage: &str, module: &Module) {
    if trace.wants(stage) {
        trace.show(stage, &module.to_string());
    }
}
