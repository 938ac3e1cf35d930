//! How a loader finds the driver (`cl_khr_icd`), and how an application finds extension functions.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::pointers::text;
use super::prelude::*;
use super::{dispatch, platform};

/// The library's only symbols. The table does not point at them, since the loader exports two of the same names, and
/// the dynamic linker could bind our references to those.
mod exported {
    use super::*;

    #[unsafe(no_mangle)]
    unsafe extern "C" fn clIcdGetPlatformIDsKHR(
        capacity: cl_uint,
        platforms: *mut cl_platform_id,
        count: *mut cl_uint,
    ) -> cl_int {
        super::clIcdGetPlatformIDsKHR(capacity, platforms, count)
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
        super::clGetExtensionFunctionAddress(name)
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn clGetPlatformInfo(
        platform: cl_platform_id,
        name: cl_platform_info,
        capacity: usize,
        value: *mut c_void,
        size_ret: *mut usize,
    ) -> cl_int {
        platform::clGetPlatformInfo(platform, name, capacity, value, size_ret)
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn clIcdGetFunctionAddressForPlatformKHR(
        platform: cl_platform_id,
        name: *const c_char,
    ) -> *mut c_void {
        super::clIcdGetFunctionAddressForPlatformKHR(platform, name)
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn clIcdSetPlatformDispatchDataKHR(platform: cl_platform_id, data: *mut c_void) -> cl_int {
        super::clIcdSetPlatformDispatchDataKHR(platform, data)
    }
}

/// Nothing can reach an object before this call has given out the platform.
pub unsafe extern "C" fn clIcdGetPlatformIDsKHR(
    capacity: cl_uint,
    platforms: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    // Not a `Once`, which a fork by another thread would leave the child waiting on.
    static HAS_HOOK: AtomicBool = AtomicBool::new(false);
    if !HAS_HOOK.swap(true, Relaxed) {
        // The library has its own copy of the standard library, so a Rust host keeps its hook.
        std::panic::set_hook(Box::new(|panic| crate::log!("internal error: {panic}")));
    }
    Platform::get().set_dispatch((&raw const dispatch::TABLE).cast());
    platform::clGetPlatformIDs(capacity, platforms, count)
}

pub unsafe extern "C" fn clIcdGetFunctionAddressForPlatformKHR(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    let name = str::from_utf8(text(name)).ok().filter(|_| platform == Platform::get().handle());
    name.and_then(dispatch::find).unwrap_or_default()
}

pub unsafe extern "C" fn clIcdSetPlatformDispatchDataKHR(platform: cl_platform_id, data: *mut c_void) -> cl_int {
    status(platform, || Platform::from_handle(platform).map(|platform| platform.set_dispatch_data(data)))
}

pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    str::from_utf8(text(name)).ok().and_then(dispatch::find_extension).unwrap_or_default()
}

pub unsafe extern "C" fn clGetExtensionFunctionAddressForPlatform(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    Platform::from_handle(platform).map(|_| clGetExtensionFunctionAddress(name)).unwrap_or_default()
}
