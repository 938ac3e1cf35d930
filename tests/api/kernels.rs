use std::ffi::c_void;
use std::ptr::{null, null_mut};

use crate::support::cl::*;
use crate::support::*;
use crate::{fold, fold_kernel};

const MIXED: &str = "
    typedef struct { char c; long l; } Pair;
    kernel void k(global long *out, char c, local int *a, Pair p, constant int *restrict t, local long *b, int3 v,
                  global int *none) {
        local int own[3];
        own[2] = 1000, a[0] = c, b[0] = p.l;
        barrier(CLK_LOCAL_MEM_FENCE);
        *out = own[2] + a[0] + b[0] + p.c + t[1] + v.z + (none ? 0 : 100000);
    }";

#[test]
fn every_kind_of_argument_arrives() {
    let session = Session::new();
    let (kernel, out, table) =
        (session.build(MIXED, "").kernel("k"), session.zeroed::<i64>(1), session.buffer(&[0, 20]));
    let none = null_mut::<c_void>();
    session.run(
        &kernel,
        &[&out, &1i8, &Local(4), &[2i64, 1 << 40], &table, &Local(8), &[0, 0, 300, 0], &none],
        &[1],
        None,
    );
    assert_eq!(session.read(&out), [(1 << 40) + 101_323]);
    assert!(kernel.group_info::<cl_ulong>(&session.device, CL_KERNEL_LOCAL_MEM_SIZE) >= 16);

    let ask = |name| {
        query::<u8>(|size, value, size_ret| unsafe { clGetKernelArgInfo(kernel.raw(), 4, name, size, value, size_ret) })
    };
    assert_eq!(ask(CL_KERNEL_ARG_TYPE_NAME).unwrap(), b"int*\0");
    assert_eq!(ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER).unwrap(), CL_KERNEL_ARG_ADDRESS_CONSTANT.to_ne_bytes());

    assert_eq!(kernel.try_set(8, &0), Err(CL_INVALID_ARG_INDEX));
    assert_eq!(kernel.try_set(0, &0u32), Err(CL_INVALID_ARG_SIZE));
    assert_eq!(kernel.try_set(1, &Local(1)), Err(CL_INVALID_ARG_VALUE));
    assert_eq!(kernel.try_set(2, &0u32), Err(CL_INVALID_ARG_VALUE));
    assert_eq!(kernel.try_set(2, &Local(0)), Ok(()));
    for bytes in [session.device.info(CL_DEVICE_LOCAL_MEM_SIZE), 1 << 63, usize::MAX] {
        [2, 5].into_iter().for_each(|index| kernel.try_set(index, &Local(bytes)).unwrap());
        assert_eq!(session.queue.try_launch(&kernel, None, &[1], None, &[]), Err(CL_OUT_OF_RESOURCES));
    }
}

#[test]
fn a_held_launch_and_a_clone_keep_the_arguments_they_were_made_with() {
    let session = Session::new();
    let (buffer, gate) = (session.buffer(&[1u32; 8]), session.context.user_event());
    let kernel = fold_kernel(&session, &buffer, 2);
    let clone = unsafe { Kernel::from_raw(create(|code| clCloneKernel(kernel.raw(), code)).unwrap()) };
    session.queue.launch(&kernel, &[8], &[&gate]);
    kernel.try_set(1, &5u32).unwrap();
    session.queue.launch(&kernel, &[8], &[]);
    session.queue.launch(&clone, &[8], &[]);
    gate.try_set_status(CL_COMPLETE).unwrap();
    assert_eq!(session.read(&buffer), [[2, 5, 2].into_iter().fold(1, fold); 8]);
}

#[test]
fn offsets_and_partial_groups_reach_the_kernel() {
    let session = Session::new();
    let source =
        "kernel void k(global uint *out) { out[get_global_id(0)] = get_local_size(0) * 100 + get_group_id(0); }";
    let (kernel, out) = (session.build(source, "-cl-std=CL3.0").kernel("k"), session.zeroed::<u32>(9));
    kernel.set_all(&[&out]);
    session.queue.try_launch(&kernel, Some(&[2]), &[7], Some(&[4]), &[]).unwrap();
    assert_eq!(session.read(&out), [0, 0, 400, 400, 400, 400, 301, 301, 301]);
}

#[test]
fn impossible_ranges_are_refused_and_an_empty_one_does_nothing() {
    let session = Session::new();
    let buffer = session.buffer(&[1u32; 8]);
    let kernel = fold_kernel(&session, &buffer, 1);
    let launch =
        |offset, global: &[usize], local| session.queue.try_launch(&kernel, offset, global, local, &[]).map(drop);
    let too_large = [kernel.group_info::<usize>(&session.device, CL_KERNEL_WORK_GROUP_SIZE) + 1];
    assert_eq!(launch(None, &[1; 4], None), Err(CL_INVALID_WORK_DIMENSION));
    assert_eq!(launch(None, &[1 << 32, 1 << 32], None), Err(CL_INVALID_GLOBAL_WORK_SIZE));
    assert_eq!(launch(Some(&[usize::MAX]), &[2], None), Err(CL_INVALID_GLOBAL_OFFSET));
    assert_eq!(launch(None, &[8], Some(&[3])), Err(CL_INVALID_WORK_GROUP_SIZE));
    assert_eq!(launch(None, &[8], Some(&[0])), Err(CL_INVALID_WORK_GROUP_SIZE));
    assert_eq!(launch(None, &too_large, Some(&too_large)), Err(CL_INVALID_WORK_GROUP_SIZE));
    assert_eq!(launch(None, &[8, 0], None), Ok(()));
    assert_eq!(session.read(&buffer), [1; 8]);
}

