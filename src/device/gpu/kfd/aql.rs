//! The 64-byte packets of a compute queue.

use super::Signal;
use super::memory::halves;
use crate::device::gpu::chip::Family;

pub const WAITS_PER_BARRIER: usize = 5;

pub(super) const HSA_PACKET_TYPE_INVALID: u32 = 1;
const HSA_PACKET_TYPE_VENDOR_SPECIFIC: u32 = 0;
const HSA_PACKET_TYPE_KERNEL_DISPATCH: u32 = 2;
const HSA_PACKET_TYPE_BARRIER_AND: u32 = 3;

// Places in a packet's header.
const HSA_PACKET_HEADER_BARRIER: u32 = 8;
const HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE: u32 = 9;
const HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE: u32 = 11;

/// `hsa_fence_scope_t`: who sees, or is seen by, a packet's memory accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// This GPU's kernels.
    Agent = 1,
    /// The host, copy engines and other devices too. This flushes or drops the level 2 cache.
    System = 2,
}

#[derive(Clone, Copy, Debug)]
pub struct Fences {
    pub acquire: Scope,
    pub release: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dispatch {
    pub dimensions: u32,
    pub group_size: [u16; 3],
    /// In work-items.
    pub grid: [u32; 3],
    pub private_bytes: u32,
    pub local_bytes: u32,
    pub descriptor: u64,
    pub arguments: u64,
}

/// Every packet starts after those before it have finished.
#[derive(Clone, Copy)]
pub enum Packet<'a> {
    Dispatch(Dispatch),
    /// Holds the queue until at most [`WAITS_PER_BARRIER`] signals are complete.
    Barrier(&'a [&'a Signal]),
    /// Drops cached instructions and data, as is due after code was written.
    ForgetCode,
}

impl Packet<'_> {
    /// `forget_code` is the address of an executable copy of [`forget_code_commands`], and their number.
    pub(super) fn encode(&self, fences: Fences, completion: Option<&Signal>, forget_code: (u64, u32)) -> [u32; 16] {
        let header = 1 << HSA_PACKET_HEADER_BARRIER
            | (fences.acquire as u32) << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
            | (fences.release as u32) << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
        let mut words = [0; 16];
        match self {
            Packet::Dispatch(dispatch) => {
                let [x, y, z] = dispatch.group_size.map(u32::from);
                words[..3].copy_from_slice(&[
                    HSA_PACKET_TYPE_KERNEL_DISPATCH | header | dispatch.dimensions << 16,
                    x | y << 16,
                    z,
                ]);
                words[3..6].copy_from_slice(&dispatch.grid);
                words[6..8].copy_from_slice(&[dispatch.private_bytes, dispatch.local_bytes]);
                words[8..10].copy_from_slice(&halves(dispatch.descriptor));
                words[10..12].copy_from_slice(&halves(dispatch.arguments));
            }
            Packet::Barrier(signals) => {
                words[0] = HSA_PACKET_TYPE_BARRIER_AND | header;
                for (slot, signal) in signals.iter().enumerate() {
                    words[2..12][2 * slot..][..2].copy_from_slice(&halves(signal.address()));
                }
            }
            Packet::ForgetCode => {
                const AMD_AQL_FORMAT_PM4_IB: u32 = 1;
                const PACKET3_INDIRECT_BUFFER: u32 = 0x3f;
                const INDIRECT_BUFFER_VALID: u32 = 1 << 23;
                const WORDS_LEFT: u32 = 10;
                let ([low, high], count) = (halves(forget_code.0), forget_code.1);
                let jump = pm4_header(PACKET3_INDIRECT_BUFFER, 4);
                words[..6].copy_from_slice(&[
                    HSA_PACKET_TYPE_VENDOR_SPECIFIC | header | AMD_AQL_FORMAT_PM4_IB << 16,
                    jump,
                    low,
                    high,
                    count | INDIRECT_BUFFER_VALID,
                    WORDS_LEFT,
                ]);
            }
        }
        words[14..].copy_from_slice(&halves(completion.map_or(0, Signal::address)));
        words
    }
}

/// The `private_segment_size` of a packet that `word` reads, if it is a dispatch.
pub(super) fn private_bytes(word: impl Fn(u64) -> u32) -> Option<u32> {
    (word(0) & 0xff == HSA_PACKET_TYPE_KERNEL_DISPATCH).then(|| word(6))
}

const fn pm4_header(opcode: u32, words: u32) -> u32 {
    3 << 30 | (words - 2) << 16 | opcode << 8
}

/// A PM4 `ACQUIRE_MEM` over the whole address space.
pub(super) fn forget_code_commands(family: Family) -> &'static [u32] {
    const PACKET3_ACQUIRE_MEM: u32 = 0x58;
    /// `CP_COHER_CNTL`'s `TC_WB_ACTION_ENA`, `TC_ACTION_ENA`, `SH_KCACHE_ACTION_ENA` and `SH_ICACHE_ACTION_ENA`.
    const GFX9_CACHES: u32 = 1 << 18 | 1 << 23 | 1 << 27 | 1 << 29;
    /// `GCR_CNTL`'s `GLI_INV`, `GLK_INV`, `GLV_INV`, `GL1_INV` and `GL2_INV`.
    const GFX10_CACHES: u32 = 1 | 1 << 7 | 1 << 8 | 1 << 9 | 1 << 14;
    match family {
        Family::Gfx9 => const { &[pm4_header(PACKET3_ACQUIRE_MEM, 7), GFX9_CACHES, !0, 0xff, 0, 0, 0] },
        _ => const { &[pm4_header(PACKET3_ACQUIRE_MEM, 8), 0, !0, 0xff, 0, 0, 0, GFX10_CACHES] },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_forgotten_with_the_words_that_rocr_sends() {
        assert_eq!(forget_code_commands(Family::Gfx11), [0xc0065800, 0, 0xffffffff, 0xff, 0, 0, 0, 0x4381]);
        assert_eq!(forget_code_commands(Family::Gfx9), [0xc0055800, 0x28840000, 0xffffffff, 0xff, 0, 0, 0]);
    }
}
