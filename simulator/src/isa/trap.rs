//! What the hardware and the kernel's first-level trap handler do between them.

use super::wave::{Wave, sgpr};
use super::{Fault, FaultKind, TrapHandler};

const STATUS_SCC: u32 = 1;
const STATUS_PRIV: u32 = 1 << 5;
const STATUS_TRAP_EN: u32 = 1 << 6;
const STATUS_EXECZ: u32 = 1 << 9;
const STATUS_VCCZ: u32 = 1 << 10;
const STATUS_HALT: u32 = 1 << 13;
const STATUS_VALID: u32 = 1 << 16;

const TRAPSTS_MEM_VIOL: u32 = 1 << 8;
const TRAPSTS_ILLEGAL_INST: u32 = 1 << 11;

impl Wave {
    pub fn status(&self) -> u32 {
        let bits = [
            (STATUS_SCC, self.scc()),
            (STATUS_PRIV, self.privileged),
            (STATUS_EXECZ, self.lane_mask(sgpr::EXEC) == 0),
            (STATUS_VCCZ, self.lane_mask(sgpr::VCC) == 0),
            (STATUS_HALT, self.halt),
        ];
        bits.iter().filter(|(_, set)| *set).fold(STATUS_TRAP_EN | STATUS_VALID, |status, (bit, _)| status | bit)
    }

    /// Only a trap handler may write STATUS.
    pub fn set_status(&mut self, status: u32) {
        if self.privileged {
            self.set_scc(status & STATUS_SCC != 0);
            self.halt = status & STATUS_HALT != 0;
        }
    }

    /// Sends the wave to the second-level handler, with the registers that the first level leaves for it.
    pub fn enter_trap(&mut self, handler: TrapHandler, cause: Fault) {
        let id = if let FaultKind::Trap(id) = cause.kind { id } else { 0 };
        self.trap_status |= match cause.kind {
            FaultKind::Violation(_) => TRAPSTS_MEM_VIOL,
            FaultKind::Illegal(_) => TRAPSTS_ILLEGAL_INST,
            _ => 0,
        };
        self.privileged = true;
        self.set_pair(sgpr::TTMP, cause.site.pc & ADDRESS_BITS | u64::from(id) << 48);
        self.set_pair(sgpr::TTMP + 2, handler.code);
        self.set_sgpr(sgpr::TTMP + 12, self.status());
        self.set_pair(sgpr::TTMP + 14, handler.memory);
        // The first level's last test, that there is a second level, leaves SCC set.
        self.set_scc(true);
        self.pc = handler.code;
        self.cause = Some(cause);
    }

    pub fn leave_trap(&mut self, target: u64) {
        self.privileged = false;
        self.pc = target & ADDRESS_BITS;
        if !self.halt {
            self.cause = None;
        }
    }
}

const ADDRESS_BITS: u64 = (1 << 48) - 1;
