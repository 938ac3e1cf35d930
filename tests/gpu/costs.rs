//! What a launch, a replay and a semaphore cost, in counts.

use std::ptr::{null, null_mut};

use crate::spy::{Costs, costs};
use crate::support::cl::*;
use crate::support::{CommandBuffer, Queue, Semaphore, Session, check, simulated};
use crate::{Gate, counter, eventually, fold, fold_kernel, growth};

const COUNTERS: [&str; 6] =
    ["packets", "interrupts", "timestamps", "system_acquires", "system_releases", "allocations"];

/// Waits, unseen by the driver, until the GPU has run `count` more packets.
fn completing<T>(count: u64, submit: impl FnOnce() -> T) -> T {
    let before = counter("packets");
    let result = submit();
    eventually(|| counter("packets") >= before + count);
    settle();
    result
}

/// For a packet's end and its interrupt, which may come after a waiter has seen what it waited for.
fn settle() {
    std::thread::sleep(std::time::Duration::from_millis(100));
}

#[test]
fn a_warm_launch_is_one_packet_and_one_doorbell_with_no_ioctl_interrupt_timestamp_or_allocation() {
    simulated("gfx1100,stall=200", &[], || {
        let session = Session::new();
        let data = session.zeroed::<u32>(64);
        let kernel = fold_kernel(&session, &data, 1);
        let (queue, kernel) = (session.queue.raw(), kernel.raw());
        let launch = |_| {
            check(unsafe { clEnqueueNDRangeKernel(queue, kernel, 1, null(), &64, null(), 0, null(), null_mut()) })
                .unwrap()
        };
        // The queue's lists grow to what is in flight, which the stall makes all of these.
        (0..200).for_each(launch);
        session.queue.finish();
        settle();
        let burst = || completing(100, || costs(|| (0..100).for_each(launch)));
        let counts = growth(COUNTERS, || assert_eq!(burst(), Costs { doorbells: 100, heap_calls: 0, ioctls: 0 }));
        assert_eq!(counts, [100, 0, 0, 0, 0, 0]);
        let large_buffer = costs(|| drop(session.context.try_buffer::<u8>(0, 1 << 20)));
        assert!(large_buffer.heap_calls > 0 && large_buffer.ioctls > 0, "such costs are seen");
    });
}

#[test]
fn a_thousand_launches_and_a_wait_raise_one_interrupt() {
    simulated("gfx1100,stall=1000", &[crate::NO_SELF_TEST], || {
        let session = Session::new();
        let data = session.zeroed::<u32>(1);
        let kernel = fold_kernel(&session, &data, 1);
        settle();
        let counts = growth(["interrupts", "timestamps"], || {
            (0..1000).for_each(|_| drop(session.queue.launch(&kernel, &[1], &[])));
            session.queue.finish();
            settle();
        });
        // On a slow machine the GPU may be done before anyone sleeps.
        assert!(counts == [1, 0] || counts == [0, 0], "{counts:?}");
    });
}

#[test]
fn a_wait_for_a_launch_does_not_last_until_later_ones_end() {
    simulated("gfx1100,stall=200", &[], || {
        let session = Session::new();
        let data = session.zeroed::<u32>(1);
        let kernel = fold_kernel(&session, &data, 1);
        let first = Gate::close(&session, &session.queue);
        let launch = session.queue.launch(&kernel, &[1], &[]);
        let second = Gate::close(&session, &session.queue);
        first.open();
        launch.wait();
        second.open();
        assert_eq!(session.read(&data), [1]);
    });
}

#[test]
fn a_fill_and_a_launch_read_little_of_the_hosts_memory() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        let data = session.zeroed::<u32>(1 << 18);
        let kernel = fold_kernel(&session, &data, 1);
        let [filling] = growth(["host_bytes_read"], || session.queue.fill(&data, 7, &[]).wait());
        let [launching] = growth(["host_bytes_read"], || session.queue.launch(&kernel, &[1 << 16], &[]).wait());
        assert!(filling <= 1024 && launching <= 512, "{filling} and {launching} bytes");
        assert_eq!(session.read(&data)[(1 << 16) - 1..][..2], [fold(7, 1), 7]);
    });
}

#[test]
fn a_replay_is_one_doorbell_and_is_stamped_only_if_it_is_profiled() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        let profiled = session.context.queue(&session.device, CL_QUEUE_PROFILING_ENABLE);
        let [seed, data] = [(); 2].map(|()| session.zeroed::<u32>(1));
        let kernel = fold_kernel(&session, &data, 0);
        let buffer = CommandBuffer::of(&session.queue, |buffer| {
            buffer.try_fill(&seed, 5, &[]).unwrap();
            buffer.try_copy(&seed, &data).unwrap();
            for k in 0..98u32 {
                kernel.set_all(&[&data, &k]);
                buffer.launch(&kernel, 1);
            }
        });
        for (queue, stamps) in [(&session.queue, 0), (&profiled, 100)] {
            buffer.enqueue(queue).wait();
            settle();
            let counts = growth(COUNTERS, || {
                let Costs { doorbells, ioctls, .. } = completing(100, || costs(|| drop(buffer.enqueue(queue))));
                assert_eq!((doorbells, ioctls), (1, 0));
            });
            assert_eq!([counts[..2].to_vec(), counts[3..].to_vec()].concat(), [100, 0, 0, 0, 0]);
            eventually(|| counter("timestamps") >= 2 * stamps);
            assert!(stamps > 0 || counter("timestamps") == 0);
        }
        assert_eq!(session.read(&data), [(0..98).fold(5, fold)]);
    });
}

