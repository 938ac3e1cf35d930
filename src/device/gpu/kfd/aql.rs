//! The 64-byte packets of a compute queue.

use super::Signal;
use super::memory::halves;
use crate::device::gpu::chip::Family;

pub const WAITS_PER_BARRIER: usize = 5;

pub(super) const INVALID: u32 = 1;
const VENDOR: u32 = 0;
const DISPATCH: u32 = 2;
const BARRIER_AND: u32 = 3;
const AFTER_EARLIER_PACKETS: u32 = 1 << 8;

/// Who sees, or is seen by, a packet's memory accesses.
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
        let header = AFTER_EARLIER_PACKETS | (fences.acquire as u32) << 9 | (fences.release as u32) << 11;
        let mut words = [0; 16];
        match self {
            Packet::Dispatch(dispatch) => {
                let [x, y, z] = dispatch.group_size.map(u32::from);
                words[..3].copy_from_slice(&[DISPATCH | header | dispatch.dimensions << 16, x | y << 16, z]);
                words[3..6].copy_from_slice(&dispatch.grid);
                words[6..8].copy_from_slice(&[dispatch.private_bytes, dispatch.local_bytes]);
                words[8..10].copy_from_slice(&halves(dispatch.descriptor));
                words[10..12].copy_from_slice(&halves(dispatch.arguments));
            }
            Packet::Barrier(signals) => {
                words[0] = BARRIER_AND | header;
                for (slot, signal) in signals.iter().enumerate() {
                    words[2..12][2 * slot..][..2].copy_from_slice(&halves(signal.address()));
                }
            }
            Packet::ForgetCode => {
                const PM4_BUFFER: u32 = 1 << 16;
                const INDIRECT_BUFFER: u32 = 0x3f;
                const VALID: u32 = 1 << 23;
                const WORDS_LEFT: u32 = 10;
                let ([low, high], count) = (halves(forget_code.0), forget_code.1);
                let jump = pm4_header(INDIRECT_BUFFER, 4);
                words[..6].copy_from_slice(&[VENDOR | header | PM4_BUFFER, jump, low, high, count | VALID, WORDS_LEFT]);
            }
        }
        words[14..].copy_from_slice(&halves(completion.map_or(0, Signal::address)));
        words
    }
}

const fn pm4_header(opcode: u32, words: u32) -> u32 {
    3 << 30 | (words - 2) << 16 | opcode << 8
}

/// A PM4 `ACQUIRE_MEM` over the whole address space.
pub(super) fn forget_code_commands(family: Family) -> &'static [u32] {
    const ACQUIRE_MEM: u32 = 0x58;
    /// Write back and drop the vector caches; drop the scalar and instruction caches.
    const GFX9_CACHES: u32 = 1 << 18 | 1 << 23 | 1 << 27 | 1 << 29;
    /// Drop the instruction, scalar, vector, level 1 and level 2 caches.
    const GFX10_CACHES: u32 = 1 | 1 << 7 | 1 << 8 | 1 << 9 | 1 << 14;
    match family {
        Family::Gfx9 => const { &[pm4_header(ACQUIRE_MEM, 7), GFX9_CACHES, !0, 0xff, 0, 0, 0] },
        _ => const { &[pm4_header(ACQUIRE_MEM, 8), 0, !0, 0xff, 0, 0, 0, GFX10_CACHES] },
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
