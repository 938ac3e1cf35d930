//! Commands on images. Each turns its pixels into a box of bytes, and is then a command on a buffer.

use super::enqueue::Common;
use super::prelude::*;
use super::transfer::check_region;

use crate::platform::{HostPointer, Rect, Transfer};

/// The bytes of a region, and its mipmap level. `name` is the origin's.
unsafe fn read_region(
    memory: &Operand,
    name: &'static str,
    origin: *const usize,
    region: *const usize,
) -> Result<(Rect, usize)> {
    let image = memory.image()?;
    check_region(name, origin, region)?;
    let mut numbers = [*origin, *origin.add(1), *origin.add(2), 0];
    let mut level = 0;
    if image.layout.levels().len() > 1 {
        // Only an origin with three coordinates and a level has a fourth number.
        let place = image.layout.coordinate_count();
        (level, numbers[place]) = (*origin.add(place), 0);
    }
    Ok((image.layout.locate(name, level, [numbers[0], numbers[1], numbers[2]], *region.cast())?, level))
}

pub unsafe extern "C" fn clEnqueueReadImage(
    queue: cl_command_queue,
    memory: cl_mem,
    blocking: cl_bool,
    origin: *const usize,
    region: *const usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: *mut c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).blocking(blocking).enqueue(|queue, request| {
        let memory = Operand::new("image", memory)?;
        let (rect, _) = read_region(&memory, "origin", origin, region)?;
        let host = HostPointer::new(host, &memory.image()?.layout.on_host(&rect, "", row_pitch, slice_pitch)?)?;
        Transfer::read(queue, CL_COMMAND_READ_IMAGE, &memory, &rect, host)?.enqueue(queue, request)
    })
}

pub unsafe extern "C" fn clEnqueueWriteImage(
    queue: cl_command_queue,
    memory: cl_mem,
    blocking: cl_bool,
    origin: *const usize,
    region: *const usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: *const c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).blocking(blocking).enqueue(|queue, request| {
        let memory = Operand::new("image", memory)?;
        let (rect, _) = read_region(&memory, "origin", origin, region)?;
        let host = HostPointer::new(host, &memory.image()?.layout.on_host(&rect, "input_", row_pitch, slice_pitch)?)?;
        Transfer::write(queue, CL_COMMAND_WRITE_IMAGE, &memory, &rect, host)?.enqueue(queue, request)
    })
}

pub unsafe extern "C" fn clEnqueueCopyImage(
    queue: cl_command_queue,
    source: cl_mem,
    target: cl_mem,
    source_origin: *const usize,
    target_origin: *const usize,
    region: *const usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        copy_image(queue, source, target, source_origin, target_origin, region)?.enqueue(queue, request)
    })
}

pub unsafe fn copy_image(
    queue: &Queue,
    source: cl_mem,
    target: cl_mem,
    source_origin: *const usize,
    target_origin: *const usize,
    region: *const usize,
) -> Result<Transfer<'static>> {
    let (source, target) = (Operand::new("src_image", source)?, Operand::new("dst_image", target)?);
    let (from, to) = (source.image()?.format, target.image()?.format);
    ensure!(from == to, CL_IMAGE_FORMAT_MISMATCH, "`src_image` has {from}, but `dst_image` has {to}");
    let (from, _) = read_region(&source, "src_origin", source_origin, region)?;
    let (to, _) = read_region(&target, "dst_origin", target_origin, region)?;
    Transfer::copy(queue, CL_COMMAND_COPY_IMAGE, (&source, &from), (&target, &to))
}

pub unsafe extern "C" fn clEnqueueCopyImageToBuffer(
    queue: cl_command_queue,
    source: cl_mem,
    target: cl_mem,
    origin: *const usize,
    region: *const usize,
    offset: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        copy_image_to_buffer(queue, source, target, origin, region, offset)?.enqueue(queue, request)
    })
}

pub unsafe fn copy_image_to_buffer(
    queue: &Queue,
    source: cl_mem,
    target: cl_mem,
    origin: *const usize,
    region: *const usize,
    offset: usize,
) -> Result<Transfer<'static>> {
    let (source, target) = (Operand::new("src_image", source)?, Operand::buffer("dst_buffer", target)?);
    check_is_not_on(&source, &target)?;
    let (from, _) = read_region(&source, "src_origin", origin, region)?;
    let to = from.packed("dst_offset", offset)?;
    Transfer::copy(queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, (&source, &from), (&target, &to))
}

