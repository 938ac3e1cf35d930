//! An interpreter of gfx1100 machine code.
//!
//! LLVM's disassembler turns an instruction into text, and the text becomes a closure with its operands resolved.
//! Straight runs of closures are kept in a [`CodeCache`]. A vector closure works on 32 lanes at once, in loops that
//! the Rust compiler vectorizes; a wave of 64 is two such halves, as it is in the hardware.

mod code;
mod disassembler;
mod dispatch;
mod fault;
mod group;
mod host;
mod launch;
mod machine;
mod memory;
mod noise;
mod scalar;
mod syntax;
mod trap;
mod vector;
mod wave;

pub use code::{CodeCache, undecodable};
pub use dispatch::{Dispatch, Progress};
pub use fault::{Access, Fault, FaultKind, Site};
pub use launch::{Descriptor, Launch, Scratch, TrapHandler};
pub use machine::{Cache, Denied, Machine, Path};
