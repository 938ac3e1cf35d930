//! Pages that the simulator owns.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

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
        Self::new(size as usize, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)
    }

    /// Pages that the client can map too.
    pub fn shared(size: u64) -> io::Result<Self> {
        Self::new(size as usize, libc::MAP_SHARED | libc::MAP_ANONYMOUS, -1)
    }

    pub(super) fn of_file(descriptor: c_int, size: u64) -> io::Result<Self> {
        Self::new(size as usize, libc::MAP_SHARED, descriptor)
    }

    fn new(size: usize, flags: c_int, descriptor: c_int) -> io::Result<Self> {
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { map(0, size, flags, descriptor) }?;
        Ok(Self { start, size, is_aliased: AtomicBool::new(false) })
    }

    /// Makes `file` hold the pages, which keep their address and content. A write in the meantime is lost.
    pub(super) fn move_into(&self, file: &File) -> io::Result<()> {
        if self.is_aliased.load(Relaxed) {
            stop!("exporting system memory that the CPU has mapped is not simulated");
        }
        // SAFETY: the pages are mapped and ours, and what replaces them has the same bytes.
        unsafe {
            file.write_all_at(std::slice::from_raw_parts(self.start as *const u8, self.size), 0)?;
            map(self.start, self.size, libc::MAP_SHARED | libc::MAP_FIXED, file.as_raw_fd()).map(drop)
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
        let failed = unsafe {
            libc::mremap(self.start as *mut c_void, 0, size, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, address)
                == libc::MAP_FAILED
                || libc::madvise(address, size, libc::MADV_DOFORK) != 0
                || libc::mprotect(address, size, protection) != 0
        };
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

/// # Safety
/// With `MAP_FIXED`, the range at `address` may be replaced.
unsafe fn map(address: usize, size: usize, flags: c_int, descriptor: c_int) -> io::Result<usize> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, flags | libc::MAP_NORESERVE);
    // SAFETY: the caller's promise.
    let start = unsafe { libc::mmap(address as *mut c_void, size, access, flags, descriptor, 0) };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the range was just mapped.
    unsafe { libc::madvise(start, size, libc::MADV_DONTFORK) };
    Ok(start as usize)
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and frames keep its owner alive.
        unsafe { libc::munmap(self.start as *mut c_void, self.size) };
    }
}
