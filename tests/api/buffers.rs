use std::ffi::c_void;
use std::ptr::{null, null_mut};

use crate::support::cl::*;
use crate::support::*;
use crate::{Inbox, fold, fold_kernel, random};

/// A box's origin, row pitch and slice pitch.
type Side = ([usize; 3], usize, usize);

fn copy_rect(
    session: &Session,
    from: &Buffer<u8>,
    a: Side,
    to: &Buffer<u8>,
    b: Side,
    region: [usize; 3],
) -> Result<()> {
    let (queue, region) = (session.queue.raw(), region.as_ptr());
    check(unsafe {
        clEnqueueCopyBufferRect(
            queue,
            from.raw(),
            to.raw(),
            a.0.as_ptr(),
            b.0.as_ptr(),
            region,
            a.1,
            a.2,
            b.1,
            b.2,
            0,
            null(),
            null_mut(),
        )
    })
}

fn offsets(([x, y, z], row, slice): Side, [width, height, depth]: [usize; 3]) -> Vec<usize> {
    let rows = (z..z + depth).flat_map(|z| (y..y + height).map(move |y| z * slice + y * row));
    rows.flat_map(|start| start + x..start + x + width).collect()
}

#[test]
fn writes_copies_and_fills_reach_their_bytes_only() {
    let session = Session::new();
    let (a, b) = (session.zeroed::<u32>(96), session.zeroed::<u32>(96));
    session.queue.write(&a, 30, &[1, 2, 3, 4]);
    session.queue.fill(&a.try_part(64..70, 0).unwrap(), 9, &[]);
    session.queue.copy(&a.try_part(32..96, 0).unwrap(), &b, &[]);
    let mut expected = [0; 96];
    expected[..2].copy_from_slice(&[3, 4]);
    expected[32..38].fill(9);
    assert_eq!(session.read(&b), expected);
}

#[test]
fn a_rectangular_copy_within_a_buffer_is_refused_exactly_when_it_overlaps() {
    let (session, mut random) = (Session::new(), random(1));
    let mut model: Vec<u8> = (0..1024).map(|_| random(256) as u8).collect();
    let buffer = session.buffer(&model);
    let mut refusals = 0;
    for _ in 0..200 {
        let region = [1 + random(6), 1 + random(4), 1 + random(3)];
        let [from, to] = [(); 2].map(|()| ([random(12), random(5), random(2)], 12, 72));
        let (read, written) = (offsets(from, region), offsets(to, region));
        let outcome = copy_rect(&session, &buffer, from, &buffer, to, region);
        if read.iter().any(|offset| written.contains(offset)) {
            assert_eq!(outcome, Err(CL_MEM_COPY_OVERLAP));
            refusals += 1;
        } else {
            outcome.unwrap();
            read.into_iter().zip(written).for_each(|(from, to)| model[to] = model[from]);
        }
    }
    assert!((10..190).contains(&refusals));
    assert_eq!(session.read(&buffer), model);
}

#[test]
fn rectangular_reads_and_writes_honour_both_pitches() {
    let session = Session::new();
    let (buffer, region) = (session.zeroed::<u8>(400), [5, 3, 2]);
    let (device, host): (Side, Side) = (([2, 1, 1], 10, 50), ([1, 2, 0], 7, 42));
    let (source, mut back) = ((1..=200).collect::<Vec<u8>>(), [0u8; 200]);
    let (queue, origin, host_origin, size) = (session.queue.raw(), device.0.as_ptr(), host.0.as_ptr(), region.as_ptr());
    let (from, to) = (source.as_ptr().cast(), back.as_mut_ptr().cast());
    unsafe {
        check(clEnqueueWriteBufferRect(
            queue,
            buffer.raw(),
            0,
            origin,
            host_origin,
            size,
            10,
            50,
            7,
            42,
            from,
            0,
            null(),
            null_mut(),
        ))
        .unwrap();
        check(clEnqueueReadBufferRect(
            queue,
            buffer.raw(),
            1,
            origin,
            host_origin,
            size,
            10,
            50,
            7,
            42,
            to,
            0,
            null(),
            null_mut(),
        ))
        .unwrap();
    }
    let (mut stored, mut returned) = ([0; 400], [0; 200]);
    for (on_device, on_host) in offsets(device, region).into_iter().zip(offsets(host, region)) {
        (stored[on_device], returned[on_host]) = (source[on_host], source[on_host]);
    }
    assert_eq!(session.read(&buffer), stored);
    assert_eq!(back, returned);
}

