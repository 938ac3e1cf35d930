//! `cl_intel_unified_shared_memory`.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use crate::support::cl::*;
use crate::support::*;
use crate::svm::{COARSE, Svm};
use crate::{KERNELS, NULL, call, exec_info, fold, words};

const FLAGS: u64 = 0x4195;
const UNKNOWN: cl_uint = 0x4196;
pub const HOST: cl_uint = 0x4197;
pub const DEVICE: cl_uint = 0x4198;
pub const SHARED: cl_uint = 0x4199;
const TYPE: cl_uint = 0x419a;
const BASE: cl_uint = 0x419b;
const SIZE: cl_uint = 0x419c;
const OWNER: cl_uint = 0x419d;
const INDIRECT_ACCESS: [cl_uint; 3] = [0x4200, 0x4201, 0x4202];

fn try_allocate(
    context: &Context,
    (kind, device): (cl_uint, cl_device_id),
    properties: &[u64],
    bytes: usize,
    alignment: cl_uint,
) -> Result<*mut u32> {
    let words = [properties, &[0]].concat();
    let (context, list) = (context.raw(), words.as_ptr());
    let made = create(|code| match kind {
        HOST => {
            call!(clHostMemAllocINTEL(context, list, bytes, alignment, code) -> *mut c_void)
        }
        DEVICE => {
            call!(clDeviceMemAllocINTEL(context, device, list, bytes, alignment, code) -> *mut c_void)
        }
        _ => {
            call!(clSharedMemAllocINTEL(context, device, list, bytes, alignment, code) -> *mut c_void)
        }
    });
    made.map(<*mut c_void>::cast)
}

pub fn allocate(context: &Context, kind: cl_uint, device: &Device, len: usize) -> *mut u32 {
    try_allocate(context, (kind, device.raw()), &[], 4 * len, 0).unwrap()
}

pub fn free(context: &Context, at: *mut u32) -> Result<()> {
    check(call!(clMemFreeINTEL(context.raw(), at)))
}

fn info<T: Plain>(context: &Context, at: *mut u32, name: cl_uint) -> Result<T> {
    let ask = |size, value, size_ret| call!(clGetMemAllocInfoINTEL(context.raw(), at, name, size, value, size_ret));
    query(ask).map(|values| values[0])
}

/// Does not block.
pub fn copy(queue: &Queue, to: *mut u32, from: *const u32, len: usize) -> Result<Event> {
    queue.try_enqueue(&[], |count, waits, event| {
        call!(clEnqueueMemcpyINTEL(queue.raw(), CL_FALSE, to, from, 4 * len, count, waits, event))
    })
}

pub fn fill(queue: &Queue, at: *mut u32, value: u32, len: usize) -> Result<Event> {
    queue.try_enqueue(&[], |count, waits, event| {
        call!(clEnqueueMemFillINTEL(queue.raw(), at, &value, 4_usize, 4 * len, count, waits, event))
    })
}

pub fn point(kernel: &Kernel, at: *mut u32, k: u32) -> &Kernel {
    check(call!(clSetKernelArgMemPointerINTEL(kernel.raw(), 0_u32, at))).unwrap();
    kernel.try_set(1, &k).unwrap();
    kernel
}

#[test]
fn kernels_reach_every_kind_directly_and_unannounced() {
    let Session { context, queue, device } = Session::new();
    let program = context.build(KERNELS, "");
    let (direct, indirect) = (program.kernel("fold"), program.kernel("fold_through"));
    INDIRECT_ACCESS.iter().for_each(|&name| exec_info(&indirect, name, &[CL_TRUE]).unwrap());
    let link = allocate(&context, HOST, &device, 2);
    for kind in [HOST, DEVICE, SHARED] {
        let (data, mut received) = (allocate(&context, kind, &device, 100), [0; 100]);
        unsafe { link.cast::<*mut u32>().write(data) };
        assert_eq!(fill(&queue, data, 1, 100).unwrap().info::<cl_uint>(CL_EVENT_COMMAND_TYPE), 0x4204);
        queue.launch(point(&direct, data, 2), &[100], &[]);
        queue.launch(point(&indirect, link, 3), &[100], &[]).wait();
        if kind != DEVICE {
            assert_eq!(words(data, 100), [fold(fold(1, 2), 3); 100]);
        }
        copy(&queue, received.as_mut_ptr(), data, 100).unwrap().wait();
        assert_eq!(received, [fold(fold(1, 2), 3); 100]);
        free(&context, data).unwrap();
    }
    free(&context, link).unwrap();
}

#[test]
fn any_pointer_is_an_argument_while_the_kernel_leaves_it_alone() {
    let Session { context, queue, .. } = Session::new();
    let kernel = context.build("kernel void k(global uint *p, uint use) { if (use) *p = 1; }", "").kernel("k");
    queue.launch(point(&kernel, NULL.wrapping_add(5), 0), &[1], &[]).wait();
}

