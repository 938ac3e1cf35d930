//! Command queues.

use super::pointers::{properties, property};
use super::prelude::*;

pub unsafe extern "C" fn clCreateCommandQueue(
    context: cl_context,
    device: cl_device_id,
    bits: cl_command_queue_properties,
    errcode_ret: *mut cl_int,
) -> cl_command_queue {
    created(context, errcode_ret, || {
        let (context, device) = (Context::from_handle(context)?, Device::from_handle(device)?);
        check_known(bits, Queue::PROPERTIES)?;
        Ok(Queue::new(&context, &device, bits, Vec::new())?.into_handle())
    })
}

pub unsafe extern "C" fn clCreateCommandQueueWithProperties(
    context: cl_context,
    device: cl_device_id,
    list: *const cl_queue_properties,
    errcode_ret: *mut cl_int,
) -> cl_command_queue {
    created(context, errcode_ret, || {
        let (context, device) = (Context::from_handle(context)?, Device::from_handle(device)?);
        let list = properties(list, &[CL_QUEUE_PROPERTIES.into(), CL_QUEUE_SIZE.into()], CL_INVALID_VALUE)?;
        let bits = property(&list, CL_QUEUE_PROPERTIES.into()).unwrap_or(0);
        check_known(bits, Queue::PROPERTIES | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT)?;
        if bits & CL_QUEUE_ON_DEVICE != 0 {
            ensure!(
                bits & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0,
                CL_INVALID_VALUE,
                "a device queue must be out of order"
            );
            return Err(error!(CL_INVALID_QUEUE_PROPERTIES, "the device does not support device queues"));
        }
        ensure!(
            bits & CL_QUEUE_ON_DEVICE_DEFAULT == 0 && property(&list, CL_QUEUE_SIZE.into()).is_none(),
            CL_INVALID_VALUE,
            "CL_QUEUE_ON_DEVICE_DEFAULT and CL_QUEUE_SIZE need CL_QUEUE_ON_DEVICE"
        );
        Ok(Queue::new(&context, &device, bits, list)?.into_handle())
    })
}

fn check_known(bits: cl_command_queue_properties, known: cl_command_queue_properties) -> Result<()> {
    ensure!(bits & !known == 0, CL_INVALID_VALUE, "the queue's `properties` {bits:#x} have bits that are not valid");
    Ok(())
}

pub unsafe extern "C" fn clRetainCommandQueue(queue: cl_command_queue) -> cl_int {
    status(queue, || retain::<Queue>(queue))
}

pub unsafe extern "C" fn clReleaseCommandQueue(queue: cl_command_queue) -> cl_int {
    status(queue, || Queue::release(queue))
}

pub unsafe extern "C" fn clGetCommandQueueInfo(
    queue: cl_command_queue,
    name: cl_command_queue_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(queue, capacity, value, size_ret, |out| {
        let queue = Queue::from_handle(queue)?;
        match name {
            CL_QUEUE_CONTEXT => out.put::<cl_context>(queue.context.handle()),
            CL_QUEUE_DEVICE => out.put::<cl_device_id>(queue.device.handle()),
            CL_QUEUE_REFERENCE_COUNT => out.put::<cl_uint>(queue.reference_count()),
            CL_QUEUE_PROPERTIES => out.put::<cl_command_queue_properties>(queue.properties),
            CL_QUEUE_PROPERTIES_ARRAY => out.put_all::<cl_queue_properties>(&queue.property_list),
            CL_QUEUE_DEVICE_DEFAULT => out.put::<cl_command_queue>(std::ptr::null_mut()),
            CL_QUEUE_SIZE => Err(error!(CL_INVALID_COMMAND_QUEUE, "only a device queue has a CL_QUEUE_SIZE")),
            _ => unknown(name),
        }
    })
}

/// Commands go to the device as soon as they can, so there is nothing to flush.
pub unsafe extern "C" fn clFlush(queue: cl_command_queue) -> cl_int {
    status(queue, || Queue::from_handle(queue).map(drop))
}

pub unsafe extern "C" fn clFinish(queue: cl_command_queue) -> cl_int {
    status(queue, || Queue::from_handle(queue)?.finish())
}
