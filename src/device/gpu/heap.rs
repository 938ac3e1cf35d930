//! Memory regions, a slab allocator for small buffers, and look-up by address.
//!
//! A buffer from the kernel costs several ioctls and at least a page. Small requests are instead rounded up to a power
//! of two and served from slabs of equal slots, which makes every slot naturally aligned.
//!
//! Kernels leave dirty lines in the level 2 cache, which would later overwrite whatever the host or another process puts
//! in that memory. Linux flushes after an unmap only on some chips (`kfd_flush_tlb_after_unmap`). So freed memory waits
//! in *quarantine* for a write-back, unless its next user is this GPU again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::ptr::NonNull;

use super::kfd::{Adapter, Kind, Memory};
use super::open::Gpu;
use crate::device::{Allocation, Error, Result};
use crate::sync::Mutex;

const SMALLEST_SLOT: u64 = 256;
const LARGEST_SLOT: u64 = 256 << 10;
const LARGEST_SLAB: u64 = 2 << 20;
const MOST_SLOTS: u64 = 1024;

/// One write-back serves this many freed slots of shared memory.
const MOST_QUARANTINED_SLOTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    Vram,
    /// System memory standing in for VRAM. Only the GPU has it at this address.
    Spill,
    /// Coarse-grained system memory: the GPU caches it, and the host sees it between commands. Whoever writes to
    /// it from the host must [say so](super::ring::Rings::note_outside_write).
    Shared,
    /// Fine-grained system memory.
    Coherent,
    /// The GPU's copy of pages that the host has at the same address.
    Twin,
}

impl Region {
    fn kind(self) -> Kind {
        match self {
            Region::Vram | Region::Twin => Kind::Vram,
            Region::Spill | Region::Shared => Kind::System,
            Region::Coherent => Kind::Coherent,
        }
    }

    fn is_on_host(self) -> bool {
        matches!(self, Region::Shared | Region::Coherent)
    }
}

#[derive(Default)]
pub struct Heap {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By address. A large buffer is a slab of one slot.
    slabs: BTreeMap<u64, Slab>,
    /// The slabs that have a free slot, by region and slot size.
    open: HashMap<(Region, u64), BTreeSet<u64>>,
    quarantine: Quarantine,
}

#[derive(Default)]
struct Quarantine {
    /// They go back to the kernel.
    slabs: Vec<Slab>,
    /// Slots of shared memory, which the host may write as soon as they are taken again.
    slots: Vec<u64>,
}

struct Slab {
    memory: Memory,
    region: Region,
    slot_bytes: u64,
    free: Vec<u64>,
}

impl Slab {
    fn is_unused(&self) -> bool {
        self.free.len() as u64 == self.memory.bytes() / self.slot_bytes
    }
}

impl Heap {
    pub fn allocate(&self, gpu: &'static Gpu, region: Region, bytes: u64, alignment: u64) -> Result<Block> {
        let size = bytes.max(alignment).max(SMALLEST_SLOT);
        let slot_bytes = (size <= LARGEST_SLOT).then(|| size.next_power_of_two());
        let address = match slot_bytes.and_then(|slot_bytes| self.state.lock().take(region, slot_bytes)) {
            Some(address) => address,
            None => {
                let (bytes, alignment) =
                    slot_bytes.map_or((size, alignment), |slot| ((slot * MOST_SLOTS).min(LARGEST_SLAB), slot));
                let memory = gpu.adapter.allocate(region.kind(), bytes, alignment).map_err(refusal)?;
                self.state.lock().add(region, slot_bytes.unwrap_or(memory.bytes()), memory)
            }
        };
        Ok(Block { gpu, region, address, bytes })
    }

    /// Takes in a buffer that was made elsewhere. It stays whole, and goes back to the kernel with its block.
    pub fn adopt(&self, gpu: &'static Gpu, region: Region, made: io::Result<Memory>) -> Result<Block> {
        let memory = made.map_err(refusal)?;
        let bytes = memory.bytes();
        Ok(Block { gpu, region, address: self.state.lock().add(region, bytes, memory), bytes })
    }

    fn free(&self, block: &Block) {
        let mut state = self.state.lock();
        if block.region == Region::Shared && !state.is_whole_slab(block.address) {
            state.quarantine.slots.push(block.address);
        } else if let Some(slab) = state.put_back(block.address) {
            if slab.region.kind() == Kind::Coherent {
                drop(state);
                return drop(slab);
            }
            state.quarantine.slabs.push(slab);
        }
        if !state.quarantine.slabs.is_empty() || state.quarantine.slots.len() >= MOST_QUARANTINED_SLOTS {
            drop(state);
            self.end_quarantine(block.gpu);
        }
    }

    /// Gives back the empty slabs that are kept for the next request.
    pub fn trim(&self, gpu: &'static Gpu) {
        self.end_quarantine(gpu);
        let mut state = self.state.lock();
        let unused: Vec<_> = state.slabs.iter().filter(|(_, slab)| slab.is_unused()).map(|(&start, _)| start).collect();
        for start in unused {
            let slab = state.remove(start);
            state.quarantine.slabs.extend(slab);
        }
        drop(state);
        self.end_quarantine(gpu);
    }

