//! Images: memory objects whose bytes are rows of pixels, which kernels sample in software.

mod format;
pub mod layout;
mod sampler;

use std::sync::{Arc, OnceLock};

use amdocl_abi::image::Descriptor;
use amdocl_abi::kernel::ImageAccess;
use opencl_sys::*;

pub use format::Format;
pub use sampler::{Sampler, Sampling};

use self::layout::Layout;
use super::domain::DomainId;
use super::{Buffer, Context, Flags, Operand, Result, Role};
use crate::device::Allocation;
use crate::process::Lazy;

pub struct Image {
    pub format: Format,
    pub layout: Layout,
    /// What kernels are given. One for each domain, made when a kernel there first needs it.
    descriptors: Box<[OnceLock<Box<dyn Allocation>>]>,
}

impl Image {
    /// The role and the size of an image with memory of its own.
    pub fn describe(
        context: &Context,
        flags: Flags,
        format: Format,
        description: &cl_image_desc,
        has_host_pointer: bool,
        is_imported: bool,
    ) -> Result<(Role, usize)> {
        let image = Image::new(context, format, description, CL_INVALID_IMAGE_DESCRIPTOR)?;
        let Layout { kind, bytes, given_levels, .. } = image.layout;
        let refuse = |why| Err(error!(CL_INVALID_IMAGE_DESCRIPTOR, "{why}"));
        let has_pitch =
            description.image_row_pitch > 0 || (image.layout.has_slices() && description.image_slice_pitch > 0);
        if kind == CL_MEM_OBJECT_IMAGE1D_BUFFER {
            return refuse("a 1D image buffer needs a `mem_object`");
        } else if has_pitch && !has_host_pointer && !flags.takes_host_pointer() && !is_imported {
            return refuse("the pitches in `image_desc` must be 0 without `host_ptr`, `mem_object` or external memory");
        } else if given_levels > 1 && has_host_pointer {
            return refuse("a mipmapped image takes no `host_ptr`");
        }
        let limit = context.max_allocation_bytes();
        ensure!(
            bytes as u64 <= limit,
            CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "`image_desc` takes {bytes} bytes, and the largest allocation is {limit}"
        );
        Ok((Role::Image(Box::new(image)), bytes))
    }

    /// An image on the memory of a buffer, or of a 2D image with another channel order.
    pub fn over(
        parent: &Arc<Buffer>,
        flags: Flags,
        format: Format,
        description: &cl_image_desc,
        properties: Vec<cl_mem_properties>,
    ) -> Result<Arc<Buffer>> {
        ensure!(
            parent.flags.is_mutable() || !flags.is_mutable(),
            CL_INVALID_VALUE,
            "`mem_object` is immutable, so `flags` must have CL_MEM_IMMUTABLE_EXT"
        );
        let (context, flags) = (&parent.context, flags.within(parent.flags)?);
        let image = match &parent.role {
            Role::Image(other) => {
                ensure!(
                    format.may_view(other.format),
                    CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                    "`image_format` is {format}, which cannot be a view of {}",
                    other.format
                );
                let mut description = *description;
                if description.image_row_pitch == 0 && description.num_mip_levels <= 1 {
                    description.image_row_pitch = other.layout.pitches(0)[0];
                }
                let image = Image::new(context, format, &description, CL_INVALID_IMAGE_DESCRIPTOR)?;
                let matches = image.layout.kind == CL_MEM_OBJECT_IMAGE2D && image.layout == other.layout;
                ensure!(matches, CL_INVALID_IMAGE_DESCRIPTOR, "`image_desc` must be that of `mem_object`, a 2D image");
                image
            }
            role => {
                let is_valid = matches!(role, Role::Plain) && description.num_mip_levels <= 1;
                ensure!(
                    is_valid,
                    CL_INVALID_IMAGE_DESCRIPTOR,
                    "`mem_object` cannot be a pipe, or have mipmaps made on it"
                );
                Image::new(context, format, description, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?
            }
        };
        let (bytes, size) = (image.layout.bytes, parent.size());
        ensure!(bytes <= size, CL_INVALID_IMAGE_SIZE, "`image_desc` takes {bytes} bytes, and `mem_object` has {size}");
        parent.stop_watching();
        Ok(parent.within(Role::Image(Box::new(image)), flags, 0..bytes, properties))
    }

    fn new(context: &Context, format: Format, description: &cl_image_desc, bad_pitch: cl_int) -> Result<Image> {
        let layout = Layout::new(description, format.pixel_bytes(), bad_pitch)?;
        ensure!(
            format.suits(layout.kind),
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "`image_format` has CL_DEPTH, which only 2D images and their arrays can"
        );
        Ok(Image { format, layout, descriptors: context.domains.ids().map(|_| OnceLock::new()).collect() })
    }

    /// Whether `memory` may be the kernel argument `name`.
    pub fn check_argument(memory: &Operand, name: &str, access: ImageAccess) -> Result<()> {
        memory.image()?;
        let is_allowed = match access {
            ImageAccess::ReadOnly => memory.flags.kernel_reads(),
            ImageAccess::WriteOnly => memory.flags.kernel_writes(),
            ImageAccess::ReadWrite => memory.flags.is_mutable(),
        };
        ensure!(is_allowed, CL_INVALID_ARG_VALUE, "`{name}` is {access:?}, but `*arg_value` is {}", memory.flags);
        Ok(())
    }

    /// The value of a kernel argument in `domain`. `memory` is the object that has this image as its role.
    pub(super) fn descriptor_address(&self, memory: &Buffer, domain: DomainId) -> Result<u64> {
        static SRGB: Lazy<[f32; 256]> =
            Lazy::new(|| std::array::from_fn(|byte| format::from_srgb(byte as f64 / 255.0) as f32));
        let slot = &self.descriptors[domain.0];
        if let Some(allocation) = slot.get() {
            return Ok(allocation.address());
        }
        let levels = self.layout.levels();
        let descriptor = Descriptor {
            pixels: memory.address(domain)?,
            channel_order: self.format.order,
            channel_type: self.format.data_type,
            level_count: levels.len() as u32,
            codec: self.format.codec(),
            levels: std::array::from_fn(|level| levels.get(level).copied().unwrap_or_default()),
            srgb: *SRGB,
        };
        let domain = &memory.context.domains[domain];
        let allocation = domain.allocate(size_of::<Descriptor>(), align_of::<Descriptor>())?;
        // SAFETY: a descriptor has no padding, and the allocation is new and of its size.
        unsafe {
            let bytes = std::slice::from_raw_parts((&raw const descriptor).cast(), size_of::<Descriptor>());
            domain.initialize(allocation.address(), bytes, 0)?;
        }
        Ok(slot.get_or_init(|| allocation).address())
    }
}
