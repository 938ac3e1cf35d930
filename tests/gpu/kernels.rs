//! Loading code, hidden arguments, local memory, wave sizes and scratch.

use crate::support::cl::*;
use crate::support::{Local, Session, simulated};
use crate::{LOG, assert_said, counter, eventually, growth, on_machines, spill_kernel};

const GEOMETRY: &str = "
constant uint table[3] = {10, 20, 30};
constant uint *constant pointer = &table[1];

kernel void geometry(global ulong *out, constant uint *given, local uint *dynamic, char odd) {
    local uint fixed[24];
    size_t item = get_local_id(0) + get_local_size(0) * get_local_id(1);
    fixed[item] = pointer[odd];
    dynamic[item] = *given;
    barrier(CLK_LOCAL_MEM_FENCE);
    size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    vstore8((ulong8)(get_global_id(0), get_global_id(1), get_group_id(0), get_local_size(0), get_local_size(1),
                     get_num_groups(0), get_work_dim(), fixed[0] + dynamic[0]), y * get_global_size(0) + x, out);
}";

fn a_kernel_sees_its_launch() {
    let session = Session::new();
    let kernel = session.build(GEOMETRY, "-cl-std=CL3.0").kernel("geometry");
    let wave: usize = kernel.group_info(&session.device, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE);
    assert_eq!(wave.to_string(), std::env::var("AMDOCL_GPU_WAVE_SIZE").unwrap());
    let (out, given) = (session.zeroed::<u64>(8 * 19 * 4), session.buffer(&[5u32]));
    kernel.set_all(&[&out, &given, &Local(4 * 24), &1u8]);
    session.queue.try_launch(&kernel, Some(&[1 << 40, 7]), &[19, 4], Some(&[8, 3]), &[]).unwrap();
    for (found, index) in session.read(&out).chunks(8).zip(0u64..) {
        let (x, y) = (index % 19, index / 19);
        let size = [if x < 16 { 8 } else { 3 }, if y < 3 { 3 } else { 1 }];
        assert_eq!(found, [(1 << 40) + x, 7 + y, x / 8, size[0], size[1], 3, 2, 35]);
    }
}

on_machines! { a_kernel_sees_its_launch;
    hidden_arguments_and_local_memory_work_in_wave32: "gfx1100", "AMDOCL_GPU_WAVE_SIZE" = "32";
    hidden_arguments_and_local_memory_work_in_wave64: "gfx1100", "AMDOCL_GPU_WAVE_SIZE" = "64";
}

#[test]
fn a_launch_of_several_packets_is_one_grid() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        let source = "kernel void k(global uint *a) { a[get_group_id(1)] = get_global_id(1) + get_num_groups(1); }";
        let (kernel, out) = (session.build(source, "").kernel("k"), session.zeroed::<u32>(66_000));
        session.run(&kernel, &[&out], &[1, 1], None);
        assert_eq!(growth(["dispatches"], || session.run(&kernel, &[&out], &[1, 66_000], Some(&[1, 1]))), [2]);
        assert!(session.read(&out).into_iter().eq(66_000..132_000));
    });
}

fn each_new_kernel_runs_its_own_code() {
    let session = Session::new();
    let out = session.zeroed::<u32>(1);
    for value in 1..5 {
        let kernel = session.build(format!("kernel void k(global uint *a) {{ *a = {value}; }}"), "").kernel("k");
        session.run(&kernel, &[&out], &[1], None);
        assert_eq!(session.read(&out), [value]);
    }
}

on_machines! { each_new_kernel_runs_its_own_code;
    code_at_a_reused_address_is_fresh: "gfx1100";
    code_at_a_reused_address_is_fresh_on_a_large_bar: "gfx1100,bar=large";
}

fn run_spill(session: &Session, kernel: &crate::Kernel) {
    let out = session.zeroed::<u32>(128);
    session.run(kernel, &[&out, &0u32], &[128], Some(&[64]));
    assert!(session.read(&out).into_iter().eq(0..128));
}

fn scratch_grows_on_demand_and_is_given_back() {
    let session = Session::new();
    let [small, large] = [200, 800].map(|words| spill_kernel(&session, words));
    let stalls = |kernel| growth(["scratch_stalls"], || run_spill(&session, kernel))[0];
    assert_eq!(stalls(&small), 1);
    assert_eq!(stalls(&large), 1);
    // On a busy machine the scratch may be given back at any time between two launches.
    eventually(|| stalls(&large) + stalls(&small) == 0);
    eventually(|| counter("vram_bytes") < 16 << 20);
    assert_eq!(stalls(&small), 1);
}

on_machines! { scratch_grows_on_demand_and_is_given_back;
    scratch_follows_need_in_wave32: "gfx1100";
    scratch_follows_need_in_wave64: "gfx1100", "AMDOCL_GPU_WAVE_SIZE" = "64";
}

#[test]
fn short_memory_lowers_occupancy_and_says_so() {
    let output = simulated("gfx1100,vram=64", &[LOG], || {
        let session = Session::new();
        run_spill(&session, &spill_kernel(&session, 400));
    });
    assert_said(output, &["scratch: asked for", "of VRAM; 768 of 3072 waves (25%)"]);
}

#[test]
fn idle_scratch_makes_way_for_a_buffer() {
    simulated("gfx1100,vram=128", &[("AMDOCL_GPU_SPILL", "0")], || {
        let session = Session::new();
        run_spill(&session, &spill_kernel(&session, 200));
        let buffer = session.context.try_buffer::<u8>(0, 100 << 20).unwrap();
        session.queue.write(&buffer, 0, &[1]);
    });
}

#[test]
fn a_kernel_with_more_private_memory_than_a_wave_can_have_is_refused() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        let program = session.context.program(crate::SPILL);
        let kernel = program.try_build("-DWORDS=70000").and_then(|()| program.try_kernel("spill"));
        let launched = kernel.and_then(|kernel| {
            kernel.set_all(&[&session.zeroed::<u32>(1), &0u32]);
            session.queue.try_launch(&kernel, None, &[1], None, &[])
        });
        assert!(launched.is_err());
        crate::assert_works(&session);
    });
}

/// This is a race, but on a card the store comes hundreds of cycles before any load returns.
#[test]
fn work_item_0_clears_a_sum_before_the_others_have_loaded_their_terms() {
    simulated("gfx1100", &[], || {
        let source = "kernel void total(global uint *sum, global const uint *terms) {
            if (get_global_id(0) == 0) *sum = 0;
            atomic_add(sum, terms[get_global_id(0)]);
        }";
        let session = Session::new();
        let (kernel, sum) = (session.build(source, "").kernel("total"), session.buffer(&[7u32]));
        let terms = session.buffer(&[1u32; 1024]);
        for _ in 0..10 {
            session.run(&kernel, &[&sum, &terms], &[1024], Some(&[256]));
            assert_eq!(session.read(&sum), [1024]);
        }
    });
}
