//! Runs the groups of a dispatch.
//!
//! Groups start in order, and normally each ends before the next begins, which keeps the host's caches warm. While
//! the resident groups poll memory without ending, more are let in, as many as a card could hold.

use super::group::{Failure, Group, Kernel};
use super::host::Rounding;
use super::noise::Noise;
use super::{CodeCache, Descriptor, Fault, Launch, Machine};

/// The most waves that are resident at once.
const RESIDENT_WAVES: u32 = 3072;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The budget ran out.
    Running,
    Finished,
    /// A wave is parked, by itself or by a trap handler, so the dispatch will never finish.
    Halted(Fault),
}

pub struct Dispatch {
    kernel: Kernel,
    noise: Noise,
    /// The next group to start.
    next: Option<[u32; 3]>,
    resident: Vec<Group>,
    /// The resident group whose turn it is.
    turn: usize,
    /// In this pass over the resident groups, whether one has polled and whether one has started.
    polled: bool,
    started: bool,
    instructions: u64,
}

impl Dispatch {
    pub fn new(launch: Launch, descriptor: Descriptor) -> Self {
        Self {
            noise: Noise::new(launch.seed ^ launch.dispatch_id),
            next: (!launch.grid_size.contains(&0)).then_some([0; 3]),
            kernel: Kernel { user_sgprs: descriptor.user_sgprs(&launch), launch, descriptor },
            resident: Vec::new(),
            turn: 0,
            polled: false,
            started: false,
            instructions: 0,
        }
    }

    /// How many instructions the waves have run so far.
    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    /// Runs about `budget` instructions. An error is a page fault or a limit of the simulator, and is final.
    pub fn run(&mut self, code: &mut CodeCache, machine: &mut dyn Machine, budget: u64) -> Result<Progress, Fault> {
        // The thread may have inherited any floating-point mode from the host program.
        let _ieee = Rounding::set(Rounding::NEAREST);
        let limit = self.instructions.saturating_add(budget);
        while self.instructions < limit {
            if self.turn == self.resident.len() {
                if self.next.is_none() && self.resident.iter().all(Group::is_finished) {
                    return Ok(Progress::Finished);
                }
                if self.resident.is_empty() || self.polled && !self.started {
                    self.admit(machine)?;
                }
                (self.turn, self.polled, self.started) = (0, false, false);
            }
            if self.resident[self.turn].is_finished() {
                self.start_next(self.turn, machine)?;
            }
            match self.resident[self.turn].run_round(&self.kernel.launch, code, machine, &mut self.noise) {
                Ok(round) => {
                    self.instructions += round.instructions;
                    self.polled |= round.polled;
                }
                Err(Failure::Halted(fault)) => return Ok(Progress::Halted(fault)),
                Err(Failure::Fatal(fault)) => return Err(fault),
            }
            self.turn += 1;
        }
        Ok(Progress::Running)
    }

    fn start_next(&mut self, index: usize, machine: &mut dyn Machine) -> Result<(), Fault> {
        let Some(mut id) = self.next else { return Ok(()) };
        self.resident[index].start(&self.kernel, id, machine, &mut self.noise)?;
        self.started = true;
        let Launch { grid_size, group_size, .. } = self.kernel.launch;
        let more = (0..3).any(|d| {
            id[d] = (id[d] + 1) % grid_size[d].div_ceil(group_size[d]);
            id[d] != 0
        });
        self.next = more.then_some(id);
        Ok(())
    }

    /// Doubles the number of resident groups, as far as there is room.
    fn admit(&mut self, machine: &mut dyn Machine) -> Result<(), Fault> {
        let slots = if self.kernel.scratch_bytes() == 0 { RESIDENT_WAVES } else { self.kernel.launch.scratch.waves };
        let room = (slots.min(RESIDENT_WAVES) / self.kernel.waves_per_group()) as usize;
        let wanted = (2 * self.resident.len()).min(room).max(1);
        while self.resident.len() < wanted && self.next.is_some() {
            self.resident.push(Group::new(&self.kernel, self.resident.len() as u32));
            self.start_next(self.resident.len() - 1, machine)?;
        }
        Ok(())
    }
}
