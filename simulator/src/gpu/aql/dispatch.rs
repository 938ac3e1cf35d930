//! A dispatch packet: checked against its kernel and the chip, then handed to the interpreter slice by slice.

use super::error::{self, PacketError};
use super::packet::Packet;
use crate::debugger::source_clause;
use crate::gpu::bus::Bus;
use crate::gpu::firmware::Crash;
use crate::gpu::symbols::kernel_name;
use crate::gpu::{LDS_APERTURE, PageFault, QueueSetup, Refusal, SCRATCH_APERTURE};
use crate::isa::{self, Cache, Denied, Descriptor, Fault, FaultKind, Launch, Path, Progress, Site};
use crate::memory::POISON;
use crate::options::Failure;
use crate::report::{self, stop};
use crate::{clock, counters, options};

const MAX_GROUP_ITEMS: u64 = 1024;
const PAGE_FAULT_DELAY: std::time::Duration = std::time::Duration::from_millis(50);
/// Wave instructions between looks at the other queues: about a millisecond.
const SLICE: u64 = 20_000;

/// Bits of the descriptor that only firmware acts on, as byte offset and mask.
const SPANS_TWO_CUS: (usize, u8) = (51, 1 << 5);
const WANTS_PACKET_ADDRESS: (usize, u8) = (56, 1 << 1);

/// A packet that firmware accepts.
pub struct Checked {
    packet: Packet,
    descriptor: Descriptor,
    launch: Launch,
    reads_packet: bool,
}

impl Checked {
    pub fn new(bus: &mut Bus, packet: Packet) -> Result<Result<Self, PacketError>, PageFault> {
        let chip = bus.gpu.chip;
        let launch = Launch {
            group_size: [4, 6, 8].map(|offset| packet.u16(offset)),
            grid_size: [12, 16, 20].map(|offset| packet.u32(offset)),
            private_size: packet.u32(24),
            lds_size: packet.u32(28),
            kernel_object: packet.u64(32),
            kernarg: packet.u64(40),
            ..Default::default()
        };
        let dimensions = packet.u16(2) as usize;
        let fits = |sizes: [u32; 3]| !sizes.contains(&0) && sizes[dimensions..].iter().all(|&size| size == 1);
        if !(1..=3).contains(&dimensions) || !fits(launch.group_size) || !fits(launch.grid_size) {
            return Ok(Err(PacketError::Dimensions));
        }
        if launch.group_size.map(u64::from).iter().product::<u64>() > MAX_GROUP_ITEMS {
            return Ok(Err(PacketError::GroupSize));
        }
        if launch.lds_size > chip.lds_bytes() {
            return Ok(Err(PacketError::LdsSize));
        }
        if launch.kernel_object == 0 || !launch.kernel_object.is_multiple_of(64) {
            return Ok(Err(PacketError::Code));
        }
        let mut bytes = [0; 64];
        bus.read(Path::Coherent, launch.kernel_object, &mut bytes)?;
        if bytes == [POISON; 64] {
            stop!("the kernel descriptor at {:#x} is in VRAM that was never written", launch.kernel_object);
        }
        let has = |(offset, mask): (usize, u8)| bytes[offset] & mask != 0;
        let descriptor = Descriptor::parse(&bytes, chip.isa());
        let checked = Self { packet, descriptor, launch, reads_packet: has(WANTS_PACKET_ADDRESS) };

        let simds = chip.simds_per_cu() * if has(SPANS_TWO_CUS) { 2 } else { 1 };
        let bytes_on_a_simd = checked.waves_per_group().div_ceil(simds) * descriptor.vgprs() * checked.lanes() * 4;
        if bytes_on_a_simd > chip.vgpr_bytes_per_cu() / chip.simds_per_cu() {
            return Ok(Err(PacketError::Registers));
        }
        if let Some(mistake) = checked.silent_mistake() {
            stop!("a dispatch of {} {mistake}", kernel_name(bus, checked.launch.kernel_object));
        }
        Ok(Ok(checked))
    }

