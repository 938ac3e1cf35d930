//! Shared virtual memory, and giving kernels memory by address.

use amdocl_abi::kernel::{Argument, ArgumentKind};

use super::enqueue::Common;
use super::prelude::*;
use super::transfer::read_pattern;
use crate::platform::{Flags, Indirect, Shared, Sharing, Span, Transfer};

/// Far more than the specification asks for, and enough for a huge page.
const MAX_ALIGNMENT: cl_uint = 2 << 20;

pub unsafe extern "C" fn clSVMAlloc(
    context: cl_context,
    flags: cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> *mut c_void {
    created(context, std::ptr::null_mut(), || {
        let context = Context::from_handle(context)?;
        let access = flags & (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY);
        let sharing = match flags ^ access {
            0 => Sharing::Coarse,
            fine if fine & !CL_MEM_SVM_ATOMICS == CL_MEM_SVM_FINE_GRAIN_BUFFER => Sharing::Fine,
            _ => {
                return Err(error!(
                    CL_INVALID_VALUE,
                    "`flags` {flags:#x} has bits that SVM does not take, or atomics without fine grain"
                ));
            }
        };
        let has_fine = |device: &Arc<Device>| device.svm_capabilities() & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0;
        ensure!(
            matches!(sharing, Sharing::Coarse) || context.devices.iter().all(has_fine),
            CL_INVALID_VALUE,
            "`flags` asks for fine grain, which a device in `context` lacks"
        );
        let alignment = read_alignment(alignment, MAX_ALIGNMENT)?;
        Ok(Shared::allocate(&context, sharing, Flags::parse(access)?, size, alignment)? as _)
    })
}

pub fn read_alignment(alignment: cl_uint, limit: cl_uint) -> Result<usize> {
    let is_valid = alignment == 0 || (alignment.is_power_of_two() && alignment <= limit);
    ensure!(is_valid, CL_INVALID_VALUE, "`alignment` is {alignment}, not 0 or a power of two up to {limit}");
    Ok(alignment as usize)
}

pub unsafe extern "C" fn clSVMFree(context: cl_context, pointer: *mut c_void) {
    if !pointer.is_null() {
        status(context, || {
            Shared::starting_at(&*Context::from_handle(context)?, "svm_pointer", pointer as u64, false)
                .map(Shared::free)
        });
    }
}

pub unsafe extern "C" fn clEnqueueSVMFree(
    queue: cl_command_queue,
    count: cl_uint,
    pointers: *mut *mut c_void,
    free: Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>,
    user_data: *mut c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        let addresses = list("svm_pointers", pointers.cast::<u64>(), count)?;
        let Some(free) = free else { return queue.free_pointers(addresses, request) };
        let (owner, mut addresses, user_data) = (queue.clone(), addresses.to_vec(), UserData::new(user_data));
        queue.free_by(move || free(owner.handle(), count, addresses.as_mut_ptr().cast(), user_data.get()), request)
    })
}

pub unsafe extern "C" fn clEnqueueSVMMemcpy(
    queue: cl_command_queue,
    blocking: cl_bool,
    target: *mut c_void,
    source: *const c_void,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).blocking(blocking).enqueue(|queue, request| {
        let (from, to) = read_spans(queue, target, source, size)?;
        queue.copy_span(CL_COMMAND_SVM_MEMCPY, from, to, request)
    })
}

/// A copy's source and destination.
pub unsafe fn read_spans(
    queue: &Queue,
    target: *mut c_void,
    source: *const c_void,
    size: usize,
) -> Result<(Span, Span)> {
    Ok((Span::new(queue, "src_ptr", source as u64, size)?, Span::new(queue, "dst_ptr", target as u64, size)?))
}

pub unsafe extern "C" fn clEnqueueSVMMemFill(
    queue: cl_command_queue,
    pointer: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event)
        .enqueue(|queue, request| svm_fill(queue, pointer, pattern, pattern_size, size)?.enqueue(queue, request))
}

pub unsafe fn svm_fill<'a>(
    queue: &Queue,
    pointer: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
) -> Result<Transfer<'a>> {
    let span = Span::new(queue, "svm_ptr", pointer as u64, size)?;
    Transfer::fill_span(queue, CL_COMMAND_SVM_MEMFILL, &span, read_pattern(pattern, pattern_size)?)
}

