//! The render node: its one query, and the few functions of libdrm that ROCr cannot do without.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::descriptor::{Descriptor, Node};
use super::status;
use crate::kfd::Errno;
use crate::{clock, options, topology};

/// The start of `drm_amdgpu_info`.
#[repr(C)]
struct InfoRequest {
    result: *mut u8,
    result_size: u32,
    query: u32,
}

/// Answers `AMDGPU_INFO_DEV_INFO`.
///
/// # Safety
/// `argument` is what `request` calls for.
pub unsafe fn ioctl(gpu: usize, request: u32, argument: *mut c_void) -> Result<(), Errno> {
    const AMDGPU_INFO: u8 = 0x45;
    const DEV_INFO: u32 = 0x16;
    if request as u8 != AMDGPU_INFO {
        return Err(Errno(libc::EINVAL));
    }
    // SAFETY: the caller's promise.
    let info = unsafe { argument.cast::<InfoRequest>().as_ref() }.ok_or(Errno(libc::EFAULT))?;
    if info.query != DEV_INFO || info.result.is_null() {
        return Err(Errno(libc::EINVAL));
    }
    let chip = &options::get().gpus[gpu];
    // Words of `drm_amdgpu_info_device`.
    let mut words = [0_u32; 112];
    words[0] = chip.device_id;
    words[4..9].copy_from_slice(&[chip.family, chip.engines, chip.arrays_per_engine(), clock::NOMINAL_KHZ, 2_400_000]);
    words[12] = chip.compute_units;
    words[34] = chip.apu.into();
    // SAFETY: the caller's buffer has `result_size` bytes.
    unsafe { info.result.copy_from(words.as_ptr().cast(), size_of_val(&words).min(info.result_size as usize)) };
    Ok(())
}

/// A simulated GPU's `amdgpu_device_handle` is the address of its entry, which holds its render descriptor.
static DEVICES: [AtomicI32; options::MAX_GPUS] = [const { AtomicI32::new(-1) }; _];

type Handle = *const AtomicI32;

fn simulated(handle: Handle) -> Option<usize> {
    DEVICES.iter().position(|device| std::ptr::eq(device, handle))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn drmOpenRender(minor: c_int) -> c_int {
    match topology::gpu_with_render_minor(minor as u32) {
        Some(gpu) => status(Node::Render(gpu).open()),
        // SAFETY: the type is that of libdrm's function.
        None => unsafe { next!(drmOpenRender: unsafe extern "C" fn(c_int) -> c_int)(minor) },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_initialize(
    descriptor: c_int,
    major: *mut u32,
    minor: *mut u32,
    handle: *mut Handle,
) -> c_int {
    // SAFETY: the caller passes three places to write to, as libdrm's function needs.
    unsafe {
        let Some(Descriptor::Render(file)) = Descriptor::identify(descriptor) else {
            type Real = unsafe extern "C" fn(c_int, *mut u32, *mut u32, *mut Handle) -> c_int;
            return next!(amdgpu_device_initialize: Real)(descriptor, major, minor, handle);
        };
        let device = &DEVICES[file.gpu];
        // As in libdrm, a device keeps a duplicate of the first descriptor that it was given.
        if device.load(Relaxed) < 0 {
            device.store(libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0), Relaxed);
        }
        (*major, *minor, *handle) = (3, 59, device);
    }
    0
}

/// Defines functions whose first argument is a device handle. The body answers for the simulated GPU `$gpu`.
macro_rules! device_functions {
    ($($name:ident($gpu:pat $(, $argument:ident: $Argument:ty)*) -> $Result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(handle: Handle $(, $argument: $Argument)*) -> $Result {
            type Real = unsafe extern "C" fn(Handle $(, $Argument)*) -> $Result;
            match simulated(handle) {
                Some($gpu) => $body,
                // SAFETY: the caller keeps the contract of libdrm's function.
                None => unsafe { next!($name: Real)(handle $(, $argument)*) },
            }
        }
    )*};
}

device_functions! {
    amdgpu_device_deinitialize(_) -> c_int { 0 }

    amdgpu_device_get_fd(gpu) -> c_int { DEVICES[gpu].load(Relaxed) }

    amdgpu_get_marketing_name(_) -> *const c_char { c"Simulated AMD GPU".as_ptr() }

    amdgpu_query_gpu_info(gpu, info: *mut [u32; 104]) -> c_int {
        let chip = &options::get().gpus[gpu];
        // Words of `amdgpu_gpu_info`.
        let mut words = [0; 104];
        (words[0], words[3], words[4]) = (chip.device_id, chip.family, chip.apu.into());
        (words[10], words[11], words[18]) = (chip.engines, chip.arrays_per_engine(), clock::NOMINAL_KHZ);
        // SAFETY: the caller passes a structure to fill.
        unsafe { info.write(words) };
        0
    }
}
