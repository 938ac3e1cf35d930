//! A GPU's answers to `cl_khr_pci_bus_info` and `cl_amd_device_attribute_query`.

use std::time::SystemTime;

use super::prelude::*;
use crate::device::{Card, PciAddress};
use crate::process;

/// The form of `cl_device_topology_amd` for a PCIe card.
#[derive(Clone, Copy)]
#[repr(C)]
struct Topology {
    kind: cl_uint,
    unused: [u8; 17],
    bus_device_function: [u8; 3],
}

const TOPOLOGY_PCIE: cl_uint = 1;

/// Khronos's headers lack these two, but `clinfo` asks.
const MAX_REAL_TIME_QUEUES: cl_device_info = 0x404d;
const MAX_REAL_TIME_UNITS: cl_device_info = 0x404e;

pub fn is_card_query(name: cl_device_info) -> bool {
    matches!(name, CL_DEVICE_PCI_BUS_INFO_KHR | CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD..=MAX_REAL_TIME_UNITS)
}

/// The kernel does not describe banks and channels, so those answers follow AMD's driver, which has them in tables.
pub fn card_info(device: &Device, card: &Card, name: cl_device_info, out: InfoOut) -> Result<Answered> {
    let (info, PciAddress { domain, bus, device: slot, function }) = (device.info(), card.pci_address);
    match name {
        CL_DEVICE_PCI_BUS_INFO_KHR => out.put::<[cl_uint; 4]>([domain, bus.into(), slot.into(), function.into()]),
        CL_DEVICE_TOPOLOGY_AMD => {
            out.put(Topology { kind: TOPOLOGY_PCIE, unused: [0; 17], bus_device_function: [bus, slot, function] })
        }
        CL_DEVICE_PCIE_ID_AMD => out.put::<cl_uint>(card.device_id),
        CL_DEVICE_BOARD_NAME_AMD => out.put_text(card.board_name().as_ref().unwrap_or(&info.name)),
        CL_DEVICE_GFXIP_MAJOR_AMD => out.put::<cl_uint>(card.generation[0]),
        CL_DEVICE_GFXIP_MINOR_AMD => out.put::<cl_uint>(card.generation[1]),
        // Added to an event's time, it gives nanoseconds since 1970.
        CL_DEVICE_PROFILING_TIMER_OFFSET_AMD => {
            let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
            out.put::<cl_ulong>(since_epoch.wrapping_sub(process::now_ns()))
        }
        // In KiB: the total, and for a caller with room for it the largest block.
        CL_DEVICE_GLOBAL_FREE_MEMORY_AMD => {
            let free = device.backend.free_memory_bytes()?.min(info.memory_bytes);
            let sizes = [free, free.min(info.max_allocation_bytes)].map(|bytes| (bytes >> 10) as usize);
            if out.has_room_for(size_of_val(&sizes)) { out.put_all(&sizes) } else { out.put(sizes[0]) }
        }
        CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD => out.put::<cl_uint>(card.simds_per_unit),
        CL_DEVICE_SIMD_WIDTH_AMD => out.put::<cl_uint>(card.simd_lanes),
        CL_DEVICE_SIMD_INSTRUCTION_WIDTH_AMD => out.put::<cl_uint>(1),
        CL_DEVICE_WAVEFRONT_WIDTH_AMD => out.put::<cl_uint>(info.preferred_group_multiple as cl_uint),
        CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD => out.put::<cl_uint>(card.memory_bus_bits / 32),
        CL_DEVICE_GLOBAL_MEM_CHANNEL_BANKS_AMD => out.put::<cl_uint>(4),
        CL_DEVICE_GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD => out.put::<cl_uint>(256),
        CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD => out.put::<cl_uint>(info.local_memory_bytes as cl_uint),
        CL_DEVICE_LOCAL_MEM_BANKS_AMD => out.put::<cl_uint>(32),
        CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD => out.put_bool(false),
        CL_DEVICE_AVAILABLE_ASYNC_QUEUES_AMD => out.put::<cl_uint>(card.queues),
        MAX_REAL_TIME_QUEUES | MAX_REAL_TIME_UNITS => out.put::<cl_uint>(0),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD => out.put::<usize>(256),
        CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD => out.put::<usize>(info.max_group_size),
        // The scalar cache.
        CL_DEVICE_PREFERRED_CONSTANT_BUFFER_SIZE_AMD => out.put::<usize>(16 << 10),
        _ => unknown(name),
    }
}
