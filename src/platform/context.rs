//! Contexts.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, MutexGuard, Weak};

use opencl_sys::*;

use super::device::distinct;
use super::device_queue::DeviceQueues;
use super::domain::{DomainId, Domains};
use super::memory::Pointers;
use super::object::Kind;
use super::worker::{self, Destructors};
use super::{Device, Entry, Header, Object, Queue, Result};
use crate::sync::Mutex;

/// Who hears of errors: the log, and the application's callback if it gave one.
#[derive(Clone, Default)]
pub struct Listener(Option<Arc<Callback>>);

type Callback = dyn Fn(&str) + Send + Sync;

impl Listener {
    pub fn new(callback: impl Fn(&str) + Send + Sync + 'static) -> Listener {
        Listener(Some(Arc::new(callback)))
    }

    /// The caller holds no lock, or is the ordering thread.
    pub fn report(&self, sentence: String) {
        crate::log!("{sentence}");
        if let Some(callback) = self.0.clone() {
            worker::call_user(move || callback(&sentence));
        }
    }
}

#[repr(C)]
pub struct Context {
    header: Header,
    pub devices: Vec<Arc<Device>>,
    /// As the application gave them.
    pub properties: Vec<cl_properties>,
    pub(super) domains: Arc<Domains>,
    /// Only where devices have different domains. See [`Context::lock_coherence`].
    coherence: Option<Mutex<()>>,
    pub pointers: Pointers,
    listener: Listener,
    /// The queues that may have commands, by address. One leaves when it is found idle, and costs nothing from then on.
    busy_queues: Mutex<BTreeMap<usize, Weak<Queue>>>,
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
    pub fn new(devices: Vec<Arc<Device>>, properties: Vec<cl_properties>, listener: Listener) -> Arc<Context> {
        let devices = distinct(devices);
        let is_mixed = devices.iter().any(|device| device.info().memory_domain != devices[0].info().memory_domain);
        Arc::new(Context {
            header: Header::new::<Context>(),
            domains: Arc::new(Domains::of(&devices)),
            coherence: is_mixed.then(Mutex::default),
            devices,
            properties,
            pointers: Pointers::default(),
            listener,
            busy_queues: Mutex::default(),
            device_queues: DeviceQueues::default(),
            destructors: Destructors::default(),
        })
    }

    /// Sub-devices of the context's devices count as its own.
    pub fn check_has(&self, argument: impl Display, device: &Device) -> Result<()> {
        let is_ours = device.position_in(self.devices.iter()).is_some();
        ensure!(is_ours, CL_INVALID_DEVICE, "`{argument}` is not one of the context's devices");
        Ok(())
    }

    pub fn check_has_all(&self, argument: &'static str, devices: &[Arc<Device>]) -> Result<()> {
        devices.iter().enumerate().try_for_each(|(index, device)| self.check_has(Entry(argument, index), device))
    }

    pub fn check_owns<T: Object>(&self, argument: impl Display, object: &T) -> Result<()> {
        let is_ours = object.context().is_some_and(|owner| std::ptr::eq(owner, self));
        ensure!(is_ours, CL_INVALID_CONTEXT, "`{argument}` belongs to another context");
        Ok(())
    }

    pub fn check_owns_all<T: Object>(&self, argument: &'static str, objects: &[Arc<T>]) -> Result<()> {
        objects.iter().enumerate().try_for_each(|(index, object)| self.check_owns(Entry(argument, index), &**object))
    }

    /// A memory object needs to fit only one of the devices.
    pub(super) fn max_allocation_bytes(&self) -> u64 {
        self.devices.iter().map(|device| device.info().max_allocation_bytes).max().unwrap_or(0)
    }

    /// The domain of the devices, if they all have the same.
    pub(super) fn only_domain(&self) -> Option<DomainId> {
        let first = self.domains.of_device(&self.devices[0]);
        self.devices.iter().all(|device| self.domains.of_device(device) == first).then_some(first)
    }

    /// Held from a command's look at the ledgers until its writes are in them, or another device's could come between.
    pub(super) fn lock_coherence(&self) -> Option<MutexGuard<'_, ()>> {
        self.coherence.as_ref().map(Mutex::lock)
    }

    /// As [`Listener::report`].
    pub fn report(&self, sentence: String) {
        self.listener.report(sentence);
    }

    pub(super) fn add_busy_queue(&self, queue: &Arc<Queue>) {
        self.busy_queues.lock().insert(queue.handle().addr(), Arc::downgrade(queue));
    }

    pub(super) fn remove_busy_queue(&self, queue: &Queue) {
        self.busy_queues.lock().remove(&queue.handle().addr());
    }

    /// Makes the queues let go of what their commands use as those finish, with no further call by the application.
    pub(super) fn retire_unprompted(&self) {
        self.busy_queues().iter().for_each(Queue::retire_unprompted);
    }

    pub(super) fn busy_queues(&self) -> Vec<Arc<Queue>> {
        self.busy_queues.lock().values().filter_map(Weak::upgrade).collect()
    }
}
