//! Creating kernels, setting their arguments, and querying them.

use amdocl_abi::kernel::{Argument, ArgumentKind, ImageAccess};

use super::pointers::{store_all, text};
use super::prelude::*;
use crate::platform::image::{Image, Sampler};
use crate::platform::{DeviceQueue, Loaded};

pub unsafe extern "C" fn clCreateKernel(
    program: cl_program,
    name: *const c_char,
    errcode_ret: *mut cl_int,
) -> cl_kernel {
    created(program, errcode_ret, || {
        let program = Program::from_handle(program)?;
        ensure!(!name.is_null(), CL_INVALID_VALUE, "`kernel_name` is NULL");
        Ok(Kernel::new(&program, &String::from_utf8_lossy(text(name)))?.into_handle())
    })
}

pub unsafe extern "C" fn clCreateKernelsInProgram(
    program: cl_program,
    capacity: cl_uint,
    kernels: *mut cl_kernel,
    count: *mut cl_uint,
) -> cl_int {
    status(program, || {
        let program = Program::from_handle(program)?;
        let names = program.runnable_kernel_names()?;
        if kernels.is_null() {
            store(count, names.len() as cl_uint);
            return Ok(());
        }
        ensure!(
            names.len() <= capacity as usize,
            CL_INVALID_VALUE,
            "`num_kernels` is {capacity}, but `program` has {}",
            names.len()
        );
        let made = names.iter().map(|name| Kernel::new(&program, name)).collect::<Result<Vec<_>>>()?;
        store_all(&made.into_iter().map(Kernel::into_handle).collect::<Vec<_>>(), capacity, kernels, count);
        Ok(())
    })
}

pub unsafe extern "C" fn clCloneKernel(kernel: cl_kernel, errcode_ret: *mut cl_int) -> cl_kernel {
    created(kernel, errcode_ret, || Ok(Kernel::from_argument("source_kernel", kernel)?.duplicate().into_handle()))
}

pub unsafe extern "C" fn clRetainKernel(kernel: cl_kernel) -> cl_int {
    status(kernel, || retain::<Kernel>(kernel))
}

pub unsafe extern "C" fn clReleaseKernel(kernel: cl_kernel) -> cl_int {
    status(kernel, || Kernel::release(kernel))
}

pub unsafe extern "C" fn clSetKernelArg(
    kernel: cl_kernel,
    index: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    status(kernel, || set_argument(&*Kernel::from_handle(kernel)?, index, size, value))
}

#[inline]
pub unsafe fn set_argument(kernel: &Kernel, index: cl_uint, size: usize, value: *const c_void) -> Result<()> {
    let index = index as usize;
    let Argument { kind, name, type_name, size: value_size, qualifiers, .. } = kernel.argument(index)?;
    let check_size = |needed: usize| {
        ensure!(size == needed, CL_INVALID_ARG_SIZE, "`arg_size` is {size}, but `{type_name} {name}` takes {needed}");
        Ok(())
    };
    // A null `arg_value` is as good as a null handle.
    let read_handle = || {
        check_size(size_of::<cl_mem>())?;
        Result::Ok(if value.is_null() { std::ptr::null_mut() } else { value.cast::<*mut c_void>().read_unaligned() })
    };
    const HANDLE: &str = "*arg_value";
    match kind {
        ArgumentKind::Value => {
            check_size(*value_size as usize)?;
            ensure!(!value.is_null(), CL_INVALID_ARG_VALUE, "`arg_value` is NULL, but `{name}` is passed by value");
            kernel.set_value(index, std::slice::from_raw_parts(value.cast(), size));
        }
        ArgumentKind::Global | ArgumentKind::Constant => {
            let handle = read_handle()?;
            let buffer = (!handle.is_null()).then(|| Operand::buffer(HANDLE, handle)).transpose()?;
            let may_write = *kind == ArgumentKind::Global && !qualifiers.is_const;
            ensure!(
                !may_write || buffer.as_ref().is_none_or(|buffer| buffer.flags.is_mutable()),
                CL_INVALID_ARG_VALUE,
                "`{HANDLE}` is immutable, but `{name}` does not point to const"
            );
            kernel.set_buffer(index, buffer.as_ref())?;
        }
        ArgumentKind::Image(access) => {
            let image = Operand::new(HANDLE, read_handle()?)?;
            Image::check_argument(&image, name, *access)?;
            kernel.set_buffer(index, Some(&image))?;
        }
        ArgumentKind::Pipe { .. } => {
            let pipe = Operand::new(HANDLE, read_handle()?)?;
            pipe.pipe()?;
            kernel.set_buffer(index, Some(&pipe))?;
        }
        ArgumentKind::Sampler => {
            let sampler = Sampler::from_argument(HANDLE, read_handle()?)?;
            kernel.program().context.check_owns(HANDLE, &**sampler)?;
            // SPIR has only the low half.
            kernel.set_value(index, &sampler.bits().to_le_bytes()[..*value_size as usize]);
        }
        ArgumentKind::Queue => {
            let queue = DeviceQueue::from_argument(HANDLE, read_handle()?)
                .map_err(|error| error.with_code(CL_INVALID_DEVICE_QUEUE))?;
            kernel.program().context.check_owns(HANDLE, &**queue)?;
            kernel.set_value(index, &queue.value.0.to_le_bytes());
        }
        ArgumentKind::Local => {
            ensure!(value.is_null(), CL_INVALID_ARG_VALUE, "`arg_value` must be NULL, since `{name}` is local");
            kernel.set_local(index, size);
        }
    }
    Ok(())
}

