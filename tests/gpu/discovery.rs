//! Which GPUs show up, and what happens when one cannot be used.

use std::process::Command;

use crate::support::cl::*;
use crate::support::{self, Context, Device, Session, simulated};
use crate::{LOG, assert_said, assert_works, counter, fold, fold_kernel, on_machines};

fn gpu_names() -> Vec<String> {
    Device::all(CL_DEVICE_TYPE_GPU).iter().map(|gpu| gpu.info_text(CL_DEVICE_NAME)).collect()
}

#[test]
fn listing_describes_every_gpu_and_takes_none() {
    simulated("gfx906,gfx942,gfx1103,gfx1201,vram=4096", &[], || {
        assert_eq!(gpu_names(), ["gfx906", "gfx942", "gfx1103", "gfx1201"]);
        let gpus = Device::all(CL_DEVICE_TYPE_GPU);
        let each = |name| gpus.iter().map(|gpu| gpu.info::<u32>(name)).collect::<Vec<_>>();
        assert_eq!(each(CL_DEVICE_VENDOR_ID), [0x1002; 4]);
        // On RDNA, AMD's driver counts pairs of compute units.
        assert_eq!(each(CL_DEVICE_MAX_COMPUTE_UNITS), [60, 304, 6, 32]);
        assert_eq!(each(CL_DEVICE_HOST_UNIFIED_MEMORY), [0, 0, 1, 0]);
        assert_eq!(gpus[0].info::<u64>(CL_DEVICE_GLOBAL_MEM_SIZE), 4 << 30);
        assert!(gpus[2].info::<u64>(CL_DEVICE_GLOBAL_MEM_SIZE) > 512 << 20, "an APU has more than its carve-out");
        assert!(gpus.iter().all(|gpu| gpu.info::<u64>(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE) > 0));
        assert_works(&Session::on(Device::cpu()));
        assert_eq!(counter("ioctls"), 0);
    });
}

on_machines! { || assert_eq!(gpu_names(), ["gfx906", "gfx1201"]);
    a_setting_selects_gpus: "gfx906,gfx1100,gfx1201", "AMDOCL_GPU_VISIBLE" = "2, 0";
    a_gpu_that_the_container_withholds_is_skipped: "gfx906,gfx1100,gfx1201,inject=render@2";
}

on_machines! { || { assert!(gpu_names().is_empty()); assert_works(&Session::on(Device::cpu())) };
    a_setting_hides_all_gpus: "gfx1100", "AMDOCL_GPU_VISIBLE" = "none";
    without_permission_only_the_cpu_is_left: "gfx1100,inject=open";
}

on_machines! { || assert_works(&Session::new());
    an_apu_works: "gfx1103";
    a_small_chip_works: "gfx1102";
    a_lax_old_kernel_works: "gfx1100,kernel=lax,abi=11";
    a_kernel_that_publishes_save_area_sizes_works: "gfx1100,kernel=atleast";
    interrupted_calls_and_spurious_wake_ups_do_no_harm: "gfx1100,inject=eintr+spurious";
    lost_interrupts_do_no_harm: "gfx1100,inject=lost-interrupt";
}

#[test]
fn a_gpu_that_another_driver_owns_gives_an_error_and_the_cpu_works() {
    let output = simulated("gfx1100,inject=busy", &[LOG], || {
        assert_eq!(Context::new(&[&Device::gpu()]).try_queue(&Device::gpu(), &[0]), Err(CL_OUT_OF_RESOURCES));
        assert_works(&Session::on(Device::cpu()));
    });
    assert_said(output, &["already owns the GPU"]);
}

/// Every injected error strikes during the attempts, so the GPU must be whole after any of them.
fn opens_after_failures() {
    let context = Context::new(&[&Device::gpu()]);
    let failures = (0..40).take_while(|_| context.try_queue(&Device::gpu(), &[0]).is_err()).count();
    assert!((1..40).contains(&failures), "{failures}");
    assert_works(&Session::new());
}

on_machines! { opens_after_failures;
    opening_survives_failed_allocations: "gfx1100,inject=alloc@1+alloc@3+alloc@5+alloc@8+alloc@12+alloc@17";
    opening_survives_failed_mappings: "gfx1100,inject=map@1+map@3+map@5+map@8+map@12+map@17";
    opening_survives_a_refused_queue_and_event: "gfx1100,inject=queue@1+event@2";
}

#[test]
fn buffers_and_sub_buffers_follow_work_across_two_gpus_and_the_cpu() {
    simulated("gfx1100,gfx1101", &[], || {
        let devices = Device::all(CL_DEVICE_TYPE_ALL);
        let context = Context::new(&devices.iter().collect::<Vec<_>>());
        let queues: Vec<_> = devices.iter().map(|device| context.queue(device, 0)).collect();
        assert_eq!(queues.len(), 3);
        let session = Session { queue: context.queue(&devices[0], 0), device: Device::gpu(), context };
        let mut model: Vec<u32> = (0..512).collect();
        let whole = session.buffer(&model);
        let half = whole.try_part(256..512, 0).unwrap();
        let kernel = fold_kernel(&session, &whole, 0);
        let mut last = queues[0].marker(&[]);
        for k in 0..24u32 {
            let (buffer, range) = if k % 2 == 0 { (&whole, 0..512) } else { (&half, 256..512) };
            kernel.set_all(&[buffer, &k]);
            last = queues[k as usize % 3].launch(&kernel, &[range.len()], &[&last]);
            model[range].iter_mut().for_each(|value| *value = fold(*value, k));
        }
        assert_eq!(queues[1].try_read(&whole, &[&last]), Ok(model));
    });
}

