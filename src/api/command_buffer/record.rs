//! The `clCommand*KHR` calls, which record commands. Each is checked by the same code as the `clEnqueue*` call that
//! does the same.

use super::mutable::{ASSERTS, FIELDS};

use crate::api::launch::read_range;
use crate::api::prelude::*;
use crate::api::{image_transfer, svm, transfer};
use crate::platform::{CommandBuffer, Transfer};

/// Checks the arguments that every command has.
unsafe fn open(
    buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    wait_count: cl_uint,
    waits: *const cl_sync_point_khr,
) -> Result<Arc<CommandBuffer>> {
    let buffer = CommandBuffer::from_handle(buffer)?;
    ensure!(
        queue.is_null(),
        CL_INVALID_COMMAND_QUEUE,
        "`command_queue` must be NULL, since a command buffer has one queue"
    );
    let waits = list("sync_point_wait_list", waits, wait_count);
    buffer.check_accepts(waits.map_err(|error| error.with_code(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR))?)?;
    Ok(buffer.clone())
}

/// Declares the entry points of commands that cannot be updated. Each names a function of the queue and its own
/// arguments, which checks them and gives a `Transfer`.
macro_rules! record {
    ($($name:ident($($argument:ident: $type:ty),*) => $check:path;)*) => {$(
        pub unsafe extern "C" fn $name(
            buffer: cl_command_buffer_khr,
            queue: cl_command_queue,
            list: *const cl_command_properties_khr,
            $($argument: $type,)*
            wait_count: cl_uint,
            waits: *const cl_sync_point_khr,
            point: *mut cl_sync_point_khr,
            handle: *mut cl_mutable_command_khr,
        ) -> cl_int {
            status(buffer, || {
                let buffer = open(buffer, queue, wait_count, waits)?;
                Properties::read("properties", list, &[], CL_INVALID_VALUE)?;
                ensure!(handle.is_null(), CL_INVALID_VALUE, "`mutable_handle` must be NULL, since only a launch can be updated");
                store(point, $check(&buffer.queue, $($argument),*)?.with_work(|work| buffer.record(work))?);
                Ok(())
            })
        }
    )*};
}

type Triple = *const usize;

record! {
    clCommandBarrierWithWaitListKHR() => barrier;
    clCommandCopyBufferKHR(from: cl_mem, to: cl_mem, from_offset: usize, to_offset: usize, size: usize)
        => transfer::copy_buffer;
    clCommandCopyBufferRectKHR(
        from: cl_mem, to: cl_mem, from_origin: Triple, to_origin: Triple, region: Triple,
        from_row_pitch: usize, from_slice_pitch: usize, to_row_pitch: usize, to_slice_pitch: usize
    ) => transfer::copy_buffer_rect;
    clCommandFillBufferKHR(to: cl_mem, pattern: *const c_void, pattern_size: usize, offset: usize, size: usize)
        => transfer::fill_buffer;
    clCommandCopyImageKHR(from: cl_mem, to: cl_mem, from_origin: Triple, to_origin: Triple, region: Triple)
        => image_transfer::copy_image;
    clCommandCopyImageToBufferKHR(from: cl_mem, to: cl_mem, origin: Triple, region: Triple, offset: usize)
        => image_transfer::copy_image_to_buffer;
    clCommandCopyBufferToImageKHR(from: cl_mem, to: cl_mem, offset: usize, origin: Triple, region: Triple)
        => image_transfer::copy_buffer_to_image;
    clCommandFillImageKHR(to: cl_mem, color: *const c_void, origin: Triple, region: Triple)
        => image_transfer::fill_image;
    clCommandSVMMemcpyKHR(to: *mut c_void, from: *const c_void, size: usize) => svm_copy;
    clCommandSVMMemFillKHR(to: *mut c_void, pattern: *const c_void, pattern_size: usize, size: usize) => svm::svm_fill;
}

fn barrier(_: &Queue) -> Result<Transfer<'static>> {
    Ok(Transfer::nothing(CL_COMMAND_BARRIER))
}

unsafe fn svm_copy(queue: &Queue, to: *mut c_void, from: *const c_void, size: usize) -> Result<Transfer<'static>> {
    let (from, to) = svm::read_spans(queue, to, from, size)?;
    Transfer::copy_span(queue, CL_COMMAND_SVM_MEMCPY, &from, &to)
}

pub unsafe extern "C" fn clCommandNDRangeKernelKHR(
    buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    list: *const cl_command_properties_khr,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    size: *const usize,
    group_size: *const usize,
    wait_count: cl_uint,
    waits: *const cl_sync_point_khr,
    point: *mut cl_sync_point_khr,
    handle: *mut cl_mutable_command_khr,
) -> cl_int {
    status(buffer, || {
        let buffer = open(buffer, queue, wait_count, waits)?;
        let known = [CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR, CL_MUTABLE_DISPATCH_ASSERTS_KHR];
        let list = Properties::read("properties", list, &known, CL_INVALID_VALUE)?;
        let fields = list.bits(CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR, FIELDS)?.unwrap_or(FIELDS);
        let asserts = list.bits(CL_MUTABLE_DISPATCH_ASSERTS_KHR, ASSERTS)?.unwrap_or(0) | buffer.asserts;
        ensure!(
            asserts == 0 || !group_size.is_null(),
            CL_INVALID_VALUE,
            "`local_work_size` must be given to assert that the number of work-groups will not grow"
        );
        let (kernel, range) = (Kernel::from_handle(kernel)?, read_range(dimensions, offset, size, group_size)?);
        if handle.is_null() {
            store(
                point,
                kernel.with_work(CL_COMMAND_NDRANGE_KERNEL, &buffer.queue, range, |work| buffer.record(work))?,
            );
        } else {
            let (recorded, dispatch) = buffer.record_mutable(&kernel, range, fields, list.words)?;
            store(point, recorded);
            store(handle, dispatch.handle());
        }
        Ok(())
    })
}
