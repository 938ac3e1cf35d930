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
    let Some(output) = output else { return };
    // A simulated kernel says why it refuses a call, as it does the first size of save area that a gfx1151 is offered.
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(said.lines().find(|line| !line.starts_with("amdocl-sim: CREATE_QUEUE refused")), None);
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

/// Builds a program that no cache has, and moves enough data to need new memory of every kind.
fn run_a_new_kernel(session: &Session, factor: u32) {
    let source = format!("kernel void k(global uint *a) {{ a[get_global_id(0)] *= {factor}; }}");
    let data = session.buffer(&vec![3u32; 1 << (14 + factor)]);
    session.run(&session.build(source, "").kernel("k"), &[&data], &[64], None);
    let seen = session.read(&data);
    assert!(seen[..64] == [3 * factor; 64] && seen[64..].iter().all(|&word| word == 3));
}

#[test]
fn the_program_may_close_every_descriptor_and_its_new_files_are_left_alone() {
    use std::os::unix::fs::MetadataExt;
    isolated(&[("AMDOCL_CACHE_SIZE", "0")], || {
        let session = Session::new();
        run_a_new_kernel(&session, 2);
        let (context, device, none) = (session.context.raw(), session.device.raw(), std::ptr::null::<u64>());
        let export = |code: &mut i32| crate::call!(clCreateExportableBufferAMDOCL(context, device, none, 0u64, 64usize, code) -> cl_mem);
        // The simulator keeps a descriptor of its own for a GPU's.
        let exportable =
            (!session.device.is_gpu()).then(|| unsafe { Buffer::<u8>::from_raw(create(export).unwrap(), 64) });

        (3..1024).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        let files: Vec<_> = (0..16).map(|_| tempfile::tempfile().unwrap()).collect();
        let describe = |file: &std::fs::File| file.metadata().map(|it| (it.ino(), it.len())).ok();
        let before: Vec<_> = files.iter().map(describe).collect();
        run_a_new_kernel(&session, 5);
        run_a_new_kernel(&Session::new(), 6);
        drop((exportable, session));
        assert_eq!(files.iter().map(describe).collect::<Vec<_>>(), before);
    });
}

#[test]
fn a_thread_goes_on_after_the_main_thread_has_ended() {
    isolated(&[("AMDOCL_CACHE_SIZE", "0")], || {
        // The thread that forks is the child's main thread.
        let child = unsafe { libc::fork() };
        if child == 0 {
            std::thread::spawn(|| {
                while std::fs::exists("/proc/self/fd/2").unwrap_or(false) {
                    std::thread::yield_now();
                }
                let outcome = std::panic::catch_unwind(|| run_a_new_kernel(&Session::new(), 2));
                unsafe { libc::_exit(if outcome.is_ok() { 42 } else { 1 }) };
            });
            unsafe { libc::syscall(libc::SYS_exit, 0) };
        }
        let mut status = -1;
        assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 42 << 8));
    });
}

/// Otherwise glibc allocates it at a thread's first use, and ends the program if the heap is exhausted just then.
#[test]
fn a_new_thread_has_the_driver_s_thread_local_data_from_birth() {
    platform();
    let path = std::ffi::CString::new(tree().join("lib/libamdocl.so").to_str().unwrap()).unwrap();
    let has_data = move || unsafe {
        let (library, mut data) = (libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD), NULL);
        !library.is_null()
            && libc::dlinfo(library, libc::RTLD_DI_TLS_DATA, (&raw mut data).cast()) == 0
            && !data.is_null()
    };
    assert!(std::thread::spawn(has_data).join().unwrap());
}
