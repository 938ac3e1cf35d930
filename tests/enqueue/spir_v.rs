//! SPIR-V's instructions for pipes and device-side enqueue.

use std::process::Command;

use crate::support::cl::*;
use crate::support::{Program, Session, create};
use crate::{PRELUDE, default_queue, results, try_pipe};

const SOURCE: &str = "
    #pragma OPENCL EXTENSION cl_khr_subgroups : enable
    kernel void k(global int *out, write_only pipe int to, read_only pipe int from, queue_t q) {
        clk_event_t gate = create_user_event(), filled, marked;
        size_t offset[] = {0, 1}, size[] = {4, 2}, group[] = {2, 2};
        int seven = 7;
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_2D(offset, size, group), 1, &gate, &filled,
            ^(local void *memory) {
                local int *own = (local int *)memory + get_local_linear_id();
                *own = seven * get_global_id(1) + ID;
                reserve_id_t id = work_group_reserve_write_pipe(to, 4);
                if (is_valid_reserve_id(id)) write_pipe(to, id, get_local_linear_id(), own);
                work_group_commit_write_pipe(to, id);
            }, 16u);
        enqueue_marker(Q, 1, &filled, &marked);
        void (^drain)(void) = ^{
            int value;
            out[1] = get_pipe_num_packets(from) + 100 * get_pipe_max_packets(from);
            reserve_id_t id = reserve_read_pipe(from, 1);
            read_pipe(from, id, 0, out);
            commit_read_pipe(from, id);
            while (read_pipe(from, &value) == 0) out[0] += value;
        };
        ENQUEUE(ONE, 1, &marked, NULL, drain);
        retain_event(gate);
        release_event(gate);
        set_user_event_status(gate, CL_COMPLETE);
        out[2] = is_valid_event(gate) && get_kernel_work_group_size(drain) >= 256;
        out[3] = get_kernel_sub_group_count_for_ndrange(ndrange_1D(256, 128), drain)
                 * get_kernel_max_sub_group_size_for_ndrange(ONE, drain);
    }";

fn spir_v(options: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.cl"), [PRELUDE, SOURCE].concat()).unwrap();
    let clang = format!("clang-15 -target spir64 -cl-std=CL2.0 -emit-llvm -c {options} k.cl -o k.bc");
    for line in [&clang, "llvm-spirv-15 k.bc -o k.spv"] {
        let words: Vec<_> = line.split(' ').collect();
        assert!(Command::new(words[0]).args(&words[1..]).current_dir(&folder).status().unwrap().success(), "{line}");
    }
    std::fs::read(folder.path().join("k.spv")).unwrap()
}

#[test]
fn a_module_enqueues_and_uses_a_pipe() {
    let session = Session::new();
    let (queue, pipe) = (default_queue(&session), try_pipe(&session, 0, 4, 9).unwrap());
    let (il, context) = (spir_v("-O0"), session.context.raw());
    let made = create(|code| unsafe { clCreateProgramWithIL(context, il.as_ptr().cast(), il.len(), code) });
    let program = unsafe { Program::from_raw(made.unwrap()) };
    assert_eq!(program.try_build(""), Ok(()), "{}", program.log());
    assert_eq!(program.info_text(CL_PROGRAM_KERNEL_NAMES), "k");
    let kernel = program.try_kernel("k").unwrap_or_else(|_| panic!("{}", program.log()));
    assert_eq!(results(&session, &kernel, &[&pipe, &pipe, &queue.raw()], 1, 4), [7 * 12 + 12, 908, 1, 128]);
}
