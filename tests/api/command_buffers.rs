//! Recording, replaying and updating command buffers.

use std::ffi::c_void;

use crate::support::cl::*;
use crate::support::{Change, CommandBuffer, Context, MUTABLE, NULL, Session, Shape, check, isolated};
use crate::{FOLD, call, fold, fold_kernel};

const INVALID_COMMAND_BUFFER: cl_int = -1138;
const INVALID_SYNC_POINT_WAIT_LIST: cl_int = -1139;
const INVALID_MUTABLE_COMMAND: cl_int = -1141;
const UPDATABLE_FIELDS: u64 = 0x12b1;

#[test]
fn commands_replay_in_order_with_the_arguments_that_were_recorded() {
    let session = Session::new();
    let (data, step, copy) = (session.buffer(&[1u32; 70]), session.zeroed::<u32>(70), session.zeroed::<u32>(70));
    let kernel = fold_kernel(&session, &data, 0);
    let buffer = CommandBuffer::of(&session.queue, |buffer| {
        buffer.try_fill(&step, 5, &[]).unwrap();
        for (target, k) in [(&data, 1u32), (&step, 2), (&data, 3)] {
            kernel.set_all(&[target, &k]);
            buffer.launch(&kernel, 70);
        }
        buffer.try_copy(&data, &copy).unwrap();
    });
    drop(kernel);
    assert_eq!(session.read(&data), [1; 70]);

    // What the host writes between replays arrives, on whichever queue they run.
    let other = session.context.queue(&session.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let first = buffer.enqueue(&session.queue);
    buffer.try_enqueue(&other, &[&first]).unwrap().wait();
    assert_eq!(session.read(&copy), [[1, 3, 1, 3].into_iter().fold(1, fold); 70]);
    session.queue.mapped(&data, CL_MAP_WRITE, |values| values.fill(9));
    assert_eq!(buffer.enqueue(&session.queue).info::<u32>(CL_EVENT_COMMAND_TYPE), 0x12a8);
    assert_eq!((session.read(&copy), session.read(&step)), (vec![fold(fold(9, 1), 3); 70], vec![fold(5, 2); 70]));
}

#[test]
fn an_enqueued_buffer_is_untouched_by_updates_and_releases() {
    let Session { context, queue, device } = Session::new();
    let data = context.buffer(&[0u32; 8]);
    let kernel = context.build(FOLD, "").kernel("fold");
    kernel.set_all(&[&data, &1u32]);
    let (gate, mut command) = (context.user_event(), std::ptr::null_mut());
    let buffer = CommandBuffer::of(&context.queue(&device, 0), |buffer| command = buffer.launch(&kernel, 8));
    buffer.try_enqueue(&queue, &[&gate]).unwrap();
    let change = Change { command, arguments: &[(1, &7u32)], pointers: &[], offset: &[2], global: &[4], local: &[2] };
    buffer.try_update(&[change]).unwrap();
    buffer.enqueue(&queue);
    drop(buffer);
    gate.try_set_status(CL_COMPLETE).unwrap();
    assert_eq!(queue.read(&data), [1, 1, 10, 10, 10, 10, 1, 1]);

    // The application's kernel kept its own arguments.
    queue.launch(&kernel, &[1], &[]);
    assert_eq!(queue.read(&data)[0], fold(1, 1));
}

#[test]
fn shared_memory_and_the_hosts_are_read_and_written_at_each_replay() {
    let session = Session::new();
    let (context, bytes) = (session.context.raw(), 64 * size_of::<u32>());
    let [coarse, fine] = [0, CL_MEM_SVM_FINE_GRAIN_BUFFER]
        .map(|grain| unsafe { clSVMAlloc(context, CL_MEM_READ_WRITE | grain, bytes, 0) });
    let mut host = [[0u32; 64]; 3];
    let [input, from_coarse, from_fine] = host.each_mut().map(|values| values.as_mut_ptr().cast());
    let kernel = session.build(FOLD, "").kernel("fold");
    check(unsafe { clSetKernelArgSVMPointer(kernel.raw(), 0, coarse) }).unwrap();
    kernel.try_set(1, &1u32).unwrap();

    let mut command = NULL;
    let buffer = CommandBuffer::of(&session.queue, |buffer| {
        let copy = |to: *mut c_void, from: *mut c_void| {
            check(call!(clCommandSVMMemcpyKHR(buffer.0, NULL, NULL, to, from, bytes, 0u32, NULL, NULL, NULL)))
        };
        assert_eq!((copy(coarse, coarse), copy(coarse, NULL)), (Err(CL_MEM_COPY_OVERLAP), Err(CL_INVALID_VALUE)));
        check(call!(clCommandSVMMemFillKHR(buffer.0, NULL, NULL, fine, &5u32, 4usize, bytes, 0u32, NULL, NULL, NULL)))
            .unwrap();
        copy(coarse, input).unwrap();
        command = buffer.launch(&kernel, 64);
        copy(from_coarse, coarse).and(copy(from_fine, fine)).unwrap();
    });
    for (target, value, expected) in
        [(coarse, 2u32, [fold(2, 1), 5]), (coarse, 3, [fold(3, 1), 5]), (fine, 4, [4, fold(5, 1)])]
    {
        buffer.try_update(&[Change { command, pointers: &[(0, target)], ..Change::default() }]).unwrap();
        unsafe { *input.cast() = [value; 64] };
        buffer.enqueue(&session.queue).wait();
        assert_eq!(
            [from_coarse, from_fine].map(|values| unsafe { *values.cast::<[u32; 64]>() }),
            expected.map(|value| [value; 64])
        );
    }
    [coarse, fine].into_iter().for_each(|pointer| unsafe { clSVMFree(context, pointer) });
}

#[test]
fn images_are_filled_copied_and_given_to_kernels() {
    let session = Session::new();
    let images = [(); 3].map(|()| session.context.blank_image([CL_R, CL_UNSIGNED_INT32], Shape::of([3, 2, 0, 0])));
    let (input, output) = (session.buffer(&[1u32, 2, 3, 4, 5, 6]), session.zeroed::<u32>(6));
    let source = "kernel void twice(read_only image2d_t from, write_only image2d_t to) {
        int2 place = (int2)(get_global_id(0) % 3, get_global_id(0) / 3);
        write_imageui(to, place, 2 * read_imageui(from, place));
    }";
    let kernel = session.build(source, "").kernel("twice");
    kernel.set_all(&[&images[0], &images[2]]);

    let mut command = NULL;
    let buffer = CommandBuffer::of(&session.queue, |recorded| {
        let ([first, second, result], buffer) = (images.each_ref().map(|image| image.raw()), recorded.0);
        let [corner, middle, whole, column]: [&[usize; 3]; 4] = [&[0; 3], &[1, 0, 0], &[3, 2, 1], &[1, 2, 1]];
        let fill = |region: &[usize; 3]| {
            call!(clCommandFillImageKHR(buffer, NULL, NULL, second, &[9u32; 4], middle, region, 0u32, NULL, NULL, NULL))
        };
        assert_eq!(fill(whole), CL_INVALID_VALUE);
        let (from, to) = (input.raw(), output.raw());
        let codes = [
            call!(clCommandCopyBufferToImageKHR(
                buffer, NULL, NULL, from, first, 0usize, corner, whole, 0u32, NULL, NULL, NULL
            )),
            call!(clCommandCopyImageKHR(
                buffer, NULL, NULL, first, second, corner, corner, whole, 0u32, NULL, NULL, NULL
            )),
            fill(column),
        ];
        assert_eq!(codes, [CL_SUCCESS; 3]);
        command = recorded.launch(&kernel, 6);
        check(call!(clCommandCopyImageToBufferKHR(
            buffer, NULL, NULL, result, to, corner, whole, 0usize, 0u32, NULL, NULL, NULL
        )))
        .unwrap();
    });
    buffer.enqueue(&session.queue);
    assert_eq!(session.read(&output), [2, 4, 6, 8, 10, 12]);
    buffer.try_update(&[Change { command, arguments: &[(0, &images[1])], ..Change::default() }]).unwrap();
    buffer.enqueue(&session.queue);
    assert_eq!(session.read(&output), [2, 18, 6, 8, 18, 12]);
}

