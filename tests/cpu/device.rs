use std::fs;

use crate::support::cl::*;
use crate::support::{Device, Session, isolated};
use crate::{evaluate, session};

fn count(folder: &str) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn listing_devices_starts_nothing_and_partitioning_loads_no_hwloc() {
    isolated(&[("AMDOCL_CPU_COMPUTE_UNITS", "2")], || {
        let before = (count("/proc/self/task"), count("/proc/self/fd"));
        let device = Device::cpu();
        assert!(device.info::<u32>(CL_DEVICE_MAX_CLOCK_FREQUENCY) > 0);
        assert_eq!(device.try_partition(&[CL_DEVICE_PARTITION_EQUALLY as isize, 1, 0]).unwrap().len(), 2);
        assert_eq!((count("/proc/self/task"), count("/proc/self/fd")), before);
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        assert!(["hwloc", "LLVM", "stdc++"].iter().all(|library| !maps.contains(library)), "{maps}");
    });
}

#[test]
fn a_process_may_bind_itself_after_listing_the_devices_as_mpi_init_does() {
    isolated(&[], || {
        let device = Device::cpu();
        assert_eq!(device.info::<u64>(CL_DEVICE_TYPE), CL_DEVICE_TYPE_CPU);
        // SAFETY: `sched_getcpu` has no preconditions.
        let (cpu, process) = (unsafe { libc::sched_getcpu() }.to_string(), std::process::id().to_string());
        let binding = std::process::Command::new("taskset").args(["--all-tasks", "-cp", &cpu, &process]).output();
        assert!(binding.unwrap().status.success());
        assert_eq!(device.info::<u32>(CL_DEVICE_MAX_COMPUTE_UNITS), 1);
    });
}

#[test]
fn settings_shape_the_device_and_a_bad_one_warns_once() {
    let variables = [
        ("AMDOCL_CPU_COMPUTE_UNITS", "5"),
        ("AMDOCL_CPU_MAX_GROUP_SIZE", "96"),
        ("AMDOCL_CPU_MAX_ALLOCATION", "3M"),
        ("AMDOCL_CPU_ISA", crate::support::LOWEST_ISA),
        ("AMDOCL_CPU_WIDTH", "wide"),
    ];
    let output = isolated(&variables, || {
        let device = Device::cpu();
        assert_eq!(device.info::<u32>(CL_DEVICE_MAX_COMPUTE_UNITS), 5);
        assert_eq!(device.info::<usize>(CL_DEVICE_MAX_WORK_GROUP_SIZE), 96);
        assert_eq!(device.info::<u64>(CL_DEVICE_MAX_MEM_ALLOC_SIZE), 3 << 20);
        assert_eq!(device.info::<u32>(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT), 4);
        assert_eq!(evaluate(&session(), "", "7", ""), 7);
    });
    if let Some(output) = output {
        let warning = "amdocl: ignoring AMDOCL_CPU_WIDTH=wide: expected one of [1, 2, 4, 8, 16, 32, 64]\n";
        assert_eq!(String::from_utf8_lossy(&output.stderr), warning);
    }
}

#[test]
fn each_numa_node_becomes_a_device_that_runs_kernels() {
    // A node for each CPU, whichever of them this process may use.
    isolated(&[("HWLOC_SYNTHETIC", "pack:1024 [numa] pu:1")], || {
        let root = Device::cpu();
        let units = root.info::<u32>(CL_DEVICE_MAX_COMPUTE_UNITS) as usize;
        let next =
            [CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN as isize, CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE as isize, 0];
        let children = root.try_partition(&next).unwrap_or_default();
        assert_eq!(children.len(), if units > 1 { units } else { 0 });
        for child in children.into_iter().take(2) {
            let applied = child.try_info::<isize>(CL_DEVICE_PARTITION_TYPE).unwrap();
            assert_eq!(applied[1], CL_DEVICE_AFFINITY_DOMAIN_NUMA as isize);
            assert_eq!(child.info::<u64>(CL_DEVICE_PARTITION_AFFINITY_DOMAIN), 0);
            assert_eq!(evaluate(&Session::on(child), "", "7", ""), 7);
        }
    });
}

#[test]
fn loaded_kernels_hold_no_descriptor_and_are_never_confused() {
    isolated(&[], || {
        let session = session();
        let build = |value| session.build(format!("kernel void k(global uint *out) {{ *out = {value}; }}"), "");
        let load = |index: u32| build(index % 3).kernel("k");
        let (_first, descriptors) = ((0..3).map(load).collect::<Vec<_>>(), count("/proc/self/fd"));
        let kernels: Vec<_> = (0..1100).map(load).collect();
        assert!(count("/proc/self/fd") <= descriptors);
        let out = session.zeroed::<u32>(1);
        for (index, kernel) in (0..).zip(&kernels) {
            session.run(kernel, &[&out], &[1], None);
            assert_eq!(session.read(&out), [index % 3]);
        }
    });
}

#[test]
fn kernels_can_be_kept_as_files_for_profilers() {
    let folder = tempfile::tempdir().unwrap();
    let variables = [("AMDOCL_CPU_KERNEL_DIR", folder.path().to_str().unwrap())];
    if isolated(&variables, || assert_eq!(evaluate(&session(), "", "7", ""), 7)).is_some() {
        let kept: Vec<_> = fs::read_dir(&folder).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
        assert!(matches!(&kept[..], [only] if only.starts_with(b"\x7fELF")));
    }
}
