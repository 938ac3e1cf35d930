//! A KFD and an AMD GPU in software.
//!
//! Preloaded into a program, this library answers for `/dev/kfd` and its topology, and executes the packets and machine
//! code that the program submits. It shares nothing with the driver, so that it cannot repeat the driver's mistakes.
//!
//! A call travels down: `preload` (libc and libdrm) → `kfd` (the kernel driver) → `gpu` (firmware and caches) →
//! [`isa`] (the compute units). `memory` holds the bytes that they all work on.

mod chip;
mod clock;
mod counters;
mod debugger;
mod gpu;
pub mod isa;
mod kfd;
mod memory;
mod options;
mod preload;
mod quirks;
mod report;
mod report_file;
mod topology;