#[test]
fn a_recorded_kernels_children_end_before_the_next_command_starts() {
    let session = Session::new();
    let data = session.zeroed::<u32>(16);
    let source = "kernel void parent(global uint *a) {
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(16), ^{
            a[get_global_id(0)] = a[get_global_id(0)] * 3 + 2;
        });
    }";
    let (parent, step) = (session.build(source, "-cl-std=CL3.0").kernel("parent"), fold_kernel(&session, &data, 1));
    parent.set_all(&[&data]);
    let _device_queue = session.context.default_device_queue(&session.device);
    let buffer = CommandBuffer::of(&session.queue, |buffer| {
        for (kernel, items) in [(&step, 16), (&parent, 1), (&parent, 1), (&step, 16), (&parent, 1)] {
            buffer.launch(kernel, items);
        }
    });
    buffer.enqueue(&session.queue);
    buffer.enqueue(&session.queue);
    assert_eq!(session.read(&data), [[1, 2, 2, 1, 2].repeat(2).into_iter().fold(0, fold); 16]);
}

#[test]
fn arguments_may_come_after_finalizing() {
    let session = Session::new();
    let (data, kernel) = (session.buffer(&[2u32]), session.build(FOLD, "").kernel("fold"));
    let immutable = CommandBuffer::try_new(&session.queue, &[]).unwrap();
    assert_eq!(immutable.try_launch(&kernel, 1, &[], &[]), Err(CL_INVALID_KERNEL_ARGS));

    let buffer = CommandBuffer::try_new(&session.queue, MUTABLE).unwrap();
    assert_eq!(buffer.try_launch(&kernel, 1, &[], &[UPDATABLE_FIELDS, 1, 0]), Err(CL_INVALID_KERNEL_ARGS));
    assert_eq!(buffer.try_launch(&kernel, 3, &[2], &[]), Err(CL_INVALID_WORK_GROUP_SIZE));
    let command = buffer.launch(&kernel, 1);
    assert_eq!((buffer.state(), buffer.try_finalize(), buffer.state()), (0, Ok(()), 2));
    buffer.try_update(&[Change { command, arguments: &[(0, &data)], ..Change::default() }]).unwrap();
    assert_eq!(buffer.try_enqueue(&session.queue, &[]), Err(CL_INVALID_OPERATION));
    buffer.try_update(&[Change { command, arguments: &[(1, &4u32)], ..Change::default() }]).unwrap();
    assert_eq!(buffer.state(), 1);
    buffer.enqueue(&session.queue);
    assert_eq!(session.read(&data), [10]);
}

