//! All that the CPU device knows about one architecture of processors. Each file here defines the same names.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub use aarch64::*;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

pub struct Processor {
    pub name: String,
    pub vendor: String,
    /// The vendor's PCI number.
    pub vendor_id: u32,
    pub largest_cache_bytes: u64,
    pub cache_line_bytes: u32,
}

/// The largest cache and its line, in bytes, where the machine describes none. Some hypervisors do not.
const ASSUMED_CACHE: (u64, u32) = (1 << 20, 64);