#[test]
fn a_replay_longer_than_the_ring_goes_in_parts() {
    simulated("gfx1100,stall=100", &[], || {
        let session = Session::new();
        let data = session.zeroed::<u32>(1);
        let kernel = fold_kernel(&session, &data, 0);
        let buffer = CommandBuffer::of(&session.queue, |buffer| {
            for k in 0..5000u32 {
                kernel.set_all(&[&data, &k]);
                buffer.launch(&kernel, 1);
            }
        });
        buffer.enqueue(&session.queue);
        drop(buffer);
        assert_eq!(session.read(&data), [(0..5000).fold(0, fold)]);
    });
}

#[test]
fn a_semaphore_between_queues_needs_no_trip_to_the_host() {
    simulated("gfx1100,stall=300", &[], || {
        let session = Session::new();
        let other = session.context.queue(&session.device, 0);
        let (data, semaphore) = (session.zeroed::<u32>(64), Semaphore::new(&session.context));
        let kernel = fold_kernel(&session, &data, 1);
        session.queue.launch(&kernel, &[64], &[]);
        semaphore.try_signal(&session.queue, &[]).unwrap();
        semaphore.try_wait(&other, &[]).unwrap();
        assert_ne!(other.launch(&kernel, &[64], &[]).status(), CL_QUEUED);
        assert_eq!(other.read(&data), [fold(1, 1); 64]);
    });
}

#[test]
fn launches_that_may_print_need_no_system_fence_and_leave_no_memory_behind() {
    simulated("gfx1100", &[("AMDOCL_GPU_QUEUES", "1")], || {
        let session = Session::new();
        let data = session.zeroed::<u32>(1);
        let kernel = session.build(r#"kernel void k(global uint *a) { if (*a) printf("!"); }"#, "").kernel("k");
        kernel.set_all(&[&data]);
        let before = counter("allocated_bytes");
        let queues: Vec<_> = (0..20).map(|_| session.context.queue(&session.device, 0)).collect();
        let launch_on_each = || queues.iter().for_each(|queue| queue.launch(&kernel, &[1], &[]).wait());
        let [acquires, releases] = growth(["system_acquires", "system_releases"], launch_on_each);
        // A new buffer takes one acquire, and a slow machine may need a few.
        assert!(acquires < 10 && releases == 0, "{acquires} acquires and {releases} releases");
        eventually(|| counter("allocated_bytes") < before + (1 << 20));
    });
}

#[test]
fn idle_queues_keep_no_staging_buffers() {
    simulated("gfx1100", &[("AMDOCL_GPU_QUEUES", "1"), ("AMDOCL_GPU_SDMA", "0")], || {
        let session = Session::new();
        let data = session.buffer(&[7u32; 16]);
        let queues: Vec<_> = (0..20).map(|_| session.context.queue(&session.device, 0)).collect();
        let read_twice = |queue: &Queue| (0..2).for_each(|_| assert_eq!(queue.read(&data), [7; 16]));
        read_twice(&queues[0]);
        assert_eq!(growth(["allocated_bytes"], || queues.iter().for_each(read_twice)), [0]);
    });
}

#[test]
fn atomics_that_pcie_lacks_become_loops_only_once_the_gpu_reaches_the_hosts_pages() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        let source = "kernel void bits(global uint *a) { atomic_or(a + get_global_id(0) % 2, 1u << get_global_id(0)); }
            kernel void sum(global uint *a) { atomic_add(a + get_global_id(0) % 2, 1u << get_global_id(0)); }";
        let program = session.build(source, "");
        let instructions = |name| {
            let (kernel, data) = (program.kernel(name), session.zeroed::<u32>(2));
            let [count] = growth(["wave_instructions"], || session.run(&kernel, &[&data], &[32], None));
            assert_eq!(session.read(&data), [0x5555_5555, 0xaaaa_aaaa]);
            count
        };
        let [bits, sum] = ["bits", "sum"].map(instructions);
        assert!(!unsafe { clSVMAlloc(session.context.raw(), CL_MEM_SVM_FINE_GRAIN_BUFFER, 4, 0) }.is_null());
        // Sixteen lanes contend for each word, and one wins each turn of the loop.
        assert!(instructions("bits") > bits + 16);
        assert_eq!(instructions("sum"), sum);
    });
}
