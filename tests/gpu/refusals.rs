//! Every ioctl of a varied job fails in turn, once. Each run is a forked process that opens the GPU anew.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use crate::support::cl::*;
use crate::support::*;
use crate::{SPILL, assert_works, call, eventually, noise};

const DMA_BUF: u64 = 0x2067;
const FREE_MEMORY: u32 = 0x4039;

const CREATE_EVENT: usize = 0x08;
/// The job cannot make this one, which follows other trouble.
const DESTROY_EVENT: usize = 0x09;

/// The driver's own thread makes these as often as time has it.
const EVENT_CALLS: [usize; 2] = [0x0a, 0x0c];

/// How often each ioctl, by its number, was made in the current run. The parent shares it.
static CALLS: OnceLock<&[AtomicU32; 256]> = OnceLock::new();

/// The ioctl that fails in this run, which of its calls, and with what.
static DOOMED: OnceLock<(usize, u32, i32)> = OnceLock::new();

fn count_calls() -> &'static [AtomicU32; 256] {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
    CALLS.get_or_init(|| unsafe { &*libc::mmap(null_mut(), 1024, access, kind, -1, 0).cast() })
}

/// The error that a request gets instead of reaching the simulator.
pub fn verdict(request: u64) -> Option<i32> {
    let [number, kind, ..] = request.to_le_bytes().map(usize::from);
    let call = CALLS.get().filter(|_| kind == usize::from(b'K'))?[number].fetch_add(1, SeqCst) + 1;
    DOOMED.get().filter(|doomed| (doomed.0, doomed.1) == (number, call)).map(|doomed| doomed.2)
}

/// A step may fail, with an error that fits, and then works when it is tried again.
#[track_caller]
fn insist<T: Debug>(step: impl Fn() -> Result<T>) -> T {
    match step() {
        Ok(value) => return value,
        Err(CL_OUT_OF_RESOURCES | CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) => {}
        Err(code) => panic!("the error is {code}"),
    }
    assert!(DOOMED.get().is_some(), "a step failed with no cause");
    step().expect("the second attempt")
}

/// Small, staged, SDMA and pinned transfers; scratch; profiling; a trap; a dma-buf; and memory shared with the CPU.
fn job() {
    let (cpu, gpu) = (Device::cpu(), Device::gpu());
    let context = Context::new(&[&cpu, &gpu]);
    let on_cpu = context.queue(&cpu, 0);
    let queue = insist(|| context.try_queue(&gpu, &[CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE, 0]));
    let program = context.build(format!("{FOLD}{SPILL} kernel void trap() {{ __builtin_trap(); }}"), "-DWORDS=300");
    let [step, spill, trap] = ["fold", "spill", "trap"].map(|name| insist(|| program.try_kernel(name)));
    let run = |queue: &Queue, kernel: &Kernel| insist(|| queue.try_launch(kernel, None, &[8], None, &[])?.try_wait());

    let mut kept = Vec::new();
    for words in [8, 20_000, 150_000, 300_000] {
        let mut content = noise(words as u32, words);
        let data = context.buffer(&content);
        for (queue, k) in [(&queue, 1u32), (&on_cpu, 2), (&queue, 3)] {
            step.set_all(&[&data, &k]);
            run(queue, &step);
            content[..8].iter_mut().for_each(|word| *word = fold(*word, k));
        }
        kept.push((data, content));
    }

    let ids = insist(|| context.try_buffer::<u32>(0, 8));
    spill.set_all(&[&ids, &0u32]);
    run(&queue, &spill);
    kept.push((ids, (0..8).collect()));
    assert!(insist(|| queue.try_launch(&trap, None, &[1], None, &[])).try_wait().is_err());
    _ = queue.try_finish();
    assert!(insist(|| gpu.try_info::<usize>(FREE_MEMORY))[0] > 0);

    let shared = insist(|| {
        let address = unsafe { clSVMAlloc(context.raw(), CL_MEM_READ_WRITE, 32, 0) };
        if address.is_null() { Err(CL_OUT_OF_RESOURCES) } else { Ok(address) }
    });
    let mut words = [7u32; 8];
    let copy =
        |to, from| check(unsafe { clEnqueueSVMMemcpy(queue.raw(), CL_TRUE, to, from, 32, 0, null(), null_mut()) });
    let host = words.as_mut_ptr().cast();
    insist(|| copy(shared, host));
    check(unsafe { clSetKernelArgSVMPointer(step.raw(), 0, shared) }).unwrap();
    run(&queue, &step);
    insist(|| copy(host, shared));
    assert_eq!(words, [fold(7, 3); 8]);
    unsafe { clSVMFree(context.raw(), shared) };

    pass_through_a_descriptor(&gpu);
    for (data, content) in kept {
        assert!(insist(|| queue.try_read(&data, &[])) == content, "a buffer of {} words changed", content.len());
        assert!(insist(|| on_cpu.try_read(&data, &[])) == content, "a buffer of {} words changed", content.len());
    }
}

