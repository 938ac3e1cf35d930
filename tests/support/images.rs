//! Images and samplers.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is an OpenCL call")]

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::cl::*;
use super::{Argument, Buffer, Context, Plain, Queue, Result, check, create, only, query};

/// A channel order and a channel type.
pub type Format = [cl_uint; 2];

/// `cl_image_desc`, with defaults.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Shape {
    pub kind: cl_mem_object_type,
    /// Width, height, depth and layers.
    pub size: [usize; 4],
    pub pitches: [usize; 2],
    pub levels: cl_uint,
    pub samples: cl_uint,
    pub parent: cl_mem,
}

impl Shape {
    /// The sizes that are not 0 tell the type of image.
    pub fn of(size: [usize; 4]) -> Shape {
        let kind = match size {
            [_, 0, 0, 0] => CL_MEM_OBJECT_IMAGE1D,
            [_, 0, 0, _] => CL_MEM_OBJECT_IMAGE1D_ARRAY,
            [_, _, 0, 0] => CL_MEM_OBJECT_IMAGE2D,
            [_, _, 0, _] => CL_MEM_OBJECT_IMAGE2D_ARRAY,
            _ => CL_MEM_OBJECT_IMAGE3D,
        };
        Shape { kind, size, ..Shape::default() }
    }

    /// The whole of the first level.
    pub fn region(&self) -> [usize; 3] {
        let mut sizes = self.size.into_iter().filter(|&size| size > 0);
        [(); 3].map(|()| sizes.next().unwrap_or(1))
    }
}

#[derive(Debug)]
pub struct Image {
    pub memory: Buffer<u8>,
    pub shape: Shape,
}

impl Context {
    /// `host` has as many bytes as the shape needs, if it is not null.
    pub fn try_image(&self, flags: cl_mem_flags, format: Format, shape: Shape, host: *const c_void) -> Result<Image> {
        let (format, description) = (format.as_ptr().cast(), (&raw const shape).cast());
        let handle =
            create(|code| unsafe { clCreateImage(self.raw(), flags, format, description, host.cast_mut(), code) })?;
        Ok(Image { memory: unsafe { Buffer::from_raw(handle, 0) }, shape })
    }

    pub fn image<T: Plain>(&self, format: Format, shape: Shape, content: &[T]) -> Image {
        self.try_image(CL_MEM_COPY_HOST_PTR, format, shape, content.as_ptr().cast()).unwrap()
    }

    pub fn blank_image(&self, format: Format, shape: Shape) -> Image {
        self.try_image(0, format, shape, null()).unwrap()
    }

    /// Names and values, without the final 0.
    pub fn try_sampler(&self, properties: &[(cl_uint, cl_uint)]) -> Result<Sampler> {
        let list: Vec<u64> =
            properties.iter().flat_map(|&(name, value)| [name, value]).chain([0]).map(u64::from).collect();
        create(|code| unsafe { clCreateSamplerWithProperties(self.raw(), list.as_ptr().cast(), code) }).map(Sampler)
    }
}

impl Image {
    pub fn raw(&self) -> cl_mem {
        self.memory.raw()
    }

    pub fn info<T: Plain>(&self, name: cl_image_info) -> T {
        only(query(|size, value, size_ret| unsafe { clGetImageInfo(self.raw(), name, size, value, size_ret) }).unwrap())
    }
}

impl Queue {
    /// Packed, as values of any size that divides the region's bytes.
    pub fn try_read_image<T: Plain>(&self, image: &Image, origin: [usize; 4], region: [usize; 3]) -> Result<Vec<T>> {
        let pixels: usize = region.into_iter().zip(image.shape.region()).map(|(size, whole)| size.min(whole)).product();
        let bytes = pixels * image.info::<usize>(CL_IMAGE_ELEMENT_SIZE);
        let mut values = vec![T::zeroed(); bytes / size_of::<T>()];
        let (origin, region, to) = (origin.as_ptr(), region.as_ptr(), values.as_mut_ptr().cast());
        check(unsafe {
            clEnqueueReadImage(self.raw(), image.raw(), CL_TRUE, origin, region, 0, 0, to, 0, null(), null_mut())
        })?;
        Ok(values)
    }

    pub fn read_image<T: Plain>(&self, image: &Image) -> Vec<T> {
        self.try_read_image(image, [0; 4], image.shape.region()).unwrap()
    }

    pub fn try_fill_image<T: Plain>(
        &self,
        image: &Image,
        color: [T; 4],
        origin: [usize; 4],
        region: [usize; 3],
    ) -> Result<()> {
        let (color, origin, region) = (color.as_ptr().cast(), origin.as_ptr(), region.as_ptr());
        check(unsafe { clEnqueueFillImage(self.raw(), image.raw(), color, origin, region, 0, null(), null_mut()) })
    }
}

#[derive(Debug)]
pub struct Sampler(pub cl_sampler);

impl Drop for Sampler {
    fn drop(&mut self) {
        unsafe { clReleaseSampler(self.0) };
    }
}

impl Argument for Image {
    fn size_and_value(&self) -> (usize, *const c_void) {
        self.memory.size_and_value()
    }
}

impl Argument for Sampler {
    fn size_and_value(&self) -> (usize, *const c_void) {
        self.0.size_and_value()
    }
}
