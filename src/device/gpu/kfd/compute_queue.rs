//! An AQL ring and the descriptor (`amd_queue_t`) through which firmware runs it.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::aql::{self, Fences, Packet};
use super::barrier::release_to_device;
use super::memory::{GPU_PAGE, Kind, Memory, halves, host_page};
use super::save_area::SaveArea;
use super::user_queue::UserQueue;
use super::{Adapter, ScratchRules, Signal, ioctl};
use crate::device::Level;
use crate::device::gpu::quirks::Quirk;

const PACKETS: u64 = 4096;
const PACKET_BYTES: u64 = 64;

/// The size that the kernel wants to be told for the end-of-pipe buffer, even if the host's page makes it larger.
const EOP_BYTES: u64 = 4096;

// Fields of `amd_queue_t`.
const WRITE_DISPATCH_ID: u64 = 56;
const GROUP_SEGMENT_APERTURE_BASE_HI: u64 = 64;
const READ_DISPATCH_ID: u64 = 128;
const READ_DISPATCH_ID_FIELD_BASE_BYTE_OFFSET: u64 = 136;
const COMPUTE_TMPRING_SIZE: u64 = 140;
const QUEUE_PROPERTIES: u64 = 180;
const QUEUE_INACTIVE_SIGNAL: u64 = 192;

const AMD_QUEUE_PROPERTIES_IS_PTR64: u32 = 1 << 1;
const AMD_QUEUE_PROPERTIES_ENABLE_PROFILING: u32 = 1 << 3;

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
    /// A wave has met a page fault, of which the kernel is about to say more. The queue cannot continue.
    MemoryViolation,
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
    /// Whether firmware writes times to the signals of packets.
    stamps: bool,
    /// The scratch that each wave has.
    wave_bytes: u64,
    /// Packets for which the ring has had no room yet.
    overflow: VecDeque<[u32; 16]>,
}

impl ComputeQueue {
    pub fn new(adapter: &'static Adapter, priority: Level) -> io::Result<ComputeQueue> {
        let mut layouts = SaveArea::candidates(&adapter.node, host_page()).into_iter().peekable();
        loop {
            match ComputeQueue::with_save_area(adapter, priority, layouts.next().expect("a layout is left")) {
                Err(error) if error.kind() == io::ErrorKind::InvalidInput && layouts.peek().is_some() => {}
                result => return result,
            }
        }
    }

