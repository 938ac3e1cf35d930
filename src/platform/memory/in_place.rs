//! Which buffers of a GPU are best kept in the host's memory.

use std::sync::Arc;

use super::Flags;
use super::storage::Storage;
use crate::device::{MemoryRequest, Placement};
use crate::platform::domain::{DomainId, Domains};

/// Pinning takes several system calls, which cost more than copying less than this.
const LEAST_PINNED_BYTES: usize = 64 << 10;

/// What `malloc` gives. Kernels read memory that is aligned to less in smaller pieces, or wrongly.
const LEAST_PINNED_ALIGNMENT: u64 = 16;

/// Storage for a buffer that only `gpu` uses, with memory that both it and the host reach. `None` if the buffer is
/// better off with ordinary replicas, or there is no such memory to be had.
///
/// # Safety
/// Under `CL_MEM_USE_HOST_PTR`, `host` is memory of this size that outlives the storage.
pub unsafe fn storage(domains: &Arc<Domains>, gpu: DomainId, flags: Flags, bytes: usize, host: u64) -> Option<Storage> {
    let backend = &domains[gpu].device.backend;
    let (card, is_apu) = (backend.card()?, backend.info().shares_host_memory);
    let allocate =
        |placement| backend.allocate(&MemoryRequest { bytes, alignment: Storage::ALIGNMENT, placement }).ok();
    let wants_host_memory = flags.contains(Flags::ALLOC_HOST_PTR);
    if flags.contains(Flags::USE_HOST_PTR) {
        let pays = is_apu && bytes >= LEAST_PINNED_BYTES && host.is_multiple_of(LEAST_PINNED_ALIGNMENT);
        // SAFETY: passed on to the caller.
        let pages = pays.then(|| unsafe { backend.pin(host, bytes) })?.ok()?;
        Some(Storage::in_place(domains.clone(), bytes, gpu, pages, Some(host)))
    } else if card.keeps_buffers_on_host || is_apu && wants_host_memory {
        Some(Storage::in_place(domains.clone(), bytes, gpu, allocate(Placement::Shared)?, None))
    } else if wants_host_memory {
        // A card's kernels still work on a replica in VRAM, but its transfers need neither staging nor pinning.
        Some(Storage::with_host_replica(domains.clone(), bytes, allocate(Placement::Coherent)?))
    } else {
        None
    }
}
