//! Counts of what the client did, for its tests to read.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct Counter(AtomicU64);

impl Counter {
    pub fn count(&self) {
        self.add(1);
    }

    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn subtract(&self, amount: u64) {
        self.0.fetch_sub(amount, Relaxed);
    }
}

macro_rules! counters {
    ($($counter:ident)*) => {
        $(pub static $counter: Counter = Counter(AtomicU64::new(0));)*

        /// Every counter's name and value.
        pub fn all() -> impl Iterator<Item = (String, u64)> {
            [$((stringify!($counter).to_lowercase(), $counter.0.load(Relaxed))),*].into_iter()
        }
    };
}

counters! {
    IOCTLS WAITS INTERRUPTS DOORBELLS PACKETS DISPATCHES BARRIERS WAVE_INSTRUCTIONS SDMA_PACKETS SDMA_COPIES
    SDMA0_COPIES TIMESTAMPS HOST_BYTES_READ
    SYSTEM_ACQUIRES SYSTEM_RELEASES CODE_INVALIDATIONS HDP_DRAINS SCRATCH_STALLS FAULTS
    ALLOCATIONS ALLOCATED_BYTES VRAM_BYTES PINS QUEUES EVENTS
}

/// The value of the counter called `name`, or `u64::MAX` if there is none.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn amdocl_sim_counter(name: *const c_char) -> u64 {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    all().find(|(known, _)| known.as_bytes() == name).map_or(u64::MAX, |(_, value)| value)
}
