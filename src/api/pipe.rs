//! Pipes.

use super::prelude::*;
use crate::platform::Pipe;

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
        let pipe = Operand::new("pipe", memory)?.pipe()?;
        match name {
            CL_PIPE_PACKET_SIZE => out.put::<cl_uint>(pipe.packet_bytes),
            CL_PIPE_MAX_PACKETS => out.put::<cl_uint>(pipe.max_packets),
            CL_PIPE_PROPERTIES => out.put_all::<cl_pipe_properties>(&[]),
            _ => unknown(name),
        }
    })
}
