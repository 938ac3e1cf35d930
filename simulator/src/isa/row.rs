//! One vector register, as the interpreter computes with it: 32 lanes at a time, in loops that Rust vectorizes.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// The lanes in one half of a wave. A wave of 32 has only one half.
pub const LANES: usize = 32;

/// One vector register of one half.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Row(pub [u32; LANES]);

// SAFETY: a row is only integers, and its size is a multiple of its alignment, so it has no padding.
unsafe impl Zeroable for Row {}
// SAFETY: as above.
unsafe impl Pod for Row {}

/// Each lane's bit of a mask. A table vectorizes better than a shift.
const LANE_BITS: [u32; LANES] = {
    let mut bits = [1; LANES];
    let mut lane = 0;
    while lane < LANES {
        bits[lane] <<= lane;
        lane += 1;
    }
    bits
};

/// Each byte of a mask, spread over eight lanes. Computing this instead leads the compiler to masked stores, which are
/// slow on AMD's processors.
static SPREAD_BYTES: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut index = 0;
    while index < 256 * 8 {
        table[index / 8][index % 8] = 0u32.wrapping_sub((index as u32 / 8) >> (index % 8) & 1);
        index += 1;
    }
    table
};

impl Row {
    #[inline(always)]
    pub fn splat(value: u32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn from_fn(value: impl Fn(usize) -> u32) -> Self {
        let mut row = Self::default();
        for lane in 0..LANES {
            row[lane] = value(lane);
        }
        row
    }

    /// All ones in the lanes of `mask`, and zero in the others.
    #[inline(always)]
    pub fn from_mask(mask: u32) -> Self {
        bytemuck::cast(mask.to_le_bytes().map(|byte| SPREAD_BYTES[usize::from(byte)]))
    }

    /// The inverse of [`Row::from_mask`].
    #[inline(always)]
    pub fn mask(&self) -> u32 {
        let mut mask = 0;
        for lane in 0..LANES {
            mask |= self[lane] & LANE_BITS[lane];
        }
        mask
    }

    #[inline(always)]
    pub fn update(&mut self, change: impl Fn(u32) -> u32) {
        for lane in 0..LANES {
            self[lane] = change(self[lane]);
        }
    }

    /// Takes the lanes of `mask` from `new`.
    #[inline(always)]
    pub fn merge(&mut self, new: &Self, mask: u32) {
        if mask == !0 {
            *self = *new;
        } else {
            self.merge_bits(new, mask, !0);
        }
    }

    /// Puts the low 16 bits of `new` into one half of the lanes of `mask`.
    #[inline(always)]
    pub fn merge_half(&mut self, new: &Self, mask: u32, high: bool) {
        let shift = if high { 16 } else { 0 };
        self.merge_bits(&Self::from_fn(|lane| new[lane] << shift), mask, 0xffff << shift);
    }

    /// Takes `bits` of the lanes of `mask` from `new`.
    #[inline(always)]
    pub fn merge_bits(&mut self, new: &Self, mask: u32, bits: u32) {
        let chosen = Self::from_mask(mask);
        for lane in 0..LANES {
            self[lane] ^= (self[lane] ^ new[lane]) & chosen[lane] & bits;
        }
    }
}

impl Deref for Row {
    type Target = [u32; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// The lanes of `mask`, from the lowest up.
#[inline(always)]
pub fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
