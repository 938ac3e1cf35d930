//! The SDMA packet processor. It goes straight to memory, so it sees nothing that L2 still holds back.

use super::bus::Bus;
use super::firmware::{Crash, Processor};
use super::pm4::CacheControl;
use super::{PageFault, QueueSetup};
use crate::chip::PAGE;
use crate::isa::Access;
use crate::report::stop;
use crate::{clock, counters, quirks};

/// Opcodes with their sub-opcodes, as in the low half of a header.
const NOP: u32 = 0;
const COPY: u32 = 1;
const FENCE: u32 = 5;
const TRAP: u32 = 6;
const POLL: u32 = 8;
const ATOMIC: u32 = 10;
const FILL: u32 = 11;
const TIMESTAMP: u32 = 13 | 2 << 8;
const CACHE_CONTROL: u32 = 17 | 1 << 8;

const ATOMIC_ADD_64: u32 = 47;
const LONGEST_PACKET: usize = 8;

/// Where a poll can end early, one does after this many that had to wait.
const PATIENT_POLLS: u32 = 2;

pub struct SdmaQueue {
    setup: QueueSetup,
    /// Bytes consumed since the queue was made.
    read: u64,
    /// Where the last poll that had to wait lies, and how many there have been.
    waiting_polls: (Option<u64>, u32),
}

impl SdmaQueue {
    pub fn new(setup: QueueSetup) -> Self {
        Self { setup, read: 0, waiting_polls: (None, 0) }
    }

    fn word(&self, bus: &mut Bus, index: usize) -> Result<u32, PageFault> {
        let (mut bytes, offset) = ([0; 4], (self.read + index as u64 * 4) % self.setup.ring_size);
        bus.read_memory(Access::Fetch, self.setup.ring + offset, &mut bytes).map(|()| u32::from_le_bytes(bytes))
    }

    /// The dwords in the packet that starts with `header`.
    fn length(&self, bus: &Bus, header: u32) -> usize {
        match header & 0xffff {
            NOP => 1 + (header >> 16 & 0x3fff) as usize,
            TRAP => 2,
            TIMESTAMP => 3,
            FENCE => 4,
            FILL => 5,
            CACHE_CONTROL if bus.gpu.chip.major() >= 10 => 5,
            POLL => 6,
            COPY => 7,
            ATOMIC if header >> 25 == ATOMIC_ADD_64 => 8,
            _ => stop!(
                "queue {}: the SDMA packet at byte {} is unknown to {}; it starts with {header:#010x}",
                self.setup.id,
                self.read,
                bus.gpu.chip.name
            ),
        }
    }

    /// Whether the poll at the read pointer gives up, although its condition does not hold.
    fn poll_ends_early(&mut self, bus: &Bus) -> bool {
        let (last, count) = &mut self.waiting_polls;
        *count += u32::from(last.replace(self.read) != Some(self.read));
        quirks::sdma_poll_ends_early(bus.gpu.chip) && count.is_multiple_of(PATIENT_POLLS + 1)
    }

    fn check_engine(&self, bus: &Bus, copy: &[u32; LONGEST_PACKET]) {
        if self.setup.engine == 0 {
            counters::SDMA0_COPIES.count();
            let is_vram = |at: usize| {
                bus.gpu
                    .space
                    .find(u64::from(copy[at + 1]) << 32 | u64::from(copy[at]))
                    .is_some_and(|found| found.is_vram())
            };
            if quirks::sdma0_only_uploads(bus.gpu.chip) && is_vram(3) && !is_vram(5) {
                stop!("queue {}: SDMA engine 0 of a {} must not copy to the host", self.setup.id, bus.gpu.chip.name);
            }
        }
    }

    fn check_doorbell(&self, bus: &mut Bus, doorbell: u64) -> Result<(), PageFault> {
        let (id, write_pointer) = (self.setup.id, bus.load_u64(self.setup.write_pointer)?);
        if !doorbell.is_multiple_of(4) || doorbell > write_pointer {
            stop!("queue {id}: the doorbell is {doorbell} and the write pointer {write_pointer}; both count bytes");
        }
        // The engine compares offsets within the ring, to which a full ring looks empty.
        if doorbell - self.read >= self.setup.ring_size {
            stop!("queue {id}: byte {doorbell} overran the ring, whose read pointer is {}", self.read);
        }
        Ok(())
    }
}

