//! The data caches, which keep whatever the memory model lets them keep for as long as it lets them.
//!
//! - **L2** holds pages. A write stays there until a system-scope release, and what has been read is not read again until
//!   a system-scope acquire. System memory is read line by line, and VRAM a page at once. Only the bytes that were
//!   written go back, so the host may use the rest of the page.
//! - **The vector caches** are modelled by their effect: a page remembers what it held before a dispatch wrote to it,
//!   and shows that to later dispatches until a release and then an acquire, of agent scope at least.
//! - **The scalar cache** holds lines of any memory, even coherent memory, until any acquire.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::chip::PAGE;
use crate::counters;
use crate::memory::{Allocation, Frame};

const PAGE_BYTES: usize = PAGE as usize;
const LINE_BYTES: usize = 128;
/// 16 MiB. A card's L2 is smaller, so a program cannot count on more being held back.
const L2_PAGES: usize = 4096;

/// One bit for each byte of a page.
struct ByteMask([u64; PAGE_BYTES / 64]);

impl ByteMask {
    const EMPTY: Self = Self([0; _]);

    fn insert(&mut self, bytes: Range<usize>) {
        let mut start = bytes.start;
        while start < bytes.end {
            let count = (bytes.end - start).min(64 - start % 64);
            self.0[start / 64] |= u64::MAX >> (64 - count) << (start % 64);
            start += count;
        }
    }

    fn contains(&self, byte: usize) -> bool {
        self.0[byte / 64] >> (byte % 64) & 1 != 0
    }

    /// The first byte from `start` on whose bit is `set`, or the page's end.
    fn seek(&self, mut start: usize, set: bool) -> usize {
        while let Some(&word) = self.0.get(start / 64) {
            let candidates = if set { word } else { !word } >> (start % 64);
            if candidates != 0 {
                return start + candidates.trailing_zeros() as usize;
            }
            start = start / 64 * 64 + 64;
        }
        PAGE_BYTES
    }

    /// The longest runs of bytes whose bits are `set`.
    fn runs(&self, set: bool) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = self.seek(end, set);
            end = self.seek(start, !set);
            (start < end).then_some(start..end)
        })
    }
}

struct Page {
    frame: Frame,
    data: [u8; PAGE_BYTES],
    written: ByteMask,
    is_dirty: bool,
    /// A bit for each line whose unwritten bytes have been read from memory, in the L2 epoch `epoch`.
    lines_read: u32,
    epoch: u64,
    /// What dispatches other than `writer` see, as long as the interval `written_in` is not visible.
    /// Empty until a page in this slot is written.
    stale: Vec<u8>,
    writer: u64,
    written_in: u64,
}

impl Page {
    #[cold]
    fn read_lines(&mut self, wanted: u32) {
        let missing = wanted & !self.lines_read;
        for line in
            (missing.trailing_zeros() as usize..=missing.ilog2() as usize).filter(|line| missing >> line & 1 != 0)
        {
            let (mut bytes, start) = ([0; LINE_BYTES], line * LINE_BYTES);
            self.frame.read(start, &mut bytes);
            counters::HOST_BYTES_READ.add(LINE_BYTES as u64);
            if self.written.0[start / 64..][..LINE_BYTES / 64].iter().any(|&word| word != 0) {
                for (at, byte) in (start..).zip(&mut bytes).filter(|&(at, _)| self.written.contains(at)) {
                    *byte = self.data[at];
                }
            }
            self.data[start..][..LINE_BYTES].copy_from_slice(&bytes);
            self.stale.get_mut(start..start + LINE_BYTES).into_iter().for_each(|line| line.copy_from_slice(&bytes));
        }
        self.lines_read |= wanted;
    }

    fn write_back(&mut self) {
        self.written.runs(true).for_each(|run| self.frame.write(run.start, &self.data[run]));
    }

    fn forget_writes(&mut self) {
        (self.written, self.is_dirty) = (ByteMask::EMPTY, false);
    }
}

/// Whether writes can still reach an allocation.
fn exists(allocation: &Allocation) -> bool {
    !allocation.is_freed() && !allocation.has_lost_pages()
}

/// A page's place in L2.
pub type Slot = usize;