#[test]
fn a_pointer_tells_of_its_allocation() {
    let Session { context, device, .. } = Session::new();
    let (none, own) = (null_mut(), device.raw());
    for (kind, owner, flags) in [(HOST, none, 1), (DEVICE, own, 0), (SHARED, own, 2), (SHARED, none, 5)] {
        let start = try_allocate(&context, (kind, owner), &[FLAGS, flags], 40, 64).unwrap();
        let describe = |at| {
            let wide = [BASE, SIZE, OWNER, FLAGS as cl_uint].map(|name| info::<usize>(&context, at, name).unwrap());
            (info::<cl_uint>(&context, at, TYPE).unwrap(), wide)
        };
        assert_eq!(describe(start.wrapping_add(9)), (kind, [start.addr(), 40, owner.addr(), flags as usize]));
        assert_eq!([describe(start.wrapping_add(10)), describe(NULL)], [(UNKNOWN, [0; 4]); 2]);
        assert_eq!(info::<u8>(&context, start, 1), Err(CL_INVALID_VALUE));
        free(&context, start).unwrap();
        assert_eq!(describe(start).0, UNKNOWN);
    }
    let capabilities = [0x4190, 0x4191, 0x4192, 0x4193, 0x4194].map(|name| device.info::<cl_bitfield>(name));
    assert_eq!(capabilities, if device.is_gpu() { [15, 3, 15, 15, 0] } else { [15; 5] });
}

#[test]
fn a_blocking_free_waits_for_commands() {
    let Session { context, queue, device } = Session::new();
    let (data, gate) = (allocate(&context, DEVICE, &device, 4), context.user_event());
    queue.marker(&[&gate]);
    let filled = fill(&queue, data, 1, 4).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            gate.try_set_status(CL_COMPLETE).unwrap();
        });
        assert_eq!(call!(clMemBlockingFreeINTEL(context.raw(), data)), CL_SUCCESS);
        assert_eq!(filled.status(), CL_COMPLETE);
    });
}

#[test]
fn a_blocking_free_leaves_memory_to_a_held_kernel_that_does_not_name_it() {
    let Session { context, queue, device } = Session::new();
    let (data, gate) = (allocate(&context, SHARED, &device, 4 << 20), context.user_event());
    words(data, 1)[0] = 7;
    let source = "kernel void k(global ulong *p) { *p = *(global uint *)*p; }";
    let (kernel, pointer) = (context.build(source, "").kernel("k"), context.buffer(&[data as u64]));
    kernel.set_all(&[&pointer]);
    queue.launch(&kernel, &[1], &[&gate]);
    assert_eq!(call!(clMemBlockingFreeINTEL(context.raw(), data)), CL_SUCCESS);
    gate.try_set_status(CL_COMPLETE).unwrap();
    assert_eq!(queue.read(&pointer), [7]);
}

#[test]
fn bad_calls_are_refused() {
    const INVALID_PROPERTY: Result<*mut u32> = Err(CL_INVALID_PROPERTY);
    let Session { context, queue, device } = Session::new();
    let too_much = device.info::<usize>(CL_DEVICE_MAX_MEM_ALLOC_SIZE) + 1;
    for kind in [HOST, DEVICE, SHARED] {
        let make =
            |list: &[u64], bytes, alignment| try_allocate(&context, (kind, device.raw()), list, bytes, alignment);
        assert_eq!([0, too_much, usize::MAX].map(|bytes| make(&[], bytes, 0)), [Err(CL_INVALID_BUFFER_SIZE); 3]);
        assert_eq!([3, 256].map(|alignment| make(&[], 4, alignment)), [Err(CL_INVALID_VALUE); 2]);
        let placement = if kind == SHARED { 6 } else { 2 };
        for list in [&[1, 0][..], &[FLAGS, 8], &[FLAGS, placement], &[FLAGS, 0, FLAGS, 0]] {
            assert_eq!(make(list, 4, 0), INVALID_PROPERTY);
        }
    }
    assert_eq!(try_allocate(&context, (DEVICE, null_mut()), &[], 4, 0), Err(CL_INVALID_DEVICE));

    let (data, svm) = (allocate(&context, SHARED, &device, 4), Svm::new(&context, COARSE, 4));
    assert_eq!([data.wrapping_add(1), svm.start].map(|at| free(&context, at)), [Err(CL_INVALID_VALUE); 2]);
    assert_eq!(fill(&queue, data, 0, 5).err(), Some(CL_INVALID_VALUE));
    assert_eq!(copy(&queue, data, data.wrapping_add(1), 2).err(), Some(CL_MEM_COPY_OVERLAP));
    let migrate = |flags: u64| {
        call!(clEnqueueMigrateMemINTEL(
            queue.raw(),
            data,
            16_usize,
            flags,
            0_u32,
            null::<cl_event>(),
            null_mut::<cl_event>()
        ))
    };
    let advise = |advice: cl_uint| {
        call!(clEnqueueMemAdviseINTEL(
            queue.raw(),
            data,
            16_usize,
            advice,
            0_u32,
            null::<cl_event>(),
            null_mut::<cl_event>()
        ))
    };
    assert_eq!([[migrate(0), migrate(4)], [advise(0), advise(1)]], [[CL_SUCCESS, CL_INVALID_VALUE]; 2]);
    assert_eq!([NULL, data, data].map(|at| free(&context, at)), [Ok(()), Ok(()), Err(CL_INVALID_VALUE)]);
}
