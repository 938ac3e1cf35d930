//! Moves the data of up to 32 lanes (one half of a wave64) between vector registers and global memory, LDS or scratch.

use super::address::{Lanes, fault};
use super::scratch::Scratch;
use crate::isa::handler::{Context, Executed, Stop};
use crate::isa::row::{LANES, Row, lanes_of};
use crate::isa::wave::Wave;
use crate::isa::{Access, Denied, FaultKind, Machine, Path};

/// Up to four words for each lane.
pub type Data = [Row; 4];

/// The longest run that the machine is asked for.
const WINDOW: usize = 1024;

const ROW_BYTES: usize = size_of::<Row>();

pub struct Spaces<'a> {
    machine: &'a mut dyn Machine,
    lds: &'a mut [u8],
    wave: &'a Wave,
    half: usize,
}

impl<'a> Spaces<'a> {
    #[inline(always)]
    pub fn new(wave: &'a Wave, context: &'a mut Context<'_>, half: usize) -> Self {
        Self { machine: context.machine, lds: context.lds, wave, half }
    }

    #[inline(always)]
    fn scratch(&mut self) -> Scratch<'_> {
        let pitch = (self.wave.halves() * ROW_BYTES) as u64;
        Scratch { machine: self.machine, slot: self.wave.scratch, half: self.half, pitch }
    }

    /// `rows` must start as zeros, which is what a lane in no space loads.
    #[inline(always)]
    pub fn load(&mut self, lanes: &Lanes, bytes: usize, path: Path, rows: &mut [Row]) -> Executed {
        if lanes.global != 0 {
            self.load_global(lanes, bytes, path, rows)?;
        }
        if lanes.lds != 0 {
            gather(self.lds, &self.lds_offsets(lanes, bytes)?, lanes.lds, bytes, rows);
        }
        if lanes.scratch != 0 {
            self.scratch().load(lanes, bytes, rows)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn load_global(&mut self, lanes: &Lanes, bytes: usize, path: Path, rows: &mut [Row]) -> Executed {
        let (mask, addresses) = (lanes.global, &lanes.addresses);
        if is_whole_row(lanes, bytes) {
            let read = self.machine.read(path, addresses[0], bytemuck::bytes_of_mut(&mut rows[0]));
            return read.map_err(|denied| self.page_fault(denied, Access::Read, lanes, 0, bytes));
        }
        let mut window = [0; WINDOW];
        // Most often the lanes lie in a short stretch that begins at the first of them, and one read serves all.
        let start = addresses[mask.trailing_zeros() as usize % LANES];
        let active = Row::from_mask(mask);
        let (mut offsets, mut far, mut last) = (Row::default(), 0, 0);
        for lane in 0..LANES {
            let distance = addresses[lane].wrapping_sub(start);
            far |= (distance >> 32) as u32 & active[lane];
            offsets[lane] = distance as u32 & active[lane];
            last = last.max(offsets[lane]);
        }
        let length = last as usize + bytes;
        if far != 0 || length > WINDOW || self.machine.read(path, start, &mut window[..length]).is_err() {
            offsets = Row::from_fn(|lane| (lane * bytes) as u32);
            for (lane, count) in runs(addresses, mask, bytes) {
                let read = self.machine.read(path, addresses[lane], &mut window[lane * bytes..][..count * bytes]);
                read.map_err(|denied| self.page_fault(denied, Access::Read, lanes, lane, bytes))?;
            }
        }
        gather(&window, &offsets, mask, bytes, rows);
        Ok(())
    }

    #[inline(always)]
    pub fn store(&mut self, lanes: &Lanes, bytes: usize, rows: &[Row]) -> Executed {
        if is_whole_row(lanes, bytes) {
            let written = self.machine.write(lanes.addresses[0], bytemuck::bytes_of(&rows[0]));
            written.map_err(|denied| self.page_fault(denied, Access::Write, lanes, 0, bytes))?;
        } else if lanes.global != 0 {
            let mut packed = [0; size_of::<Data>()];
            scatter(&mut packed, &Row::from_fn(|lane| (lane * bytes) as u32), !0, bytes, rows);
            for (lane, count) in runs(&lanes.addresses, lanes.global, bytes) {
                let written = self.machine.write(lanes.addresses[lane], &packed[lane * bytes..][..count * bytes]);
                written.map_err(|denied| self.page_fault(denied, Access::Write, lanes, lane, bytes))?;
            }
        }
        if lanes.lds != 0 {
            let offsets = self.lds_offsets(lanes, bytes)?;
            scatter(self.lds, &offsets, lanes.lds, bytes, rows);
        }
        if lanes.scratch != 0 {
            self.scratch().store(lanes, bytes, rows)?;
        }
        Ok(())
    }

    /// Updates one lane's value and returns the old one.
    pub fn atomic(
        &mut self,
        lanes: &Lanes,
        lane: usize,
        bytes: usize,
        update: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Stop> {
        let (address, within) = (lanes.addresses[lane], |mask: u32| mask >> lane & 1 != 0);
        let violation = |what| fault(FaultKind::Violation(format!("{what} at {address:#x}")), self.half, lane);
        if address & (bytes as u64 - 1) != 0 {
            Err(violation("misaligned atomic"))
        } else if within(lanes.scratch) {
            Err(violation("atomic in scratch"))
        } else if within(lanes.lds) {
            let offset = address as u32;
            let Some(place) = self.lds.get_mut(offset as usize..offset as usize + bytes) else {
                return Err(self.lds_violation(offset, lane));
            };
            let old = place.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
            place.iter_mut().zip(update(old).to_le_bytes()).for_each(|(byte, new)| *byte = new);
            Ok(old)
        } else if within(lanes.global) {
            let width = u64::MAX >> (64 - 8 * bytes);
            let old = self.machine.atomic(address, bytes, &|old| update(old) & width);
            old.map_err(|denied| self.page_fault(denied, Access::Write, lanes, lane, bytes))
        } else {
            Ok(0)
        }
    }

    /// Blames the lane, of the run that begins with `first`, whose bytes were refused.
    #[cold]
    fn page_fault(&self, denied: Denied, access: Access, lanes: &Lanes, first: usize, bytes: usize) -> Stop {
        let lane = first + denied.address.saturating_sub(lanes.addresses[first]) as usize / bytes;
        fault(FaultKind::Page { address: denied.address, access }, self.half, lane.min(LANES - 1))
    }

    /// Where in LDS each lane's access begins. Lanes in other spaces get a place that is safe to read.
    #[inline(always)]
    fn lds_offsets(&self, lanes: &Lanes, bytes: usize) -> Result<Row, Stop> {
        let active = Row::from_mask(lanes.lds);
        let offsets = Row::from_fn(|lane| lanes.addresses[lane] as u32 & active[lane]);
        let outside = |offset: u32| offset as usize + bytes > self.lds.len();
        if outside(offsets.iter().fold(0, |last, &offset| last.max(offset))) {
            let lane = lanes_of(lanes.lds).find(|&lane| outside(offsets[lane])).unwrap_or(0);
            return Err(self.lds_violation(offsets[lane], lane));
        }
        Ok(offsets)
    }

    #[cold]
    fn lds_violation(&self, offset: u32, lane: usize) -> Stop {
        let what = format!("offset {offset:#x} in {} bytes of LDS", self.lds.len());
        fault(FaultKind::Violation(what), self.half, lane)
    }
}

/// Whether all lanes move one word of global memory, and those words lie there as they do in a row.
#[inline(always)]
fn is_whole_row(lanes: &Lanes, bytes: usize) -> bool {
    let mut astray = 0;
    for lane in 0..LANES {
        astray |= lanes.addresses[lane] ^ lanes.addresses[0].wrapping_add(4 * lane as u64);
    }
    lanes.global == !0 && bytes == 4 && astray == 0
}

/// The first lane and the length of each run of active lanes whose bytes follow one another.
#[inline(always)]
fn runs(addresses: &[u64; LANES], mask: u32, bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut adjacent = Row::default();
    for lane in 1..LANES {
        adjacent[lane] = if addresses[lane].wrapping_sub(addresses[lane - 1]) == bytes as u64 { !0 } else { 0 };
    }
    let continuing = adjacent.mask() & mask & mask << 1;
    lanes_of(mask & !continuing).map(move |lane| (lane, 1 + (continuing >> lane >> 1).trailing_ones() as usize))
}

/// Where lane 0 begins, if the lanes of `mask` lie in memory as they do in a row.
#[inline(always)]
fn dense(offsets: &Row, mask: u32, bytes: usize) -> Option<usize> {
    let astray = Row::from_fn(|lane| if offsets[lane] == offsets[0].wrapping_add(4 * lane as u32) { 0 } else { !0 });
    (bytes == 4 && astray.mask() & mask == 0).then_some(offsets[0] as usize)
}

/// Every offset must be safe to read, in `mask` or not.
#[inline(always)]
fn gather(memory: &[u8], offsets: &Row, mask: u32, bytes: usize, rows: &mut [Row]) {
    #[inline(always)]
    fn values<const BYTES: usize>(memory: &[u8], offsets: &Row) -> Row {
        Row::from_fn(|lane| {
            let (offset, mut word) = (offsets[lane] as usize, [0; 4]);
            word[..BYTES].copy_from_slice(&memory[offset..offset + BYTES]);
            u32::from_le_bytes(word)
        })
    }
    if let Some(words) = dense(offsets, mask, bytes).and_then(|start| memory[start..].first_chunk::<ROW_BYTES>()) {
        return rows[0].merge(&bytemuck::cast(*words), mask);
    }
    for (index, row) in rows.iter_mut().enumerate() {
        let memory = &memory[4 * index..];
        let loaded = match bytes {
            1 => values::<1>(memory, offsets),
            2 => values::<2>(memory, offsets),
            _ => values::<4>(memory, offsets),
        };
        row.merge(&loaded, mask);
    }
}

#[inline(always)]
fn scatter(memory: &mut [u8], offsets: &Row, mask: u32, bytes: usize, rows: &[Row]) {
    #[inline(always)]
    fn values<const BYTES: usize>(memory: &mut [u8], offsets: &Row, mask: u32, row: &Row) {
        for lane in lanes_of(mask) {
            let offset = offsets[lane] as usize;
            memory[offset..offset + BYTES].copy_from_slice(&row[lane].to_le_bytes()[..BYTES]);
        }
    }
    if let Some(words) = dense(offsets, mask, bytes).and_then(|start| memory[start..].first_chunk_mut::<ROW_BYTES>()) {
        let mut row: Row = bytemuck::cast(*words);
        row.merge(&rows[0], mask);
        *words = bytemuck::cast(row);
        return;
    }
    for (index, row) in rows.iter().enumerate() {
        let memory = &mut memory[4 * index..];
        match bytes {
            1 => values::<1>(memory, offsets, mask, row),
            2 => values::<2>(memory, offsets, mask, row),
            _ => values::<4>(memory, offsets, mask, row),
        }
    }
}
