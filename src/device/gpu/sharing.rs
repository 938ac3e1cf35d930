//! Memory that the GPU shares: by address with the host, and by descriptor with other processes.

use std::fs::File;
use std::ptr::NonNull;

use super::blit::Blit;
use super::heap::{Block, Region};
use super::kfd::{GPU_PAGE, Kind, Scope, host_page};
use super::open::Gpu;
use super::stream::GpuStream;
use crate::device::{Allocation, ExternalMemory, Mirror, Placement, Result};
use crate::process::Kept;

impl Gpu {
    /// # Safety
    /// As for [`crate::device::Device::mirror`].
    pub unsafe fn mirror(&'static self, address: u64, bytes: u64, kind: Mirror, placement: Placement) -> Result<Block> {
        let twin = |kind| {
            self.making_room(|| self.heap.adopt(self, Region::Twin, self.adapter.allocate_at(kind, address, bytes)))
        };
        match kind {
            Mirror::Twin => {
                twin(Kind::Vram).or_else(|error| self.spill(error, placement, bytes, || twin(Kind::System)))
            }
            Mirror::InPlace => {
                if !self.node().integrated {
                    // SAFETY: one byte changes, and a kernel that runs meanwhile may see either value.
                    unsafe { self.bus_mark().write(0, &[1]) };
                }
                // SAFETY: passed on to the caller.
                self.heap.adopt(self, Region::Coherent, unsafe { self.adapter.pin_in_place(address, bytes) })
            }
        }
    }

    /// # Safety
    /// As for [`crate::device::Device::pin`].
    pub unsafe fn pin(&'static self, address: u64, bytes: u64) -> Result<Pinned> {
        // SAFETY: passed on to the caller.
        let (pages, address) = unsafe { self.adapter.pin(address, bytes, true) }?;
        Ok(Pinned { _pages: self.heap.adopt(self, Region::Spill, Ok(pages))?, address })
    }
}

/// The program's own memory, at an address of the GPU's.
pub struct Pinned {
    _pages: Block,
    address: u64,
}

impl Allocation for Pinned {
    fn address(&self) -> u64 {
        self.address
    }

    fn host_pointer(&self) -> Option<NonNull<u8>> {
        None
    }
}

/// A whole buffer of the kernel driver, never a slot of a slab. The kernel keeps it while any process has it.
pub struct DmaBuf {
    gpu: &'static Gpu,
    block: Block,
    file: Kept<File>,
}

impl DmaBuf {
    pub fn create(gpu: &'static Gpu, bytes: u64) -> Result<DmaBuf> {
        let mut file = None;
        let block = gpu.making_room(|| {
            let made = gpu.adapter.allocate(Kind::Vram, bytes, GPU_PAGE).and_then(|memory| {
                file = Some(memory.export()?);
                Ok(memory)
            });
            gpu.heap.adopt(gpu, Region::Vram, made)
        })?;
        // Not every kernel clears VRAM, and an importer sees the whole of the last page.
        GpuStream::run(gpu, |batch| {
            batch.release = Scope::System;
            batch.fill(block.address(), bytes.next_multiple_of(host_page()), &[0]).map(drop)
        })?;
        Ok(DmaBuf { gpu, block, file: Kept::new(file.expect("the block was exported")) })
    }

    pub fn import(gpu: &'static Gpu, file: File) -> Result<DmaBuf> {
        Ok(DmaBuf { gpu, block: gpu.heap.adopt(gpu, Region::Vram, gpu.adapter.import(&file))?, file: Kept::new(file) })
    }
}

impl Allocation for DmaBuf {
    fn address(&self) -> u64 {
        self.block.address()
    }

    fn host_pointer(&self) -> Option<NonNull<u8>> {
        None
    }
}

/// All of a GPU's queues share the level 2 cache, so one fence serves them all.
impl ExternalMemory for DmaBuf {
    fn file(&self) -> &Kept<File> {
        &self.file
    }

    fn acquire(&self) -> Result<()> {
        self.gpu.rings.note_outside_write();
        Ok(())
    }

    fn release(&self) -> Result<()> {
        GpuStream::run(self.gpu, |batch| batch.barrier(Scope::Agent, Scope::System).map(drop))
    }
}
