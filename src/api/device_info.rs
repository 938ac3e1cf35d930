//! `clGetDeviceInfo`.

use super::card_info::{card_info, is_card_query};
use super::device::scheme_words;
use super::il_info::il_info;
use super::platform::{DRIVER_VERSION, version_text};
use super::prelude::*;
use super::{command_buffer, semaphore};
use crate::platform::features::{LANGUAGES, OPENCL, version};
use crate::platform::image::layout;
use crate::platform::{DeviceQueue, Pipe, uuid};
use crate::{printf, toolchain};

const MAX_PARAMETER_BYTES: usize = 4096;

/// Constant memory is ordinary memory on both devices, so these two are advice, and are not enforced.
const MAX_CONSTANT_BYTES: u64 = 4 << 20;
const MAX_CONSTANT_ARGUMENTS: u32 = 16;

/// Neither costs anything, so these two are not enforced either.
const MAX_PIPE_ARGUMENTS: u32 = 32;
const MAX_ACTIVE_RESERVATIONS: u32 = 1024;

const MAX_VARIABLE_BYTES: u64 = 4 << 20;

const IEEE: cl_device_fp_config =
    CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF | CL_FP_FMA;

const ATOMICS: cl_device_atomic_capabilities = CL_DEVICE_ATOMIC_ORDER_RELAXED
    | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
    | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
    | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
    | CL_DEVICE_ATOMIC_SCOPE_DEVICE
    | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;

/// `CL_DEVICE_{SINGLE,DOUBLE,HALF}_FP_ATOMIC_CAPABILITIES_EXT`, which `opencl-sys` lacks.
const FLOAT_ATOMIC_QUERIES: [cl_device_info; 3] = [0x4231, 0x4232, 0x4233];

/// Load and store, add, and min and max: in global memory, and from bit 16 in local memory.
const FLOAT_ATOMICS: cl_bitfield = 0b111 | 0b111 << 16;

pub unsafe extern "C" fn clGetDeviceInfo(
    device: cl_device_id,
    name: cl_device_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(device, capacity, value, size_ret, |out| device_info(&*Device::from_handle(device)?, name, out))
}

