//! The sentences that explain errors, sampled from each family of entry points.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use crate::support::cl::*;
use crate::support::*;
use crate::{FOLD, call};

static HEARD: Mutex<Vec<String>> = Mutex::new(Vec::new());

extern "C" fn hear(sentence: *const c_char, _: *const c_void, _: usize, _: *mut c_void) {
    let sentence = unsafe { CStr::from_ptr(sentence) }.to_str().unwrap();
    println!("heard: {sentence}");
    HEARD.lock().unwrap().push(sentence.into());
}

/// The call that gave `outcome` was refused, and told the callback `sentence` and nothing else.
#[track_caller]
fn refused<T>(outcome: Result<T>, sentence: &str) {
    let code = outcome.err().expect("a refusal");
    assert_eq!(std::mem::take(&mut *HEARD.lock().unwrap()), [format!("{sentence} (error {code})")]);
}

/// Runs `body` in a process of its own, whose log has to have every sentence that the callback got.
fn listening(body: impl FnOnce(&Session)) {
    let output = isolated(&[("AMDOCL_LOG", "1")], || {
        let device = Device::under_test();
        let context = Context::with_callback(&device, hear);
        body(&Session { queue: context.queue(&device, 0), context, device });
    });
    let Some(output) = output else { return };
    let [heard, log] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    let heard: Vec<_> = heard.lines().filter_map(|line| Some(line.split_once("heard: ")?.1)).collect();
    let logged = log.lines().filter_map(|line| line.strip_prefix("amdocl: ")).filter(|line| line.starts_with("cl"));
    assert!(!heard.is_empty());
    assert_eq!(logged.collect::<Vec<_>>(), heard);
}

#[test]
fn of_contexts_queues_and_events() {
    listening(|Session { context, queue, device }| {
        let devices = [device.raw(), NULL];
        refused(
            create(|code| unsafe { clCreateContext(null(), 2, devices.as_ptr(), Some(hear), NULL, code) }),
            "clCreateContext: `devices[1]` is 0x0, which is not a valid device",
        );
        refused(
            create(|code| unsafe { clCreateContextFromType(null(), CL_DEVICE_TYPE_CUSTOM, Some(hear), NULL, code) }),
            "clCreateContextFromType: no device matches `device_type` 0x10",
        );
        refused(context.try_info::<u32>(7), "clGetContextInfo: `param_name` 0x7 is not a supported query");
        refused(
            context.try_queue(device, &[PRIORITY, LOW, PRIORITY, LOW, 0]),
            "clCreateCommandQueueWithProperties: `properties` has the name 0x1096 twice",
        );
        let (ours, theirs) = (queue.marker(&[]), Session::new().context.user_event());
        refused(
            queue.try_enqueue(&[&ours, &theirs], |count, waits, event| unsafe {
                clEnqueueBarrierWithWaitList(queue.raw(), count, waits, event)
            }),
            "clEnqueueBarrierWithWaitList: `event_wait_list[1]` belongs to another context",
        );
        refused(ours.try_set_status(CL_COMPLETE), "clSetUserEventStatus: `event` is not a user event");
        refused(
            ours.try_time(CL_PROFILING_COMMAND_END),
            "clGetEventProfilingInfo: `event` is not from a queue with CL_QUEUE_PROFILING_ENABLE",
        );
        let failed = context.user_event();
        failed.try_set_status(-7).unwrap();
        refused(
            check(unsafe { clWaitForEvents(2, [ours.raw(), failed.raw()].as_ptr()) }),
            "clWaitForEvents: `event_list[1]` failed with status -7",
        );
        refused(
            Semaphore::try_new(context, &[]),
            "clCreateSemaphoreWithPropertiesKHR: `sema_props` lacks CL_SEMAPHORE_TYPE_KHR",
        );
        refused(
            Semaphore::new(context).try_signal(queue, &[&ours, &failed]),
            "clEnqueueSignalSemaphoresKHR: `event_wait_list[1]` has failed",
        );
    });
}

