//! When a kernel's first code is made: who waits for it, who shares it, and which launches it may run.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::support::cl::*;
use crate::support::{self, Device, tree};
use crate::variants::spans;

const SOURCE: &str = "kernel void one(global int *a) { a[get_global_id(0)] = 1; }
    kernel void two(global int *a) { a[get_global_id(0)] = 2; }";

/// Runs `body` in a process with an empty cache, a trace and `settings`, all of which lie in `folder`.
fn in_child(folder: &Path, settings: &[(&str, &str)], body: impl FnOnce(&Path)) -> bool {
    let [trace, cache] = ["trace", "cache"].map(|name| folder.join(name).display().to_string());
    let own = [("AMDOCL_TRACE", &*trace), ("AMDOCL_CACHE_DIR", &cache)];
    let trace = || PathBuf::from(std::env::var_os("AMDOCL_TRACE").unwrap());
    support::isolated(&[&own, settings].concat(), || body(&trace())).is_some()
}

fn eventually(holds: impl Fn() -> bool) {
    while !holds() {
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn compilations(trace: &Path, name: &str) -> usize {
    spans(trace, "name", name).iter().filter(|span| span["cache"] == "miss").count()
}

#[test]
fn creating_a_kernel_waits_for_no_compiler_and_a_launch_leaves_compiling_out_of_its_times() {
    let folder = tempfile::tempdir().unwrap();
    let compiler = folder.path().join("compiler");
    in_child(folder.path(), &[("AMDOCL_COMPILER", compiler.to_str().unwrap())], |trace| {
        let install = |first: &str| {
            let real = tree().join("libexec/amdocl-compiler");
            let script = trace.with_file_name("compiler");
            fs::write(&script, format!("#!/bin/sh\n{first}\nexec '{}' \"$@\"\n", real.display())).unwrap();
            fs::set_permissions(script, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
        };
        install("");
        let session = crate::session();
        let (program, out) = (session.build(SOURCE, ""), session.zeroed::<i32>(1));
        install("until [ -e \"$0.go\" ] || [ ! -e \"$0\" ]; do sleep 0.01; done");
        let kernel = program.try_kernel("one").unwrap();
        kernel.set_all(&[&out]);
        let queue = session.context.queue(&session.device, CL_QUEUE_PROFILING_ENABLE);
        let (event, let_go_at) = std::thread::scope(|scope| {
            let launch = scope.spawn(|| queue.launch(&kernel, &[1], &[]));
            std::thread::sleep(Duration::from_millis(50));
            let mut now = 0;
            // SAFETY: the time is valid for writing.
            support::check(unsafe { clGetHostTimer(session.device.raw(), &mut now) }).unwrap();
            fs::write(trace.with_file_name("compiler.go"), "").unwrap();
            (launch.join().unwrap(), now)
        });
        event.wait();
        assert!(event.try_time(CL_PROFILING_COMMAND_QUEUED).unwrap() > let_go_at);
        assert_eq!(queue.read(&out), [1]);
    });
}

#[test]
fn only_kernels_that_are_created_are_made_and_a_spare_core_makes_them_ahead() {
    in_child(tempfile::tempdir().unwrap().path(), &[], |trace| {
        let session = crate::session();
        let (program, out) = (session.build(SOURCE, ""), session.zeroed::<i32>(1));
        let kernel = program.try_kernel("two").unwrap();
        if std::thread::available_parallelism().unwrap().get() > 1 {
            eventually(|| spans(trace, "name", "generate two").iter().any(|span| span["ahead"] == true));
        }
        session.run(&kernel, &[&out], &[1], None);
        assert_eq!(session.read(&out), [2]);
        assert_eq!(["generate one", "generate two"].map(|name| compilations(trace, name)), [0, 1]);
    });
}

#[test]
fn threads_and_processes_that_want_one_kernel_build_it_once() {
    let folder = tempfile::tempdir().unwrap();
    let rank = |_: &Path| {
        let work = || {
            let session = crate::session();
            let out = session.zeroed::<i32>(1);
            session.run(&session.build(SOURCE, "").try_kernel("one").unwrap(), &[&out], &[1], None);
            assert_eq!(session.read(&out), [1]);
        };
        std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(work)));
    };
    // A thread's name says which test to run in the child.
    let named = || std::thread::Builder::new().name(std::thread::current().name().unwrap().into());
    let are_parents = std::thread::scope(|scope| {
        let ranks = [0; 4].map(|_| named().spawn_scoped(scope, || in_child(folder.path(), &[], rank)).unwrap());
        ranks.map(|rank| rank.join().unwrap())
    });
    if are_parents[0] {
        let trace = folder.path().join("trace");
        assert_eq!(["build", "generate one"].map(|name| compilations(&trace, name)), [1, 1]);
    }
}

/// In a small buffer, the draft takes these indices to follow each other.
#[test]
fn an_index_that_wraps_in_a_large_buffer_gets_the_general_code() {
    let source = "kernel void mark(global uchar *ring, uint start) { ring[start + (uint)get_global_id(0)] = 1; }";
    in_child(tempfile::tempdir().unwrap().path(), &[], |trace| {
        let session = support::Session::on(Device::cpu());
        let (kernel, small) = (session.build(source, "").kernel("mark"), session.zeroed::<u8>(64));
        session.run(&kernel, &[&small, &0u32], &[64], None);
        assert_eq!((session.read(&small), compilations(trace, "generalize mark")), (vec![1; 64], 0));

        let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new and stays, and the kernel and this thread touch it in turn.
        let ring = unsafe {
            let start = libc::mmap(std::ptr::null_mut(), 1 << 32, protection, flags | libc::MAP_NORESERVE, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            support::check(clSetKernelArgSVMPointer(kernel.raw(), 0, start)).unwrap();
            kernel.try_set(1, &(u32::MAX - 2)).unwrap();
            session.queue.launch(&kernel, &[64], &[]).wait();
            std::slice::from_raw_parts(start.cast::<u8>(), 1 << 32)
        };
        assert_eq!((&ring[(1 << 32) - 4..], &ring[59..62]), (&[0, 1, 1, 1][..], &[1, 1, 0][..]));
        assert_eq!(compilations(trace, "generalize mark"), 1);
    });
}

#[test]
fn a_program_that_ends_while_its_kernels_are_being_made_leaves_no_compiler() {
    let folder = tempfile::tempdir().unwrap();
    let (script, real) = (folder.path().join("compiler"), tree().join("libexec/amdocl-compiler"));
    let is_parent = in_child(folder.path(), &[("AMDOCL_COMPILER", script.to_str().unwrap())], |trace| {
        let script = trace.with_file_name("compiler");
        fs::write(&script, format!("#!/bin/sh\necho $$ >> \"$0.ids\"\nexec '{}' \"$@\"\n", real.display())).unwrap();
        fs::set_permissions(script, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
        let steps: String = (0..20_000).map(|step| format!("if (x > {step}) a[i + {step}] = x *= 0.5f;")).collect();
        let source =
            format!("kernel void slow(global float *a) {{ int i = get_global_id(0); float x = a[i]; {steps} }}");
        std::mem::forget(crate::session().build(source, "").try_kernel("slow").unwrap());
        std::thread::sleep(Duration::from_millis(100));
    });
    if is_parent {
        let is_running = |id: &str| fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| !line.is_empty());
        let ids = fs::read_to_string(script.with_extension("ids")).unwrap();
        eventually(|| !ids.lines().any(is_running));
        assert_eq!(compilations(&folder.path().join("trace"), "generate slow"), 0);
    }
}
