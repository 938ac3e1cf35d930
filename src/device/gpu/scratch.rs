//! Finding memory for a queue's private variables and spills.

use super::heap::{Block, Region};
use super::kfd::ScratchRules;
use super::open::Gpu;
use crate::device::{Allocation, Error, Result};
use crate::log;

/// The hardware takes the address without its low bits.
const ALIGNMENT: u64 = 64 << 10;

pub struct Scratch {
    block: Block,
    pub wave_bytes: u64,
    /// No more waves than this use scratch at once.
    pub waves: u64,
}

impl Scratch {
    /// Enough for every wave that the GPU can hold, or else for as many as memory allows.
    pub fn allocate(gpu: &'static Gpu, private_bytes: u64, lanes: u64) -> Result<Scratch> {
        let rules = ScratchRules::of(gpu.node());
        let wave_bytes = rules.wave_bytes(private_bytes, lanes).ok_or(Error::OutOfDeviceMemory)?;
        let in_vram = rules.occupancies(wave_bytes).map(|waves| (Region::Vram, waves));
        let last_resort = rules.occupancies(wave_bytes).last().map(|waves| (Region::Spill, waves));
        for (region, waves) in in_vram.chain(last_resort) {
            let block = match gpu.take(region, waves * wave_bytes, ALIGNMENT) {
                Err(Error::OutOfDeviceMemory) => continue,
                other => other?,
            };
            let all = rules.all_waves();
            if waves < all || region != Region::Vram {
                log!(
                    "scratch: asked for {} bytes and got {} of {}; {waves} of {all} waves ({}%) can run at once",
                    all * wave_bytes,
                    waves * wave_bytes,
                    if region == Region::Vram { "VRAM" } else { "system memory" },
                    100 * waves / all,
                );
            }
            return Ok(Scratch { block, wave_bytes, waves });
        }
        Err(Error::OutOfDeviceMemory)
    }

    pub fn address(&self) -> u64 {
        self.block.address()
    }
}
