//! Commands that run kernels.

use super::enqueue::Common;
use super::prelude::*;
use crate::platform::NdRange;
use crate::platform::require_room;

pub unsafe extern "C" fn clEnqueueNDRangeKernel(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    size: *const usize,
    group_size: *const usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        let kernel = Kernel::from_handle(kernel)?;
        kernel.launch(CL_COMMAND_NDRANGE_KERNEL, queue, read_range(dimensions, offset, size, group_size)?, request)
    })
}

pub unsafe extern "C" fn clEnqueueTask(
    queue: cl_command_queue,
    kernel: cl_kernel,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        let range = NdRange { dimensions: 1, offset: [0; 3], size: [1; 3], group_size: Some([1; 3]) };
        Kernel::from_handle(kernel)?.launch(CL_COMMAND_TASK, queue, range, request)
    })
}

pub unsafe extern "C" fn clGetKernelSuggestedLocalWorkSize(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    size: *const usize,
    suggestion: *mut usize,
) -> cl_int {
    status(queue, || {
        let (queue, kernel) = (Queue::from_handle(queue)?, Kernel::from_handle(kernel)?);
        let group_size = kernel.suggest_group_size(&queue, read_range(dimensions, offset, size, std::ptr::null())?)?;
        ensure!(!suggestion.is_null(), CL_INVALID_VALUE, "`suggested_local_work_size` is NULL");
        suggestion.copy_from_nonoverlapping(group_size.as_ptr(), dimensions as usize);
        Ok(())
    })
}

pub unsafe fn read_range(
    dimensions: cl_uint,
    offset: *const usize,
    size: *const usize,
    group_size: *const usize,
) -> Result<NdRange> {
    ensure!((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION, "`work_dim` is {dimensions}, not 1, 2 or 3");
    let read = |values, unused| read_sizes(dimensions, values, unused);
    let (offset, size) = (read(offset, 0).unwrap_or_default(), read(size, 1).unwrap_or_default());
    Ok(NdRange { dimensions, offset, size, group_size: read(group_size, 1) })
}

/// An optional array with a value for each dimension.
pub unsafe fn read_sizes(dimensions: cl_uint, values: *const usize, unused: usize) -> Option<[usize; 3]> {
    let value = |axis| if axis < dimensions as usize { *values.add(axis) } else { unused };
    (!values.is_null()).then(|| std::array::from_fn(value))
}

pub unsafe extern "C" fn clEnqueueNativeKernel(
    queue: cl_command_queue,
    function: Option<unsafe extern "C" fn(*mut c_void)>,
    arguments: *mut c_void,
    size: usize,
    buffer_count: cl_uint,
    buffers: *const cl_mem,
    locations: *mut *const c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        let function = function.ok_or_else(|| error!(CL_INVALID_VALUE, "`user_func` is NULL"))?;
        ensure!(
            arguments.is_null() == (size == 0),
            CL_INVALID_VALUE,
            "`args` is {arguments:p}, but `cb_args` is {size}"
        );
        let (buffers, locations) =
            (list("mem_list", buffers, buffer_count)?, list("args_mem_loc", locations, buffer_count)?);
        let offsets = locations.iter().map(|location| location.addr().wrapping_sub(arguments.addr()));
        require_room("`args`", size)?;
        let block = if size == 0 { Vec::new() } else { std::slice::from_raw_parts(arguments.cast(), size).to_vec() };
        let buffer = |(index, &handle): (usize, &cl_mem)| {
            (!handle.is_null())
                .then(|| Ok(Buffer::from_argument(Entry("mem_list", index), handle)?.clone()))
                .transpose()
        };
        let buffers = buffers.iter().enumerate().map(buffer).collect::<Result<Vec<_>>>()?;
        queue.call(function, block, offsets.zip(buffers).collect(), request)
    })
}
