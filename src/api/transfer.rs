//! Commands on buffers.

use super::enqueue::Common;
use super::prelude::*;
use crate::platform::{HostPointer, Rect, Transfer};

pub unsafe extern "C" fn clEnqueueReadBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: *mut c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).blocking(blocking).enqueue(|queue, request| {
        let (buffer, rect) = (Operand::buffer("buffer", buffer)?, Rect::linear("offset", offset, size)?);
        let host = HostPointer::new(host, &Rect::linear("ptr", 0, size)?)?;
        Transfer::read(queue, CL_COMMAND_READ_BUFFER, &buffer, &rect, host)?.enqueue(queue, request)
    })
}

pub unsafe extern "C" fn clEnqueueReadBufferRect(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    buffer_origin: *const usize,
    host_origin: *const usize,
    region: *const usize,
    buffer_row_pitch: usize,
    buffer_slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: *mut c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).blocking(blocking).enqueue(|queue, request| {
        let buffer = Operand::buffer("buffer", buffer)?;
        let rect = read_rect("buffer_origin", buffer_origin, region, buffer_row_pitch, buffer_slice_pitch)?;
        let host =
            HostPointer::new(host, &read_rect("host_origin", host_origin, region, host_row_pitch, host_slice_pitch)?)?;
        Transfer::read(queue, CL_COMMAND_READ_BUFFER_RECT, &buffer, &rect, host)?.enqueue(queue, request)
    })
}

pub unsafe extern "C" fn clEnqueueWriteBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: *const c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).blocking(blocking).enqueue(|queue, request| {
        let (buffer, rect) = (Operand::buffer("buffer", buffer)?, Rect::linear("offset", offset, size)?);
        let host = HostPointer::new(host, &Rect::linear("ptr", 0, size)?)?;
        Transfer::write(queue, CL_COMMAND_WRITE_BUFFER, &buffer, &rect, host)?.enqueue(queue, request)
    })
}

pub unsafe extern "C" fn clEnqueueWriteBufferRect(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    buffer_origin: *const usize,
    host_origin: *const usize,
    region: *const usize,
    buffer_row_pitch: usize,
    buffer_slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: *const c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).blocking(blocking).enqueue(|queue, request| {
        let buffer = Operand::buffer("buffer", buffer)?;
        let rect = read_rect("buffer_origin", buffer_origin, region, buffer_row_pitch, buffer_slice_pitch)?;
        let host =
            HostPointer::new(host, &read_rect("host_origin", host_origin, region, host_row_pitch, host_slice_pitch)?)?;
        Transfer::write(queue, CL_COMMAND_WRITE_BUFFER_RECT, &buffer, &rect, host)?.enqueue(queue, request)
    })
}

pub unsafe extern "C" fn clEnqueueCopyBuffer(
    queue: cl_command_queue,
    source: cl_mem,
    target: cl_mem,
    source_offset: usize,
    target_offset: usize,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        copy_buffer(queue, source, target, source_offset, target_offset, size)?.enqueue(queue, request)
    })
}

pub unsafe fn copy_buffer(
    queue: &Queue,
    source: cl_mem,
    target: cl_mem,
    source_offset: usize,
    target_offset: usize,
    size: usize,
) -> Result<Transfer<'static>> {
    let (source, target) = (Operand::buffer("src_buffer", source)?, Operand::buffer("dst_buffer", target)?);
    let (from, to) =
        (Rect::linear("src_offset", source_offset, size)?, Rect::linear("dst_offset", target_offset, size)?);
    Transfer::copy(queue, CL_COMMAND_COPY_BUFFER, (&source, &from), (&target, &to))
}

pub unsafe extern "C" fn clEnqueueCopyBufferRect(
    queue: cl_command_queue,
    source: cl_mem,
    target: cl_mem,
    source_origin: *const usize,
    target_origin: *const usize,
    region: *const usize,
    source_row_pitch: usize,
    source_slice_pitch: usize,
    target_row_pitch: usize,
    target_slice_pitch: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        copy_buffer_rect(
            queue,
            source,
            target,
            source_origin,
            target_origin,
            region,
            source_row_pitch,
            source_slice_pitch,
            target_row_pitch,
            target_slice_pitch,
        )?
        .enqueue(queue, request)
    })
}

