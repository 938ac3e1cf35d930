//! The driver's `process`, with loom's threads and a clock that does not depend on the machine.

use std::cell::Cell;
use std::io;
use std::ops::Range;

use loom::thread::{Builder, JoinHandle};

loom::thread_local! {
    static CLOCK_NS: Cell<u64> = Cell::new(0);
}

/// Each look at the clock takes longer than a spin may last, so a spinning thread tests its condition once.
pub fn now_ns() -> u64 {
    CLOCK_NS.with(|clock| clock.replace(clock.get() + 1_000_000))
}

pub fn put_this_thread_s_clock_ahead() {
    CLOCK_NS.with(|clock| clock.set(1 << 60));
}

/// loom's usual stack is too small for a build without optimization.
pub fn spawn(body: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    Builder::new().stack_size(1 << 15).spawn(body).unwrap()
}

pub fn spawn_thread_with_stack(_name: &str, _bytes: usize, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn(body);
    Ok(())
}

/// Every thread has room to be a guest.
pub fn stack_of_this_thread() -> Range<usize> {
    0..usize::MAX
}

pub fn generation() -> u32 {
    0
}

/// Contains nothing, since a panic is how loom reports a fault.
pub fn contain_panic<T>(body: impl FnOnce() -> T) -> Option<T> {
    Some(body())
}
