//! Scratch: each wave's slot of the queue's memory, in which the lanes' words are interleaved.
//!
//! Word `n` of every lane comes before word `n + 1` of any. So the lanes that are at one offset share rows of memory,
//! and are served together.

use super::address::{Lanes, fault};
use crate::isa::handler::{Executed, Stop};
use crate::isa::row::{LANES, Row};
use crate::isa::wave::Slot;
use crate::isa::{Access, Denied, FaultKind, Machine, Path};

/// The four words of the widest access, and one more if it is not aligned.
type Words = [Row; 5];

/// One half's way to its scratch.
pub struct Scratch<'a> {
    pub machine: &'a mut dyn Machine,
    pub slot: Slot,
    pub half: usize,
    /// The distance from a lane's word to its next: four bytes for each lane of the wave.
    pub pitch: u64,
}

/// The lanes that are at one offset.
struct Share {
    lanes: u32,
    /// Where the half's first word is.
    address: u64,
    /// The bits of that word that come before the access.
    skipped: u32,
    words: usize,
}

impl Scratch<'_> {
    #[inline(always)]
    pub fn load(&mut self, lanes: &Lanes, bytes: usize, rows: &mut [Row]) -> Executed {
        let (mut left, mut words) = (lanes.scratch, Words::default());
        while left != 0 {
            let share = self.take_share(lanes, &mut left, bytes)?;
            for (index, word) in words[..share.words].iter_mut().enumerate() {
                self.read(&share, index, word)?;
            }
            let wanted = u32::MAX >> (32 - 8 * bytes.min(4));
            for (index, row) in rows.iter_mut().enumerate() {
                let (low, high) = (&words[index], &words[index + 1]);
                let value =
                    |lane: usize| (low[lane] >> share.skipped | high[lane] << 1 << (31 - share.skipped)) & wanted;
                row.merge(&Row::from_fn(value), share.lanes);
            }
        }
        Ok(())
    }

    /// Whole rows are read and written back, which is safe because no other wave uses the slot.
    #[inline(always)]
    pub fn store(&mut self, lanes: &Lanes, bytes: usize, rows: &[Row]) -> Executed {
        let (mut left, zero) = (lanes.scratch, Row::default());
        while left != 0 {
            let share = self.take_share(lanes, &mut left, bytes)?;
            let (start, end) = (share.skipped, share.skipped + 8 * bytes as u32);
            for index in 0..share.words {
                let (this, before) =
                    (rows.get(index).unwrap_or(&zero), rows.get(index.wrapping_sub(1)).unwrap_or(&zero));
                let below = |bit: u32| !u32::MAX.unbounded_shl(bit.saturating_sub(32 * index as u32));
                let (bits, mut word) = (below(end) & !below(start), Row::default());
                if share.lanes & bits != !0 {
                    self.read(&share, index, &mut word)?;
                }
                let new = Row::from_fn(|lane| this[lane] << start | before[lane] >> 1 >> (31 - start));
                word.merge_bits(&new, share.lanes, bits);
                let written = self.machine.write(share.address + index as u64 * self.pitch, bytemuck::bytes_of(&word));
                written.map_err(|denied| self.page_fault(&share, denied, Access::Write))?;
            }
        }
        Ok(())
    }

    /// Takes from `left` its first lane, and all others at that lane's offset.
    #[inline(always)]
    fn take_share(&self, lanes: &Lanes, left: &mut u32, bytes: usize) -> Result<Share, Stop> {
        let first = left.trailing_zeros() as usize % LANES;
        let offset = lanes.addresses[first] as u32;
        let same = Row::from_fn(|lane| if lanes.addresses[lane] as u32 == offset { !0 } else { 0 }).mask() & *left;
        *left &= !same;
        let start = lanes.scratch_base.wrapping_add(u64::from(offset / 4) * self.pitch);
        let words = (offset as usize % 4 + bytes).div_ceil(4);
        let place = start.wrapping_sub(self.slot.address);
        if place.saturating_add(words as u64 * self.pitch) > self.slot.bytes {
            return Err(self.violation(lanes.scratch_base, offset, first));
        }
        Ok(Share {
            lanes: same,
            address: start + (self.half * size_of::<Row>()) as u64,
            skipped: offset % 4 * 8,
            words,
        })
    }

    #[inline(always)]
    fn read(&mut self, share: &Share, index: usize, word: &mut Row) -> Executed {
        let address = share.address + index as u64 * self.pitch;
        let read = self.machine.read(Path::Vector, address, bytemuck::bytes_of_mut(word));
        read.map_err(|denied| self.page_fault(share, denied, Access::Read))
    }

    #[cold]
    fn page_fault(&self, share: &Share, Denied { address }: Denied, access: Access) -> Stop {
        fault(FaultKind::Page { address, access }, self.half, share.lanes.trailing_zeros() as usize)
    }

    #[cold]
    fn violation(&self, base: u64, offset: u32, lane: usize) -> Stop {
        let (Slot { address, bytes }, lanes) = (self.slot, self.pitch / 4);
        let what = match base.wrapping_sub(address) {
            frame if frame <= bytes || bytes == 0 => {
                let frame = frame.min(bytes) / lanes;
                format!("offset {:#x} in {} bytes of scratch", frame + u64::from(offset), bytes / lanes)
            }
            _ => format!("scratch based at {base:#x}, where the wave's slot is at {address:#x}"),
        };
        fault(FaultKind::Violation(what), self.half, lane)
    }
}
