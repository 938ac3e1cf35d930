//! The machines that code is generated for.

use serde::{Deserialize, Serialize};

use crate::check::Checks;
pub use crate::isa::{Architecture, Isa};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    Cpu(CpuTarget),
    Gpu(GpuTarget),
}

impl Target {
    /// The sizes of sub-group that a kernel may require, from the least.
    pub fn sub_group_sizes(&self) -> &'static [u32] {
        match self {
            Target::Cpu(_) => &WIDTHS[2..6],
            Target::Gpu(gpu) if gpu.chip.starts_with("gfx9") => &[64],
            Target::Gpu(_) => &[32, 64],
        }
    }

    pub fn checks(&self) -> Checks {
        match self {
            Target::Cpu(cpu) => cpu.checks,
            Target::Gpu(_) => Checks::None,
        }
    }

    #[inline]
    pub fn checks_bounds(&self) -> bool {
        self.checks() != Checks::None
    }

    /// Work-items in a sub-group of a kernel that requires no size.
    pub fn sub_group_size(&self) -> u32 {
        match self {
            Target::Cpu(_) => CPU_SUB_GROUP_SIZE,
            Target::Gpu(gpu) => gpu.wave_size,
        }
    }
}

/// The same on every instruction set and at every setting, so that results are too.
const CPU_SUB_GROUP_SIZE: u32 = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CpuTarget {
    pub isa: Isa,
    /// Work-items in one vector, one of [`WIDTHS`]. `None` lets the compiler choose for each kernel.
    pub width: Option<u32>,
    pub checks: Checks,
}

impl CpuTarget {
    #[inline]
    pub fn checks_bounds(&self) -> bool {
        self.checks != Checks::None
    }
}

/// The numbers of work-items that the vectorizer can put in one vector.
pub const WIDTHS: [u32; 7] = [1, 2, 4, 8, 16, 32, 64];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GpuTarget {
    /// LLVM's name for the chip, such as `gfx1100`.
    pub chip: String,
    pub wave_size: u32,
}
