//! Pixel formats: which there are, and where their channels lie.

#![allow(non_upper_case_globals, reason = "channel orders have the specification's names")]

use std::fmt;

use amdocl_abi::image::{Codec, Encoding};
use opencl_sys::*;

use crate::platform::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub order: cl_channel_order,
    pub data_type: cl_channel_type,
}

/// The first bit of a channel in its pixel, and its width.
type Field = (u32, u32);

/// The types of `cl_ext_image_unsigned_10x6_12x4_14x2`, with the bits that a channel has at the top of its 16.
const PADDED_TYPES: [(cl_channel_type, u32); 6] = [
    (CL_UNORM_INT10X6_EXT, 10),
    (CL_UNORM_INT12X4_EXT, 12),
    (CL_UNORM_INT14X2_EXT, 14),
    (CL_UNSIGNED_INT10X6_EXT, 10),
    (CL_UNSIGNED_INT12X4_EXT, 12),
    (CL_UNSIGNED_INT14X2_EXT, 14),
];

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "order {:#x} with type {:#x}", self.order, self.data_type)
    }
}

impl Format {
    pub fn parse(format: cl_image_format) -> Result<Format> {
        let format = Format { order: format.image_channel_order, data_type: format.image_channel_data_type };
        let is_valid = match format.data_type {
            CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 | CL_UNORM_INT_101010 => matches!(format.order, CL_RGB | CL_RGBx),
            CL_UNORM_INT_101010_2 => format.order == CL_RGBA,
            CL_UNORM_INT_2_101010_EXT => format.order == CL_ABGR,
            CL_SNORM_INT8..=CL_FLOAT => (CL_R..=CL_ABGR).contains(&format.order),
            _ => format.padded_fields().is_some(),
        };
        ensure!(is_valid, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "`image_format` is {format}, which no image can have");
        ensure!(
            format.fields().is_some(),
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "`image_format` is {format}, which clGetSupportedImageFormats does not list"
        );
        Ok(format)
    }

    /// Each serves for reading, writing and both.
    pub fn all(kind: cl_mem_object_type) -> impl Iterator<Item = Format> {
        let with_each_type =
            |order| (CL_SNORM_INT8..=CL_UNORM_INT14X2_EXT).map(move |data_type| Format { order, data_type });
        (CL_R..=CL_ABGR).flat_map(with_each_type).filter(move |format| format.fields().is_some() && format.suits(kind))
    }

    pub fn suits(self, kind: cl_mem_object_type) -> bool {
        self.order != CL_DEPTH || matches!(kind, CL_MEM_OBJECT_IMAGE2D | CL_MEM_OBJECT_IMAGE2D_ARRAY)
    }

    /// Whether an image of this format may be a view of one in `other`.
    pub fn may_view(self, other: Format) -> bool {
        let plain = |order| match order {
            CL_sRGBA => CL_RGBA,
            CL_sBGRA => CL_BGRA,
            CL_DEPTH => CL_R,
            order => order,
        };
        self.data_type == other.data_type && plain(self.order) == plain(other.order)
    }

    /// A power of two up to 16.
    pub fn pixel_bytes(self) -> usize {
        let ends = self.supported_fields().into_iter().flatten().map(|(first, width)| first + width);
        ends.max().unwrap_or(0).div_ceil(8) as usize
    }

    pub(super) fn codec(self) -> Codec {
        let mut codec = Codec { pixel_bytes: self.pixel_bytes() as u32, encoding: self.encoding(), ..Codec::default() };
        let is_signed = matches!(self.data_type, CL_SNORM_INT8 | CL_SNORM_INT16 | CL_SIGNED_INT8..=CL_SIGNED_INT32);
        let fields = self.supported_fields();
        codec.green_word = fields[1].map_or(0, |(first, _)| first / 32);
        for (channel, field) in fields.into_iter().enumerate() {
            let Some((first, width)) = field else { continue };
            let mask = u32::MAX >> (32 - width);
            let greatest = mask >> u32::from(is_signed);
            codec.above[channel] = 32 - width - first % 32;
            codec.unused[channel] = 32 - width;
            codec.read_mask[channel] = if is_signed { u32::MAX } else { mask };
            codec.write_mask[channel] = if fields[..channel].contains(&field) { 0 } else { mask };
            codec.least[channel] = if is_signed { !greatest as i32 } else { 0 };
            codec.greatest[channel] = greatest;
            codec.scale[channel] = 1.0 / greatest as f32;
        }
        codec
    }

