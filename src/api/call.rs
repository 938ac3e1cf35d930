//! The wrapper around every entry point's body. It turns an error into its OpenCL code and reports its message, and it
//! catches panics, which must not unwind into the application.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::prelude::*;
use crate::platform::image::Sampler;
use crate::platform::{CommandBuffer, DeviceQueue, Error, MutableDispatch, Semaphore};

/// For a call that returns its code. An error is reported to the context of `subject`, if that has one.
pub unsafe fn status<F: FnOnce() -> Result<()>>(subject: *mut c_void, body: F) -> cl_int {
    as_call::<F, _>(subject, body).err().unwrap_or(CL_SUCCESS)
}

/// For a call that returns a pointer, and its code through `errcode_ret`.
pub unsafe fn created<F>(subject: *mut c_void, errcode_ret: *mut cl_int, body: F) -> *mut c_void
where
    F: FnOnce() -> Result<*mut c_void>,
{
    let outcome = as_call::<F, _>(subject, || require_memory().and_then(|()| body()));
    store(errcode_ret, outcome.err().unwrap_or(CL_SUCCESS));
    outcome.unwrap_or_default()
}

/// For a call that leaves more in memory than it found.
#[inline]
pub fn require_memory() -> Result<()> {
    if crate::reserve::is_whole() { Ok(()) } else { Err(crate::device::Error::OutOfHostMemory.into()) }
}

pub unsafe fn retain<T: Object>(handle: *mut c_void) -> Result<()> {
    T::from_handle(handle).map(|object| object.retain())
}

/// Runs `body` for the entry point in which the closure `F` is written.
#[inline(always)]
pub unsafe fn as_call<F, T>(subject: *mut c_void, body: impl FnOnce() -> Result<T>) -> std::result::Result<T, cl_int> {
    guarded(body).map_err(|error| report(std::any::type_name::<F>(), subject, &error))
}

#[inline(always)]
pub fn guarded<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| {
        Err(error!(CL_OUT_OF_HOST_MEMORY, "an internal error in the driver; AMDOCL_LOG=1 shows where"))
    })
}

/// A closure's type is named after the function that it is written in, which saves every entry point from naming itself.
pub fn explain(closure: &str, error: &Error) -> String {
    let call = closure.split("::").find(|part| part.starts_with("cl")).unwrap_or("OpenCL");
    format!("{call}: {error} (error {})", error.code())
}

#[cold]
unsafe fn report(closure: &str, subject: *mut c_void, error: &Error) -> cl_int {
    let sentence = explain(closure, error);
    let reporters = [
        report_to::<Context>,
        report_to::<Queue>,
        report_to::<DeviceQueue>,
        report_to::<Buffer>,
        report_to::<Program>,
        report_to::<Kernel>,
        report_to::<Event>,
        report_to::<CommandBuffer>,
        report_to::<MutableDispatch>,
        report_to::<Semaphore>,
        report_to::<Sampler>,
    ];
    if !reporters.iter().any(|report_to| report_to(subject, &sentence).is_some()) {
        crate::log!("{sentence}");
    }
    error.code()
}

unsafe fn report_to<T: Object>(subject: *mut c_void, sentence: &str) -> Option<()> {
    T::try_from_handle(subject)?.context().map(|context| context.report(sentence.to_owned()))
}
