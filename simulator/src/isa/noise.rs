//! Seeded noise, for storage that the hardware does not clear and for choices that it does not promise.

use std::sync::LazyLock;

const POOL_WORDS: usize = 1 << 14;

/// Copying from a pool is much faster than drawing each word.
static POOL: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let mut noise = Noise::new(0);
    (0..2 * POOL_WORDS).map(|_| noise.draw()).collect()
});

pub struct Noise(u64);

impl Noise {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub fn draw(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        (self.0 >> 32) as u32
    }

    /// At most 64 KiB.
    pub fn bytes(&mut self, length: usize) -> &'static [u8] {
        &bytemuck::cast_slice(&POOL[self.draw() as usize % POOL_WORDS..])[..length]
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(4 * POOL_WORDS) {
            chunk.copy_from_slice(self.bytes(chunk.len()));
        }
    }
}
