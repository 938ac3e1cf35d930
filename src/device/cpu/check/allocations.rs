//! What the checks know of the device's allocations between launches: their extents, what is unset, and what is freed.
//!
//! Memory counts as set unless the platform asks to [`watch`] it, which it does only where it sees every way in which
//! the host can write. So memory that the checks do not understand causes no report.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use amdocl_abi::check::Checks;

use super::unset::Unset;
use crate::process::PerProcess;
use crate::settings;
use crate::sync::Mutex;

/// So much freed shared memory is kept from the allocator, so that its addresses still mean what they did.
const QUARANTINE_BYTES: u64 = 256 << 20;
const QUARANTINE_ALLOCATIONS: usize = 4096;

static ALL: PerProcess<Mutex<Allocations>> = PerProcess::new(Mutex::default);

#[derive(Default)]
struct Allocations {
    by_start: BTreeMap<u64, Allocation>,
    /// Oldest first, each with what keeps its memory.
    quarantine: VecDeque<(Range<u64>, Box<dyn Send>)>,
    quarantined_bytes: u64,
}

#[derive(Clone)]
pub struct Allocation {
    pub extent: Range<u64>,
    pub unset: Option<Arc<Unset>>,
    pub is_freed: bool,
}

/// Keeps an allocation known until it is retired.
pub struct Listing(u64);

impl Listing {
    /// `None` outside the checking modes.
    pub fn new(start: u64, bytes: usize) -> Option<Listing> {
        (settings::get().cpu_checks != Checks::None).then(|| {
            let allocation = Allocation { extent: start..start + bytes as u64, unset: None, is_freed: false };
            ALL.get().lock().by_start.insert(start, allocation);
            Listing(start)
        })
    }

    /// Drops `memory`, the allocation's own: at once, or later if the program may still have pointers to it.
    pub fn retire(self, memory: impl Send + 'static) {
        let all = &mut *ALL.get().lock();
        let Some(Allocation { extent, is_freed, .. }) = all.by_start.remove(&self.0) else { return };
        if !is_freed || extent.end - extent.start > QUARANTINE_BYTES {
            return;
        }
        all.by_start.insert(self.0, Allocation { extent: extent.clone(), unset: None, is_freed });
        all.quarantined_bytes += extent.end - extent.start;
        all.quarantine.push_back((extent, Box::new(memory)));
        while (all.quarantined_bytes > QUARANTINE_BYTES || all.quarantine.len() > QUARANTINE_ALLOCATIONS)
            && let Some((oldest, _memory)) = all.quarantine.pop_front()
        {
            all.by_start.remove(&oldest.start);
            all.quarantined_bytes -= oldest.end - oldest.start;
        }
    }
}

/// The allocation that `address` is in, or just behind.
pub fn find(address: u64) -> Option<Allocation> {
    let all = ALL.get().lock();
    all.by_start.range(..=address).next_back().map(|(_, it)| it).filter(|it| address <= it.extent.end).cloned()
}

/// As [`find`], but any other address gets the gap that it lies in, so that every answer can be kept for a while.
pub fn surroundings(address: u64) -> Allocation {
    let all = ALL.get().lock();
    let before = all.by_start.range(..=address).next_back().map(|(_, it)| it);
    before.filter(|it| it.extent.contains(&address)).cloned().unwrap_or_else(|| {
        let end = all.by_start.range(address..).next().map_or(u64::MAX, |(&start, _)| start);
        Allocation { extent: before.map_or(0, |it| it.extent.end)..end, unset: None, is_freed: false }
    })
}

/// Does nothing unless all checks are on, and the CPU device allocated `address`.
fn change(address: u64, change: impl FnOnce(&mut Allocation)) {
    if settings::get().cpu_checks == Checks::All {
        let all = &mut ALL.get().lock().by_start;
        all.range_mut(..=address).next_back().map(|(_, it)| it).filter(|it| it.extent.contains(&address)).map(change);
    }
}

/// The new allocation at `address` is unset, and the host writes it only by commands and after [`note_set`].
pub fn watch(address: u64) {
    change(address, |it| it.unset = Some(Arc::new(Unset::new(it.extent.end - it.extent.start, true))));
}

/// From now on, the allocation that `address` is in may be written in ways that the checks do not see.
pub fn stop_watching(address: u64) {
    change(address, |it| it.unset = None);
}

pub fn note_set(address: u64, bytes: usize) {
    change(address, |it| {
        let offset = address - it.extent.start;
        it.unset.iter().for_each(|unset| unset.mark(offset..offset + bytes as u64, false));
    });
}

pub fn note_copy(from: u64, to: u64, bytes: usize) {
    let [source, target] = [from, to].map(surroundings);
    let (from, to, bytes) = (from - source.extent.start, to - target.extent.start, bytes as u64);
    match (source.unset, target.unset) {
        (Some(source), Some(target)) => target.copy(to, &source, from..from + bytes),
        (None, Some(target)) => target.mark(to..to + bytes, false),
        (_, None) => {}
    }
}

/// The program has freed the shared memory at `address`.
pub fn note_freed(address: u64) {
    change(address, |it| it.is_freed = true);
}

/// The start of the freed allocation that `address` points into.
pub fn freed_start(address: u64) -> Option<u64> {
    find(address).filter(|it| it.is_freed).map(|it| it.extent.start)
}
