//! SDMA queues.

use super::{COHERENT, Gpu, eventually, pair, peek, poke};

/// A ring of one page.
pub struct Sdma {
    ring: u64,
    /// The write pointer, and then the read pointer.
    pub pointers: u64,
    pub doorbell: u64,
}

impl Sdma {
    pub fn new(gpu: &Gpu) -> Self {
        let (ring, pointers) = (gpu.page(COHERENT).address, gpu.page(COHERENT).address);
        let block = gpu.ioctl(0x02, [ring, pointers, pointers + 8, 0, pair(4096, gpu.id), pair(1, 100), 7]).unwrap();
        Self { ring, pointers, doorbell: gpu.doorbell(block[3]) }
    }

    /// Returns the new write pointer.
    pub fn submit(&self, dwords: &[u32]) -> u64 {
        let start: u64 = peek(self.pointers);
        (start..).step_by(4).zip(dwords).for_each(|(offset, &dword)| poke(self.ring + offset % 4096, dword));
        let end = start + dwords.len() as u64 * 4;
        poke(self.pointers, end);
        poke(self.doorbell, end);
        end
    }

    pub fn read_pointer(&self) -> u64 {
        peek(self.pointers + 8)
    }

    pub fn run(&self, dwords: &[u32]) {
        let end = self.submit(dwords);
        eventually(|| self.read_pointer() == end);
    }

    /// A packet of `header`, an address and then `rest`.
    pub fn packet(header: u32, address: u64, rest: &[u32]) -> Vec<u32> {
        [&[header, address as u32, (address >> 32) as u32], rest].concat()
    }

    pub fn copy(source: u64, target: u64, size: u32) -> [u32; 7] {
        [1, size - 1, 0, source as u32, (source >> 32) as u32, target as u32, (target >> 32) as u32]
    }
}
