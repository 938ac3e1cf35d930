//! Enqueued blocks: what they are given, when they run, and what a kernel hears when one is refused.

use std::ptr::{null, null_mut};

use crate::support::cl::*;
use crate::support::{Program, Session, Shape, check, create, isolated};
use crate::{DEFAULT, OPTIONS, PRELUDE, default_queue, kernel, results, run, try_device_queue};

#[test]
fn a_block_gets_what_it_captured_and_its_local_memory() {
    let source = "
        global int scale = 3;
        kernel void k(global int *out) {
            int i = ID;
            char small = i + 1;
            long16 wide = (long16)(i * 100);
            struct { short a[3]; } record = {{1, 2, i}};
            ENQUEUE(ndrange_1D(8, 4), ^(local void *first, local void *second) {
                local int *a = first;
                local long *b = second;
                size_t own = get_local_id(0);
                a[own] = ID * scale + small;
                b[own] = wide.sf + record.a[2];
                barrier(CLK_LOCAL_MEM_FENCE);
                out[i * 8 + ID] = a[3 - own] + b[3 - own];
            }, 16u, 32u);
        }";
    let expected: Vec<_> = (0..37).flat_map(|i| (0..8).map(move |id| (id ^ 3) * 3 + i + 1 + i * 101)).collect();
    for options in ["", "-cl-std=CL2.0 -g"] {
        assert_eq!(run(source, options, 37, 37 * 8), expected);
    }
}

#[test]
fn a_child_runs_over_the_range_that_it_was_given() {
    let source = "
        void visit(global int *out) {
            atomic_inc(&out[0]);
            atomic_add(&out[1], get_global_id(0) + 100 * get_global_id(1) + 10000 * get_global_id(2));
            out[2] = get_work_dim();
            out[3] = get_enqueued_local_size(0) * get_enqueued_local_size(1) * get_enqueued_local_size(2);
            atomic_max(&out[4], get_num_sub_groups());
        }
        kernel void k(global int *out) {
            size_t offset[] = {1, 2, 3}, size[] = {5, 3, 2}, group[] = {2, 2, 1};
            ndrange_t ranges[] = {ndrange_1D(7, 3, 2), ndrange_2D(size, group), ndrange_3D(offset, size, group),
                                  ndrange_1D(0), ndrange_1D(1000)};
            global int *own = out + 6 * ID;
            void (^block)(void) = ^{ visit(own); };
            own[5] = get_kernel_sub_group_count_for_ndrange(ranges[ID], block);
            if (ENQUEUE(ranges[ID], block) != CLK_SUCCESS) own[0] = -1;
        }";
    let out = run(source, "", 5, 30);
    let rows: Vec<_> = out.chunks(6).collect();
    assert_eq!(rows[0], [3, 7 + 8 + 9, 1, 2, 1, 1]);
    assert_eq!(rows[1], [15, 30 + 1500, 2, 4, 1, 1]);
    assert_eq!(rows[2], [30, 90 + 9000 + 1_050_000, 3, 4, 1, 1]);
    assert_eq!(rows[3][0], 0);
    assert_eq!((&rows[4][..3], rows[4][4]), (&[1000, 499_500, 1][..], rows[4][5]));
}

#[test]
fn a_command_ends_only_with_its_last_descendant() {
    let source = "
        void descend(global int *out, int left) {
            *out += 1;
            clk_event_t event;
            if (left == 0) return;
            ENQUEUE(ONE, 0, NULL, &event, ^{ descend(out, left - 1); });
            release_event(event);
        }
        kernel void k(global int *out, int depth) { descend(out, depth); }";
    let session = Session::new();
    // More generations than there are events, where the device is fast enough.
    let depth = if session.device.is_gpu() { 200 } else { 70_000i32 };
    let (_default, kernel) = (default_queue(&session), kernel(&session, source, ""));
    let [queue, other] = [CL_QUEUE_PROFILING_ENABLE, 0].map(|bits| session.context.queue(&session.device, bits));
    let out = session.zeroed::<i32>(1);
    kernel.set_all(&[&out, &depth]);
    let event = queue.launch(&kernel, &[1], &[]);
    assert_eq!(other.try_read(&out, &[&event]), Ok(vec![depth + 1]));
    let [start, end, complete] = [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_COMPLETE]
        .map(|name| event.try_time(name).unwrap());
    assert!(start <= end && end < complete);

    kernel.set_all(&[&out, &9i32]);
    (0..3).for_each(|_| drop(queue.launch(&kernel, &[1], &[])));
    assert_eq!(queue.read(&out), [depth + 31]);
}

