//! Pages that the simulator owns.

use std::ffi::{c_int, c_void};
use std::io;
use std::sync::atomic::AtomicU64;

/// Zeroed pages that cost nothing until they are touched, and that a forked child does not inherit.
pub struct Region {
    start: usize,
    size: usize,
}

impl Region {
    /// Pages that only the GPU sees.
    pub fn private(size: u64) -> io::Result<Self> {
        Self::new(size as usize, libc::MAP_PRIVATE)
    }

    /// Pages that the client can map too.
    pub fn shared(size: u64) -> io::Result<Self> {
        Self::new(size as usize, libc::MAP_SHARED)
    }

    fn new(size: usize, sharing: c_int) -> io::Result<Self> {
        let flags = sharing | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the range was just mapped.
        unsafe { libc::madvise(start, size, libc::MADV_DONTFORK) };
        Ok(Self { start: start as usize, size })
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

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and frames keep its owner alive.
        unsafe { libc::munmap(self.start as *mut c_void, self.size) };
    }
}
