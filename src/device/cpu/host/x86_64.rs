//! x86-64.

use std::arch::asm;
use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};

use object::elf::{R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT, R_X86_64_RELATIVE};
use raw_cpuid::CpuId;

use super::{ASSUMED_CACHE, Processor};
use crate::device::elf::Relocations;

pub const RELOCATIONS: Relocations =
    Relocations { relative: R_X86_64_RELATIVE, of_symbol: &[R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT] };

impl Processor {
    pub fn identify() -> Processor {
        let cpuid = CpuId::new();
        let vendor = cpuid.get_vendor_info().map_or("Unknown".into(), |vendor| vendor.as_str().trim().to_owned());
        let caches = cpuid.get_cache_parameters().into_iter().flatten().map(|cache| {
            let lines = cache.associativity() * cache.physical_line_partitions() * cache.sets();
            ((lines * cache.coherency_line_size()) as u64, cache.coherency_line_size() as u32)
        });
        let (largest_cache_bytes, cache_line_bytes) = caches.max().unwrap_or(ASSUMED_CACHE);
        Processor {
            name: cpuid.get_processor_brand_string().map_or("x86-64".into(), |name| name.as_str().trim().to_owned()),
            vendor_id: match vendor.as_str() {
                "AuthenticAMD" => 0x1022,
                "HygonGenuine" => 0x1d94,
                "CentaurHauls" | "Shanghai" => 0x1d17,
                _ => 0x8086,
            },
            vendor,
            largest_cache_bytes,
            cache_line_bytes,
        }
    }
}

/// A thread's rounding mode, denormal handling, exception masks and exception flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode(u32);

impl FloatMode {
    /// Round to nearest, keep denormals, mask every exception.
    pub const KERNEL: FloatMode = FloatMode(0x1f80);

    /// The same with MXCSR's FTZ and DAZ bits, which flush denormal results and operands. Conversions of halves keep
    /// their denormals.
    pub const FLUSHING: FloatMode = FloatMode(FloatMode::KERNEL.0 | 1 << 15 | 1 << 6);

    /// A mode that only a host program would set.
    #[cfg(test)]
    pub const TOWARDS_ZERO: FloatMode = FloatMode(FloatMode::KERNEL.0 | 3 << 13);

    pub fn current() -> FloatMode {
        let mut mode = 0;
        // SAFETY: the instruction writes four bytes to `mode`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags)) };
        FloatMode(mode)
    }

    pub fn apply(self) {
        // SAFETY: the value is the mode that Rust assumes, or one for the kernel or the host that runs next.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const self.0, options(nostack, readonly)) };
    }

    #[cfg(test)]
    pub fn without_flags(self) -> FloatMode {
        FloatMode(self.0 & !0x3f)
    }
}

/// Copies without reading the destination into the cache. Other threads see the bytes after [`finish_streaming`].
///
/// # Safety
/// As for `ptr::copy_nonoverlapping`.
pub unsafe fn copy_streaming(from: *const u8, to: *mut u8, bytes: usize) {
    const LINE: usize = 64;
    let head = to.align_offset(LINE).min(bytes);
    let tail = head + (bytes - head) / LINE * LINE;
    // SAFETY: the three parts make up the caller's range, and the middle one is aligned.
    unsafe {
        from.copy_to_nonoverlapping(to, head);
        for line in (head..tail).step_by(LINE) {
            let (from, to) = (from.add(line).cast::<__m128i>(), to.add(line).cast::<__m128i>());
            for part in 0..LINE / size_of::<__m128i>() {
                _mm_stream_si128(to.add(part), _mm_loadu_si128(from.add(part)));
            }
        }
        from.add(tail).copy_to_nonoverlapping(to.add(tail), bytes - tail);
    }
}

pub fn finish_streaming() {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { _mm_sfence() };
}
