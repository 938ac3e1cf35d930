//! What each kind of processor can do, and at what cost. A cost counts simple instructions.

use amdocl_abi::target::Isa;

pub const LINE_BYTES: u64 = 64;

#[derive(Debug)]
pub struct Processor {
    pub vector_bytes: u32,
    pub vector_registers: u32,
    /// Masks have registers of their own, and nearly every instruction takes one for nothing.
    pub has_mask_registers: bool,
    /// One instruction picks any elements of two registers.
    pub permutes_freely: bool,
    /// One instruction rotates the bits of each element.
    pub rotates: bool,
    /// The narrowest element that has a masked load and store, if any has.
    pub masked_element_bytes: Option<u64>,
    /// A masked store costs about as much as a plain one.
    pub has_cheap_masked_stores: bool,
    /// The narrowest element that one instruction gathers or scatters under a mask, if it is worth using.
    pub gathered_element_bytes: Option<u64>,
    /// For each lane of a gather, and of a scatter.
    pub gathered_lane: f64,
    pub scattered_lane: f64,
    /// For one register of divisions or square roots.
    pub division: f64,
    /// Lines that lie a multiple of 4 KiB apart and can be in the first-level cache together.
    pub cache_ways: u32,
    /// Other threads see a thread's stores in the order that it made them, and its loads keep their order too.
    pub keeps_memory_order: bool,
    /// Its instructions for a minimum and a maximum give NaN for a signalling NaN, and not the other operand.
    pub passes_signalling_nans: bool,
}

const SSE: Processor = Processor {
    vector_bytes: 16,
    vector_registers: 16,
    has_mask_registers: false,
    permutes_freely: false,
    rotates: false,
    masked_element_bytes: None,
    has_cheap_masked_stores: false,
    gathered_element_bytes: None,
    gathered_lane: 2.0,
    scattered_lane: 3.0,
    division: 8.0,
    cache_ways: 8,
    keeps_memory_order: true,
    passes_signalling_nans: false,
};

/// Masked stores are slow on AMD's cores, which are most of those that stop at AVX2.
const AVX2: Processor = Processor { vector_bytes: 32, masked_element_bytes: Some(4), ..SSE };

const AVX512: Processor = Processor {
    vector_bytes: 64,
    vector_registers: 32,
    has_mask_registers: true,
    permutes_freely: true,
    rotates: true,
    masked_element_bytes: Some(1),
    has_cheap_masked_stores: true,
    gathered_element_bytes: Some(4),
    gathered_lane: 1.5,
    scattered_lane: 2.5,
    division: 20.0,
    cache_ways: 12,
    ..SSE
};

/// No such processor has been measured, so the costs are those of SSE, which has vectors of the same size and no masks
/// either. The cache is that of the Neoverse cores, whose 64 KiB hold 16 lines that lie 4 KiB apart.
const NEON: Processor =
    Processor { vector_registers: 32, cache_ways: 16, keeps_memory_order: false, passes_signalling_nans: true, ..SSE };

impl Processor {
    pub fn of(isa: Isa) -> &'static Processor {
        match isa {
            Isa::Sse2 | Isa::Sse4 => &SSE,
            Isa::Avx2 => &AVX2,
            Isa::Avx512 => &AVX512,
            Isa::Neon | Isa::NeonLse => &NEON,
        }
    }

    /// The 32-bit lanes of one register.
    pub fn lanes(&self) -> u32 {
        self.vector_bytes / 4
    }

    pub fn masks(&self, element_bytes: u64) -> bool {
        self.masked_element_bytes.is_some_and(|least| element_bytes >= least)
    }

    pub fn gathers(&self, element_bytes: u64) -> bool {
        self.gathered_element_bytes.is_some_and(|least| element_bytes >= least)
    }
}
