//! The GPU's clock, which has neither the host's unit, nor its origin, nor quite its rate.

use rustix::time::{ClockId, clock_gettime};

pub const NOMINAL_KHZ: u32 = 100_000;
const DRIFT_PER_MILLION: u128 = 40;
/// About three years.
const ORIGIN: u64 = 1 << 53;

pub fn host_nanoseconds(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn ticks() -> u64 {
    let nominal = u128::from(host_nanoseconds(ClockId::MonotonicRaw)) * u128::from(NOMINAL_KHZ) / 1_000_000;
    ORIGIN + (nominal * (1_000_000 + DRIFT_PER_MILLION) / 1_000_000) as u64
}
