//! Whole buffers of the kernel driver, mapped at one address for CPU and GPU.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use rustix::mm::ProtFlags;
use smallvec::SmallVec;

use super::barrier::{acquire_from_device, flush_writes_to_device, release_to_device};
use super::{Adapter, AddressSpace, ioctl};
use crate::device::pages::{Pages, READ_WRITE};

/// Linux's `AMDGPU_GPU_PAGE_SIZE`, which is the same on every host.
pub const GPU_PAGE: u64 = 4096;

/// Linux's `PAGE_SIZE`, which on AArch64 may be more than the GPU's page. The kernel rounds every buffer up to this, and
/// wants every address that it maps or pins to be aligned to it.
pub fn host_page() -> u64 {
    rustix::param::page_size() as u64
}

/// VRAM aligned to this gets one TLB entry for each such piece.
const HUGE_PAGE: u64 = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The GPU's own memory. The CPU must not touch it.
    Vram,
    /// System memory that the GPU caches: consistent only through system-scope fences.
    System,
    /// System memory that the GPU does not cache.
    Coherent,
}

impl Kind {
    fn flags(self) -> Flags {
        Flags::EXECUTABLE
            | match self {
                Kind::Vram => Flags::VRAM,
                Kind::System => Flags::GTT,
                Kind::Coherent => Flags::GTT | Flags::COHERENT | Flags::UNCACHED,
            }
    }
}

bitflags::bitflags! {
    /// Linux's `KFD_IOC_ALLOC_MEM_FLAGS_*`.
    #[derive(Clone, Copy)]
    struct Flags: u32 {
        const VRAM = 1 << 0;
        const GTT = 1 << 1;
        const USERPTR = 1 << 2;
        const UNCACHED = 1 << 25;
        const COHERENT = 1 << 26;
        const NO_SUBSTITUTE = 1 << 28;
        const EXECUTABLE = 1 << 30;
        const WRITABLE = 1 << 31;
        const PINNED = Self::USERPTR.bits() | Self::COHERENT.bits() | Self::UNCACHED.bits();
    }
}

/// Unmapped and freed when dropped, also when half made.
pub struct Memory {
    space: &'static AddressSpace,
    /// The host addresses that keep anything else from using `address`, with a gap on each side to catch overruns.
    /// `None` where the buffer's maker holds them.
    reservation: Option<Pages>,
    address: u64,
    bytes: u64,
    handle: Option<u64>,
    /// The ids of the GPUs that may have it mapped.
    users: SmallVec<[u32; 2]>,
    on_host: bool,
}

impl Memory {
    pub(super) fn allocate(space: &'static AddressSpace, kind: Kind, bytes: u64, alignment: u64) -> io::Result<Memory> {
        let mut memory = Memory::reserve(space, bytes, alignment)?;
        let offset = memory.back(kind.flags(), 0)?;
        if kind != Kind::Vram {
            match space.render.get() {
                Ok(render) => memory.map_on_host(Some((render.as_fd(), offset)))?,
                // The host has closed the render node, and no other opening of it may map this address space's buffers.
                Err(_) => memory.map_on_host(Some((memory.export()?.as_fd(), 0)))?,
            }
        }
        memory.make_resident()
    }

    /// Zeroed, coherent pages of the process itself, which do not count against the limit on GTT. Rings bypass the
    /// GPU's caches altogether.
    pub(super) fn for_queue(space: &'static AddressSpace, bytes: u64, is_ring: bool) -> io::Result<Memory> {
        let mut memory = Memory::reserve(space, bytes, GPU_PAGE)?;
        memory.map_on_host(None)?;
        // Linux's NUMA balancing leaves a range with a policy of its own alone. Each of its passes over these pages would
        // stop all of the process's queues. libhsakmt's `bind_mem_to_numa` also does without where the call is refused.
        let _ = memory.reservation().set_numa_policy(libc::MPOL_LOCAL, &[]);
        let caching = if is_ring { Flags::COHERENT | Flags::UNCACHED } else { Flags::COHERENT };
        memory.back(Flags::USERPTR | Flags::EXECUTABLE | caching, memory.address)?;
        memory.make_resident()
    }

