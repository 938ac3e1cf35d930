//! The types and layouts that the driver and the compiler process must agree on: their requests and replies, how a
//! kernel is called on each device, and the program binary.

pub mod binary;
pub mod check;
pub mod cpu;
pub mod enqueue;
pub mod gpu;
pub mod il;
pub mod image;
pub mod inputs;
mod isa;
pub mod kernel;
pub mod language;
pub mod options;
pub mod pipe;
pub mod printf;
pub mod profile;
pub mod program;
pub mod protocol;
pub mod target;
pub mod topology;
pub mod variant;
