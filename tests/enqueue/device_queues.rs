//! Device queues as the application sees them.

use crate::support::cl::*;
use crate::support::{Queue, Session, check};
use crate::{DEFAULT, ON_DEVICE, kernel, results, try_device_queue};

const CL_QUEUE_DEVICE_DEFAULT: u32 = 0x1095;

#[test]
fn the_default_queue_is_made_once_and_can_be_replaced() {
    let source = "kernel void k(global int *out, queue_t q) {
        out[0] = Q == CLK_NULL_QUEUE ? 0 : Q == q ? 1 : 2;
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP, ONE, ^{ out[1] = 1; });
    }";
    let session = Session::new();
    let (kernel, other) = (kernel(&session, source, ""), try_device_queue(&session, ON_DEVICE, Some(999)).unwrap());
    let seen = || results(&session, &kernel, &[&other.raw()], 1, 2);
    let default = || session.queue.info::<cl_command_queue>(CL_QUEUE_DEVICE_DEFAULT);
    let make_default = |queue: &Queue| {
        check(unsafe { clSetDefaultDeviceCommandQueue(session.context.raw(), session.device.raw(), queue.raw()) })
    };
    assert_eq!(other.info::<u32>(CL_QUEUE_SIZE), 999);
    assert!(default().is_null() && seen() == [0, 1]);

    let [first, again] = [(); 2].map(|()| try_device_queue(&session, DEFAULT, None).unwrap());
    assert!(first == again && first.info::<u32>(CL_QUEUE_REFERENCE_COUNT) == 2);
    assert!(default() == first.raw() && seen() == [2, 1]);

    assert_eq!(make_default(&session.queue), Err(CL_INVALID_COMMAND_QUEUE));
    assert_eq!(
        make_default(&try_device_queue(&Session::new(), ON_DEVICE, None).unwrap()),
        Err(CL_INVALID_COMMAND_QUEUE)
    );
    assert_eq!(make_default(&other), Ok(()));
    assert!(default() == other.raw() && seen() == [1, 1]);

    make_default(&first).unwrap();
    drop((first, again));
    assert!(default().is_null());
}

#[test]
fn bad_device_queues_and_bad_uses_of_them_are_refused() {
    let session = Session::new();
    let largest = u64::from(session.device.info::<u32>(CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE));
    for (bits, bytes) in
        [(CL_QUEUE_ON_DEVICE, None), (ON_DEVICE, Some(largest + 1)), (ON_DEVICE, Some(1 << 32)), (0, Some(8))]
    {
        assert_eq!(try_device_queue(&session, bits, bytes), Err(CL_INVALID_VALUE));
    }
    let (queue, kernel) =
        (try_device_queue(&session, ON_DEVICE, None).unwrap(), kernel(&session, "kernel void k(queue_t q) {}", ""));
    assert_eq!(kernel.try_set(0, &session.queue.raw()), Err(CL_INVALID_DEVICE_QUEUE));
    assert_eq!(kernel.try_set(0, &0usize), Err(CL_INVALID_DEVICE_QUEUE));
    assert_eq!(kernel.try_set(0, &0u32), Err(CL_INVALID_ARG_SIZE));
    assert_eq!(kernel.try_set(0, &queue.raw()), Ok(()));
    assert_eq!(queue.try_launch(&kernel, None, &[1], None, &[]).err(), Some(CL_INVALID_COMMAND_QUEUE));
    assert_eq!(queue.try_finish(), Err(CL_INVALID_COMMAND_QUEUE));

    let more: Vec<_> = std::iter::from_fn(|| try_device_queue(&session, ON_DEVICE, None).ok()).take(1000).collect();
    assert_eq!((more.len(), try_device_queue(&session, ON_DEVICE, None)), (255, Err(CL_OUT_OF_RESOURCES)));
}
