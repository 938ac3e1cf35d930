//! The only way from the GPU to memory: every address is translated and every permission checked.
//!
//! Firmware and SDMA go straight to memory. Waves go through the caches, unless the memory is coherent.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::cache::{DataCache, SCALAR_LINE, ScalarCache, Slot};
use super::hardware::{Hardware, PageFault, Refusal, UNWRITTEN};
use crate::chip::PAGE;
use crate::isa::{Access, CodeCache, Path};
use crate::memory::{Allocation, Flags, Frame, Storage};
use crate::options::Failure;
use crate::report::stop;
use crate::{counters, options, quirks};

const TLB_ENTRIES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    None,
    Agent,
    System,
}

struct Translation {
    page: u64,
    frame: Frame,
    flags: Flags,
    /// Where L2 last had the page, if the page is cached at all.
    slot: Option<Slot>,
}

struct Tlb {
    entries: [Option<Translation>; TLB_ENTRIES],
    /// User memory that was seen to be there since the last [`Bus::catch_up`].
    present: Vec<Arc<Allocation>>,
    generation: u64,
    hdp_drains: u64,
}

impl Tlb {
    #[inline]
    fn translate(&mut self, gpu: &Hardware, address: u64, access: Access) -> Result<&mut Translation, PageFault> {
        let refuse = |refusal| Err(PageFault { address, refusal });
        let page = address / PAGE;
        // Buffers are often aligned alike, so the upper bits take part.
        let entry = &mut self.entries[(page ^ page >> 8 ^ page >> 16) as usize % TLB_ENTRIES];
        entry.take_if(|translation| translation.page != page);
        let translation = match entry {
            Some(translation) => translation,
            None => {
                let Some(mut allocation) = gpu.space.find(address) else { return refuse(Refusal::NotPresent) };
                if allocation.gpu != gpu.index && allocation.is_vram() && Failure::Peer.strikes_gpu(gpu.index) {
                    allocation = nowhere(page * PAGE, &allocation);
                }
                let (flags, slot) = (allocation.flags, allocation.is_cached().then_some(0));
                let frame = Frame::new(allocation, address);
                frame.settle(self.hdp_drains);
                entry.insert(Translation { page, frame, flags, slot })
            }
        };
        let allocation = translation.frame.allocation();
        if translation.flags.contains(Flags::USERPTR) && !self.present.iter().any(|seen| Arc::ptr_eq(seen, allocation))
        {
            if allocation.has_lost_pages() {
                return refuse(Refusal::NotPresent);
            }
            self.present.push(allocation.clone());
        }
        match access {
            Access::Write if !translation.flags.contains(Flags::WRITABLE) => refuse(Refusal::ReadOnly),
            Access::Fetch if !translation.flags.contains(Flags::EXECUTABLE) => refuse(Refusal::NoExecute),
            _ => Ok(translation),
        }
    }
}

/// A page of garbage, which a broken link shows instead of that page of `allocation`.
#[cold]
fn nowhere(address: u64, allocation: &Allocation) -> Arc<Allocation> {
    let storage = Storage::vram(PAGE, false).unwrap_or_else(|error| stop!("cannot map a page: {error}"));
    Arc::new(Allocation::new(address, PAGE, allocation.flags, allocation.gpu, storage))
}

/// Cuts `size` bytes at `address` where they cross a multiple of `unit`. Gives each piece's address and place.
#[inline]
fn pieces(address: u64, size: usize, unit: u64) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (start, address) = (done, address.wrapping_add(done as u64));
        done = size.min(start + (unit - address % unit) as usize);
        (start < done).then_some((address, start..done))
    })
}

fn page_offset(address: u64) -> usize {
    (address % PAGE) as usize
}

pub struct Bus {
    pub gpu: Arc<Hardware>,
    pub data: DataCache,
    pub scalar: ScalarCache,
    /// Lent to the dispatch that is running.
    pub code: CodeCache,
    /// The queues have stopped for good, so the client has no way to write L2 back.
    pub has_crashed: bool,
    tlb: Tlb,
    /// The dispatches so far.
    launched: u64,
    /// The dispatch that ran last has not finished.
    preempted: bool,
}

impl Bus {
    pub fn new(gpu: Arc<Hardware>) -> Self {
        Self {
            gpu,
            data: DataCache::new(),
            scalar: ScalarCache::new(),
            code: CodeCache::default(),
            tlb: Tlb { entries: [const { None }; _], present: Vec::new(), generation: 0, hdp_drains: 0 },
            has_crashed: false,
            launched: 0,
            preempted: false,
        }
    }

