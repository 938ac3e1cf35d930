//! Memory that the GPU shares: by address with the host.

use super::heap::{Block, Region};
use super::kfd::Kind;
use super::open::Gpu;
use crate::device::{Mirror, Result};

impl Gpu {
    /// # Safety
    /// As for [`crate::device::Device::mirror`].
    pub unsafe fn mirror(&'static self, address: u64, bytes: u64, kind: Mirror) -> Result<Block> {
        let twin = |kind| {
            self.making_room(|| self.heap.adopt(self, Region::Twin, self.adapter.allocate_at(kind, address, bytes)))
        };
        match kind {
            Mirror::Twin => twin(Kind::Vram).or_else(|error| self.spill(error, bytes, || twin(Kind::System))),
            // SAFETY: passed on to the caller.
            Mirror::InPlace => {
                self.heap.adopt(self, Region::Coherent, unsafe { self.adapter.pin_in_place(address, bytes) })
            }
        }
    }
}
