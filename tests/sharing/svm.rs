//! Shared virtual memory.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

use crate::support::cl::*;
use crate::support::*;
use crate::{KERNELS, NULL, buffer_with, exec_info, fold, words};

pub const COARSE: cl_mem_flags = CL_MEM_READ_WRITE;
pub const FINE: cl_mem_flags = CL_MEM_SVM_FINE_GRAIN_BUFFER;

pub struct Svm {
    context: Context,
    pub start: *mut u32,
    len: usize,
}

impl Svm {
    pub fn new(context: &Context, flags: cl_mem_flags, len: usize) -> Svm {
        let start = unsafe { clSVMAlloc(context.raw(), flags, 4 * len, 0) }.cast::<u32>();
        assert!(!start.is_null() && start.addr().is_multiple_of(128));
        Svm { context: context.clone(), start, len }
    }

    pub fn at(&self, index: usize) -> *mut u32 {
        self.start.wrapping_add(index)
    }

    pub fn mapped<R>(&self, queue: &Queue, flags: cl_map_flags, visit: impl FnOnce(&mut [u32]) -> R) -> R {
        map(queue, flags, self.start, 4 * self.len).unwrap();
        let result = visit(words(self.start, self.len));
        check(unsafe { clEnqueueSVMUnmap(queue.raw(), self.start.cast(), 0, null(), null_mut()) }).unwrap();
        result
    }

    pub fn read(&self, queue: &Queue) -> Vec<u32> {
        self.mapped(queue, CL_MAP_READ, |all| all.to_vec())
    }
}

impl Drop for Svm {
    fn drop(&mut self) {
        unsafe { clSVMFree(self.context.raw(), self.start.cast()) };
    }
}

pub fn map(queue: &Queue, flags: cl_map_flags, at: *mut u32, bytes: usize) -> Result<()> {
    check(unsafe { clEnqueueSVMMap(queue.raw(), CL_TRUE, flags, at.cast(), bytes, 0, null(), null_mut()) })
}

pub fn copy(queue: &Queue, to: *mut u32, from: *const u32, bytes: usize) -> Result<()> {
    check(unsafe { clEnqueueSVMMemcpy(queue.raw(), CL_TRUE, to.cast(), from.cast(), bytes, 0, null(), null_mut()) })
}

pub fn fill<T>(queue: &Queue, at: *mut u32, pattern: T, bytes: usize) -> Result<Event> {
    queue.try_enqueue(&[], |count, waits, event| unsafe {
        clEnqueueSVMMemFill(
            queue.raw(),
            at.cast(),
            (&raw const pattern).cast(),
            size_of::<T>(),
            bytes,
            count,
            waits,
            event,
        )
    })
}

fn migrate(queue: &Queue, at: *mut u32, bytes: usize, flags: cl_mem_migration_flags) -> Result<()> {
    let pointers = [at.cast_const().cast::<c_void>()];
    check(unsafe { clEnqueueSVMMigrateMem(queue.raw(), 1, pointers.as_ptr(), &bytes, flags, 0, null(), null_mut()) })
}

type Free = extern "C" fn(cl_command_queue, cl_uint, *const *const c_void, *mut c_void);

fn free(queue: &Queue, at: &[*mut u32], by: Option<(Free, *mut c_void)>, after: &[&Event]) -> Result<Event> {
    let (function, data) = (by.map(|by| by.0), by.map_or(null_mut(), |by| by.1));
    queue.try_enqueue(after, |count, waits, event| unsafe {
        clEnqueueSVMFree(queue.raw(), at.len() as cl_uint, at.as_ptr().cast(), function, data, count, waits, event)
    })
}

pub fn point(kernel: &Kernel, at: *mut u32, k: u32) -> &Kernel {
    check(unsafe { clSetKernelArgSVMPointer(kernel.raw(), 0, at.cast()) }).unwrap();
    kernel.try_set(1, &k).unwrap();
    kernel
}

#[test]
fn the_host_and_kernels_take_turns_at_coarse_memory() {
    let Session { context, queue, .. } = Session::new();
    let (kernel, svm) = (context.build(KERNELS, "").kernel("fold"), Svm::new(&context, COARSE, 2000));
    let mut model = vec![1; 2000];
    svm.mapped(&queue, CL_MAP_WRITE_INVALIDATE_REGION, |all| all.fill(1));
    for round in 0..4 {
        queue.launch(point(&kernel, svm.at(round * 100), 5), &[1500], &[]);
        model[round * 100..][..1500].iter_mut().for_each(|value| *value = fold(*value, 5));
        svm.mapped(&queue, CL_MAP_READ | CL_MAP_WRITE, |all| {
            assert_eq!(all, model);
            (all[700], model[700]) = (round as u32, round as u32);
        });
    }
}

