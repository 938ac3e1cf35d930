//! `cl_khr_semaphore`.

use super::enqueue::Common;
use super::prelude::*;
use crate::platform::Semaphore;

pub const TYPES: &[cl_semaphore_type_khr] = &[CL_SEMAPHORE_TYPE_BINARY_KHR];

pub unsafe extern "C" fn clCreateSemaphoreWithPropertiesKHR(
    context: cl_context,
    list: *const cl_semaphore_properties_khr,
    errcode_ret: *mut cl_int,
) -> cl_semaphore_khr {
    created(context, errcode_ret, || {
        let context = Context::from_handle(context)?;
        ensure!(!list.is_null(), CL_INVALID_VALUE, "`sema_props` is NULL");
        let known = [CL_SEMAPHORE_TYPE_KHR, CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR].map(cl_properties::from);
        let list = Properties::read("sema_props", list, &known, CL_INVALID_PROPERTY)?;
        let kind = list.get(CL_SEMAPHORE_TYPE_KHR);
        ensure!(
            kind.is_none_or(|kind| kind == u64::from(CL_SEMAPHORE_TYPE_BINARY_KHR)),
            CL_INVALID_PROPERTY,
            "the type in `sema_props` is not CL_SEMAPHORE_TYPE_BINARY_KHR"
        );
        let devices =
            list.devices(CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR, "CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR", &context)?;
        ensure!(
            devices.as_ref().is_none_or(|devices| devices.len() == 1),
            CL_INVALID_DEVICE,
            "the list in `sema_props` must have exactly one device"
        );
        ensure!(kind.is_some(), CL_INVALID_VALUE, "`sema_props` lacks CL_SEMAPHORE_TYPE_KHR");
        ensure!(
            devices.is_some() || context.devices.len() == 1,
            CL_INVALID_PROPERTY,
            "the context has several devices, so `sema_props` must name one"
        );
        let device = devices.as_ref().unwrap_or(&context.devices)[0].clone();
        Ok(Semaphore::new(context.clone(), device, list.words).into_handle())
    })
}

pub unsafe extern "C" fn clEnqueueWaitSemaphoresKHR(
    queue: cl_command_queue,
    count: cl_uint,
    semaphores: *const cl_semaphore_khr,
    _payloads: *const cl_semaphore_payload_khr,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event)
        .enqueue(|queue, request| queue.wait_for_semaphores(&some_objects("sema_objects", semaphores, count)?, request))
}

pub unsafe extern "C" fn clEnqueueSignalSemaphoresKHR(
    queue: cl_command_queue,
    count: cl_uint,
    semaphores: *const cl_semaphore_khr,
    _payloads: *const cl_semaphore_payload_khr,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event)
        .enqueue(|queue, request| queue.signal_semaphores(&some_objects("sema_objects", semaphores, count)?, request))
}

pub unsafe extern "C" fn clRetainSemaphoreKHR(semaphore: cl_semaphore_khr) -> cl_int {
    status(semaphore, || retain::<Semaphore>(semaphore))
}

pub unsafe extern "C" fn clReleaseSemaphoreKHR(semaphore: cl_semaphore_khr) -> cl_int {
    status(semaphore, || Semaphore::release(semaphore))
}

pub unsafe extern "C" fn clGetSemaphoreInfoKHR(
    semaphore: cl_semaphore_khr,
    name: cl_semaphore_info_khr,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(semaphore, capacity, value, size_ret, |out| {
        let semaphore = Semaphore::from_handle(semaphore)?;
        match name {
            CL_SEMAPHORE_CONTEXT_KHR => out.put::<cl_context>(semaphore.context.handle()),
            CL_SEMAPHORE_REFERENCE_COUNT_KHR => out.put::<cl_uint>(semaphore.reference_count()),
            CL_SEMAPHORE_PROPERTIES_KHR => out.put_all::<cl_semaphore_properties_khr>(&semaphore.properties),
            CL_SEMAPHORE_TYPE_KHR => out.put::<cl_semaphore_type_khr>(CL_SEMAPHORE_TYPE_BINARY_KHR),
            CL_SEMAPHORE_PAYLOAD_KHR => out.put::<cl_semaphore_payload_khr>(semaphore.is_signalled().into()),
            CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR => out.put::<cl_device_id>(semaphore.device.handle()),
            _ => unknown(name),
        }
    })
}

/// Belongs to `cl_khr_external_semaphore`, which the devices lack, but programs look it up along with the others.
pub unsafe extern "C" fn clGetSemaphoreHandleForTypeKHR(
    semaphore: cl_semaphore_khr,
    device: cl_device_id,
    handle_type: cl_external_semaphore_handle_type_khr,
    _capacity: usize,
    _handle: *mut c_void,
    _size_ret: *mut usize,
) -> cl_int {
    status(semaphore, || {
        Semaphore::from_handle(semaphore)?;
        Device::from_handle(device)?;
        Err(error!(
            CL_INVALID_VALUE,
            "`sema_object` cannot be exported as `handle_type` {handle_type:#x}, or as any other"
        ))
    })
}
