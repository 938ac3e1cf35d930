//! The AQL packet processor.
//!
//! It takes every freedom that the packets leave it. A slot is retired as soon as its packet starts, the kernel runs
//! later, and dispatches that no barrier separates run interleaved, in a seeded order.

mod dispatch;
mod error;
mod packet;
mod ring;

use serde_json::json;

use super::bus::Bus;
use super::firmware::{Crash, Processor};
use super::scratch::Scratch;
use super::signal::Signal;
use super::{PageFault, QueueSetup, pm4};
use crate::report::{self, stop};
use crate::report_file;
use crate::{clock, counters, isa, options};
use dispatch::{Checked, Running, State};
use packet::Packet;
use ring::Ring;

/// Offsets in `amd_queue_t`.
const WRITE_INDEX: u64 = 56;
const LDS_APERTURE: u64 = 64;
const SCRATCH_APERTURE: u64 = 68;
const LAST_CU: u64 = 72;
const LAST_WAVE: u64 = 76;
const READ_INDEX: u64 = 128;
const READ_INDEX_OFFSET: u64 = 136;
const PROPERTIES: u64 = 180;
const INACTIVE_SIGNAL: u64 = 192;

/// Bits of `PROPERTIES`.
const POINTERS_OF_64_BITS: u32 = 1 << 1;
const PROFILING: u32 = 1 << 3;
const SCRATCH_ONCE: u32 = 1 << 4;

/// Values of the inactive signal.
const WAVE64_NEEDS_SCRATCH: u64 = 1;
const WAVE32_NEEDS_SCRATCH: u64 = 0x400;
const TAKE_SCRATCH_BACK: u64 = 512;

const MAX_IN_FLIGHT: usize = 8;

/// Why the queue starts no packet.
#[derive(Clone, Copy)]
enum Pause {
    /// Until its dispatches have finished, and then it gives its scratch back.
    ScratchOnce,
    /// Until the client has seen to its scratch and cleared this signal.
    Client(Signal),
    /// For good, after an error.
    Error,
}

pub struct AqlQueue {
    setup: QueueSetup,
    /// The address of the `amd_queue_t`.
    fields: u64,
    ring: Ring,
    scratch: Scratch,
    running: Vec<Running>,
    pause: Option<Pause>,
    /// When the packet at the front first had its turn.
    front_since: Option<u64>,
    /// The profiling bit, as the first packet since the queue was last mapped found it.
    stamps: Option<bool>,
    /// Chooses among running dispatches.
    order: fastrand::Rng,
}

impl AqlQueue {
    pub fn new(setup: QueueSetup, bus: &mut Bus) -> Result<Self, PageFault> {
        let fields = setup.read_pointer.wrapping_sub(READ_INDEX);
        let laid_out = fields.is_multiple_of(64)
            && setup.write_pointer == fields + WRITE_INDEX
            && u64::from(bus.load_u32(fields + READ_INDEX_OFFSET)?) == READ_INDEX
            && bus.load_u32(fields + PROPERTIES)? & POINTERS_OF_64_BITS != 0;
        if !laid_out {
            stop!("the pointers of queue {} are not those of a filled-in amd_queue_t", setup.id);
        }
        let scratch = Scratch::read(bus, fields, setup.id)?;
        let queue = Self {
            setup,
            fields,
            ring: Ring::new(setup),
            scratch,
            running: Vec::new(),
            pause: None,
            front_since: None,
            stamps: None,
            order: fastrand::Rng::with_seed(options::get().seed),
        };
        queue.record(bus)?;
        Ok(queue)
    }

