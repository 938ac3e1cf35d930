//! Contexts.

use std::sync::{Arc, Weak};

use opencl_sys::*;

use super::device::distinct;
use super::domain::Domains;
use super::object::Kind;
use super::sync::Mutex;
use super::worker::{self, Destructors};
use super::{Device, Header, Object, Queue, Result};

/// The application's callback for errors.
pub type Listener = Arc<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    header: Header,
    pub devices: Vec<Arc<Device>>,
    /// As the application gave them.
    pub properties: Vec<cl_context_properties>,
    pub(super) domains: Arc<Domains>,
    listener: Option<Listener>,
    queues: Mutex<Vec<Weak<Queue>>>,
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
            listener,
            queues: Mutex::default(),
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
        let queues: Vec<_> = self.queues.lock().iter().filter_map(Weak::upgrade).collect();
        queues.iter().for_each(Queue::retire_unprompted);
    }
}
