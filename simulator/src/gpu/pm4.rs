//! The PM4 commands that an AQL queue runs through a vendor packet.

use super::PageFault;
use super::bus::Bus;
use crate::counters;
use crate::isa::Access;
use crate::report::stop;

const NOP: u32 = 0x10;
const INDIRECT_BUFFER: u32 = 0x3f;
const ACQUIRE_MEM: u32 = 0x58;

/// The caches that a command acts on.
pub struct CacheControl {
    invalidate_code: bool,
    invalidate_scalar: bool,
    invalidate_vector: bool,
    invalidate_l2: bool,
    write_back_l2: bool,
}

impl CacheControl {
    /// `GCR_CNTL`, of gfx10 and later. SDMA has the same field.
    pub fn from_gcr(bits: u32) -> Self {
        let all = |mask| bits & mask == mask;
        Self {
            invalidate_code: bits & 3 != 0,
            invalidate_scalar: all(1 << 7),
            invalidate_vector: all(1 << 8 | 1 << 9),
            invalidate_l2: all(1 << 14),
            write_back_l2: all(1 << 15),
        }
    }

    /// `CP_COHER_CNTL`, of gfx9.
    fn from_coherency(bits: u32) -> Self {
        let bit = |index: u32| bits >> index & 1 != 0;
        Self {
            invalidate_code: bit(29),
            invalidate_scalar: bit(27),
            invalidate_vector: bit(22),
            invalidate_l2: bit(23),
            write_back_l2: bit(18),
        }
    }

    pub fn apply(&self, bus: &mut Bus) {
        if self.write_back_l2 {
            bus.data.write_back_l2();
        }
        if self.invalidate_l2 {
            bus.data.invalidate_l2();
        }
        if self.invalidate_vector {
            bus.data.invalidate_vector();
        }
        if self.invalidate_scalar {
            bus.scalar.invalidate();
        }
        if self.invalidate_code {
            counters::CODE_INVALIDATIONS.count();
            bus.code.invalidate();
        }
    }
}

/// A command's opcode, and its length in dwords with the header.
fn decode(header: u32) -> (u32, usize) {
    if header >> 30 != 3 {
        stop!("{header:#010x} is not the header of a PM4 command of type 3");
    }
    (header >> 8 & 0xff, (header >> 16 & 0x3fff) as usize + 2)
}

/// Runs the buffer that `jump`, an INDIRECT_BUFFER command, points to.
pub fn run_indirect(bus: &mut Bus, jump: [u32; 4]) -> Result<(), PageFault> {
    const VALID: u32 = 1 << 23;
    if decode(jump[0]) != (INDIRECT_BUFFER, 4) || jump[3] & VALID == 0 {
        stop!("a vendor packet holds {jump:#x?}, which is not a valid INDIRECT_BUFFER command");
    }
    let mut bytes = vec![0; (jump[3] & 0xfffff) as usize * 4];
    bus.read_memory(Access::Fetch, u64::from(jump[2] & 0xffff) << 32 | u64::from(jump[1] & !3), &mut bytes)?;
    let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let mut rest = &words[..];
    while let Some(&header) = rest.first() {
        let (opcode, length) = decode(header);
        let Some(command) = rest.split_off(..length) else { stop!("PM4 command {header:#010x} runs past its buffer") };
        match (opcode, length, bus.gpu.chip.major()) {
            (NOP, ..) => {}
            (ACQUIRE_MEM, 7, 9) => CacheControl::from_coherency(command[1]).apply(bus),
            (ACQUIRE_MEM, 8, 10..) => CacheControl::from_gcr(command[7]).apply(bus),
            _ => stop!("unknown PM4 command {opcode:#x} of {length} dwords for {}", bus.gpu.chip.name),
        }
    }
    Ok(())
}