    /// Gives host pages a GPU address of their own, so that pins may overlap.
    ///
    /// # Safety
    /// The pages stay mapped until the result is dropped.
    pub(super) unsafe fn pin(
        space: &'static AddressSpace,
        first_page: u64,
        bytes: u64,
        is_cached: bool,
    ) -> io::Result<Memory> {
        let mut memory = Memory::reserve(space, bytes, GPU_PAGE)?;
        memory.back(if is_cached { Flags::USERPTR } else { Flags::PINNED }, first_page)?;
        memory.make_resident()
    }

    /// The process's doorbells on this GPU. Only the CPU rings them, so they need no buffer.
    pub(super) fn doorbells(space: &'static AddressSpace, offset: u64, bytes: u64) -> io::Result<Memory> {
        let mut memory = Memory::reserve(space, bytes, GPU_PAGE)?;
        // SAFETY: the descriptor was just seen to be open, and the driver never closes it.
        let kfd = unsafe { BorrowedFd::borrow_raw(space.kfd.descriptor()?) };
        memory.map_on_host(Some((kfd, offset)))?;
        Ok(memory)
    }

    fn reserve(space: &'static AddressSpace, bytes: u64, alignment: u64) -> io::Result<Memory> {
        let alignment = alignment.max(if bytes >= HUGE_PAGE { HUGE_PAGE } else { GPU_PAGE });
        let pages = Pages::new(bytes as usize, alignment as usize, host_page() as usize, ProtFlags::empty())?;
        let mut memory = Memory::unbacked(space, pages.start() as u64, pages.bytes() as u64);
        memory.reservation = Some(pages);
        Ok(memory)
    }

    fn reservation(&mut self) -> &mut Pages {
        self.reservation.as_mut().expect("only a buffer with addresses of its own is mapped on the host")
    }

    fn unbacked(space: &'static AddressSpace, address: u64, bytes: u64) -> Memory {
        Memory { space, reservation: None, address, bytes, handle: None, users: SmallVec::new(), on_host: false }
    }

    /// Returns the offset at which the buffer can be mapped.
    fn back(&mut self, flags: Flags, host_pages: u64) -> io::Result<u64> {
        let request = ioctl::AllocateMemory {
            address: self.address,
            bytes: self.bytes,
            handle: 0,
            mmap_offset: host_pages,
            gpu_id: self.space.gpu_id,
            flags: (flags | Flags::WRITABLE | Flags::NO_SUBSTITUTE).bits(),
        };
        // SAFETY: `host_pages` is 0, this buffer's own mapping, or what the caller of a pin vouches for.
        let reply = unsafe { ioctl::call(self.space.kfd, request) }?;
        self.handle = Some(reply.handle);
        Ok(reply.mmap_offset)
    }

