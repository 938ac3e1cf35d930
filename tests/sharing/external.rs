//! `cl_khr_external_memory` and `cl_amdocl_export_buffer`.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::process::{Command, Stdio};
use std::ptr::{null, null_mut};

use crate::support::cl::*;
use crate::support::*;
use crate::{KERNELS, NULL, buffer_with, call, fold};

pub const OPAQUE: u64 = 0x2060;
pub const DMA_BUF: u64 = 0x2067;
pub const DEVICES: u64 = 0x2051;

fn try_exportable(
    context: &Context,
    device: cl_device_id,
    list: &[u64],
    flags: u64,
    bytes: usize,
) -> Result<Buffer<u32>> {
    let words = [list, &[0]].concat();
    let list = words.as_ptr();
    let made =
        create(|code| call!(clCreateExportableBufferAMDOCL(context.raw(), device, list, flags, bytes, code) -> cl_mem));
    made.map(|handle| unsafe { Buffer::from_raw(handle, bytes / 4) })
}

pub fn exportable(context: &Context, device: &Device, len: usize) -> Buffer<u32> {
    try_exportable(context, device.raw(), &[], 0, 4 * len).unwrap()
}

pub fn export(buffer: &Buffer<u32>, kind: u64) -> Result<File> {
    let mut descriptor = -1;
    check(call!(clExportBufferAMDOCL(buffer.raw(), kind as cl_uint, &mut descriptor)))?;
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

pub fn import(context: &Context, kind: u64, file: File, len: usize) -> Buffer<u32> {
    buffer_with(context, &[kind, file.into_raw_fd() as u64], 0, len, NULL).unwrap()
}

pub fn acquire(queue: &Queue, memory: cl_mem) -> Result<Event> {
    queue.try_enqueue(&[], |count, waits, event| {
        call!(clEnqueueAcquireExternalMemObjectsKHR(queue.raw(), 1_u32, &memory, count, waits, event))
    })
}

pub fn release(queue: &Queue, memory: cl_mem) -> Result<Event> {
    queue.try_enqueue(&[], |count, waits, event| {
        call!(clEnqueueReleaseExternalMemObjectsKHR(queue.raw(), 1_u32, &memory, count, waits, event))
    })
}

/// Has the memory for the length of `body`.
pub fn holding<R>(queue: &Queue, memory: cl_mem, body: impl FnOnce() -> R) -> R {
    assert_eq!(acquire(queue, memory).unwrap().info::<cl_uint>(CL_EVENT_COMMAND_TYPE), 0x2047);
    let result = body();
    release(queue, memory).unwrap().wait();
    result
}

pub fn take_turn(queue: &Queue, kernel: &Kernel, buffer: &Buffer<u32>, k: u32) {
    kernel.set_all(&[buffer, &k]);
    holding(queue, buffer.raw(), || queue.launch(kernel, &[buffer.len], &[]));
}

pub fn memory_file(content: &[u8]) -> File {
    let mut file = unsafe { File::from_raw_fd(libc::memfd_create(c"test".as_ptr(), libc::MFD_CLOEXEC)) };
    file.write_all(content).unwrap();
    file
}

/// The other process is this test again. It gets the memory as its standard error, and a line for each of its turns.
#[test]
fn two_processes_take_turns_at_one_buffer() {
    const LEN: usize = 3000;
    let Session { context, queue, device } = Session::new();
    let kernel = context.build(KERNELS, "").kernel("fold");
    let kind = if device.is_gpu() { DMA_BUF } else { OPAQUE };
    if std::env::var_os("TEST_IS_IMPORTER").is_some() {
        let buffer = import(&context, kind, std::io::stderr().as_fd().try_clone_to_owned().unwrap().into(), LEN);
        for _ in std::io::stdin().lines() {
            take_turn(&queue, &kernel, &buffer, 2);
            println!("\nyour turn");
        }
        return;
    }
    let buffer = exportable(&context, &device, LEN);
    let mut other = Command::new(std::env::current_exe().unwrap());
    other
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env("TEST_IS_IMPORTER", "1")
        .env_remove("AMDOCL_LOG");
    other.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(export(&buffer, kind).unwrap());
    let mut other = other.spawn().unwrap();
    let mut answers = BufReader::new(other.stdout.take().unwrap()).lines();
    for _ in 0..3 {
        take_turn(&queue, &kernel, &buffer, 1);
        writeln!(other.stdin.as_ref().unwrap()).unwrap();
        assert!(answers.any(|line| line.unwrap() == "your turn"));
    }
    assert!(other.wait().unwrap().success());
    assert_eq!(
        holding(&queue, buffer.raw(), || queue.read(&buffer)),
        [[1, 2, 1, 2, 1, 2].into_iter().fold(0, fold); LEN]
    );
}

#[test]
fn any_memory_file_is_imported_and_then_closed() {
    let Session { context, queue, device } = Session::new();
    let kernel = context.build(KERNELS, "").kernel("fold");
    for kind in [OPAQUE, DMA_BUF] {
        let file = memory_file(&[0; 20]);
        // No other test's descriptor will take so high a number.
        let given = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 700) };
        let list = [DEVICES, device.raw() as u64, 0, kind, given as u64];
        let buffer = buffer_with(&context, &list, 0, 4, NULL).unwrap();
        assert_eq!(unsafe { libc::fcntl(given, libc::F_GETFD) }, -1);
        assert_eq!(buffer.memory.try_info(0x110a), Ok([&list[..], &[0]].concat()));
        for value in [1, 2] {
            file.write_all_at(&[value, 0, 0, 0].repeat(5), 0).unwrap();
            take_turn(&queue, &kernel, &buffer, 4);
            let mut found = [0; 20];
            file.read_exact_at(&mut found, 0).unwrap();
            assert_eq!(found[12..], [3 * value + 4, 0, 0, 0, value, 0, 0, 0]);
        }
    }
}

