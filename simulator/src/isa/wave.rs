//! The state of a wave.

use super::row::Row;
use super::{Fault, Isa};

/// The row of a0, the first accumulation register.
pub const ACCUMULATORS: usize = 256;

/// The rows after the last real register hold operands that had to be broadcast, converted or permuted.
pub const STAGING: usize = ACCUMULATORS + 256;

/// The vector registers of one half.
pub type Bank = [Row; STAGING + 16];

/// A number of ordinary vector registers, and of accumulation registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub vgprs: usize,
    pub agprs: usize,
}

impl Registers {
    pub fn union(self, other: Self) -> Self {
        Self { vgprs: self.vgprs.max(other.vgprs), agprs: self.agprs.max(other.agprs) }
    }
}

/// Places in [`Wave::sgprs`]. Up to `EXEC` they are gfx11's own numbers.
pub mod sgpr {
    pub const VCC: u8 = 106;
    pub const TTMP: u8 = 108;
    pub const M0: u8 = 125;
    pub const EXEC: u8 = 126;
    pub const SCC: u8 = 128;
    pub const SHARED_BASE: u8 = 130;
    pub const SHARED_LIMIT: u8 = 132;
    pub const PRIVATE_BASE: u8 = 134;
    pub const PRIVATE_LIMIT: u8 = 136;
    pub const FLAT_SCRATCH: u8 = 138;
    /// Where writes to `null` go.
    pub const DISCARD: u8 = 144;
}

/// The MODE register.
#[derive(Clone, Copy, Default)]
pub struct Mode(pub u32);

impl Mode {
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;

    /// Rounds to nearest and keeps denormals, as the host does.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        self.0 & 0xff == 0xf0
    }

    /// `f32` has its own fields; `f16` and `f64` share theirs.
    pub fn rounding(self, single: bool) -> u32 {
        self.0 >> if single { 0 } else { 2 } & 3
    }

    pub fn flushes_inputs(self, single: bool) -> bool {
        self.0 & if single { 0x10 } else { 0x40 } == 0
    }

    pub fn flushes_results(self, single: bool) -> bool {
        self.0 & if single { 0x20 } else { 0x80 } == 0
    }

    pub fn clamps_nan_to_zero(self) -> bool {
        self.0 & Self::DX10_CLAMP != 0
    }

    /// The hardware ignores `mul:` and `div:` in IEEE mode, and where it keeps denormal results.
    pub fn scales_results(self, single: bool) -> bool {
        self.0 & Self::IEEE == 0 && self.flushes_results(single)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ready,
    AtBarrier,
    Ended,
}

/// How far a wave has come with its group's barrier. Before gfx12 one instruction both signals and waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Barrier {
    Idle,
    Signalled,
    /// All have signalled, and this wave has yet to wait.
    Complete,
}

/// The part of the queue's scratch memory that a wave may use.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub address: u64,
    pub bytes: u64,
}

pub struct Wave {
    pub isa: Isa,
    pub sgprs: [u32; 256],
    /// One for each half.
    pub banks: Vec<Bank>,
    /// How many vector registers the descriptor gave it.
    pub registers: Registers,
    pub pc: u64,
    pub mode: Mode,
    /// Between gfx9's `s_set_gpr_idx_on` and `s_set_gpr_idx_off`.
    pub indexes_vgprs: bool,
    pub state: State,
    pub barrier: Barrier,
    /// Its number in the group.
    pub index: u32,
    pub scratch: Slot,
    /// Inside the trap handler.
    pub privileged: bool,
    /// STATUS.HALT, which takes effect outside the trap handler.
    pub halt: bool,
    /// TRAPSTS, or what takes its place.
    pub exceptions: u32,
    /// What last sent the wave to the trap handler.
    pub cause: Option<Fault>,
}

impl Wave {
    pub fn new(isa: Isa, halves: usize, registers: Registers, scratch: Slot) -> Self {
        Self {
            isa,
            sgprs: [0; 256],
            banks: bytemuck::zeroed_vec(halves),
            registers,
            pc: 0,
            mode: Mode::default(),
            indexes_vgprs: false,
            state: State::Ended,
            barrier: Barrier::Idle,
            index: 0,
            scratch,
            privileged: false,
            halt: false,
            exceptions: 0,
            cause: None,
        }
    }

    #[inline(always)]
    pub fn halves(&self) -> usize {
        self.banks.len()
    }

    #[inline(always)]
    pub fn sgpr(&self, register: u8) -> u32 {
        self.sgprs[usize::from(register)]
    }

    #[inline(always)]
    pub fn set_sgpr(&mut self, register: u8, value: u32) {
        self.sgprs[usize::from(register)] = value;
    }

    #[inline(always)]
    pub fn pair(&self, register: u8) -> u64 {
        u64::from(self.sgpr(register)) | u64::from(self.sgpr(register.wrapping_add(1))) << 32
    }

    #[inline(always)]
    pub fn set_pair(&mut self, register: u8, value: u64) {
        self.set_sgpr(register, value as u32);
        self.set_sgpr(register.wrapping_add(1), (value >> 32) as u32);
    }

    /// A mask with a bit for each lane: one register in a wave of 32, two in a wave of 64.
    #[inline(always)]
    pub fn lane_mask(&self, register: u8) -> u64 {
        if self.halves() == 2 { self.pair(register) } else { self.sgpr(register).into() }
    }

    #[inline(always)]
    pub fn set_lane_mask(&mut self, register: u8, mask: u64) {
        if self.halves() == 2 { self.set_pair(register, mask) } else { self.set_sgpr(register, mask as u32) }
    }

    #[inline(always)]
    pub fn exec(&self, half: usize) -> u32 {
        self.sgpr(sgpr::EXEC + (half & 1) as u8)
    }

    /// The lowest active lane, or lane 0 if there is none.
    pub fn first_lane(&self) -> usize {
        self.lane_mask(sgpr::EXEC).trailing_zeros() as usize % 64
    }

    #[inline(always)]
    pub fn scc(&self) -> bool {
        self.sgpr(sgpr::SCC) != 0
    }

    #[inline(always)]
    pub fn set_scc(&mut self, value: bool) {
        self.set_sgpr(sgpr::SCC, value.into());
    }
}
