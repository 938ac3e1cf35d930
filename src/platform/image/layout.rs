//! Where an image's pixels lie in its memory. Every size is checked once, here, so that nothing later can wrap.

use amdocl_abi::image::{Level, MAX_LEVELS, MAX_PIXELS};
use opencl_sys::*;

use crate::platform::{Rect, Result};

pub const MAX_2D_SIZE: usize = 16384;
pub const MAX_3D_SIZE: usize = 2048;
pub const MAX_LAYERS: usize = 2048;
pub const MAX_BUFFER_PIXELS: usize = 1 << 24;

/// The largest width, height, depth and number of layers. `None` for what this kind of image does not have.
pub fn limits(kind: cl_mem_object_type) -> Result<[Option<usize>; 4]> {
    let (flat, layers) = (Some(MAX_2D_SIZE), Some(MAX_LAYERS));
    Ok(match kind {
        CL_MEM_OBJECT_IMAGE1D => [flat, None, None, None],
        CL_MEM_OBJECT_IMAGE1D_BUFFER => [Some(MAX_BUFFER_PIXELS), None, None, None],
        CL_MEM_OBJECT_IMAGE1D_ARRAY => [flat, None, None, layers],
        CL_MEM_OBJECT_IMAGE2D => [flat, flat, None, None],
        CL_MEM_OBJECT_IMAGE2D_ARRAY => [flat, flat, None, layers],
        CL_MEM_OBJECT_IMAGE3D => [Some(MAX_3D_SIZE), Some(MAX_3D_SIZE), Some(MAX_3D_SIZE), None],
        _ => return Err(error!(CL_INVALID_IMAGE_DESCRIPTOR, "`image_type` {kind:#x} is no type of image")),
    })
}

/// Mipmap levels follow each other, the largest first, and have no padding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub kind: cl_mem_object_type,
    /// Width, height, depth and layers; 0 for what this kind of image does not have.
    pub dimensions: [usize; 4],
    /// As the application gave it, so 0 means 1.
    pub given_levels: cl_uint,
    pub pixel_bytes: usize,
    levels: Vec<Level>,
    pub bytes: usize,
}

impl Layout {
    /// `bad_pitch` is the error for one, which differs between the ways to make an image.
    pub fn new(description: &cl_image_desc, pixel_bytes: usize, bad_pitch: cl_int) -> Result<Layout> {
        let &cl_image_desc { image_type: kind, num_mip_levels: given_levels, num_samples, .. } = description;
        let dimensions = checked_dimensions(description)?;
        ensure!(num_samples == 0, CL_INVALID_IMAGE_DESCRIPTOR, "`num_samples` is {num_samples}, and must be 0");
        let most_levels = if kind == CL_MEM_OBJECT_IMAGE1D_BUFFER { 1 } else { MAX_LEVELS };
        ensure!(
            given_levels as usize <= most_levels,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "`num_mip_levels` is {given_levels}, and can be {most_levels} at most"
        );
        let [width, height, depth, layers] = dimensions;
        let pitch = |name: &str, given: usize, least: usize, unit: usize| {
            ensure!(given == 0 || given_levels <= 1, bad_pitch, "`{name}` is {given}, and must be 0 with mipmaps");
            let is_valid = given == 0 || (given >= least && given.is_multiple_of(unit));
            ensure!(is_valid, bad_pitch, "`{name}` is {given}, and must be 0 or a multiple of {unit} from {least} up");
            Ok(given.max(least))
        };
        let too_large = || error!(CL_INVALID_IMAGE_SIZE, "`image_desc` has over {MAX_PIXELS} pixels, padding included");
        let (mut levels, mut pixels) = (Vec::new(), 0usize);
        for level in 0..given_levels.max(1) {
            let size = [width >> level, height >> level, (depth >> level).max(layers)].map(|size| size.max(1));
            let row = pitch("image_row_pitch", description.image_row_pitch, size[0] * pixel_bytes, pixel_bytes)?;
            let given_slice = if depth + layers > 0 { description.image_slice_pitch } else { 0 };
            let slice = pitch("image_slice_pitch", given_slice, row.checked_mul(size[1]).ok_or_else(too_large)?, row)?;
            let pitch = [pixel_bytes, row, slice].map(|bytes| bytes / pixel_bytes);
            let end = pitch[2].checked_mul(size[2]).and_then(|own| own.checked_add(pixels));
            let first = std::mem::replace(&mut pixels, end.filter(|&end| end <= MAX_PIXELS).ok_or_else(too_large)?);
            levels.push(Level { size: size.map(|n| n as u32), pitch: pitch.map(|n| n as u32), first: first as u32 });
        }
        Ok(Layout { kind, dimensions, given_levels, pixel_bytes, levels, bytes: pixels * pixel_bytes })
    }

    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    pub fn has_slices(&self) -> bool {
        self.dimensions[2..] != [0, 0]
    }