    fn record(&self, bus: &mut Bus) -> Result<(), PageFault> {
        let mut field = |offset| bus.load_u32(self.fields + offset);
        let (lds, scratch, properties) = (field(LDS_APERTURE)?, field(SCRATCH_APERTURE)?, field(PROPERTIES)?);
        let (last_cu, last_wave) = (field(LAST_CU)?, field(LAST_WAVE)?);
        let chip = bus.gpu.chip;
        let mut header = |xcc: u32| {
            let start = self.setup.save_area + u64::from(xcc) * self.setup.save_area_size;
            Some(
                json!({ "debug_offset": bus.load_u32(start + 16).ok()?, "debug_size": bus.load_u32(start + 20).ok()? }),
            )
        };
        report_file::record(|| {
            json!({
                "record": "fields",
                "chip": chip.name,
                "queue": self.setup.id,
                "lds_aperture": lds,
                "scratch_aperture": scratch,
                "last_cu": last_cu,
                "last_wave": last_wave,
                "properties": properties,
                "save_area_headers": (0..chip.xccs).map(&mut header).collect::<Vec<_>>(),
            })
        });
        Ok(())
    }

    fn has_property(&self, bus: &mut Bus, bit: u32) -> Result<bool, PageFault> {
        Ok(bus.load_u32(self.fields + PROPERTIES)? & bit != 0)
    }

    fn inactive_signal(&self, bus: &mut Bus) -> Result<Option<Signal>, PageFault> {
        Ok(Signal::at(bus.load_u64(self.fields + INACTIVE_SIGNAL)?))
    }

    fn ask_client(&mut self, bus: &mut Bus, request: u64) -> Result<(), PageFault> {
        let Some(signal) = self.inactive_signal(bus)? else {
            stop!("queue {} waits for scratch memory, and has no inactive signal to say so", self.setup.id)
        };
        self.pause = Some(Pause::Client(signal));
        signal.update(bus, |_| request)
    }

