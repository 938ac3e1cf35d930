//! `cl_intel_unified_shared_memory`.

use super::enqueue::Common;
use super::prelude::*;
use super::svm::{read_alignment, read_spans, set_pointer};
use super::transfer::read_pattern;
use crate::platform::{Flags, Shared, Sharing, Span, Transfer, Work};

/// The answer to one of the five queries of capabilities.
pub fn capabilities(device: &Device, name: cl_device_info) -> cl_device_unified_shared_memory_capabilities_intel {
    let (access, concurrent) =
        (CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL, CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL);
    let atomic = CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
    match name {
        CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL if !device.is_cpu() => 0,
        CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL if !device.is_cpu() => access | atomic,
        _ if !device.info().has_host_atomics => access | concurrent,
        _ => access | concurrent | atomic | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL,
    }
}

pub unsafe extern "C" fn clHostMemAllocINTEL(
    context: cl_context,
    list: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
    errcode_ret: *mut cl_int,
) -> *mut c_void {
    created(context, errcode_ret, || allocate(context, CL_MEM_TYPE_HOST_INTEL, None, list, size, alignment))
}

pub unsafe extern "C" fn clDeviceMemAllocINTEL(
    context: cl_context,
    device: cl_device_id,
    list: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
    errcode_ret: *mut cl_int,
) -> *mut c_void {
    created(context, errcode_ret, || allocate(context, CL_MEM_TYPE_DEVICE_INTEL, Some(device), list, size, alignment))
}

pub unsafe extern "C" fn clSharedMemAllocINTEL(
    context: cl_context,
    device: cl_device_id,
    list: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
    errcode_ret: *mut cl_int,
) -> *mut c_void {
    let device = (!device.is_null()).then_some(device);
    created(context, errcode_ret, || allocate(context, CL_MEM_TYPE_SHARED_INTEL, device, list, size, alignment))
}

unsafe fn allocate(
    context: cl_context,
    kind: cl_unified_shared_memory_type_intel,
    device: Option<cl_device_id>,
    list: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
) -> Result<*mut c_void> {
    const PLACEMENTS: cl_mem_alloc_flags_intel =
        CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
    let context = Context::from_handle(context)?;
    let device = device.map(|device| Device::from_handle(device)).transpose()?.map(|device| device.clone());
    device.iter().try_for_each(|device| context.check_has("device", device))?;
    let list = Properties::read("properties", list, &[CL_MEM_ALLOC_FLAGS_INTEL], CL_INVALID_PROPERTY)?;
    let flags = list.get(CL_MEM_ALLOC_FLAGS_INTEL).unwrap_or(0);
    let allowed = CL_MEM_ALLOC_WRITE_COMBINED_INTEL | if kind == CL_MEM_TYPE_SHARED_INTEL { PLACEMENTS } else { 0 };
    ensure!(
        flags & !allowed == 0 && flags & PLACEMENTS != PLACEMENTS,
        CL_INVALID_PROPERTY,
        "CL_MEM_ALLOC_FLAGS_INTEL {flags:#x} in `properties` do not suit this kind of memory"
    );
    let alignment = read_alignment(alignment, Buffer::ALIGNMENT as cl_uint)?;
    let allocated =
        Shared::allocate(&context, Sharing::Unified { kind, device, flags }, Flags::empty(), size, alignment);
    // The extension has no code of its own for a lack of memory.
    allocated.map(|address| address as _).map_err(|why| match why.code() {
        CL_MEM_OBJECT_ALLOCATION_FAILURE => why.with_code(CL_OUT_OF_RESOURCES),
        _ => why,
    })
}

pub unsafe extern "C" fn clMemFreeINTEL(context: cl_context, pointer: *mut c_void) -> cl_int {
    status(context, || free(context, pointer, false))
}

pub unsafe extern "C" fn clMemBlockingFreeINTEL(context: cl_context, pointer: *mut c_void) -> cl_int {
    status(context, || free(context, pointer, true))
}

