//! Running out of memory, disk and descriptors.

use std::ffi::c_void;
use std::fs::{self, File};
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::support::cl::*;
use crate::support::*;
use crate::{assert_folds, entries, fold_source, in_own_folder, kernel_for, kibibytes, set_limit};

const MIB: usize = 1 << 20;

static DISK_ROOM: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Takes the place of the C library's, for the driver too, and puts the cache on a disk that can fill.
#[unsafe(no_mangle)]
unsafe extern "C" fn write(file: i32, data: *const c_void, mut bytes: usize) -> isize {
    let room = DISK_ROOM.load(SeqCst);
    let is_in_cache = || fs::read_link(format!("/proc/self/fd/{file}")).unwrap().parent().unwrap().ends_with("cache");
    if room < usize::MAX && is_in_cache() {
        if room == 0 {
            unsafe { *libc::__errno_location() = libc::ENOSPC };
            return -1;
        }
        bytes = bytes.min(room);
        DISK_ROOM.store(room - bytes, SeqCst);
    }
    unsafe { libc::syscall(libc::SYS_write, file, data, bytes) as isize }
}

#[test]
fn a_full_disk_fails_no_build_and_leaves_no_part_of_an_entry() {
    let output = in_own_folder(&[("AMDOCL_LOG", "1")], || {
        let session = Session::on(Device::cpu());
        for (k, room) in (0..).zip([0, 10, 500, usize::MAX]) {
            assert!(k == 0 || entries("cache") == 0);
            DISK_ROOM.store(room, SeqCst);
            assert_folds(&session, &session.buffer(&[5]), 5, k);
        }
        assert!(entries("cache") >= 2);
    });
    let said = output.map(|output| String::from_utf8(output.stderr).unwrap());
    assert!(said.is_none_or(|said| said.contains("No space left on device")));
}

#[test]
fn a_limit_on_the_size_of_files_does_not_end_the_program() {
    in_own_folder(&[], || {
        let session = Session::on(Device::cpu());
        let data = session.buffer(&[5]);
        assert_folds(&session, &data, 5, 1);
        let usual = set_limit(libc::RLIMIT_FSIZE, 100);
        let program = session.build(fold_source(2), "");
        assert_eq!(program.try_loaded_kernel("fold"), Err(CL_OUT_OF_RESOURCES));
        set_limit(libc::RLIMIT_FSIZE, usual);
        assert_folds(&session, &data, fold(5, 1), 2);
    });
}

#[test]
fn without_descriptors_builds_fail_and_work_again_once_there_are_some() {
    in_own_folder(&[], || {
        let session = Session::on(Device::cpu());
        let (data, program) = (session.buffer(&[5]), session.context.program(fold_source(1)));
        set_limit(libc::RLIMIT_NOFILE, 64);
        let mut hoard: Vec<_> = std::iter::from_fn(|| File::open("/").ok()).collect();
        assert_eq!(program.try_build(""), Err(CL_BUILD_PROGRAM_FAILURE));
        while let Err(code) = program.try_build("") {
            assert!(code == CL_BUILD_PROGRAM_FAILURE && program.log().contains("Too many open"), "{}", program.log());
            hoard.pop().unwrap();
        }
        hoard.extend(std::iter::from_fn(|| File::open("/").ok()));
        assert_eq!(program.try_loaded_kernel("fold"), Err(CL_OUT_OF_RESOURCES));
        // Each try also starts a job on a spare core, which competes for the descriptors, so no exact number suffices.
        while let Err(code) = program.try_loaded_kernel("fold") {
            assert!(code == CL_OUT_OF_RESOURCES && program.log().contains("Too many open"), "{}", program.log());
            hoard.pop().unwrap();
        }
        session.run(&program.kernel("fold"), &[&data], &[1], None);
        assert_eq!(session.read(&data), [fold(5, 1)]);
    });
}

/// Makes things until that fails. They are let go once a buffer has been seen to keep its content.
#[track_caller]
fn exhaust<T>(session: &Session, most: usize, limit: impl FnOnce(), mut make: impl FnMut() -> Result<T>) -> cl_int {
    let (data, kernel, mut made) = (session.buffer(&[5u32]), kernel_for(session, 1), Vec::with_capacity(most));
    session.run(&kernel, &[&data], &[1], None);
    limit();
    let code = (0..most).find_map(|_| make().map(|thing| made.push(thing)).err()).expect("the limit is reached");
    assert_eq!(session.read(&data), [fold(5, 1)]);
    made.clear();
    session.run(&kernel, &[&data], &[1], None);
    assert_eq!(session.read(&data), [fold(fold(5, 1), 1)]);
    code
}

fn filled(session: &Session, bytes: usize) -> Result<Buffer<u8>> {
    let buffer = session.context.try_buffer(0, bytes)?;
    let (queue, one) = (session.queue.raw(), (&raw const bytes).cast());
    let fill = |count, waits, event| unsafe {
        clEnqueueFillBuffer(queue, buffer.raw(), one, 1, 0, bytes, count, waits, event)
    };
    session.queue.try_enqueue(&[], fill)?.try_wait().map(|()| buffer)
}

