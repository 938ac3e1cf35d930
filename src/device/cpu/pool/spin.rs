//! Waiting for another core without the kernel's help.

use std::ops::Deref;

use crate::process;

/// About what it costs to sleep and be woken.
const SPIN_NS: u64 = 50_000;

/// About what it costs to switch threads and back.
const TURN_NS: u64 = 5_000;

/// Whether `is_done` came to hold within the time that sleeping would have cost.
pub fn spin_until(is_done: impl FnMut() -> bool) -> bool {
    spin(is_done, |_| std::hint::spin_loop())
}

/// As [`spin_until`], for a thread that nobody waits for. It offers its CPU to others after every short turn, and at
/// once if it `is_in_the_way`. On a crowded machine each launch would otherwise cost a whole spin on every CPU.
pub fn idle_until(is_done: impl FnMut() -> bool, is_in_the_way: impl Fn() -> bool) -> bool {
    let mut turn_end = TURN_NS;
    spin(is_done, |spent| {
        if spent >= turn_end || is_in_the_way() {
            turn_end = spent + TURN_NS;
            std::thread::yield_now();
        } else {
            std::hint::spin_loop();
        }
    })
}

/// `pause` is told the nanoseconds spent so far.
fn spin(mut is_done: impl FnMut() -> bool, mut pause: impl FnMut(u64)) -> bool {
    if is_done() {
        return true;
    }
    let start = process::now_ns();
    while let spent @ ..SPIN_NS = process::now_ns() - start {
        pause(spent);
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
