//! The hardware registers, and what the hardware and the kernel's first-level trap handler do between them.

use super::family::HardwareRegister;
use super::handler::Context;
use super::wave::{Mode, Wave, sgpr};
use super::{Fault, FaultKind, TrapHandler};

/// The bits of STATUS that are in the same place in every family.
const STATUS_PRIV: u32 = 5;
const STATUS_TRAP_EN: u32 = 6;
const STATUS_EXECZ: u32 = 9;
const STATUS_VCCZ: u32 = 10;
const STATUS_VALID: u32 = 16;

const TTMP_DEBUG_ENABLED: u32 = 23;

const ADDRESS_BITS: u64 = (1 << 48) - 1;

impl Wave {
    pub fn hardware_register(&self, register: HardwareRegister, context: &mut Context<'_>) -> u32 {
        match register {
            HardwareRegister::Mode => self.mode.0,
            HardwareRegister::Status | HardwareRegister::StatePriv => self.status(register),
            HardwareRegister::Exceptions => self.exceptions,
            HardwareRegister::MemoryBases => {
                context.launch.lds_aperture & 0xffff_0000 | context.launch.scratch_aperture >> 16
            }
            HardwareRegister::FlatScratchLow => self.sgpr(sgpr::FLAT_SCRATCH),
            HardwareRegister::FlatScratchHigh => self.sgpr(sgpr::FLAT_SCRATCH + 1),
            // Every wave runs on the first SIMD.
            HardwareRegister::WaveId => self.index,
            HardwareRegister::Cycles { from, bits } => (context.machine.clock() >> from & ((1 << bits) - 1)) as u32,
            HardwareRegister::Zero => 0,
        }
    }

    /// A write to what is read-only, or is only for a trap handler to write, does nothing.
    pub fn set_hardware_register(&mut self, register: HardwareRegister, value: u32) {
        let family = self.isa.family;
        let may_move_scratch = self.privileged || !family.has_architected_scratch;
        match register {
            HardwareRegister::Mode => self.mode = Mode(value),
            HardwareRegister::Exceptions => self.exceptions = value,
            HardwareRegister::FlatScratchLow if may_move_scratch => self.set_sgpr(sgpr::FLAT_SCRATCH, value),
            HardwareRegister::FlatScratchHigh if may_move_scratch => self.set_sgpr(sgpr::FLAT_SCRATCH + 1, value),
            _ if register == family.trap.state && self.privileged => {
                self.set_scc(value >> family.trap.scc & 1 != 0);
                self.halt = value >> family.trap.halt & 1 != 0;
            }
            _ => (),
        }
    }

    /// STATUS or STATE_PRIV.
    fn status(&self, register: HardwareRegister) -> u32 {
        let layout = &self.isa.family.trap;
        let writable = [(layout.scc, self.scc()), (layout.halt, self.halt)];
        let derived = [
            (STATUS_PRIV, self.privileged),
            (STATUS_TRAP_EN, true),
            (STATUS_EXECZ, self.lane_mask(sgpr::EXEC) == 0),
            (STATUS_VCCZ, self.lane_mask(sgpr::VCC) == 0),
            (STATUS_VALID, true),
        ];
        let writable = writable.into_iter().filter(|_| register == layout.state);
        let derived = derived.into_iter().filter(|_| register == HardwareRegister::Status);
        writable.chain(derived).map(|(bit, set)| u32::from(set) << bit).sum()
    }

    /// Sends the wave to the second-level handler, with the registers that the first level leaves for it.
    pub fn enter_trap(&mut self, handler: TrapHandler, cause: Fault) {
        let layout = &self.isa.family.trap;
        let id = if let FaultKind::Trap(id) = cause.kind { id } else { 0 };
        self.exceptions |= match cause.kind {
            FaultKind::Violation(_) => 1 << layout.memory_violation,
            FaultKind::Page { .. } => 1 << layout.memory_violation | 1 << layout.xnack_error,
            FaultKind::Illegal(_) => 1 << layout.illegal_instruction,
            _ => 0,
        };
        self.privileged = true;
        self.set_pair(sgpr::TTMP, cause.site.pc & ADDRESS_BITS | u64::from(id) << layout.id);
        if !handler.is_first_level {
            self.set_pair(sgpr::TTMP + 2, handler.code);
            self.set_sgpr(sgpr::TTMP + 12, self.status(layout.state));
            self.set_pair(sgpr::TTMP + 14, handler.memory);
            let flags = self.sgpr(sgpr::TTMP + layout.flags) & !(1 << TTMP_DEBUG_ENABLED);
            self.set_sgpr(sgpr::TTMP + layout.flags, flags | u32::from(handler.has_debugger) << TTMP_DEBUG_ENABLED);
            // The first level's last test, that there is a second level, leaves SCC set.
            self.set_scc(true);
        } else {
            (11..16).for_each(|number| self.set_sgpr(sgpr::TTMP + number, u32::MAX));
        }
        self.pc = handler.code;
        self.cause = Some(cause);
    }

    pub fn has_met_page_fault(&self) -> bool {
        self.exceptions >> self.isa.family.trap.xnack_error & 1 != 0
    }

    pub fn leave_trap(&mut self, target: u64) {
        self.privileged = false;
        self.pc = target & ADDRESS_BITS;
        if !self.halt {
            self.cause = None;
        }
    }
}