fn assert_is_about_memory(code: cl_int) {
    assert!([CL_OUT_OF_HOST_MEMORY, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES].contains(&code), "{code}");
}

#[test]
fn large_buffers_fail_at_a_limit_on_addresses_and_so_does_a_compiler() {
    in_own_folder(&[], || {
        let session = Session::on(Device::cpu());
        let mut usual = 0;
        let limit = || usual = set_limit(libc::RLIMIT_AS, (kibibytes("self", "VmSize") << 10) + 100 * MIB);
        assert_eq!(exhaust(&session, 100, limit, || filled(&session, 16 * MIB)), CL_MEM_OBJECT_ALLOCATION_FAILURE);
        assert!(filled(&session, 16 * MIB).is_ok());

        set_limit(libc::RLIMIT_AS, usual);
        crate::install_compiler("ulimit -v 250000");
        let program = session.context.program(fold_source(2));
        assert_eq!(program.try_build(""), Err(CL_BUILD_PROGRAM_FAILURE));
        assert!(program.log().contains("compiler"), "{}", program.log());
        crate::install_compiler("");
        assert_eq!(program.try_build(""), Ok(()));
    });
}

#[test]
fn small_objects_fail_at_a_limit_on_the_heap() {
    isolated(&[("AMDOCL_CPU_COMPUTE_UNITS", "2")], || {
        let session = Session::on(Device::cpu());
        let Session { context, device, .. } = &session;
        let program = session.build(fold_source(1), "");
        let busy_sub_device = || {
            let child = device.try_partition(&[CL_DEVICE_PARTITION_EQUALLY as isize, 1])?.remove(0);
            let new = |code: &mut _| unsafe { clCreateContext(NULL.cast(), 1, &child.raw(), None, NULL, code) };
            let context = unsafe { Context::from_raw(create(new)?) };
            let queue = context.try_queue(&child, &[0])?;
            queue.try_read(&context.try_buffer::<u8>(0, 1)?, &[])?;
            let marker = |count, waits, event| unsafe { clEnqueueMarkerWithWaitList(queue.raw(), count, waits, event) };
            queue.try_enqueue(&[], marker).map(|_| queue)
        };
        busy_sub_device().unwrap();

        let usual = set_limit(libc::RLIMIT_DATA, usize::MAX);
        let limit = || _ = set_limit(libc::RLIMIT_DATA, (kibibytes("self", "VmData") << 10) + 2 * MIB);
        let recover = |code| (assert_is_about_memory(code), set_limit(libc::RLIMIT_DATA, usual));
        recover(exhaust(&session, MIB, limit, || filled(&session, 100)));
        recover(exhaust(&session, MIB, limit, || program.try_kernel("fold")));
        recover(exhaust(&session, MIB, limit, || context.try_queue(device, &[0])));
        recover(exhaust(&session, MIB, limit, busy_sub_device));
    });
}

/// Tries `step` with more and more room on the heap. It must fail at first, and never end the program.
#[track_caller]
fn squeeze<T>(step: impl Fn() -> Result<T>) -> T {
    let (usual, mut rooms) = (set_limit(libc::RLIMIT_DATA, usize::MAX), [1, 30, 60, 120, 240, 480].into_iter());
    let made = rooms.find_map(|room| {
        set_limit(libc::RLIMIT_DATA, (kibibytes("self", "VmData") << 10) + room * MIB);
        let outcome = step();
        set_limit(libc::RLIMIT_DATA, usual);
        // That is the code when the compiler's answer does not fit.
        if let Some(&code) = outcome.as_ref().err().filter(|&&code| code != CL_BUILD_PROGRAM_FAILURE) {
            assert_is_about_memory(code);
        }
        outcome.ok()
    });
    assert!(rooms.len() < 5, "it needs no room");
    made.expect("there is room enough")
}

#[test]
fn programs_larger_than_the_reserve_fail_at_a_limit_on_the_heap() {
    const BYTES: usize = 24 * MIB;
    // The C library then gives back what is freed, and the compiler does not keep the limit that it inherits.
    in_own_folder(&[("MALLOC_MMAP_THRESHOLD_", "131072"), ("MALLOC_ARENA_MAX", "1")], || {
        crate::install_compiler("ulimit -Sd hard");
        let session = Session::on(Device::cpu());
        let Session { context, device, .. } = &session;
        let look_up = |program: &Program| {
            let data = session.buffer(&[0, BYTES as u32 - 1]);
            session.run(&squeeze(|| program.try_loaded_kernel("look_up")), &[&data], &[2], None);
            assert_eq!(session.read(&data), [7, 0]);
        };
        let kernel = "kernel void look_up(global uint *a) { a[get_global_id(0)] = table[a[get_global_id(0)]]; }";
        let padded = format!("constant uchar table[{BYTES}] = {{7}}; {kernel} /*{}*/", " ".repeat(BYTES));
        let (start, length) = (padded.as_ptr().cast(), padded.len());
        let new = |code: &mut _| unsafe { clCreateProgramWithSource(context.raw(), 1, &start, &length, code) };
        let program = unsafe { Program::from_raw(squeeze(|| create(new))) };
        // The second time, the cache has the answers.
        for _ in 0..2 {
            squeeze(|| program.try_build(""));
            look_up(&program);
        }
        squeeze(|| program.try_info::<usize>(CL_PROGRAM_BINARY_SIZES));
        let binary = program.binary();
        let loaded = squeeze(|| context.try_program_from_binary(device, &binary));
        assert_eq!(loaded.try_build(""), Ok(()));
        look_up(&loaded);
    });
}

