//! Taking packets from the ring.
//!
//! Firmware may read a packet at any moment after its header becomes valid, and a slot is the client's again as soon as
//! the read index passes it. So the ring is read as early as possible and once more when the packet's turn comes, and
//! the two readings must agree.

use std::collections::VecDeque;

use super::packet::{INVALID, PACKET_BYTES, Packet};
use crate::gpu::bus::Bus;
use crate::gpu::{PageFault, QueueSetup};
use crate::isa::Access;
use crate::quirks;
use crate::report::stop;

/// Where the read index lags, it catches up after this many packets, or when the ring is empty.
const READ_INDEX_PERIOD: u64 = 16;

pub struct Ring {
    setup: QueueSetup,
    /// The index of the next packet.
    next: u64,
    /// The first readings of the packets from `next` on.
    published: VecDeque<Packet>,
}

impl Ring {
    pub fn new(setup: QueueSetup) -> Self {
        Self { setup, next: 0, published: VecDeque::new() }
    }

    pub fn next_index(&self) -> u64 {
        self.next
    }

    pub fn slot(&self, index: u64) -> u64 {
        self.setup.ring + index.wrapping_mul(PACKET_BYTES) % self.setup.ring_size
    }

    fn read(&self, bus: &mut Bus, index: u64) -> Result<Packet, PageFault> {
        let mut packet = Packet([0; _]);
        // The header first: the body counts only if it is read after a valid header.
        let (header, body) = packet.0.split_at_mut(4);
        bus.read_memory(Access::Fetch, self.slot(index), header)?;
        bus.read_memory(Access::Fetch, self.slot(index) + 4, body)?;
        Ok(packet)
    }

    /// Reads what has been published since the last look, rung or not.
    pub fn look(&mut self, bus: &mut Bus, doorbell: Option<u64>) -> Result<(), PageFault> {
        let (id, slots) = (self.setup.id, self.setup.ring_size / PACKET_BYTES);
        let write_index = bus.load_u64(self.setup.write_pointer)?;
        if let Some(doorbell) = doorbell.filter(|&doorbell| doorbell >= write_index) {
            stop!(
                "queue {id}: the doorbell is {doorbell} and the write index {write_index}; ring the last packet's index"
            );
        }
        if let Some(doorbell) = doorbell.filter(|&doorbell| doorbell >= self.next + slots) {
            stop!("queue {id}: packet {doorbell} overran the ring of {slots} slots, whose read index is {}", self.next);
        }
        for index in self.next + self.published.len() as u64..write_index.min(self.next + slots) {
            bus.catch_up();
            let packet = self.read(bus, index)?;
            if packet.kind() == INVALID {
                break;
            }
            self.published.push_back(packet);
        }
        Ok(())
    }

    /// The next packet, if the doorbell has been rung for it.
    pub fn front(&self, doorbell: Option<u64>) -> Option<Packet> {
        self.published.front().copied().filter(|_| Some(self.next) <= doorbell)
    }

    /// Gives the next packet's slot back to the client.
    pub fn retire(&mut self, bus: &mut Bus) -> Result<(), PageFault> {
        let first_reading = self.published.pop_front().expect("only a packet that was seen is retired");
        if self.read(bus, self.next)? != first_reading {
            stop!("queue {}: packet {} changed after its header was published", self.setup.id, self.next);
        }
        bus.write_memory(self.slot(self.next), &[INVALID, 0])?;
        self.next += 1;
        if quirks::read_index_lags(bus.gpu.chip)
            && !self.published.is_empty()
            && !self.next.is_multiple_of(READ_INDEX_PERIOD)
        {
            return Ok(());
        }
        bus.store_u64(self.setup.read_pointer, self.next)
    }
}
