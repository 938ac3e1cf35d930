//! The machines that code is generated for.

use serde::{Deserialize, Serialize};

use crate::check::Checks;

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
    pub fn checks_bounds(&self) -> bool {
        self.checks != Checks::None
    }
}

/// The numbers of work-items that the vectorizer can put in one vector.
pub const WIDTHS: [u32; 7] = [1, 2, 4, 8, 16, 32, 64];

/// The x86-64 micro-architecture levels, v1 to v4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Isa {
    Sse2,
    Sse4,
    Avx2,
    Avx512,
}

impl Isa {
    pub const ALL: [Isa; 4] = [Isa::Sse2, Isa::Sse4, Isa::Avx2, Isa::Avx512];

    /// The highest level that this machine runs.
    pub fn host() -> Isa {
        macro_rules! has {
            ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
        }
        if !has!("sse3" "ssse3" "sse4.1" "sse4.2" "popcnt" "cmpxchg16b") {
            Isa::Sse2
        } else if !has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "movbe") {
            Isa::Sse4
        } else if !has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl") {
            Isa::Avx2
        } else {
            Isa::Avx512
        }
    }

    /// The name that settings and command lines use.
    pub fn name(self) -> &'static str {
        match self {
            Isa::Sse2 => "sse2",
            Isa::Sse4 => "sse4",
            Isa::Avx2 => "avx2",
            Isa::Avx512 => "avx512",
        }
    }

    pub fn vector_bytes(self) -> u32 {
        match self {
            Isa::Sse2 | Isa::Sse4 => 16,
            Isa::Avx2 => 32,
            Isa::Avx512 => 64,
        }
    }

    pub fn has_fma(self) -> bool {
        self >= Isa::Avx2
    }
}

impl std::str::FromStr for Isa {
    type Err = String;

    fn from_str(name: &str) -> Result<Isa, String> {
        let known = Isa::ALL.into_iter().find(|isa| isa.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| format!("expected one of {}", Isa::ALL.map(Isa::name).join(", ")))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GpuTarget {
    /// LLVM's name for the chip, such as `gfx1100`.
    pub chip: String,
    pub wave_size: u32,
}
