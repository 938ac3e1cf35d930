//! An interpreter of machine code for gfx9 to gfx12.
//!
//! LLVM's disassembler turns an instruction into text, which is brought into one spelling for all families and then
//! becomes a closure with its operands resolved. What else differs between them is in `family.rs`.
//!
//! Straight runs of closures are kept in a [`CodeCache`]. A vector closure works on 32 lanes at once, in loops that
//! the Rust compiler vectorizes; a wave of 64 is two such halves, as it is in the hardware.

mod code;
mod disassembler;
mod dispatch;
mod family;
mod fault;
mod group;
mod handler;
mod host;
mod launch;
mod machine;
mod memory;
mod noise;
mod place;
mod row;
mod scalar;
mod spelling;
mod syntax;
mod trap;
mod vector;
mod wave;

pub use code::{CodeCache, undecodable};
pub use dispatch::{Dispatch, Progress};
pub use family::Isa;
pub use fault::{Access, Fault, FaultKind, Site};
pub use launch::{Descriptor, Launch, Scratch, TrapHandler};
pub use machine::{Cache, Denied, Machine, Path};
