//! Buffers, and the scratch memory in which a thread runs work-groups.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::budget::{Budget, Charge};
use super::check::Listing;
use super::x86::{HUGE_PAGE_BYTES, PAGE_BYTES};
use crate::device::{Allocation, Error, MemoryRequest, Result};
use crate::log;

/// Unused, behind every buffer. Kernels written for GPUs often run a few work-items past the end, which the rest of a
/// page absorbs there and which here would corrupt the host's heap.
const SLACK_BYTES: usize = 1 << 10;

pub struct Buffer {
    start: NonNull<u8>,
    layout: Layout,
    /// `None` for memory from the heap.
    pages: Option<Pages>,
    _charge: Charge,
    _listing: Option<Listing>,
}

// SAFETY: a buffer owns its memory, and hands out only its address.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn new(request: &MemoryRequest, node: Option<u32>, budget: &Arc<Budget>) -> Result<Buffer> {
        let _charge = Charge::new(budget, request.bytes)?;
        let layout = Layout::from_size_align(request.bytes + SLACK_BYTES, request.alignment)
            .or(Err(Error::OutOfDeviceMemory))?;
        let (start, pages) = obtain(layout, node).ok_or(Error::OutOfDeviceMemory)?;
        let _listing = Listing::new(start.as_ptr() as u64, request.bytes);
        Ok(Buffer { start, layout, pages, _charge, _listing })
    }
}

fn obtain(layout: Layout, node: Option<u32>) -> Option<(NonNull<u8>, Option<Pages>)> {
    let is_huge = layout.size() >= HUGE_PAGE_BYTES;
    if !is_huge && (node.is_none() || layout.size() < PAGE_BYTES) {
        // Not the driver's own allocator, which would spend its reserve on the buffer.
        // SAFETY: the size is not zero.
        return Some((NonNull::new(unsafe { System.alloc(layout) })?, None));
    }
    let offset = if is_huge { stagger().next_multiple_of(layout.align()) } else { 0 };
    let alignment = layout.align().max(if is_huge { HUGE_PAGE_BYTES } else { PAGE_BYTES });
    let pages = Pages::map(offset + layout.size(), alignment)?;
    if is_huge {
        pages.prefer_huge();
    }
    if let Some(node) = node {
        pages.prefer_node(node);
    }
    Some((NonNull::new(pages.start.wrapping_add(offset))?, Some(pages)))
}

/// On huge pages, the same element of every buffer would fall in the same set of every cache.
fn stagger() -> usize {
    static BUFFERS: AtomicUsize = AtomicUsize::new(0);
    BUFFERS.fetch_add(1, Relaxed) % 16 * (PAGE_BYTES + 256)
}

impl Allocation for Buffer {
    fn address(&self) -> u64 {
        self.start.as_ptr() as u64
    }

    fn host_pointer(&self) -> Option<NonNull<u8>> {
        Some(self.start)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.pages.is_none() {
            // SAFETY: `obtain` allocated it with this layout.
            unsafe { System.dealloc(self.start.as_ptr(), self.layout) };
        }
    }
}

/// One thread's local and private memory, kept from launch to launch.
#[derive(Default)]
pub struct Scratch(Option<Pages>);

impl Scratch {
    const KEPT_BYTES: usize = 4 << 20;

    /// At least this many bytes, aligned to a page. Their content is whatever the last user left.
    pub fn reserve(&mut self, bytes: usize) -> Option<*mut u8> {
        if self.0.as_ref().map_or(0, |pages| pages.bytes) < bytes {
            self.0 = Pages::map(bytes.next_power_of_two(), PAGE_BYTES);
            self.0.as_ref()?;
        }
        Some(self.0.as_ref().map_or(ptr::without_provenance_mut(PAGE_BYTES), |pages| pages.start))
    }

    /// Gives back what an unusually hungry kernel took.
    pub fn trim(&mut self) {
        self.0.take_if(|pages| pages.bytes > Scratch::KEPT_BYTES);
    }
}

pub struct Pages {
    pub start: *mut u8,
    bytes: usize,
}

// SAFETY: pages own their memory, and hand out only its address.
unsafe impl Send for Pages {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pages {}

impl Pages {
    fn map(bytes: usize, alignment: usize) -> Option<Pages> {
        let bytes = bytes.checked_next_multiple_of(PAGE_BYTES)?;
        let slack = alignment - PAGE_BYTES;
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping overlaps nothing.
        let mapped = unsafe { libc::mmap(ptr::null_mut(), bytes.checked_add(slack)?, access, kind, -1, 0) };
        if mapped == libc::MAP_FAILED {
            return None;
        }
        let mapped = mapped.cast::<u8>();
        let before = mapped.align_offset(alignment);
        let start = mapped.wrapping_add(before);
        drop([
            Pages { start: mapped, bytes: before },
            Pages { start: start.wrapping_add(bytes), bytes: slack - before },
        ]);
        Some(Pages { start, bytes })
    }

    pub fn of_file(file: &File, bytes: usize, is_writable: bool) -> io::Result<Pages> {
        Pages::share(file, bytes, SLACK_BYTES, libc::PROT_READ | if is_writable { libc::PROT_WRITE } else { 0 })
    }

    pub fn of_code(file: &File, bytes: usize) -> io::Result<Pages> {
        Pages::share(file, bytes, 0, libc::PROT_READ | libc::PROT_EXEC)
    }

    fn share(file: &File, bytes: usize, slack: usize, access: libc::c_int) -> io::Result<Pages> {
        let pages = Pages::map(bytes + slack, PAGE_BYTES).ok_or(io::ErrorKind::OutOfMemory)?;
        let (start, kind) = (pages.start.cast(), libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: the range lies in the pages that were just mapped.
        let mapped = unsafe { libc::mmap(start, bytes, access, kind, file.as_raw_fd(), 0) };
        if mapped == start { Ok(pages) } else { Err(io::Error::last_os_error()) }
    }

    fn prefer_huge(&self) {
        // SAFETY: the advice changes no content. A kernel without huge pages refuses it, which costs only speed.
        unsafe { libc::madvise(self.start.cast(), self.bytes, libc::MADV_HUGEPAGE) };
    }

    /// A preference rather than a binding, so that a full node spills over instead of killing the host.
    fn prefer_node(&self, node: u32) {
        let mut mask = vec![0u64; node as usize / 64 + 1];
        mask[node as usize / 64] = 1 << (node % 64);
        // The kernel reads one bit fewer than it is told.
        let (policy, bits) = (libc::MPOL_PREFERRED as usize, mask.len() * 64 + 1);
        // SAFETY: the range is ours, and the mask has as many bits as the kernel reads.
        if unsafe { libc::syscall(libc::SYS_mbind, self.start, self.bytes, policy, mask.as_ptr(), bits, 0usize) } != 0 {
            log!("cannot place a buffer on NUMA node {node}: {}", io::Error::last_os_error());
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // SAFETY: the range is ours, and nothing uses it any more.
            unsafe { libc::munmap(self.start.cast(), self.bytes) };
        }
    }
}
