//! `cl_khr_external_memory`, and `cl_amdocl_export_buffer`, which `include/CL/cl_amdocl.h` declares.

use std::os::fd::{IntoRawFd, RawFd};

use super::enqueue::Common;
use super::memory_properties::MemoryProperties;
use super::prelude::*;
use crate::platform::{External, Flags, Role};

pub const HANDLE_TYPES: [cl_external_memory_handle_type_khr; 2] =
    [CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR, CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR];

pub unsafe extern "C" fn clEnqueueAcquireExternalMemObjectsKHR(
    queue: cl_command_queue,
    count: cl_uint,
    memories: *const cl_mem,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        let memories = objects("mem_objects", memories, count)?;
        queue.hand_over(CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR, memories, request)
    })
}

pub unsafe extern "C" fn clEnqueueReleaseExternalMemObjectsKHR(
    queue: cl_command_queue,
    count: cl_uint,
    memories: *const cl_mem,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        let memories = objects("mem_objects", memories, count)?;
        queue.hand_over(CL_COMMAND_RELEASE_EXTERNAL_MEM_OBJECTS_KHR, memories, request)
    })
}

pub unsafe extern "C" fn clCreateExportableBufferAMDOCL(
    context: cl_context,
    device: cl_device_id,
    list: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    errcode_ret: *mut cl_int,
) -> cl_mem {
    created(context, errcode_ret, || {
        let context = Context::from_handle(context)?;
        let device = (!device.is_null()).then(|| Device::from_handle(device)).transpose()?;
        let MemoryProperties { words, descriptor: None, .. } = MemoryProperties::read(&context, list, true)? else {
            return Err(error!(
                CL_INVALID_PROPERTY,
                "`properties` has an external handle, and imported memory cannot be exported"
            ));
        };
        let flags = Flags::parse(flags)?;
        flags.check_has_no_backing()?;
        ensure!(
            flags.is_mutable(),
            CL_INVALID_VALUE,
            "`flags` has CL_MEM_IMMUTABLE_EXT, which an exportable buffer cannot be"
        );
        let external = External::exportable(&context, device.as_deref().map(Arc::as_ref), size)?;
        let buffer = Buffer::over_external(&context, Role::Plain, flags, size, external, words);
        buffer.fix_addresses()?;
        Ok(buffer.into_handle())
    })
}

pub unsafe extern "C" fn clExportBufferAMDOCL(
    buffer: cl_mem,
    kind: cl_external_memory_handle_type_khr,
    descriptor_ret: *mut RawFd,
) -> cl_int {
    status(buffer, || {
        let buffer = Operand::buffer("buffer", buffer)?;
        ensure!(!descriptor_ret.is_null(), CL_INVALID_VALUE, "`fd_ret` is NULL");
        store(descriptor_ret, buffer.export(kind)?.into_raw_fd());
        Ok(())
    })
}