#[test]
fn a_forked_child_opens_the_gpu_anew_and_the_parent_goes_on() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        let inherited = session.buffer(&[1u32]);
        assert_works(&session);
        let child = unsafe { libc::fork() };
        if child == 0 {
            unsafe { libc::alarm(120) };
            let held = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                assert!(session.queue.try_read(&inherited, &[]).is_err());
                assert_works(&Session::new());
            }));
            unsafe { libc::_exit(held.is_err().into()) };
        }
        let mut status = -1;
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, 0);
        assert_works(&session);
    });
}

pub fn doctor(machine: &str) -> (bool, String) {
    doctor_with_topology_in(&std::env::temp_dir(), machine)
}

fn doctor_with_topology_in(folder: &std::path::Path, machine: &str) -> (bool, String) {
    let amdocl = support::tree().join("bin/amdocl");
    let mut command = Command::new(&amdocl);
    command.args(["run", "--simulate", machine, "--"]).arg(&amdocl).arg("doctor").env("TMPDIR", folder);
    let output = command.env("XDG_CACHE_HOME", support::tree().with_file_name("tmp/cache")).output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&output.stdout).into())
}

#[test]
fn the_doctor_tests_a_card_in_stages() {
    let (healthy, report) = doctor("gfx1100");
    assert!(healthy && report.contains("GPU 0: gfx1100 [1002:"), "{report}");
    assert!(report.contains("copy with SDMA: ok") && report.contains("resume after a debug trap: ok"), "{report}");
}

/// The doctor's report on a gfx1100 in whose topology some text is replaced: in which file, what, and by what.
pub fn doctor_with_topology_changed(changes: &[(&str, &str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    // The first run writes the topology, and the second finds it changed.
    doctor_with_topology_in(folder.path(), "gfx1100,inject=busy");
    let machine = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    for (file, old, new) in changes {
        let file = machine.join("topology").join(file);
        let text = std::fs::read_to_string(&file).unwrap();
        assert!(text.contains(old), "{text}");
        std::fs::write(&file, text.replace(old, new)).unwrap();
    }
    doctor_with_topology_in(folder.path(), "gfx1100").1
}

#[test]
fn an_unknown_chip_is_named_and_the_cpu_works() {
    let renumbered = ("nodes/1/properties", "gfx_target_version 110000", "gfx_target_version 130000");
    let report = doctor_with_topology_changed(&[renumbered]);
    assert!(report.contains("gfx1300 is not a chip that this driver knows"), "{report}");
    assert!(report.lines().any(|line| line.contains(" CPU ") && line.ends_with("ran a kernel")), "{report}");
}

#[test]
fn the_doctor_says_what_is_wrong_and_what_to_do() {
    for (injection, finding, remedy) in [
        ("open", "no permission to open /dev/kfd", "usermod"),
        ("render", "no permission to open /dev/dri/renderD", "usermod"),
        ("busy", "already owns the GPU", "without HIP or ROCr"),
        ("queue", "run an empty packet: FAILED: the kernel refused AMDKFD_IOC_CREATE_QUEUE", "dmesg"),
    ] {
        let (healthy, report) = doctor(&format!("gfx1100,inject={injection}"));
        assert!(!healthy && report.contains(finding) && report.contains(remedy), "{report}");
    }
}

#[test]
fn a_gpu_answers_pci_and_amd_queries_and_the_cpu_does_not() {
    const PCI_BUS_INFO: u32 = 0x410f;
    const TOPOLOGY: u32 = 0x4037;
    const FREE_MEMORY: u32 = 0x4039;
    /// SIMDs in a unit, their width, a wave's width, and the major and minor version.
    const SHAPE: [u32; 5] = [0x4040, 0x4041, 0x4043, 0x404a, 0x404b];

    simulated("gfx1100,gfx942", &[], || {
        let gpus = Device::all(CL_DEVICE_TYPE_GPU);
        for (gpu, bus, shape) in [(&gpus[0], 3, [4, 32, 32, 11, 0]), (&gpus[1], 4, [4, 16, 64, 9, 4])] {
            assert!(gpu.info_text(CL_DEVICE_EXTENSIONS).contains("cl_khr_pci_bus_info cl_amd_device_attribute_query"));
            assert_eq!(gpu.info::<[u32; 4]>(PCI_BUS_INFO), [0, bus, 0, 0]);
            assert_eq!(gpu.info::<[u32; 6]>(TOPOLOGY), [1, 0, 0, 0, 0, bus << 8]);
            assert_eq!(SHAPE.map(|name| gpu.info::<u32>(name)), shape);
            for name in [0x4030, 0x4031, 0x4033, 0x4034, 0x4036, 0x4038].into_iter().chain(0x4040..=0x404e) {
                assert!(gpu.try_info::<u8>(name).is_ok(), "{name:#x}");
            }
        }
        assert_eq!(counter("ioctls"), 0);

        let (session, free_kib) = (Session::new(), || gpus[0].info::<[usize; 2]>(FREE_MEMORY)[0]);
        let before = free_kib();
        let _buffer = session.context.try_buffer::<u8>(0, 64 << 20).unwrap();
        assert_eq!(before - free_kib(), 64 << 10);
        assert_eq!(
            [PCI_BUS_INFO, TOPOLOGY].map(|name| Device::cpu().try_info::<u8>(name).err()),
            [Some(CL_INVALID_VALUE); 2]
        );
    });
}
