//! An AQL ring and the descriptor (`amd_queue_t`) through which firmware runs it.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::aql::{self, Fences, Packet};
use super::memory::{Kind, Memory, PAGE, halves};
use super::save_area::SaveArea;
use super::user_queue::UserQueue;
use super::{Adapter, ScratchRules, Signal, ioctl};
use crate::device::Level;
use crate::device::gpu::chip::Traits;

const PACKETS: u64 = 4096;
const PACKET_BYTES: u64 = 64;

// Places in the descriptor.
const WRITE_INDEX: u64 = 56;
const APERTURES: u64 = 64;
const READ_INDEX: u64 = 128;
const READ_INDEX_OFFSET: u64 = 136;
const SCRATCH: u64 = 140;
const PROPERTIES: u64 = 180;
const STOP_SIGNAL_ADDRESS: u64 = 192;

// Places in a second page. The first is left to the descriptor, which later firmware extends.
const STOP_SIGNAL: u64 = 0;
const ERROR_WORD: u64 = 128;
const FORGET_CODE: u64 = 256;

/// Why a queue has stopped.
pub enum Stall {
    /// The next dispatch needs more scratch. [`ComputeQueue::resume_with_scratch`] continues.
    Scratch { private_bytes: u64, lanes: u64 },
    /// What the running command did, as the predicate of a sentence. The queue cannot continue.
    Error(&'static str),
}

/// Dropping it stops its waves and abandons its packets.
pub struct ComputeQueue {
    queue: UserQueue,
    adapter: &'static Adapter,
    ring: Memory,
    descriptor: Memory,
    extras: Arc<Memory>,
    stop_signal: Signal,
    _save_area: Memory,
    _end_of_pipe: Option<Memory>,
    written: u64,
    /// The packets that the doorbell has announced.
    started: u64,
    /// Packets for which the ring has had no room yet.
    overflow: VecDeque<[u32; 16]>,
}

impl ComputeQueue {
    pub fn new(adapter: &'static Adapter, priority: Level) -> io::Result<ComputeQueue> {
        let mut layouts = SaveArea::candidates(&adapter.node).into_iter().peekable();
        loop {
            match ComputeQueue::with_save_area(adapter, priority, layouts.next().expect("a layout is left")) {
                Err(error) if error.kind() == io::ErrorKind::InvalidInput && layouts.peek().is_some() => {}
                result => return result,
            }
        }
    }

    fn with_save_area(adapter: &'static Adapter, priority: Level, layout: SaveArea) -> io::Result<ComputeQueue> {
        const AQL: u32 = 2;

        // The kernel wants each of these to be a whole buffer, and the descriptor to be exactly one page of GTT.
        let ring = Memory::for_queue(adapter.space, PACKETS * PACKET_BYTES, true)?;
        let descriptor = adapter.allocate(Kind::Coherent, PAGE, PAGE)?;
        let extras = Arc::new(adapter.allocate(Kind::Coherent, PAGE, PAGE)?);
        let save_area = layout.allocate(adapter, extras.address() + ERROR_WORD)?;
        let end_of_pipe = (!adapter.node.chip.traits.contains(Traits::NO_EOP))
            .then(|| adapter.allocate(Kind::Vram, PAGE, PAGE).or_else(|_| adapter.allocate(Kind::Coherent, PAGE, PAGE)))
            .transpose()?;

        for slot in 0..PACKETS {
            ring.put(slot * PACKET_BYTES, &[aql::INVALID]);
        }
        let stop_signal = Signal::at(extras.clone(), STOP_SIGNAL, adapter.alarm.attention());
        extras.put(ERROR_WORD, &[0, 0]);
        extras.put(FORGET_CODE, aql::forget_code_commands(adapter.node.chip.family()));
        describe(adapter, &descriptor, &ring, &stop_signal);

        let request = ioctl::CreateQueue {
            kind: AQL,
            // The kernel's scale, which it cuts into three priorities of the pipe.
            priority: match priority {
                Level::Low => 0,
                Level::Medium => 7,
                Level::High => 15,
            },
            ring: ring.address(),
            ring_bytes: ring.bytes() as u32,
            write_pointer: descriptor.address() + WRITE_INDEX,
            read_pointer: descriptor.address() + READ_INDEX,
            eop: end_of_pipe.as_ref().map_or(0, Memory::address),
            eop_bytes: end_of_pipe.as_ref().map_or(0, Memory::bytes),
            save_area: save_area.address(),
            save_area_bytes: layout.bytes as u32,
            control_stack_bytes: layout.control_stack_bytes as u32,
            ..Default::default()
        };
        Ok(ComputeQueue {
            // SAFETY: the buffers are later fields of the same struct.
            queue: unsafe { UserQueue::create(adapter, request) }?,
            adapter,
            ring,
            descriptor,
            extras,
            stop_signal,
            _save_area: save_area,
            _end_of_pipe: end_of_pipe,
            written: 0,
            started: 0,
            overflow: VecDeque::new(),
        })
    }

    /// The descriptor's address, which a kernel may ask for.
    pub fn address(&self) -> u64 {
        self.descriptor.address()
    }

