//! Command queues.

use super::device_queue::{default_handle, queue_info};
use super::prelude::*;
use crate::device::{Hints, Level};
use crate::platform::DeviceQueue;

pub unsafe extern "C" fn clCreateCommandQueue(
    context: cl_context,
    device: cl_device_id,
    bits: cl_command_queue_properties,
    errcode_ret: *mut cl_int,
) -> cl_command_queue {
    created(context, errcode_ret, || {
        let (context, device) = (Context::from_handle(context)?, Device::from_handle(device)?);
        check_known(bits, Queue::PROPERTIES)?;
        Ok(Queue::new(&context, &device, bits, Vec::new(), Hints::default())?.into_handle())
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
        let known = [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_SIZE.into(), CL_QUEUE_PRIORITY_KHR, CL_QUEUE_THROTTLE_KHR];
        let list = Properties::read("properties", list, &known, CL_INVALID_VALUE)?;
        let (priority, throttle) = (read_hint(&list, CL_QUEUE_PRIORITY_KHR)?, read_hint(&list, CL_QUEUE_THROTTLE_KHR)?);
        let bits = list.get(CL_QUEUE_PROPERTIES).unwrap_or(0);
        check_known(bits, Queue::PROPERTIES | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT)?;
        if bits & CL_QUEUE_ON_DEVICE != 0 {
            ensure!(
                bits & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0,
                CL_INVALID_VALUE,
                "CL_QUEUE_ON_DEVICE in `properties` needs CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE"
            );
            ensure!(
                priority.or(throttle).is_none(),
                CL_INVALID_QUEUE_PROPERTIES,
                "`properties` has a priority or a throttle, which a device queue does not take"
            );
            let bytes = list.get(CL_QUEUE_SIZE);
            return Ok(DeviceQueue::new(&context, &device, bits, list.words, bytes)?.into_handle());
        }
        ensure!(
            bits & CL_QUEUE_ON_DEVICE_DEFAULT == 0 && list.get(CL_QUEUE_SIZE).is_none(),
            CL_INVALID_VALUE,
            "CL_QUEUE_ON_DEVICE_DEFAULT and CL_QUEUE_SIZE in `properties` need CL_QUEUE_ON_DEVICE"
        );
        let hints = Hints { priority: priority.unwrap_or_default(), throttle: throttle.unwrap_or_default() };
        Ok(Queue::new(&context, &device, bits, list.words, hints)?.into_handle())
    })
}

/// Priority and throttle have the same three values.
fn read_hint(list: &Properties, name: cl_queue_properties) -> Result<Option<Level>> {
    let level = |value: cl_queue_properties| match value.try_into() {
        Ok(CL_QUEUE_PRIORITY_HIGH_KHR) => Ok(Level::High),
        Ok(CL_QUEUE_PRIORITY_MED_KHR) => Ok(Level::Medium),
        Ok(CL_QUEUE_PRIORITY_LOW_KHR) => Ok(Level::Low),
        _ => Err(error!(CL_INVALID_VALUE, "the hint {name:#x} in `properties` is {value:#x}, not high, medium or low")),
    };
    list.get(name).map(level).transpose()
}

pub unsafe extern "C" fn clSetCommandQueueProperty(
    queue: cl_command_queue,
    bits: cl_command_queue_properties,
    enable: cl_bool,
    old_bits: *mut cl_command_queue_properties,
) -> cl_int {
    status(queue, || {
        let queue = Queue::from_handle(queue)?;
        check_known(bits, Queue::PROPERTIES)?;
        store(old_bits, queue.set_properties(bits, enable != CL_FALSE)?);
        Ok(())
    })
}

fn check_known(bits: cl_command_queue_properties, known: cl_command_queue_properties) -> Result<()> {
    ensure!(
        bits & !known == 0,
        CL_INVALID_VALUE,
        "`properties` has the bits {:#x}, which the call does not take",
        bits & !known
    );
    Ok(())
}

pub unsafe extern "C" fn clRetainCommandQueue(queue: cl_command_queue) -> cl_int {
    status(queue, || retain::<Queue>(queue).or_else(|error| retain::<DeviceQueue>(queue).map_err(|_| error)))
}

pub unsafe extern "C" fn clReleaseCommandQueue(queue: cl_command_queue) -> cl_int {
    status(queue, || Queue::release(queue).or_else(|error| DeviceQueue::release(queue).map_err(|_| error)))
}

pub unsafe extern "C" fn clGetCommandQueueInfo(
    queue: cl_command_queue,
    name: cl_command_queue_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(queue, capacity, value, size_ret, |out| {
        if let Some(queue) = DeviceQueue::try_from_handle(queue) {
            return queue_info(&queue, name, out);
        }
        let queue = Queue::from_handle(queue)?;
        match name {
            CL_QUEUE_CONTEXT => out.put::<cl_context>(queue.context.handle()),
            CL_QUEUE_DEVICE => out.put::<cl_device_id>(queue.device.handle()),
            CL_QUEUE_REFERENCE_COUNT => out.put::<cl_uint>(queue.reference_count()),
            CL_QUEUE_PROPERTIES => out.put::<cl_command_queue_properties>(queue.properties()),
            CL_QUEUE_PROPERTIES_ARRAY => out.put_all::<cl_queue_properties>(&queue.property_list),
            CL_QUEUE_DEVICE_DEFAULT => out.put::<cl_command_queue>(default_handle(&queue.context, &queue.device)),
            CL_QUEUE_SIZE => Err(error!(
                CL_INVALID_COMMAND_QUEUE,
                "`command_queue` is the host's, and only a device queue has a CL_QUEUE_SIZE"
            )),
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
