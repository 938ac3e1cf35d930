//! Argument blocks of `linux/kfd_ioctl.h`.

/// A structure of integers without padding, for which any bytes are a value.
///
/// # Safety
/// The type is as described.
pub unsafe trait Plain: Copy + Default {}

// SAFETY: it is an integer.
unsafe impl Plain for u32 {}

macro_rules! plain {
    ($($name:ident: $size:literal { $($field:ident: $type:ty),* })*) => {$(
        #[repr(C)]
        #[derive(Clone, Copy, Default)]
        pub struct $name {
            $(pub $field: $type),*
        }
        const _: () = assert!(size_of::<$name>() == $size && 0 $(+ size_of::<$type>())* == $size);
        // SAFETY: the fields are integers, and the assertion rules out padding.
        unsafe impl Plain for $name {}
    )*};
}

plain! {
    Version: 8 { major: u32, minor: u32 }
    CreateQueue: 96 {
        ring: u64, write_pointer: u64, read_pointer: u64, doorbell_offset: u64, ring_size: u32, gpu_id: u32,
        kind: u32, percentage: u32, priority: u32, queue_id: u32, eop: u64, eop_size: u64,
        save_area: u64, save_area_size: u32, control_stack_size: u32, sdma_engine: u32, pad: u32
    }
    UpdateQueue: 24 { ring: u64, queue_id: u32, ring_size: u32, percentage: u32, priority: u32 }
    Id: 8 { id: u32, pad: u32 }
    CuMask: 16 { queue_id: u32, bits: u32, mask: u64 }
    MemoryPolicy: 32 { base: u64, size: u64, gpu_id: u32, default_policy: u32, alternate_policy: u32, pad: u32 }
    Clocks: 40 { gpu: u64, raw: u64, boot: u64, frequency: u64, gpu_id: u32, pad: u32 }
    CreateEvent: 32 { page: u64, trigger: u32, kind: u32, auto_reset: u32, node: u32, id: u32, slot: u32 }
    WaitEvents: 24 { records: u64, count: u32, wait_for_all: u32, milliseconds: u32, result: u32 }
    EventRecord: 48 { data: [u64; 4], extension: u64, id: u32, pad: u32 }
    GpuValue: 16 { value: u64, gpu_id: u32, pad: u32 }
    TileConfig: 40 {
        tiles: u64, macro_tiles: u64, tile_count: u32, macro_tile_count: u32, gpu_id: u32,
        address_config: u32, banks: u32, ranks: u32
    }
    TrapHandler: 24 { code: u64, memory: u64, gpu_id: u32, pad: u32 }
    GetApertures: 16 { records: u64, count: u32, pad: u32 }
    Apertures: 56 { lds: [u64; 2], scratch: [u64; 2], virtual_memory: [u64; 2], gpu_id: u32, pad: u32 }
    AcquireVm: 8 { render_descriptor: i32, gpu_id: u32 }
    Allocate: 40 { address: u64, size: u64, handle: u64, mmap_offset: u64, gpu_id: u32, flags: u32 }
    Free: 8 { handle: u64 }
    Map: 24 { handle: u64, gpu_ids: u64, count: u32, done: u32 }
    ImportDmaBuf: 24 { address: u64, handle: u64, gpu_id: u32, descriptor: i32 }
    ExportDmaBuf: 16 { handle: u64, flags: i32, descriptor: i32 }
    XnackMode: 4 { enabled: i32 }
    RuntimeEnable: 16 { debug: u64, mode: u32, capabilities: u32 }
}

/// Offsets on the KFD descriptor hold a kind in bits 63:62 and a GPU id from bit 46.
pub const MMAP_KIND_SHIFT: u32 = 62;
pub const MMAP_GPU_SHIFT: u32 = 46;
pub const MMAP_MMIO: u64 = 0;
pub const MMAP_EVENTS: u64 = 2;
pub const MMAP_DOORBELLS: u64 = 3;

pub fn mmap_offset(kind: u64, gpu_id: u32) -> u64 {
    kind << MMAP_KIND_SHIFT | u64::from(gpu_id) << MMAP_GPU_SHIFT
}
