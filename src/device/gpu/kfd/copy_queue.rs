//! An SDMA ring: copies that leave the compute units free.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering;

use super::memory::{GPU_PAGE, Kind, Memory, halves};
use super::user_queue::UserQueue;
use super::{Adapter, Signal, ioctl};
use crate::device::gpu::chip::Family;
use crate::device::gpu::quirks::Quirk;

const RING_BYTES: u64 = 1 << 20;
const WRITE_POINTER: u64 = 0;
const READ_POINTER: u64 = 64;

/// The longest copy packet that every engine takes.
const PACKET_COPY_BYTES: u64 = 0x3f_ffe0;

const SDMA_OP_COPY: u32 = 1;
const SDMA_OP_FENCE: u32 = 5;
const SDMA_OP_TRAP: u32 = 6;
const SDMA_OP_POLL_REGMEM: u32 = 8;
const SDMA_OP_TIMESTAMP: u32 = 13;
const SDMA_OP_GCR_REQ: u32 = 17;

// Sub-opcodes, in their place in the header.
const SDMA_SUBOP_TIMESTAMP_GET_GLOBAL: u32 = 2 << 8;
const SDMA_SUBOP_USER_GCR: u32 = 1 << 8;

// Bits of `GCR_CNTL`.
const SDMA_GCR_GLK_WB: u32 = 1 << 6;
const SDMA_GCR_GLK_INV: u32 = 1 << 7;
const SDMA_GCR_GLV_INV: u32 = 1 << 8;
const SDMA_GCR_GL1_INV: u32 = 1 << 9;
const SDMA_GCR_GL2_INV: u32 = 1 << 14;
const SDMA_GCR_GL2_WB: u32 = 1 << 15;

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
    /// Without an `engine`, the kernel deals queues out to the engines in turn.
    pub fn new(adapter: &'static Adapter, engine: Option<u32>) -> io::Result<CopyQueue> {
        const KFD_IOC_QUEUE_TYPE_SDMA: u32 = 1;
        const KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID: u32 = 4;
        const KFD_MAX_QUEUE_PRIORITY: u32 = 15;

        let ring = Memory::for_queue(adapter.space, RING_BYTES, true)?;
        let pointers = adapter.allocate(Kind::Coherent, GPU_PAGE, GPU_PAGE)?;
        pointers.put(0, &[0; 32]);
        let request = ioctl::CreateQueue {
            kind: if engine.is_some() { KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID } else { KFD_IOC_QUEUE_TYPE_SDMA },
            sdma_engine: engine.unwrap_or(0),
            priority: KFD_MAX_QUEUE_PRIORITY,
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
        let read = self.pointers.observe(READ_POINTER);
        if self.written + padding + bytes - read >= RING_BYTES {
            return false;
        }
        self.ring.put(self.written % RING_BYTES, &vec![0; padding as usize / 4]);
        self.ring.put((self.written + padding) % RING_BYTES, words);
        self.written += padding + bytes;
        self.pointers.publish(WRITE_POINTER, self.written);
        self.queue.ring(self.written);
        true
    }

    fn encode(&self, transfer: &Transfer<'_>, completion: &Signal) -> Vec<u32> {
        const WRITE_BACK: u32 = SDMA_GCR_GL2_WB | SDMA_GCR_GLK_WB;
        const DROP: u32 = SDMA_GCR_GL2_INV | SDMA_GCR_GL1_INV | SDMA_GCR_GLV_INV | SDMA_GCR_GLK_INV;

        let node = &self.adapter.node;
        let mut packets = Packets { words: Vec::new(), family: node.chip.family() };
        let [started, ended] = completion.copy_stamp_addresses();
        for signal in transfer.after {
            packets.wait_for_zero(signal.value_address());
        }
        packets.timestamp(started);
        packets.control_caches(WRITE_BACK | DROP);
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
        if node.quirks.has(Quirk::PaddedSdma) && packets.words.len() < 64 {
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
        self.words.extend([SDMA_OP_COPY, bytes as u32 - 1, 0].into_iter().chain(halves(from)).chain(halves(to)));
    }

    /// Ordered behind earlier packets.
    fn store(&mut self, address: u64, value: u32) {
        // The header's fields `mtype` and `sys`, as ROCr's `BlitSdma::BuildFenceCommand` sets them.
        const MTYPE_UC: u32 = 3 << 16;
        const SYS: u32 = 1 << 20;
        let target = match self.family {
            Family::Gfx9 => 0,
            Family::Gfx10 | Family::Gfx11 => MTYPE_UC,
            Family::Gfx12 => MTYPE_UC | SYS,
        };
        let [low, high] = halves(address);
        self.words.extend([SDMA_OP_FENCE | target, low, high, value]);
    }

    fn interrupt(&mut self, event_id: u32) {
        self.words.extend([SDMA_OP_TRAP, event_id]);
    }

    fn wait_for_zero(&mut self, address: u64) {
        // The fields `mem_poll` and `func` of the header, and `retry_count` and `interval` of the last word.
        const MEMORY_EQUALS: u32 = 1 << 31 | 3 << 28;
        const FOR_EVER: u32 = 0xfff << 16;
        const INTERVAL: u32 = 4;
        let [low, high] = halves(address);
        self.words.extend([SDMA_OP_POLL_REGMEM | MEMORY_EQUALS, low, high, 0, !0, FOR_EVER | INTERVAL]);
    }

    fn timestamp(&mut self, address: u64) {
        self.words.extend([SDMA_OP_TIMESTAMP | SDMA_SUBOP_TIMESTAMP_GET_GLOBAL].into_iter().chain(halves(address)));
    }

    /// From gfx10 on the engine goes through the level 2 cache.
    fn control_caches(&mut self, action: u32) {
        if self.family != Family::Gfx9 {
            self.words.extend([SDMA_OP_GCR_REQ | SDMA_SUBOP_USER_GCR, 0, action << 16, 0, 0]);
        }
    }
}
