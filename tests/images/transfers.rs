//! Reading, writing, copying, filling and mapping.

use std::ptr::{null, null_mut};

use crate::support::cl::*;
use crate::support::{Image, Queue, Result, Session, Shape, check, create};
use crate::{SIZES, WORDS, random};

/// The index of each pixel of a region, in memory with these pitches in pixels.
fn indices(origin: [usize; 4], [width, rows, slices]: [usize; 3], [row, slice]: [usize; 2]) -> Vec<usize> {
    let index = |i: usize| {
        origin[0] + i % width + (origin[1] + i / width % rows) * row + (origin[2] + i / width / rows) * slice
    };
    (0..width * rows * slices).map(index).collect()
}

fn try_copy(queue: &Queue, from: (&Image, [usize; 4]), to: (&Image, [usize; 4]), region: [usize; 3]) -> Result<()> {
    let (source, target, region) = (from.1.as_ptr(), to.1.as_ptr(), region.as_ptr());
    check(unsafe {
        clEnqueueCopyImage(queue.raw(), from.0.raw(), to.0.raw(), source, target, region, 0, null(), null_mut())
    })
}

fn try_write(
    queue: &Queue,
    image: &Image,
    origin: [usize; 4],
    region: [usize; 3],
    [row, slice]: [usize; 2],
    from: &[u32],
) -> Result<()> {
    let (origin, region, from) = (origin.as_ptr(), region.as_ptr(), from.as_ptr().cast());
    check(unsafe {
        clEnqueueWriteImage(queue.raw(), image.raw(), CL_TRUE, origin, region, row, slice, from, 0, null(), null_mut())
    })
}

/// `visit` gets the first pixel and the two pitches in pixels.
fn mapped(
    queue: &Queue,
    image: &Image,
    origin: [usize; 4],
    region: [usize; 3],
    visit: impl FnOnce(*mut u32, [usize; 2]),
) {
    let (mut row, mut slice, flags) = (0, 0, CL_MAP_WRITE_INVALIDATE_REGION);
    let (queue, image, origin, region) = (queue.raw(), image.raw(), origin.as_ptr(), region.as_ptr());
    let map = |code: &mut _| unsafe {
        clEnqueueMapImage(
            queue,
            image,
            CL_TRUE,
            flags,
            origin,
            region,
            &mut row,
            &mut slice,
            0,
            null(),
            null_mut(),
            code,
        )
    };
    let pointer = create(map).unwrap();
    visit(pointer.cast(), [row / 4, slice / 4]);
    check(unsafe { clEnqueueUnmapMemObject(queue, image, pointer, 0, null(), null_mut()) }).unwrap();
}

#[test]
fn random_commands_change_their_region_and_nothing_else() {
    let (session, mut random) = (Session::new(), random(3));
    let queue = &session.queue;
    for size in SIZES {
        let shape = Shape { pitches: [36, 36 * 6], ..Shape::of(size) };
        let (whole, is_row_array) = (shape.region(), shape.kind == CL_MEM_OBJECT_IMAGE1D_ARRAY);
        let packed = [whole[0], whole[0] * whole[1]];
        let by_region = |[row, slice]: [usize; 2]| if is_row_array { [slice, 0] } else { [row, slice] };
        let data: Vec<u32> = (1000..2000).collect();
        let [image, other] = [(); 2].map(|()| session.context.image(WORDS, shape, &data));
        let first: Vec<_> = indices([0; 4], whole, by_region([9, 54])).into_iter().map(|index| data[index]).collect();
        let (mut model, buffer) = (first.clone(), session.buffer(&data));
        for step in 0..40 {
            let region = whole.map(|size| 1 + random(size));
            let [origin, source] = [(); 2]
                .map(|()| [0, 1, 2, 3].map(|axis| if axis < 3 { random(whole[axis] - region[axis] + 1) } else { 0 }));
            let (count, targets) = (region.iter().product(), indices(origin, region, packed));
            let (raw_origin, raw_region) = (origin.as_ptr(), region.as_ptr());
            let values: Vec<u32> = match step % 5 {
                0 => {
                    let pitches = [11, if size[2] + size[3] > 0 { 61 } else { 0 }];
                    try_write(queue, &image, origin, region, pitches.map(|pixels| 4 * pixels), &data).unwrap();
                    indices([0; 4], region, by_region(pitches)).into_iter().map(|index| data[index]).collect()
                }
                1 => {
                    queue.try_fill_image(&image, [step; 4], origin, region).unwrap();
                    vec![step; count]
                }
                2 => {
                    try_copy(queue, (&other, source), (&image, origin), region).unwrap();
                    indices(source, region, packed).into_iter().map(|index| first[index]).collect()
                }
                3 => {
                    let (queue, from, to) = (queue.raw(), buffer.raw(), image.raw());
                    check(unsafe {
                        clEnqueueCopyBufferToImage(queue, from, to, 12, raw_origin, raw_region, 0, null(), null_mut())
                    })
                    .unwrap();
                    data[3..][..count].to_vec()
                }
                _ => {
                    mapped(queue, &image, origin, region, |pixels, pitches| {
                        indices([0; 4], region, by_region(pitches))
                            .into_iter()
                            .for_each(|index| unsafe { *pixels.add(index) = step })
                    });
                    vec![step; count]
                }
            };
            targets.into_iter().zip(&values).for_each(|(index, &value)| model[index] = value);
            assert_eq!(queue.read_image::<u32>(&image), model, "{size:?}, step {step}");
            let copy = session.zeroed::<u32>(count);
            let (from, to) = (image.raw(), copy.raw());
            check(unsafe {
                clEnqueueCopyImageToBuffer(queue.raw(), from, to, raw_origin, raw_region, 0, 0, null(), null_mut())
            })
            .unwrap();
            assert_eq!(session.read(&copy), values);
        }
    }
}

