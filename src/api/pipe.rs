//! Pipes.

use super::prelude::*;
use crate::platform::{Pipe, Role};

pub unsafe extern "C" fn clCreatePipe(
    context: cl_context,
    flags: cl_mem_flags,
    packet_bytes: cl_uint,
    max_packets: cl_uint,
    properties: *const cl_pipe_properties,
    errcode_ret: *mut cl_int,
) -> cl_mem {
    created(context, errcode_ret, || {
        let context = Context::from_handle(context)?;
        ensure!(properties.is_null(), CL_INVALID_VALUE, "`properties` must be NULL");
        Ok(Pipe { packet_bytes, max_packets }.create(&context, flags)?.into_handle())
    })
}

pub unsafe extern "C" fn clGetPipeInfo(
    memory: cl_mem,
    name: cl_pipe_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(memory, capacity, value, size_ret, |out| {
        let pipe = pipe_of(&*Buffer::from_handle(memory)?)?;
        match name {
            CL_PIPE_PACKET_SIZE => out.put::<cl_uint>(pipe.packet_bytes),
            CL_PIPE_MAX_PACKETS => out.put::<cl_uint>(pipe.max_packets),
            CL_PIPE_PROPERTIES => out.put_all::<cl_pipe_properties>(&[]),
            _ => unknown(name),
        }
    })
}

/// Sets a pipe argument to the handle that `value` points to.
pub unsafe fn set_argument(kernel: &Kernel, index: usize, value: *const c_void) -> Result<()> {
    ensure!(!value.is_null(), CL_INVALID_MEM_OBJECT, "`arg_value` is NULL, but the argument is a pipe");
    let memory = Buffer::from_handle(value.cast::<cl_mem>().read_unaligned())?;
    pipe_of(&memory)?;
    kernel.set_buffer(index, Some(&memory))
}

fn pipe_of(memory: &Buffer) -> Result<Pipe> {
    match memory.role {
        Role::Pipe(pipe) => Ok(pipe),
        _ => Err(error!(CL_INVALID_MEM_OBJECT, "the memory object is not a pipe")),
    }
}