#[test]
fn an_export_shows_nothing_else_and_outlives_its_buffer() {
    let Session { context, queue, device } = Session::new();
    let litter = || Vec::from_iter((0..8).map(|_| context.buffer(&[7u32; 4])));
    drop(litter());
    let (buffer, _neighbours) = (exportable(&context, &device, 4), litter());
    holding(&queue, buffer.raw(), || queue.write(&buffer, 1, &[5]));
    let file = export(&buffer, OPAQUE).unwrap();
    assert_eq!(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETFD) }, libc::FD_CLOEXEC);
    assert!(file.set_len(0).is_err());
    drop(buffer);

    let (successor, _more) = (exportable(&context, &device, 4), litter());
    holding(&queue, successor.raw(), || queue.fill(&successor, 9, &[]));
    let len = file.metadata().unwrap().len() as usize / 4;
    let all = import(&context, OPAQUE, file, len);
    assert_eq!(holding(&queue, all.raw(), || queue.read(&all)), [vec![0, 5], vec![0; len - 2]].concat());
}

#[test]
fn an_image_is_imported_with_its_pitch() {
    unsafe extern "C" {
        fn clCreateImageWithProperties(
            _: cl_context,
            _: &[u64; 3],
            _: cl_mem_flags,
            _: &[cl_uint; 2],
            _: &Shape,
            _: *mut u32,
            _: &mut cl_int,
        ) -> cl_mem;
    }
    let Session { context, queue, device } = Session::new();
    let buffer = exportable(&context, &device, 8);
    holding(&queue, buffer.raw(), || queue.write(&buffer, 0, &[1, 2, 3, 4, 5, 6, 7, 8]));
    let list = [OPAQUE, export(&buffer, OPAQUE).unwrap().into_raw_fd() as u64, 0];
    let import = |rows| {
        let (shape, format) = (Shape { pitches: [16, 0], ..Shape::of([3, rows, 0, 0]) }, [CL_R, CL_UNSIGNED_INT32]);
        let made =
            create(|code| unsafe { clCreateImageWithProperties(context.raw(), &list, 0, &format, &shape, NULL, code) });
        made.map(|handle| Image { memory: unsafe { Buffer::from_raw(handle, 0) }, shape })
    };
    // What an image needs can be asked with the properties that it will have.
    let (shape, mut bytes) = (Shape { pitches: [16, 0], ..Shape::of([3, 2, 0, 0]) }, 0usize);
    let (context_handle, format, size) = (context.raw(), &[CL_R, CL_UNSIGNED_INT32], 0x12b2u32);
    let asked = call!(clGetImageRequirementsInfoEXT(
        context_handle,
        &list,
        0u64,
        format,
        &shape,
        size,
        8usize,
        &mut bytes,
        NULL
    ));
    assert_eq!((asked, bytes), (CL_SUCCESS, 32));
    assert_eq!(import(5000).err(), Some(CL_INVALID_IMAGE_SIZE));
    let image = import(2).unwrap();
    assert_eq!(holding(&queue, image.raw(), || queue.read_image::<u32>(&image)), [1, 2, 3, 5, 6, 7]);
}

#[test]
fn a_backlog_of_hand_overs_holds_no_threads() {
    isolated(&[], || {
        let Session { context, queue, device } = Session::new();
        let (buffer, gate) = (exportable(&context, &device, 4), context.user_event());
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        queue.marker(&[&gate]);
        let before = threads();
        for call in [acquire, release].repeat(100) {
            call(&queue, buffer.raw()).unwrap();
        }
        assert!(threads() < before + 10);
        gate.try_set_status(CL_COMPLETE).unwrap();
        queue.finish();
    });
}