/// Launches until that fails, behind what `block` gives, which lets them go when it is dropped.
fn exhaust_queue<T>(room: usize, block: impl FnOnce(&Session) -> (Event, T)) {
    let session = Session::on(Device::cpu());
    let (step, data) = (kernel_for(&session, 1), session.buffer(&[5u32]));
    session.run(&step, &[&data], &[1], None);
    let ((first, obstacle), mut launches) = (block(&session), 1);
    set_limit(libc::RLIMIT_DATA, (kibibytes("self", "VmData") << 10) + room);
    let (queue, kernel, waits) = (session.queue.raw(), step.raw(), [first.raw()]);
    let launch =
        || unsafe { clEnqueueNDRangeKernel(queue, kernel, 1, null(), &1, null(), 1, waits.as_ptr(), null_mut()) };
    while check(launch()).map_err(|code| assert_eq!(code, CL_OUT_OF_HOST_MEMORY)).is_ok() {
        launches += 1;
    }
    drop(obstacle);
    session.queue.finish();
    assert_eq!(session.read(&data), [std::iter::repeat_n(1, launches).fold(5, fold)]);
    session.run(&step, &[&data], &[1], None);
}

#[test]
fn launches_behind_a_user_event_fail_at_a_limit_on_the_heap_and_the_earlier_ones_run() {
    struct Gate(Event);
    impl Drop for Gate {
        fn drop(&mut self) {
            self.0.try_set_status(CL_COMPLETE).unwrap();
        }
    }
    let gate = |session: &Session| {
        // The thread that releases commands starts with the first.
        let [first, event] = [(); 2].map(|()| session.context.user_event());
        let marker = session.queue.marker(&[&first]);
        drop(Gate(first));
        marker.wait();
        (event.clone(), Gate(event))
    };
    isolated(&[], || exhaust_queue(2 * MIB, gate));
}

#[test]
fn so_do_launches_behind_a_long_command() {
    static DOOR: Mutex<()> = Mutex::new(());
    extern "C" fn knock(_: *mut c_void) {
        drop(DOOR.lock());
    }
    let block = |session: &Session| {
        let (queue, closed) = (session.queue.raw(), DOOR.lock().unwrap());
        let call = |count, waits, event| unsafe {
            clEnqueueNativeKernel(queue, Some(knock), NULL, 0, 0, null(), null(), count, waits, event)
        };
        (session.queue.try_enqueue(&[], call).unwrap(), closed)
    };
    isolated(&[], || exhaust_queue(20 * MIB, block));
}

#[test]
fn a_call_that_needs_a_new_thread_fails_if_there_is_no_room_for_its_stack() {
    extern "C" fn ignore(_: cl_event, _: cl_int, _: *mut c_void) {}
    isolated(&[], || {
        let session = Session::on(Device::cpu());
        let (step, data, gate) = (kernel_for(&session, 1), session.buffer(&[5u32]), session.context.user_event());
        step.set_all(&[&data]);
        let launch = || session.queue.try_launch(&step, None, &[1], None, &[&gate]).map(drop);
        let listen = || check(unsafe { clSetEventCallback(gate.raw(), CL_COMPLETE, Some(ignore), NULL) });
        // The thread that releases held commands, and the one for callbacks.
        for call in [&launch as &dyn Fn() -> Result<()>, &listen] {
            let usual = set_limit(libc::RLIMIT_DATA, (kibibytes("self", "VmData") << 10) + MIB);
            assert_eq!(call(), Err(CL_OUT_OF_RESOURCES));
            set_limit(libc::RLIMIT_DATA, usual);
            assert_eq!(call(), Ok(()));
        }
        gate.try_set_status(CL_COMPLETE).unwrap();
        assert_eq!(session.read(&data), [fold(5, 1)]);
    });
}

#[test]
#[ignore = "needs a cgroup that limits memory, to 512 MiB or so"]
fn buffers_fail_before_a_cgroup_kills_the_program() {
    let session = Session::on(Device::cpu());
    let memory = session.device.info::<u64>(CL_DEVICE_GLOBAL_MEM_SIZE) as usize;
    assert!(memory < 2048 * MIB, "there is no such limit");
    for (own, each) in [(0, 16 * MIB), (memory / 3 * 2, 16 * MIB), (memory / 3 * 2, 50_000)] {
        let _own = std::hint::black_box(vec![1u8; own]);
        assert_eq!(exhaust(&session, MIB, || (), || filled(&session, each)), CL_MEM_OBJECT_ALLOCATION_FAILURE);
    }
}
