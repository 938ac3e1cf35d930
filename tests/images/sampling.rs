//! Addressing, filtering and mipmaps, against the specification's formulas.

use crate::support::cl::*;
use crate::support::{Device, Format, Session, Shape};
use crate::{OPTIONS, SIZES, WORDS, random};

const REALS: Format = [CL_RA, CL_FLOAT];
const MIP_FILTER_MODE: cl_uint = 0x1155;
const LOD_MIN: cl_uint = 0x1156;
const LOD_MAX: cl_uint = 0x1157;

/// The type and the coordinates of each of [`SIZES`].
const TYPES: [(&str, &str); 5] = [
    ("image1d_t", "x"),
    ("image1d_array_t", "xy"),
    ("image2d_t", "xy"),
    ("image2d_array_t", "xyzw"),
    ("image3d_t", "xyzw"),
];

/// The pixels on one axis and their weights. `None` is the border.
fn taps(mut at: f32, size: usize, [normalized, addressing, filter]: [cl_uint; 3]) -> Vec<(Option<usize>, f32)> {
    at = match addressing {
        CL_ADDRESS_REPEAT => at - at.floor(),
        CL_ADDRESS_MIRRORED_REPEAT => (at - 2.0 * (at / 2.0).round_ties_even()).abs(),
        _ => at,
    } * if normalized == CL_TRUE { size as f32 } else { 1.0 };
    let (low, size) = ((at - 0.5).floor(), size as i64);
    let pixel = |index: f32| match addressing {
        CL_ADDRESS_REPEAT => Some((index as i64).rem_euclid(size) as usize),
        CL_ADDRESS_CLAMP => (0..size).contains(&(index as i64)).then_some(index as usize),
        _ => Some((index as i64).clamp(0, size - 1) as usize),
    };
    match filter {
        CL_FILTER_NEAREST => vec![(pixel(at.floor()), 1.0)],
        _ => vec![(pixel(low), 1.5 - at + low), (pixel(low + 1.0), at - 0.5 - low)],
    }
}

fn sample(shape: Shape, pixels: &[[f32; 2]], at: [f32; 4], modes: [cl_uint; 3]) -> f32 {
    let count = shape.size.iter().filter(|&&size| size > 0).count();
    let (mut all, mut pitch) = (vec![(Some(0), 1.0)], 1);
    for (axis, size) in shape.region().into_iter().enumerate().take(count) {
        let layer = vec![(Some((at[axis].round_ties_even().max(0.0) as usize).min(size - 1)), 1.0)];
        let own = if shape.size[3] > 0 && axis == count - 1 { layer } else { taps(at[axis], size, modes) };
        let cross = |&(index, weight): &(Option<usize>, f32)| {
            own.iter()
                .map(move |&(step, share)| (index.zip(step).map(|(index, step)| index + step * pitch), weight * share))
        };
        all = all.iter().flat_map(cross).collect();
        pitch *= size;
    }
    all.into_iter().map(|(index, weight)| index.map_or(0.0, |index| pixels[index][0]) * weight).sum()
}

#[test]
fn every_sampler_follows_the_formulas_and_no_coordinate_leaves_the_image() {
    let (session, mut random) = (Session::new(), random(2));
    for (size, (ty, parts)) in SIZES.into_iter().zip(TYPES) {
        let source = format!(
            "kernel void k({ty} image, sampler_t sampler, global float4 *at, global float2 *out) {{
                size_t i = get_global_id(0);
                out[i] = (float2)(read_imagef(image, sampler, at[i].{parts}).x,
                                  read_imagef(image, sampler, convert_int4_sat_rtn(at[i]).{parts}).x);
            }}"
        );
        let (kernel, shape) = (session.build(source, OPTIONS).kernel("k"), Shape::of(size));
        let pixels: Vec<_> = (0..7 * 5 * 3).map(|_| [random(1000) as f32, 1.0]).collect();
        let image = session.context.image(REALS, shape, &pixels);
        let repeating = [CL_ADDRESS_REPEAT, CL_ADDRESS_MIRRORED_REPEAT].map(|addressing| (CL_TRUE, addressing));
        let clamping = [CL_ADDRESS_CLAMP, CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_NONE]
            .map(|mode| [(CL_FALSE, mode), (CL_TRUE, mode)]);
        for &(normalized, addressing) in repeating.iter().chain(clamping.as_flattened()) {
            for filter in [CL_FILTER_NEAREST, CL_FILTER_LINEAR] {
                let modes = [normalized, addressing, filter];
                let names = [CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE];
                let sampler =
                    session.context.try_sampler(&[0, 1, 2].map(|index| (names[index], modes[index]))).unwrap();
                let step = if normalized == CL_TRUE { 1.0 / 64.0 } else { 1.0 / 16.0 };
                let mut places: Vec<_> =
                    (0..50).map(|_| [(); 4].map(|()| (random(224) as f32 - 80.0) * step)).collect();
                let absurd = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, -3e9, 3e9, 0.0];
                places.extend((0..14).map(|_| [(); 4].map(|()| absurd[random(7)])));
                let out = session.zeroed::<[f32; 2]>(64);
                session.run(&kernel, &[&image, &sampler, &session.buffer(&places), &out], &[64], None);
                for (index, (at, [real, whole])) in places.into_iter().zip(session.read(&out)).enumerate() {
                    if index >= 50 {
                        let is_pixel = |value| value == 0.0 || pixels.iter().any(|pixel| pixel[0] == value);
                        assert!(
                            is_pixel(whole) && (filter == CL_FILTER_LINEAR || is_pixel(real)),
                            "{ty} {modes:x?} {at:?}"
                        );
                        continue;
                    }
                    let wanted = sample(shape, &pixels, at, modes);
                    assert!((real - wanted).abs() < 1e-3, "{ty} {modes:x?} {at:?}: {real} for {wanted}");
                    if normalized == CL_FALSE && filter == CL_FILTER_NEAREST {
                        assert_eq!(whole, sample(shape, &pixels, at.map(f32::floor), modes), "{ty} {modes:x?} {at:?}");
                    }
                }
            }
        }
    }
}