pub unsafe fn copy_buffer_rect(
    queue: &Queue,
    source: cl_mem,
    target: cl_mem,
    source_origin: *const usize,
    target_origin: *const usize,
    region: *const usize,
    source_row_pitch: usize,
    source_slice_pitch: usize,
    target_row_pitch: usize,
    target_slice_pitch: usize,
) -> Result<Transfer<'static>> {
    let (source, target) = (Operand::buffer("src_buffer", source)?, Operand::buffer("dst_buffer", target)?);
    let from = read_rect("src_origin", source_origin, region, source_row_pitch, source_slice_pitch)?;
    let to = read_rect("dst_origin", target_origin, region, target_row_pitch, target_slice_pitch)?;
    Transfer::copy(queue, CL_COMMAND_COPY_BUFFER_RECT, (&source, &from), (&target, &to))
}

unsafe fn read_rect(
    name: &'static str,
    origin: *const usize,
    region: *const usize,
    row_pitch: usize,
    slice_pitch: usize,
) -> Result<Rect> {
    check_region(name, origin, region)?;
    Rect::new(name, *origin.cast(), *region.cast(), row_pitch, slice_pitch)
}

/// `name` is what the specification calls the argument `origin`, for the error.
pub fn check_region(name: &str, origin: *const usize, region: *const usize) -> Result<()> {
    ensure!(!origin.is_null(), CL_INVALID_VALUE, "`{name}` is NULL");
    ensure!(!region.is_null(), CL_INVALID_VALUE, "`region` is NULL");
    Ok(())
}

pub unsafe extern "C" fn clEnqueueFillBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    pattern: *const c_void,
    pattern_size: usize,
    offset: usize,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        fill_buffer(queue, buffer, pattern, pattern_size, offset, size)?.enqueue(queue, request)
    })
}

pub unsafe fn fill_buffer<'a>(
    queue: &Queue,
    buffer: cl_mem,
    pattern: *const c_void,
    pattern_size: usize,
    offset: usize,
    size: usize,
) -> Result<Transfer<'a>> {
    let buffer = Operand::buffer("buffer", buffer)?;
    Transfer::fill(queue, &buffer, &Rect::linear("offset", offset, size)?, read_pattern(pattern, pattern_size)?)
}

pub unsafe fn read_pattern<'a>(pattern: *const c_void, size: usize) -> Result<&'a [u8]> {
    ensure!(!pattern.is_null(), CL_INVALID_VALUE, "`pattern` is NULL");
    ensure!(
        size.is_power_of_two() && size <= 128,
        CL_INVALID_VALUE,
        "`pattern_size` is {size}, not a power of two up to 128"
    );
    Ok(std::slice::from_raw_parts(pattern.cast(), size))
}

pub unsafe extern "C" fn clEnqueueMapBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
    errcode_ret: *mut cl_int,
) -> *mut c_void {
    let mut mapped = std::ptr::null_mut();
    let code = Common::new(queue, wait_count, waits, event).blocking(blocking).enqueue(|queue, request| {
        let (buffer, rect) = (Operand::buffer("buffer", buffer)?, Rect::linear("offset", offset, size)?);
        let event;
        (mapped, event) = queue.map(CL_COMMAND_MAP_BUFFER, &buffer, &rect, flags, request)?;
        Ok(event)
    });
    store(errcode_ret, code);
    mapped
}

pub unsafe extern "C" fn clEnqueueUnmapMemObject(
    queue: cl_command_queue,
    memory: cl_mem,
    mapped: *mut c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event)
        .enqueue(|queue, request| queue.unmap(&Operand::new("memobj", memory)?, mapped, request))
}

pub unsafe extern "C" fn clEnqueueMigrateMemObjects(
    queue: cl_command_queue,
    count: cl_uint,
    memories: *const cl_mem,
    flags: cl_mem_migration_flags,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event)
        .enqueue(|queue, request| queue.migrate(some_objects("mem_objects", memories, count)?, flags, request))
}
