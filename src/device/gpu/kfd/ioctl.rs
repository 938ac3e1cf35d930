//! The argument blocks of Linux's `kfd_ioctl.h`, as far as this driver uses them.

use std::io;

use super::Kfd;

/// Makes the call that `arguments` stands for, repeating it if a signal interrupts.
///
/// # Safety
/// Every host address in `arguments` points to what the kernel expects there.
pub unsafe fn call<R: Request>(kfd: &Kfd, mut arguments: R) -> io::Result<R> {
    let number = R::DIRECTION << 30 | (size_of::<R>() as u64) << 16 | u64::from(b'K') << 8 | R::NUMBER;
    loop {
        // SAFETY: the block has the size that `number` encodes, and the caller vouches for what it points to.
        if unsafe { libc::ioctl(kfd.descriptor()?, number, &raw mut arguments) } == 0 {
            return Ok(arguments);
        }
        let error = io::Error::last_os_error();
        if !matches!(error.raw_os_error(), Some(libc::EINTR | libc::EAGAIN)) {
            return Err(io::Error::new(error.kind(), format!("the kernel refused {}: {error}", R::NAME)));
        }
    }
}

/// As [`call`], for a block through which the kernel touches no host memory.
pub fn ask<R: Plain>(kfd: &Kfd, arguments: R) -> io::Result<R> {
    // SAFETY: a plain block holds no host address.
    unsafe { call(kfd, arguments) }
}

pub trait Request {
    const NAME: &str;
    const NUMBER: u64;
    const DIRECTION: u64;
}

pub trait Plain: Request {}

const IN: u64 = 1;
const OUT: u64 = 2;
const BOTH: u64 = IN | OUT;

macro_rules! requests {
    ($(
        $upstream:ident = $number:literal $direction:ident
        $name:ident $(: $plain:ident)?, $bytes:literal { $($field:ident: $type:ty),* }
    )*) => {$(
        #[repr(C)]
        #[derive(Clone, Copy, Default)]
        pub struct $name { $(pub $field: $type),* }

        impl Request for $name {
            const NAME: &str = stringify!($upstream);
            const NUMBER: u64 = $number;
            const DIRECTION: u64 = $direction;
        }
        $(impl $plain for $name {})?
        const _: () = assert!(size_of::<$name>() == $bytes);
    )*};
}

requests! {
    AMDKFD_IOC_GET_VERSION = 0x01 OUT
    GetVersion: Plain, 8 { major: u32, minor: u32 }
    AMDKFD_IOC_CREATE_QUEUE = 0x02 BOTH
    CreateQueue, 96 {
        ring: u64, write_pointer: u64, read_pointer: u64, doorbell_offset: u64,
        ring_bytes: u32, gpu_id: u32, kind: u32, percentage: u32, priority: u32, queue_id: u32,
        eop: u64, eop_bytes: u64, save_area: u64, save_area_bytes: u32, control_stack_bytes: u32,
        sdma_engine: u32, pad: u32
    }
    AMDKFD_IOC_DESTROY_QUEUE = 0x03 BOTH
    DestroyQueue: Plain, 8 { queue_id: u32, pad: u32 }
    AMDKFD_IOC_SET_MEMORY_POLICY = 0x04 IN
    SetMemoryPolicy: Plain, 32 {
        alternate_base: u64, alternate_bytes: u64, gpu_id: u32, default_policy: u32, alternate_policy: u32, pad: u32
    }
    AMDKFD_IOC_GET_CLOCK_COUNTERS = 0x05 BOTH
    GetClockCounters: Plain, 40 {
        gpu_ticks: u64, monotonic_raw_ns: u64, boot_ns: u64, boot_frequency: u64, gpu_id: u32, pad: u32
    }
    AMDKFD_IOC_UPDATE_QUEUE = 0x07 IN
    UpdateQueue: Plain, 24 { ring: u64, queue_id: u32, ring_bytes: u32, percentage: u32, priority: u32 }
    AMDKFD_IOC_CREATE_EVENT = 0x08 BOTH
    CreateEvent: Plain, 32 {
        page_handle: u64, trigger_data: u32, kind: u32, auto_reset: u32, node: u32, event_id: u32, slot: u32
    }
    AMDKFD_IOC_DESTROY_EVENT = 0x09 IN
    DestroyEvent: Plain, 8 { event_id: u32, pad: u32 }
    AMDKFD_IOC_SET_EVENT = 0x0a IN
    SetEvent: Plain, 8 { event_id: u32, pad: u32 }
    AMDKFD_IOC_WAIT_EVENTS = 0x0c BOTH
    WaitEvents, 24 { records: u64, count: u32, wait_for_all: u32, timeout_ms: u32, result: u32 }
    AMDKFD_IOC_SET_TRAP_HANDLER = 0x13 IN
    SetTrapHandler: Plain, 24 { code: u64, argument: u64, gpu_id: u32, pad: u32 }
    AMDKFD_IOC_GET_PROCESS_APERTURES_NEW = 0x14 BOTH
    GetProcessApertures, 16 { records: u64, count: u32, pad: u32 }
    AMDKFD_IOC_ACQUIRE_VM = 0x15 IN
    AcquireVm: Plain, 8 { render: u32, gpu_id: u32 }
    AMDKFD_IOC_ALLOC_MEMORY_OF_GPU = 0x16 BOTH
    AllocateMemory, 40 { address: u64, bytes: u64, handle: u64, mmap_offset: u64, gpu_id: u32, flags: u32 }
    AMDKFD_IOC_FREE_MEMORY_OF_GPU = 0x17 IN
    FreeMemory: Plain, 8 { handle: u64 }
    AMDKFD_IOC_MAP_MEMORY_TO_GPU = 0x18 BOTH
    MapMemory, 24 { handle: u64, gpu_ids: u64, count: u32, done: u32 }
    AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU = 0x19 BOTH
    UnmapMemory, 24 { handle: u64, gpu_ids: u64, count: u32, done: u32 }
    AMDKFD_IOC_IMPORT_DMABUF = 0x1d BOTH
    ImportDmaBuf: Plain, 24 { address: u64, handle: u64, gpu_id: u32, descriptor: i32 }
    AMDKFD_IOC_AVAILABLE_MEMORY = 0x23 BOTH
    AvailableMemory: Plain, 16 { bytes: u64, gpu_id: u32, pad: u32 }
    AMDKFD_IOC_EXPORT_DMABUF = 0x24 BOTH
    ExportDmaBuf: Plain, 16 { handle: u64, flags: i32, descriptor: i32 }
    AMDKFD_IOC_RUNTIME_ENABLE = 0x25 BOTH
    RuntimeEnable: Plain, 16 { r_debug: u64, mode: u32, capabilities: u32 }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Apertures {
    pub local_base: u64,
    pub local_limit: u64,
    pub scratch_base: u64,
    pub scratch_limit: u64,
    pub virtual_base: u64,
    pub virtual_limit: u64,
    pub gpu_id: u32,
    pub pad: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct EventRecord {
    /// Laid out by the kind of event.
    pub data: [u32; 8],
    pub extension: u64,
    pub event_id: u32,
    pub pad: u32,
}
