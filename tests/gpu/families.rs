//! What depends on the family of a chip: how its waves start, reach scratch, and trap.

use crate::faults::fails;
use crate::support::Session;
use crate::{assert_works, counter, on_machines};

/// Uses all six ids, and passes a value through local memory and through scratch, by name and by a generic pointer.
const SOURCE: &str = "kernel void k(global uint *out, uint zero) {
    local uint shared[96];
    uint own[300], item = get_local_linear_id();
    size_t id = get_global_linear_id();
    own[item * 3 + zero] = id;
    shared[item] = own[item * 3];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint *either = zero ? (uint *)out : &own[299 - item];
    *either = shared[95 - item];
    barrier(CLK_LOCAL_MEM_FENCE);
    shared[95 - item] = own[299 - item + zero];
    barrier(CLK_LOCAL_MEM_FENCE);
    __asm__ volatile(\"s_trap 3\");
    out[id] = shared[item];
}";

fn a_kernel_runs_past_a_debug_trap() {
    let session = Session::new();
    let (out, stalls) = (session.zeroed::<u32>(16 * 12 * 6), counter("scratch_stalls"));
    let kernel = session.build(SOURCE, "-cl-std=CL2.0").kernel("k");
    session.run(&kernel, &[&out, &0u32], &[16, 12, 6], Some(&[8, 4, 3]));
    assert!(session.read(&out).into_iter().eq(0..16 * 12 * 6));
    assert_eq!(counter("scratch_stalls"), stalls + 1);
}

on_machines! { a_kernel_runs_past_a_debug_trap;
    a_kernel_runs_on_gfx900: "gfx900";
    a_kernel_runs_on_gfx906: "gfx906";
    a_kernel_runs_on_gfx908: "gfx908";
    a_kernel_runs_on_gfx90a: "gfx90a";
    a_kernel_runs_on_gfx90c: "gfx90c";
    a_kernel_runs_on_gfx942: "gfx942";
    a_kernel_runs_on_gfx950: "gfx950";
    a_kernel_runs_on_gfx1010: "gfx1010";
    a_kernel_runs_on_gfx1012: "gfx1012";
    a_kernel_runs_on_gfx1030: "gfx1030";
    a_kernel_runs_on_gfx1031: "gfx1031";
    a_kernel_runs_on_gfx1032: "gfx1032";
    a_kernel_runs_on_gfx1035: "gfx1035";
    a_kernel_runs_on_gfx1100: "gfx1100";
    a_kernel_runs_on_gfx1151: "gfx1151";
    a_kernel_runs_on_gfx1200: "gfx1200";
    a_kernel_runs_on_gfx1201: "gfx1201";
    a_kernel_runs_on_gfx1030_in_wave64: "gfx1030", "AMDOCL_GPU_WAVE_SIZE" = "64";
    a_kernel_runs_on_gfx1201_in_wave64: "gfx1201", "AMDOCL_GPU_WAVE_SIZE" = "64";
}

fn the_trap_handler_names_each_cause() {
    for (statement, phrase) in [
        ("__builtin_trap()", "kernel culprit aborted"),
        ("__asm__ volatile(\"s_trap 9\")", "kernel culprit hit a trap"),
        ("__asm__ volatile(\".long 0xffffffff\")", "kernel culprit ran an illegal instruction"),
        ("atomic_inc((global uint *)((global char *)a + 1))", "kernel culprit used an address outside"),
    ] {
        assert_works(&fails(statement, &[phrase]));
    }
}

on_machines! { the_trap_handler_names_each_cause;
    traps_are_reported_on_gfx90c: "gfx90c";
    traps_are_reported_on_gfx942: "gfx942";
    traps_are_reported_on_gfx1010: "gfx1010";
    traps_are_reported_on_gfx1030: "gfx1030";
    traps_are_reported_on_gfx1100: "gfx1100";
    traps_are_reported_on_gfx1201: "gfx1201";
}
