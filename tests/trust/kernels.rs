//! Very many live kernels.

use std::fs;
use std::ptr::null_mut;

use crate::support::cl::*;
use crate::support::{Context, Device, Session, check, isolated, platform, tree};
use crate::{cpu_seconds, fold, fold_source, kernel_for, kibibytes, mappings, set_limit};

fn listed_objects() -> usize {
    unsafe extern "C" fn count(_: *mut libc::dl_phdr_info, _: usize, total: *mut libc::c_void) -> i32 {
        unsafe { *total.cast::<usize>() += 1 };
        0
    }
    let mut total = 0usize;
    unsafe { libc::dl_iterate_phdr(Some(count), (&raw mut total).cast()) };
    total
}

/// Ten thousand programs, of which `different` are, each with a kernel that runs at once and again at the end.
fn keep_ten_thousand(different: u32) {
    let output = isolated(&[], || {
        set_limit(libc::RLIMIT_NOFILE, 1024);
        let session = Session::new();
        let (data, mut kernels) = (session.zeroed::<u32>(1), Vec::new());
        let mut start = cpu_seconds();
        for index in 0..10_000 {
            kernels.push(kernel_for(&session, index % different));
            session.run(kernels.last().unwrap(), &[&data], &[1], None);
            if kernels.len().is_multiple_of(2000) {
                let (spent, resident) = (cpu_seconds() - start, kibibytes("self", "VmRSS") >> 10);
                println!("{:5}: {spent:.2} s for these, {resident} MiB, {} mappings", kernels.len(), mappings());
                start = cpu_seconds();
            }
        }
        kernels.iter().for_each(|kernel| session.run(kernel, &[&data], &[1], None));
        assert_eq!(session.read(&data), [(0..20_000).map(|index| index % 10_000 % different).fold(0, fold)]);
    });
    output.into_iter().for_each(|output| print!("{}", String::from_utf8_lossy(&output.stdout)));
}

#[test]
fn ten_thousand_programs_live_under_the_usual_limit_of_descriptors() {
    keep_ten_thousand(7);
}

#[test]
#[ignore = "compiles for minutes"]
fn ten_thousand_different_programs_do() {
    keep_ten_thousand(10_000);
}

/// On SSE2 the last kernel calls the C libraries, and it has a table of constants.
#[test]
fn past_a_few_hundred_a_kernel_takes_one_mapping_and_no_place_in_the_list_of_libraries() {
    isolated(&[("AMDOCL_CPU_ISA", crate::support::LOWEST_ISA), ("AMDOCL_CPU_WIDTH", "1")], || {
        let session = Session::on(Device::cpu());
        let idle: String = (0..300).map(|index| format!("kernel void k{index}() {{}}\n")).collect();
        let last = "constant float PRIMES[] = {2, 3, 5, 7};
            kernel void last(global float *a) { a[0] = fma(PRIMES[(int)a[1]], a[2], a[3]); }";
        let program = session.build(idle + last, "");
        let few = listed_objects();
        let crowd: Vec<_> = (0..300).map(|index| program.kernel(&format!("k{index}"))).collect();
        assert_eq!(listed_objects(), few + 256);

        let (kernel, data) = (program.kernel("last"), session.buffer(&[0f32, 2.0, 10.0, 4.0]));
        session.run(&kernel, &[&data], &[1], None);
        assert_eq!(session.read(&data)[0], 54.0);
        assert_eq!(listed_objects(), few + 256);
        let mapped = || fs::read_to_string("/proc/self/maps").unwrap().matches("/memfd:last ").count();
        assert_eq!(mapped(), 1);

        session.queue.finish();
        drop((kernel, crowd, program));
        assert_eq!((mapped(), listed_objects()), (0, few));
    });
}

#[test]
fn sub_devices_share_one_copy_of_a_kernel() {
    isolated(&[("AMDOCL_CPU_COMPUTE_UNITS", "16")], || {
        let children = Device::cpu().try_partition(&[CL_DEVICE_PARTITION_EQUALLY as isize, 1]).unwrap();
        let (context, before) = (Context::new(&children.iter().collect::<Vec<_>>()), listed_objects());
        let (kernel, data) = (context.build(fold_source(1), "").kernel("fold"), context.buffer(&[0u32]));
        assert_eq!(listed_objects(), before + 1);
        kernel.set_all(&[&data]);
        children.iter().for_each(|child| context.queue(child, 0).launch(&kernel, &[1], &[]).wait());
        assert_eq!(context.queue(&children[0], 0).read(&data), [[1; 16].into_iter().fold(0, fold)]);
    });
}

#[test]
fn two_copies_of_the_driver_in_one_process_each_run_their_own_kernels() {
    let (both, compiler) = (tempfile::tempdir().unwrap(), tree().join("libexec/amdocl-compiler"));
    let vendors = both.path().join("etc/OpenCL/vendors");
    fs::create_dir_all(&vendors).unwrap();
    // The child's tree is the one that its parent made here.
    for name in ["a", "b"].into_iter().filter(|_| compiler.exists()) {
        let copy = both.path().join(name).with_extension("so");
        fs::copy(tree().join("lib/libamdocl.so"), &copy).unwrap();
        fs::write(vendors.join(name).with_extension("icd"), copy.to_str().unwrap()).unwrap();
    }
    isolated(&[("TEST_TREE", both.path().to_str().unwrap()), ("AMDOCL_COMPILER", compiler.to_str().unwrap())], || {
        let mut platforms = [platform(); 2];
        check(unsafe { clGetPlatformIDs(2, platforms.as_mut_ptr(), null_mut()) }).unwrap();
        assert_ne!(platforms[0], platforms[1]);
        let sessions = platforms.map(|platform| {
            let mut device = null_mut();
            check(unsafe { clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &mut device, null_mut()) }).unwrap();
            Session::on(unsafe { Device::from_raw(device) })
        });
        // Both connect to their compilers first, so that the same descriptor is free for each load.
        let programs = [0, 1].map(|k| sessions[k].build(fold_source(k as u32), ""));
        for (k, kernel) in programs.map(|program| program.kernel("fold")).iter().enumerate() {
            let data = sessions[k].buffer(&[5u32]);
            sessions[k].run(kernel, &[&data], &[1], None);
            assert_eq!(sessions[k].read(&data), [fold(5, k as u32)]);
        }
    });
}
