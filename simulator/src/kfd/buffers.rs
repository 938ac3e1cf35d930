//! Allocating memory, and mapping it to GPUs and to the CPU, and passing it on as a dma-buf.

use std::collections::hash_map::{Entry, HashMap};
use std::fs::File;
use std::os::fd::IntoRawFd;
use std::sync::Arc;

use rustix::io::{dup, fcntl_dupfd_cloexec};

use super::{EBUSY, EINVAL, ENOMEM, Errno, Process, RenderFile, Result, abi, require};
use crate::chip::{PAGE, host_page};
use crate::counters::{self, Counter};
use crate::gpu::{Gpu, VIRTUAL_ADDRESSES, doorbell_bytes};
use crate::memory::{Allocation, Flags, Frame, Region, Storage, dma_buf};
use crate::options::Failure;
use crate::{options, topology};

/// A buffer's offset on the render node is its index, shifted by this.
const RENDER_OFFSET_SHIFT: u32 = 32;

#[derive(Default)]
pub struct Buffers {
    /// By the lower half of the handle. An index is never used twice, so a stale handle is always noticed.
    allocations: HashMap<u32, Arc<Allocation>>,
    /// The dma-bufs of those that have been exported or imported.
    files: HashMap<u32, File>,
    last_index: u32,
    vram_used: [u64; options::MAX_GPUS],
    system_used: u64,
}

impl Buffers {
    pub fn get(&self, handle: u64) -> Option<&Arc<Allocation>> {
        let allocation = self.allocations.get(&(handle as u32))?;
        (topology::gpu_id(allocation.gpu) == (handle >> 32) as u32).then_some(allocation)
    }

    /// How much more a request for VRAM can get.
    pub fn available(&self, gpu: &Gpu) -> u64 {
        if gpu.chip.apu { self.available_system() } else { options::get().vram_bytes - self.vram_used[gpu.index] }
    }

    fn available_system(&self) -> u64 {
        (topology::system_memory_bytes() / 16 * 15).saturating_sub(self.system_used)
    }

    /// An import counts against no limit.
    fn used(&mut self, allocation: &Allocation) -> Option<&mut u64> {
        match allocation.storage {
            Storage::Imported(_) => None,
            Storage::Vram { .. } => Some(&mut self.vram_used[allocation.gpu]),
            _ => Some(&mut self.system_used),
        }
    }

    /// Returns the handle.
    fn insert(&mut self, allocation: Allocation) -> u64 {
        self.used(&allocation).into_iter().for_each(|used| *used += allocation.size);
        tally(&allocation, Counter::add);
        self.last_index += 1;
        let handle = u64::from(topology::gpu_id(allocation.gpu)) << 32 | u64::from(self.last_index);
        self.allocations.insert(self.last_index, Arc::new(allocation));
        handle
    }

    fn storage(&self, gpu: &Gpu, request: &abi::Allocate, size: u64, flags: Flags) -> Result<Storage> {
        if flags.contains(Flags::VRAM) {
            require(!flags.contains(Flags::PUBLIC) || options::get().vram_is_visible(gpu.chip), EINVAL)?;
            require(!Failure::Vram.strikes() && size <= self.available(gpu), ENOMEM)?;
            Ok(if gpu.chip.apu { Storage::system(size) } else { Storage::vram(size, flags.contains(Flags::PUBLIC)) }?)
        } else if flags.contains(Flags::GTT) {
            require(size <= self.available_system(), ENOMEM)?;
            Ok(Storage::system(size)?)
        } else if flags.contains(Flags::USERPTR) {
            require(request.mmap_offset != 0 && request.mmap_offset.is_multiple_of(host_page()), EINVAL)?;
            require(size <= self.available_system(), ENOMEM)?;
            require(!Failure::Userptr.strikes(), Errno(libc::EFAULT))?;
            Ok(Storage::user(request.mmap_offset, size, flags)?)
        } else if flags.contains(Flags::DOORBELL) {
            require(request.size == doorbell_bytes(), EINVAL)?;
            Ok(Storage::Shared(gpu.doorbells.clone()))
        } else if flags.contains(Flags::MMIO_REMAP) {
            require(request.size == host_page(), EINVAL)?;
            // A larger page would show the process the registers that lie behind these.
            require(!Failure::Mmio.strikes() && host_page() == PAGE, ENOMEM)?;
            Ok(Storage::Shared(gpu.mmio.clone()))
        } else {
            Err(EINVAL)
        }
    }
}

/// Applies `change` to each counter of live memory, with what `allocation` counts for.
fn tally(allocation: &Allocation, change: fn(&Counter, u64)) {
    change(&counters::ALLOCATIONS, 1);
    change(&counters::ALLOCATED_BYTES, allocation.size);
    change(&counters::VRAM_BYTES, if allocation.flags.contains(Flags::VRAM) { allocation.size } else { 0 });
    change(&counters::PINS, allocation.flags.contains(Flags::USERPTR).into());
}

impl Process {
    pub(super) fn allocate(&self, request: &mut abi::Allocate) -> Result {
        let mut state = self.state();
        let gpu = self.bound_gpu(&state, request.gpu_id)?;
        let size = request.size.checked_next_multiple_of(host_page()).filter(|&size| size > 0).ok_or(EINVAL)?;
        require(!Failure::Alloc.strikes(), ENOMEM)?;
        let (buffers, flags) = (&mut state.buffers, Flags::from_bits_retain(request.flags));
        let storage = buffers.storage(gpu, request, size, flags)?;
        request.handle = buffers.insert(Allocation::new(request.address, size, flags, gpu.index, storage));
        request.mmap_offset = match flags.contains(Flags::MMIO_REMAP) {
            true => abi::mmap_offset(abi::MMAP_MMIO, request.gpu_id),
            false => u64::from(buffers.last_index) << RENDER_OFFSET_SHIFT,
        };
        Ok(())
    }

