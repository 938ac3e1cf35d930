//! The GPU's clock, which has neither the host's unit, nor its origin, nor quite its rate.

pub const NOMINAL_KHZ: u32 = 100_000;
const DRIFT_PER_MILLION: u128 = 40;
/// About three years.
const ORIGIN: u64 = 1 << 53;

pub fn host_nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn ticks() -> u64 {
    let nominal = u128::from(host_nanoseconds(libc::CLOCK_MONOTONIC_RAW)) * u128::from(NOMINAL_KHZ) / 1_000_000;
    ORIGIN + (nominal * (1_000_000 + DRIFT_PER_MILLION) / 1_000_000) as u64
}
