//! `cl_khr_semaphore`.

use super::enqueue::Common;
use super::pointers::filled_list;
use super::prelude::*;
use crate::platform::Semaphore;

super::icd::extension_functions! {
    self {
        clCreateSemaphoreWithPropertiesKHR clEnqueueWaitSemaphoresKHR clEnqueueSignalSemaphoresKHR clRetainSemaphoreKHR
        clReleaseSemaphoreKHR clGetSemaphoreInfoKHR clGetSemaphoreHandleForTypeKHR
    }
}

pub const TYPES: &[cl_semaphore_type_khr] = &[CL_SEMAPHORE_TYPE_BINARY_KHR];

pub unsafe extern "C" fn clCreateSemaphoreWithPropertiesKHR(
    context: cl_context,
    list: *const cl_semaphore_properties_khr,
    errcode_ret: *mut cl_int,
) -> cl_semaphore_khr {
    created(context, errcode_ret, || {
        let context = Context::from_handle(context)?;
        ensure!(!list.is_null(), CL_INVALID_VALUE, "`sema_props` is NULL");
        let word = |index| list.add(index).read();
        let (mut length, mut has_type, mut device) = (0, false, None);
        while word(length) != 0 {
            match word(length).try_into() {
                Ok(CL_SEMAPHORE_TYPE_KHR) if !has_type => {
                    let kind = word(length + 1);
                    ensure!(
                        kind == CL_SEMAPHORE_TYPE_BINARY_KHR.into(),
                        CL_INVALID_PROPERTY,
                        "the type {kind} is not binary"
                    );
                    (has_type, length) = (true, length + 2);
                }
                Ok(CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR) if device.is_none() => {
                    let only = Device::from_handle(word(length + 1) as cl_device_id)?;
                    ensure!(word(length + 2) == 0, CL_INVALID_DEVICE, "`sema_props` lists more than one device");
                    context.check_has(&only)?;
                    (device, length) = (Some(only.clone()), length + 3);
                }
                _ => {
                    return Err(error!(
                        CL_INVALID_PROPERTY,
                        "the name {:#x} is unsupported or comes twice",
                        word(length)
                    ));
                }
            }
        }
        ensure!(has_type, CL_INVALID_VALUE, "`sema_props` lacks CL_SEMAPHORE_TYPE_KHR");
        ensure!(
            device.is_some() || context.devices.len() == 1,
            CL_INVALID_PROPERTY,
            "the context has several devices, so `sema_props` must name one"
        );
        let device = device.unwrap_or_else(|| context.devices[0].clone());
        Ok(Semaphore::new(context.clone(), device, (0..=length).map(word).collect()).into_handle())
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
        .enqueue(|queue, request| queue.wait(&objects(filled_list("sema_objects", semaphores, count)?)?, request))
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
        .enqueue(|queue, request| queue.signal(&objects(filled_list("sema_objects", semaphores, count)?)?, request))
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
        Err(error!(CL_INVALID_VALUE, "the semaphore cannot be exported as the type {handle_type:#x}, or any other"))
    })
}