#[test]
fn families_run_side_by_side_on_an_out_of_order_queue() {
    let source = "kernel void k(global int *out, int i) { ENQUEUE(ONE, ^{ ENQUEUE(ONE, ^{ out[i] = i; }); }); }";
    let session = Session::new();
    let (_default, kernel, out) = (default_queue(&session), kernel(&session, source, ""), session.zeroed::<i32>(100));
    let queue = session.context.queue(&session.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    for i in 0..100i32 {
        kernel.set_all(&[&out, &i]);
        queue.launch(&kernel, &[1], &[]);
    }
    queue.finish();
    assert_eq!(session.read(&out), (0..100).collect::<Vec<_>>());
}

#[test]
fn a_full_queue_says_so_and_has_room_again_for_the_children() {
    let source = "kernel void k(global int *out) {
        int status = ENQUEUE(ONE, ^{ atomic_inc(&out[2]); if (ENQUEUE(ONE, ^{ atomic_inc(&out[3]); })) out[4] = 1; });
        if (status == CLK_SUCCESS) atomic_inc(&out[0]);
        if (status == CLK_ENQUEUE_FAILURE) atomic_inc(&out[1]);
    }";
    let session = Session::new();
    let _queue = try_device_queue(&session, DEFAULT, Some(16 << 10)).unwrap();
    let out = results(&session, &kernel(&session, source, ""), &[], 1000, 5);
    let taken = (16 << 10) / 128;
    assert_eq!(out, [taken, 1000 - taken, taken, taken, 0]);
}

#[test]
fn more_children_than_a_round_holds_all_run() {
    let source = "kernel void k(global int *out) { int i = ID; ENQUEUE(ONE, ^{ out[i] += i; }); }";
    assert_eq!(run(source, "", 2500, 2500), (0..2500).collect::<Vec<_>>());
}

#[test]
fn a_bad_enqueue_is_refused_and_names_the_reason_under_g() {
    let source = "kernel void k(global int *out) {
        void (^block)(void) = ^{ out[0] = 1; };
        void (^with_local)(local void *) = ^(local void *p) { out[0] = 1; };
        clk_event_t none = CLK_NULL_EVENT, released = create_user_event(), result;
        release_event(released);
        size_t huge[] = {1ul << 40, 1ul << 40}, most = get_kernel_work_group_size(block);
        ndrange_t ranges[] = {ndrange_1D(2 * most, 2 * most), ndrange_1D(~0ul, 2, 1), ndrange_2D(huge),
                              ndrange_1D(5, 2), ONE};
        ranges[4].workDimension = 4;
        for (int i = 0; i < 5; i++) out[1 + i] = ENQUEUE(ranges[i], block);
        out[6] = enqueue_kernel(CLK_NULL_QUEUE, 0, ONE, block);
        clk_event_t *lists[] = {&none, &released, NULL, &none};
        for (int i = 0; i < 4; i++) out[7 + i] = ENQUEUE(ONE, i < 3, lists[i], &result, block);
        out[11] = enqueue_marker(Q, 0, NULL, &result);
        for (int i = 0; i < 2; i++) out[12 + i] = ENQUEUE(ONE, with_local, i * UINT_MAX);
    }";
    let (range, list) = (-160, -57);
    let reasons = [0, range, range, range, range, range, -102, list, list, list, list, list, -51, -5];
    assert_eq!(run(source, "-g -cl-uniform-work-group-size", 1, 14), reasons);
    assert_eq!(run(source, "-cl-uniform-work-group-size", 1, 14), reasons.map(|code| if code == 0 { 0 } else { -101 }));
}

