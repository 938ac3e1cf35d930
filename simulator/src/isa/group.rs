//! A work-group: its waves' first registers, their turns, and their barrier.

use std::array;

use super::handler::{Context, Stop};
use super::noise::Noise;
use super::place::Place;
use super::row::{LANES, Row};
use super::wave::{ACCUMULATORS, Barrier, Registers, Slot, State, Wave, sgpr};
use super::{Access, CodeCache, Descriptor, Fault, FaultKind, Launch, Machine};

/// LDS is handed out in blocks of this size, so an access up to the end of the last block is harmless.
const LDS_GRANULE: usize = 512;

/// The longest run that [`Machine::write`] takes.
const WRITE_LIMIT: usize = 1024;

/// A wave's turn lasts between one and two times this many instructions.
const TURN: u32 = 1024;

/// What all groups of a dispatch have in common.
pub struct Kernel {
    pub launch: Launch,
    pub descriptor: Descriptor,
    pub user_sgprs: Vec<u32>,
}

impl Kernel {
    pub fn waves_per_group(&self) -> u32 {
        self.launch.group_size.iter().product::<u32>().div_ceil(self.descriptor.wave_size())
    }

    /// The bytes of scratch that a wave may use: what the packet asks for, if the queue's slots hold that much.
    pub fn scratch_bytes(&self) -> u64 {
        let asked = u64::from(self.launch.private_size).next_multiple_of(16) * u64::from(self.descriptor.wave_size());
        let available = self.descriptor.uses_scratch() && self.launch.scratch.waves != 0;
        if available { asked.min(self.launch.scratch.wave_bytes) } else { 0 }
    }

    /// The scratch of one of the resident waves.
    fn slot(&self, resident: u32) -> Slot {
        let (scratch, bytes) = (self.launch.scratch, self.scratch_bytes());
        let number = scratch.waves.saturating_sub(1 + resident);
        Slot { address: scratch.base.wrapping_add(u64::from(number) * scratch.wave_bytes), bytes }
    }
}

/// Why a dispatch cannot go on.
pub enum Failure {
    /// A wave is parked for good.
    Halted(Fault),
    Fatal(Fault),
}

/// What one round of a group's waves came to.
#[derive(Default)]
pub struct Round {
    pub instructions: u64,
    pub polled: bool,
}

/// The storage of one resident group, which later groups reuse.
pub struct Group {
    place: Place,
    waves: Vec<Wave>,
    lds: Vec<u8>,
    is_fresh: bool,
}

