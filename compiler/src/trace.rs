//! Showing a kernel's way through the compiler.

/// Receives the text of the stages that the user asked to see.
pub trait Trace {
    fn wants(&self, stage: &str) -> bool;

    fn show(&mut self, stage: &str, text: &str);
}
