//! Devices and sub-devices, as objects around a backend.

use std::sync::Arc;

use opencl_sys::*;

use super::object::Kind;
use super::{Context, Header, Object, Result};
use crate::device::{self, DeviceInfo, Scheme};
use crate::process::Lazy;

type Backend = Arc<dyn device::Device>;

#[repr(C)]
pub struct Device {
    header: Header,
    cl_type: cl_device_type,
    pub backend: Lazy<Backend, Box<dyn Fn() -> Backend + Send + Sync>>,
    /// For a sub-device: its parent, and how that was split.
    pub origin: Option<(Arc<Device>, Scheme)>,
}

// SAFETY: `repr(C)` with the header first, and only `Device::new` makes one.
unsafe impl Object for Device {
    const KIND: Kind = Kind::Device;

    fn context(&self) -> Option<&Context> {
        None
    }
}

impl Device {
    fn new(
        cl_type: cl_device_type,
        backend: impl Fn() -> Backend + Send + Sync + 'static,
        origin: Option<(Arc<Device>, Scheme)>,
    ) -> Arc<Device> {
        Arc::new(Device { header: Header::new::<Device>(), cl_type, backend: Lazy::new(Box::new(backend)), origin })
    }

    /// A root device has one reference for ever. Its backend is made when more than its type is wanted.
    pub(super) fn root(cl_type: cl_device_type, backend: impl Fn() -> Backend + Send + Sync + 'static) -> Arc<Device> {
        let device = Device::new(cl_type, backend, None);
        device.retain();
        device
    }

    pub fn info(&self) -> &DeviceInfo {
        self.backend.info()
    }

    pub fn is_cpu(&self) -> bool {
        self.cl_type == CL_DEVICE_TYPE_CPU
    }

    pub fn cl_type(&self) -> cl_device_type {
        self.cl_type
    }

    /// The same in every process and every release. A sub-device has its root's.
    pub fn uuid(&self) -> [u8; 16] {
        let root = std::iter::successors(Some(self), |device| device.parent()).last().unwrap_or(self);
        uuid(&format!(
            "{:x} {} {}",
            root.info().vendor_id,
            root.info().name,
            root.backend.card().map(|card| card.pci_address.to_string()).unwrap_or_default()
        ))
    }

    pub fn parent(&self) -> Option<&Device> {
        self.origin.as_ref().map(|(parent, _)| &**parent)
    }

    pub(super) fn is(&self, other: &Device) -> bool {
        std::ptr::eq(self, other)
    }

    /// The position of this device among `devices`, or else of its nearest ancestor: what was made for a device serves
    /// its sub-devices.
    pub(super) fn position_in<'a>(&self, devices: impl Iterator<Item = &'a Arc<Device>> + Clone) -> Option<usize> {
        let mut lineage = std::iter::successors(Some(self), |device| device.parent());
        lineage.find_map(|ancestor| devices.clone().position(|device| device.is(ancestor)))
    }

    pub fn partition(self: &Arc<Self>, scheme: &Scheme) -> Result<Vec<Arc<Device>>> {
        let device::Partition { children, applied } = self.backend.partition(scheme)?;
        let adopt =
            |child: Backend| Device::new(self.cl_type, move || child.clone(), Some((self.clone(), applied.clone())));
        Ok(children.into_iter().map(adopt).collect())
    }
}

/// The devices in their order, each once.
pub(super) fn distinct(devices: impl IntoIterator<Item = Arc<Device>>) -> Vec<Arc<Device>> {
    let mut seen: Vec<Arc<Device>> = Vec::new();
    for device in devices {
        if !seen.iter().any(|other| other.is(&device)) {
            seen.push(device);
        }
    }
    seen
}

/// A version 8 UUID (RFC 9562) that depends on nothing but `identity`.
pub fn uuid(identity: &str) -> [u8; 16] {
    let mut bytes = *blake3::hash(identity.as_bytes()).as_bytes().first_chunk().expect("a hash has 32 bytes");
    bytes[6] = bytes[6] & 0x0f | 0x80;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    bytes
}
