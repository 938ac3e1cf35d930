//! Rings, dependencies, fences, waits and timestamps.

use std::time::Duration;

use crate::support::cl::*;
use crate::support::{Context, Device, Event, HIGH, LOW, MEDIUM, PRIORITY, Session, simulated};
use crate::{counter, fold, fold_kernel, growth, on_machines};

#[test]
fn a_warm_chain_is_one_packet_a_launch_with_no_ioctl_and_no_system_fence() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        let buffer = session.buffer(&[0u32; 64]);
        let kernel = fold_kernel(&session, &buffer, 1);
        session.queue.launch(&kernel, &[64], &[]).wait();
        // The driver's own thread waits on events all the time, which is no cost of a launch.
        let calls = || counter("ioctls") - counter("waits");
        let names = ["packets", "barriers", "dispatches", "system_acquires", "system_releases", "allocations"];
        let [packets, barriers, counts @ ..] = growth(names, || {
            let before = calls();
            let mut last = session.queue.launch(&kernel, &[64], &[]);
            for _ in 1..100 {
                last = session.queue.launch(&kernel, &[64], &[&last]);
            }
            assert_eq!(calls(), before);
            session.queue.finish();
        });
        // A wait that sleeps adds a barrier, for the sake of its interrupt.
        assert!(barriers <= 2 && packets <= 102, "{packets} packets with {barriers} barriers");
        assert_eq!(counts, [100, 0, 0, 0]);
        let read = || assert_eq!(session.read(&buffer), [(0..101).fold(0, |value, _| fold(value, 1)); 64]);
        assert_eq!(growth(["system_acquires", "system_releases"], read), [0, 1]);
    });
}

fn a_chain_across_many_queues_keeps_its_order() {
    let session = Session::new();
    let queues: Vec<_> = (0..12).map(|_| session.context.queue(&session.device, 0)).collect();
    let buffer = session.buffer(&[0u32; 64]);
    let kernel = fold_kernel(&session, &buffer, 0);
    let mut recent: Vec<Event> = Vec::new();
    for k in 0..200u32 {
        kernel.set_all(&[&buffer, &k]);
        // More than one barrier packet can hold.
        let after: Vec<_> = recent.iter().rev().take(8).collect();
        recent.push(queues[(k * 7 % 12) as usize].launch(&kernel, &[64], &after));
    }
    assert_eq!(session.queue.try_read(&buffer, &[&recent[199]]), Ok(vec![(0..200).fold(0, fold); 64]));
    let rings: u64 = std::env::var("AMDOCL_GPU_QUEUES").unwrap().parse().unwrap();
    assert!(counter("queues") <= rings + 1);
}

on_machines! { a_chain_across_many_queues_keeps_its_order;
    queues_share_one_ring: "gfx1100,seed=2", "AMDOCL_GPU_QUEUES" = "1";
    queues_share_four_rings: "gfx1100,seed=3,stall=20", "AMDOCL_GPU_QUEUES" = "4";
    queues_have_a_ring_each: "gfx1100,seed=4,stall=20", "AMDOCL_GPU_QUEUES" = "16";
}

#[test]
fn a_dependency_on_another_queue_needs_no_trip_to_the_host() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        let other = session.context.queue(&session.device, 0);
        let buffer = session.buffer(&[0u32; 64]);
        let kernel = fold_kernel(&session, &buffer, 1);
        let mut last = other.launch(&kernel, &[64], &[&session.queue.launch(&kernel, &[64], &[])]);
        last.wait();
        let (dispatches, calls) = (counter("dispatches"), counter("ioctls") - counter("waits"));
        for queue in [&session.queue, &other].repeat(20) {
            last = queue.launch(&kernel, &[64], &[&last]);
        }
        crate::eventually(|| counter("dispatches") == dispatches + 40);
        assert_eq!(counter("ioctls") - counter("waits"), calls);
    });
}

#[test]
fn a_full_ring_wraps_and_arguments_in_flight_are_not_reused() {
    simulated("gfx1100,stall=300", &[], || {
        let session = Session::new();
        let buffer = session.buffer(&[0u32]);
        let kernel = fold_kernel(&session, &buffer, 0);
        for k in 0..10_000u32 {
            kernel.set_all(&[&buffer, &k]);
            session.queue.launch(&kernel, &[1], &[]);
        }
        assert_eq!(session.read(&buffer), [(0..10_000).fold(0, fold)]);
    });
}

/// The GPU's first kernel ends only when a held command of the CPU has run, behind held commands that overfill the rings.
fn a_full_ring_holds_up_no_other_device() {
    let (gpu, cpu) = (Device::gpu(), Device::cpu());
    let context = Context::new(&[&gpu, &cpu]);
    let (full, other) = (context.queue(&gpu, 0), context.queue(&cpu, 0));
    let source = "kernel void await(global atomic_uint *flag) {
            while (!atomic_load_explicit(flag, memory_order_relaxed, memory_scope_all_svm_devices)) {}
        }
        kernel void raise(global atomic_uint *flag) { atomic_store(flag, 1); }";
    let program = context.build(source, "-cl-std=CL2.0");
    let flag = unsafe { clSVMAlloc(context.raw(), CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, 4, 0) };
    unsafe { flag.cast::<u32>().write(0) };
    let [waiting, raising] = ["await", "raise"].map(|name| {
        let kernel = program.kernel(name);
        assert_eq!(unsafe { clSetKernelArgSVMPointer(kernel.raw(), 0, flag) }, CL_SUCCESS);
        kernel
    });
    let (gate, buffer, values) = (context.user_event(), context.buffer(&[0u32; 6000]), Vec::from_iter(0..6000u32));
    let mut last = full.launch(&waiting, &[1], &[&gate]);
    for (index, value) in values.iter().enumerate() {
        let source = std::ptr::from_ref(value).cast();
        let write = |count, waits, event| unsafe {
            clEnqueueWriteBuffer(full.raw(), buffer.raw(), CL_FALSE, 4 * index, 4, source, count, waits, event)
        };
        last = full.try_enqueue(&[], write).unwrap();
    }
    other.launch(&raising, &[1], &[&gate]);
    gate.try_set_status(CL_COMPLETE).unwrap();
    crate::eventually(|| last.status() == CL_COMPLETE);
    assert_eq!(full.read(&buffer), values);
}

