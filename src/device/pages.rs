//! Pages that the driver maps for itself, on behalf of any device.

use std::os::fd::AsFd;
use std::{io, ptr};

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};
use rustix::param::page_size;

pub const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// Whole pages of the host, which are unmapped when this is dropped.
pub struct Pages {
    start: *mut u8,
    bytes: usize,
    /// This much more is mapped on each side.
    slack: usize,
}

// SAFETY: pages own their memory, and hand out only its address.
unsafe impl Send for Pages {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pages {}

impl Pages {
    /// Fresh, zeroed pages. `bytes`, `alignment` and `slack` are each rounded up to a whole page.
    pub fn new(bytes: usize, alignment: usize, slack: usize, access: ProtFlags) -> io::Result<Pages> {
        let (page, alignment) = (page_size(), alignment.max(page_size()));
        let (slack, excess) = (slack.next_multiple_of(page), alignment - page);
        let bytes = bytes.checked_next_multiple_of(page).ok_or(io::ErrorKind::OutOfMemory)?;
        let total = bytes.checked_add(2 * slack + excess).ok_or(io::ErrorKind::OutOfMemory)?;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let mapped = unsafe { mm::mmap_anonymous(ptr::null_mut(), total, access, MapFlags::PRIVATE) }?.cast::<u8>();
        let before = mapped.wrapping_add(slack).align_offset(alignment);
        // What the alignment leaves over at each end is given back.
        drop([
            Pages { start: mapped, bytes: before, slack: 0 },
            Pages { start: mapped.wrapping_add(before + bytes + 2 * slack), bytes: excess - before, slack: 0 },
        ]);
        Ok(Pages { start: mapped.wrapping_add(before + slack), bytes, slack })
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Shows `file` from `offset` on in place of the pages. The slack stays as it is.
    pub fn replace_with_file(&mut self, file: impl AsFd, offset: u64, access: ProtFlags) -> io::Result<()> {
        // SAFETY: the range is ours.
        unsafe { mm::mmap(self.start.cast(), self.bytes, access, MapFlags::SHARED | MapFlags::FIXED, file, offset) }?;
        Ok(())
    }

    /// Opens pages that were mapped without access. The slack stays closed.
    pub fn make_writable(&mut self) -> io::Result<()> {
        // SAFETY: the range is ours.
        Ok(unsafe { mm::mprotect(self.start.cast(), self.bytes, MprotectFlags::READ | MprotectFlags::WRITE) }?)
    }

    /// A forked child will find nothing at these addresses.
    pub fn keep_from_children(&self) {
        // SAFETY: the advice changes nothing in this process.
        let _ = unsafe { mm::madvise(self.start.cast(), self.bytes, Advice::LinuxDontFork) };
    }

    /// A kernel without huge pages refuses this, which costs only speed.
    pub fn prefer_huge(&self) {
        // SAFETY: the advice changes no content.
        let _ = unsafe { mm::madvise(self.start.cast(), self.bytes, Advice::LinuxHugepage) };
    }

    /// Gives the pages one of Linux's `MPOL_*` policies, with a bit in `nodes` for each NUMA node that it names.
    pub fn set_numa_policy(&self, policy: libc::c_int, nodes: &[u64]) -> io::Result<()> {
        // The kernel reads one bit fewer than it is told.
        let (mask, bits) = if nodes.is_empty() { (ptr::null(), 0) } else { (nodes.as_ptr(), nodes.len() * 64 + 1) };
        // SAFETY: the range is ours, and the mask has as many bits as the kernel reads.
        match unsafe { libc::syscall(libc::SYS_mbind, self.start, self.bytes, policy as usize, mask, bits, 0usize) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if self.bytes + self.slack > 0 {
            // SAFETY: the range is ours, and nothing uses it any more.
            let _ = unsafe { mm::munmap(self.start.wrapping_sub(self.slack).cast(), self.bytes + 2 * self.slack) };
        }
    }
}
