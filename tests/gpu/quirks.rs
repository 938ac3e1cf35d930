//! The driver on the chips and kernels that get something wrong. `simulator/tests/strict/quirks.rs` shows what each
//! fault does to a client that ignores it.

use crate::discovery::{doctor, doctor_with_topology_changed};
use crate::support::cl::*;
use crate::support::{Context, Device, Session, simulated};
use crate::transfers::{LARGE, relay};
use crate::{LOG, STAGE_ALL, assert_said, assert_works, counter, eventually, fold, fold_kernel, growth};
use crate::{noise, on_machines, spill_kernel};

#[test]
fn the_self_test_catches_a_gpu_that_caches_uncached_memory() {
    let output = simulated("gfx1100,inject=cached", &[LOG], || {
        assert_eq!(Context::new(&[&Device::gpu()]).try_queue(&Device::gpu(), &[0]), Err(CL_OUT_OF_RESOURCES));
    });
    assert_said(output, &["wrong results in its self-test"]);
}

#[test]
fn gfx12_works_on_a_kernel_that_caches_all_system_memory() {
    simulated("gfx1201,linux=6.11", &[], || {
        relay(100_000);
        // Arguments, and memory that the host shares in place.
        let session = Session::new();
        let data = session.zeroed::<u32>(1);
        let kernel = fold_kernel(&session, &data, 0);
        for k in 0..3000u32 {
            kernel.set_all(&[&data, &k]);
            session.queue.launch(&kernel, &[1], &[]);
        }
        assert_eq!(session.read(&data), [(0..3000).fold(0, fold)]);
        assert_eq!(session.device.info::<u64>(CL_DEVICE_SVM_CAPABILITIES), CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
    });
}

/// The comparison's result is live across the trap, in the status that no first level has saved.
fn traps_work_with_no_first_level_handler() {
    let session = Session::new();
    let source = "kernel void k(global uint *a, uint n) {
        __asm__ volatile(\"s_cmp_eq_u32 %1, 1\\n s_trap 3\\n s_cselect_b32 %0, 10, 20\" : \"=s\"(n) : \"s\"(n) : \"scc\");
        *a = n;
    }";
    let (kernel, out) = (session.build(source, "").kernel("k"), session.zeroed::<u32>(1));
    for (n, wanted) in [(1u32, 10), (2, 20)] {
        session.run(&kernel, &[&out, &n], &[1], None);
        assert_eq!(session.read(&out), [wanted]);
    }
    assert_works(&crate::faults::fails("__builtin_trap()", &["aborted"]));
}

on_machines! { traps_work_with_no_first_level_handler;
    traps_work_without_cwsr_on_gfx906: "gfx906,cwsr=off";
    traps_work_without_cwsr_on_gfx1151: "gfx1151,cwsr=off";
    traps_work_without_cwsr_on_gfx1201: "gfx1201,cwsr=off";
}

/// Several pieces go each way, and every one has to wait for the host or for a packet.
fn round_trips(session: &Session) {
    for seed in 0..3 {
        let sent = noise(seed, LARGE);
        assert!(session.read(&session.buffer(&sent)) == sent);
    }
}

#[test]
fn sdma_is_not_left_to_poll_where_that_can_end_early() {
    simulated("gfx906,stall=5", &[STAGE_ALL], || {
        round_trips(&Session::new());
        assert_eq!(counter("sdma_copies"), 3 * 6);
    });
}

on_machines! { || { round_trips(&Session::new()); assert_eq!([counter("sdma_copies"), counter("sdma0_copies")], [12, 6]) };
    gfx90a_downloads_on_engine_1: "gfx90a";
    uploads_and_downloads_have_an_engine_each: "gfx1100";
    they_have_one_each_where_the_kernel_chooses: "gfx1100,abi=14";
}

#[test]
fn gfx90a_does_not_download_by_sdma_if_it_cannot_choose_the_engine() {
    simulated("gfx90a,abi=14", &[], || {
        let session = Session::new();
        let sent = noise(1, 1 << 18);
        let buffer = session.buffer(&sent);
        assert_eq!(growth(["sdma_copies", "dispatches"], || assert!(session.read(&buffer) == sent)), [0, 1]);
    });
}

/// The simulator stops a client that frees dirty memory where an unmap does not flush.
fn memory_is_written_back_before_it_is_freed() {
    let session = Session::new();
    let [written, untouched] = [(); 2].map(|()| session.context.try_buffer::<u32>(0, 1 << 20).unwrap());
    session.queue.launch(&fold_kernel(&session, &written, 1), &[64], &[]);
    session.queue.finish();
    let freeing = |buffer| growth(["system_releases"], || drop(buffer));
    assert_eq!([written, untouched].map(freeing), [[1], [0]]);

    let out = session.zeroed::<u32>(64);
    for words in [200, 800] {
        session.run(&spill_kernel(&session, words), &[&out, &0u32], &[64], None);
    }
    eventually(|| counter("vram_bytes") < 16 << 20);
    assert_works(&session);
}

on_machines! { memory_is_written_back_before_it_is_freed;
    freed_memory_is_clean_on_a_vega_apu: "gfx90c,cus=64";
    freed_memory_is_clean_on_rdna_under_linux_5_15: "gfx1030,linux=5.15,abi=6";
}

#[test]
fn scratch_is_sized_for_the_dispatch_that_asks_though_the_read_index_lags() {
    simulated("gfx942,cus=32,stall=100", &[], || {
        let session = Session::new();
        let out = session.zeroed::<u32>(64);
        let [small, large] = [200, 800].map(|words| spill_kernel(&session, words));
        [&small, &large].iter().for_each(|kernel| kernel.set_all(&[&out, &0u32]));
        let plain = fold_kernel(&session, &out, 0);
        for kernel in [&plain, &small, &plain, &large, &small] {
            session.queue.launch(kernel, &[64], &[]);
        }
        assert!(session.read(&out).into_iter().eq(0..64));
        assert_eq!(counter("scratch_stalls"), 2);
    });
}

#[test]
fn a_suspended_card_is_woken_before_the_kernel_talks_to_it() {
    let output = simulated("gfx1103,gfx1100", &[("AMDOCL_GPU_VISIBLE", "0")], || assert_works(&Session::new()));
    output.inspect(|output| assert!(!String::from_utf8_lossy(&output.stderr).contains("MES failed"), "{output:?}"));
}

on_machines! { || relay(100);
    spurious_wake_ups_are_not_taken_for_a_reset: "gfx1100,linux=6.1,abi=11,stall=5,inject=spurious";
}

#[test]
fn an_apu_that_shares_the_cpus_node_has_memory() {
    // With IOMMUv2 the only bank of system memory is on the node of the GPU.
    let report = doctor_with_topology_changed(&[
        ("nodes/0/mem_banks/0/properties", "size_in_bytes", "absent"),
        ("nodes/1/mem_banks/0/properties", "heap_type 2", "heap_type 0"),
        ("nodes/1/properties", "cpu_cores_count 0", "cpu_cores_count 4"),
    ]);
    assert!(report.lines().any(|line| line.contains("gfx1100") && line.ends_with("ran a kernel")), "{report}");
}

#[test]
fn mendocino_is_known_by_its_early_number_too() {
    let renumbered = ("nodes/1/properties", "gfx_target_version 110000", "gfx_target_version 100307");
    let report = doctor_with_topology_changed(&[renumbered]);
    assert!(report.contains("GPU 0: gfx1036 "), "{report}");
}

#[test]
fn the_doctor_names_a_kernel_or_an_option_that_is_bad_for_the_card() {
    // With a busy GPU it stops after the description.
    for (machine, warning) in [
        ("gfx1201,linux=6.11", Some("Update to Linux 6.14")),
        ("gfx1201,linux=6.14", None),
        ("gfx1100,linux=6.11", None),
        ("gfx1151,kernel=exact", Some("save too few registers")),
        ("gfx1151,kernel=atleast", None),
        ("gfx1100,cwsr=off", Some("amdgpu.cwsr_enable=0")),
    ] {
        let (_, report) = doctor(&format!("{machine},inject=busy"));
        assert!(warning.map_or(!report.contains("  warning: "), |warning| report.contains(warning)), "{report}");
    }
}

#[test]
fn queue_memory_is_exempt_from_numa_balancing() {
    simulated("gfx1100", &[], || {
        assert_works(&Session::new());
        // A container may refuse memory policies, and a kernel without NUMA has none.
        if unsafe { libc::syscall(libc::SYS_mbind, 0u64, 0u64, 0u64, 0u64, 0u64, 0u64) } == 0 {
            let maps = std::fs::read_to_string("/proc/self/numa_maps").unwrap();
            let has_policy = |line: &&str| line.split(' ').nth(1) == Some("local");
            assert!(maps.lines().filter(has_policy).count() as u64 >= counter("pins"), "{maps}");
        }
    });
}