#[test]
fn fine_memory_needs_no_mapping() {
    let Session { context, queue, .. } = Session::new();
    let (kernel, svm) = (context.build(KERNELS, "").kernel("fold"), Svm::new(&context, FINE, 64));
    for round in 0..3 {
        words(svm.start, 64).fill(round);
        queue.launch(point(&kernel, svm.start, 2), &[64], &[]).wait();
        assert_eq!(words(svm.start, 64), [fold(round, 2); 64]);
    }
}

#[test]
fn the_host_and_a_running_kernel_talk_through_atomics() {
    let Session { context, queue, .. } = Session::new();
    let source = "kernel void answer(global atomic_uint *turn, uint rounds) {
        for (uint i = 0; i < rounds; i++) {
            while (atomic_load_explicit(turn, memory_order_acquire, memory_scope_all_svm_devices) != 2 * i + 1) {}
            ((global uint *)turn)[1] *= 2;
            atomic_fetch_add_explicit(turn, 1, memory_order_release, memory_scope_all_svm_devices);
        }
    }";
    let kernel = context.build(source, "-cl-std=CL3.0").kernel("answer");
    let svm = Svm::new(&context, FINE | CL_MEM_SVM_ATOMICS, 2);
    let [turn, value] = [0, 1].map(|index| unsafe { AtomicU32::from_ptr(svm.at(index)) });
    turn.store(0, SeqCst);
    let launch = queue.launch(point(&kernel, svm.start, 3), &[1], &[]);
    for round in 0..3 {
        value.store(round + 10, SeqCst);
        turn.fetch_add(1, SeqCst);
        while turn.load(SeqCst) != 2 * round + 2 {
            assert!(launch.status() >= CL_COMPLETE);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        assert_eq!(value.load(SeqCst), 2 * (round + 10));
    }
    launch.wait();
}

