//! One page of an allocation, as the GPU's memory controller sees it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::{Allocation, Storage};
use crate::chip::PAGE;

/// What VRAM holds before anything is written to it.
pub const POISON: u8 = 0xa5;

/// For user memory, the holder checks [`Allocation::has_lost_pages`] before use.
#[derive(Clone)]
pub struct Frame {
    /// Keeps the pages mapped.
    allocation: Arc<Allocation>,
    index: usize,
    memory: usize,
    window: Option<usize>,
}

impl Frame {
    /// The page of `allocation` that holds the GPU address `address`.
    pub fn new(allocation: Arc<Allocation>, address: u64) -> Self {
        assert!((allocation.address..allocation.end()).contains(&address));
        let index = ((address - allocation.address) / PAGE) as usize;
        let (memory, window) = match &allocation.storage {
            Storage::Shared(region) => (region.start(), None),
            Storage::Imported(region) => (region.start(), None),
            Storage::User(address) => (*address as usize, None),
            Storage::Vram { memory, window, .. } => (memory.start(), window.as_ref().map(|window| window.start())),
        };
        let offset = index * PAGE as usize;
        Self { allocation, index, memory: memory + offset, window: window.map(|window| window + offset) }
    }

    pub fn allocation(&self) -> &Arc<Allocation> {
        &self.allocation
    }

    /// Stands for the physical address: two frames of the same memory have the same key.
    pub fn key(&self) -> usize {
        self.memory
    }

    /// Brings a VRAM page up to date with the CPU's writes, if the HDP has been drained since the last look.
    pub fn settle(&self, drains: u64) {
        let Storage::Vram { drains_seen, .. } = &self.allocation.storage else { return };
        let seen = drains_seen.words()[self.index].fetch_max(drains + 1, Ordering::Relaxed);
        let page = self.memory as *mut u8;
        match self.window {
            // SAFETY: both are whole pages of regions that the allocation keeps mapped.
            Some(window) if drains > 0 && seen <= drains => unsafe { page.copy_from(window as _, PAGE as usize) },
            // SAFETY: as above.
            _ if seen == 0 => unsafe { page.write_bytes(POISON, PAGE as usize) },
            _ => {}
        }
    }

    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        assert!(offset + bytes.len() <= PAGE as usize);
        let source = (self.memory + offset) as *mut u8;
        // SAFETY: the range lies in a mapped page, and each atomic access is aligned.
        unsafe {
            match bytes.len() {
                4 if offset.is_multiple_of(4) => {
                    bytes.copy_from_slice(&AtomicU32::from_ptr(source.cast()).load(Ordering::Acquire).to_le_bytes());
                }
                8 if offset.is_multiple_of(8) => {
                    bytes.copy_from_slice(&AtomicU64::from_ptr(source.cast()).load(Ordering::Acquire).to_le_bytes());
                }
                size => source.copy_to(bytes.as_mut_ptr(), size),
            }
        }
    }

    /// An aligned word is written in one store, since the client may be waiting for it.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= PAGE as usize);
        for page in [Some(self.memory), self.window].into_iter().flatten() {
            let target = (page + offset) as *mut u8;
            // SAFETY: the range lies in a mapped page, and each atomic access is aligned.
            unsafe {
                if let (Ok(word), 0) = (bytes.try_into(), offset % 4) {
                    AtomicU32::from_ptr(target.cast()).store(u32::from_le_bytes(word), Ordering::Release);
                } else if let (Ok(word), 0) = (bytes.try_into(), offset % 8) {
                    AtomicU64::from_ptr(target.cast()).store(u64::from_le_bytes(word), Ordering::Release);
                } else {
                    target.copy_from(bytes.as_ptr(), bytes.len());
                }
            }
        }
    }

    /// Replaces the aligned value of 4 or 8 bytes at `offset` with `update` of it, and returns the old one.
    pub fn atomic(&self, offset: usize, size: usize, update: &dyn Fn(u64) -> u64) -> u64 {
        assert!(matches!(size, 4 | 8) && offset.is_multiple_of(size) && offset < PAGE as usize);
        let (target, order) = ((self.memory + offset) as *mut u8, Ordering::SeqCst);
        let old = if size == 4 {
            // SAFETY: the word is aligned and lies in a mapped page.
            unsafe { AtomicU32::from_ptr(target.cast()) }.update(order, order, |old| update(old.into()) as u32).into()
        } else {
            // SAFETY: as above.
            unsafe { AtomicU64::from_ptr(target.cast()) }.update(order, order, update)
        };
        if self.window.is_some() {
            self.write(offset, &update(old).to_le_bytes()[..size]);
        }
        old
    }
}