#[test]
fn sizes_that_wrap_or_stray_are_refused() {
    let session = Session::new();
    let (a, b, queue) = (session.zeroed::<u8>(256), session.zeroed::<u8>(256), session.queue.raw());
    let mut bytes = [0u8; 256];
    let host: *mut c_void = bytes.as_mut_ptr().cast();
    for (offset, size) in [(usize::MAX - 127, 128), (128, usize::MAX - 127), (256, 128), (0, 384)] {
        let codes = unsafe {
            [
                clEnqueueReadBuffer(queue, a.raw(), 1, offset, size, host, 0, null(), null_mut()),
                clEnqueueWriteBuffer(queue, a.raw(), 1, offset, size, host, 0, null(), null_mut()),
                clEnqueueCopyBuffer(queue, a.raw(), b.raw(), offset, 0, size, 0, null(), null_mut()),
                clEnqueueCopyBuffer(queue, a.raw(), b.raw(), 0, offset, size, 0, null(), null_mut()),
                clEnqueueFillBuffer(queue, a.raw(), host, 4, offset, size, 0, null(), null_mut()),
                create(|code| {
                    clEnqueueMapBuffer(queue, a.raw(), 1, CL_MAP_READ, offset, size, 0, null(), null_mut(), code)
                })
                .unwrap_err(),
                create(|code| {
                    clCreateSubBuffer(a.raw(), 0, CL_BUFFER_CREATE_TYPE_REGION, [offset, size].as_ptr().cast(), code)
                })
                .unwrap_err(),
            ]
        };
        assert_eq!(codes, [CL_INVALID_VALUE; 7], "{offset} + {size}");
    }
    let start = ([0; 3], 64, 0);
    assert_eq!(copy_rect(&session, &a, ([0, 1 << 58, 0], 64, 0), &b, start, [16, 1, 1]), Err(CL_INVALID_VALUE));
    assert_eq!(copy_rect(&session, &a, start, &b, start, [16, (1 << 58) + 1, 1]), Err(CL_INVALID_VALUE));
    assert_eq!(copy_rect(&session, &a, ([0; 3], 16, 40), &b, start, [16, 2, 1]), Err(CL_INVALID_VALUE));
    assert_eq!(copy_rect(&session, &a, start, &a, ([32, 0, 0], 64, 128), [16, 1, 1]), Err(CL_INVALID_VALUE));
    for size in [0, usize::MAX] {
        assert_eq!(session.context.try_buffer::<u8>(0, size).unwrap_err(), CL_INVALID_BUFFER_SIZE);
    }
    assert_eq!(a.try_part(4..8, 0).unwrap_err(), CL_MISALIGNED_SUB_BUFFER_OFFSET);
}

#[test]
fn flags_limit_the_host_and_sub_buffers() {
    let session = Session::new();
    let make = |flags| session.context.try_buffer::<u8>(flags, 256);
    for flags in [CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY, 1 << 40] {
        assert_eq!(make(flags).unwrap_err(), CL_INVALID_VALUE);
    }
    assert_eq!(make(CL_MEM_USE_HOST_PTR).unwrap_err(), CL_INVALID_HOST_PTR);

    let flags = CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_ALLOC_HOST_PTR;
    let parent = make(flags).unwrap();
    for wider in [CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY, CL_MEM_HOST_READ_ONLY, CL_MEM_ALLOC_HOST_PTR] {
        assert_eq!(parent.try_part(0..4, wider).unwrap_err(), CL_INVALID_VALUE);
    }
    let part = parent.try_part(128..132, 0).unwrap();
    assert_eq!(part.memory.info::<cl_mem_flags>(CL_MEM_FLAGS), flags);
    assert_eq!(part.try_part(0..1, 0).unwrap_err(), CL_INVALID_MEM_OBJECT);
    assert_eq!(session.queue.try_read(&part, &[]), Err(CL_INVALID_OPERATION));
}

#[test]
fn maps_show_kernels_writes_and_kernels_see_the_hosts() {
    let session = Session::new();
    let buffer = session.buffer(&[1u32; 64]);
    let kernel = fold_kernel(&session, &buffer, 2);
    session.queue.launch(&kernel, &[64], &[]);
    session.queue.mapped(&buffer, CL_MAP_READ | CL_MAP_WRITE, |values| {
        assert_eq!(values, [fold(1, 2); 64]);
        assert_eq!(buffer.memory.info::<cl_uint>(CL_MEM_MAP_COUNT), 1);
        values.fill(7);
    });
    session.queue.launch(&kernel, &[64], &[]);
    assert_eq!(session.read(&buffer), [fold(7, 2); 64]);
    let stray = unsafe { clEnqueueUnmapMemObject(session.queue.raw(), buffer.raw(), 64 as _, 0, null(), null_mut()) };
    assert_eq!(stray, CL_INVALID_VALUE);
}

#[test]
fn a_buffer_on_the_hosts_memory_maps_to_that_memory() {
    let session = Session::new();
    let mut host = vec![5u32; 65];
    // One word off whatever alignment the allocator gave.
    let pointer = host[1..].as_mut_ptr().cast();
    let raw = create(|code| unsafe { clCreateBuffer(session.context.raw(), CL_MEM_USE_HOST_PTR, 256, pointer, code) });
    let buffer = unsafe { Buffer::<u32>::from_raw(raw.unwrap(), 64) };
    session.queue.launch(&fold_kernel(&session, &buffer, 1), &[64], &[]);
    session.queue.mapped(&buffer, CL_MAP_READ, |values| assert_eq!(values.as_mut_ptr().cast(), pointer));
    session.queue.finish();
    drop(buffer);
    assert_eq!((host[0], &host[1..]), (5, &[16; 64][..]));
}

#[test]
fn a_released_buffer_lives_until_its_commands_end_and_no_longer() {
    extern "C" fn first(_: cl_mem, inbox: *mut c_void) {
        Inbox::send(inbox, 1u8);
    }
    extern "C" fn second(_: cl_mem, inbox: *mut c_void) {
        Inbox::send(inbox, 2u8);
    }
    let (session, inbox) = (Session::new(), Inbox::<u8>::new());
    let (buffer, gate) = (session.zeroed::<u32>(64), session.context.user_event());
    for callback in [first, second] {
        check(unsafe { clSetMemObjectDestructorCallback(buffer.raw(), Some(callback), inbox.user_data()) }).unwrap();
    }
    let kernel = fold_kernel(&session, &buffer, 1);
    session.queue.launch(&kernel, &[64], &[&gate]);
    drop(buffer);
    assert!(inbox.is_empty());
    gate.try_set_status(CL_COMPLETE).unwrap();
    assert_eq!([inbox.next(), inbox.next()], [2, 1]);
    assert_eq!(session.queue.try_launch(&kernel, None, &[64], None, &[]), Err(CL_INVALID_KERNEL_ARGS));
}
