//! The built-in functions, run through the driver and compared with plain Rust on seeded inputs.

mod atomics;
mod collectives;
mod conversions;
mod elementwise;
mod extensions;
mod floating;
mod habits;
mod integer;
mod memory;
mod numbers;
mod pragmas;
mod printf;
mod unspecified;
mod work_item;

use amdocl_test_support as support;

/// Turns on every built-in.
const OPTIONS: &str = "-cl-std=CL3.0";

const PRAGMAS: &str = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n";

#[test]
fn all_on_a_simulated_gpu() {
    support::repeat_all_on_simulated_gpu();
}

#[test]
fn a_sample_on_each_simulated_family() {
    support::repeat_on_other_families(&["atomics::", "collectives::", "memory::", "printf::", "work_item::"]);
}
