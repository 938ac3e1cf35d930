//! Creating and querying buffers.

use super::memory_properties::MemoryProperties;
use super::pointers::destructor;
use super::prelude::*;
use crate::platform::{Flags, Role};

pub unsafe extern "C" fn clCreateBuffer(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_mem {
    created(context, errcode_ret, || {
        Ok(Buffer::new(&*Context::from_handle(context)?, Role::Plain, Flags::parse(flags)?, size, host, Vec::new())?
            .into_handle())
    })
}

pub unsafe extern "C" fn clCreateBufferWithProperties(
    context: cl_context,
    list: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_mem {
    created(context, errcode_ret, || {
        let context = Context::from_handle(context)?;
        let properties = MemoryProperties::read(&context, list, true)?;
        Ok(properties.create(&context, Role::Plain, Flags::parse(flags)?, size, host)?.into_handle())
    })
}

pub unsafe extern "C" fn clCreateSubBuffer(
    buffer: cl_mem,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: *const c_void,
    errcode_ret: *mut cl_int,
) -> cl_mem {
    created(buffer, errcode_ret, || {
        let buffer = Operand::buffer("buffer", buffer)?;
        ensure!(
            kind == CL_BUFFER_CREATE_TYPE_REGION,
            CL_INVALID_VALUE,
            "`buffer_create_type` {kind:#x} is not CL_BUFFER_CREATE_TYPE_REGION"
        );
        ensure!(!region.is_null(), CL_INVALID_VALUE, "`buffer_create_info` is NULL");
        let cl_buffer_region { origin, size } = region.cast::<cl_buffer_region>().read_unaligned();
        Ok(Buffer::part(&buffer, Flags::parse(flags)?, origin, size)?.into_handle())
    })
}

pub unsafe extern "C" fn clRetainMemObject(memory: cl_mem) -> cl_int {
    status(memory, || retain::<Buffer>(memory))
}

pub unsafe extern "C" fn clReleaseMemObject(memory: cl_mem) -> cl_int {
    status(memory, || Buffer::release(memory))
}

pub unsafe extern "C" fn clSetMemObjectDestructorCallback(
    memory: cl_mem,
    notify: Option<unsafe extern "C" fn(cl_mem, *mut c_void)>,
    user_data: *mut c_void,
) -> cl_int {
    status(memory, || {
        Buffer::from_handle(memory)?.destructors.push(destructor(memory, notify, user_data)?);
        Ok(())
    })
}

pub unsafe extern "C" fn clGetMemObjectInfo(
    memory: cl_mem,
    name: cl_mem_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(memory, capacity, value, size_ret, |out| {
        let buffer = Buffer::from_handle(memory)?;
        match name {
            CL_MEM_TYPE => out.put::<cl_mem_object_type>(buffer.object_type()),
            CL_MEM_FLAGS => out.put::<cl_mem_flags>(buffer.flags.bits()),
            CL_MEM_SIZE => out.put::<usize>(buffer.size()),
            CL_MEM_HOST_PTR => out.put::<*mut c_void>(buffer.host_address()? as _),
            CL_MEM_MAP_COUNT => out.put::<cl_uint>(buffer.map_count() as cl_uint),
            CL_MEM_REFERENCE_COUNT => out.put::<cl_uint>(buffer.reference_count()),
            CL_MEM_CONTEXT => out.put::<cl_context>(buffer.context.handle()),
            CL_MEM_ASSOCIATED_MEMOBJECT => {
                out.put::<cl_mem>(buffer.parent.as_deref().map(Buffer::handle).unwrap_or_default())
            }
            CL_MEM_OFFSET => out.put::<usize>(buffer.offset()),
            CL_MEM_USES_SVM_POINTER => out.put_bool(buffer.uses_shared_pointer()),
            CL_MEM_DEVICE_ADDRESS_EXT => out.put_all::<cl_ulong>(&buffer.device_addresses()?),
            CL_MEM_PROPERTIES => out.put_all::<cl_mem_properties>(&buffer.properties),
            _ => unknown(name),
        }
    })
}
