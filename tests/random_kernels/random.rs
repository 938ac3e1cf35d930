//! SplitMix64, so that a seed means the same kernel for ever.

use std::cell::Cell;

pub struct Random(Cell<u64>);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(Cell::new(seed.wrapping_mul(0xd134_2543_de82_ef95)))
    }

    pub fn below(&self, end: usize) -> usize {
        self.0.set(self.0.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mix = |x: u64, shift: u32, factor: u64| (x ^ (x >> shift)).wrapping_mul(factor);
        (mix(mix(mix(self.0.get(), 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb), 31, 1) % end as u64) as usize
    }

    pub fn one_in(&self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Mostly small, and often next to where an integer type wraps.
    pub fn word(&self) -> u32 {
        match self.below(8) {
            0..4 => self.below(40) as u32,
            4 => self.pick(&[0x100, 0x1_0000, 0x8000_0000, 0u32]).wrapping_sub(self.below(24) as u32),
            5 => 1 << self.below(10),
            _ => self.below(1 << 32) as u32,
        }
    }
}
