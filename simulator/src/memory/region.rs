//! Pages that the simulator owns.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};

use crate::report::stop;

/// Zeroed pages that cost nothing until they are touched, and that a forked child does not inherit.
pub struct Region {
    start: usize,
    size: usize,
    is_aliased: AtomicBool,
}

impl Region {
    /// Pages that only the GPU sees.
    pub fn private(size: u64) -> io::Result<Self> {
        Self::new(size, MapFlags::PRIVATE, None)
    }

    /// Pages that the client can map too.
    pub fn shared(size: u64) -> io::Result<Self> {
        Self::new(size, MapFlags::SHARED, None)
    }

    pub(super) fn of_file(file: &File) -> io::Result<Self> {
        Self::new(file.metadata()?.len(), MapFlags::SHARED, Some(file))
    }

    fn new(size: u64, flags: MapFlags, file: Option<&File>) -> io::Result<Self> {
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { map(0, size as usize, flags, file) }?;
        Ok(Self { start, size: size as usize, is_aliased: AtomicBool::new(false) })
    }

    /// Makes `file` hold the pages, which keep their address and content. A write in the meantime is lost.
    pub(super) fn move_into(&self, file: &File) -> io::Result<()> {
        if self.is_aliased.load(Relaxed) {
            stop!("exporting system memory that the CPU has mapped is not simulated");
        }
        // SAFETY: the pages are mapped and ours, and what replaces them has the same bytes.
        unsafe {
            file.write_all_at(std::slice::from_raw_parts(self.start as *const u8, self.size), 0)?;
            map(self.start, self.size, MapFlags::SHARED | MapFlags::FIXED, Some(file)).map(drop)
        }
    }

    pub fn size(&self) -> u64 {
        self.size as u64
    }

    pub(super) fn start(&self) -> usize {
        self.start
    }

    /// The region as registers.
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the pages are aligned, and stay mapped as long as `self` lives.
        unsafe { std::slice::from_raw_parts(self.start as *const AtomicU64, self.size / 8) }
    }

    /// Makes the first `size` bytes of a shared region appear at `address` as well.
    ///
    /// # Safety
    /// The range at `address` may be replaced.
    pub unsafe fn alias(&self, address: *mut c_void, size: usize, protection: c_int) -> io::Result<()> {
        self.is_aliased.store(true, Relaxed);
        // SAFETY: an old size of 0 duplicates a shared mapping and leaves it in place; the caller gives up the target.
        unsafe {
            // Through the C library, rustix 1.1's `mremap_fixed` passes `MAP_FIXED` for `MREMAP_FIXED`, and always fails.
            let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
            if libc::mremap(self.start as *mut c_void, 0, size, flags, address) == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            mm::madvise(address, size, Advice::LinuxDoFork)?;
            Ok(mm::mprotect(address, size, MprotectFlags::from_bits_retain(protection as u32))?)
        }
    }
}

/// # Safety
/// With `MAP_FIXED`, the range at `address` may be replaced.
unsafe fn map(address: usize, size: usize, flags: MapFlags, file: Option<&File>) -> io::Result<usize> {
    let (address, access, flags) =
        (address as *mut c_void, ProtFlags::READ | ProtFlags::WRITE, flags | MapFlags::NORESERVE);
    // SAFETY: the caller's promise. The advice is for the range that was just mapped.
    unsafe {
        let start = match file {
            Some(file) => mm::mmap(address, size, access, flags, file, 0),
            None => mm::mmap_anonymous(address, size, access, flags),
        }?;
        let _ = mm::madvise(start, size, Advice::LinuxDontFork);
        Ok(start as usize)
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and frames keep its owner alive.
        let _ = unsafe { mm::munmap(self.start as *mut c_void, self.size) };
    }
}