    /// A level's row and slice pitch in bytes, as the API reports them.
    pub fn pitches(&self, level: usize) -> [usize; 2] {
        let [_, row, slice] = self.levels[level].pitch.map(|pixels| pixels as usize * self.pixel_bytes);
        [row, if self.has_slices() { slice } else { 0 }]
    }

    /// How many of an origin's numbers are coordinates. In a mipmapped image, the next one is the level.
    pub fn coordinate_count(&self) -> usize {
        self.dimensions.iter().filter(|&&size| size > 0).count()
    }

    /// The bytes of a region. The layers of a 1D array are its rows, as they are in the region.
    pub fn locate(&self, argument: &'static str, level: usize, origin: [usize; 3], region: [usize; 3]) -> Result<Rect> {
        let count = self.levels.len();
        ensure!(level < count, CL_INVALID_MIP_LEVEL, "`{argument}` names level {level} of an image that has {count}");
        let Level { mut size, mut pitch, first } = self.levels[level];
        if self.kind == CL_MEM_OBJECT_IMAGE1D_ARRAY {
            size.swap(1, 2);
            pitch[1] = pitch[2];
            pitch[2] *= size[1];
        }
        let fits = |axis: usize| {
            region[axis] > 0 && origin[axis].checked_add(region[axis]).is_some_and(|end| end <= size[axis] as usize)
        };
        ensure!(
            (0..3).all(fits),
            CL_INVALID_VALUE,
            "`region` {region:?} at `{argument}` {origin:?} is empty or does not lie within the image's {size:?}"
        );
        let pitch = pitch.map(|pixels| pixels as usize * self.pixel_bytes);
        let start = first as usize * self.pixel_bytes + (0..3).map(|axis| origin[axis] * pitch[axis]).sum::<usize>();
        Rect::at(argument, start, [region[0] * self.pixel_bytes, region[1], region[2]], pitch[1], pitch[2])
    }

    /// The host's side of a transfer of `region`, which [`Layout::locate`] gave. The pitches' names start with `prefix`.
    pub fn on_host(&self, region: &Rect, prefix: &str, row_pitch: usize, slice_pitch: usize) -> Result<Rect> {
        let at_least = |name: &str, given: usize, least: Option<usize>| match least {
            Some(least) if given == 0 || given >= least => Ok(given.max(least)),
            Some(least) => {
                Err(error!(CL_INVALID_VALUE, "`{prefix}{name}_pitch` is {given}, but `region` needs {least}"))
            }
            None => Err(error!(CL_INVALID_VALUE, "`region` and the pitches overflow")),
        };
        ensure!(
            self.has_slices() || slice_pitch == 0,
            CL_INVALID_VALUE,
            "`{prefix}slice_pitch` must be 0 for a 1D or 2D image"
        );
        let [bytes, rows, _] = region.extent;
        let mut pitches = [at_least("row", row_pitch, Some(bytes))?, slice_pitch];
        if self.kind == CL_MEM_OBJECT_IMAGE1D_ARRAY {
            pitches = [at_least("slice", slice_pitch, Some(pitches[0]))?, 0];
        }
        Rect::at("ptr", 0, region.extent, pitches[0], at_least("slice", pitches[1], pitches[0].checked_mul(rows))?)
    }
}

fn checked_dimensions(description: &cl_image_desc) -> Result<[usize; 4]> {
    let &cl_image_desc { image_width, image_height, image_depth, image_array_size, .. } = description;
    let mut dimensions = [image_width, image_height, image_depth, image_array_size];
    let names = ["width", "height", "depth", "array_size"];
    for ((size, limit), name) in dimensions.iter_mut().zip(limits(description.image_type)?).zip(names) {
        match limit {
            Some(limit) => ensure!(
                (1..=limit).contains(size),
                CL_INVALID_IMAGE_SIZE,
                "`image_{name}` is {size}, and must be 1 to {limit}"
            ),
            None => *size = 0,
        }
    }
    Ok(dimensions)
}
