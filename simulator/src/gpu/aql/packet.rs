//! The 64 bytes of an AQL packet.

use crate::gpu::bus::Scope;
use crate::gpu::signal::Signal;
use crate::report::stop;

pub const PACKET_BYTES: u64 = 64;

pub const VENDOR: u8 = 0;
pub const INVALID: u8 = 1;
pub const DISPATCH: u8 = 2;
pub const BARRIER_AND: u8 = 3;
pub const BARRIER_OR: u8 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Packet(pub [u8; PACKET_BYTES as usize]);

impl Packet {
    pub fn u16(&self, offset: usize) -> u32 {
        u16::from_le_bytes(self.0.as_chunks().0[offset / 2]).into()
    }

    pub fn u32(&self, offset: usize) -> u32 {
        u32::from_le_bytes(self.0.as_chunks().0[offset / 4])
    }

    pub fn u64(&self, offset: usize) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[offset / 8])
    }

    pub fn kind(&self) -> u8 {
        self.0[0]
    }

    /// Whether it waits for the queue's earlier packets.
    pub fn has_barrier_bit(&self) -> bool {
        self.u16(0) & 1 << 8 != 0
    }

    pub fn acquire(&self) -> Scope {
        self.scope(9)
    }

    pub fn release(&self) -> Scope {
        self.scope(11)
    }

    fn scope(&self, shift: u32) -> Scope {
        match self.u16(0) >> shift & 3 {
            0 => Scope::None,
            1 => Scope::Agent,
            2 => Scope::System,
            _ => stop!("AQL header {:#06x} has an unknown fence scope", self.u16(0)),
        }
    }

    pub fn completion(&self) -> Option<Signal> {
        Signal::at(self.u64(56))
    }

    /// The signals that a barrier waits for.
    pub fn dependencies(&self) -> impl Iterator<Item = Signal> {
        (8..48).step_by(8).filter_map(|offset| Signal::at(self.u64(offset)))
    }
}
