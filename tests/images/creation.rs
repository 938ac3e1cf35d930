//! Making images, samplers and immutable objects, and passing them to kernels.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use crate::WORDS;
use crate::support::cl::*;
use crate::support::{Buffer, IMMUTABLE, Session, Shape, check, create, platform, query};

#[test]
fn bad_formats_and_descriptors_get_their_codes() {
    let session = Session::new();
    let (buffer, host) = (session.zeroed::<u32>(16), [0u32; 64]);
    let code = |flags, format, shape, host| session.context.try_image(flags, format, shape, host).unwrap_err();
    let (flat, volume) = (Shape::of([4, 4, 0, 0]), Shape::of([2, 2, 2, 0]));
    for (format, shape, wanted) in [
        ([CL_RGBA, CL_UNORM_SHORT_565], flat, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
        ([CL_FLOAT, CL_R], flat, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
        ([CL_BGRA, CL_FLOAT], flat, CL_IMAGE_FORMAT_NOT_SUPPORTED),
        ([CL_DEPTH, CL_FLOAT], volume, CL_IMAGE_FORMAT_NOT_SUPPORTED),
        (WORDS, Shape { kind: CL_MEM_OBJECT_BUFFER, ..flat }, CL_INVALID_IMAGE_DESCRIPTOR),
        (WORDS, Shape { kind: CL_MEM_OBJECT_IMAGE1D_BUFFER, ..flat }, CL_INVALID_IMAGE_DESCRIPTOR),
        (WORDS, Shape { samples: 1, ..flat }, CL_INVALID_IMAGE_DESCRIPTOR),
        (WORDS, Shape { levels: 99, ..flat }, CL_INVALID_IMAGE_DESCRIPTOR),
        (WORDS, Shape { pitches: [16, 0], ..flat }, CL_INVALID_IMAGE_DESCRIPTOR),
        (WORDS, Shape::of([0, 4, 0, 0]), CL_INVALID_IMAGE_SIZE),
        (WORDS, Shape::of([4, usize::MAX, 0, 0]), CL_INVALID_IMAGE_SIZE),
        (WORDS, Shape::of([2048, 2048, 2048, 0]), CL_INVALID_IMAGE_SIZE),
        (WORDS, Shape { parent: buffer.raw(), ..Shape::of([4, 5, 0, 0]) }, CL_INVALID_IMAGE_SIZE),
        (WORDS, Shape { parent: buffer.raw(), pitches: [18, 0], ..flat }, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
        (WORDS, Shape { parent: session.context.raw(), ..flat }, CL_INVALID_IMAGE_DESCRIPTOR),
    ] {
        assert_eq!(code(0, format, shape, null()), wanted, "{format:x?} {shape:?}");
    }
    for (shape, wanted) in [
        (Shape { pitches: [12, 0], ..flat }, CL_INVALID_IMAGE_DESCRIPTOR),
        (Shape { pitches: [8, 20], ..volume }, CL_INVALID_IMAGE_DESCRIPTOR),
        (Shape { pitches: [1 << 63, 0], ..flat }, CL_INVALID_IMAGE_SIZE),
        (Shape { pitches: [8, 1 << 63], ..volume }, CL_INVALID_IMAGE_SIZE),
        (Shape { levels: 2, ..flat }, CL_INVALID_IMAGE_DESCRIPTOR),
        (Shape { parent: buffer.raw(), ..flat }, CL_INVALID_VALUE),
    ] {
        assert_eq!(code(CL_MEM_COPY_HOST_PTR, WORDS, shape, host.as_ptr().cast()), wanted, "{shape:?}");
    }
    assert_eq!(code(CL_MEM_USE_HOST_PTR, WORDS, flat, null()), CL_INVALID_HOST_PTR);
    for bad in [(CL_SAMPLER_ADDRESSING_MODE, CL_FILTER_LINEAR), (CL_SAMPLER_FILTER_MODE, 0), (CL_SAMPLER_CONTEXT, 0)] {
        assert_eq!(session.context.try_sampler(&[bad]).unwrap_err(), CL_INVALID_VALUE);
    }
}

#[test]
fn views_share_their_parents_bytes_and_keep_it_alive() {
    let session = Session::new();
    let buffer = session.zeroed::<u32>(64);
    let part = buffer.try_part(32..64, 0).unwrap();
    let shape = Shape { pitches: [12, 0], parent: part.raw(), ..Shape::of([2, 2, 0, 0]) };
    let plain = session.context.blank_image([CL_RGBA, CL_UNORM_INT8], shape);
    let view = |order, shape| {
        session.context.try_image(0, [order, CL_UNORM_INT8], Shape { parent: plain.raw(), ..shape }, null())
    };
    assert_eq!(view(CL_BGRA, shape).unwrap_err(), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    assert_eq!(view(CL_sRGBA, Shape::of([1, 2, 0, 0])).unwrap_err(), CL_INVALID_IMAGE_DESCRIPTOR);
    let srgb = view(CL_sRGBA, shape).unwrap();
    assert_eq!((plain.info::<cl_mem>(CL_IMAGE_BUFFER), srgb.info::<usize>(CL_IMAGE_ROW_PITCH)), (part.raw(), 12));
    drop((plain, part));
    session.queue.try_fill_image(&srgb, [0.5f32, 0.0, 1.0, 0.0], [1, 0, 0, 0], [1, 2, 1]).unwrap();
    assert_eq!(session.read(&buffer)[32..38], [0, 0xff00bc, 0, 0, 0xff00bc, 0]);
}

#[test]
fn requirements_agree_with_creation() {
    type Ask = unsafe extern "C" fn(
        cl_context,
        *const u64,
        u64,
        *const u32,
        *const Shape,
        u32,
        usize,
        *mut c_void,
        *mut usize,
    ) -> cl_int;
    let session = Session::new();
    let address =
        unsafe { clGetExtensionFunctionAddressForPlatform(platform(), c"clGetImageRequirementsInfoEXT".as_ptr()) };
    let function: Ask = unsafe { std::mem::transmute::<*mut c_void, Option<Ask>>(address) }.unwrap();
    let (shape, context) = (Shape { levels: 3, ..Shape::of([5, 4, 0, 2]) }, session.context.raw());
    let ask = |name| {
        query::<u32>(|size, value, ret| unsafe {
            function(context, null(), 0, WORDS.as_ptr(), &shape, name, size, value, ret)
        })
    };
    let [size, most_depth, most_layers] = [0x12b2, 0x12b5, 0x12b6].map(ask);
    assert_eq!(size, Ok(vec![(20 + 4 + 1) * 2 * 4, 0]));
    assert_eq!(session.context.blank_image(WORDS, shape).memory.memory.info::<usize>(CL_MEM_SIZE), 200);
    assert_eq!(most_depth, Err(CL_INVALID_IMAGE_DESCRIPTOR));
    assert_eq!(most_layers, Ok(vec![session.device.info::<usize>(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE) as u32]));
}

#[test]
fn arguments_are_described_and_checked() {
    let session = Session::new();
    let source = "kernel void k(image2d_t from, write_only image2d_t to, sampler_t sampler, global int *plain) {}";
    let kernel = session.build(source, "").kernel("k");
    let info = |index, name| {
        query::<u32>(|size, value, ret| unsafe { clGetKernelArgInfo(kernel.raw(), index, name, size, value, ret) })
    };
    let accesses = [CL_KERNEL_ARG_ACCESS_READ_ONLY, CL_KERNEL_ARG_ACCESS_WRITE_ONLY, CL_KERNEL_ARG_ACCESS_NONE];
    assert_eq!([0, 1, 2].map(|index| info(index, CL_KERNEL_ARG_ACCESS_QUALIFIER).unwrap()[0]), accesses);
    let image = |flags| session.context.try_image(flags, WORDS, Shape::of([1, 1, 0, 0]), null()).unwrap();
    assert_eq!(kernel.try_set(0, &image(CL_MEM_WRITE_ONLY)), Err(CL_INVALID_ARG_VALUE));
    assert_eq!(kernel.try_set(1, &image(CL_MEM_READ_ONLY)), Err(CL_INVALID_ARG_VALUE));
    assert_eq!(kernel.try_set(0, &session.zeroed::<u32>(1)), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(kernel.try_set(0, &null_mut::<c_void>()), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(kernel.try_set(2, &image(0)), Err(CL_INVALID_SAMPLER));
    assert_eq!(kernel.try_set(2, &0u32), Err(CL_INVALID_ARG_SIZE));
    assert_eq!(kernel.try_set(3, &image(0)), Err(CL_INVALID_MEM_OBJECT));
}

#[test]
fn immutable_memory_is_read_but_never_written() {
    let (session, mut content) = (Session::new(), [5u32; 64]);
    let (queue, host) = (&session.queue, content.as_mut_ptr().cast());
    let make = |flags, host| create(|code| unsafe { clCreateBuffer(session.context.raw(), flags, 256, host, code) });
    assert_eq!(make(IMMUTABLE, null_mut()), Err(CL_INVALID_VALUE));
    assert_eq!(make(IMMUTABLE | CL_MEM_COPY_HOST_PTR | CL_MEM_READ_WRITE, host), Err(CL_INVALID_VALUE));
    let buffer = unsafe { Buffer::<u32>::from_raw(make(IMMUTABLE | CL_MEM_COPY_HOST_PTR, host).unwrap(), 64) };
    assert_eq!(buffer.try_part(0..32, CL_MEM_WRITE_ONLY).unwrap_err(), CL_INVALID_VALUE);
    let (part, other) = (buffer.try_part(0..32, 0).unwrap(), session.zeroed::<u32>(32));
    let (raw, to) = (queue.raw(), part.raw());
    for outcome in unsafe {
        [
            check(clEnqueueWriteBuffer(raw, to, CL_TRUE, 0, 4, host, 0, null(), null_mut())),
            check(clEnqueueFillBuffer(raw, to, host, 4, 0, 4, 0, null(), null_mut())),
            check(clEnqueueCopyBuffer(raw, other.raw(), to, 0, 0, 4, 0, null(), null_mut())),
            create(|code| clEnqueueMapBuffer(raw, to, CL_TRUE, CL_MAP_WRITE, 0, 4, 0, null(), null_mut(), code))
                .map(drop),
        ]
    } {
        assert_eq!(outcome, Err(CL_INVALID_OPERATION));
    }
    let kernel = session.build("kernel void k(global const uint *from, global uint *to) {}", "").kernel("k");
    assert_eq!([0, 1].map(|index| kernel.try_set(index, &part)), [Ok(()), Err(CL_INVALID_ARG_VALUE)]);
    let shape = Shape { parent: buffer.raw(), ..Shape::of([2, 2, 0, 0]) };
    assert_eq!(session.context.try_image(0, WORDS, shape, null()).unwrap_err(), CL_INVALID_VALUE);
    let image = session.context.try_image(IMMUTABLE, WORDS, shape, null()).unwrap();
    assert_eq!(queue.try_fill_image(&image, [0u32; 4], [0; 4], [1; 3]), Err(CL_INVALID_OPERATION));
    assert_eq!((queue.read_image::<u32>(&image), session.read(&buffer)), (vec![5; 4], vec![5; 64]));
}
