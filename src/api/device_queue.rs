//! The calls for on-device queues, as far as they differ from those for the host's queues.

use super::prelude::*;
use crate::platform::DeviceQueue;

pub unsafe extern "C" fn clSetDefaultDeviceCommandQueue(
    context: cl_context,
    device: cl_device_id,
    queue: cl_command_queue,
) -> cl_int {
    status(context, || {
        let (context, device) = (Context::from_handle(context)?, Device::from_handle(device)?);
        context.check_has("device", &device)?;
        DeviceQueue::from_handle(queue)?.make_default(&context, &device)
    })
}

pub fn queue_info(queue: &DeviceQueue, name: cl_command_queue_info, out: InfoOut) -> Result<Answered> {
    match name {
        CL_QUEUE_CONTEXT => out.put::<cl_context>(queue.context.handle()),
        CL_QUEUE_DEVICE => out.put::<cl_device_id>(queue.device.handle()),
        CL_QUEUE_REFERENCE_COUNT => out.put::<cl_uint>(queue.reference_count()),
        CL_QUEUE_PROPERTIES => out.put::<cl_command_queue_properties>(queue.properties),
        CL_QUEUE_PROPERTIES_ARRAY => out.put_all::<cl_queue_properties>(&queue.property_list),
        CL_QUEUE_DEVICE_DEFAULT => out.put::<cl_command_queue>(default_handle(&queue.context, &queue.device)),
        CL_QUEUE_SIZE => out.put::<cl_uint>(queue.value.bytes()),
        _ => unknown(name),
    }
}

/// Null if the device has no default queue.
pub fn default_handle(context: &Context, device: &Device) -> cl_command_queue {
    context.device_queues.default_of(device).map(|queue| queue.handle()).unwrap_or_default()
}
