//! What a device says about itself.

use amdocl_abi::target::Target;

/// The facts that differ between devices. What all share is answered by the API layer.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub name: String,
    pub vendor: String,
    pub vendor_id: u32,
    pub target: Target,
    /// Devices with the same number see the same memory at the same addresses. The host's is 0.
    pub memory_domain: u32,
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub max_group_size: usize,
    pub preferred_group_multiple: usize,
    /// The size of a native vector, or 0 if the device's work-items are scalar.
    pub vector_bytes: u32,
    pub memory_bytes: u64,
    pub max_allocation_bytes: u64,
    pub cache_bytes: u64,
    pub cache_line_bytes: u32,
    pub local_memory_bytes: u64,
    pub shares_host_memory: bool,
    /// Whether kernels' atomic operations work on the host's memory.
    pub has_host_atomics: bool,
    pub timer_resolution_ns: usize,
    /// 0 if the device cannot be partitioned.
    pub max_sub_devices: u32,
}

bitflags::bitflags! {
    /// The bits of `cl_device_affinity_domain`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct AffinityDomains: u64 {
        const NUMA = 1 << 0;
        const L4 = 1 << 1;
        const L3 = 1 << 2;
        const L2 = 1 << 3;
        const L1 = 1 << 4;
        const NEXT = 1 << 5;
    }
}
