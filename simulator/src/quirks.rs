//! The faults of chips and kernels that AMD's runtime works round, each where it occurs.
//!
//! A fault that is rare on a card is frequent here. The driver has a table of its own, and the two share nothing.

use crate::chip::Chip;
use crate::options;
use crate::options::Failure;

fn linux_is_before(version: [u32; 3]) -> bool {
    options::get().linux < version
}

/// `gmc_v12_0_get_vm_pte` gave every page of system memory a cached type, until March 2025.
pub fn caches_all_system_memory(gpu: usize) -> bool {
    let options = options::get();
    let is_fixed = !linux_is_before([6, 13, 9]) || options.linux[..2] == [6, 12] && !linux_is_before([6, 12, 21]);
    options.gpus[gpu].major() == 12 && !is_fixed || Failure::Cached.strikes_gpu(gpu)
}

/// `kfd_flush_tlb_after_unmap`. Vega 10 and 12 and the Vega APUs never have the flush, and RDNA got it in 2023.
pub fn flushes_after_unmap(chip: &Chip) -> bool {
    match chip.version {
        ..90006 | 90012 => false,
        90006..100000 => true,
        _ => !linux_is_before([6, 1, 195]),
    }
}

/// ROCr's `BlitSdma::SubmitCommand` does not trust `SDMA_OP_POLL_REGMEM` on these.
pub fn sdma_poll_ends_early(chip: &Chip) -> bool {
    chip.version / 100 == 900 && chip.version != 90010
}

/// ROCr's `GpuAgent::DmaCopyOnEngine` refuses anything else, because of a RAS problem.
pub fn sdma0_only_uploads(chip: &Chip) -> bool {
    chip.version == 90010
}

/// ROCr's `AqlQueue::HandleInsufficientScratch` allows for it where the chip handles end-of-pipe itself.
pub fn read_index_lags(chip: &Chip) -> bool {
    chip.xccs > 1
}

/// `copy_signaled_event_data` copied only the records of memory events.
pub fn leaves_reset_record_empty() -> bool {
    linux_is_before([6, 8, 0])
}

/// `runtime_enable` sends a message to the scheduler of every such GPU. A card that no process has bound is suspended.
pub fn sleeps_through_runtime_enable(chip: &Chip) -> bool {
    chip.major() >= 11 && !chip.apu
}