#[test]
fn a_launch_that_is_incomplete_or_empty_keeps_its_buffers() {
    let session = Session::new();
    let (data, kernel) = (session.buffer(&[2u32]), session.build(FOLD, "").kernel("fold"));
    let part = data.try_part(0..1, 0).unwrap();
    kernel.set_all(&[&part]);
    let mut command = NULL;
    let buffer = CommandBuffer::of(&session.queue, |buffer| command = buffer.launch(&kernel, 0));
    drop(part);
    buffer.try_update(&[Change { command, arguments: &[(1, &4u32)], ..Change::default() }]).unwrap();
    buffer.try_update(&[Change { command, global: &[1], ..Change::default() }]).unwrap();
    buffer.enqueue(&session.queue);
    assert_eq!(session.read(&data), [fold(2, 4)]);
}

#[test]
fn a_refused_command_is_not_recorded() {
    let (session, foreign) = (Session::new(), Session::new());
    let (data, short) = (session.buffer(&[1u32; 4]), session.buffer(&[1u32; 2]));
    let kernel = fold_kernel(&session, &data, 1);
    for properties in [&[0x1293, 8, 0][..], &[0x1293, 2, 0x1293, 2, 0], &[0x12b7, 2, 0], &[1, 0, 0]] {
        assert_eq!(CommandBuffer::try_new(&session.queue, properties).err(), Some(CL_INVALID_VALUE));
    }
    let buffer = CommandBuffer::try_new(&session.queue, &[0x12b7, 1, 0]).unwrap();
    let point = buffer.try_fill(&short, 2, &[]).unwrap();
    assert_eq!(buffer.try_fill(&data, 3, &[point, point + 1]), Err(INVALID_SYNC_POINT_WAIT_LIST));
    assert_eq!(buffer.try_fill(&foreign.buffer(&[0u32]), 3, &[point]), Err(CL_INVALID_CONTEXT));
    assert_eq!(buffer.try_copy(&data, &short), Err(CL_INVALID_VALUE));
    assert_eq!(buffer.try_copy(&data, &data), Err(CL_MEM_COPY_OVERLAP));
    assert_eq!(buffer.try_launch(&kernel, 4, &[], &[]), Err(CL_INVALID_VALUE), "the assertion needs a group size");
    assert_eq!(buffer.try_launch(&kernel, 4, &[1], &[UPDATABLE_FIELDS, 32, 0]), Err(CL_INVALID_VALUE));
    assert_eq!(buffer.try_enqueue(&session.queue, &[]), Err(CL_INVALID_OPERATION));
    assert_eq!((buffer.try_finalize(), buffer.try_finalize()), (Ok(()), Err(CL_INVALID_OPERATION)));
    assert_eq!(buffer.try_fill(&data, 3, &[]), Err(CL_INVALID_OPERATION));
    assert_eq!(buffer.try_update(&[]), Err(CL_INVALID_OPERATION));
    assert_eq!(buffer.try_enqueue(&foreign.queue, &[]), Err(CL_INVALID_CONTEXT));
    assert_eq!(std::mem::ManuallyDrop::new(CommandBuffer(data.raw())).try_finalize(), Err(INVALID_COMMAND_BUFFER));

    buffer.enqueue(&session.queue);
    assert_eq!((session.read(&data), session.read(&short)), (vec![1; 4], vec![2; 2]));
}