on_machines! { a_full_ring_holds_up_no_other_device;
    a_full_compute_ring_holds_up_no_other_device: "gfx1100", "AMDOCL_GPU_SDMA" = "0";
    a_full_sdma_ring_holds_up_no_other_device: "gfx1100", "AMDOCL_GPU_SDMA" = "1";
}

#[test]
fn a_long_wait_sleeps_on_an_event() {
    simulated("gfx1100,stall=400", &[], || {
        let session = Session::new();
        let buffer = session.buffer(&[0u32]);
        let kernel = fold_kernel(&session, &buffer, 0);
        let busy = || {
            let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
            Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
        };
        let before = busy();
        let [waits] = growth(["waits"], || session.queue.launch(&kernel, &[1], &[]).wait());
        assert!((1..50).contains(&waits), "{waits}");
        assert!(busy() - before < Duration::from_millis(100));
    });
}

fn commands_are_stamped_in_host_time() {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    };
    let session = Session::new();
    let queue = session.context.queue(&session.device, CL_QUEUE_PROFILING_ENABLE);
    let (buffer, mut host) = (session.zeroed::<u32>(1 << 16), vec![0u32; 1 << 16]);
    let kernel = fold_kernel(&session, &buffer, 1);
    let before = now();
    let launch = queue.launch(&kernel, &[1 << 16], &[]);
    let read = queue.try_enqueue(&[], |count, waits, event| unsafe {
        clEnqueueReadBuffer(
            queue.raw(),
            buffer.raw(),
            CL_FALSE,
            0,
            4 << 16,
            host.as_mut_ptr().cast(),
            count,
            waits,
            event,
        )
    });
    let events = [launch, read.unwrap(), queue.fill(&buffer, 0, &[])];
    queue.finish();
    let stamps =
        |event: &Event| [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END].map(|n| event.try_time(n).unwrap());
    let times = [&[before][..], events.each_ref().map(stamps).as_flattened(), &[now()]].concat();
    assert!(times.is_sorted(), "{times:?}");
    assert!(events.iter().map(stamps).all(|[start, end]| end - start > 1000), "{times:?}");
}

on_machines! { commands_are_stamped_in_host_time;
    kernels_and_blits_are_stamped: "gfx1100", "AMDOCL_GPU_SDMA" = "0";
    sdma_transfers_are_stamped: "gfx1100", "AMDOCL_GPU_SDMA" = "1";
}

#[test]
fn a_hardware_queue_that_has_run_unstamped_starts_to_stamp_for_a_profiling_queue() {
    simulated("gfx1100", &[("AMDOCL_GPU_QUEUES", "1")], || {
        crate::assert_works(&Session::new());
        assert_eq!(counter("timestamps"), 0);
        commands_are_stamped_in_host_time();
        assert!(counter("timestamps") >= 3);
    });
}

#[test]
fn a_priority_hint_gets_a_hardware_queue_of_that_priority() {
    let report = tempfile::NamedTempFile::new().unwrap();
    let ran = simulated(&format!("gfx1100,report={}", report.path().display()), &[], || {
        let session = Session::new();
        for priority in [HIGH, LOW, HIGH, MEDIUM] {
            session.context.try_queue(&session.device, &[PRIORITY, priority, 0]).unwrap().marker(&[]).wait();
        }
    });
    if ran.is_some() {
        let records = std::fs::read_to_string(report.path()).unwrap();
        let records = records.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        // The first is the driver's own.
        assert_eq!(Vec::from_iter(records.filter_map(|record| record["priority"].as_u64())), [7, 15, 0, 7]);
    }
}

#[test]
fn an_out_of_order_queue_runs_only_a_few_parent_kernels_at_a_time() {
    simulated("gfx1100,stall=50", &[("AMDOCL_GPU_QUEUES", "1")], || {
        let session = Session::new();
        let queue = session.context.queue(&session.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let _device_queue = session.context.default_device_queue(&session.device);
        let source = "kernel void parent(global uint *n) {
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ atomic_inc(n); });
        }";
        let (count, parent) = (session.zeroed::<u32>(1), session.build(source, "-cl-std=CL3.0").kernel("parent"));
        parent.set_all(&[&count]);
        // Opens the hardware queue, whose memory would otherwise count.
        queue.fill(&count, 0, &[]).wait();
        let [each] = growth(["allocated_bytes"], || queue.launch(&parent, &[1], &[]).wait());
        let (before, mut most) = (counter("allocated_bytes"), 0);
        let events: Vec<_> = (0..30).map(|_| queue.launch(&parent, &[1], &[])).collect();
        crate::eventually(|| {
            most = most.max(counter("allocated_bytes").saturating_sub(before));
            events.iter().all(|event| event.status() == CL_COMPLETE)
        });
        assert!(most < 8 * each, "{most} bytes, at {each} for each");
        assert_eq!(session.read(&count), [31]);
    });
}