    fn with_save_area(adapter: &'static Adapter, priority: Level, layout: SaveArea) -> io::Result<ComputeQueue> {
        const KFD_IOC_QUEUE_TYPE_COMPUTE_AQL: u32 = 2;

        // The kernel wants each of these to be a whole buffer, and the descriptor to be exactly one host page of GTT.
        let ring = Memory::for_queue(adapter.space, PACKETS * PACKET_BYTES, true)?;
        let descriptor = adapter.allocate(Kind::Coherent, GPU_PAGE, GPU_PAGE)?;
        let extras = Arc::new(adapter.allocate(Kind::Coherent, GPU_PAGE, GPU_PAGE)?);
        let save_area = layout.allocate(adapter, extras.address() + ERROR_WORD)?;
        let allocate_eop = |kind| adapter.allocate(kind, EOP_BYTES, GPU_PAGE);
        let end_of_pipe = (!adapter.node.quirks.has(Quirk::NoEop))
            .then(|| allocate_eop(Kind::Vram).or_else(|_| allocate_eop(Kind::Coherent)))
            .transpose()?;

        for slot in 0..PACKETS {
            ring.put(slot * PACKET_BYTES, &[aql::HSA_PACKET_TYPE_INVALID]);
        }
        let stop_signal = Signal::at(extras.clone(), STOP_SIGNAL, adapter.alarm.attention());
        extras.put(ERROR_WORD, &[0, 0]);
        extras.put(FORGET_CODE, aql::forget_code_commands(adapter.node.chip.family()));
        describe(adapter, &descriptor, &ring, &stop_signal);

        let request = ioctl::CreateQueue {
            kind: KFD_IOC_QUEUE_TYPE_COMPUTE_AQL,
            // The kernel's scale, which it cuts into three priorities of the pipe.
            priority: match priority {
                Level::Low => 0,
                Level::Medium => 7,
                Level::High => 15,
            },
            ring: ring.address(),
            ring_bytes: ring.bytes() as u32,
            write_pointer: descriptor.address() + WRITE_DISPATCH_ID,
            read_pointer: descriptor.address() + READ_DISPATCH_ID,
            eop: end_of_pipe.as_ref().map_or(0, Memory::address),
            eop_bytes: if end_of_pipe.is_some() { EOP_BYTES } else { 0 },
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
            stamps: false,
            wave_bytes: 0,
            overflow: VecDeque::new(),
        })
    }

    /// The descriptor's address, which a kernel may ask for.
    pub fn address(&self) -> u64 {
        self.descriptor.address()
    }

    /// Makes firmware stamp the signals of all later packets.
    pub fn enable_timestamps(&mut self) -> io::Result<()> {
        if !self.stamps {
            self.descriptor
                .put(QUEUE_PROPERTIES, &[AMD_QUEUE_PROPERTIES_IS_PTR64 | AMD_QUEUE_PROPERTIES_ENABLE_PROFILING]);
            // ROCr sets the bit on a new queue. One that has run may have cached it.
            if self.written > 0 {
                self.queue.remap()?;
            }
            self.stamps = true;
        }
        Ok(())
    }

    fn read_index(&self) -> u64 {
        self.descriptor.observe(READ_DISPATCH_ID)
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
        // Firmware may be reading ahead of the doorbell, and takes a valid header to mean a whole packet.
        release_to_device();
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
            self.descriptor.publish(WRITE_DISPATCH_ID, self.written);
            self.queue.ring(self.written - 1);
        }
        self.overflow.len()
    }

    pub fn stall(&self) -> Option<Stall> {
        const SCRATCH_WAVE64: u64 = 1;
        const SCRATCH_WAVE32: u64 = 0x400;

        let (errors, stop) = (self.extras.observe(ERROR_WORD), self.stop_signal.value());
        if errors == 0 && stop & (SCRATCH_WAVE64 | SCRATCH_WAVE32) != 0 {
            let lanes = if stop & SCRATCH_WAVE32 != 0 { 32 } else { 64 };
            let stall = self.wanted_private_bytes(lanes).map(|private_bytes| Stall::Scratch { private_bytes, lanes });
            return Some(stall.unwrap_or(Stall::Error("stopped for scratch that no dispatch needs")));
        }
        if errors >> (EC_QUEUE_WAVE_MEMORY_VIOLATION - 1) & 1 != 0 {
            return Some(Stall::MemoryViolation);
        }
        let known = ERRORS.iter().find(|(code, stop_bits, _)| errors >> (code - 1) & 1 != 0 || stop & stop_bits != 0);
        (errors | stop != 0).then(|| Stall::Error(known.map_or("stopped for an unknown reason", |error| error.2)))
    }

    /// What the dispatch that has stopped for scratch needs. Where the chip handles end-of-pipe itself, the read index
    /// lags behind that dispatch (ROCr's `AqlQueue::HandleInsufficientScratch`), but all before it had enough.
    fn wanted_private_bytes(&self, lanes: u64) -> Option<u64> {
        let word =
            |index: u64, word: u64| self.ring.word(index % PACKETS * PACKET_BYTES + 4 * word).load(Ordering::Relaxed);
        let sizes = (self.read_index()..self.written).filter_map(|index| aql::private_bytes(|at| word(index, at)));
        let sizes = sizes.map(u64::from).filter(|&bytes| bytes > 0);
        sizes.clone().find(|bytes| bytes * lanes > self.wave_bytes).or_else(|| sizes.max())
    }

    /// Answers [`Stall::Scratch`]. Firmware may cache these fields at any other time.
    pub fn resume_with_scratch(&mut self, address: u64, wave_bytes: u64, waves: u64) {
        self.descriptor
            .put(COMPUTE_TMPRING_SIZE, &ScratchRules::of(&self.adapter.node).fields(address, wave_bytes, waves));
        self.wave_bytes = wave_bytes;
        self.stop_signal.complete();
    }
}

