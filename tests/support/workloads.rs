//! A kernel and numbers for the tests that need some work to be done, of whatever kind.

use super::{Buffer, Kernel, Session};

/// A step whose result shows every lost, repeated or reordered launch.
pub const FOLD: &str = "kernel void fold(global uint *a, uint k) { size_t i = get_global_id(0); a[i] = a[i] * 3 + k; }";

/// What [`FOLD`] makes of one element.
pub fn fold(value: u32, k: u32) -> u32 {
    value.wrapping_mul(3).wrapping_add(k)
}

pub fn fold_kernel(session: &Session, buffer: &Buffer<u32>, k: u32) -> Kernel {
    let kernel = session.build(FOLD, "").kernel("fold");
    kernel.set_all(&[buffer, &k]);
    kernel
}

/// A seeded source of numbers below a bound.
pub fn random(seed: u64) -> impl FnMut(usize) -> usize {
    let mut state = seed;
    move |bound| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    }
}