    /// What a card would run regardless, and get wrong.
    fn silent_mistake(&self) -> Option<String> {
        let (launch, needs) = (&self.launch, &self.descriptor);
        if launch.lds_size < needs.lds_size {
            Some(format!("gives it {} bytes of LDS, and it needs {}", launch.lds_size, needs.lds_size))
        } else if launch.private_size < needs.private_size {
            Some(format!("gives it {} private bytes, and it needs {}", launch.private_size, needs.private_size))
        } else if !launch.kernarg.is_multiple_of(16) {
            Some(format!("has its arguments at {:#x}, which is not a multiple of 16", launch.kernarg))
        } else {
            None
        }
    }

    pub fn lanes(&self) -> u32 {
        self.descriptor.wave_size()
    }

    pub fn waves_per_group(&self) -> u32 {
        self.launch.group_size.iter().product::<u32>().div_ceil(self.lanes())
    }

    pub fn scratch_per_wave(&self) -> u64 {
        u64::from(self.launch.private_size) * u64::from(self.lanes())
    }

    /// `place` has the fields that come from the queue.
    pub fn launch(self, bus: &mut Bus, place: Launch) -> Result<Running, Crash> {
        counters::DISPATCHES.count();
        let Launch { kernel_object, kernarg, group_size, grid_size, private_size, lds_size, .. } = self.launch;
        let (fault, reset, hang) = (Failure::Fault.strikes(), Failure::Reset.strikes(), Failure::Hang.strikes());
        if fault {
            let culprit = format!("{}, by injection", kernel_name(bus, kernel_object));
            return Err(Crash::Fault(PageFault { address: 0xbad000, refusal: Refusal::NotPresent }, Some(culprit)));
        }
        if reset {
            return Err(Crash::Reset);
        }
        let launch = Launch {
            kernel_object,
            kernarg,
            group_size,
            grid_size,
            private_size,
            lds_size,
            lds_aperture: LDS_APERTURE,
            scratch_aperture: SCRATCH_APERTURE,
            trap_handler: bus.gpu.trap_handler(),
            // The same in every run, whatever the timing.
            seed: fastrand::Rng::with_seed(options::get().seed ^ place.dispatch_id.reverse_bits()).u64(..),
            ..place
        };
        Ok(Running {
            packet: self.packet,
            started: clock::ticks(),
            holds_slot: self.reads_packet,
            holds_scratch: private_size > 0,
            state: if hang { State::Stuck } else { State::Busy },
            number: bus.next_dispatch(),
            kernel_object,
            waves: isa::Dispatch::new(launch, self.descriptor),
            reported: false,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Busy,
    /// It will never complete.
    Stuck,
    Finished,
}

pub struct Running {
    pub packet: Packet,
    pub started: u64,
    /// The kernel reads its packet, so the slot cannot be retired before it ends.
    pub holds_slot: bool,
    pub holds_scratch: bool,
    pub state: State,
    number: u64,
    kernel_object: u64,
    waves: isa::Dispatch,
    /// Thousands of waves may trap for one reason; the first speaks for all.
    reported: bool,
}

impl Running {
    pub fn advance(&mut self, bus: &mut Bus, queue: &QueueSetup) -> Result<(), Crash> {
        let waves = &mut self.waves;
        let (outcome, refused, interrupts) = bus.run_dispatch(self.number, |bus| {
            let mut code = std::mem::take(&mut bus.code);
            let mut port = Port { bus, refused: None, interrupts: Vec::new() };
            let outcome = waves.run(&mut code, &mut port, SLICE);
            port.bus.code = code;
            let unfinished = matches!(outcome, Ok(Progress::Running));
            ((outcome, port.refused, port.interrupts), unfinished)
        });
        match outcome {
            Ok(Progress::Running) => {}
            Ok(Progress::Finished) => {
                counters::WAVE_INSTRUCTIONS.add(waves.instructions());
                self.state = State::Finished;
            }
            Err(fault @ Fault { kind: FaultKind::Unsupported(_), .. }) => {
                stop!("{}: {fault}", kernel_name(bus, self.kernel_object))
            }
            Err(fault @ Fault { kind: FaultKind::Page { .. }, .. }) => {
                let culprit =
                    format!("{}: {fault}{}", kernel_name(bus, self.kernel_object), source_clause(fault.site.pc));
                // The wave's own report of a memory violation comes first, and the kernel's of the page a while later.
                self.reported = true;
                interrupts.into_iter().try_for_each(|(data, site)| self.interrupt(bus, queue, data, &site))?;
                std::thread::sleep(PAGE_FAULT_DELAY);
                return Err(Crash::Fault(refused.expect("the bus refused an access"), Some(culprit)));
            }
            Ok(Progress::Halted(fault)) | Err(fault) => {
                self.state = State::Stuck;
                // A wave that halts itself has said why in its interrupt.
                if fault.kind != FaultKind::Halt || interrupts.is_empty() {
                    self.report(bus, &fault.to_string());
                }
            }
        }
        interrupts.into_iter().try_for_each(|(data, site)| self.interrupt(bus, queue, data, &site))?;
        Ok(())
    }

    /// What `event_interrupt_wq_v9`, `v10` and `v11` make of a wave's interrupt.
    fn interrupt(&mut self, bus: &mut Bus, queue: &QueueSetup, data: u32, site: &Site) -> Result<(), PageFault> {
        let (doorbell, exceptions) = (data & 0x3ff, data >> 10 & 0x3f);
        if exceptions != 0 && doorbell == queue.doorbell {
            self.report(
                bus,
                &format!("{}: {site}{}", error::describe_wave_exceptions(exceptions), source_clause(site.pc)),
            );
            if bus.gpu.interrupts.runtime_is_enabled() {
                return error::raise_exceptions(bus, queue, (data >> 10 & 0x3fff).into());
            }
        }
        bus.gpu.interrupts.signal(data & 0xff_ffff);
        Ok(())
    }

    fn report(&mut self, bus: &mut Bus, what: &str) {
        if !std::mem::replace(&mut self.reported, true) {
            counters::FAULTS.count();
            report::note(format_args!("{}: {what}", kernel_name(bus, self.kernel_object)));
        }
    }
}

/// The bus, as waves see it during one slice.
struct Port<'a> {
    bus: &'a mut Bus,
    refused: Option<PageFault>,
    /// Held to the end of the slice, so that the message about a trap is out before the client can exit.
    interrupts: Vec<(u32, Site)>,
}

impl Port<'_> {
    fn deny(&mut self, fault: PageFault) -> Denied {
        self.refused = Some(fault);
        Denied { address: fault.address }
    }
}

impl isa::Machine for Port<'_> {
    fn read(&mut self, path: Path, address: u64, bytes: &mut [u8]) -> Result<(), Denied> {
        self.bus.read(path, address, bytes).map_err(|fault| self.deny(fault))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Denied> {
        self.bus.write(address, bytes).map_err(|fault| self.deny(fault))
    }

    fn atomic(&mut self, address: u64, size: usize, update: &dyn Fn(u64) -> u64) -> Result<u64, Denied> {
        self.bus.atomic(address, size, update).map_err(|fault| self.deny(fault))
    }

    fn invalidate(&mut self, cache: Cache) {
        match cache {
            Cache::Scalar => self.bus.scalar.invalidate(),
            Cache::Vector => self.bus.data.invalidate_vector(),
        }
    }

    fn clock(&mut self) -> u64 {
        clock::ticks()
    }

    fn interrupt(&mut self, data: u32, site: &Site) {
        self.interrupts.push((data, *site));
    }
}
