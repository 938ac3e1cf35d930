//! One allocation that a client has made through KFD, which Linux calls a buffer object.

use std::ffi::c_void;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::io::Errno;
use rustix::mm::{Advice, MsyncFlags, madvise, msync};

use super::Region;
use crate::chip::{PAGE, host_page};

bitflags::bitflags! {
    /// `KFD_IOC_ALLOC_MEM_FLAGS_*`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        const VRAM = 1 << 0;
        const GTT = 1 << 1;
        const USERPTR = 1 << 2;
        const DOORBELL = 1 << 3;
        const MMIO_REMAP = 1 << 4;
        const EXT_COHERENT = 1 << 24;
        const UNCACHED = 1 << 25;
        const COHERENT = 1 << 26;
        const PUBLIC = 1 << 29;
        const EXECUTABLE = 1 << 30;
        const WRITABLE = 1 << 31;
    }
}

pub enum Storage {
    /// System memory or registers, which CPU and GPU see alike.
    Shared(Arc<Region>),
    /// The client's own pages, at this CPU address.
    User(u64),
    /// A dma-buf, of which the CPU is given no view.
    Imported(Region),
    Vram {
        memory: Region,
        /// What the CPU sees through the BAR. The GPU writes to both; the CPU's writes reach `memory` at an HDP drain.
        window: Option<Region>,
        /// For each page, one more than the count of drains that it has seen; 0 until the GPU first touches it.
        drains_seen: Region,
    },
}

impl Storage {
    pub fn system(size: u64) -> io::Result<Self> {
        Ok(Self::Shared(Arc::new(Region::shared(size)?)))
    }

    pub fn vram(size: u64, public: bool) -> io::Result<Self> {
        Ok(Self::Vram {
            memory: Region::private(size)?,
            window: public.then(|| Region::shared(size)).transpose()?,
            drains_seen: Region::private(size / PAGE * 8)?,
        })
    }

    /// Fails as pinning does, if the pages are missing or may not be used as `flags` say.
    pub fn user(address: u64, size: u64, flags: Flags) -> io::Result<Self> {
        let advice =
            if flags.contains(Flags::WRITABLE) { Advice::LinuxPopulateWrite } else { Advice::LinuxPopulateRead };
        // SAFETY: populating a page does not change its contents.
        let populate = |page: u64, size: u64| unsafe { madvise(page as *mut c_void, size as usize, advice) }.is_ok();
        // A host kernel that lacks the advice rejects even an empty range.
        let forbidden = |page: u64| !populate(page, host_page()) && populate(page, 0);
        // Only the two ends are faulted in, because a save area has tens of megabytes that nothing here touches.
        if !is_mapped(address, size) || forbidden(address) || forbidden(address + size - host_page()) {
            return Err(Errno::FAULT.into());
        }
        Ok(Self::User(address))
    }
}

fn is_mapped(address: u64, size: u64) -> bool {
    // SAFETY: an asynchronous `msync` does nothing but look for holes in the range.
    unsafe { msync(address as *mut c_void, size as usize, MsyncFlags::ASYNC) }.is_ok()
}

pub struct Allocation {
    /// The GPU address.
    pub address: u64,
    /// A multiple of the GPU's page.
    pub size: u64,
    pub flags: Flags,
    /// The GPU that it was allocated for.
    pub gpu: usize,
    pub storage: Storage,
    /// Whether waves reach it through L2.
    is_cached: bool,
    freed: AtomicBool,
}

impl Allocation {
    pub fn new(address: u64, size: u64, flags: Flags, gpu: usize, storage: Storage) -> Self {
        let is_uncached = flags.intersects(Flags::COHERENT | Flags::UNCACHED | Flags::EXT_COHERENT | Flags::DOORBELL);
        let is_system = flags.intersects(Flags::GTT | Flags::USERPTR);
        let is_cached = !is_uncached || is_system && crate::quirks::caches_all_system_memory(gpu);
        Self { address, size, flags, gpu, storage, is_cached, freed: AtomicBool::new(false) }
    }

    pub fn end(&self) -> u64 {
        self.address + self.size
    }

    pub fn is_cached(&self) -> bool {
        self.is_cached
    }

    pub fn is_vram(&self) -> bool {
        match self.storage {
            Storage::Imported(_) => self.flags.contains(Flags::VRAM),
            _ => matches!(self.storage, Storage::Vram { .. }),
        }
    }

    /// The pages that a CPU mapping shows, if the CPU can reach them.
    pub fn cpu_view(&self) -> Option<&Region> {
        match &self.storage {
            Storage::Shared(region) => Some(region),
            Storage::User(_) | Storage::Imported(_) => None,
            Storage::Vram { window, .. } => window.as_ref(),
        }
    }

    pub fn mark_freed(&self) {
        self.freed.store(true, Relaxed);
    }

    pub fn is_freed(&self) -> bool {
        self.freed.load(Relaxed)
    }

    /// Whether the client has unmapped pages that it had lent. This costs a system call for user memory.
    pub fn has_lost_pages(&self) -> bool {
        matches!(self.storage, Storage::User(address) if !is_mapped(address, self.size))
    }
}
