//! A KFD and an AMD GPU in software.

pub mod isa;
