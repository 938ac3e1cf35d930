//! The instruction sets of host processors. The compiler's `cpu/processor.rs` has the costs of each.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Isa {
    // The micro-architecture levels of x86-64, v1 to v4.
    Sse2,
    Sse4,
    Avx2,
    Avx512,
    /// Armv8.0.
    Neon,
    /// The same with the atomic instructions of Armv8.1, which scale to many cores.
    NeonLse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    AArch64,
}

struct Row {
    name: &'static str,
    architecture: Architecture,
    vector_bytes: u32,
    has_fma: bool,
    has_ldexp: bool,
}

impl Isa {
    /// Within an architecture, each includes those before it.
    pub const ALL: [Isa; 6] = [Isa::Sse2, Isa::Sse4, Isa::Avx2, Isa::Avx512, Isa::Neon, Isa::NeonLse];

    fn row(self) -> Row {
        let (name, architecture, vector_bytes, has_fma, has_ldexp) = match self {
            Isa::Sse2 => ("sse2", Architecture::X86_64, 16, false, false),
            Isa::Sse4 => ("sse4", Architecture::X86_64, 16, false, false),
            Isa::Avx2 => ("avx2", Architecture::X86_64, 32, true, false),
            Isa::Avx512 => ("avx512", Architecture::X86_64, 64, true, true),
            Isa::Neon => ("neon", Architecture::AArch64, 16, true, false),
            Isa::NeonLse => ("neon-lse", Architecture::AArch64, 16, true, false),
        };
        Row { name, architecture, vector_bytes, has_fma, has_ldexp }
    }

    /// The highest that this machine runs.
    #[cfg(target_arch = "x86_64")]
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

    /// The highest that this machine runs.
    #[cfg(target_arch = "aarch64")]
    pub fn host() -> Isa {
        if std::arch::is_aarch64_feature_detected!("lse") { Isa::NeonLse } else { Isa::Neon }
    }

    /// The instruction sets whose code runs on a processor that has this one, from the lowest.
    pub fn included(self) -> impl Iterator<Item = Isa> {
        Isa::ALL.into_iter().take(self as usize + 1).filter(move |isa| isa.architecture() == self.architecture())
    }

    /// The name that settings and command lines use.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn architecture(self) -> Architecture {
        self.row().architecture
    }

    pub fn vector_bytes(self) -> u32 {
        self.row().vector_bytes
    }

    pub fn has_fma(self) -> bool {
        self.row().has_fma
    }

    /// Whether one instruction multiplies a vector by any powers of two.
    pub fn has_ldexp(self) -> bool {
        self.row().has_ldexp
    }
}

impl std::str::FromStr for Isa {
    type Err = String;

    fn from_str(name: &str) -> Result<Isa, String> {
        let known = Isa::ALL.into_iter().find(|isa| isa.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| format!("expected one of {}", Isa::ALL.map(Isa::name).join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_processor_runs_only_the_lower_sets_of_its_own_architecture() {
        assert!(Isa::Avx2.included().eq([Isa::Sse2, Isa::Sse4, Isa::Avx2]));
        assert!(Isa::Neon.included().eq([Isa::Neon]));
        assert!(Isa::NeonLse.included().eq([Isa::Neon, Isa::NeonLse]));
    }
}
