//! How the GPU device calls a kernel.
//!
//! The kernarg segment is the signature's flat block, then [`Hidden`] at the next multiple of 8. LLVM leaves `Hidden`
//! out of the descriptor's kernarg size when the kernel never takes `llvm.amdgcn.implicitarg.ptr`.

/// The largest work-group that the hardware runs.
pub const MAX_GROUP_SIZE: u32 = 1024;

/// The hidden arguments of code object versions 5 and 6, with our own fields in bytes that LLVM reserves.
///
/// A packet counts work-items in 32 bits, so a larger launch is split into several dispatches. LLVM's fields describe
/// the dispatch and ours the whole launch.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Hidden {
    /// Offset 0: the dispatch's full groups. The group with this hardware id is the partial one.
    pub full_groups: [u32; 3],
    /// Offset 12.
    pub group_size: [u16; 3],
    /// Offset 18: the size of the partial group, or 0.
    pub remainder: [u16; 3],
    pub reserved_24: [u64; 2],
    /// Offset 40.
    pub global_offset: [u64; 3],
    /// Offset 64. LLVM reads the low 16 bits.
    pub dimensions: u64,
    /// Offset 72: the address of a [`crate::printf::GpuHeader`], if the kernel prints.
    pub printf_buffer: u64,
    pub reserved_80: [u64; 5],
    /// Offset 120: the bytes of all `local` arguments. LLVM reads the low 32 bits.
    pub dynamic_local_bytes: u64,
    /// Offset 128, ours.
    pub global_size: [u64; 3],
    /// Offset 152, ours: what to add to the hardware's group id.
    pub first_group: [u64; 3],
    /// Offset 176, ours: the address of the program's variables.
    pub variables: u64,
    /// Offset 184, ours: see [`crate::enqueue::ALIGNMENT`].
    pub nursery: u64,
    /// Offset 192, ours: the address of a 32-bit word that is 0 until kernels can reach the host's pages across PCIe.
    /// Prebuilt packets outlast that moment, so they cannot carry the word itself.
    pub bus_mark: u64,
    /// Offset 200: the address of the queue's descriptor.
    pub queue: u64,
    /// Offset 208, ours: the launch's groups, partial ones included.
    pub group_count: [u64; 3],
    pub reserved_232: [u64; 3],
}

const _: () = assert!(size_of::<Hidden>() == 256 && std::mem::offset_of!(Hidden, queue) == 200);
