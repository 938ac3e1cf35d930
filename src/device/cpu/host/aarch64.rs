//! AArch64, as in Graviton, Grace and Ampere.

use std::arch::asm;
use std::fs;

use object::elf::{R_AARCH64_ABS64, R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT, R_AARCH64_RELATIVE};

use super::{ASSUMED_CACHE, Processor};
use crate::device::elf::Relocations;

pub const RELOCATIONS: Relocations = Relocations {
    relative: R_AARCH64_RELATIVE,
    of_symbol: &[R_AARCH64_ABS64, R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT],
};

/// The designers of cores: the number in MIDR_EL1 (Linux's `ARM_CPU_IMP_*`), the name and the PCI number.
const IMPLEMENTERS: [(u64, &str, u32); 8] = [
    (0x41, "Arm", 0x13b5),
    (0x46, "Fujitsu", 0x10cf),
    (0x48, "HiSilicon", 0x19e5),
    (0x4e, "NVIDIA", 0x10de),
    (0x51, "Qualcomm", 0x17cb),
    (0x61, "Apple", 0x106b),
    (0x6d, "Microsoft", 0x1414),
    (0xc0, "Ampere", 0x1def),
];

/// Arm's own cores for servers, by Linux's `ARM_CPU_PART_*`. A processor has no name that it could be asked for.
const ARM_PARTS: [(u64, &str); 5] = [
    (0xd0c, "Neoverse N1"),
    (0xd40, "Neoverse V1"),
    (0xd49, "Neoverse N2"),
    (0xd4f, "Neoverse V2"),
    (0xd84, "Neoverse V3"),
];

impl Processor {
    pub fn identify() -> Processor {
        let read = |file: &str| fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/{file}")).ok();
        let midr = read("regs/identification/midr_el1")
            .and_then(|text| u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok());
        let caches = (0..).map_while(|index| {
            let kib: u64 = read(&format!("cache/index{index}/size"))?.trim().strip_suffix('K')?.parse().ok()?;
            Some((kib << 10, read(&format!("cache/index{index}/coherency_line_size"))?.trim().parse().ok()?))
        });
        Processor::with_main_id(midr.unwrap_or(0), caches.max().unwrap_or(ASSUMED_CACHE))
    }

    fn with_main_id(midr: u64, (largest_cache_bytes, cache_line_bytes): (u64, u32)) -> Processor {
        let (implementer, part) = (midr >> 24 & 0xff, midr >> 4 & 0xfff);
        let (arm, known) = (IMPLEMENTERS[0], IMPLEMENTERS.into_iter().find(|known| known.0 == implementer));
        let core = ARM_PARTS.into_iter().find(|core| implementer == arm.0 && core.0 == part);
        let (_, vendor, vendor_id) = known.unwrap_or(arm);
        let name = format!("{vendor} {}", core.map_or("AArch64", |core| core.1));
        Processor { name, vendor: vendor.into(), vendor_id, largest_cache_bytes, cache_line_bytes }
    }
}

/// A thread's rounding mode, denormal handling and exception traps, which are in FPCR, and its exception flags, in FPSR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    control: u64,
    status: u64,
}

impl FloatMode {
    /// Round to nearest, keep denormals, trap no exception.
    pub const KERNEL: FloatMode = FloatMode { control: 0, status: 0 };

    /// The same with the FZ bit, which flushes denormal results and operands. Halves keep their denormals.
    pub const FLUSHING: FloatMode = FloatMode { control: 1 << 24, status: 0 };

    /// A mode that only a host program would set.
    #[cfg(test)]
    pub const TOWARDS_ZERO: FloatMode = FloatMode { control: 3 << 22, status: 0 };

    pub fn current() -> FloatMode {
        let (control, status);
        // SAFETY: the instructions only read two registers.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack)) };
        FloatMode { control, status }
    }

    pub fn apply(self) {
        // SAFETY: the value is the mode that Rust assumes, or one for the kernel or the host that runs next.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) self.control, in(reg) self.status, options(nostack)) };
    }

    #[cfg(test)]
    pub fn without_flags(self) -> FloatMode {
        FloatMode { status: 0, ..self }
    }
}

/// An ordinary copy. These cores notice by themselves when whole lines are written, and then do not read them first.
///
/// # Safety
/// As for `ptr::copy_nonoverlapping`.
pub unsafe fn copy_streaming(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: passed on from the caller.
    unsafe { from.copy_to_nonoverlapping(to, bytes) };
}

pub fn finish_streaming() {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_core_is_named_by_its_main_id() {
        let named = |midr| Processor::with_main_id(midr, ASSUMED_CACHE);
        assert_eq!(named(0x413f_d0c1).name, "Arm Neoverse N1");
        assert_eq!((named(0xc00f_ac30).name.as_str(), named(0xc00f_ac30).vendor_id), ("Ampere AArch64", 0x1def));
        assert_eq!(named(0).name, "Arm AArch64");
    }
}
