//! An SDMA ring: copies that leave the compute units free.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering;

use super::memory::{Kind, Memory, PAGE, halves};
use super::user_queue::UserQueue;
use super::{Adapter, Signal, ioctl};
use crate::device::gpu::chip::{Family, Traits};

const RING_BYTES: u64 = 1 << 20;
const WRITE_POINTER: u64 = 0;
const READ_POINTER: u64 = 64;

/// The longest copy packet that every engine takes.
const PACKET_COPY_BYTES: u64 = 0x3f_ffe0;

/// A linear copy, to start once `after` are complete.
pub struct Transfer<'a> {
    pub from: u64,
    pub to: u64,
    pub bytes: u64,
    pub after: &'a [&'a Signal],
}

impl Transfer<'_> {
    /// So that the packets of one transfer take a small part of the ring.
    pub const MAX_BYTES: u64 = 1 << 30;
}

pub struct CopyQueue {
    queue: UserQueue,
    adapter: &'static Adapter,
    ring: Memory,
    pointers: Memory,
    /// In bytes, never wrapping.
    written: u64,
    /// The packets of each transfer that is not in the ring yet.
    unstarted: VecDeque<Vec<u32>>,
}

impl CopyQueue {
    /// The kernel deals queues out to the engines in turn.
    pub fn new(adapter: &'static Adapter) -> io::Result<CopyQueue> {
        const SDMA: u32 = 1;
        const HIGHEST_PRIORITY: u32 = 15;

        let ring = Memory::for_queue(adapter.space, RING_BYTES, true)?;
        let pointers = adapter.allocate(Kind::Coherent, PAGE, PAGE)?;
        pointers.put(0, &[0; 32]);
        let request = ioctl::CreateQueue {
            kind: SDMA,
            priority: HIGHEST_PRIORITY,
            ring: ring.address(),
            ring_bytes: RING_BYTES as u32,
            write_pointer: pointers.address() + WRITE_POINTER,
            read_pointer: pointers.address() + READ_POINTER,
            ..Default::default()
        };
        // SAFETY: the buffers are later fields of the same struct.
        let queue = unsafe { UserQueue::create(adapter, request) }?;
        let written = pointers.quad(WRITE_POINTER).load(Ordering::Relaxed);
        Ok(CopyQueue { queue, adapter, ring, pointers, written, unstarted: VecDeque::new() })
    }

    /// Adds a transfer, for [`CopyQueue::start`]. `completion` must be armed.
    pub fn write(&mut self, transfer: &Transfer<'_>, completion: &Signal) {
        self.unstarted.push_back(self.encode(transfer, completion));
    }

    /// Starts the transfers that the ring has room for. Returns how many need a later call.
    pub fn start(&mut self) -> usize {
        while let Some(words) = self.unstarted.pop_front() {
            if !self.try_start(&words) {
                self.unstarted.push_front(words);
                break;
            }
        }
        self.unstarted.len()
    }

    fn try_start(&mut self, words: &[u32]) -> bool {
        let (bytes, until_end) = (4 * words.len() as u64, RING_BYTES - self.written % RING_BYTES);
        // Packets do not wrap: the rest of the ring is filled with no-ops instead.
        let padding = if bytes > until_end { until_end } else { 0 };
        let read = self.pointers.quad(READ_POINTER).load(Ordering::Acquire);
        if self.written + padding + bytes - read >= RING_BYTES {
            return false;
        }
        self.ring.put(self.written % RING_BYTES, &vec![0; padding as usize / 4]);
        self.ring.put((self.written + padding) % RING_BYTES, words);
        self.written += padding + bytes;
        self.pointers.quad(WRITE_POINTER).store(self.written, Ordering::Release);
        self.queue.ring(self.written);
        true
    }

    fn encode(&self, transfer: &Transfer<'_>, completion: &Signal) -> Vec<u32> {
        const WRITE_BACK_AND_DROP: u32 = 0xc3c0_0000;
        const WRITE_BACK: u32 = 0x8040_0000;

        let chip = self.adapter.node.chip;
        let mut packets = Packets { words: Vec::new(), family: chip.family() };
        let [started, ended] = completion.copy_stamp_addresses();
        for signal in transfer.after {
            packets.wait_for_zero(signal.value_address());
        }
        packets.timestamp(started);
        packets.control_caches(WRITE_BACK_AND_DROP);
        for done in (0..transfer.bytes).step_by(PACKET_COPY_BYTES as usize) {
            packets.copy(transfer.from + done, transfer.to + done, PACKET_COPY_BYTES.min(transfer.bytes - done));
        }
        packets.control_caches(WRITE_BACK);
        packets.timestamp(ended);
        // A store does what a decrement from 1 would, and needs no PCIe atomics.
        packets.store(completion.value_address(), 0);
        let mailbox = self.adapter.alarm.completion();
        packets.store(mailbox.address, mailbox.event_id);
        packets.interrupt(mailbox.event_id);
        if chip.traits.contains(Traits::PADDED_SDMA) && packets.words.len() < 64 {
            packets.words.resize(64, 0);
        }
        packets.words
    }
}

struct Packets {
    words: Vec<u32>,
    family: Family,
}

impl Packets {
    fn copy(&mut self, from: u64, to: u64, bytes: u64) {
        self.words.extend([1, bytes as u32 - 1, 0].into_iter().chain(halves(from)).chain(halves(to)));
    }

    /// Ordered behind earlier packets.
    fn store(&mut self, address: u64, value: u32) {
        let uncached = if self.family == Family::Gfx9 { 0 } else { 3 << 16 };
        let [low, high] = halves(address);
        self.words.extend([5 | uncached, low, high, value]);
    }

    fn interrupt(&mut self, event_id: u32) {
        self.words.extend([6, event_id]);
    }

    fn wait_for_zero(&mut self, address: u64) {
        const MEMORY_EQUALS: u32 = 1 << 31 | 3 << 28;
        const FOR_EVER: u32 = 0xfff << 16;
        const INTERVAL: u32 = 4;
        let [low, high] = halves(address);
        self.words.extend([8 | MEMORY_EQUALS, low, high, 0, !0, FOR_EVER | INTERVAL]);
    }

    fn timestamp(&mut self, address: u64) {
        self.words.extend([0x20d].into_iter().chain(halves(address)));
    }

    /// From gfx10 on the engine goes through the level 2 cache.
    fn control_caches(&mut self, action: u32) {
        if self.family != Family::Gfx9 {
            self.words.extend([0x111, 0, action, 0, 0]);
        }
    }
}