/// L2 and the vector caches in front of it.
pub struct DataCache {
    pages: Vec<Option<Box<Page>>>,
    /// By [`Frame::key`].
    slots: FxHashMap<usize, Slot>,
    next_victim: Slot,
    /// Goes round the slots that have been used, looking for one that holds nothing any more.
    sweep: Slot,
    /// May name a slot twice, or one that is clean again.
    dirty: Vec<Slot>,
    epoch: u64,
    /// The dispatch that is running.
    pub dispatch: u64,
    /// Agent-scope releases cut time into intervals. Those before this one have been released.
    interval: u64,
    /// The last interval whose writes every dispatch sees.
    visible: u64,
}

impl DataCache {
    pub fn new() -> Self {
        Self {
            pages: std::iter::repeat_with(|| None).take(L2_PAGES).collect(),
            slots: FxHashMap::default(),
            next_victim: 0,
            sweep: 0,
            dirty: Vec::new(),
            epoch: 1,
            dispatch: 0,
            interval: 1,
            visible: 0,
        }
    }

    /// Finds or loads the page of `frame`, trying `hint` first.
    #[inline]
    pub fn locate(&mut self, frame: &Frame, hint: Slot) -> Slot {
        match &self.pages[hint] {
            Some(page) if page.frame.key() == frame.key() && page.epoch == self.epoch => hint,
            _ => self.load(frame),
        }
    }

    fn load(&mut self, frame: &Frame) -> Slot {
        let slot = self.slots.get(&frame.key()).copied().unwrap_or_else(|| self.claim(frame));
        let epoch = self.epoch;
        let page = self.page(slot);
        if page.epoch != epoch {
            (page.epoch, page.written_in, page.lines_read) = (epoch, 0, 0);
            if frame.allocation().is_vram() {
                page.written.runs(false).for_each(|run| frame.read(run.start, &mut page.data[run]));
                page.lines_read = u32::MAX;
            }
        }
        slot
    }

    /// A slot whose page is clean and has been invalidated. Reusing it keeps a client that goes round a ring from
    /// looking as if it leaked the simulator's memory.
    fn find_spent_slot(&mut self) -> Option<Slot> {
        const LOOKS: usize = 16;
        (0..LOOKS.min(self.next_victim)).find_map(|_| {
            self.sweep = (self.sweep + 1) % self.next_victim;
            let is_spent =
                self.pages[self.sweep].as_ref().is_none_or(|page| !page.is_dirty && page.epoch != self.epoch);
            is_spent.then_some(self.sweep)
        })
    }

    fn claim(&mut self, frame: &Frame) -> Slot {
        let slot = self.find_spent_slot().unwrap_or_else(|| {
            let oldest = self.next_victim;
            self.next_victim = (oldest + 1) % L2_PAGES;
            oldest
        });
        if let Some(page) = &mut self.pages[slot] {
            if page.is_dirty && exists(page.frame.allocation()) {
                page.write_back();
            }
            page.forget_writes();
            self.slots.remove(&page.frame.key());
            (page.frame, page.epoch) = (frame.clone(), 0);
        } else {
            self.pages[slot] = Some(Box::new(Page {
                frame: frame.clone(),
                data: [0; _],
                written: ByteMask::EMPTY,
                is_dirty: false,
                lines_read: 0,
                epoch: 0,
                stale: Vec::new(),
                writer: 0,
                written_in: 0,
            }));
        }
        self.slots.insert(frame.key(), slot);
        slot
    }

    fn page(&mut self, slot: Slot) -> &mut Page {
        self.pages[slot].as_mut().expect("the slot was located")
    }

    /// The page, with the lines of `range` in it.
    #[inline]
    fn page_with(&mut self, slot: Slot, range: &Range<usize>) -> &Page {
        let page = self.page(slot);
        if page.lines_read != u32::MAX {
            let wanted = u32::MAX << (range.start / LINE_BYTES) & u32::MAX >> (31 - (range.end - 1) / LINE_BYTES);
            if wanted & !page.lines_read != 0 {
                page.read_lines(wanted);
            }
        }
        page
    }

    /// Bytes of the page as L2 has them.
    #[inline]
    pub fn contents(&mut self, slot: Slot, range: Range<usize>) -> &[u8] {
        &self.page_with(slot, &range).data[range]
    }