pub unsafe extern "C" fn clEnqueueSVMMap(
    queue: cl_command_queue,
    blocking: cl_bool,
    flags: cl_map_flags,
    pointer: *mut c_void,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event)
        .blocking(blocking)
        .enqueue(|queue, request| queue.map_span(&Span::new(queue, "svm_ptr", pointer as u64, size)?, flags, request))
}

pub unsafe extern "C" fn clEnqueueSVMUnmap(
    queue: cl_command_queue,
    pointer: *mut c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        ensure!(!pointer.is_null(), CL_INVALID_VALUE, "`svm_ptr` is NULL");
        queue.unmap_pointer(pointer as u64, request)
    })
}

pub unsafe extern "C" fn clEnqueueSVMMigrateMem(
    queue: cl_command_queue,
    count: cl_uint,
    pointers: *mut *const c_void,
    sizes: *const usize,
    flags: cl_mem_migration_flags,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        let addresses = filled_list("svm_pointers", pointers.cast::<u64>(), count)?.iter().copied();
        let sizes = (0..).map(|index| if sizes.is_null() { 0 } else { sizes.add(index).read() });
        queue.migrate_pointers(CL_COMMAND_SVM_MIGRATE_MEM, addresses.zip(sizes), flags, request)
    })
}

pub unsafe extern "C" fn clSetKernelArgSVMPointer(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> cl_int {
    status(kernel, || set_pointer(&*Kernel::from_handle(kernel)?, index, pointer, true))
}

/// With `is_checked`, a launch is refused on a device that cannot use the pointer.
pub fn set_pointer(kernel: &Kernel, index: cl_uint, pointer: *const c_void, is_checked: bool) -> Result<()> {
    let Argument { kind, name, type_name, .. } = kernel.argument(index as usize)?;
    ensure!(
        matches!(kind, ArgumentKind::Global | ArgumentKind::Constant),
        CL_INVALID_ARG_VALUE,
        "`arg_index` {index} is `{type_name} {name}`, not a pointer to global or constant memory"
    );
    kernel.set_pointer(index as usize, pointer as u64, is_checked);
    Ok(())
}

pub unsafe extern "C" fn clSetKernelArgDevicePointerEXT(
    kernel: cl_kernel,
    index: cl_uint,
    address: cl_ulong,
) -> cl_int {
    status(kernel, || {
        let kernel = Kernel::from_handle(kernel)?;
        let Argument { kind, name, type_name, .. } = kernel.argument(index as usize)?;
        ensure!(
            *kind == ArgumentKind::Global,
            CL_INVALID_ARG_INDEX,
            "`arg_index` {index} is `{type_name} {name}`, not a pointer to global memory"
        );
        kernel.set_pointer(index as usize, address, false);
        Ok(())
    })
}

pub unsafe extern "C" fn clSetKernelExecInfo(
    kernel: cl_kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> cl_int {
    status(kernel, || set_exec_info(&*Kernel::from_handle(kernel)?, name, size, value))
}

pub unsafe fn set_exec_info(
    kernel: &Kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> Result<()> {
    ensure!(!value.is_null() || size == 0, CL_INVALID_VALUE, "`param_value` is NULL, but its size is {size}");
    let set_list = |kind| {
        let is_valid = size.is_multiple_of(size_of::<u64>()) && size <= isize::MAX as usize;
        ensure!(is_valid, CL_INVALID_VALUE, "`param_value_size` {size} is not that of a list of pointers");
        let read = |index| value.cast::<u64>().add(index).read_unaligned();
        kernel.set_indirect(kind, (0..size / size_of::<u64>()).map(read).collect());
        Ok(())
    };
    let read_bool = || {
        ensure!(size == size_of::<cl_bool>(), CL_INVALID_VALUE, "`param_value_size` {size} is not that of a `cl_bool`");
        Ok(value.cast::<cl_bool>().read_unaligned() != CL_FALSE)
    };
    match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS => set_list(Indirect::Svm),
        CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => set_list(Indirect::Usm),
        CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT => set_list(Indirect::DeviceAddresses),
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
            ensure!(
                !read_bool()? || kernel.program().context.devices.iter().any(|device| device.is_cpu()),
                CL_INVALID_OPERATION,
                "`param_value` is CL_TRUE, but no device in the context can use the system's memory"
            );
            Ok(())
        }
        // Unified shared memory has no copies and is always mapped, so a kernel needs no leave to use it.
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL
        | CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL
        | CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => read_bool().map(drop),
        _ => Err(error!(CL_INVALID_VALUE, "`param_name` {name:#x} is not supported")),
    }
}
