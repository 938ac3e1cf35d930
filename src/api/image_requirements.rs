//! `cl_ext_image_requirements_info`.

use super::image::check_query_flags;
use super::memory_properties::MemoryProperties;
use super::prelude::*;
use crate::platform::image::Format;
use crate::platform::image::layout::{self, Layout};

const LARGEST_PIXEL_BYTES: usize = 16;

pub unsafe extern "C" fn clGetImageRequirementsInfoEXT(
    context: cl_context,
    list: *const cl_mem_properties,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    name: cl_image_requirements_info_ext,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(context, capacity, value, size_ret, |out| {
        MemoryProperties::read(&*Context::from_handle(context)?, list, false)?;
        check_query_flags(flags)?;
        let format = format.as_ref().map(|&format| Format::parse(format)).transpose();
        let format = format.map_err(|error| error.with_code(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR))?;
        let (pixel_bytes, description) =
            (format.map_or(LARGEST_PIXEL_BYTES, Format::pixel_bytes), description.as_ref());
        let size = || {
            let layout = description.map(|given| Layout::new(given, pixel_bytes, CL_INVALID_IMAGE_DESCRIPTOR));
            let layout = layout.transpose().map_err(|error| error.with_code(CL_INVALID_IMAGE_DESCRIPTOR))?;
            Ok(layout.filter(|_| format.is_some()).map(|layout| layout.bytes))
        };
        match name {
            CL_IMAGE_REQUIREMENTS_BASE_ADDRESS_ALIGNMENT_EXT => size().and_then(|_| out.put::<usize>(1)),
            CL_IMAGE_REQUIREMENTS_ROW_PITCH_ALIGNMENT_EXT | CL_IMAGE_REQUIREMENTS_SLICE_PITCH_ALIGNMENT_EXT => {
                size().and_then(|_| out.put::<usize>(pixel_bytes))
            }
            CL_IMAGE_REQUIREMENTS_SIZE_EXT => out.put::<usize>(
                size()?.ok_or_else(|| error!(CL_INVALID_VALUE, "the size needs `image_format` and `image_desc`"))?,
            ),
            CL_IMAGE_REQUIREMENTS_MAX_WIDTH_EXT => out.put::<cl_uint>(largest(description, 0)?),
            CL_IMAGE_REQUIREMENTS_MAX_HEIGHT_EXT => out.put::<cl_uint>(largest(description, 1)?),
            CL_IMAGE_REQUIREMENTS_MAX_DEPTH_EXT => out.put::<cl_uint>(largest(description, 2)?),
            CL_IMAGE_REQUIREMENTS_MAX_ARRAY_SIZE_EXT => out.put::<cl_uint>(largest(description, 3)?),
            _ => unknown(name),
        }
    })
}

/// Without a type of image, the answer holds for all that have the dimension.
fn largest(description: Option<&cl_image_desc>, dimension: usize) -> Result<cl_uint> {
    let kind = description.map(|given| given.image_type).filter(|&kind| kind != 0);
    let limit = layout::limits(kind.unwrap_or(if dimension == 3 {
        CL_MEM_OBJECT_IMAGE2D_ARRAY
    } else {
        CL_MEM_OBJECT_IMAGE3D
    }))?;
    let limit = limit[dimension].ok_or_else(|| {
        error!(CL_INVALID_IMAGE_DESCRIPTOR, "`image_type` lacks the dimension that `param_name` asks about")
    })?;
    Ok(limit as cl_uint)
}