#[test]
fn the_border_is_opaque_only_without_alpha_and_inline_samplers_work() {
    let source = "kernel void k(image2d_t image, global float4 *out) {
        const sampler_t sampler = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;
        *out = read_imagef(image, sampler, (float2)(-0.25f, 0.5f));
    }";
    let session = Session::new();
    let (kernel, out) = (session.build(source, "").kernel("k"), session.zeroed::<[f32; 4]>(1));
    for (order, wanted) in [
        (CL_RG, [2.0, 1.0, 0.0, 1.0]),
        (CL_RA, [2.0, 0.0, 0.0, 1.0]),
        (CL_INTENSITY, [2.0; 4]),
        (CL_A, [0.0, 0.0, 0.0, 2.0]),
    ] {
        let image = session.context.image([order, CL_FLOAT], Shape::of([1, 1, 0, 0]), &[8f32, 4.0]);
        session.run(&kernel, &[&image, &out], &[1], None);
        assert_eq!(session.read(&out), [wanted], "{order:x}");
    }
}

#[test]
fn writes_outside_the_image_are_dropped() {
    let source = "kernel void k(write_only image3d_t image) {
        int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0) - 2;
        write_imageui(image, at, (uint4)(get_image_width(image) + get_image_height(image) + get_image_depth(image)));
        write_imageui(image, at + INT_MIN + 2, (uint4)1);
    }";
    let session = Session::new();
    let buffer = session.zeroed::<u32>(100);
    let shape = Shape { pitches: [16, 48], parent: buffer.raw(), ..Shape::of([3, 2, 2, 0]) };
    let image = session.context.blank_image(WORDS, shape);
    session.run(&session.build(source, OPTIONS).kernel("k"), &[&image], &[8, 8, 8], None);
    let wanted: Vec<_> = (0..100).map(|i| if i % 4 < 3 && i % 12 < 8 && i < 24 { 7 } else { 0 }).collect();
    assert_eq!(session.read(&buffer), wanted);
}

#[test]
fn levels_are_written_chosen_and_blended() {
    let source = "
        #pragma OPENCL EXTENSION cl_khr_mipmap_image : enable
        #pragma OPENCL EXTENSION cl_khr_mipmap_image_writes : enable
        kernel void paint(write_only image2d_t image) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            for (int level = -1; level <= get_image_num_mip_levels(image); level++)
                write_imagef(image, at, level, (float4)(100 * level + at.x));
        }
        kernel void look(image2d_t image, sampler_t sampler, global float *detail) {
            size_t i = get_global_id(0);
            float2 at = (float2)(0.99f, 0.5f);
            detail[i] = i == 0 ? read_imagef(image, sampler, at, (float2)(0.01f, 0), (float2)(0, 0.5f)).x
                               : read_imagef(image, sampler, at, detail[i]).x;
        }";
    let session = Session::new();
    let program = session.build(source, OPTIONS);
    let image = session.context.blank_image([CL_R, CL_FLOAT], Shape { levels: 4, ..Shape::of([9, 4, 0, 0]) });
    session.run(&program.kernel("paint"), &[&image], &[9, 4], None);
    assert_eq!(session.queue.try_read_image(&image, [0, 0, 2, 0], [2, 1, 1]), Ok(vec![200f32, 201.0]));
    assert_eq!(session.queue.try_read_image::<f32>(&image, [0, 0, 2, 0], [3, 1, 1]), Err(CL_INVALID_VALUE));
    assert_eq!(session.queue.try_read_image::<f32>(&image, [0, 0, 4, 0], [1, 1, 1]), Err(CL_INVALID_MIP_LEVEL));
    let look = |properties: &[_]| {
        let detail = session.buffer(&[0.0, -1.0, 0.25, 1.75, 99.0, f32::NAN]);
        session.run(
            &program.kernel("look"),
            &[&image, &session.context.try_sampler(properties).unwrap(), &detail],
            &[6],
            None,
        );
        session.read(&detail)
    };
    assert_eq!(look(&[]), [103.0, 8.0, 8.0, 201.0, 300.0, 8.0]);
    assert_eq!(look(&[(MIP_FILTER_MODE, CL_FILTER_LINEAR)]), [103.0, 8.0, 31.75, 176.5, 300.0, 8.0]);
    assert_eq!(
        look(&[(LOD_MIN, 1f32.to_bits()), (LOD_MAX, 2f32.to_bits())]),
        [103.0, 103.0, 103.0, 201.0, 201.0, 103.0]
    );
}

#[test]
fn cpu_only_sub_groups_move_blocks_of_an_image() {
    let session = Session::on(Device::cpu());
    let source = "kernel void k(image2d_t from, write_only image2d_t to) {
        intel_sub_group_block_write2(to, (int2)(0, 0), intel_sub_group_block_read2(from, (int2)(4, 1)));
    }";
    let shape = Shape::of([4, 2, 0, 0]);
    let [from, to] = [(); 2].map(|()| session.context.image(WORDS, shape, &[0u32, 1, 2, 3, 4, 5, 6, 7]));
    session.run(&session.build(source, "").kernel("k"), &[&from, &to], &[16], Some(&[16]));
    assert_eq!(session.queue.read_image::<u32>(&to), [5, 6, 7, 7, 5, 6, 7, 7]);
}
