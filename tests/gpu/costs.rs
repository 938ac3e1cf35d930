//! What a launch and a replay cost, in counts.
//!
//! The simulator takes doorbells in quick succession for one, so these tests let it fall idle between submissions.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use crate::support::cl::*;
use crate::support::{CommandBuffer, Semaphore, Session, check, simulated};
use crate::{counter, eventually, fold, fold_kernel, growth};

thread_local! {
    static HEAP_CALLS: Cell<u64> = const { Cell::new(0) };
}

/// The program's own definitions take the place of the C library's, for the driver too.
macro_rules! count_calls {
    ($($name:ident as $real:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> *mut c_void {
            unsafe extern "C" {
                fn $real($($argument: $type),*) -> *mut c_void;
            }
            HEAP_CALLS.set(HEAP_CALLS.get() + 1);
            unsafe { $real($($argument),*) }
        }
    )*};
}

count_calls! {
    malloc as __libc_malloc(bytes: usize);
    calloc as __libc_calloc(count: usize, bytes: usize);
    realloc as __libc_realloc(old: *mut c_void, bytes: usize);
}

/// This thread's allocations and everyone's ioctls during `body`. The driver's own thread waits on events all the time,
/// which is no cost of a command.
fn heap_calls_and_ioctls(body: impl FnOnce()) -> [u64; 2] {
    let ioctls = || counter("ioctls") - counter("waits");
    let before = [ioctls(), HEAP_CALLS.get()];
    body();
    [HEAP_CALLS.get() - before[1], ioctls() - before[0]]
}

const COUNTERS: [&str; 6] = ["doorbells", "packets", "interrupts", "system_acquires", "system_releases", "allocations"];

#[test]
fn a_warm_launch_is_one_packet_and_one_doorbell_with_no_ioctl_and_no_allocation() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        let data = session.zeroed::<u32>(64);
        let kernel = fold_kernel(&session, &data, 1);
        let (queue, kernel) = (session.queue.raw(), kernel.raw());
        let launch = |event| {
            check(unsafe { clEnqueueNDRangeKernel(queue, kernel, 1, null(), &64, null(), 0, null(), event) }).unwrap()
        };
        let launch_alone = || {
            let interrupts = counter("interrupts");
            let costs = heap_calls_and_ioctls(|| launch(null_mut()));
            eventually(|| counter("interrupts") > interrupts);
            costs
        };
        // Enough for the queue's lists to reach their full length.
        for _ in 0..70 {
            launch_alone();
        }
        let counts = growth(COUNTERS, || (0..70).for_each(|_| assert_eq!(launch_alone(), [0, 0])));
        assert_eq!(counts, [70, 70, 70, 0, 0, 0]);
        assert_ne!(heap_calls_and_ioctls(|| launch(&mut null_mut()))[0], 0, "an event is allocated, and that is seen");
    });
}

#[test]
fn a_replay_is_one_doorbell_and_one_signal() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        let profiled = session.context.queue(&session.device, CL_QUEUE_PROFILING_ENABLE);
        let [seed, data] = [(); 2].map(|()| session.zeroed::<u32>(1));
        let kernel = fold_kernel(&session, &data, 0);
        let buffer = CommandBuffer::of(&session.queue, |buffer| {
            buffer.try_fill(&seed, 5, &[]).unwrap();
            buffer.try_copy(&seed, &data).unwrap();
            for k in 0..498u32 {
                kernel.set_all(&[&data, &k]);
                buffer.launch(&kernel, 1);
            }
        });
        for (queue, signals) in [(&session.queue, 1), (&profiled, 500)] {
            buffer.enqueue(queue).wait();
            for _ in 0..4 {
                // An interrupt follows its signal, which is all that a waiter looks at.
                std::thread::sleep(std::time::Duration::from_millis(20));
                let interrupts = counter("interrupts");
                let counts = growth(COUNTERS, || {
                    assert_eq!(heap_calls_and_ioctls(|| drop(buffer.enqueue(queue)))[1], 0);
                    queue.finish();
                    eventually(|| counter("interrupts") >= interrupts + signals);
                });
                assert_eq!(counts, [1, 500, signals, 0, 0, 0]);
            }
        }
        assert_eq!(session.read(&data), [(0..498).fold(5, fold)]);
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