#[test]
fn a_required_group_size_is_the_default_and_the_only_choice() {
    let session = Session::new();
    let source =
        "__attribute__((reqd_work_group_size(4, 1, 1))) kernel void k(global uint *n) { *n = get_num_groups(0); }";
    let (kernel, out) = (session.build(source, "").kernel("k"), session.zeroed::<u32>(1));
    session.run(&kernel, &[&out], &[24], None);
    assert_eq!(session.read(&out), [6]);
    assert_eq!(session.queue.try_launch(&kernel, None, &[24], Some(&[8]), &[]), Err(CL_INVALID_WORK_GROUP_SIZE));
}

#[test]
fn the_suggested_group_size_is_the_one_that_a_launch_gets() {
    type Suggest =
        unsafe extern "C" fn(cl_command_queue, cl_kernel, cl_uint, *const usize, *const usize, *mut usize) -> cl_int;
    let session = Session::new();
    let source = "kernel void k(global ulong *out) { out[0] = get_local_size(0), out[1] = get_local_size(1); }";
    let (kernel, out) = (session.build(source, "").kernel("k"), session.zeroed::<usize>(2));
    let (global, mut suggested) = ([96, 35], [0; 3]);
    session.run(&kernel, &[&out], &global, None);
    unsafe {
        let address =
            clGetExtensionFunctionAddressForPlatform(platform(), c"clGetKernelSuggestedLocalWorkSizeKHR".as_ptr());
        let suggest = std::mem::transmute::<*mut c_void, Option<Suggest>>(address).unwrap();
        check(suggest(session.queue.raw(), kernel.raw(), 2, null(), global.as_ptr(), suggested.as_mut_ptr())).unwrap();
    }
    assert_eq!(suggested[..], [session.read(&out), vec![0]].concat());
}

#[test]
fn sub_group_queries_agree_with_the_kernel() {
    let session = Session::new();
    let source =
        "kernel void k(global ulong *out) { out[0] = get_max_sub_group_size(), out[1] = get_num_sub_groups(); }";
    let (kernel, out) = (session.build(source, "-cl-std=CL3.0").kernel("k"), session.zeroed::<usize>(2));
    let ask = |name, input: &[usize]| {
        let (mut answer, bytes, input) = (usize::MAX, size_of_val(input), input.as_ptr().cast());
        let (device, value) = (session.device.raw(), (&raw mut answer).cast());
        check(unsafe { clGetKernelSubGroupInfo(kernel.raw(), device, name, bytes, input, 8, value, null_mut()) })
            .map(|()| answer)
    };
    let group = [11, 7];
    session.run(&kernel, &[&out], &group, Some(&group));
    let [size, count] = [CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE]
        .map(|name| ask(name, &group).unwrap());
    assert_eq!(session.read(&out), [size, count]);
    assert_eq!(ask(CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, &[3]), Ok(3 * size));
    assert_eq!(ask(CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, &[usize::MAX]), Ok(0));
    assert_eq!(ask(CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, &[1; 4]), Err(CL_INVALID_VALUE));
}

#[test]
fn a_native_kernel_gets_its_own_arguments_with_buffers_as_pointers() {
    #[repr(C)]
    struct Arguments {
        value: u32,
        target: *mut c_void,
    }
    extern "C" fn store(arguments: *mut c_void) {
        let Arguments { value, target } = unsafe { arguments.cast::<Arguments>().read() };
        unsafe { target.cast::<u32>().write(value) };
    }
    let session = Session::on(Device::cpu());
    let (buffer, gate) = (session.zeroed::<u32>(1), session.context.user_event());
    let mut arguments = Arguments { value: 42, target: buffer.raw() };
    let (location, block) = ((&raw const arguments.target).cast(), &raw mut arguments);
    unsafe {
        let enqueue = |location: *const c_void, count, waits| {
            clEnqueueNativeKernel(
                session.queue.raw(),
                Some(store),
                block.cast(),
                16,
                1,
                &buffer.raw(),
                &location,
                count,
                waits,
                null_mut(),
            )
        };
        assert_eq!(enqueue(block.byte_add(12).cast(), 0, null()), CL_INVALID_VALUE);
        assert_eq!(enqueue(location, 1, &gate.raw()), CL_SUCCESS);
        (*block).value = 0;
    }
    gate.try_set_status(CL_COMPLETE).unwrap();
    assert_eq!(session.read(&buffer), [42]);
}

#[test]
fn a_native_kernels_buffers_may_be_null_but_not_images() {
    extern "C" fn note(arguments: *mut c_void) {
        let [buffer, seen] = unsafe { arguments.cast::<[*mut c_void; 2]>().read() };
        unsafe { seen.cast::<*mut c_void>().write(buffer) };
    }
    let session = Session::on(Device::cpu());
    let image = session.context.blank_image([CL_R, CL_FLOAT], Shape::of([4, 0, 0, 0]));
    let mut seen = image.raw();
    let mut arguments = [image.raw(), (&raw mut seen).cast()];
    let (queue, block) = (session.queue.raw(), arguments.as_mut_ptr().cast::<c_void>());
    let enqueue = |memory: cl_mem| unsafe {
        clEnqueueNativeKernel(queue, Some(note), block, 16, 1, &memory, &block.cast_const(), 0, null(), null_mut())
    };
    assert_eq!([image.raw(), NULL].map(enqueue), [CL_INVALID_MEM_OBJECT, CL_SUCCESS]);
    session.queue.finish();
    assert_eq!(seen, NULL);
}