#[test]
fn of_buffers_images_and_pipes() {
    listening(|Session { context, queue, .. }| {
        refused(
            context.try_buffer::<u8>(CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 1),
            "clCreateBuffer: `flags` has CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY, which exclude each other",
        );
        let [small, large] = [8, 300].map(|len| context.try_buffer::<u8>(CL_MEM_HOST_NO_ACCESS, len).unwrap());
        refused(
            large.try_part(3..9, 0),
            "clCreateSubBuffer: `origin` in `buffer_create_info` is 3, not a multiple of 128",
        );
        refused(
            queue.try_read(&small, &[]),
            "clEnqueueReadBuffer: `buffer` is CL_MEM_HOST_NO_ACCESS, so the host cannot read it",
        );
        let image = context.blank_image([CL_R, CL_FLOAT], Shape::of([4, 4, 0, 0]));
        let copy =
            |from, to| check(unsafe { clEnqueueCopyBuffer(queue.raw(), from, to, 0, 4, 16, 0, null(), null_mut()) });
        for (from, to, sentence) in [
            (large.raw(), NULL, "`dst_buffer` is 0x0, which is not a valid memory object"),
            (image.raw(), large.raw(), "`src_buffer` is an image or a pipe, not a buffer"),
            (large.raw(), small.raw(), "the region at `dst_offset` is bytes 4..20, but `dst_buffer` has 8"),
            (large.raw(), large.raw(), "the regions at `src_offset` and `dst_offset` overlap"),
        ] {
            refused(copy(from, to), &format!("clEnqueueCopyBuffer: {sentence}"));
        }
        refused(
            context.try_image(0, [CL_RGB, CL_FLOAT], image.shape, null()),
            "clCreateImage: `image_format` is order 0x10b4 with type 0x10de, which clGetSupportedImageFormats does not list",
        );
        refused(
            queue.try_fill_image(&image, [0f32; 4], [3, 0, 0, 0], [2, 1, 1]),
            "clEnqueueFillImage: `region` [2, 1, 1] at `origin` [3, 0, 0] is empty or does not lie within the image's [4, 4, 1]",
        );
        refused(
            context.try_sampler(&[(CL_SAMPLER_FILTER_MODE, 5)]),
            "clCreateSamplerWithProperties: `filter_mode` is 0x5, not one of CL_FILTER_*",
        );
        refused(
            create(|code| unsafe { clCreatePipe(context.raw(), 0, 4, 0, null(), code) }),
            "clCreatePipe: `pipe_max_packets` is 0",
        );
        refused(
            check(call!(clEnqueueAcquireExternalMemObjectsKHR(queue.raw(), 1u32, &small.raw(), 0u32, NULL, NULL))),
            "clEnqueueAcquireExternalMemObjectsKHR: `mem_objects[0]` is not external memory",
        );
    });
}

#[test]
fn of_memory_that_is_named_by_address() {
    listening(|Session { context, queue, .. }| {
        let (shared, host) = (unsafe { clSVMAlloc(context.raw(), CL_MEM_READ_WRITE, 64, 0) }, [0u8; 80]);
        refused(
            check(unsafe {
                clEnqueueSVMMemcpy(queue.raw(), CL_TRUE, shared, host.as_ptr().cast(), 80, 0, null(), null_mut())
            }),
            "clEnqueueSVMMemcpy: 80 bytes at `dst_ptr` run past its allocation, which has 64 left",
        );
        refused(
            check(call!(clEnqueueMemsetINTEL(queue.raw(), NULL, 0i32, 4usize, 0u32, NULL, NULL))),
            "clEnqueueMemsetINTEL: `dst_ptr` is NULL",
        );
        refused(
            check(call!(clMemFreeINTEL(context.raw(), shared))),
            &format!(
                "clMemFreeINTEL: `ptr` {shared:p} is not the start of an allocation of unified shared memory in the context"
            ),
        );
        unsafe { clSVMFree(context.raw(), shared) };
    });
}

#[test]
fn of_programs_kernels_and_command_buffers() {
    listening(|Session { context, queue, device }| {
        refused(
            context.try_program_from_binary(device, b"text"),
            "clCreateProgramWithBinary: `binaries[0]` cannot be read: the binary was not made by amdocl",
        );
        let program = context.build(FOLD, "");
        refused(
            program.try_kernel("flod"),
            "clCreateKernel: `kernel_name` is `flod`, and `program` has no such kernel",
        );
        let (kernel, data) = (program.kernel("fold"), context.buffer(&[0u32; 8]));
        refused(program.try_build(""), "clBuildProgram: `program` cannot be built while it has kernel objects");
        refused(kernel.try_set(1, &1u8), "clSetKernelArg: `arg_size` is 1, but `uint k` takes 4");
        refused(
            kernel.try_set(0, &Session::new().zeroed::<u32>(1)),
            "clSetKernelArg: `*arg_value` belongs to another context",
        );
        refused(
            queue.try_launch(&kernel, None, &[8], None, &[]),
            "clEnqueueNDRangeKernel: argument 0 (`a`) of `fold` is not set",
        );
        kernel.set_all(&[&data, &1u32]);
        refused(
            queue.try_launch(&kernel, None, &[8], Some(&[3]), &[]),
            "clEnqueueNDRangeKernel: `local_work_size` [3] does not divide `global_work_size` [8], as it must for `fold`",
        );
        let buffer = CommandBuffer::try_new(queue, MUTABLE).unwrap();
        refused(
            buffer.try_fill(&data, 0, &[9]),
            "clCommandFillBufferKHR: 9 in `sync_point_wait_list` is no sync point of `command_buffer`",
        );
        refused(buffer.try_enqueue(queue, &[]), "clEnqueueCommandBufferKHR: `command_buffer` is not finalized yet");
        buffer.try_finalize().unwrap();
        refused(
            buffer.try_update(&[Change::default()]),
            "clUpdateMutableCommandsKHR: `command` is 0x0, which is not a valid mutable command",
        );
    });
}
