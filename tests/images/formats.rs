//! Every format, read, written and filled, against the specification's conversions.

use std::ptr::null_mut;

use half::f16;

use crate::support::cl::*;
use crate::support::{Format, Session, Shape, check};
use crate::{OPTIONS, random};

const PIXELS: usize = 67;

/// The types of extensions, which `cl-sys` lacks.
const UNORM_10X6: u32 = 0x10e1;
const UNORM_2_101010: u32 = 0x10e5;
const UINT_10X6: u32 = 0x10e6;
const UINT_12X4: u32 = 0x10e7;
const UINT_14X2: u32 = 0x10e8;
const UNORM_12X4: u32 = 0x10e9;
const UNORM_14X2: u32 = 0x10ea;

const SOURCE: &str = "
    #define COPY(NAME, T, SUFFIX) kernel void NAME(image2d_t from, write_only image2d_t to, global T *colors) { \\
        int2 at = (int2)(get_global_id(0), 0);                                                                  \\
        write_image##SUFFIX(to, at, colors[at.x]);                                                              \\
        colors[at.x] = read_image##SUFFIX(from, at);                                                            \\
    }
    COPY(reals, float4, f)
    COPY(integers, int4, i)";

fn formats(session: &Session) -> Vec<Format> {
    let (mut formats, mut count) = (vec![[0; 2]; 200], 0);
    let (context, list) = (session.context.raw(), formats.as_mut_ptr().cast());
    check(unsafe { clGetSupportedImageFormats(context, 0, CL_MEM_OBJECT_IMAGE2D, 200, list, &mut count) }).unwrap();
    let refusal = unsafe { clGetSupportedImageFormats(context, 0, CL_MEM_OBJECT_BUFFER, 0, null_mut(), &mut count) };
    assert_eq!(refusal, CL_INVALID_VALUE);
    formats.truncate(count as usize);
    formats
}

fn is_integer([_, data_type]: Format) -> bool {
    matches!(data_type, CL_SIGNED_INT8..=CL_UNSIGNED_INT32 | UINT_10X6..=UINT_14X2)
}

/// The unused bits below each component.
fn padding(data_type: u32) -> u32 {
    match data_type {
        UNORM_10X6 | UINT_10X6 => 6,
        UNORM_12X4 | UINT_12X4 => 4,
        UNORM_14X2 | UINT_14X2 => 2,
        _ => 0,
    }
}

/// The channels that each component feeds, and its width, from the lowest bits up.
fn components([order, data_type]: Format) -> Vec<(&'static str, u32)> {
    let width = match data_type {
        CL_UNORM_SHORT_565 => return vec![("b", 5), ("g", 6), ("r", 5)],
        CL_UNORM_SHORT_555 => return vec![("b", 5), ("g", 5), ("r", 5)],
        CL_UNORM_INT_101010 => return vec![("b", 10), ("g", 10), ("r", 10)],
        0x10e0 => return vec![("a", 2), ("b", 10), ("g", 10), ("r", 10)],
        UNORM_2_101010 => return vec![("r", 10), ("g", 10), ("b", 10), ("a", 2)],
        CL_SNORM_INT8 | CL_UNORM_INT8 | CL_SIGNED_INT8 | CL_UNSIGNED_INT8 => 8,
        CL_SIGNED_INT32 | CL_UNSIGNED_INT32 | CL_FLOAT => 32,
        _ => 16 - padding(data_type),
    };
    let names = match order {
        CL_R | CL_DEPTH => "r",
        CL_A => "a",
        CL_RG => "r g",
        CL_RA => "r a",
        CL_RGBA | CL_sRGBA => "r g b a",
        CL_BGRA | CL_sBGRA => "b g r a",
        CL_ARGB => "a r g b",
        CL_ABGR => "a b g r",
        CL_LUMINANCE => "rgb",
        CL_INTENSITY => "rgba",
        _ => panic!("the order {order:#x} is new"),
    };
    names.split(' ').map(|name| (name, width)).collect()
}

/// Each component of a pixel: the channels that it feeds, its value, and the least and greatest that it can have.
fn decode(format: Format, pixel: &[u8]) -> Vec<(&'static str, f64, [f64; 2])> {
    let mut bits = pixel.iter().rfold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
    let component = |(name, width): (&'static str, u32)| {
        bits >>= padding(format[1]);
        let field = (bits % (1 << width)) as u32;
        bits >>= width;
        let signed = f64::from((field << (32 - width)) as i32 >> (32 - width));
        let (count, all) = (2f64.powi(width as i32), [f64::NEG_INFINITY, f64::INFINITY]);
        let (value, range) = match format[1] {
            CL_FLOAT => (f32::from_bits(field).into(), all),
            CL_HALF_FLOAT => (f16::from_bits(field as u16).into(), all),
            CL_SIGNED_INT8..=CL_SIGNED_INT32 => (signed, [-count / 2.0, count / 2.0 - 1.0]),
            CL_UNSIGNED_INT8..=CL_UNSIGNED_INT32 | UINT_10X6..=UINT_14X2 => (field.into(), [0.0, count - 1.0]),
            CL_SNORM_INT8 | CL_SNORM_INT16 => ((signed / (count / 2.0 - 1.0)).max(-1.0), [-1.0, 1.0]),
            _ => (f64::from(field) / (count - 1.0), [0.0, 1.0]),
        };
        let linear = if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) };
        (name, if matches!(format[0], CL_sRGBA | CL_sBGRA) && name != "a" { linear } else { value }, range)
    };
    components(format).into_iter().map(component).collect()
}

