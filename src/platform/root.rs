//! The platform: the one object that the loader asks for.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::*;

use super::{Device, Header, Object, Result};
use crate::device;
use crate::process::Lazy;

#[repr(C)]
pub struct Platform {
    pub(super) header: Header,
    /// The CPU comes last, so that a program that takes the first device gets a GPU if there is one.
    devices: Lazy<Vec<Arc<Device>>>,
}

static PLATFORM: Platform = Platform { header: Header::of_platform(), devices: Lazy::new(discover) };

fn discover() -> Vec<Arc<Device>> {
    let gpus = device::gpu::discover().into_iter().map(|gpu| Device::root(CL_DEVICE_TYPE_GPU, move || gpu.clone()));
    // The CPU mask is read later. `MPI_Init` has hwloc list the devices, and only then binds the process.
    gpus.chain([Device::root(CL_DEVICE_TYPE_CPU, device::cpu::discover)]).collect()
}

impl Platform {
    pub fn get() -> &'static Platform {
        &PLATFORM
    }

    pub fn handle(&self) -> cl_platform_id {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    /// Null stands for the platform too, as the loaders have it.
    pub fn from_handle(handle: cl_platform_id) -> Result<&'static Platform> {
        ensure!(
            handle.is_null() || handle == PLATFORM.handle(),
            CL_INVALID_PLATFORM,
            "`platform` is {handle:p}, which is not a valid platform"
        );
        Ok(&PLATFORM)
    }

    /// Must precede the making of any object, since each copies the pointer.
    pub fn set_dispatch(&self, table: *const c_void) {
        self.header.dispatch.store(table.cast_mut(), Relaxed);
    }

    pub fn set_dispatch_data(&self, data: *mut c_void) {
        self.header.dispatch_data.store(data, Relaxed);
        // Another loader in the process may have listed the devices already.
        for device in self.devices.if_made().into_iter().flatten() {
            device.header().dispatch_data.store(data, Relaxed);
        }
    }

    pub(super) fn cpu(&self) -> &Arc<Device> {
        self.devices.last().expect("there is always a CPU")
    }

    /// The devices that match the mask. If there are none, that is an error and not an empty list.
    pub fn devices_of_type(&self, mask: cl_device_type) -> Result<Vec<Arc<Device>>> {
        const KNOWN: cl_device_type = CL_DEVICE_TYPE_DEFAULT
            | CL_DEVICE_TYPE_CPU
            | CL_DEVICE_TYPE_GPU
            | CL_DEVICE_TYPE_ACCELERATOR
            | CL_DEVICE_TYPE_CUSTOM;
        // CL_DEVICE_TYPE_ALL is 32 ones, which some bindings extend to 64.
        let is_all = mask & CL_DEVICE_TYPE_ALL == CL_DEVICE_TYPE_ALL;
        ensure!(
            is_all || (mask != 0 && mask & !KNOWN == 0),
            CL_INVALID_DEVICE_TYPE,
            "`device_type` {mask:#x} is no combination of CL_DEVICE_TYPE_* bits"
        );
        let is_chosen =
            |index, device: &Device| mask & device.cl_type() != 0 || (index == 0 && mask & CL_DEVICE_TYPE_DEFAULT != 0);
        let chosen = self.devices.iter().enumerate().filter(|(index, device)| is_chosen(*index, device));
        let devices: Vec<_> = chosen.map(|(_, device)| device.clone()).collect();
        ensure!(!devices.is_empty(), CL_DEVICE_NOT_FOUND, "no device matches `device_type` {mask:#x}");
        Ok(devices)
    }
}