#[test]
fn a_read_only_descriptor_makes_only_an_immutable_buffer() {
    let Session { context, queue, .. } = Session::new();
    let file = memory_file(&[3, 0, 0, 0]);
    let list = [OPAQUE, File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap().into_raw_fd() as u64];
    assert_eq!(buffer_with(&context, &list, CL_MEM_READ_ONLY, 1, NULL).err(), Some(CL_INVALID_PROPERTY));
    let buffer = buffer_with(&context, &list, IMMUTABLE, 1, NULL).unwrap();
    holding(&queue, buffer.raw(), || {
        let undefined = CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
        check(unsafe { clEnqueueMigrateMemObjects(queue.raw(), 1, &buffer.raw(), undefined, 0, null(), null_mut()) })
            .unwrap();
        assert_eq!(queue.read(&buffer), [3]);
    });
}

#[test]
fn a_bad_import_is_refused_and_leaves_the_descriptor_open() {
    let Session { context, device, .. } = Session::new();
    let (file, pipe, folder) = (memory_file(&[0; 16]), std::io::pipe().unwrap(), File::open("/").unwrap());
    let [good, pipe, folder] = [file.as_raw_fd(), pipe.0.as_raw_fd(), folder.as_raw_fd()].map(|number| number as u64);
    let (own, mut host) = (device.raw() as u64, 0);
    let refusal = |list: &[u64], flags, len, host| buffer_with(&context, list, flags, len, host).unwrap_err();
    let lists: [&[u64]; 9] = [
        &[OPAQUE, u64::MAX],
        &[OPAQUE, good | 1 << 32],
        &[OPAQUE, 1 << 30],
        &[DMA_BUF, pipe],
        &[DMA_BUF, folder],
        &[OPAQUE, good, OPAQUE, good],
        &[OPAQUE, good, DMA_BUF, good],
        &[DEVICES, own, 0],
        &[OPAQUE, good, DEVICES, 0],
    ];
    assert_eq!(lists.map(|list| refusal(list, 0, 1, NULL)), [CL_INVALID_PROPERTY; 9]);
    assert_eq!(refusal(&[OPAQUE, good, DEVICES, context.raw() as u64, 0], 0, 1, NULL), CL_INVALID_DEVICE);
    assert_eq!([0, 5, usize::MAX / 4].map(|len| refusal(&[OPAQUE, good], 0, len, NULL)), [CL_INVALID_BUFFER_SIZE; 3]);
    assert_eq!(refusal(&[OPAQUE, good], CL_MEM_ALLOC_HOST_PTR, 1, NULL), CL_INVALID_VALUE);
    assert_eq!(refusal(&[OPAQUE, good], 0, 1, &mut host), CL_INVALID_HOST_PTR);
    assert_eq!(file.metadata().unwrap().len(), 16);
}

#[test]
fn bad_exports_and_hand_overs_are_refused() {
    let Session { context, queue, device } = Session::new();
    let refusal =
        |device, list: &[u64], flags, bytes| try_exportable(&context, device, list, flags, bytes).unwrap_err();
    let file = memory_file(&[0; 4]);
    assert_eq!(refusal(context.raw(), &[], 0, 4), CL_INVALID_DEVICE);
    assert_eq!(refusal(null_mut(), &[OPAQUE, file.as_raw_fd() as u64], 0, 4), CL_INVALID_PROPERTY);
    assert_eq!([0, usize::MAX].map(|bytes| refusal(device.raw(), &[], 0, bytes)), [CL_INVALID_BUFFER_SIZE; 2]);
    assert_eq!(
        [CL_MEM_COPY_HOST_PTR, IMMUTABLE].map(|flags| refusal(null_mut(), &[], flags, 4)),
        [CL_INVALID_VALUE; 2]
    );

    let (on_host, plain) = (try_exportable(&context, null_mut(), &[], 0, 256).unwrap(), context.buffer(&[0]));
    for other in [&plain, &on_host.try_part(0..32, 0).unwrap(), &import(&context, OPAQUE, file, 1)] {
        assert_eq!(export(other, OPAQUE).err(), Some(CL_INVALID_MEM_OBJECT));
    }
    assert_eq!([DMA_BUF, 1].map(|kind| export(&on_host, kind).unwrap_err()), [CL_INVALID_OPERATION, CL_INVALID_VALUE]);
    assert_eq!([acquire, release].map(|call| call(&queue, plain.raw()).unwrap_err()), [CL_INVALID_MEM_OBJECT; 2]);
    assert_eq!(acquire(&Session::new().queue, on_host.raw()).err(), Some(CL_INVALID_COMMAND_QUEUE));
}

#[test]
fn a_c_program_builds_with_the_header_and_works() {
    platform();
    let folder = tempfile::tempdir().unwrap();
    let (source, program) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sharing/export.c"), folder.path().join("export"));
    let mut compiler = Command::new("cc");
    compiler.args(["-Wall", "-Werror", source, "-lOpenCL", "-I"]).arg(tree().join("include")).arg("-o").arg(&program);
    assert!(compiler.status().unwrap().success());
    assert!(Command::new(program).status().unwrap().success());
}