unsafe fn free(context: cl_context, pointer: *mut c_void, is_blocking: bool) -> Result<()> {
    let context = Context::from_handle(context)?;
    if !pointer.is_null() {
        let shared = Shared::starting_at(&context, "ptr", pointer as u64, true)?;
        if is_blocking {
            shared.wait_for_users();
        }
        shared.free();
    }
    Ok(())
}

pub unsafe extern "C" fn clGetMemAllocInfoINTEL(
    context: cl_context,
    pointer: *const c_void,
    name: cl_mem_info_intel,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(context, capacity, value, size_ret, |out| {
        let found = Context::from_handle(context)?.pointers.find(pointer as u64);
        let (address, size, kind, device, flags) = match found.as_deref() {
            Some(shared @ Shared { sharing: Sharing::Unified { kind, device, flags }, .. }) => {
                (shared.address, shared.size(), *kind, device.as_deref(), *flags)
            }
            _ => (0, 0, CL_MEM_TYPE_UNKNOWN_INTEL, None, 0),
        };
        match name {
            CL_MEM_ALLOC_TYPE_INTEL => out.put::<cl_unified_shared_memory_type_intel>(kind),
            CL_MEM_ALLOC_BASE_PTR_INTEL => out.put::<*mut c_void>(address as _),
            CL_MEM_ALLOC_SIZE_INTEL => out.put::<usize>(size),
            CL_MEM_ALLOC_DEVICE_INTEL => out.put::<cl_device_id>(device.map(Device::handle).unwrap_or_default()),
            _ if CL_MEM_ALLOC_FLAGS_INTEL == u64::from(name) => out.put::<cl_mem_alloc_flags_intel>(flags),
            _ => unknown(name),
        }
    })
}

pub unsafe extern "C" fn clSetKernelArgMemPointerINTEL(
    kernel: cl_kernel,
    index: cl_uint,
    pointer: *const c_void,
) -> cl_int {
    status(kernel, || set_pointer(&*Kernel::from_handle(kernel)?, index, pointer, false))
}

pub unsafe extern "C" fn clEnqueueMemFillINTEL(
    queue: cl_command_queue,
    pointer: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        let (span, pattern) =
            (Span::new(queue, "dst_ptr", pointer as u64, size)?, read_pattern(pattern, pattern_size)?);
        Transfer::fill_span(queue, CL_COMMAND_MEMFILL_INTEL, &span, pattern)?.enqueue(queue, request)
    })
}

/// The extension's text has dropped this for `clEnqueueMemFillINTEL`, but its header declares it and programs call it.
pub unsafe extern "C" fn clEnqueueMemsetINTEL(
    queue: cl_command_queue,
    pointer: *mut c_void,
    value: cl_int,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        let span = Span::new(queue, "dst_ptr", pointer as u64, size)?;
        Transfer::fill_span(queue, CL_COMMAND_MEMFILL_INTEL, &span, &[value as u8])?.enqueue(queue, request)
    })
}

pub unsafe extern "C" fn clEnqueueMemcpyINTEL(
    queue: cl_command_queue,
    blocking: cl_bool,
    target: *mut c_void,
    source: *const c_void,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).blocking(blocking).enqueue(|queue, request| {
        let (from, to) = read_spans(queue, target, source, size)?;
        queue.copy_span(CL_COMMAND_MEMCPY_INTEL, from, to, request)
    })
}

/// A hint with nothing to move: each kind of unified memory stays where it was made.
pub unsafe extern "C" fn clEnqueueMigrateMemINTEL(
    queue: cl_command_queue,
    _pointer: *const c_void,
    _size: usize,
    flags: cl_mem_migration_flags,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event)
        .enqueue(|queue, request| queue.migrate_pointers(CL_COMMAND_MIGRATEMEM_INTEL, [], flags, request))
}

pub unsafe extern "C" fn clEnqueueMemAdviseINTEL(
    queue: cl_command_queue,
    _pointer: *const c_void,
    _size: usize,
    advice: cl_mem_advice_intel,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        ensure!(advice == 0, CL_INVALID_VALUE, "`advice` is {advice:#x}, and the extension defines none");
        queue.enqueue(&Work::nothing(CL_COMMAND_MEMADVISE_INTEL), request)
    })
}