pub unsafe extern "C" fn clGetKernelInfo(
    kernel: cl_kernel,
    name: cl_kernel_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(kernel, capacity, value, size_ret, |out| {
        let kernel = Kernel::from_handle(kernel)?;
        match name {
            CL_KERNEL_FUNCTION_NAME => out.put_text(&kernel.signature().name),
            CL_KERNEL_NUM_ARGS => out.put::<cl_uint>(kernel.signature().arguments.len() as cl_uint),
            CL_KERNEL_REFERENCE_COUNT => out.put::<cl_uint>(kernel.reference_count()),
            CL_KERNEL_CONTEXT => out.put::<cl_context>(kernel.program().context.handle()),
            CL_KERNEL_PROGRAM => out.put::<cl_program>(kernel.program().handle()),
            CL_KERNEL_ATTRIBUTES => out.put_text(&kernel.signature().attributes),
            _ => unknown(name),
        }
    })
}

/// Answers even without `-cl-kernel-arg-info`. The specification wants an error then, but the answer helps users and
/// harms nobody.
pub unsafe extern "C" fn clGetKernelArgInfo(
    kernel: cl_kernel,
    index: cl_uint,
    name: cl_kernel_arg_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(kernel, capacity, value, size_ret, |out| {
        let kernel = Kernel::from_handle(kernel)?;
        let argument = kernel.argument(index as usize)?;
        let bit = |is_set: bool, bit: cl_kernel_arg_type_qualifier| if is_set { bit.into() } else { 0 };
        match name {
            CL_KERNEL_ARG_ADDRESS_QUALIFIER => out.put::<cl_kernel_arg_address_qualifier>(match argument.kind {
                ArgumentKind::Value | ArgumentKind::Sampler | ArgumentKind::Queue => CL_KERNEL_ARG_ADDRESS_PRIVATE,
                ArgumentKind::Global | ArgumentKind::Image(_) | ArgumentKind::Pipe { .. } => {
                    CL_KERNEL_ARG_ADDRESS_GLOBAL
                }
                ArgumentKind::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
                ArgumentKind::Local => CL_KERNEL_ARG_ADDRESS_LOCAL,
            }),
            CL_KERNEL_ARG_ACCESS_QUALIFIER => out.put::<cl_kernel_arg_access_qualifier>(match argument.kind {
                ArgumentKind::Image(ImageAccess::ReadOnly) => CL_KERNEL_ARG_ACCESS_READ_ONLY,
                ArgumentKind::Image(ImageAccess::WriteOnly) => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
                ArgumentKind::Image(ImageAccess::ReadWrite) => CL_KERNEL_ARG_ACCESS_READ_WRITE,
                ArgumentKind::Pipe { writes: true } => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
                ArgumentKind::Pipe { writes: false } => CL_KERNEL_ARG_ACCESS_READ_ONLY,
                _ => CL_KERNEL_ARG_ACCESS_NONE,
            }),
            CL_KERNEL_ARG_TYPE_NAME => out.put_text(&argument.type_name),
            // `opencl-sys` gives this type half of its width.
            CL_KERNEL_ARG_TYPE_QUALIFIER => out.put::<cl_bitfield>(
                bit(argument.qualifiers.is_const, CL_KERNEL_ARG_TYPE_CONST)
                    | bit(argument.qualifiers.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT)
                    | bit(argument.qualifiers.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE)
                    | bit(matches!(argument.kind, ArgumentKind::Pipe { .. }), CL_KERNEL_ARG_TYPE_PIPE),
            ),
            CL_KERNEL_ARG_NAME => out.put_text(&argument.name),
            _ => unknown(name),
        }
    })
}

pub unsafe extern "C" fn clGetKernelWorkGroupInfo(
    kernel: cl_kernel,
    device: cl_device_id,
    name: cl_kernel_work_group_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(kernel, capacity, value, size_ret, |out| {
        let kernel = Kernel::from_handle(kernel)?;
        let loaded = loaded_on(&kernel, device)?;
        match name {
            CL_KERNEL_WORK_GROUP_SIZE => out.put::<usize>(loaded.max_group_size),
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE => out
                .put::<[usize; 3]>(loaded.signature.required_group_size.unwrap_or_default().map(|size| size as usize)),
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
                // Even a kernel that is not widened pays for each group.
                out.put::<usize>(loaded.width.max(loaded.sub_group_size()).min(loaded.max_group_size).max(1))
            }
            CL_KERNEL_LOCAL_MEM_SIZE => out.put::<cl_ulong>(kernel.local_bytes(loaded)),
            CL_KERNEL_PRIVATE_MEM_SIZE => out.put::<cl_ulong>(loaded.private_bytes),
            CL_KERNEL_SPILL_MEM_SIZE_INTEL => out.put::<cl_ulong>(loaded.spill_bytes),
            _ => unknown(name),
        }
    })
}

/// The kernel as it is on `device`, which may be null.
pub unsafe fn loaded_on(kernel: &Kernel, device: cl_device_id) -> Result<&Loaded> {
    let device = (!device.is_null()).then(|| Device::from_handle(device)).transpose()?;
    kernel.loaded_on(device.as_deref().map(Arc::as_ref))
}