#[test]
fn only_the_cpu_takes_the_systems_memory() {
    let Session { context, queue, device } = Session::new();
    let (kernel, mut own) = (context.build(KERNELS, "").kernel("fold"), [1u32; 8]);
    let has_system = device.info::<cl_bitfield>(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0;
    assert_eq!(has_system, !device.is_gpu());
    let outcomes = [
        exec_info(&kernel, CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, &[CL_TRUE]).err(),
        fill(&queue, own.as_mut_ptr(), 4u32, 32).err(),
        queue.try_launch(point(&kernel, own.as_mut_ptr(), 2), None, &[8], None, &[]).err(),
    ];
    queue.finish();
    let refusals = [CL_INVALID_OPERATION, CL_INVALID_VALUE, CL_INVALID_OPERATION].map(Some);
    assert_eq!((outcomes, own), if has_system { ([None; 3], [fold(4, 2); 8]) } else { (refusals, [1; 8]) });
}

#[test]
fn a_kernel_and_its_clone_follow_pointers_that_were_announced() {
    let Session { context, queue, .. } = Session::new();
    let kernel = context.build(KERNELS, "").kernel("fold_through");
    let (link, data) = (Svm::new(&context, COARSE, 2), Svm::new(&context, COARSE, 16));
    data.mapped(&queue, CL_MAP_WRITE, |all| all.fill(1));
    copy(&queue, link.start, [data.start].as_ptr().cast(), 8).unwrap();
    exec_info(point(&kernel, link.start, 7), CL_KERNEL_EXEC_INFO_SVM_PTRS, &[data.at(9)]).unwrap();
    let clone = unsafe { Kernel::from_raw(create(|code| clCloneKernel(kernel.raw(), code)).unwrap()) };
    exec_info::<u64>(&kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, &[]).unwrap();
    queue.launch(&clone, &[16], &[]);
    assert_eq!(data.read(&queue), [10; 16]);
}

#[test]
fn copies_and_fills_work_between_all_kinds() {
    let Session { context, queue, .. } = Session::new();
    // The second size is past what a GPU carries with a packet, and its engine's threshold.
    for len in [40, 140_000] {
        let all = [COARSE, COARSE, FINE, FINE].map(|flags| Svm::new(&context, flags, len));
        let (mut sent, mut middle, mut received) = (Vec::from_iter(0..len as u32), vec![0; len], vec![0; len]);
        let [a, b, c, d] = all.each_ref().map(|svm| svm.start);
        let path = [sent.as_mut_ptr(), a, b, c, d, a, middle.as_mut_ptr(), c, received.as_mut_ptr()];
        for (step, pair) in path.windows(2).enumerate() {
            copy(&queue, pair[1], pair[0], 4 * len).unwrap();
            if step < 5 {
                fill(&queue, pair[1].wrapping_add(4 * step), [7u32, step as u32], 16).unwrap();
            }
        }
        (0..5).for_each(|step| sent[4 * step..][..4].copy_from_slice(&[7, step as u32, 7, step as u32]));
        assert!(received == sent);
    }
}

#[test]
fn a_buffer_over_shared_memory_is_that_memory() {
    let Session { context, queue, .. } = Session::new();
    let kernel = context.build(KERNELS, "").kernel("fold");
    for flags in [COARSE, FINE] {
        let svm = Svm::new(&context, flags, 128);
        fill(&queue, svm.start, 1u32, 512).unwrap().wait();
        let copied = buffer_with(&context, &[], CL_MEM_COPY_HOST_PTR, 8, svm.start).unwrap();
        assert_eq!(
            (queue.read(&copied), copied.memory.info::<cl_bool>(CL_MEM_USES_SVM_POINTER)),
            (vec![1; 8], CL_FALSE)
        );

        let buffer = buffer_with(&context, &[], CL_MEM_USE_HOST_PTR, 96, svm.at(32)).unwrap();
        let part = buffer.try_part(32..64, 0).unwrap();
        for (memory, offset, host) in [(&buffer.memory, 0, svm.at(32)), (&part.memory, 128, svm.at(64))] {
            assert_eq!(memory.info::<cl_bool>(CL_MEM_USES_SVM_POINTER), CL_TRUE);
            assert_eq!((memory.info(CL_MEM_OFFSET), memory.info(CL_MEM_HOST_PTR)), (offset as usize, host.addr()));
        }
        kernel.set_all(&[&part, &2u32]);
        queue.launch(&kernel, &[32], &[]);
        assert_eq!(svm.read(&queue), [[1; 32], [1; 32], [5; 32], [1; 32]].concat());
        for kind in [CL_MEM_USE_HOST_PTR, CL_MEM_COPY_HOST_PTR] {
            assert_eq!(buffer_with(&context, &[], kind, 97, svm.at(32)).err(), Some(CL_INVALID_BUFFER_SIZE));
        }
    }
}

#[test]
fn memory_that_is_freed_too_early_outlasts_the_commands_that_name_it() {
    let Session { context, queue, .. } = Session::new();
    let (gate, len) = (context.user_event(), 1 << 20);
    let (svm, mut received) = (Svm::new(&context, COARSE, len), [0u32; 4]);
    queue.marker(&[&gate]);
    fill(&queue, svm.at(len - 4), 9u32, 16).unwrap();
    let (to, from) = (received.as_mut_ptr().cast(), svm.at(len - 4).cast());
    check(unsafe { clEnqueueSVMMemcpy(queue.raw(), CL_FALSE, to, from, 16, 0, null(), null_mut()) }).unwrap();
    drop(svm);
    gate.try_set_status(CL_COMPLETE).unwrap();
    queue.finish();
    assert_eq!(received, [9; 4]);
}

#[test]
fn an_enqueued_free_waits_its_turn_and_ends_after_its_function() {
    extern "C" fn note(_: cl_command_queue, count: cl_uint, pointers: *const *const c_void, seen: *mut c_void) {
        std::thread::sleep(std::time::Duration::from_millis(20));
        unsafe { (*seen.cast::<AtomicUsize>()).fetch_add(count as usize + pointers.read().addr(), SeqCst) };
    }
    let Session { context, queue, .. } = Session::new();
    let (svm, seen) = (Svm::new(&context, COARSE, 4), AtomicUsize::new(0));
    let by = Some((note as Free, seen.as_ptr().cast()));
    for (status, wanted) in [(-1, 0), (CL_COMPLETE, 1 + svm.start.addr())] {
        let gate = context.user_event();
        let freed = free(&queue, &[svm.start], by, &[&gate]).unwrap();
        assert_eq!((freed.info(CL_EVENT_COMMAND_TYPE), seen.load(SeqCst)), (CL_COMMAND_SVM_FREE, 0));
        gate.try_set_status(status).unwrap();
        assert_eq!((freed.try_wait().is_ok(), seen.load(SeqCst)), (status == CL_COMPLETE, wanted));
    }

    let (gate, svm) = (context.user_event(), std::mem::ManuallyDrop::new(svm));
    let freed = free(&queue, &[NULL, svm.start], None, &[&gate]).unwrap();
    assert_eq!(migrate(&queue, svm.start, 0, 0), Ok(()));
    gate.try_set_status(CL_COMPLETE).unwrap();
    freed.wait();
    let is_gone = |_| {
        std::thread::sleep(std::time::Duration::from_millis(5));
        migrate(&queue, svm.start, 0, 0) == Err(CL_INVALID_VALUE)
    };
    assert!((0..10_000).any(is_gone));
}

#[test]
fn bad_allocations_give_null() {
    let Session { context, device, .. } = Session::new();
    let too_much = device.info::<usize>(CL_DEVICE_MAX_MEM_ALLOC_SIZE) + 1;
    let flags = [CL_MEM_SVM_ATOMICS, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, CL_MEM_USE_HOST_PTR, IMMUTABLE, 1 << 40];
    let cases = [(0, 0, 0), (0, too_much, 0), (FINE, usize::MAX, 0), (0, 8, 3), (0, 8, 1 << 31)];
    for (flags, size, alignment) in flags.map(|flags| (flags, 8, 0)).into_iter().chain(cases) {
        assert!(unsafe { clSVMAlloc(context.raw(), flags, size, alignment) }.is_null(), "{flags} {size} {alignment}");
    }
    let aligned = unsafe { clSVMAlloc(context.raw(), 0, 8, 1 << 16) };
    assert!(!aligned.is_null() && aligned.addr().is_multiple_of(1 << 16));
    unsafe { clSVMFree(context.raw(), aligned) };
}

#[test]
fn bad_commands_are_refused_and_change_nothing() {
    let Session { context, queue, .. } = Session::new();
    let (kernel, svm) = (context.build(KERNELS, "").kernel("fold"), Svm::new(&context, COARSE, 16));
    let (mut own, top) = ([0u32; 32], NULL.wrapping_sub(4));
    fill(&queue, svm.start, 1u32, 64).unwrap();
    unsafe { clSVMFree(context.raw(), svm.at(1).cast()) };
    let invalid = [
        copy(&queue, NULL, svm.start, 4),
        copy(&queue, svm.start, NULL, 4),
        copy(&queue, svm.at(1), own.as_ptr(), 64),
        copy(&queue, own.as_mut_ptr(), svm.start, 65),
        copy(&queue, svm.at(8), svm.start, usize::MAX),
        copy(&queue, top, svm.start, 32),
        fill(&queue, NULL, 0u32, 4).map(drop),
        fill(&queue, svm.at(1), 0u64, 8).map(drop),
        fill(&queue, svm.start, 0u64, 12).map(drop),
        fill(&queue, svm.start, [0u8; 3], 12).map(drop),
        fill(&queue, svm.start, [0u8; 256], 0).map(drop),
        fill(&queue, svm.at(15), 0u32, 8).map(drop),
        map(&queue, CL_MAP_READ, NULL, 4),
        map(&queue, CL_MAP_READ, svm.start, 0),
        map(&queue, CL_MAP_READ, svm.start, 65),
        map(&queue, CL_MAP_READ | CL_MAP_WRITE_INVALIDATE_REGION, svm.start, 4),
        check(unsafe { clEnqueueSVMUnmap(queue.raw(), null_mut(), 0, null(), null_mut()) }),
        migrate(&queue, svm.at(1), 64, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED),
        migrate(&queue, own.as_mut_ptr(), 4, 0),
        migrate(&queue, svm.start, 0, 4),
        free(&queue, &[svm.start, svm.at(1)], None, &[]).map(drop),
        free(&queue, &[], None, &[]).map(drop),
        exec_info(&kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, &[0u32; 3]),
        exec_info(&kernel, CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, &[0u8]),
        exec_info(&kernel, 1, &[0u32]),
        check(unsafe { clSetKernelExecInfo(kernel.raw(), CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, null()) }),
    ];
    assert_eq!(invalid, invalid.map(|_| Err(CL_INVALID_VALUE)));
    assert_eq!(copy(&queue, svm.at(3), svm.start, 16), Err(CL_MEM_COPY_OVERLAP));
    let set = |index| unsafe { clSetKernelArgSVMPointer(kernel.raw(), index, svm.start.cast()) };
    assert_eq!([set(1), set(2)], [CL_INVALID_ARG_VALUE, CL_INVALID_ARG_INDEX]);
    assert_eq!([copy(&queue, svm.start, svm.start, 0), migrate(&queue, svm.at(15), 4, 0)], [Ok(()); 2]);
    assert_eq!((svm.read(&queue), own), (vec![1; 16], [0; 32]));
}
