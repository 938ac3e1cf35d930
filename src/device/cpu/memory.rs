//! Buffers, and the scratch memory in which a thread runs work-groups.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs::File;
use std::io;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use amdocl_abi::cpu::AREA_ALIGNMENT;
use rustix::mm::ProtFlags;
use rustix::param::page_size;

use super::budget::{Budget, Charge};
use super::check::allocations::Listing;
use crate::device::pages::{Pages, READ_WRITE};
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
    let pages = Pages::new(offset + bytes, alignment.max(largest_page.unwrap_or(1)), slack, READ_WRITE).ok()?;
    if is_large {
        pages.prefer_huge();
    }
    if let Some(node) = node {
        prefer_node(&pages, node);
    }
    Some((NonNull::new(pages.start().wrapping_add(offset))?, Home::Pages { _owner: pages }))
}

/// A preference rather than a binding, so that a full node spills over instead of killing the host.
fn prefer_node(pages: &Pages, node: u32) {
    let mut mask = vec![0u64; node as usize / 64 + 1];
    mask[node as usize / 64] = 1 << (node % 64);
    if let Err(error) = pages.set_numa_policy(libc::MPOL_PREFERRED, &mask) {
        log!("cannot place a buffer on NUMA node {node}: {error}");
    }
}

/// Maps a file as a buffer, with the slack that every buffer has.
pub fn map_file(file: &File, bytes: usize, is_writable: bool) -> io::Result<Pages> {
    let mut pages = Pages::new(bytes, 1, slack(bytes), READ_WRITE)?;
    pages.replace_with_file(file, 0, if is_writable { READ_WRITE } else { ProtFlags::READ })?;
    Ok(pages)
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
    /// Growing takes an `munmap` in every thread, and each of those interrupts all the others. Untouched pages cost nothing.
    const LEAST_BYTES: usize = 512 << 10;
    const KEPT_BYTES: usize = 4 << 20;
    /// A tile in local memory is read beyond its edges as a buffer is, and none is larger than this.
    const SLACK_BYTES: usize = 256 << 10;

    /// At least this many bytes, aligned as kernels expect. Their content is whatever the last user left.
    pub fn reserve(&mut self, bytes: usize) -> Option<*mut u8> {
        if self.0.as_ref().map_or(0, Pages::bytes) < bytes {
            let bytes = bytes.next_power_of_two().max(Scratch::LEAST_BYTES);
            self.0 = Pages::new(bytes, AREA_ALIGNMENT, Scratch::SLACK_BYTES, READ_WRITE).ok();
            self.0.as_ref()?;
        }
        Some(self.0.as_ref().map_or(ptr::without_provenance_mut(AREA_ALIGNMENT), Pages::start))
    }

    /// Gives back what an unusually hungry kernel took.
    pub fn trim(&mut self) {
        self.0.take_if(|pages| pages.bytes() > Scratch::KEPT_BYTES);
    }
}
