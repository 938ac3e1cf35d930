//! Buffers, and the scratch memory in which a thread runs work-groups.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use amdocl_abi::cpu::AREA_ALIGNMENT;
use rustix::param::page_size;

use super::budget::{Budget, Charge};
use super::check::allocations::Listing;
use crate::device::{Allocation, Error, MemoryRequest, Result};
use crate::log;

/// The least slack behind a buffer, which absorbs a few work-items that run past its end.
const LEAST_SLACK_BYTES: usize = 1 << 10;
const MOST_SLACK_BYTES: usize = 64 << 20;

/// A buffer of this size gets a mapping of its own, and asks for huge pages. Every host has pages of this size: where
/// its ordinary ones have 16 or 64 KiB, they are runs that share one TLB entry.
const LARGE_BYTES: usize = 2 << 20;

/// The largest transparent huge page. It stands for a whole page table, which is one page of 8-byte entries.
fn huge_page_size() -> usize {
    page_size() / 8 * page_size()
}

/// How much unused memory lies on each side of an object of this size.
///
/// Stencils written for GPUs read the row or plane beyond each edge and then drop the value. On a GPU another buffer
/// usually lies there, whereas here the read would kill the host. Slack that is never written takes no memory.
fn slack(bytes: usize) -> usize {
    (bytes / 8).clamp(LEAST_SLACK_BYTES, MOST_SLACK_BYTES)
}

pub struct Buffer {
    start: NonNull<u8>,
    /// `None` only while the buffer is dropped.
    home: Option<Home>,
    _charge: Charge,
    listing: Option<Listing>,
}

// SAFETY: a buffer owns its memory, and hands out only its address.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn new(request: &MemoryRequest, node: Option<u32>, budget: &Arc<Budget>) -> Result<Buffer> {
        let _charge = Charge::new(budget, request.bytes)?;
        // Where addresses are short, a buffer without its slack is better than none.
        let obtained = obtain(request, slack(request.bytes), node).or_else(|| obtain(request, LEAST_SLACK_BYTES, node));
        let (start, home) = obtained.ok_or(Error::OutOfDeviceMemory)?;
        Ok(Buffer { start, home: Some(home), _charge, listing: Listing::new(start.as_ptr() as u64, request.bytes) })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let home = self.home.take();
        if let Some(listing) = self.listing.take() {
            listing.retire(home);
        }
    }
}

enum Home {
    Heap(NonNull<u8>, Layout),
    Pages { _owner: Pages },
}

// SAFETY: a home owns its memory.
unsafe impl Send for Home {}

impl Drop for Home {
    fn drop(&mut self) {
        if let Home::Heap(block, layout) = *self {
            // SAFETY: `obtain` allocated it with this layout.
            unsafe { System.dealloc(block.as_ptr(), layout) };
        }
    }
}

fn obtain(request: &MemoryRequest, slack: usize, node: Option<u32>) -> Option<(NonNull<u8>, Home)> {
    let MemoryRequest { bytes, alignment, .. } = *request;
    let is_large = bytes >= LARGE_BYTES;
    if !is_large && (node.is_none() || bytes < page_size()) {
        // No row is longer than its buffer.
        let before = slack.min(bytes).next_multiple_of(alignment);
        let layout = Layout::from_size_align(before + bytes + slack, alignment).ok()?;
        // Not the driver's own allocator, which would spend its reserve on the buffer.
        // SAFETY: the size is not zero.
        let block = NonNull::new(unsafe { System.alloc(layout) })?;
        return Some((NonNull::new(block.as_ptr().wrapping_add(before))?, Home::Heap(block, layout)));
    }
    let offset = if is_large { stagger().next_multiple_of(alignment) } else { 0 };
    let largest_page = [huge_page_size(), LARGE_BYTES].into_iter().find(|&page| bytes >= page);
    let pages = Pages::map(offset + bytes, alignment.max(largest_page.unwrap_or(1)), slack)?;
    if is_large {
        pages.prefer_huge();
    }
    if let Some(node) = node {
        pages.prefer_node(node);
    }
    Some((NonNull::new(pages.start.wrapping_add(offset))?, Home::Pages { _owner: pages }))
}