    pub(super) fn export(&self, request: &mut abi::ExportDmaBuf) -> Result {
        let buffers = &mut self.state().buffers;
        let allocation = buffers.get(request.handle).ok_or(EINVAL)?.clone();
        let file = match buffers.files.entry(request.handle as u32) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let pages = match &allocation.storage {
                    Storage::User(_) => return Err(Errno(libc::EPERM)),
                    Storage::Shared(pages) => pages,
                    Storage::Imported(pages) | Storage::Vram { memory: pages, .. } => pages,
                };
                // An importer knows nothing of which pages still owe their garbage.
                let addresses = (allocation.address..allocation.end()).step_by(PAGE as usize);
                addresses.for_each(|address| Frame::new(allocation.clone(), address).settle(0));
                new.insert(dma_buf::export(pages, allocation.flags)?)
            }
        };
        let duplicate = if request.flags & libc::O_CLOEXEC != 0 { fcntl_dupfd_cloexec(file, 0) } else { dup(file) };
        request.descriptor = duplicate.map_err(|_| Errno(libc::EMFILE))?.into_raw_fd();
        Ok(())
    }

    pub(super) fn import(&self, request: &mut abi::ImportDmaBuf) -> Result {
        let mut state = self.state();
        let gpu = self.bound_gpu(&state, request.gpu_id)?;
        let (file, pages, flags) = dma_buf::import(request.descriptor)?;
        let allocation = Allocation::new(request.address, pages.size(), flags, gpu.index, Storage::Imported(pages));
        request.handle = state.buffers.insert(allocation);
        state.buffers.files.insert(request.handle as u32, file);
        Ok(())
    }

    pub(super) fn free(&self, handle: u64) -> Result {
        let buffers = &mut self.state().buffers;
        let allocation = buffers.get(handle).ok_or(EINVAL)?.clone();
        require(!self.events.is_page(&allocation), Errno(libc::EPERM))?;
        require(!self.gpus.iter().any(|gpu| gpu.space.holds(&allocation)), EBUSY)?;
        buffers.allocations.remove(&(handle as u32));
        buffers.files.remove(&(handle as u32));
        buffers.used(&allocation).into_iter().for_each(|used| *used -= allocation.size);
        tally(&allocation, Counter::subtract);
        allocation.mark_freed();
        self.gpus.iter().for_each(|gpu| gpu.space.flush());
        Ok(())
    }

    pub(super) fn map(&self, gpu_ids: &[u32], request: &mut abi::Map) -> Result {
        let state = self.state();
        require(request.count > 0 && request.done <= request.count, EINVAL)?;
        let allocation = state.buffers.get(request.handle).ok_or(ENOMEM)?;
        let start = allocation.address;
        let in_range = VIRTUAL_ADDRESSES.contains(&start) && allocation.size <= VIRTUAL_ADDRESSES.end - start;
        require(in_range && start.is_multiple_of(host_page()), EINVAL)?;
        for &id in &gpu_ids[request.done as usize..] {
            let gpu = self.bound_gpu(&state, id)?;
            require(!Failure::Map.strikes(), ENOMEM)?;
            // Another GPU reaches VRAM as the CPU does, through the BAR.
            let foreign_vram = allocation.is_vram() && allocation.gpu != gpu.index;
            require(!foreign_vram || options::get().vram_is_visible(self.gpus[allocation.gpu].chip), EINVAL)?;
            require(gpu.space.holds(allocation) || gpu.space.map(allocation), EINVAL)?;
            request.done += 1;
        }
        Ok(())
    }

    pub(super) fn unmap(&self, gpu_ids: &[u32], request: &mut abi::Map) -> Result {
        let state = self.state();
        require(request.count > 0 && request.done <= request.count, EINVAL)?;
        let allocation = state.buffers.get(request.handle).ok_or(ENOMEM)?;
        for &id in &gpu_ids[request.done as usize..] {
            let gpu = self.gpu(id)?;
            require(gpu.space.holds(allocation), EINVAL)?;
            require(!state.queues.refer_to(gpu.index, allocation), EBUSY)?;
            gpu.space.unmap(allocation);
            request.done += 1;
        }
        Ok(())
    }

    /// What `mmap` of a render node shows.
    pub fn allocation_to_map(&self, file: RenderFile, offset: u64, size: u64) -> Result<Arc<Allocation>> {
        let state = self.state();
        require(offset.is_multiple_of(1 << RENDER_OFFSET_SHIFT), EINVAL)?;
        let allocation = state.buffers.allocations.get(&((offset >> RENDER_OFFSET_SHIFT) as u32)).ok_or(EINVAL)?;
        require(size <= allocation.size, EINVAL)?;
        require(state.render_files[allocation.gpu] == Some(file), Errno(libc::EACCES))?;
        require(!allocation.flags.contains(Flags::USERPTR), Errno(libc::EPERM))?;
        Ok(allocation.clone())
    }

    /// What `mmap` of the KFD descriptor shows.
    pub fn registers(&self, offset: u64, size: u64) -> Result<&Region> {
        let gpu = self.gpu((offset >> abi::MMAP_GPU_SHIFT) as u32 & 0xffff).map_err(|_| Errno(libc::ENODEV))?;
        require(offset.is_multiple_of(host_page()), EINVAL)?;
        match offset >> abi::MMAP_KIND_SHIFT {
            abi::MMAP_DOORBELLS if size == doorbell_bytes() => Ok(&gpu.doorbells),
            abi::MMAP_MMIO if size == PAGE && host_page() == PAGE => Ok(&gpu.mmio),
            _ => Err(EINVAL),
        }
    }
}
