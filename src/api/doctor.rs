//! The entry point through which `amdocl doctor` examines GPUs. It is private to the two, and may change in any
//! release.

use std::ffi::c_int;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;

/// Writes the report to an open descriptor, and returns whether all is well.
pub unsafe extern "C" fn amdoclReportGpus(descriptor: c_int) -> bool {
    let report = || crate::device::gpu::report(&mut *ManuallyDrop::new(File::from_raw_fd(descriptor)));
    matches!(std::panic::catch_unwind(report), Ok(Ok(true)))
}