fn pass_through_a_descriptor(gpu: &Device) {
    let (owner, no_list) = (Context::new(&[gpu]), null::<u64>());
    let (context, device) = (owner.raw(), gpu.raw());
    let adopt = |handle| unsafe { Buffer::<u8>::from_raw(handle, 4096) };
    let exportable = adopt(insist(|| {
        create(|code| call!(clCreateExportableBufferAMDOCL(context, device, no_list, 0u64, 4096usize, code) -> cl_mem))
    }));
    let mut file = std::cell::Cell::new(-1);
    insist(|| check(call!(clExportBufferAMDOCL(exportable.raw(), DMA_BUF as cl_uint, file.as_ptr()))));
    let list = [DMA_BUF, *file.get_mut() as u64, 0];
    adopt(insist(|| {
        create(|code| unsafe { clCreateBufferWithProperties(context, list.as_ptr(), 0, 4096, null_mut(), code) })
    }));
}

fn survives(doomed: Option<(usize, u32, i32)>) -> bool {
    CALLS.wait().iter().for_each(|count| count.store(0, SeqCst));
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(120);
            doomed.map(|doomed| DOOMED.set(doomed));
            libc::_exit(std::panic::catch_unwind(job).is_err().into());
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        if status != 0 {
            eprintln!("that was {doomed:x?}, status {status:#x}\n");
        }
        status == 0
    }
}

/// `chosen` is given a call's place among those of its ioctl, from 1, and says which errors to try.
fn refuse_each(chosen: fn(u32) -> &'static [i32]) {
    let output = simulated("gfx1100", &[("AMDOCL_GPU_PIN_SIZE", "1M")], || {
        let calls = count_calls();
        assert!(survives(None));
        let (mut refused, mut runs, mut fatal) = (BTreeSet::new(), 0, Vec::new());
        for (number, count) in calls.each_ref().map(|count| count.load(SeqCst)).into_iter().enumerate() {
            for call in 1..=if EVENT_CALLS.contains(&number) { count.min(8) } else { count } {
                for &error in chosen(call) {
                    fatal.extend(Some((number, call, error)).filter(|&doomed| !survives(Some(doomed))));
                    refused.extend((calls[number].load(SeqCst) >= call).then_some(number));
                    runs += 1;
                }
            }
        }
        println!("{runs} runs refused these ioctls: {refused:x?}");
        assert!(fatal.is_empty(), "{fatal:x?}");
        assert!(refused.len() >= 19, "{refused:x?}");
    });
    output.into_iter().for_each(|output| print!("{}", String::from_utf8_lossy(&output.stdout)));
}

#[test]
fn a_refused_ioctl_fails_one_call_and_loses_nothing() {
    refuse_each(|call| {
        if call <= 2 {
            &[libc::EIO]
        } else if call % 8 == 0 {
            &[libc::ENOMEM]
        } else {
            &[]
        }
    });
}

#[test]
#[ignore = "takes a minute"]
fn so_does_every_single_call() {
    refuse_each(|_| &[libc::EIO, libc::ENOMEM]);
}

#[test]
fn a_refusal_while_a_failed_opening_is_undone_does_not_hinder_the_next() {
    simulated("gfx1100,inject=event@2", &[], || {
        let calls = count_calls();
        DOOMED.set((DESTROY_EVENT, 1, libc::EIO)).unwrap();
        let gpu = Device::gpu();
        assert_eq!(Context::new(&[&gpu]).try_queue(&gpu, &[0]).err(), Some(CL_OUT_OF_RESOURCES));
        assert_eq!(calls[DESTROY_EVENT].load(SeqCst), 1);
        assert_works(&Session::on(gpu));
    });
}

#[test]
fn a_refusal_while_the_fault_of_another_gpu_is_dismissed_loses_nothing() {
    simulated("gfx1100,gfx1101", &[], || {
        let calls = count_calls();
        let [faulty, other] = [0, 1].map(|index| Session::on(Device::all(CL_DEVICE_TYPE_GPU).remove(index)));
        let data = other.buffer(&[5u32]);
        other.run(&other.build(FOLD, "").kernel("fold"), &[&data, &1u32], &[1], None);
        assert_works(&faulty);
        DOOMED.set((CREATE_EVENT, calls[CREATE_EVENT].load(SeqCst) + 2, libc::EIO)).unwrap();
        assert_faults(&faulty);
        // One of the attempt that failed, and the two that heard the fault.
        eventually(|| calls[DESTROY_EVENT].load(SeqCst) == 3);
        assert_eq!(other.read(&data), [fold(5, 1)]);
        assert_works(&other);
        assert_faults(&other);
    });
}

fn assert_faults(session: &Session) {
    let stray = session.build("kernel void stray() { *(global int *)(1L << 40) = 1; }", "").kernel("stray");
    assert!(session.queue.launch(&stray, &[1], &[]).try_wait().is_err());
}
