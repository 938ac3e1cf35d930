//! SPIR-V's instructions for pipes and device-side enqueue.

use std::process::Command;

use crate::support::cl::*;
use crate::support::{Kernel, Program, Session};
use crate::{PRELUDE, default_queue, results};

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

const BY_VALUE: &str = include_str!("by_value.spvasm");

/// Runs commands that make `out` of `in`, and gives that to the driver.
fn program(session: &Session, input: &str, commands: &[&str]) -> Program {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in"), input).unwrap();
    for line in commands {
        let words: Vec<_> = line.split(' ').collect();
        assert!(Command::new(words[0]).args(&words[1..]).current_dir(&folder).status().unwrap().success(), "{line}");
    }
    session.context.try_program_from_il(&std::fs::read(folder.path().join("out")).unwrap()).unwrap()
}

fn assembled(session: &Session, text: &str) -> Program {
    program(session, text, &["spirv-as --target-env spv1.2 in -o out"])
}

fn only_kernel(program: &Program) -> Kernel {
    assert_eq!(program.try_build(""), Ok(()), "{}", program.log());
    assert_eq!(program.info_text(CL_PROGRAM_KERNEL_NAMES), "k");
    program.try_kernel("k").unwrap_or_else(|_| panic!("{}", program.log()))
}

#[test]
fn a_module_enqueues_and_uses_a_pipe() {
    let session = Session::new();
    let (queue, pipe) = (default_queue(&session), session.context.try_pipe(0, 4, 9).unwrap());
    let commands =
        ["clang-15 -target spir64 -cl-std=CL2.0 -O0 -emit-llvm -c -x cl in -o bc", "llvm-spirv-15 bc -o out"];
    let kernel = only_kernel(&program(&session, &[PRELUDE, SOURCE].concat(), &commands));
    assert_eq!(results(&session, &kernel, &[&pipe, &pipe, &queue.raw()], 1, 4), [7 * 12 + 12, 908, 1, 128]);
}

#[test]
fn operands_may_come_by_value() {
    let session = Session::new();
    let _default = default_queue(&session);
    let out = results(&session, &only_kernel(&assembled(&session, BY_VALUE)), &[], 1, 4);
    assert!(matches!(out[..], [5, (1..), 0, 0]), "{out:?}");
}

#[test]
fn an_enqueue_that_does_not_fit_its_function_is_refused() {
    let session = Session::new();
    for (right, wrong, complaint) in [
        ("%8 %8 %3", "%8 %8", "needs 1 local sizes"),
        ("%8 %8 %3", "%8 %3 %3", "3 is no alignment"),
        ("%no_events %block", "%no_events %k", "must return nothing, and take a generic pointer"),
        ("%0 %items", "%0 %five", "expected a value of type"),
        ("%int %default", "%int %five", "expected a value of type"),
    ] {
        let program = assembled(&session, &BY_VALUE.replace(right, wrong));
        assert_eq!(program.try_build(""), Err(CL_BUILD_PROGRAM_FAILURE));
        assert!(program.log().contains("OpEnqueueKernel") && program.log().contains(complaint), "{}", program.log());
    }
}