fn device_info(device: &Arc<Device>, name: cl_device_info, out: InfoOut) -> Result<Answered> {
    // hwloc asks this much of every device, and that must not fix the CPU's mask.
    if name == CL_DEVICE_TYPE {
        return out.put::<cl_device_type>(device.cl_type());
    }
    let info = device.info();
    let lanes = |bytes: u32| (info.vector_bytes / bytes).clamp(1, 16);
    let has_half = || device.supports("cl_khr_fp16");
    match name {
        // Identity
        CL_DEVICE_NAME => out.put_text(&info.name),
        CL_DEVICE_VENDOR => out.put_text(&info.vendor),
        CL_DEVICE_VENDOR_ID => out.put::<cl_uint>(info.vendor_id),
        CL_DEVICE_PLATFORM => out.put::<cl_platform_id>(Platform::get().handle()),
        CL_DEVICE_PROFILE => out.put_text("FULL_PROFILE"),
        CL_DEVICE_VERSION => out.put_text(version_text()),
        CL_DEVICE_NUMERIC_VERSION => out.put::<cl_version>(version(OPENCL.0, OPENCL.1, 0)),
        CL_DRIVER_VERSION => out.put_text(DRIVER_VERSION),
        // Only Khronos grants conformance.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => out.put_text("v0000-01-01-00"),
        CL_DEVICE_UUID => out.put::<[u8; 16]>(device.uuid()),
        CL_DRIVER_UUID => out.put::<[u8; 16]>(uuid(&version_text())),
        // These three belong to Windows.
        CL_DEVICE_LUID_VALID => out.put_bool(false),
        CL_DEVICE_LUID => out.put::<[u8; 8]>([0; 8]),
        CL_DEVICE_NODE_MASK => out.put::<cl_uint>(0),
        CL_DEVICE_EXTENSIONS => out.put_names(device.extensions()),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => out.put_versioned(device.extensions()),
        CL_DEVICE_AVAILABLE | CL_DEVICE_ENDIAN_LITTLE | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => out.put_bool(true),
        CL_DEVICE_REFERENCE_COUNT => out.put::<cl_uint>(device.reference_count()),

        // Execution
        CL_DEVICE_MAX_COMPUTE_UNITS => out.put::<cl_uint>(info.compute_units),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => out.put::<cl_uint>(info.clock_mhz),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => out.put::<cl_uint>(3),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => out.put::<[usize; 3]>([info.max_group_size; 3]),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => out.put::<usize>(info.max_group_size),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => out.put::<usize>(info.preferred_group_multiple),
        CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => out.put_bool(true),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => {
            out.put::<cl_uint>(info.max_group_size as u32 / info.target.sub_group_sizes()[0])
        }
        CL_DEVICE_SUB_GROUP_SIZES_INTEL => {
            out.put_all::<usize>(&info.target.sub_group_sizes().iter().map(|&size| size as usize).collect::<Vec<_>>())
        }
        // The extension promises this, and the core feature does not.
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => out.put_bool(device.supports("cl_khr_subgroups")),
        CL_DEVICE_MAX_PARAMETER_SIZE => out.put::<usize>(MAX_PARAMETER_BYTES),
        CL_DEVICE_EXECUTION_CAPABILITIES => out.put::<cl_device_exec_capabilities>(
            CL_EXEC_KERNEL | if device.is_cpu() { CL_EXEC_NATIVE_KERNEL } else { 0 },
        ),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => out.put::<cl_command_queue_properties>(Queue::PROPERTIES),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => out.put::<usize>(info.timer_resolution_ns),
        CL_DEVICE_PRINTF_BUFFER_SIZE => out.put::<usize>(printf::BUFFER_BYTES),
        CL_DEVICE_BUILT_IN_KERNELS => out.put_text(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => out.put_versioned([]),

        // Vectors run across work-items on both devices, so a kernel gains nothing from vector types.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE => out.put::<cl_uint>(1),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF => out.put::<cl_uint>(has_half().into()),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => out.put::<cl_uint>(lanes(1)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT => out.put::<cl_uint>(lanes(2)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_INT | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => out.put::<cl_uint>(lanes(4)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => out.put::<cl_uint>(lanes(8)),
        CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => out.put::<cl_uint>(if has_half() { lanes(4) } else { 0 }),

        // Memory
        CL_DEVICE_ADDRESS_BITS => out.put::<cl_uint>(64),
        CL_DEVICE_GLOBAL_MEM_SIZE => out.put::<cl_ulong>(info.memory_bytes),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => out.put::<cl_ulong>(info.max_allocation_bytes),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => out.put::<cl_uint>(Buffer::ALIGNMENT as u32 * u8::BITS),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => out.put::<cl_uint>(Buffer::ALIGNMENT as u32),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => out.put::<cl_device_mem_cache_type>(CL_READ_WRITE_CACHE),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => out.put::<cl_ulong>(info.cache_bytes),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => out.put::<cl_uint>(info.cache_line_bytes),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => out.put::<cl_ulong>(MAX_CONSTANT_BYTES.min(info.max_allocation_bytes)),
        CL_DEVICE_MAX_CONSTANT_ARGS => out.put::<cl_uint>(MAX_CONSTANT_ARGUMENTS),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            out.put::<usize>(MAX_VARIABLE_BYTES.min(info.max_allocation_bytes) as usize)
        }
        CL_DEVICE_LOCAL_MEM_TYPE => {
            out.put::<cl_device_local_mem_type>(if device.is_cpu() { CL_GLOBAL } else { CL_LOCAL })
        }
        CL_DEVICE_LOCAL_MEM_SIZE => out.put::<cl_ulong>(info.local_memory_bytes),
        CL_DEVICE_SVM_CAPABILITIES => out.put::<cl_device_svm_capabilities>(device.svm_capabilities()),
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL..=CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => {
            out.put::<cl_device_unified_shared_memory_capabilities_intel>(super::usm::capabilities(device, name))
        }
        CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR
        | CL_DEVICE_EXTERNAL_MEMORY_IMPORT_ASSUME_LINEAR_IMAGES_HANDLE_TYPES_KHR => {
            out.put_all(&super::external::HANDLE_TYPES)
        }
        CL_DEVICE_HOST_UNIFIED_MEMORY => out.put_bool(info.shares_host_memory),
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => out.put_bool(false),

        // Images. The counts of arguments are the specification's least: only their size in all is a real limit.
        CL_DEVICE_IMAGE_SUPPORT => out.put_bool(true),
        CL_DEVICE_MAX_READ_IMAGE_ARGS => out.put::<cl_uint>(128),
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => out.put::<cl_uint>(64),
        CL_DEVICE_MAX_SAMPLERS => out.put::<cl_uint>(16),
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => out.put::<cl_uint>(1),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => out.put::<usize>(layout::MAX_2D_SIZE),
        CL_DEVICE_IMAGE3D_MAX_WIDTH | CL_DEVICE_IMAGE3D_MAX_HEIGHT | CL_DEVICE_IMAGE3D_MAX_DEPTH => {
            out.put::<usize>(layout::MAX_3D_SIZE)
        }
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => out.put::<usize>(layout::MAX_BUFFER_PIXELS),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => out.put::<usize>(layout::MAX_LAYERS),

        // The kernel language
        CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => out.put_bool(toolchain::available()),
        // The latest version that all of the earlier ones are a subset of.
        CL_DEVICE_OPENCL_C_VERSION => out.put_text("OpenCL C 2.0 amdocl"),
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => out.put::<cl_version>(version(2, 0, 0)),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => out.put_versioned(LANGUAGES.iter().map(|&version| ("OpenCL C", version))),
        CL_DEVICE_OPENCL_C_FEATURES => out.put_versioned(device.language_features()),
        CL_DEVICE_SINGLE_FP_CONFIG => out.put::<cl_device_fp_config>(IEEE | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
        CL_DEVICE_DOUBLE_FP_CONFIG => out.put::<cl_device_fp_config>(IEEE),
        CL_DEVICE_HALF_FP_CONFIG => out.put::<cl_device_fp_config>(if has_half() { IEEE } else { 0 }),
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => out.put_bool(true),
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            out.put_bool(device.supports("__opencl_c_work_group_collective_functions"))
        }
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => out.put::<cl_device_atomic_capabilities>(ATOMICS),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
            out.put::<cl_device_atomic_capabilities>(ATOMICS | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM)
        }
        // 0 means the type's natural alignment.
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => out.put::<cl_uint>(0),

        // Pipes and device-side enqueue
        CL_DEVICE_PIPE_SUPPORT => out.put_bool(true),
        CL_DEVICE_MAX_PIPE_ARGS => out.put::<cl_uint>(MAX_PIPE_ARGUMENTS),
        CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => out.put::<cl_uint>(MAX_ACTIVE_RESERVATIONS),
        CL_DEVICE_PIPE_MAX_PACKET_SIZE => out.put::<cl_uint>(Pipe::MAX_PACKET_BYTES),
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => {
            out.put::<cl_bitfield>(CL_DEVICE_QUEUE_SUPPORTED | CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT)
        }
        CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => out.put::<cl_command_queue_properties>(Queue::PROPERTIES),
        CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE => out.put::<cl_uint>(DeviceQueue::PREFERRED_BYTES),
        CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE => out.put::<cl_uint>(DeviceQueue::MAX_BYTES),
        CL_DEVICE_MAX_ON_DEVICE_QUEUES => out.put::<cl_uint>(DeviceQueue::MAX_COUNT),
        CL_DEVICE_MAX_ON_DEVICE_EVENTS => out.put::<cl_uint>(amdocl_abi::enqueue::MAX_EVENTS as cl_uint),

        // Partitioning
        CL_DEVICE_PARENT_DEVICE => out.put::<cl_device_id>(device.parent().map(Device::handle).unwrap_or_default()),
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => out.put::<cl_uint>(info.max_sub_devices),
        CL_DEVICE_PARTITION_PROPERTIES => out.put_all::<cl_device_partition_property>(partitions(device)),
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => {
            out.put::<cl_device_affinity_domain>(device.backend.affinity_domains().bits())
        }
        CL_DEVICE_PARTITION_TYPE => {
            out.put_all(&device.origin.as_ref().map_or(vec![0], |(_, scheme)| scheme_words(scheme)))
        }

        _ => extension_info(device, name, out),
    }
}

