//! A small safe layer over the system's ICD loader, pointed at the tree that `make` leaves in `target/dist`.
//!
//! Tests run on the CPU device, or on the first GPU when `TEST_DEVICE=gpu`. A call panics on an error code, unless its
//! name starts with `try_`. Every object gives its handle with `raw()`, for calls that have no wrapper.
//!
//! ```ignore
//! let session = Session::new();
//! let data = session.buffer(&[1u32, 2, 3]);
//! let kernel = session.build("kernel void k(global uint *a, uint n) { a[get_global_id(0)] *= n; }", "").kernel("k");
//! session.run(&kernel, &[&data, &5u32], &[3], None);
//! assert_eq!(session.read(&data), [5, 10, 15]);
//! ```

mod buffer;
mod command_buffer;
mod context;
mod counters;
mod findings;
mod handles;
mod images;
mod process;
mod producers;
mod program;
mod queue;
mod semaphore;
mod session;
mod workloads;

pub use buffer::{Buffer, Plain};
pub use cl_sys as cl;
pub use command_buffer::{Change, CommandBuffer, MUTABLE};
pub use context::platform;
pub use counters::{counter, growth};
pub use findings::{take_findings, with_all_checks};
pub use handles::{Context, Device, Event, Kernel, Program, Queue};
pub use images::{Format, Image, Sampler, Shape};
pub use process::{
    LOWEST_ISA, OTHER_FAMILIES, isolated, repeat_all_on_simulated_gpu, repeat_on_other_families, simulated, tree,
};
pub use producers::{assemble_spir, pipe, spir, spir_v};
pub use program::{Argument, Local};
pub use semaphore::Semaphore;
pub use session::Session;
pub use workloads::{FOLD, fold, fold_kernel, random};

use std::ffi::c_void;
use std::ptr::null_mut;

use cl::{CL_SUCCESS, cl_int};

/// A queue's hints and their values, which `cl-sys` lacks.
pub const PRIORITY: u64 = 0x1096;
pub const THROTTLE: u64 = 0x1097;
pub const HIGH: u64 = 1;
pub const MEDIUM: u64 = 2;
pub const LOW: u64 = 4;

/// A memory flag, which `cl-sys` lacks too.
pub const IMMUTABLE: u64 = 1 << 6;

// `cl-sys` ends at OpenCL 2.2.
unsafe extern "C" {
    pub fn clCreateBufferWithProperties(
        context: cl::cl_context,
        properties: *const u64,
        flags: cl::cl_mem_flags,
        size: usize,
        host_ptr: *mut c_void,
        errcode_ret: *mut cl_int,
    ) -> cl::cl_mem;
}

pub const NULL: *mut c_void = null_mut();

/// Calls an extension's function. Its signature is taken from the arguments, so each must have its exact type.
#[macro_export]
macro_rules! call {
    ($name:ident($($argument:expr),*)) => { $crate::call!($name($($argument),*) -> i32) };
    ($name:ident($($argument:expr),*) -> $result:ty) => {{
        let name = concat!(stringify!($name), "\0").as_ptr().cast();
        let address = unsafe { $crate::cl::clGetExtensionFunctionAddressForPlatform($crate::platform(), name) };
        let function: Option<extern "C" fn($($crate::call!(@infer $argument)),*) -> $result> =
            unsafe { std::mem::transmute(address) };
        function.expect(stringify!($name))($($argument),*)
    }};
    (@infer $argument:expr) => { _ };
}

/// The error is an OpenCL code.
pub type Result<T> = std::result::Result<T, cl_int>;

pub fn check(code: cl_int) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(code) }
}

/// Makes a call that returns an object and reports through `errcode_ret`.
pub fn create(call: impl FnOnce(&mut cl_int) -> *mut c_void) -> Result<*mut c_void> {
    let mut code = cl_int::MAX;
    let handle = call(&mut code);
    check(code).map(|()| handle)
}

/// Makes an info query twice, for its size and for its value. `call` gets the query's last three arguments.
pub fn query<T: Plain>(call: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> Result<Vec<T>> {
    let mut bytes = 0;
    check(call(0, null_mut(), &mut bytes))?;
    assert_eq!(bytes % size_of::<T>(), 0, "the answer is no whole number of values");
    let mut values = vec![T::zeroed(); bytes / size_of::<T>()];
    check(call(bytes, values.as_mut_ptr().cast(), null_mut()))?;
    Ok(values)
}

fn only<T: Copy>(values: Vec<T>) -> T {
    assert_eq!(values.len(), 1, "the answer has another type");
    values[0]
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(&[0]).expect("a string ends with a null")).into_owned()
}