impl Processor for SdmaQueue {
    fn step(&mut self, bus: &mut Bus, doorbell: Option<u64>) -> Result<bool, Crash> {
        let Some(end) = doorbell.filter(|&end| end > self.read) else { return Ok(false) };
        self.check_doorbell(bus, end)?;
        let start = self.read;
        while self.read < end {
            bus.catch_up();
            let header = self.word(bus, 0)?;
            let length = self.length(bus, header);
            if self.read + length as u64 * 4 > end {
                stop!("queue {}: the doorbell is in the middle of SDMA packet {header:#010x}", self.setup.id);
            }
            if header & 0xffff != NOP {
                let mut packet = [0; LONGEST_PACKET];
                for (index, word) in packet[..length].iter_mut().enumerate() {
                    *word = self.word(bus, index)?;
                }
                if header & 0xffff == COPY {
                    self.check_engine(bus, &packet);
                }
                if !execute(bus, &packet)? && !self.poll_ends_early(bus) {
                    break;
                }
                counters::SDMA_PACKETS.count();
            }
            self.read += length as u64 * 4;
            bus.store_u64(self.setup.read_pointer, self.read)?;
        }
        Ok(self.read > start)
    }
}

/// Says whether the packet is done. Fields are cut to their real widths, and addresses to their real alignment.
fn execute(bus: &mut Bus, packet: &[u32; LONGEST_PACKET]) -> Result<bool, PageFault> {
    let pair = |index: usize| u64::from(packet[index + 1]) << 32 | u64::from(packet[index]);
    let count_bits = bus.gpu.chip.sdma_count_bits();
    let count = |index: usize| u64::from(packet[index] & ((1 << count_bits) - 1)) + 1;
    let header = packet[0];
    match header & 0xffff {
        COPY => {
            counters::SDMA_COPIES.count();
            copy(bus, pair(3), pair(5), count(1))?;
        }
        FILL => {
            let pattern = if header >> 30 == 2 { packet[3].to_le_bytes() } else { [packet[3] as u8; 4] };
            let size = if header >> 30 == 2 { count(4).next_multiple_of(4) } else { count(4) };
            let page = pattern.repeat(PAGE as usize / 4);
            for done in (0..size).step_by(page.len()) {
                bus.write_memory(pair(1) + done, &page[..(size - done).min(PAGE) as usize])?;
            }
        }
        FENCE => bus.write_memory(pair(1) & !3, &packet[3].to_le_bytes())?,
        TRAP => bus.gpu.interrupts.signal(packet[1] & 0xfff_ffff),
        POLL if header >> 31 == 0 => bus.drain_hdp(),
        POLL => {
            let (value, reference) = (bus.load_u32(pair(1) & !3)? & packet[4], packet[3]);
            return Ok(match header >> 28 & 7 {
                0 => true,
                1 => value < reference,
                2 => value <= reference,
                3 => value == reference,
                4 => value != reference,
                5 => value >= reference,
                6 => value > reference,
                _ => stop!("SDMA poll {header:#010x} has an unknown comparison"),
            });
        }
        ATOMIC => {
            bus.check_atomic_reaches_memory(pair(1));
            bus.update_u64(pair(1) & !7, |value| value.wrapping_add(pair(3)))?;
        }
        TIMESTAMP => bus.store_u64(pair(1) & if bus.gpu.chip.major() == 9 { !31 } else { !7 }, clock::ticks())?,
        CACHE_CONTROL => CacheControl::from_gcr(packet[2] >> 16).apply(bus),
        _ => unreachable!("the packet's length was known"),
    }
    Ok(true)
}

fn copy(bus: &mut Bus, source: u64, target: u64, size: u64) -> Result<(), PageFault> {
    let mut buffer = [0; PAGE as usize];
    for done in (0..size).step_by(buffer.len()) {
        let piece = &mut buffer[..(size - done).min(PAGE) as usize];
        bus.read_memory(Access::Read, source.wrapping_add(done), piece)?;
        bus.write_memory(target.wrapping_add(done), piece)?;
    }
    Ok(())
}
