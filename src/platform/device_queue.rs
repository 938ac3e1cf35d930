//! On-device queues. Such a queue has no memory of its own, only an identity and a limit on the bytes of its waiting
//! commands. The commands lie in the nursery of the launch that they descend from: see `docs/enqueue.md`.

use std::sync::{Arc, Weak};

use amdocl_abi::enqueue as abi;
use opencl_sys::*;

use super::object::Kind;
use super::{Context, Device, Header, Object, Result};
use crate::sync::Mutex;

/// What all its queues together may hold of one family's commands.
const MAX_FAMILY_BYTES: u64 = 64 << 20;

#[repr(C)]
pub struct DeviceQueue {
    header: Header,
    pub properties: cl_command_queue_properties,
    /// As the application gave it.
    pub property_list: Vec<cl_queue_properties>,
    /// What kernels know it by.
    pub value: abi::Queue,
    pub device: Arc<Device>,
    pub context: Arc<Context>,
}

/// A context's device queues.
#[derive(Default)]
pub struct DeviceQueues {
    entries: Mutex<Vec<Entry>>,
}

/// Has what is needed under the lock, since letting go of an upgraded `queue` may take that lock.
struct Entry {
    queue: Weak<DeviceQueue>,
    device: Arc<Device>,
    value: abi::Queue,
    is_default: bool,
}

// SAFETY: `repr(C)` with the header first, and only `DeviceQueue::new` makes one.
unsafe impl Object for DeviceQueue {
    const KIND: Kind = Kind::DeviceQueue;

    fn context(&self) -> Option<&Context> {
        Some(&self.context)
    }
}

impl DeviceQueue {
    pub const PREFERRED_BYTES: u32 = 4 << 20;
    pub const MAX_BYTES: u32 = 16 << 20;
    /// What each device promises. The limit that is enforced is for the whole context.
    pub const MAX_COUNT: u32 = 16;

    /// Asking for a default queue where the device has one gives that one.
    pub fn new(
        context: &Arc<Context>,
        device: &Arc<Device>,
        properties: cl_command_queue_properties,
        property_list: Vec<cl_queue_properties>,
        bytes: Option<u64>,
    ) -> Result<Arc<DeviceQueue>> {
        context.check_has("device", device)?;
        let (bytes, limit) = (bytes.unwrap_or(Self::PREFERRED_BYTES.into()), Self::MAX_BYTES);
        ensure!(
            bytes <= limit.into(),
            CL_INVALID_VALUE,
            "CL_QUEUE_SIZE in `properties` is {bytes}, and may be at most {limit}"
        );
        let is_default = properties & CL_QUEUE_ON_DEVICE_DEFAULT != 0;
        let mut entries = context.device_queues.entries.lock();
        if is_default && let Some(existing) = default_among(&entries, device).and_then(|entry| entry.queue.upgrade()) {
            return Ok(existing);
        }
        let number = (0..=u8::MAX).find(|&number| entries.iter().all(|entry| entry.value.number() != number as usize));
        let number = number.ok_or_else(|| {
            error!(CL_OUT_OF_RESOURCES, "`context` has {} device queues, which is the limit", abi::MAX_QUEUES)
        })?;
        let value = abi::Queue::new(number, properties & CL_QUEUE_PROFILING_ENABLE != 0, bytes as u32);
        let queue = Arc::new(DeviceQueue {
            header: Header::new::<DeviceQueue>(),
            properties,
            property_list,
            value,
            device: device.clone(),
            context: context.clone(),
        });
        entries.push(Entry { queue: Arc::downgrade(&queue), device: device.clone(), value, is_default: false });
        if is_default {
            queue.become_default(&mut entries);
        }
        Ok(queue)
    }

    pub fn make_default(&self, context: &Context, device: &Device) -> Result<()> {
        ensure!(
            std::ptr::eq(&*self.context, context) && self.device.is(device),
            CL_INVALID_COMMAND_QUEUE,
            "`command_queue` was not made for this `context` and `device`"
        );
        self.become_default(&mut context.device_queues.entries.lock());
        Ok(())
    }

    fn become_default(&self, entries: &mut [Entry]) {
        for entry in entries.iter_mut().filter(|entry| entry.device.is(&self.device)) {
            entry.is_default = entry.value == self.value;
        }
    }
}

impl Drop for DeviceQueue {
    fn drop(&mut self) {
        self.context.device_queues.entries.lock().retain(|entry| entry.value != self.value);
    }
}

impl DeviceQueues {
    pub fn default_of(&self, device: &Device) -> Option<Arc<DeviceQueue>> {
        default_among(&self.entries.lock(), device)?.queue.upgrade()
    }

    /// The default queue of a family on `device`, and the bytes that its commands may take.
    pub(super) fn offer(&self, device: &Device) -> (Option<abi::Queue>, u64) {
        let entries = self.entries.lock();
        let sizes = entries.iter().filter(|entry| entry.device.is(device)).map(|entry| u64::from(entry.value.bytes()));
        (default_among(&entries, device).map(|entry| entry.value), sizes.sum::<u64>().min(MAX_FAMILY_BYTES))
    }
}

fn default_among<'a>(entries: &'a [Entry], device: &Device) -> Option<&'a Entry> {
    entries.iter().find(|entry| entry.is_default && entry.device.is(device))
}
