//! Memory that is shared by address or by descriptor.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is an OpenCL call that the test spells out")]

mod addresses;
mod external;
mod simulated;
mod svm;
mod usm;

use std::ptr::null_mut;

use amdocl_test_support as support;
use support::cl::*;
use support::*;

/// A step whose result shows every lost, repeated or reordered launch, directly and through a pointer in memory.
const KERNELS: &str = "
kernel void fold(global uint *a, uint k) { size_t i = get_global_id(0); a[i] = a[i] * 3 + k; }
kernel void fold_through(global ulong *p, uint k) { fold((global uint *)*p, k); }";

/// `properties` come without the final 0.
fn buffer_with(
    context: &Context,
    properties: &[u64],
    flags: cl_mem_flags,
    len: usize,
    host: *mut u32,
) -> Result<Buffer<u32>> {
    let list = [properties, &[0]].concat();
    let made = create(|code| unsafe {
        clCreateBufferWithProperties(context.raw(), list.as_ptr(), flags, 4 * len, host.cast(), code)
    });
    made.map(|handle| unsafe { Buffer::from_raw(handle, len) })
}

fn exec_info<T>(kernel: &Kernel, name: cl_uint, values: &[T]) -> Result<()> {
    check(unsafe { clSetKernelExecInfo(kernel.raw(), name, size_of_val(values), values.as_ptr().cast()) })
}

fn words<'a>(pointer: *mut u32, len: usize) -> &'a mut [u32] {
    unsafe { std::slice::from_raw_parts_mut(pointer, len) }
}

const NULL: *mut u32 = null_mut();