// Linux's `kfd_dbg_trap_exception_code`.
const EC_QUEUE_WAVE_ABORT: u32 = 1;
const EC_QUEUE_WAVE_TRAP: u32 = 2;
const EC_QUEUE_WAVE_MATH_ERROR: u32 = 3;
const EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION: u32 = 4;
const EC_QUEUE_WAVE_MEMORY_VIOLATION: u32 = 5;
const EC_QUEUE_WAVE_APERTURE_VIOLATION: u32 = 6;
const EC_QUEUE_PACKET_DISPATCH_DIM_INVALID: u32 = 16;
const EC_QUEUE_PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID: u32 = 17;
const EC_QUEUE_PACKET_DISPATCH_CODE_INVALID: u32 = 18;
const EC_QUEUE_PACKET_UNSUPPORTED: u32 = 20;
const EC_QUEUE_PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID: u32 = 21;
const EC_QUEUE_PACKET_DISPATCH_REGISTER_INVALID: u32 = 22;
const EC_QUEUE_PACKET_VENDOR_UNSUPPORTED: u32 = 23;

/// The kernel's exception code, the stop signal's bits for the same thing, and what it means.
const ERRORS: [(u32, u64, &str); 12] = [
    (EC_QUEUE_WAVE_ABORT, 0, "aborted"),
    (EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION, 0, "ran an illegal instruction"),
    (EC_QUEUE_WAVE_APERTURE_VIOLATION, 0, "used an address outside every address space"),
    (EC_QUEUE_WAVE_MATH_ERROR, 0, "raised an arithmetic exception"),
    (EC_QUEUE_WAVE_TRAP, 0, "hit a trap"),
    (EC_QUEUE_PACKET_DISPATCH_DIM_INVALID, 2, "was refused for its dimensions"),
    (EC_QUEUE_PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID, 4, "was refused for its local memory size"),
    (EC_QUEUE_PACKET_DISPATCH_CODE_INVALID, 8, "was refused for its code address"),
    (EC_QUEUE_PACKET_UNSUPPORTED, 32, "was refused for its packet format"),
    (EC_QUEUE_PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID, 64, "was refused for its work-group size"),
    (EC_QUEUE_PACKET_DISPATCH_REGISTER_INVALID, 128, "was refused for its register count"),
    (EC_QUEUE_PACKET_VENDOR_UNSUPPORTED, 256, "was refused for its vendor packet"),
];

fn describe(adapter: &Adapter, descriptor: &Memory, ring: &Memory, stop_signal: &Signal) {
    const HSA_QUEUE_TYPE_MULTI: u32 = 0;
    const HSA_QUEUE_FEATURE_KERNEL_DISPATCH: u32 = 1;

    let (node, apertures) = (&adapter.node, &adapter.apertures);
    let [low, high] = halves(ring.address());
    let [local, private] = [apertures.local_base, apertures.scratch_base].map(|base| halves(base)[1]);
    descriptor.put(0, &[0; GPU_PAGE as usize / 4]);
    descriptor.put(0, &[HSA_QUEUE_TYPE_MULTI, HSA_QUEUE_FEATURE_KERNEL_DISPATCH, low, high, 0, 0, PACKETS as u32]);
    descriptor.put(GROUP_SEGMENT_APERTURE_BASE_HI, &[local, private, node.compute_units - 1, node.waves_per_unit - 1]);
    descriptor.put(READ_DISPATCH_ID_FIELD_BASE_BYTE_OFFSET, &[READ_DISPATCH_ID as u32]);
    descriptor.put(COMPUTE_TMPRING_SIZE, &ScratchRules::of(node).fields(0, 0, 0));
    descriptor.put(QUEUE_PROPERTIES, &[AMD_QUEUE_PROPERTIES_IS_PTR64]);
    descriptor.put(QUEUE_INACTIVE_SIGNAL, &halves(stop_signal.address()));
}