#[test]
fn an_update_with_one_fault_changes_nothing() {
    let session = Session::new();
    let data = session.buffer(&[0u32; 4]);
    let kernel = session.build(FOLD, "-cl-std=CL3.0").kernel("fold");
    kernel.set_all(&[&data, &1u32]);
    let (buffer, other) = [(); 2].map(|()| CommandBuffer::try_new(&session.queue, MUTABLE).unwrap()).into();
    let command = buffer.try_launch(&kernel, 4, &[2], &[]).unwrap();
    let fixed = buffer.try_launch(&kernel, 4, &[2], &[UPDATABLE_FIELDS, 1, 0]).unwrap();
    let (good, none) = (Change { command, arguments: &[(1, &9u32)], ..Change::default() }, Change::default());
    assert_eq!(buffer.try_update(&[good]), Err(CL_INVALID_OPERATION));
    buffer.try_finalize().unwrap();
    for (bad, code) in [
        (none, INVALID_MUTABLE_COMMAND),
        (Change { command: other.launch(&kernel, 4), ..none }, INVALID_MUTABLE_COMMAND),
        (Change { command: fixed, ..good }, CL_INVALID_OPERATION),
        (Change { command: fixed, global: &[2], ..none }, CL_INVALID_OPERATION),
        (Change { command: fixed, offset: &[usize::MAX], ..none }, CL_INVALID_GLOBAL_OFFSET),
        (Change { command, global: &[3], ..none }, CL_INVALID_OPERATION),
        (Change { command, local: &[1 << 20], ..none }, CL_INVALID_WORK_GROUP_SIZE),
        (Change { command, arguments: &[(2, &0u32)], ..none }, CL_INVALID_ARG_INDEX),
        (Change { command, arguments: &[(1, &0u64)], ..none }, CL_INVALID_ARG_SIZE),
    ] {
        assert_eq!(buffer.try_update(&[good, bad]), Err(code));
    }
    buffer.try_update(&[Change { command, ..none }]).unwrap();
    buffer.enqueue(&session.queue);
    assert_eq!(session.read(&data), [fold(1, 1); 4]);
}

