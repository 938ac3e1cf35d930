//! The driver as a guest in a process: loaders, symbols, forks, exits and output.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use object::{Object, ObjectSymbol};

use crate::support::cl::*;
use crate::support::*;
use crate::{fold, fold_kernel};

fn run_a_kernel() {
    let session = Session::new();
    let buffer = session.buffer(&[1u32; 64]);
    let gate = session.context.user_event();
    session.queue.launch(&fold_kernel(&session, &buffer, 2), &[64], &[&gate]);
    gate.try_set_status(CL_COMPLETE).unwrap();
    assert_eq!(session.read(&buffer), [fold(1, 2); 64]);
}

#[test]
fn the_library_exports_the_icd_entry_points_and_needs_no_loader_or_llvm() {
    let bytes = std::fs::read(tree().join("lib/libamdocl.so")).unwrap();
    let library = object::File::parse(&*bytes).unwrap();
    let names = |defined| {
        library
            .dynamic_symbols()
            .filter(move |symbol| symbol.is_definition() == defined)
            .map(|symbol| symbol.name().unwrap())
    };
    let mut exported: Vec<_> = names(true).collect();
    exported.sort_unstable();
    let expected = [
        "clGetExtensionFunctionAddress",
        "clGetPlatformInfo",
        "clIcdGetFunctionAddressForPlatformKHR",
        "clIcdGetPlatformIDsKHR",
        "clIcdSetPlatformDispatchDataKHR",
    ];
    assert_eq!(exported, expected);
    assert_eq!(names(false).find(|name| ["clGet", "LLVM", "_Z"].iter().any(|prefix| name.starts_with(prefix))), None);
}

/// Plays the part of an ICD 2 loader, which Debian's is not.
#[test]
fn every_object_carries_the_loaders_dispatch_data_and_outlives_dlclose() {
    isolated(&[], || unsafe {
        type Find = unsafe extern "C" fn(cl_platform_id, *const c_char) -> *mut c_void;
        type List =
            unsafe extern "C" fn(cl_platform_id, cl_device_type, cl_uint, *mut cl_device_id, *mut cl_uint) -> cl_int;
        let library = libloading::Library::new(tree().join("lib/libamdocl.so")).unwrap();
        let platforms = *library
            .get::<unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int>("clIcdGetPlatformIDsKHR")
            .unwrap();
        let set_data = *library
            .get::<unsafe extern "C" fn(cl_platform_id, usize) -> cl_int>("clIcdSetPlatformDispatchDataKHR")
            .unwrap();
        let find = *library.get::<Find>("clIcdGetFunctionAddressForPlatformKHR").unwrap();
        library.close().unwrap();

        let (mut platform, mut device) = (null_mut(), null_mut());
        check(platforms(1, &mut platform, null_mut())).unwrap();
        let table = &**platform.cast::<*const [usize; 150]>();
        assert_eq!(table[0].to_be_bytes(), *b"OPENCL31");
        assert_eq!(table.iter().position(|&slot| slot == 0), None);
        check(set_data(platform, 0x1234)).unwrap();
        let find = |name: &CStr| find(platform, name.as_ptr());
        assert!(find(c"clNothing").is_null());
        check(std::mem::transmute::<*mut c_void, List>(find(c"clGetDeviceIDs"))(
            platform,
            CL_DEVICE_TYPE_CPU,
            1,
            &mut device,
            null_mut(),
        ))
        .unwrap();
        assert_eq!([platform, device].map(|handle| *handle.cast::<usize>().add(1)), [0x1234; 2]);
    });
}

#[test]
fn a_forked_child_makes_its_own_context_and_is_refused_the_parents() {
    isolated(&[("TEST_DEVICE", "cpu")], || {
        run_a_kernel();
        let inherited = Session::new();
        let never = inherited.queue.marker(&[&inherited.context.user_event()]);
        let child = unsafe { libc::fork() };
        if child == 0 {
            unsafe { libc::alarm(120) };
            let checks = std::panic::catch_unwind(|| {
                assert_eq!(inherited.queue.try_finish(), Err(CL_INVALID_COMMAND_QUEUE));
                assert_eq!(never.try_wait(), Err(CL_INVALID_EVENT));
                drop(inherited);
                run_a_kernel();
            });
            unsafe { libc::_exit(checks.is_err().into()) };
        }
        let mut status = -1;
        assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
        run_a_kernel();
    });
}

#[test]
fn a_child_can_load_kernels_whatever_its_parent_was_unloading() {
    isolated(&[("TEST_DEVICE", "cpu")], || {
        run_a_kernel();
        let is_done = std::sync::atomic::AtomicBool::new(false);
        let statuses: Vec<_> = std::thread::scope(|scope| {
            scope.spawn(|| {
                let session = Session::new();
                while !is_done.load(std::sync::atomic::Ordering::Relaxed) {
                    session.build("kernel void other() {}", "").kernel("other");
                }
            });
            let fork = |_| {
                let (child, mut status) = (unsafe { libc::fork() }, -1);
                if child == 0 {
                    unsafe { libc::alarm(60) };
                    unsafe { libc::_exit(std::panic::catch_unwind(run_a_kernel).is_err().into()) };
                }
                unsafe { libc::waitpid(child, &mut status, 0) };
                status
            };
            let statuses = (0..200).map(fork).filter(|&status| status != 0).take(1).collect();
            is_done.store(true, std::sync::atomic::Ordering::Relaxed);
            statuses
        });
        assert_eq!(statuses, []);
    });
}

#[test]
fn the_process_may_end_with_work_in_flight_and_nothing_is_printed() {
    let output = isolated(&[("AMDOCL_LOG", "0")], || {
        let session = Session::new();
        let (buffer, gate) = (session.zeroed(4096), session.context.user_event());
        let kernel = fold_kernel(&session, &buffer, 1);
        assert!(session.context.program("no program").try_build("").is_err());
        (0..300).for_each(|_| drop(session.queue.launch(&kernel, &[4096], &[&gate])));
        gate.try_set_status(CL_COMPLETE).unwrap();
    });
    output.inspect(|output| assert_eq!(String::from_utf8_lossy(&output.stderr), ""));
}

#[test]
fn the_log_explains_an_error() {
    let output = isolated(&[("AMDOCL_LOG", "1")], || assert!(Session::new().context.try_buffer::<u8>(0, 0).is_err()));
    output.inspect(|output| {
        assert!(String::from_utf8_lossy(&output.stderr).contains("amdocl: clCreateBuffer: `size` is 0"))
    });
}

#[test]
fn kernels_print_in_order_before_they_are_complete() {
    let output = isolated(&[], || {
        let session = Session::new();
        let kernel = session.build(r#"kernel void k(int n) { printf("<%d>", n); }"#, "").kernel("k");
        let launch = |n: i32| {
            kernel.set_all(&[&n]);
            session.queue.launch(&kernel, &[1], &[])
        };
        (0..12).map(launch).collect::<Vec<_>>()[11].wait();
        println!("end");
    });
    let expected = (0..12).map(|n| format!("<{n}>")).collect::<String>() + "end";
    output.inspect(|output| assert!(String::from_utf8_lossy(&output.stdout).contains(&expected), "{output:?}"));
}
