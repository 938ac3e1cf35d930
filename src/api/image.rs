//! Creating and querying images.

use std::ptr::null;

use super::memory_properties::MemoryProperties;
use super::prelude::*;
use crate::platform::image::{Format, Image};
use crate::platform::{Error, Flags, Role};

pub unsafe extern "C" fn clCreateImage(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_mem {
    created(context, errcode_ret, || create(context, null(), flags, format, description, host))
}

pub unsafe extern "C" fn clCreateImageWithProperties(
    context: cl_context,
    list: *const cl_mem_properties,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_mem {
    created(context, errcode_ret, || create(context, list, flags, format, description, host))
}

pub unsafe extern "C" fn clCreateImage2D(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_mem {
    created(context, errcode_ret, || {
        create_by_sizes(context, flags, format, CL_MEM_OBJECT_IMAGE2D, [width, height, 0, row_pitch, 0], host)
    })
}

pub unsafe extern "C" fn clCreateImage3D(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_mem {
    created(context, errcode_ret, || {
        Context::from_handle(context)?;
        ensure!(depth != 1, CL_INVALID_IMAGE_SIZE, "`image_depth` must be more than 1");
        let sizes = [width, height, depth, row_pitch, slice_pitch];
        create_by_sizes(context, flags, format, CL_MEM_OBJECT_IMAGE3D, sizes, host)
    })
}

/// The calls of OpenCL 1.1 have no descriptor to blame, so a bad pitch is a bad size.
unsafe fn create_by_sizes(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    image_type: cl_mem_object_type,
    [image_width, image_height, image_depth, image_row_pitch, image_slice_pitch]: [usize; 5],
    host: *mut c_void,
) -> Result<cl_mem> {
    let description = cl_image_desc {
        image_type,
        image_width,
        image_height,
        image_depth,
        image_row_pitch,
        image_slice_pitch,
        ..std::mem::zeroed()
    };
    create(context, null(), flags, format, &description, host).map_err(|error| match error.code() {
        CL_INVALID_IMAGE_DESCRIPTOR => error.with_code(CL_INVALID_IMAGE_SIZE),
        _ => error,
    })
}

unsafe fn create(
    context: cl_context,
    list: *const cl_mem_properties,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
) -> Result<cl_mem> {
    let context = Context::from_handle(context)?;
    let (properties, flags) = (MemoryProperties::read(&context, list, false)?, Flags::parse(flags)?);
    let format = format.as_ref().ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "`image_format` is NULL"))?;
    let format = Format::parse(*format)?;
    let description =
        description.as_ref().ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "`image_desc` is NULL"))?;
    let (parent, is_imported) = (description.__bindgen_anon_1.mem_object, properties.descriptor.is_some());
    if parent.is_null() {
        let (role, bytes) = Image::describe(&context, flags, format, description, !host.is_null(), is_imported)?;
        return properties.create(&context, role, flags, bytes, host).map(Buffer::into_handle).map_err(|error| {
            if error.code() == CL_INVALID_BUFFER_SIZE { error.with_code(CL_INVALID_IMAGE_SIZE) } else { error }
        });
    }
    ensure!(!is_imported, CL_INVALID_IMAGE_DESCRIPTOR, "`mem_object` is given with an external handle");
    let refuse = |error: Error| error.with_code(CL_INVALID_IMAGE_DESCRIPTOR);
    let parent = Operand::new("mem_object", parent).map_err(refuse)?;
    parent.check_is_in(&context).map_err(refuse)?;
    let image = Image::over(&parent, flags, format, description, properties.words)?;
    ensure!(host.is_null(), CL_INVALID_HOST_PTR, "`host_ptr` is given with a `mem_object`");
    Ok(image.into_handle())
}

/// The flags of a query about images that do not exist yet. No answer depends on them.
pub fn check_query_flags(flags: cl_mem_flags) -> Result<()> {
    Flags::parse(flags & !CL_MEM_KERNEL_READ_AND_WRITE).map(drop)
}

pub unsafe extern "C" fn clGetSupportedImageFormats(
    context: cl_context,
    flags: cl_mem_flags,
    kind: cl_mem_object_type,
    capacity: cl_uint,
    formats: *mut cl_image_format,
    count: *mut cl_uint,
) -> cl_int {
    status(context, || {
        Context::from_handle(context)?;
        check_query_flags(flags)?;
        let is_image = (CL_MEM_OBJECT_IMAGE2D..=CL_MEM_OBJECT_IMAGE1D_BUFFER).contains(&kind);
        ensure!(is_image, CL_INVALID_VALUE, "`image_type` {kind:#x} is no type of image");
        if !formats.is_null() {
            ensure!(capacity > 0, CL_INVALID_VALUE, "`image_formats` is given, but `num_entries` is 0");
            for (index, format) in Format::all(kind).take(capacity as usize).enumerate() {
                store(formats.add(index), raw_format(format));
            }
        }
        store(count, Format::all(kind).count() as cl_uint);
        Ok(())
    })
}

fn raw_format(format: Format) -> cl_image_format {
    cl_image_format { image_channel_order: format.order, image_channel_data_type: format.data_type }
}

pub unsafe extern "C" fn clGetImageInfo(
    memory: cl_mem,
    name: cl_image_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(memory, capacity, value, size_ret, |out| {
        let memory = Operand::new("image", memory)?;
        let Image { format, layout, .. } = memory.image()?;
        match name {
            CL_IMAGE_FORMAT => out.put::<cl_image_format>(raw_format(*format)),
            CL_IMAGE_ELEMENT_SIZE => out.put::<usize>(layout.pixel_bytes),
            CL_IMAGE_ROW_PITCH => out.put::<usize>(layout.pitches(0)[0]),
            CL_IMAGE_SLICE_PITCH => out.put::<usize>(layout.pitches(0)[1]),
            CL_IMAGE_WIDTH => out.put::<usize>(layout.dimensions[0]),
            CL_IMAGE_HEIGHT => out.put::<usize>(layout.dimensions[1]),
            CL_IMAGE_DEPTH => out.put::<usize>(layout.dimensions[2]),
            CL_IMAGE_ARRAY_SIZE => out.put::<usize>(layout.dimensions[3]),
            CL_IMAGE_BUFFER => {
                let buffer = memory.parent.as_deref().filter(|parent| matches!(parent.role, Role::Plain));
                out.put::<cl_mem>(buffer.map(Buffer::handle).unwrap_or_default())
            }
            CL_IMAGE_NUM_MIP_LEVELS => out.put::<cl_uint>(layout.given_levels),
            CL_IMAGE_NUM_SAMPLES => out.put::<cl_uint>(0),
            _ => unknown(name),
        }
    })
}