    /// Takes notice of what the host has done: unmapping, freeing, draining the HDP. Called between seeing a packet and
    /// acting on it, since the packet may depend on any of them.
    pub fn catch_up(&mut self) {
        self.tlb.present.clear();
        let register = &self.gpu.mmio.words()[0];
        if register.load(Ordering::Relaxed) != UNWRITTEN {
            register.swap(UNWRITTEN, Ordering::Acquire);
            self.drain_hdp();
        }
        let generation = self.gpu.space.generation();
        if std::mem::replace(&mut self.tlb.generation, generation) != generation {
            self.tlb.entries.fill_with(|| None);
            if let Some(address) = self.data.drop_freed()
                && !quirks::flushes_after_unmap(self.gpu.chip)
                && !self.has_crashed
            {
                stop!(
                    "the buffer at {address:#x} was freed with dirty lines in L2, which would overwrite its next owner"
                );
            }
        }
    }

    /// Each page catches up when it is next translated.
    pub fn drain_hdp(&mut self) {
        counters::HDP_DRAINS.count();
        self.tlb.hdp_drains += 1;
        self.tlb.entries.fill_with(|| None);
    }

    /// A number for a new dispatch.
    pub fn next_dispatch(&mut self) -> u64 {
        self.launched += 1;
        self.launched
    }

    /// Runs a slice of a dispatch. `slice` says whether the dispatch has more to do.
    pub fn run_dispatch<T>(&mut self, dispatch: u64, slice: impl FnOnce(&mut Self) -> (T, bool)) -> T {
        // Dispatches that overlap may talk through atomics, which stale pages would get in the way of.
        if std::mem::replace(&mut self.data.dispatch, dispatch) != dispatch && self.preempted {
            self.data.invalidate_vector();
        }
        let result;
        (result, self.preempted) = slice(self);
        result
    }

    pub fn acquire(&mut self, scope: Scope) {
        if scope >= Scope::Agent {
            self.data.acquire_from_agent();
            self.scalar.invalidate();
        }
        if scope == Scope::System {
            counters::SYSTEM_ACQUIRES.count();
            self.data.invalidate_l2();
        }
    }

    pub fn release(&mut self, scope: Scope) {
        if scope >= Scope::Agent {
            self.data.release_to_agent();
        }
        if scope == Scope::System {
            counters::SYSTEM_RELEASES.count();
            self.data.write_back_l2();
        }
    }

    pub fn read_memory(&mut self, access: Access, address: u64, bytes: &mut [u8]) -> Result<(), PageFault> {
        pieces(address, bytes.len(), PAGE).try_for_each(|(address, piece)| {
            self.tlb.translate(&self.gpu, address, access)?.frame.read(page_offset(address), &mut bytes[piece]);
            Ok(())
        })
    }

    pub fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Result<(), PageFault> {
        pieces(address, bytes.len(), PAGE).try_for_each(|(address, piece)| {
            self.tlb.translate(&self.gpu, address, Access::Write)?.frame.write(page_offset(address), &bytes[piece]);
            Ok(())
        })
    }

    pub fn load_u32(&mut self, address: u64) -> Result<u32, PageFault> {
        let mut bytes = [0; 4];
        self.read_memory(Access::Read, address, &mut bytes).map(|()| u32::from_le_bytes(bytes))
    }

    pub fn load_u64(&mut self, address: u64) -> Result<u64, PageFault> {
        let mut bytes = [0; 8];
        self.read_memory(Access::Read, address, &mut bytes).map(|()| u64::from_le_bytes(bytes))
    }

    pub fn store_u64(&mut self, address: u64, value: u64) -> Result<(), PageFault> {
        self.write_memory(address, &value.to_le_bytes())
    }

    /// An atomic update, in memory, of the aligned 64 bits at `address`.
    pub fn update_u64(&mut self, address: u64, update: impl Fn(u64) -> u64) -> Result<(), PageFault> {
        self.tlb.translate(&self.gpu, address, Access::Write)?.frame.atomic(page_offset(address), 8, &update);
        Ok(())
    }

    /// Faults as a write would, and writes nothing.
    pub fn probe(&mut self, address: u64) -> Result<(), PageFault> {
        self.tlb.translate(&self.gpu, address, Access::Write).map(drop)
    }