    fn read_index(&self) -> u64 {
        self.descriptor.quad(READ_INDEX).load(Ordering::Acquire)
    }

    /// One slot stays empty, as some firmware takes a full ring for an empty one.
    fn has_room(&self) -> bool {
        self.written - self.read_index() < PACKETS - 1
    }

    /// Adds a packet, for [`ComputeQueue::start`]. `completion` must be armed.
    pub fn write(&mut self, packet: &Packet<'_>, fences: Fences, completion: Option<&Signal>) {
        let commands = aql::forget_code_commands(self.adapter.node.chip.family()).len() as u32;
        let words = packet.encode(fences, completion, (self.extras.address() + FORGET_CODE, commands));
        if self.overflow.is_empty() && self.has_room() { self.place(&words) } else { self.overflow.push_back(words) }
    }

    fn place(&mut self, words: &[u32; 16]) {
        let slot = self.written % PACKETS * PACKET_BYTES;
        self.written += 1;
        self.ring.put(slot + 4, &words[1..]);
        self.ring.word(slot).store(words[0], Ordering::Release);
    }

    /// Starts the packets that the ring has room for, with one doorbell. Returns how many need a later call.
    pub fn start(&mut self) -> usize {
        while !self.overflow.is_empty() && self.has_room() {
            let words = self.overflow.pop_front().expect("it is not empty");
            self.place(&words);
        }
        if self.overflow.is_empty() {
            self.overflow.shrink_to_fit();
        }
        if std::mem::replace(&mut self.started, self.written) != self.written {
            self.descriptor.quad(WRITE_INDEX).store(self.written, Ordering::Release);
            self.queue.ring(self.written - 1);
        }
        self.overflow.len()
    }

    pub fn stall(&self) -> Option<Stall> {
        const SCRATCH_WAVE64: u64 = 1;
        const SCRATCH_WAVE32: u64 = 0x400;

        let (errors, stop) = (self.extras.quad(ERROR_WORD).load(Ordering::Acquire), self.stop_signal.value());
        if errors == 0 && stop & (SCRATCH_WAVE64 | SCRATCH_WAVE32) != 0 {
            let private_bytes = self.ring.word(self.read_index() % PACKETS * PACKET_BYTES + 24).load(Ordering::Relaxed);
            let lanes = if stop & SCRATCH_WAVE32 != 0 { 32 } else { 64 };
            return Some(Stall::Scratch { private_bytes: private_bytes.into(), lanes });
        }
        let known = ERRORS.iter().find(|(code, stop_bits, _)| errors >> (code - 1) & 1 != 0 || stop & stop_bits != 0);
        (errors | stop != 0).then(|| Stall::Error(known.map_or("stopped for an unknown reason", |error| error.2)))
    }

    /// Answers [`Stall::Scratch`]. Firmware may cache these fields at any other time.
    pub fn resume_with_scratch(&mut self, address: u64, wave_bytes: u64, waves: u64) {
        self.descriptor.put(SCRATCH, &ScratchRules::of(&self.adapter.node).fields(address, wave_bytes, waves));
        self.stop_signal.complete();
    }
}

/// The kernel's exception code, the stop signal's bits for the same thing, and what it means.
const ERRORS: [(u32, u64, &str); 13] = [
    (1, 0, "aborted"),
    (4, 0, "ran an illegal instruction"),
    (5, 0, "violated memory protection"),
    (6, 0, "used an address outside every address space"),
    (3, 0, "raised an arithmetic exception"),
    (2, 0, "hit a trap"),
    (16, 2, "was refused for its dimensions"),
    (17, 4, "was refused for its local memory size"),
    (18, 8, "was refused for its code address"),
    (20, 32, "was refused for its packet format"),
    (21, 64, "was refused for its work-group size"),
    (22, 128, "was refused for its register count"),
    (23, 256, "was refused for its vendor packet"),
];

fn describe(adapter: &Adapter, descriptor: &Memory, ring: &Memory, stop_signal: &Signal) {
    const MULTI_PRODUCER: u32 = 0;
    const DISPATCHES_KERNELS: u32 = 1;
    const POINTERS_64: u32 = 1 << 1;
    const TIMESTAMPS: u32 = 1 << 3;

    let (node, apertures) = (&adapter.node, &adapter.apertures);
    let [low, high] = halves(ring.address());
    let [local, private] = [apertures.local_base, apertures.scratch_base].map(|base| halves(base)[1]);
    descriptor.put(0, &[0; PAGE as usize / 4]);
    descriptor.put(0, &[MULTI_PRODUCER, DISPATCHES_KERNELS, low, high, 0, 0, PACKETS as u32]);
    descriptor.put(APERTURES, &[local, private, node.compute_units - 1, node.waves_per_unit - 1]);
    descriptor.put(READ_INDEX_OFFSET, &[READ_INDEX as u32]);
    descriptor.put(SCRATCH, &ScratchRules::of(node).fields(0, 0, 0));
    descriptor.put(PROPERTIES, &[POINTERS_64 | TIMESTAMPS]);
    descriptor.put(STOP_SIGNAL_ADDRESS, &halves(stop_signal.address()));
}