/// On huge pages, the same element of every buffer would fall in the same set of every cache.
fn stagger() -> usize {
    /// Addresses this far apart share a set of the first-level cache.
    const CACHE_WAY_BYTES: usize = 4096;
    static BUFFERS: AtomicUsize = AtomicUsize::new(0);
    BUFFERS.fetch_add(1, Relaxed) % 16 * (CACHE_WAY_BYTES + 256)
}

impl Allocation for Buffer {
    fn address(&self) -> u64 {
        self.start.as_ptr() as u64
    }

    fn host_pointer(&self) -> Option<NonNull<u8>> {
        Some(self.start)
    }
}

/// One thread's local and private memory, kept from launch to launch.
#[derive(Default)]
pub struct Scratch(Option<Pages>);

impl Scratch {
    const KEPT_BYTES: usize = 4 << 20;
    /// A tile in local memory is read beyond its edges as a buffer is, and none is larger than this.
    const SLACK_BYTES: usize = 256 << 10;

    /// At least this many bytes, aligned as kernels expect. Their content is whatever the last user left.
    pub fn reserve(&mut self, bytes: usize) -> Option<*mut u8> {
        if self.0.as_ref().map_or(0, |pages| pages.bytes) < bytes {
            self.0 = Pages::map(bytes.next_power_of_two(), AREA_ALIGNMENT, Scratch::SLACK_BYTES);
            self.0.as_ref()?;
        }
        Some(self.0.as_ref().map_or(ptr::without_provenance_mut(AREA_ALIGNMENT), |pages| pages.start))
    }

    /// Gives back what an unusually hungry kernel took.
    pub fn trim(&mut self) {
        self.0.take_if(|pages| pages.bytes > Scratch::KEPT_BYTES);
    }
}

pub struct Pages {
    pub start: *mut u8,
    bytes: usize,
    /// This much more is mapped on each side.
    slack: usize,
}

// SAFETY: pages own their memory, and hand out only its address.
unsafe impl Send for Pages {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pages {}

impl Pages {
    fn map(bytes: usize, alignment: usize, slack: usize) -> Option<Pages> {
        let (page, alignment) = (page_size(), alignment.max(page_size()));
        let (bytes, slack) = (bytes.checked_next_multiple_of(page)?, slack.next_multiple_of(page));
        let (kept, excess) = (bytes.checked_add(2 * slack)?, alignment - page);
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping overlaps nothing.
        let mapped = unsafe { libc::mmap(ptr::null_mut(), kept.checked_add(excess)?, access, kind, -1, 0) };
        if mapped == libc::MAP_FAILED {
            return None;
        }
        let mapped = mapped.cast::<u8>();
        let before = mapped.wrapping_add(slack).align_offset(alignment);
        drop([
            Pages { start: mapped, bytes: before, slack: 0 },
            Pages { start: mapped.wrapping_add(before + kept), bytes: excess - before, slack: 0 },
        ]);
        Some(Pages { start: mapped.wrapping_add(before + slack), bytes, slack })
    }

    pub fn of_file(file: &File, bytes: usize, is_writable: bool) -> io::Result<Pages> {
        Pages::share(file, bytes, 1, slack(bytes), libc::PROT_READ | if is_writable { libc::PROT_WRITE } else { 0 })
    }

    pub fn of_code(file: &File, bytes: usize, alignment: usize) -> io::Result<Pages> {
        Pages::share(file, bytes, alignment, 0, libc::PROT_READ | libc::PROT_EXEC)
    }

    fn share(file: &File, bytes: usize, alignment: usize, slack: usize, access: libc::c_int) -> io::Result<Pages> {
        let pages = Pages::map(bytes, alignment, slack).ok_or(io::ErrorKind::OutOfMemory)?;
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
            unsafe { libc::munmap(self.start.wrapping_sub(self.slack).cast(), self.bytes + 2 * self.slack) };
        }
    }
}