pub unsafe extern "C" fn clEnqueueCopyBufferToImage(
    queue: cl_command_queue,
    source: cl_mem,
    target: cl_mem,
    offset: usize,
    origin: *const usize,
    region: *const usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event).enqueue(|queue, request| {
        copy_buffer_to_image(queue, source, target, offset, origin, region)?.enqueue(queue, request)
    })
}

pub unsafe fn copy_buffer_to_image(
    queue: &Queue,
    source: cl_mem,
    target: cl_mem,
    offset: usize,
    origin: *const usize,
    region: *const usize,
) -> Result<Transfer<'static>> {
    let (source, target) = (Operand::buffer("src_buffer", source)?, Operand::new("dst_image", target)?);
    check_is_not_on(&target, &source)?;
    let (to, _) = read_region(&target, "dst_origin", origin, region)?;
    let from = to.packed("src_offset", offset)?;
    Transfer::copy(queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, (&source, &from), (&target, &to))
}

fn check_is_not_on(image: &Operand, buffer: &Operand) -> Result<()> {
    let is_on = image.image()?.layout.kind == CL_MEM_OBJECT_IMAGE1D_BUFFER
        && image.parent.as_ref().is_some_and(|parent| Arc::ptr_eq(parent, buffer));
    ensure!(!is_on, CL_INVALID_MEM_OBJECT, "`{}` is a 1D image buffer made from `{}`", image.name, buffer.name);
    Ok(())
}

pub unsafe extern "C" fn clEnqueueFillImage(
    queue: cl_command_queue,
    memory: cl_mem,
    color: *const c_void,
    origin: *const usize,
    region: *const usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event)
        .enqueue(|queue, request| fill_image(queue, memory, color, origin, region)?.enqueue(queue, request))
}

pub unsafe fn fill_image(
    queue: &Queue,
    memory: cl_mem,
    color: *const c_void,
    origin: *const usize,
    region: *const usize,
) -> Result<Transfer<'static>> {
    let memory = Operand::new("image", memory)?;
    let image = memory.image()?;
    ensure!(!color.is_null(), CL_INVALID_VALUE, "`fill_color` is NULL");
    let color = match image.format.order {
        CL_DEPTH => [color.cast::<u32>().read_unaligned(), 0, 0, 0],
        _ => color.cast::<[u32; 4]>().read_unaligned(),
    };
    let (rect, _) = read_region(&memory, "origin", origin, region)?;
    Transfer::fill_image(queue, &memory, &rect, &image.format.pack(color)[..image.layout.pixel_bytes])
}

pub unsafe extern "C" fn clEnqueueMapImage(
    queue: cl_command_queue,
    memory: cl_mem,
    blocking: cl_bool,
    flags: cl_map_flags,
    origin: *const usize,
    region: *const usize,
    row_pitch: *mut usize,
    slice_pitch: *mut usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
    errcode_ret: *mut cl_int,
) -> *mut c_void {
    let mut mapped = std::ptr::null_mut();
    let code = Common::new(queue, wait_count, waits, event).blocking(blocking).enqueue(|queue, request| {
        let memory = Operand::new("image", memory)?;
        let image = memory.image()?;
        let (rect, level) = read_region(&memory, "origin", origin, region)?;
        memory.check_mappable(flags)?;
        ensure!(!row_pitch.is_null(), CL_INVALID_VALUE, "`image_row_pitch` is NULL");
        ensure!(
            !slice_pitch.is_null() || !image.layout.has_slices(),
            CL_INVALID_VALUE,
            "`image_slice_pitch` is NULL, but `image` is 3D or an array"
        );
        let event;
        (mapped, event) = queue.map(CL_COMMAND_MAP_IMAGE, &memory, &rect, flags, request)?;
        let [row, slice] = image.layout.pitches(level);
        store(row_pitch, row);
        store(slice_pitch, slice);
        Ok(event)
    });
    store(errcode_ret, code);
    mapped
}