fn value_of(format: Format, bits: u32) -> f64 {
    match format[1] {
        CL_SIGNED_INT8..=CL_SIGNED_INT32 => (bits as i32).into(),
        CL_UNSIGNED_INT8..=CL_UNSIGNED_INT32 | UINT_10X6..=UINT_14X2 => bits.into(),
        _ => f32::from_bits(bits).into(),
    }
}

/// The stored value must be the nearest that the format has.
#[track_caller]
fn check_stored(format: Format, pixel: &[u8], color: [u32; 4]) {
    for ((name, stored, [least, greatest]), (_, width)) in decode(format, pixel).into_iter().zip(components(format)) {
        let given = value_of(format, color["rgba".find(&name[..1]).unwrap()]);
        let wanted = if given.is_nan() && least.is_finite() { 0.0 } else { given.clamp(least, greatest) };
        let tolerance = match format {
            [_, CL_HALF_FLOAT] => wanted.abs() / 2048.0,
            [_, CL_SIGNED_INT8..=CL_UNSIGNED_INT32 | UINT_10X6..=UINT_14X2 | CL_FLOAT] => 0.0,
            // Half a step, times the slope of the curve.
            [CL_sRGBA | CL_sBGRA, _] if name != "a" => 0.52 / 255.0 * (2.28 * wanted.powf(1.4 / 2.4)).max(0.08),
            _ => 0.51 * (greatest - least) / (2f64.powi(width as i32) - 1.0 + least),
        };
        let is_near = (stored - wanted).abs() <= tolerance || stored == wanted || (stored.is_nan() && wanted.is_nan());
        assert!(is_near, "{format:x?} stored {stored} for {given} in {name}");
    }
}

#[test]
fn every_format_converts_as_specified() {
    let (session, mut random) = (Session::new(), random(1));
    let program = session.build(SOURCE, OPTIONS);
    let (reals, integers) = (program.kernel("reals"), program.kernel("integers"));
    let (formats, shape) = (formats(&session), Shape::of([PIXELS, 1, 0, 0]));
    assert_eq!(formats.len(), 111);
    for format in formats {
        let mut bytes: Vec<u8> = (0..PIXELS * 16).map(|_| random(256) as u8).collect();
        bytes[..16].fill(255);
        let mut channel = || match random(16) {
            _ if is_integer(format) => ((random(1 << 31) * 2) as i32 >> random(32)) as u32,
            0 => [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1.0, -1.0, 0.002][random(6)].to_bits(),
            _ => (random(2501) as f32 / 1000.0 - 1.25).to_bits(),
        };
        let colors: Vec<[u32; 4]> = (0..PIXELS).map(|_| [(); 4].map(|()| channel())).collect();
        let from = session.context.image(format, shape, &bytes);
        let [written, filled] = [(); 2].map(|()| session.context.blank_image(format, shape));
        let exchanged = session.buffer(&colors);
        session.run(
            if is_integer(format) { &integers } else { &reals },
            &[&from, &written, &exchanged],
            &[PIXELS],
            None,
        );

        let size = from.info::<usize>(CL_IMAGE_ELEMENT_SIZE);
        for (pixel, read) in bytes.chunks(size).zip(session.read(&exchanged)) {
            let components = decode(format, pixel);
            for (channel, bits) in "rgba".chars().zip(read) {
                let fed = components.iter().find(|(name, ..)| name.contains(channel));
                let (wanted, got) = (fed.map_or((channel == 'a').into(), |fed| fed.1), value_of(format, bits));
                let tolerance = if is_integer(format) || wanted.abs() == 1.0 { 0.0 } else { wanted.abs() * 1.8e-7 };
                let is_near = (got - wanted).abs() <= tolerance || got == wanted || (got.is_nan() && wanted.is_nan());
                assert!(is_near, "{format:x?} read {got} for {wanted} in {channel}");
            }
        }
        for (x, &color) in colors.iter().enumerate().take(6) {
            session.queue.try_fill_image(&filled, color, [x, 0, 0, 0], [PIXELS - x, 1, 1]).unwrap();
        }
        for (image, count) in [(written, PIXELS), (filled, 6)] {
            let stored = session.queue.read_image::<u8>(&image);
            stored.chunks(size).zip(&colors).take(count).for_each(|(pixel, &color)| check_stored(format, pixel, color));
        }
    }
}

#[test]
fn depth_and_half_colors_pass_through_a_read_write_image() {
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(read_write image2d_depth_t depth, read_write image2d_t color) {
            int2 at = (int2)(get_global_id(0), 0);
            write_imagef(depth, at, read_imagef(depth, at) + 1);
            atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
            write_imageh(color, at, read_imageh(color, at) * (half)read_imagef(depth, at));
        }";
    let (session, shape) = (Session::new(), Shape::of([3, 1, 0, 0]));
    let depth = session.context.image([CL_DEPTH, CL_FLOAT], shape, &[1f32, 2.0, 3.0]);
    let color = session.context.image([CL_R, CL_FLOAT], shape, &[0.5f32, 1.5, -2.0]);
    session.run(&session.build(source, OPTIONS).kernel("k"), &[&depth, &color], &[3], None);
    assert_eq!(session.queue.read_image::<f32>(&color), [1.0, 4.5, -8.0]);
}