#[test]
fn recorded_kernels_print_in_order_before_the_event_completes() {
    let output = isolated(&[], || {
        let session = Session::new();
        let data = session.buffer(&[0u32]);
        let show = session.build(r#"kernel void show(global uint *a) { printf("<%u>", a[0]); }"#, "").kernel("show");
        show.set_all(&[&data]);
        let step = fold_kernel(&session, &data, 1);
        let buffer = CommandBuffer::of(&session.queue, |buffer| {
            for kernel in [&step, &show].repeat(6) {
                buffer.launch(kernel, 1);
            }
        });
        buffer.enqueue(&session.context.queue(&session.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)).wait();
        println!("complete");
        buffer.enqueue(&session.queue);
        assert_eq!(session.read(&data), [(0..12).fold(0, |value, _| fold(value, 1))]);
    });
    let printed = output.map(|output| String::from_utf8(output.stdout).unwrap());
    assert!(
        printed.as_ref().is_none_or(|text| text.contains("<1><4><13><40><121><364>complete\n<1093>")),
        "{printed:?}"
    );
}

#[test]
fn profiling_times_and_names_each_kernel() {
    let output = isolated(&[("AMDOCL_LOG", "1")], || {
        let session = Session::new();
        let queue = session.context.queue(&session.device, CL_QUEUE_PROFILING_ENABLE);
        let data = session.zeroed::<u32>(4096);
        let source = r#"kernel void clear(global uint *a) { a[get_global_id(0)] = 0; }
                        kernel void check(global uint *a) { if (a[get_global_id(0)]) printf("not clear"); }"#;
        let [clear, check] = ["clear", "check"].map(|name| session.build(source, "").kernel(name));
        [&clear, &check].iter().for_each(|kernel| kernel.set_all(&[&data]));
        let step = fold_kernel(&session, &data, 1);
        for kernels in [&[&step, &clear, &step][..], &[&step, &clear, &check]] {
            let buffer = CommandBuffer::of(&session.queue, |buffer| {
                buffer.try_fill(&data, 1, &[]).unwrap();
                for kernel in kernels {
                    buffer.launch(kernel, 4096);
                }
            });
            buffer.enqueue(&session.queue).wait();
            let event = buffer.enqueue(&queue);
            event.wait();
            let [start, end] =
                [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END].map(|name| event.try_time(name).unwrap());
            eprintln!("event {start} {end}");
        }
    });
    let Some(output) = output else { return };
    let log = String::from_utf8(output.stderr).unwrap();
    let (mut names, mut times) = (Vec::new(), Vec::<u64>::new());
    for line in log.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            [_, "command", "buffer:", "kernel", name, "started", "at", start, "and", "took", length, "ns"] => {
                let [start, length]: [u64; 2] = [start, length].map(|number| number.parse().unwrap());
                assert!(length > 0, "{log}");
                names.push(name);
                times.extend([start, start + length]);
            }
            ["event", start, end] => {
                times.insert(0, start.parse().unwrap());
                times.push(end.parse().unwrap());
                assert!(std::mem::take(&mut times).is_sorted(), "{log}");
            }
            _ => {}
        }
    }
    assert_eq!(names, ["fold", "clear", "fold", "fold", "clear", "check"], "{log}");
}

#[test]
fn a_buffer_runs_only_on_the_device_that_it_was_recorded_for() {
    let devices = crate::support::Device::all(CL_DEVICE_TYPE_ALL);
    let context = Context::new(&Vec::from_iter(&devices));
    let queues: Vec<_> = devices.iter().map(|device| context.queue(device, 0)).collect();
    let (data, kernel) = (context.buffer(&[0u32; 4]), context.build(FOLD, "").kernel("fold"));
    kernel.set_all(&[&data, &1u32]);
    let record = |queue| CommandBuffer::of(queue, |buffer| assert!(!buffer.launch(&kernel, 4).is_null()));
    let buffers: Vec<_> = queues.iter().map(record).collect();
    let mut expected = 0;
    for _ in 0..2 {
        for (index, buffer) in buffers.iter().enumerate() {
            for (other, queue) in queues.iter().enumerate() {
                let outcome = buffer.try_enqueue(queue, &[]).map(|event| event.wait());
                assert_eq!(outcome, if other == index { Ok(()) } else { Err(CL_INVALID_DEVICE) });
            }
            expected = fold(expected, 1);
        }
    }
    assert_eq!(queues[0].read(&data), [expected; 4]);
}
