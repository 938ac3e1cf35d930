//! Images and samplers as kernels see them. `compiler/library/image/image.h` mirrors these layouts.
//!
//! An image argument is the address of a [`Descriptor`] in the device's memory. A sampler argument is a [`sampler`].

/// Enough to halve the largest image down to one pixel.
pub const MAX_LEVELS: usize = 15;

/// Kernels find a pixel by a signed 32-bit index, which gathers twice as fast as a wider one.
pub const MAX_PIXELS: usize = 1 << 31;

/// Integers and floats without padding.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Descriptor {
    pub pixels: u64,
    pub channel_order: u32,
    pub channel_type: u32,
    pub level_count: u32,
    pub codec: Codec,
    pub levels: [Level; MAX_LEVELS],
    /// The linear value of each byte of an sRGB channel.
    pub srgb: [f32; 256],
}

/// One mipmap level, counted in pixels. The layers of an array lie along z, and an unused dimension has size 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Level {
    pub size: [u32; 3],
    pub pitch: [u32; 3],
    pub first: u32,
}

/// A format as numbers, so that one short run of code serves all. Each array has red, green, blue and alpha.
///
/// A pixel is up to four words, and channel `i` lies in word `i` if there are four. Of two words, red is in the first,
/// blue and alpha are in the second, and green is in `green_word`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Codec {
    pub pixel_bytes: u32,
    pub green_word: u32,
    pub encoding: Encoding,
    /// The bits of its word above the channel, and all the bits of a word that are not the channel's.
    pub above: [u32; 4],
    pub unused: [u32; 4],
    /// What is kept of the sign-extended channel: all for a signed one, and nothing for one that the format lacks.
    pub read_mask: [u32; 4],
    /// The channel's bits, at the bottom. Luminance and intensity are read from several channels but written from red.
    pub write_mask: [u32; 4],
    /// The range of an integer or normalized channel.
    pub least: [i32; 4],
    pub greatest: [u32; 4],
    /// The reciprocal of `greatest`.
    pub scale: [f32; 4],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Encoding {
    #[default]
    Normalized,
    Float,
    Half,
    Srgb,
    Integer,
}

/// The `CLK_*` bits of OpenCL C, which an inline sampler has alone, and then what only the API can ask for.
pub mod sampler {
    pub const NORMALIZED: u64 = 1;
    /// Of a mode's position among the `CL_ADDRESS_*` constants.
    pub const ADDRESSING_SHIFT: u32 = 1;
    pub const NEAREST: u64 = 0x10;
    pub const LINEAR: u64 = 0x20;
    pub const BLENDS_LEVELS: u64 = 0x40;

    /// The bounds on the level of detail, in 16 bits each, of which 12 are a fraction. Zeros mean no bounds.
    pub fn detail_bounds(least: f32, greatest: f32) -> u64 {
        let fixed = |bound: f32| (bound * 4096.0).round() as u16;
        u64::from(fixed(least)) << 32 | u64::from(!fixed(greatest)) << 48
    }
}