    /// The pixel that a kernel would write for this colour, which is floats or integers as the format asks.
    pub fn pack(self, color: [u32; 4]) -> [u8; 16] {
        let (codec, mut pixel) = (self.codec(), 0u128);
        for (channel, field) in self.supported_fields().into_iter().enumerate() {
            let Some((first, _)) = field else { continue };
            let (bits, least, greatest) = (color[channel], codec.least[channel], codec.greatest[channel]);
            let real = f32::from_bits(bits);
            let normalized =
                |real: f32| (real.clamp(least.signum() as f32, 1.0) * greatest as f32).round_ties_even() as i32 as u32;
            let value = match codec.encoding {
                Encoding::Float => bits,
                Encoding::Half => half::f16::from_f32(real).to_bits().into(),
                Encoding::Srgb if channel < 3 => normalized(to_srgb(real.into()) as f32),
                Encoding::Normalized | Encoding::Srgb => normalized(real),
                Encoding::Integer if least < 0 => (bits as i32).clamp(least, greatest as i32) as u32,
                Encoding::Integer => bits.min(greatest),
            };
            pixel |= u128::from(value & codec.write_mask[channel]) << first;
        }
        pixel.to_le_bytes()
    }

    fn encoding(self) -> Encoding {
        match self.data_type {
            _ if matches!(self.order, CL_sRGBA | CL_sBGRA) => Encoding::Srgb,
            CL_FLOAT => Encoding::Float,
            CL_HALF_FLOAT => Encoding::Half,
            CL_SIGNED_INT8..=CL_UNSIGNED_INT32 | CL_UNSIGNED_INT10X6_EXT..=CL_UNSIGNED_INT14X2_EXT => Encoding::Integer,
            _ => Encoding::Normalized,
        }
    }

    fn supported_fields(self) -> [Option<Field>; 4] {
        self.fields().expect("only supported formats are given out")
    }

    /// Red, green, blue and alpha. `None` if the format is not supported.
    fn fields(self) -> Option<[Option<Field>; 4]> {
        let rgb = |red, green, blue| Some([Some(red), Some(green), Some(blue), None]);
        let width = match (self.order, self.data_type) {
            (CL_RGB, CL_UNORM_SHORT_565) => return rgb((11, 5), (5, 6), (0, 5)),
            (CL_RGB, CL_UNORM_SHORT_555) => return rgb((10, 5), (5, 5), (0, 5)),
            (CL_RGB, CL_UNORM_INT_101010) => return rgb((20, 10), (10, 10), (0, 10)),
            (CL_RGBA, CL_UNORM_INT_101010_2) => return Some([(22, 10), (12, 10), (2, 10), (0, 2)].map(Some)),
            (CL_ABGR, CL_UNORM_INT_2_101010_EXT) => return Some([(0, 10), (10, 10), (20, 10), (30, 2)].map(Some)),
            (_, CL_SNORM_INT8 | CL_UNORM_INT8 | CL_SIGNED_INT8 | CL_UNSIGNED_INT8) => 8,
            (_, CL_SNORM_INT16 | CL_UNORM_INT16 | CL_SIGNED_INT16 | CL_UNSIGNED_INT16 | CL_HALF_FLOAT) => 16,
            (_, CL_SIGNED_INT32 | CL_UNSIGNED_INT32 | CL_FLOAT) => 32,
            _ => return self.padded_fields(),
        };
        let is_real = self.encoding() != Encoding::Integer;
        // The channels that each component in memory feeds.
        let components: &[&str] = match self.order {
            CL_R => &["r"],
            CL_A => &["a"],
            CL_RG => &["r", "g"],
            CL_RA => &["r", "a"],
            CL_RGBA => &["r", "g", "b", "a"],
            CL_BGRA if width == 8 => &["b", "g", "r", "a"],
            CL_ARGB if width == 8 => &["a", "r", "g", "b"],
            CL_ABGR if width == 8 => &["a", "b", "g", "r"],
            CL_sRGBA if self.data_type == CL_UNORM_INT8 => &["r", "g", "b", "a"],
            CL_sBGRA if self.data_type == CL_UNORM_INT8 => &["b", "g", "r", "a"],
            CL_LUMINANCE if is_real => &["rgb"],
            CL_INTENSITY if is_real => &["rgba"],
            CL_DEPTH if matches!(self.data_type, CL_UNORM_INT16 | CL_FLOAT) => &["r"],
            _ => return None,
        };
        let place = |channel| components.iter().position(|fed| fed.contains(channel));
        Some(['r', 'g', 'b', 'a'].map(|channel| place(channel).map(|place| (place as u32 * width, width))))
    }

    fn padded_fields(self) -> Option<[Option<Field>; 4]> {
        let (_, width) = PADDED_TYPES.into_iter().find(|&(padded, _)| padded == self.data_type)?;
        let (_, channels) =
            [(CL_R, 1), (CL_RG, 2), (CL_RGBA, 4)].into_iter().find(|&(order, _)| order == self.order)?;
        Some([1, 2, 3, 4].map(|place| (place <= channels).then_some((place * 16 - width, width))))
    }
}

fn to_srgb(linear: f64) -> f64 {
    if linear <= 0.0031308 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

pub(super) fn from_srgb(encoded: f64) -> f64 {
    if encoded <= 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) }
}
