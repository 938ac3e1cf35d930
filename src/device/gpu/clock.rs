//! GPU ticks to host time.
//!
//! A tick is measured from the latest joint reading of both clocks, never from zero, so the error in the rate is
//! multiplied by milliseconds rather than by the uptime. The rate comes from readings some seconds apart, and follows
//! the drift between the two crystals.

use super::kfd::Adapter;
use crate::sync::Mutex;

/// The counter runs at 100 MHz, or at 25 on older chips.
pub const RESOLUTION_NS: usize = 40;

const REACH_NS: u64 = 50_000_000;
const BASELINE_NS: u64 = 4_000_000_000;

/// Ticks and nanoseconds at one moment.
type Reading = (u64, u64);

pub struct Clock(Mutex<Readings>);

struct Readings {
    oldest: Reading,
    /// The next `oldest`.
    middle: Reading,
    latest: Reading,
}

impl Clock {
    pub fn new(first: Reading) -> Clock {
        Clock(Mutex::new(Readings::new(first)))
    }

    /// Converts a start and an end that have both passed.
    pub fn to_host(&self, adapter: &Adapter, ticks: [u64; 2]) -> [u64; 2] {
        let mut readings = self.0.lock();
        if !readings.reaches(ticks[1]) {
            match adapter.sample_clocks() {
                Ok(reading) => readings.record(reading),
                Err(error) => crate::log!("{error}"),
            }
        }
        ticks.map(|tick| readings.convert(tick))
    }
}

impl Readings {
    fn new(first: Reading) -> Readings {
        Readings { oldest: first, middle: first, latest: first }
    }

    fn record(&mut self, reading: Reading) {
        // The counter restarts when the machine resumes.
        if reading.0 < self.latest.0 {
            *self = Readings::new(reading);
        }
        if reading.1 - self.middle.1 > BASELINE_NS {
            (self.oldest, self.middle) = (self.middle, reading);
        }
        self.latest = reading;
    }

    /// Looking no further than the baseline is long keeps the error below that of the readings themselves.
    fn reaches(&self, tick: u64) -> bool {
        self.convert(tick).abs_diff(self.latest.1) < REACH_NS.min(self.latest.1 - self.oldest.1)
    }

    fn convert(&self, tick: u64) -> u64 {
        let since = |now: u64, then: u64| i128::from(now) - i128::from(then);
        let (ticks, nanoseconds) = (since(self.latest.0, self.oldest.0), since(self.latest.1, self.oldest.1));
        (i128::from(self.latest.1) + since(tick, self.latest.0) * nanoseconds / ticks.max(1)).max(0) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_does_not_grow_with_uptime_or_drift() {
        const YEAR: u64 = 365 * 86_400 * 1_000_000_000;
        // 100 MHz, running 50 ppm fast after a minute. Readings are up to 2 µs late.
        let ticks = |ns: u64| (1 << 60) + ns / 10 + ns.saturating_sub(YEAR + 60_000_000_000) / 200_000;
        let read = |ns: u64| (ticks(ns), ns + ns / 1000 % 2000);
        let mut readings = Readings::new(read(YEAR));
        let mut taken = 0;
        for now in (YEAR..YEAR + 120_000_000_000).step_by(1_234_567).skip(1) {
            let event = now - 100_000;
            if !readings.reaches(ticks(event)) {
                readings.record(read(now));
                taken += 1;
            }
            assert!(readings.convert(ticks(event)).abs_diff(event) < 6_000);
        }
        assert!(taken < 2500, "{taken}");
    }
}