#[test]
fn a_mapped_region_and_a_command_beside_it_both_take_effect() {
    let session = Session::new();
    let image = session.context.image(WORDS, Shape::of([3, 3, 0, 0]), &[0u32; 9]);
    mapped(&session.queue, &image, [1, 0, 0, 0], [1, 3, 1], |pixels, [row, _]| {
        session.queue.try_fill_image(&image, [2u32; 4], [2, 0, 0, 0], [1, 3, 1]).unwrap();
        session.queue.finish();
        (0..3).for_each(|y| unsafe { *pixels.add(y * row) = 1 });
    });
    assert_eq!(session.queue.read_image::<u32>(&image), [0, 1, 2].repeat(3));
}

#[test]
fn bad_regions_and_pitches_are_refused_and_change_nothing() {
    let session = Session::new();
    let (queue, data) = (&session.queue, [7u32; 64]);
    let image = session.context.image(WORDS, Shape::of([4, 4, 0, 0]), &[1u32; 16]);
    for (origin, region, pitches) in [
        ([0; 4], [5, 1, 1], [0, 0]),
        ([0; 4], [1, 0, 1], [0, 0]),
        ([0; 4], [1, 1, 2], [0, 0]),
        ([0, 0, 1, 0], [1, 1, 1], [0, 0]),
        ([usize::MAX, 0, 0, 0], [2, 1, 1], [0, 0]),
        ([2, 0, 0, 0], [usize::MAX, 1, 1], [0, 0]),
        ([0; 4], [4, 4, 1], [12, 0]),
        ([0; 4], [4, 4, 1], [usize::MAX / 2, 0]),
        ([0; 4], [4, 4, 1], [16, 64]),
    ] {
        assert_eq!(
            try_write(queue, &image, origin, region, pitches, &data),
            Err(CL_INVALID_VALUE),
            "{origin:?} {region:?}"
        );
    }
    assert_eq!(try_copy(queue, (&image, [0; 4]), (&image, [1, 1, 0, 0]), [2, 2, 1]), Err(CL_MEM_COPY_OVERLAP));
    assert_eq!(try_copy(queue, (&image, [0; 4]), (&image, [2, 1, 0, 0]), [2, 2, 1]), Ok(()));
    let reals = session.context.blank_image([CL_R, CL_FLOAT], image.shape);
    assert_eq!(try_copy(queue, (&reals, [0; 4]), (&image, [0; 4]), [1; 3]), Err(CL_IMAGE_FORMAT_MISMATCH));
    let buffer = Image { memory: session.zeroed(64), shape: image.shape };
    assert_eq!(try_copy(queue, (&buffer, [0; 4]), (&image, [0; 4]), [1; 3]), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(queue.try_read(&image.memory, &[]), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(queue.read_image::<u32>(&image), [1; 16]);
}