    /// If the cache cannot be written back now, the memory stays in quarantine until the next call.
    fn end_quarantine(&self, gpu: &'static Gpu) {
        let Quarantine { mut slabs, slots } = std::mem::take(&mut self.state.lock().quarantine);
        // A lost GPU runs no packet, so its memory goes back as it would if the process ended.
        let may_go = slabs.len() + slots.len() == 0 || gpu.rings.write_back(gpu) || gpu.check().is_err();
        let mut state = self.state.lock();
        if may_go {
            slabs.extend(slots.into_iter().filter_map(|slot| state.put_back(slot)));
        } else {
            state.quarantine.slabs.append(&mut slabs);
            state.quarantine.slots.extend(slots);
        }
    }

    /// The region of a range of host addresses, if that is memory that the GPU has already.
    pub fn region_of(&self, address: u64, bytes: u64) -> Option<Region> {
        let state = self.state.lock();
        let (start, slab) = state.slabs.range(..=address).next_back()?;
        (slab.region != Region::Twin && address + bytes <= start + slab.memory.bytes()).then_some(slab.region)
    }

    /// Maps the kernel's buffer that holds the block at `address` to another GPU too.
    pub fn lend(&self, address: u64, borrower: &Adapter) -> Result<()> {
        let mut state = self.state.lock();
        let (_, slab) = state.slabs.range_mut(..=address).next_back().expect("the block is of this heap");
        Ok(slab.memory.lend(borrower)?)
    }

    /// Where a faulting address lies, as a clause, if it is close behind a buffer.
    pub fn locate(&self, address: u64) -> Option<String> {
        let state = self.state.lock();
        let (start, slab) = state.slabs.range(..=address).next_back()?;
        let bytes = slab.memory.bytes();
        let beyond = address.checked_sub(start + bytes).filter(|&beyond| beyond < bytes)?;
        let what = if slab.slot_bytes == bytes { "a buffer" } else { "a slab of small buffers" };
        Some(format!("{beyond} bytes past the end of {what} at {start:#x}"))
    }
}

fn refusal(error: io::Error) -> Error {
    if error.kind() == ErrorKind::OutOfMemory { Error::OutOfDeviceMemory } else { error.into() }
}

impl State {
    /// Returns the first slot, already taken.
    fn add(&mut self, region: Region, slot_bytes: u64, memory: Memory) -> u64 {
        let start = memory.address();
        let free: Vec<_> = (1..memory.bytes() / slot_bytes).rev().map(|slot| start + slot * slot_bytes).collect();
        if !free.is_empty() {
            self.open.entry((region, slot_bytes)).or_default().insert(start);
        }
        self.slabs.insert(start, Slab { memory, region, slot_bytes, free });
        start
    }

    fn is_whole_slab(&self, address: u64) -> bool {
        self.slabs.get(&address).is_some_and(|slab| slab.slot_bytes == slab.memory.bytes())
    }

    fn take(&mut self, region: Region, slot_bytes: u64) -> Option<u64> {
        let open = self.open.get_mut(&(region, slot_bytes))?;
        let free = &mut self.slabs.get_mut(open.first()?)?.free;
        if free.len() == 1 {
            open.pop_first();
        }
        free.pop()
    }

    /// Returns the slab if it is no longer needed. The last one of a size stays, so that a loop that makes and
    /// releases one buffer never reaches the kernel.
    fn put_back(&mut self, address: u64) -> Option<Slab> {
        let (&start, slab) = self.slabs.range_mut(..=address).next_back()?;
        if slab.slot_bytes == slab.memory.bytes() {
            return self.slabs.remove(&start);
        }
        slab.free.push(address);
        let open = self.open.entry((slab.region, slab.slot_bytes)).or_default();
        open.insert(start);
        if slab.is_unused() && open.len() > 1 { self.remove(start) } else { None }
    }

    fn remove(&mut self, start: u64) -> Option<Slab> {
        let slab = self.slabs.remove(&start)?;
        self.open.get_mut(&(slab.region, slab.slot_bytes))?.remove(&start);
        Some(slab)
    }
}

/// Memory from the heap. Its first content is arbitrary.
pub struct Block {
    gpu: &'static Gpu,
    region: Region,
    address: u64,
    bytes: u64,
}

impl Block {
    /// # Safety
    /// Nothing else uses that part of the block meanwhile.
    pub unsafe fn write(&self, offset: u64, data: &[u8]) {
        assert!(self.region.is_on_host() && offset + data.len() as u64 <= self.bytes);
        // SAFETY: the range is mapped on the host, and the caller has it to itself.
        unsafe { std::ptr::copy_nonoverlapping(data.as_ptr(), (self.address + offset) as *mut u8, data.len()) };
    }
}

impl Allocation for Block {
    fn address(&self) -> u64 {
        self.address
    }

    fn host_pointer(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.address as *mut u8).filter(|_| self.region.is_on_host())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if !self.gpu.adapter.is_inherited() {
            self.gpu.heap.free(self);
        }
    }
}