/// An extension's queries exist only where it is advertised.
#[allow(non_upper_case_globals, reason = "one query has 4x8BIT in its name")]
fn extension_info(device: &Device, name: cl_device_info, out: InfoOut) -> Result<Answered> {
    match name {
        _ if FLOAT_ATOMIC_QUERIES.contains(&name) && device.supports("cl_ext_float_atomics") => {
            out.put::<cl_bitfield>(FLOAT_ATOMICS)
        }
        _ if let Some(card) = device.backend.card().filter(|_| is_card_query(name)) => {
            card_info(device, card, name, out)
        }
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => out.put::<cl_bitfield>(command_buffer::CAPABILITIES),
        CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => out.put::<cl_bitfield>(Queue::PROPERTIES),
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => out.put::<cl_bitfield>(0),
        CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR => out.put::<cl_bitfield>(command_buffer::mutable::FIELDS),
        CL_DEVICE_SEMAPHORE_TYPES_KHR => out.put_all::<cl_semaphore_type_khr>(semaphore::TYPES),
        CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR if device.supports("cl_khr_kernel_clock") => out.put::<cl_bitfield>(
            CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR
                | CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR
                | CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR,
        ),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES if device.supports("cl_khr_integer_dot_product") => out
            .put::<cl_bitfield>(
                CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED,
            ),
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED
            if device.supports("cl_khr_integer_dot_product") =>
        {
            out.put::<[cl_bool; 6]>([CL_FALSE; 6])
        }
        _ => il_info(device, name, out),
    }
}

fn partitions(device: &Device) -> &'static [cl_device_partition_property] {
    const ALL: [isize; 3] =
        [CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS, CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN];
    if device.info().max_sub_devices == 0 {
        &[0]
    } else if device.backend.affinity_domains().is_empty() {
        &ALL[..2]
    } else {
        &ALL
    }
}