    /// Firmware can do without PCIe atomics. Waves and SDMA cannot.
    pub fn check_atomic_reaches_memory(&self, address: u64) {
        let crosses_pcie = || !self.gpu.chip.apu && self.gpu.space.find(address).is_some_and(|a| !a.is_vram());
        if !options::get().pcie_atomics && crosses_pcie() {
            stop!("an atomic on system memory at {address:#x} would be lost: this link has no PCIe atomics");
        }
    }

    #[inline]
    pub fn read(&mut self, path: Path, address: u64, bytes: &mut [u8]) -> Result<(), PageFault> {
        if path == Path::Scalar {
            return self.read_scalar(address, bytes);
        }
        let access = if path == Path::Instruction { Access::Fetch } else { Access::Read };
        for (address, piece) in pieces(address, bytes.len(), PAGE) {
            let (offset, bytes) = (page_offset(address), &mut bytes[piece]);
            let Translation { frame, slot, .. } = self.tlb.translate(&self.gpu, address, access)?;
            if let Some(slot) = slot {
                *slot = self.data.locate(frame, *slot);
                let range = offset..offset + bytes.len();
                bytes.copy_from_slice(match path {
                    Path::Vector => self.data.view(*slot, range),
                    _ => self.data.contents(*slot, range),
                });
            } else {
                if path != Path::Instruction && !frame.allocation().is_vram() {
                    counters::HOST_BYTES_READ.add(bytes.len() as u64);
                }
                frame.read(offset, bytes);
            }
        }
        Ok(())
    }

    fn read_scalar(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), PageFault> {
        for (address, piece) in pieces(address, bytes.len(), SCALAR_LINE as u64) {
            let offset = address as usize % SCALAR_LINE;
            let (start, wanted) = (address - offset as u64, offset..offset + piece.len());
            if let Some(line) = self.scalar.get(start) {
                bytes[piece].copy_from_slice(&line[wanted]);
            } else {
                let mut line = [0; SCALAR_LINE];
                self.read(Path::Coherent, start, &mut line).map_err(|fault| PageFault { address, ..fault })?;
                bytes[piece].copy_from_slice(&line[wanted]);
                self.scalar.insert(start, line);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), PageFault> {
        for (address, piece) in pieces(address, bytes.len(), PAGE) {
            let Translation { frame, slot, .. } = self.tlb.translate(&self.gpu, address, Access::Write)?;
            if let Some(slot) = slot {
                *slot = self.data.locate(frame, *slot);
                self.data.write(*slot, frame, page_offset(address), &bytes[piece]);
            } else {
                frame.write(page_offset(address), &bytes[piece]);
            }
        }
        Ok(())
    }

    /// An atomic on cached memory happens in L2, where the host cannot take part in it.
    pub fn atomic(&mut self, address: u64, size: usize, update: &dyn Fn(u64) -> u64) -> Result<u64, PageFault> {
        let offset = page_offset(address);
        let Translation { frame, slot, .. } = self.tlb.translate(&self.gpu, address, Access::Write)?;
        let Some(slot) = slot else {
            let old = frame.atomic(offset, size, update);
            self.check_atomic_reaches_memory(address);
            return Ok(old);
        };
        *slot = self.data.locate(frame, *slot);
        let mut old = [0; 8];
        old[..size].copy_from_slice(self.data.contents(*slot, offset..offset + size));
        let old = u64::from_le_bytes(old);
        self.data.write(*slot, frame, offset, &update(old).to_le_bytes()[..size]);
        Ok(old)
    }

    /// Why an access was refused, in words.
    pub fn explain(&self, PageFault { address, refusal }: PageFault) -> String {
        const NEARBY: u64 = 1 << 20;
        let reason = match (refusal, self.gpu.space.nearest(address)) {
            (Refusal::ReadOnly, _) => "is not writable".into(),
            (Refusal::NoExecute, _) => "is not executable".into(),
            (_, Some(allocation)) if allocation.has_lost_pages() && address < allocation.end() => {
                "is in user memory that the program has unmapped".into()
            }
            (_, Some(allocation)) if (allocation.end()..allocation.end() + NEARBY).contains(&address) => {
                let Allocation { address: start, size, .. } = *allocation;
                format!("is not mapped; it is {} bytes past the {size} bytes at {start:#x}", address - allocation.end())
            }
            _ => "is not mapped".into(),
        };
        format!("{address:#x} {reason}")
    }
}