    /// Moves towards the end of a pause, and says whether it did.
    fn resume(&mut self, bus: &mut Bus, pause: Pause) -> Result<bool, PageFault> {
        match pause {
            Pause::ScratchOnce if self.running.is_empty() => self.ask_client(bus, TAKE_SCRATCH_BACK)?,
            Pause::Client(signal) if signal.value(bus)? == 0 => {
                self.scratch = Scratch::read(bus, self.fields, self.setup.id)?;
                self.pause = None;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Starts the packet at the front if it may start, and says whether anything moved.
    fn start_next(&mut self, bus: &mut Bus, doorbell: Option<u64>) -> Result<bool, Crash> {
        if let Some(pause) = self.pause {
            return Ok(self.resume(bus, pause)?);
        }
        let Some(packet) = self.ring.front(doorbell) else { return Ok(false) };
        let limit = if packet.has_barrier_bit() { 1 } else { MAX_IN_FLIGHT };
        if self.running.len() >= limit || self.running.iter().any(|running| running.holds_slot) {
            return Ok(false);
        }
        let started = *self.front_since.get_or_insert_with(clock::ticks);
        bus.catch_up();
        match packet.kind() {
            packet::DISPATCH => return self.start_dispatch(bus, packet),
            packet::BARRIER_AND | packet::BARRIER_OR => {
                if !barrier_is_satisfied(bus, &packet)? {
                    return Ok(false);
                }
                counters::BARRIERS.count();
                bus.acquire(packet.acquire());
            }
            packet::VENDOR if packet.u16(2) == 1 => {
                bus.acquire(packet.acquire());
                pm4::run_indirect(bus, [4, 8, 12, 16].map(|offset| packet.u32(offset)))?;
            }
            _ => {
                let (id, index) = (self.setup.id, self.ring.next_index());
                stop!("queue {id}: packet {index} is unknown; it starts with {:#010x}", packet.u32(0))
            }
        }
        self.retire(bus)?;
        self.complete(bus, &packet, started)?;
        Ok(true)
    }

    fn start_dispatch(&mut self, bus: &mut Bus, packet: Packet) -> Result<bool, Crash> {
        let checked = match Checked::new(bus, packet)? {
            Ok(checked) => checked,
            Err(error) => {
                let (id, index) = (self.setup.id, self.ring.next_index());
                report::note(format_args!("queue {id} stops at dispatch packet {index}: {error}"));
                counters::FAULTS.count();
                self.pause = Some(Pause::Error);
                let inactive = self.inactive_signal(bus)?;
                error.raise(bus, &self.setup, inactive)?;
                return Ok(true);
            }
        };
        let mut scratch = isa::Scratch::default();
        if checked.scratch_per_wave() > 0 {
            // A dispatch may take all the slots.
            if self.running.iter().any(|running| running.holds_scratch) {
                return Ok(false);
            }
            if !self.scratch.has_room(checked.scratch_per_wave()) {
                if !self.running.is_empty() {
                    return Ok(false);
                }
                counters::SCRATCH_STALLS.count();
                self.ask_client(bus, if checked.lanes() == 32 { WAVE32_NEEDS_SCRATCH } else { WAVE64_NEEDS_SCRATCH })?;
                return Ok(true);
            }
            scratch = self.scratch.lend(bus, checked.waves_per_group())?;
            if self.has_property(bus, SCRATCH_ONCE)? {
                self.pause = Some(Pause::ScratchOnce);
            }
        }
        bus.acquire(packet.acquire());
        let place = isa::Launch {
            packet: self.ring.slot(self.ring.next_index()),
            queue: self.fields,
            dispatch_id: self.ring.next_index(),
            scratch,
            doorbell_id: self.setup.doorbell,
            ..Default::default()
        };
        let running = checked.launch(bus, place)?;
        if !running.holds_slot {
            self.retire(bus)?;
        }
        self.running.push(running);
        Ok(true)
    }

    fn retire(&mut self, bus: &mut Bus) -> Result<(), PageFault> {
        counters::PACKETS.count();
        self.front_since = None;
        self.ring.retire(bus)
    }

    fn complete(&mut self, bus: &mut Bus, packet: &Packet, started: u64) -> Result<(), PageFault> {
        bus.release(packet.release());
        let Some(signal) = packet.completion() else { return Ok(()) };
        let is_profiling = self.has_property(bus, PROFILING)?;
        if *self.stamps.get_or_insert(is_profiling) {
            counters::TIMESTAMPS.count();
            signal.stamp(bus, started, clock::ticks())?;
        }
        signal.update(bus, |value| value.wrapping_sub(1))
    }

    /// Runs a slice of one of the dispatches that can move, and says whether there was one.
    fn run_one(&mut self, bus: &mut Bus) -> Result<bool, Crash> {
        let movable: Vec<_> =
            (0..self.running.len()).filter(|&index| self.running[index].state == State::Busy).collect();
        let Some(index) = self.order.choice(movable) else { return Ok(false) };
        bus.catch_up();
        self.running[index].advance(bus, &self.setup)?;
        if self.running[index].state == State::Finished {
            let finished = self.running.remove(index);
            if finished.holds_slot {
                self.retire(bus)?;
            }
            self.complete(bus, &finished.packet, finished.started)?;
        }
        Ok(true)
    }
}

fn barrier_is_satisfied(bus: &mut Bus, packet: &Packet) -> Result<bool, PageFault> {
    let values = packet.dependencies().map(|signal| signal.value(bus)).collect::<Result<Vec<_>, _>>()?;
    Ok(if packet.kind() == packet::BARRIER_OR { values.contains(&0) } else { values.iter().all(|&value| value == 0) })
}

impl Processor for AqlQueue {
    fn step(&mut self, bus: &mut Bus, doorbell: Option<u64>) -> Result<bool, Crash> {
        self.ring.look(bus, doorbell)?;
        let mut moved = false;
        while self.start_next(bus, doorbell)? {
            moved = true;
        }
        Ok(self.run_one(bus)? || moved)
    }

    fn remap(&mut self) {
        self.stamps = None;
    }
}