    /// Bytes of the page as the running dispatch's vector caches have them.
    #[inline]
    pub fn view(&mut self, slot: Slot, range: Range<usize>) -> &[u8] {
        let (visible, dispatch) = (self.visible, self.dispatch);
        let page = self.page_with(slot, &range);
        if page.written_in > visible && page.writer != dispatch { &page.stale[range] } else { &page.data[range] }
    }

    #[inline]
    pub fn write(&mut self, slot: Slot, frame: &Frame, offset: usize, bytes: &[u8]) {
        let range = offset..offset + bytes.len();
        self.page_with(slot, &range);
        let page = self.pages[slot].as_mut().expect("the slot was located");
        // User memory may be pinned twice. The write must outlive the pin that happened to load the page.
        if !Arc::ptr_eq(page.frame.allocation(), frame.allocation()) {
            page.frame = frame.clone();
        }
        if page.written_in <= self.visible {
            page.data[..].clone_into(&mut page.stale);
            (page.writer, page.written_in) = (self.dispatch, self.interval);
        } else if page.writer != self.dispatch {
            page.stale[range.clone()].copy_from_slice(bytes);
        }
        page.data[range.clone()].copy_from_slice(bytes);
        page.written.insert(range);
        if !std::mem::replace(&mut page.is_dirty, true) {
            self.dirty.push(slot);
        }
    }

    pub fn release_to_agent(&mut self) {
        self.interval += 1;
    }

    pub fn acquire_from_agent(&mut self) {
        self.visible = self.interval - 1;
    }

    /// Makes the vector caches agree with L2.
    pub fn invalidate_vector(&mut self) {
        self.release_to_agent();
        self.acquire_from_agent();
    }

    pub fn invalidate_l2(&mut self) {
        self.epoch += 1;
    }

    pub fn write_back_l2(&mut self) {
        let mut last: Option<(Arc<Allocation>, bool)> = None;
        for slot in self.dirty.drain(..) {
            let Some(page) = self.pages[slot].as_mut().filter(|page| page.is_dirty) else { continue };
            let allocation = page.frame.allocation();
            last.take_if(|(checked, _)| !Arc::ptr_eq(checked, allocation));
            if last.get_or_insert_with(|| (allocation.clone(), exists(allocation))).1 {
                page.write_back();
            }
            page.forget_writes();
        }
    }

    /// Lets go of freed memory. Returns the address of a buffer in it with writes that were never released, if any.
    pub fn drop_freed(&mut self) -> Option<u64> {
        let mut unreleased = None;
        self.slots.retain(|_, &mut slot| {
            let freed = self.pages[slot].take_if(|page| page.frame.allocation().is_freed());
            unreleased =
                unreleased.or(freed.as_ref().filter(|page| page.is_dirty).map(|page| page.frame.allocation().address));
            freed.is_none()
        });
        unreleased
    }
}

pub const SCALAR_LINE: usize = 64;

/// 16 KiB, direct-mapped.
pub struct ScalarCache {
    /// Each line's address plus one, or 0.
    tags: [u64; 256],
    lines: [[u8; SCALAR_LINE]; 256],
}

impl ScalarCache {
    pub fn new() -> Self {
        Self { tags: [0; _], lines: [[0; _]; _] }
    }

    fn index(address: u64) -> usize {
        address as usize / SCALAR_LINE % 256
    }

    pub fn get(&self, address: u64) -> Option<&[u8; SCALAR_LINE]> {
        (self.tags[Self::index(address)] == address + 1).then(|| &self.lines[Self::index(address)])
    }

    pub fn insert(&mut self, address: u64, line: [u8; SCALAR_LINE]) {
        (self.tags[Self::index(address)], self.lines[Self::index(address)]) = (address + 1, line);
    }

    pub fn invalidate(&mut self) {
        self.tags.fill(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_agrees_with_an_array_of_flags() {
        let mut random = fastrand::Rng::with_seed(1);
        for ranges in 0..200 {
            let (mut mask, mut flags) = (ByteMask::EMPTY, [false; PAGE_BYTES]);
            for _ in 0..ranges {
                let start = random.usize(..PAGE_BYTES);
                let range = start..(start + random.usize(..200)).min(PAGE_BYTES);
                flags[range.clone()].fill(true);
                mask.insert(range);
            }
            for set in [false, true] {
                assert!(mask.runs(set).flatten().eq((0..PAGE_BYTES).filter(|&byte| flags[byte] == set)));
            }
        }
    }
}