impl Group {
    /// `number` counts the dispatch's resident groups.
    pub fn new(kernel: &Kernel, number: u32) -> Self {
        let (descriptor, waves) = (&kernel.descriptor, kernel.waves_per_group());
        let halves = descriptor.wave_size() as usize / LANES;
        let wave =
            |index| Wave::new(descriptor.isa, halves, descriptor.registers(), kernel.slot(number * waves + index));
        Self {
            place: Place::default(),
            waves: (0..waves).map(wave).collect(),
            lds: vec![0; (kernel.launch.lds_size as usize).next_multiple_of(LDS_GRANULE)],
            is_fresh: true,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.waves.iter().all(|wave| wave.state == State::Ended)
    }

    pub fn start(
        &mut self,
        kernel: &Kernel,
        id: [u32; 3],
        machine: &mut dyn Machine,
        noise: &mut Noise,
    ) -> Result<(), Fault> {
        let Launch { group_size, grid_size, .. } = kernel.launch;
        let origin: [u32; 3] = array::from_fn(|d| id[d] * group_size[d]);
        self.place = Place { id, origin, size: array::from_fn(|d| group_size[d].min(grid_size[d] - origin[d])) };
        noise.fill(&mut self.lds);
        self.is_fresh = true;
        let count = self.place.size.iter().product::<u32>().div_ceil(kernel.descriptor.wave_size());
        for (wave, index) in self.waves.iter_mut().zip(0..count) {
            wave.index = index;
            wave.state = State::Ready;
            wave.pc = kernel.launch.kernel_object.wrapping_add_signed(kernel.descriptor.entry_offset);
            (wave.mode, wave.indexes_vgprs, wave.barrier) = (kernel.descriptor.mode(), false, Barrier::Idle);
            (wave.privileged, wave.halt, wave.exceptions, wave.cause) = (false, false, 0, None);
            load_sgprs(wave, kernel, id, count, noise);
            load_vgprs(wave, kernel, &self.place, noise);
            let Slot { address: start, bytes } = wave.scratch;
            for offset in (0..bytes).step_by(WRITE_LIMIT) {
                let length = WRITE_LIMIT.min((bytes - offset) as usize);
                machine.write(start.wrapping_add(offset), noise.bytes(length)).map_err(|denied| Fault {
                    kind: FaultKind::Page { address: denied.address, access: Access::Write },
                    site: self.place.site(wave, 0, wave.pc),
                })?;
            }
        }
        Ok(())
    }

    /// Gives each ready wave a turn, in an order that nothing may rely on.
    pub fn run_round(
        &mut self,
        launch: &Launch,
        code: &mut CodeCache,
        machine: &mut dyn Machine,
        noise: &mut Noise,
    ) -> Result<Round, Failure> {
        let mut context = Context {
            machine,
            launch,
            place: &self.place,
            lds: &mut self.lds,
            polled: false,
            is_first_round: std::mem::take(&mut self.is_fresh),
            outputs: Default::default(),
        };
        let mut instructions = 0;
        let (draw, count) = (noise.draw(), self.waves.len());
        for index in 0..count {
            let wave = &mut self.waves[(index + (draw >> 16) as usize) % count];
            if wave.state == State::Ready {
                instructions += u64::from(run_turn(wave, &mut context, code, TURN + draw % TURN)?);
            }
        }
        // A barrier does not wait for waves that have ended.
        if self.waves.iter().all(|wave| wave.state == State::Ended || wave.barrier == Barrier::Signalled) {
            for wave in &mut self.waves {
                (wave.state, wave.barrier) = match wave.state {
                    State::AtBarrier => (State::Ready, Barrier::Idle),
                    state => (state, Barrier::Complete),
                };
            }
        }
        Ok(Round { instructions, polled: context.polled })
    }
}

fn load_sgprs(wave: &mut Wave, kernel: &Kernel, group: [u32; 3], waves: u32, noise: &mut Noise) {
    let Kernel { launch, descriptor, user_sgprs } = kernel;
    let (program, trap) = wave.sgprs.split_at_mut(sgpr::TTMP.into());
    noise.fill(bytemuck::cast_slice_mut(program));
    program[..user_sgprs.len()].copy_from_slice(user_sgprs);
    trap[..16].fill(0);
    let family = descriptor.isa.family;
    let ids = array::from_fn(|d| descriptor.wants_group_id(d).then_some(group[d]));
    if family.has_architected_sgprs {
        let [x, y, z] = ids.map(Option::unwrap_or_default);
        (trap[9], trap[7], trap[8]) = (x, y & 0xffff | z << 16, wave.index << 25);
    } else {
        let info = descriptor.wants_group_info().then_some(u32::from(wave.index == 0) << 31 | wave.index << 20 | waves);
        let offset = wave.scratch.address.wrapping_sub(launch.scratch.base) as u32;
        let offset = (descriptor.uses_scratch() && !family.has_architected_scratch).then_some(offset);
        let values = ids.into_iter().chain([info, offset]).flatten();
        program[descriptor.first_system_sgpr()..].iter_mut().zip(values).for_each(|(sgpr, value)| *sgpr = value);
    }
    let flat_scratch = if family.has_architected_scratch { wave.scratch.address } else { noise.draw().into() };
    wave.set_pair(sgpr::FLAT_SCRATCH, flat_scratch);
    wave.set_sgpr(sgpr::M0, noise.draw());
    wave.set_scc(noise.draw() >> 31 != 0);
    for (base, aperture) in [(sgpr::SHARED_BASE, launch.lds_aperture), (sgpr::PRIVATE_BASE, launch.scratch_aperture)] {
        wave.set_pair(base, u64::from(aperture) << 32);
        wave.set_pair(base + 2, u64::from(aperture) << 32 | u64::from(u32::MAX));
    }
}

/// Also sets EXEC.
fn load_vgprs(wave: &mut Wave, kernel: &Kernel, place: &Place, noise: &mut Noise) {
    let first = wave.index * kernel.descriptor.wave_size();
    let active = (place.size.iter().product::<u32>() - first).min(kernel.descriptor.wave_size());
    wave.set_pair(sgpr::EXEC, u64::MAX >> (64 - active));
    let Registers { vgprs, agprs } = wave.registers;
    for bank in &mut wave.banks {
        noise.fill(bytemuck::cast_slice_mut(&mut bank[..vgprs]));
        noise.fill(bytemuck::cast_slice_mut(&mut bank[ACCUMULATORS..][..agprs]));
    }
    let (ids, packed) = (kernel.descriptor.item_ids().min(3), wave.isa.family.packs_item_ids);
    let [mut x, mut y, mut z] = place.local_id(first);
    // Most waves lie along x and get no other id, and short ones would spend much of their time in the loop below.
    if ids == 1 && x + active <= place.size[0] && active.is_multiple_of(LANES as u32) {
        for (bank, start) in wave.banks.iter_mut().zip((x..x + active).step_by(LANES)) {
            bank[0] = Row::from_fn(|lane| start + lane as u32);
        }
        return;
    }
    for lane in 0..active as usize {
        let bank = &mut wave.banks[lane / LANES];
        if packed {
            bank[0][lane % LANES] = (x | y << 10 | z << 20) & u32::MAX >> (32 - 10 * ids);
        } else {
            bank[..ids].iter_mut().zip([x, y, z]).for_each(|(register, id)| register[lane % LANES] = id);
        }
        x += 1;
        if x == place.size[0] {
            (x, y) = (0, y + 1);
            if y == place.size[1] {
                (y, z) = (0, z + 1);
            }
        }
    }
}

/// Runs a wave until it stops or has run about `turn` instructions, and says how many it ran.
fn run_turn(wave: &mut Wave, context: &mut Context<'_>, code: &mut CodeCache, turn: u32) -> Result<u32, Failure> {
    let mut count = 0;
    let (stop, pc) = 'turn: loop {
        if count >= turn {
            return Ok(count);
        }
        let start = wave.pc;
        let block = match code.block(wave, context.machine) {
            Ok(block) => block,
            Err(kind) => break (kind.into(), start),
        };
        if wave.registers.union(block.registers) != wave.registers {
            break (too_few_registers(block.registers, wave.registers).into(), start);
        }
        wave.pc = block.end;
        for instruction in &block.instructions {
            if let Err(stop) = (instruction.run)(wave, context) {
                wave.pc = instruction.pc + u64::from(instruction.size);
                count += instruction.position;
                break 'turn (stop, instruction.pc);
            }
        }
        count += block.length;
    };
    let fault = |wave: &Wave, kind, lane: Option<usize>| Fault {
        kind,
        site: context.place.site(wave, lane.unwrap_or(wave.first_lane()), pc),
    };
    match stop {
        Stop::Barrier => wave.state = State::AtBarrier,
        Stop::End => wave.state = State::Ended,
        Stop::Sleep => context.polled = true,
        Stop::Stall => {}
        Stop::InvalidateCode => code.invalidate(),
        Stop::Halt => return Err(Failure::Halted(wave.cause.clone().unwrap_or(fault(wave, FaultKind::Halt, None)))),
        Stop::Trap(id) => {
            // Without a second level, the kernel's handler steps over the instruction.
            if let Some(handler) = context.launch.trap_handler.filter(|_| !wave.privileged) {
                wave.enter_trap(handler, fault(wave, FaultKind::Trap(id), None));
            }
        }
        Stop::Fault(details) => {
            let fault = fault(wave, details.0, details.1);
            match (&fault.kind, context.launch.trap_handler) {
                // The handler has a turn before the kernel stops the queue.
                (FaultKind::Page { .. }, Some(handler)) if !wave.privileged && !wave.has_met_page_fault() => {
                    wave.enter_trap(handler, fault.clone());
                    let _ = run_turn(wave, context, code, TURN);
                    return Err(Failure::Fatal(fault));
                }
                (FaultKind::Page { .. } | FaultKind::Unsupported(_), _) => return Err(Failure::Fatal(fault)),
                (_, Some(handler)) if !wave.privileged => wave.enter_trap(handler, fault),
                _ => return Err(Failure::Halted(fault)),
            }
        }
    }
    // A wave that traps at once must still use up its dispatch's budget.
    Ok(count.max(1))
}

#[cold]
fn too_few_registers(needed: Registers, given: Registers) -> FaultKind {
    let (kind, needed, given) = match needed.vgprs > given.vgprs {
        true => ("vector", needed.vgprs, given.vgprs),
        false => ("accumulation", needed.agprs, given.agprs),
    };
    FaultKind::Illegal(format!("the code ahead uses {needed} {kind} registers of {given}"))
}