    /// Maps a file at an offset over the reservation, or else fresh pages.
    fn map_on_host(&mut self, source: Option<(BorrowedFd<'_>, u64)>) -> io::Result<()> {
        let pages = self.reservation();
        match source {
            Some((file, offset)) => pages.replace_with_file(file, offset, READ_WRITE)?,
            None => pages.make_writable()?,
        }
        // A fork would otherwise mark the pages copy-on-write, which stops every queue until the kernel remaps them.
        pages.keep_from_children();
        self.on_host = true;
        Ok(())
    }

    fn make_resident(mut self) -> io::Result<Memory> {
        // The call can fail after it has mapped, and a mapped buffer cannot be freed.
        self.users.push(self.space.gpu_id);
        self.map_to(self.space.gpu_id)?;
        Ok(self)
    }

    /// Gives another GPU the buffer at the same address, for as long as it lasts.
    pub fn lend(&mut self, borrower: &Adapter) -> io::Result<()> {
        let gpu_id = borrower.space.gpu_id;
        if !self.users.contains(&gpu_id) {
            self.map_to(gpu_id).inspect_err(|_| self.unmap_from(gpu_id))?;
            self.users.push(gpu_id);
        }
        Ok(())
    }

    /// A failure that matters shows when the buffer is freed.
    fn unmap_from(&self, gpu_id: u32) {
        let request =
            ioctl::UnmapMemory { handle: self.handle(), gpu_ids: &raw const gpu_id as u64, count: 1, done: 0 };
        // SAFETY: the list has one id, and outlives the call.
        let _ = unsafe { ioctl::call(self.space.kfd, request) };
    }

    pub(super) fn map_to(&self, gpu_id: u32) -> io::Result<()> {
        let request = ioctl::MapMemory { handle: self.handle(), gpu_ids: &raw const gpu_id as u64, count: 1, done: 0 };
        // SAFETY: the list has one id, and outlives the call.
        unsafe { ioctl::call(self.space.kfd, request) }.map(drop)
    }

    /// The buffer as a dma-buf. It takes interface 1.12.
    pub fn export(&self) -> io::Result<File> {
        let request = ioctl::ExportDmaBuf { handle: self.handle(), flags: libc::O_CLOEXEC, descriptor: -1 };
        // SAFETY: the descriptor is new.
        Ok(unsafe { File::from_raw_fd(ioctl::ask(self.space.kfd, request)?.descriptor) })
    }

    pub(super) fn handle(&self) -> u64 {
        self.handle.expect("only doorbells have no buffer")
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    fn at<T>(&self, offset: u64) -> *mut T {
        let size = size_of::<T>() as u64;
        assert!(self.on_host && offset + size <= self.bytes && offset.is_multiple_of(size));
        (self.address + offset) as *mut T
    }

    pub(super) fn word(&self, offset: u64) -> &AtomicU32 {
        // SAFETY: `at` checked the place, which the driver only ever accesses atomically.
        unsafe { AtomicU32::from_ptr(self.at(offset)) }
    }

    pub(super) fn quad(&self, offset: u64) -> &AtomicU64 {
        // SAFETY: as in `word`.
        unsafe { AtomicU64::from_ptr(self.at(offset)) }
    }

    /// A store that the GPU sees only after all that this thread did before it.
    pub(super) fn publish(&self, offset: u64, value: u64) {
        release_to_device();
        self.quad(offset).store(value, Ordering::Release);
    }

    /// A load after which this thread sees all that the GPU did before it stored the value.
    pub(super) fn observe(&self, offset: u64) -> u64 {
        let value = self.quad(offset).load(Ordering::Acquire);
        acquire_from_device();
        value
    }

    /// Plain stores, which a later release publishes.
    pub(super) fn put(&self, offset: u64, words: &[u32]) {
        for (place, &word) in (offset..).step_by(4).zip(words) {
            self.word(place).store(word, Ordering::Relaxed);
        }
    }

    /// Writes a doorbell after every earlier store, in one piece.
    pub(super) fn ring(&self, offset: u64, value: u64) {
        flush_writes_to_device();
        // SAFETY: `at` checked the place.
        unsafe { self.at::<u64>(offset).write_volatile(value) };
    }
}

impl Adapter {
    /// The kernel maps all of a dma-buf, and refuses any other file.
    pub fn import(&self, file: &File) -> io::Result<Memory> {
        let mut memory = Memory::reserve(self.space, file.metadata()?.len(), GPU_PAGE)?;
        let (address, gpu_id, descriptor) = (memory.address, self.space.gpu_id, file.as_raw_fd());
        let reply = ioctl::ask(self.space.kfd, ioctl::ImportDmaBuf { address, handle: 0, gpu_id, descriptor })?;
        memory.handle = Some(reply.handle);
        memory.make_resident()
    }

    /// A buffer that only the GPU sees, at the address of pages that the caller keeps for the host.
    pub fn allocate_at(&self, kind: Kind, address: u64, bytes: u64) -> io::Result<Memory> {
        let mut memory = Memory::unbacked(self.space, address, bytes);
        memory.back(kind.flags(), 0)?;
        memory.make_resident()
    }

    /// Lets the GPU reach whole pages of the host at their own address, past its caches.
    ///
    /// # Safety
    /// The pages stay mapped until the result is dropped.
    pub unsafe fn pin_in_place(&self, address: u64, bytes: u64) -> io::Result<Memory> {
        let mut memory = Memory::unbacked(self.space, address, bytes);
        memory.back(Flags::PINNED, address)?;
        memory.make_resident()
    }
}

/// An address as the two words of a packet.
pub(super) fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

impl Drop for Memory {
    fn drop(&mut self) {
        let reservation = ManuallyDrop::new(self.reservation.take());
        // A forked child has no such buffer, and may have put something else at its address.
        if self.space.is_inherited() {
            return;
        }
        if let Some(handle) = self.handle {
            self.users.iter().for_each(|&gpu_id| self.unmap_from(gpu_id));
            if let Err(error) = ioctl::ask(self.space.kfd, ioctl::FreeMemory { handle }) {
                // The GPU still has the address, so it must stay reserved.
                return crate::log!("{} bytes of GPU memory are lost: {error}", self.bytes);
            }
        }
        drop(ManuallyDrop::into_inner(reservation));
    }
}
