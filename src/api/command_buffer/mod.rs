//! `cl_khr_command_buffer` and `cl_khr_command_buffer_mutable_dispatch`: the objects themselves.

pub mod mutable;
pub mod record;

use super::enqueue::Common;
use super::prelude::*;
use crate::platform::CommandBuffer;

/// `CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR`, for which `opencl-sys` has a wrong value.
const BUFFER_ASSERTS: cl_command_buffer_properties_khr = 0x12b7;

pub const CAPABILITIES: cl_device_command_buffer_capabilities_khr = CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR
    | CL_COMMAND_BUFFER_CAPABILITY_DEVICE_SIDE_ENQUEUE_KHR
    | CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR;

pub unsafe extern "C" fn clCreateCommandBufferKHR(
    count: cl_uint,
    queues: *const cl_command_queue,
    list: *const cl_command_buffer_properties_khr,
    errcode_ret: *mut cl_int,
) -> cl_command_buffer_khr {
    let first = if count > 0 && !queues.is_null() { *queues } else { std::ptr::null_mut() };
    created(first, errcode_ret, || {
        let queue = only_queue(count, queues)?;
        let list =
            Properties::read("properties", list, &[CL_COMMAND_BUFFER_FLAGS_KHR, BUFFER_ASSERTS], CL_INVALID_VALUE)?;
        let known = CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR | CL_COMMAND_BUFFER_MUTABLE_KHR;
        let flags = list.bits(CL_COMMAND_BUFFER_FLAGS_KHR, known)?.unwrap_or(0);
        let asserts = list.bits(BUFFER_ASSERTS, mutable::ASSERTS)?.unwrap_or(0);
        Ok(CommandBuffer::new(queue, flags & CL_COMMAND_BUFFER_MUTABLE_KHR != 0, asserts, list.words).into_handle())
    })
}

unsafe fn only_queue(count: cl_uint, queues: *const cl_command_queue) -> Result<Arc<Queue>> {
    ensure!(count == 1 && !queues.is_null(), CL_INVALID_VALUE, "`queues` must list exactly one queue");
    Ok(Queue::from_argument("queues[0]", *queues)?.clone())
}

pub unsafe extern "C" fn clRetainCommandBufferKHR(buffer: cl_command_buffer_khr) -> cl_int {
    status(buffer, || retain::<CommandBuffer>(buffer))
}

pub unsafe extern "C" fn clReleaseCommandBufferKHR(buffer: cl_command_buffer_khr) -> cl_int {
    status(buffer, || CommandBuffer::release(buffer))
}

pub unsafe extern "C" fn clFinalizeCommandBufferKHR(buffer: cl_command_buffer_khr) -> cl_int {
    status(buffer, || CommandBuffer::from_handle(buffer)?.finalize())
}

pub unsafe extern "C" fn clEnqueueCommandBufferKHR(
    count: cl_uint,
    queues: *const cl_command_queue,
    buffer: cl_command_buffer_khr,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    status(buffer, || {
        let buffer = CommandBuffer::from_handle(buffer)?;
        let queue = if count == 0 && queues.is_null() { buffer.queue.clone() } else { only_queue(count, queues)? };
        Common::new(queue.handle(), wait_count, waits, event).run(|queue, request| buffer.enqueue(queue, request))
    })
}

pub unsafe extern "C" fn clGetCommandBufferInfoKHR(
    buffer: cl_command_buffer_khr,
    name: cl_command_buffer_info_khr,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(buffer, capacity, value, size_ret, |out| {
        let buffer = CommandBuffer::from_handle(buffer)?;
        match name {
            CL_COMMAND_BUFFER_NUM_QUEUES_KHR => out.put::<cl_uint>(1),
            CL_COMMAND_BUFFER_QUEUES_KHR => out.put::<cl_command_queue>(buffer.queue.handle()),
            CL_COMMAND_BUFFER_CONTEXT_KHR => out.put::<cl_context>(buffer.queue.context.handle()),
            CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => out.put::<cl_uint>(buffer.reference_count()),
            CL_COMMAND_BUFFER_STATE_KHR => out.put::<cl_command_buffer_state_khr>(buffer.state()),
            CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => {
                out.put_all::<cl_command_buffer_properties_khr>(&buffer.properties)
            }
            _ => unknown(name),
        }
    })
}
