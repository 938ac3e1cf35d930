//! Commands on images. Each turns its pixels into a box of bytes, and is then a command on a buffer.

use super::enqueue::Common;
use super::prelude::*;
use crate::platform::image::Image;
use crate::platform::{HostPointer, Rect, Transfer};

/// The bytes of a region, and its mipmap level.
unsafe fn read_region(image: &Image, origin: *const usize, region: *const usize) -> Result<(Rect, usize)> {
    ensure!(!origin.is_null() && !region.is_null(), CL_INVALID_VALUE, "an origin or `region` is NULL");
    let mut numbers = [*origin, *origin.add(1), *origin.add(2), 0];
    let mut level = 0;
    if image.layout.levels().len() > 1 {
        // Only an origin with three coordinates and a level has a fourth number.
        let place = image.layout.coordinate_count();
        (level, numbers[place]) = (*origin.add(place), 0);
    }
    Ok((image.layout.locate(level, [numbers[0], numbers[1], numbers[2]], *region.cast())?, level))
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
        let memory = Buffer::from_handle(memory)?;
        let image = Image::of(&memory)?;
        let (rect, _) = read_region(image, origin, region)?;
        let host = HostPointer::new(host, &image.layout.outside(&rect, 0, row_pitch, slice_pitch)?)?;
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
        let memory = Buffer::from_handle(memory)?;
        let image = Image::of(&memory)?;
        let (rect, _) = read_region(image, origin, region)?;
        let host = HostPointer::new(host, &image.layout.outside(&rect, 0, row_pitch, slice_pitch)?)?;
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
    let (source, target) = (Buffer::from_handle(source)?, Buffer::from_handle(target)?);
    let (from, to) = (Image::of(&source)?, Image::of(&target)?);
    ensure!(from.format == to.format, CL_IMAGE_FORMAT_MISMATCH, "{:x?} and {:x?} differ", from.format, to.format);
    let ((from, _), (to, _)) = (read_region(from, source_origin, region)?, read_region(to, target_origin, region)?);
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
    let (source, target) = (Buffer::from_handle(source)?, Buffer::plain(target)?);
    let (from, to) = read_image_and_buffer(&source, &target, origin, region, offset)?;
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
    let (source, target) = (Buffer::plain(source)?, Buffer::from_handle(target)?);
    let (to, from) = read_image_and_buffer(&target, &source, origin, region, offset)?;
    Transfer::copy(queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, (&source, &from), (&target, &to))
}

/// A region of an image, and the same pixels packed in a buffer from `offset` on.
unsafe fn read_image_and_buffer(
    memory: &Buffer,
    buffer: &Buffer,
    origin: *const usize,
    region: *const usize,
    offset: usize,
) -> Result<(Rect, Rect)> {
    let image = Image::of(memory)?;
    let is_own_buffer = image.layout.kind == CL_MEM_OBJECT_IMAGE1D_BUFFER
        && memory.parent.as_deref().is_some_and(|parent| std::ptr::eq(parent, buffer));
    ensure!(!is_own_buffer, CL_INVALID_MEM_OBJECT, "the image is a 1D image buffer made from this very buffer");
    let (rect, _) = read_region(image, origin, region)?;
    image.layout.outside(&rect, offset, 0, 0).map(|packed| (rect, packed))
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
    let memory = Buffer::from_handle(memory)?;
    let image = Image::of(&memory)?;
    ensure!(!color.is_null(), CL_INVALID_VALUE, "`fill_color` is NULL");
    let color = match image.format.order {
        CL_DEPTH => [color.cast::<u32>().read_unaligned(), 0, 0, 0],
        _ => color.cast::<[u32; 4]>().read_unaligned(),
    };
    let (rect, _) = read_region(image, origin, region)?;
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
        let memory = Buffer::from_handle(memory)?;
        let image = Image::of(&memory)?;
        let (rect, level) = read_region(image, origin, region)?;
        memory.check_mappable(flags)?;
        let lacks_room = row_pitch.is_null() || (slice_pitch.is_null() && image.layout.has_slices());
        ensure!(!lacks_room, CL_INVALID_VALUE, "`image_row_pitch` or `image_slice_pitch` is NULL");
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
