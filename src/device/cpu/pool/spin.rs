//! Waiting for another core without the kernel's help.

use std::ops::Deref;

use crate::process;

/// About what it costs to sleep and be woken.
const SPIN_NS: u64 = 50_000;

/// Whether `is_done` came to hold within the time that sleeping would have cost.
pub fn spin_until(mut is_done: impl FnMut() -> bool) -> bool {
    if is_done() {
        return true;
    }
    let deadline = process::now_ns() + SPIN_NS;
    while process::now_ns() < deadline {
        std::hint::spin_loop();
        if is_done() {
            return true;
        }
    }
    false
}

/// Keeps a value off its neighbours' cache lines, which are fetched in pairs.
#[derive(Default)]
#[repr(align(128))]
pub struct Padded<T>(pub T);

impl<T> Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
