//! Images, samplers and immutable memory, through the system's loader.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is an OpenCL call that the test spells out")]
#![allow(non_upper_case_globals, reason = "channel orders have the specification's names")]

mod creation;
mod formats;
mod sampling;
mod transfers;

use amdocl_test_support as support;
use support::cl::*;
use support::{Format, random};

const OPTIONS: &str = "-cl-std=CL3.0";

const WORDS: Format = [CL_R, CL_UNSIGNED_INT32];

/// The width, height, depth and layers of one small image of each type.
const SIZES: [[usize; 4]; 5] = [[7, 0, 0, 0], [7, 0, 0, 3], [7, 5, 0, 0], [7, 5, 0, 3], [7, 5, 3, 0]];

#[test]
fn all_on_a_simulated_gpu() {
    support::repeat_all_on_simulated_gpu();
}

#[test]
fn a_sample_on_each_simulated_family() {
    support::repeat_on_other_families(&["sampling::"]);
}
