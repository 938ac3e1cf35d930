//! The platform's entry points.

use super::pointers::store_all;
use super::prelude::*;
use crate::platform::features::{OPENCL, PLATFORM_EXTENSIONS, version};

pub const DRIVER_VERSION: &str = env!("CARGO_PKG_VERSION");

/// The answer to `CL_PLATFORM_VERSION` and `CL_DEVICE_VERSION`.
pub fn version_text() -> String {
    format!("OpenCL {}.{} amdocl {DRIVER_VERSION}", OPENCL.0, OPENCL.1)
}

pub unsafe extern "C" fn clGetPlatformIDs(
    capacity: cl_uint,
    platforms: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    status(std::ptr::null_mut(), || {
        check_listing("platforms", capacity, platforms, count)?;
        store_all(&[Platform::get().handle()], capacity, platforms, count);
        Ok(())
    })
}

pub unsafe extern "C" fn clGetDeviceIDs(
    platform: cl_platform_id,
    device_type: cl_device_type,
    capacity: cl_uint,
    devices: *mut cl_device_id,
    count: *mut cl_uint,
) -> cl_int {
    status(platform, || {
        let platform = Platform::from_handle(platform)?;
        check_listing("devices", capacity, devices, count)?;
        store(count, 0);
        let handles: Vec<_> = platform.devices_of_type(device_type)?.iter().map(|device| device.handle()).collect();
        store_all(&handles, capacity, devices, count);
        Ok(())
    })
}

fn check_listing(name: &str, capacity: cl_uint, out: *mut *mut c_void, count: *mut cl_uint) -> Result<()> {
    ensure!(out.is_null() || capacity > 0, CL_INVALID_VALUE, "`{name}` is given, but `num_entries` is 0");
    ensure!(!out.is_null() || !count.is_null(), CL_INVALID_VALUE, "`{name}` and `num_{name}` are both NULL");
    Ok(())
}

pub unsafe extern "C" fn clGetPlatformInfo(
    platform: cl_platform_id,
    name: cl_platform_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(platform, capacity, value, size_ret, |out| {
        Platform::from_handle(platform)?;
        match name {
            CL_PLATFORM_PROFILE => out.put_text("FULL_PROFILE"),
            CL_PLATFORM_VERSION => out.put_text(version_text()),
            CL_PLATFORM_NUMERIC_VERSION => out.put::<cl_version>(version(OPENCL.0, OPENCL.1, 0)),
            CL_PLATFORM_NAME => out.put_text("amdocl"),
            // Clients that find "AMD" here expect the version numbers of AMD's own driver.
            CL_PLATFORM_VENDOR => out.put_text("The amdocl project"),
            CL_PLATFORM_EXTENSIONS => out.put_names(PLATFORM_EXTENSIONS.iter().copied()),
            CL_PLATFORM_EXTENSIONS_WITH_VERSION => out.put_versioned(PLATFORM_EXTENSIONS.iter().copied()),
            CL_PLATFORM_HOST_TIMER_RESOLUTION => out.put::<cl_ulong>(1),
            CL_PLATFORM_SEMAPHORE_TYPES_KHR => out.put_all::<cl_semaphore_type_khr>(super::semaphore::TYPES),
            CL_PLATFORM_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR => out.put_all(&super::external::HANDLE_TYPES),
            CL_PLATFORM_ICD_SUFFIX_KHR => out.put_text("AMDOCL"),
            _ => unknown(name),
        }
    })
}

/// A hint that needs no action: an idle compiler process ends by itself.
pub unsafe extern "C" fn clUnloadPlatformCompiler(platform: cl_platform_id) -> cl_int {
    status(platform, || Platform::from_handle(platform).map(drop))
}
