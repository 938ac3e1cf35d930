//! Contexts.

use std::sync::{Arc, Weak};

use opencl_sys::*;

use super::device::distinct;
use super::device_queue::DeviceQueues;
use super::domain::{DomainId, Domains};
use super::memory::Pointers;
use super::object::Kind;
use super::sync::Mutex;
use super::worker::{self, Destructors};
use super::{Device, Header, Object, Queue, Request, Result, Work};

/// The application's callback for errors.
pub type Listener = Arc<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    header: Header,
    pub devices: Vec<Arc<Device>>,
    /// As the application gave them.
    pub properties: Vec<cl_context_properties>,
    pub(super) domains: Arc<Domains>,
    pub pointers: Pointers,
    listener: Option<Listener>,
    queues: Mutex<Vec<Weak<Queue>>>,
    pub device_queues: DeviceQueues,
    pub destructors: Destructors,
}

// SAFETY: `repr(C)` with the header first, and only `Context::new` makes one.
unsafe impl Object for Context {
    const KIND: Kind = Kind::Context;

    fn context(&self) -> Option<&Context> {
        Some(self)
    }
}

impl Context {
    pub fn new(
        devices: Vec<Arc<Device>>,
        properties: Vec<cl_context_properties>,
        listener: Option<Listener>,
    ) -> Arc<Context> {
        let devices = distinct(devices);
        Arc::new(Context {
            header: Header::new::<Context>(),
            domains: Arc::new(Domains::of(&devices)),
            devices,
            properties,
            pointers: Pointers::default(),
            listener,
            queues: Mutex::default(),
            device_queues: DeviceQueues::default(),
            destructors: Destructors::default(),
        })
    }

    /// Sub-devices of the context's devices count as its own.
    pub fn check_has(&self, device: &Device) -> Result<()> {
        ensure!(
            device.position_in(self.devices.iter()).is_some(),
            CL_INVALID_DEVICE,
            "the device is not in the context"
        );
        Ok(())
    }

    pub fn check_owns<T: Object>(&self, object: &T, what: &str) -> Result<()> {
        let is_ours = object.context().is_some_and(|owner| std::ptr::eq(owner, self));
        ensure!(is_ours, CL_INVALID_CONTEXT, "{what} belongs to another context");
        Ok(())
    }

    /// The domain of the devices, if they all have the same.
    pub(super) fn only_domain(&self) -> Option<DomainId> {
        let first = self.domains.of_device(&self.devices[0]);
        self.devices.iter().all(|device| self.domains.of_device(device) == first).then_some(first)
    }

    /// Tells the log and the application's callback what went wrong. The caller holds no lock.
    pub fn report(&self, sentence: String) {
        crate::log!("{sentence}");
        if let Some(listener) = self.listener.clone() {
            worker::call_user(move || listener(&sentence));
        }
    }

    pub(super) fn add_queue(&self, queue: &Arc<Queue>) {
        let mut queues = self.queues.lock();
        if queues.len() == queues.capacity() {
            queues.retain(|queue| queue.strong_count() > 0);
        }
        queues.push(Arc::downgrade(queue));
    }

    /// Makes the queues let go of what their commands use as those finish, with no further call by the application.
    pub(super) fn retire_unprompted(&self) {
        self.live_queues().iter().for_each(Queue::retire_unprompted);
    }

    /// Waits for every command that is enqueued so far. Their failures are left for their own queues to report.
    pub fn wait_for_queues(&self) {
        let request = Request { waits: &[], blocking: false, wants_event: true };
        for queue in self.live_queues() {
            // A device that refuses a marker is lost, and runs nothing any more.
            if let Ok(Some(marker)) = queue.enqueue(&Work::nothing(CL_COMMAND_MARKER), &request) {
                marker.wait();
            }
        }
    }

    fn live_queues(&self) -> Vec<Arc<Queue>> {
        self.queues.lock().iter().filter_map(Weak::upgrade).collect()
    }
}
