//! What sets one family's waves apart from another's.
//!
//! The sources are AMD's ISA guides, "Initial Kernel Execution State" in LLVM's AMDGPUUsage, and for traps Linux's
//! `cwsr_trap_handler_gfx*.asm`.

/// A chip's instruction set.
#[derive(Clone, Copy, Debug)]
pub struct Isa {
    /// LLVM's name for the chip.
    pub(super) chip: &'static str,
    pub(super) family: &'static Family,
}

impl Isa {
    pub fn of(chip: &'static str) -> Option<Self> {
        let family = match chip.strip_prefix("gfx")?.as_bytes() {
            b"908" => &GFX908,
            b"90a" => &GFX90A,
            b"942" | b"950" => &GFX942,
            [b'9', b'0', _] => &GFX9,
            [b'1', b'0', _, _] => &GFX10,
            [b'1', b'1', _, _] => &GFX11,
            [b'1', b'2', b'0', _] => &GFX12,
            _ => return None,
        };
        Some(Self { chip, family })
    }

    pub fn wave_sizes(self) -> &'static [u32] {
        if self.family.generation == Generation::Gfx9 { &[64] } else { &[32, 64] }
    }
}

/// Decides the encodings, and how LLVM spells the instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

#[derive(Debug)]
pub struct Family {
    pub generation: Generation,
    pub cache_policy: CachePolicy,
    pub accumulators: Accumulators,
    /// A work-item's three ids share v0. Otherwise they are v0, v1 and v2.
    pub packs_item_ids: bool,
    /// The group's ids are in ttmp9 and ttmp7. Otherwise they follow the user SGPRs.
    pub has_architected_sgprs: bool,
    /// The hardware points FLAT_SCRATCH at the wave's slot. Otherwise the kernel gets the slot's offset in an SGPR,
    /// and adds it to the queue's buffer descriptor and base address.
    pub has_architected_scratch: bool,
    /// `ds_permute` and `ds_bpermute` reach across the halves of a wave of 64.
    pub permutes_whole_wave: bool,
    /// By the numbers that `s_getreg` and `s_setreg` use.
    pub hardware_registers: &'static [(u16, HardwareRegister)],
    pub trap: TrapLayout,
}

/// The modifiers with which a load asks to miss the compute unit's caches, and an atomic for the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CachePolicy {
    /// `glc` does both.
    Glc,
    /// `sc1` and `sc0`.
    Sc,
    /// `scope:` and `th:`.
    Scope,
}

/// CDNA's second set of vector registers, a0 to a255, which compiled code spills to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accumulators {
    None,
    /// A file of their own, of which a wave gets as many as it has ordinary ones.
    Separate,
    /// The part of the wave's registers from the descriptor's ACCUM_OFFSET on.
    Unified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HardwareRegister {
    Mode,
    Status,
    /// gfx12's home for the parts of STATUS that a trap handler may write.
    StatePriv,
    /// TRAPSTS, or gfx12's EXCP_FLAG_PRIV.
    Exceptions,
    MemoryBases,
    FlatScratchLow,
    FlatScratchHigh,
    WaveId,
    /// The shader clock: so many of its bits, from this one up.
    Cycles {
        from: u32,
        bits: u32,
    },
    /// Describes what never happens here: replays, floating-point exceptions, or a wave on another compute unit.
    Zero,
}

/// Bit positions that a trap handler depends on.
#[derive(Debug)]
pub struct TrapLayout {
    /// The register that the first-level handler saves in ttmp12, and two of its bits.
    pub state: HardwareRegister,
    pub scc: u32,
    pub halt: u32,
    /// Where the trap's number begins in ttmp[0:1].
    pub id: u32,
    /// In [`HardwareRegister::Exceptions`].
    pub memory_violation: u32,
    pub illegal_instruction: u32,
    pub xnack_error: u32,
    /// The number of the ttmp register in which the first level says that a debugger is attached.
    pub flags: u8,
}

use HardwareRegister as R;

const GFX9: Family = Family {
    generation: Generation::Gfx9,
    cache_policy: CachePolicy::Glc,
    accumulators: Accumulators::None,
    packs_item_ids: false,
    has_architected_sgprs: false,
    has_architected_scratch: false,
    permutes_whole_wave: true,
    hardware_registers: &[
        (1, R::Mode),
        (2, R::Status),
        (3, R::Exceptions),
        (4, R::WaveId),
        (7, R::Zero), // IB_STS
        (15, R::MemoryBases),
    ],
    trap: TrapLayout {
        state: R::Status,
        scc: 0,
        halt: 13,
        id: 48,
        memory_violation: 8,
        illegal_instruction: 11,
        xnack_error: 28,
        flags: 11,
    },
};

const GFX908: Family = Family { accumulators: Accumulators::Separate, ..GFX9 };

const GFX90A: Family = Family { accumulators: Accumulators::Unified, packs_item_ids: true, ..GFX9 };

const GFX942: Family = Family {
    cache_policy: CachePolicy::Sc,
    has_architected_scratch: true,
    trap: TrapLayout { flags: 13, ..GFX9.trap },
    ..GFX90A
};

const GFX10: Family = Family {
    generation: Generation::Gfx10,
    permutes_whole_wave: false,
    hardware_registers: &[
        (1, R::Mode),
        (2, R::Status),
        (3, R::Exceptions),
        (7, R::Zero), // IB_STS
        (15, R::MemoryBases),
        (20, R::FlatScratchLow),
        (21, R::FlatScratchHigh),
        (23, R::WaveId),
        (24, R::Zero), // HW_ID2
        (28, R::Zero), // IB_STS2
        (29, R::Cycles { from: 0, bits: 20 }),
    ],
    ..GFX9
};

const GFX11: Family =
    Family { generation: Generation::Gfx11, packs_item_ids: true, has_architected_scratch: true, ..GFX10 };

const GFX12: Family = Family {
    generation: Generation::Gfx12,
    cache_policy: CachePolicy::Scope,
    has_architected_sgprs: true,
    permutes_whole_wave: true,
    hardware_registers: &[
        (1, R::Mode),
        (2, R::Status),
        (4, R::StatePriv),
        (17, R::Exceptions),
        (18, R::Zero), // EXCP_FLAG_USER
        (19, R::Zero), // TRAP_CTRL
        (20, R::FlatScratchLow),
        (21, R::FlatScratchHigh),
        (23, R::WaveId),
        (24, R::Zero), // HW_ID2
        (29, R::Cycles { from: 0, bits: 32 }),
        (30, R::Cycles { from: 32, bits: 28 }),
    ],
    trap: TrapLayout {
        state: R::StatePriv,
        scc: 9,
        halt: 14,
        id: 60,
        memory_violation: 4,
        illegal_instruction: 6,
        xnack_error: 12,
        flags: 11,
    },
    ..GFX11
};