#[test]
fn a_child_reads_the_pipe_that_another_filled() {
    let source = "kernel void k(global int *out, write_only pipe int to, read_only pipe int from) {
        clk_event_t filled;
        ENQUEUE(ndrange_1D(50), 0, NULL, &filled, ^{ int i = ID; write_pipe(to, &i); });
        ENQUEUE(ndrange_1D(64), 1, &filled, NULL, ^{ int i; if (read_pipe(from, &i) == 0) atomic_add(out, i); });
        release_event(filled);
    }";
    let session = Session::new();
    let (_default, pipe) = (default_queue(&session), session.context.try_pipe(0, 4, 64).unwrap());
    assert_eq!(results(&session, &kernel(&session, source, ""), &[&pipe, &pipe], 1, 1), [49 * 25]);
}

#[test]
fn children_print() {
    let source = r#"kernel void k(global int *out) { int i = ID; ENQUEUE(ONE, ^{ printf(">%d\n", i); }); }"#;
    let Some(output) = isolated(&[], || drop((println!(), run(source, "", 9, 1)))) else { return };
    let text = String::from_utf8(output.stdout).unwrap();
    let mut printed: Vec<i32> = text.lines().filter_map(|line| line.strip_prefix('>')?.parse().ok()).collect();
    printed.sort_unstable();
    assert_eq!(printed, (0..9).collect::<Vec<_>>());
}

#[test]
fn blocks_are_no_kernels_to_the_application_and_survive_in_a_binary() {
    let source = "int (^const twice)(int) = ^(int x) { return 2 * x; };
        kernel void k(global int *out) {
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ *out = twice(21); });
        }";
    let session = Session::new();
    let (_default, program) = (default_queue(&session), session.build(source, OPTIONS));
    assert_eq!(program.info_text(CL_PROGRAM_KERNEL_NAMES), "k");
    assert_eq!(program.info::<usize>(CL_PROGRAM_NUM_KERNELS), 1);
    // With another stamp behind its IR, a binary is remade from that, as one of another release is.
    let mut foreign = program.binary();
    let (stamp, hash) = (20 + usize::from_le_bytes(foreign[12..20].try_into().unwrap()), foreign.len() - 32);
    foreign[stamp] ^= 1;
    let digest = blake3::hash(&foreign[..hash]);
    foreign[hash..].copy_from_slice(digest.as_bytes());
    for binary in [program.binary(), foreign] {
        let again = session.context.try_program_from_binary(&session.device, &binary).unwrap();
        again.try_build("").unwrap();
        assert_eq!(results(&session, &again.kernel("k"), &[], 1, 1), [42]);
    }
}

#[test]
fn objects_with_blocks_of_one_name_link() {
    let object = |value| {
        let helper =
            format!("static void helper(global int *out) {{ ENQUEUE(ONE, ^{{ out[{value} - 1] = {value}; }}); }}");
        format!("{PRELUDE}{helper} void other(global int *out); ")
    };
    let sources = [
        object(1) + "kernel void k(global int *out) { helper(out); other(out); }",
        object(2) + "void other(global int *out) { if (Q != CLK_NULL_QUEUE) helper(out); }",
    ];
    let session = Session::new();
    let (_default, objects) = (default_queue(&session), sources.map(|source| session.context.program(source)));
    let options = c"-cl-std=CL2.0".as_ptr();
    for object in &objects {
        check(unsafe { clCompileProgram(object.raw(), 0, null(), options, 0, null(), null(), None, null_mut()) })
            .unwrap();
    }
    let (context, inputs) = (session.context.raw(), objects.each_ref().map(Program::raw));
    let linked =
        create(|code| unsafe { clLinkProgram(context, 0, null(), null(), 2, inputs.as_ptr(), None, null_mut(), code) });
    let linked = unsafe { Program::from_raw(linked.unwrap()) };
    assert_eq!(results(&session, &linked.kernel("k"), &[], 1, 2), [1, 2]);
}

#[test]
fn a_block_uses_its_parents_image() {
    let source = "kernel void k(global int *out, read_only image2d_t image) {
        ENQUEUE(ndrange_1D(3), ^{ out[ID] = read_imagei(image, (int2)(ID, 0)).x; });
    }";
    let session = Session::new();
    let _default = default_queue(&session);
    let image = session.context.image([CL_R, CL_SIGNED_INT32], Shape::of([3, 1, 0, 0]), &[7i32, 8, 9]);
    assert_eq!(results(&session, &kernel(&session, source, ""), &[&image.memory], 1, 3), [7, 8, 9]);
}
