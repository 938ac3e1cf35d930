//! Hints, and properties that change.

use std::ptr::null_mut;

use crate::support::cl::*;
use crate::support::{HIGH, LOW, MEDIUM, PRIORITY, Session, THROTTLE, check};
use crate::{fold, fold_kernel};

#[test]
fn queues_of_every_priority_and_throttle_work_together() {
    let session = Session::new();
    let data = session.zeroed::<u32>(64);
    let (kernel, mut last) = (fold_kernel(&session, &data, 1), session.queue.marker(&[]));
    for (priority, throttle) in [(LOW, HIGH), (HIGH, LOW), (MEDIUM, LOW), (LOW, LOW), (HIGH, MEDIUM)] {
        let hints = [PRIORITY, priority, THROTTLE, throttle, 0];
        let queue = session.context.try_queue(&session.device, &hints).unwrap();
        assert_eq!(queue.try_info(0x1098), Ok(hints.to_vec()), "CL_QUEUE_PROPERTIES_ARRAY");
        queue.launch(&kernel, &[64], &[&last]);
        assert_ne!(queue.read(&data), [0; 64]);
        last = queue.launch(&kernel, &[64], &[]);
    }
    assert_eq!(session.queue.try_read(&data, &[&last]), Ok(vec![[1; 10].into_iter().fold(0, fold); 64]));

    let on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    for (list, code) in [
        (&[PRIORITY, HIGH | LOW, 0][..], CL_INVALID_VALUE),
        (&[THROTTLE, 1 << 32 | HIGH, 0], CL_INVALID_VALUE),
        (&[CL_QUEUE_PROPERTIES.into(), on_device, PRIORITY, LOW, 0], CL_INVALID_QUEUE_PROPERTIES),
    ] {
        assert_eq!(session.context.try_queue(&session.device, list), Err(code));
    }
}

#[test]
fn commands_keep_the_order_and_profiling_that_they_were_enqueued_under() {
    unsafe extern "C" {
        fn clSetCommandQueueProperty(queue: cl_command_queue, bits: u64, enable: cl_bool, old: *mut u64) -> cl_int;
    }
    let Session { context, queue, .. } = Session::new();
    let both = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;
    let set = |bits, enable: bool| {
        let mut old = u64::MAX;
        check(unsafe { clSetCommandQueueProperty(queue.raw(), bits, enable.into(), &mut old) }).map(|()| old)
    };
    let (data, gates) = (context.buffer(&[0u32]), [(); 2].map(|()| context.user_event()));
    let first = queue.fill(&data, 1, &[&gates[0]]);
    assert_eq!(set(both, true), Ok(0));
    let overtaken = queue.fill(&data, 3, &[&gates[1]]);
    let second = queue.fill(&data, 2, &[]);
    assert_eq!((set(both, false), queue.info::<u64>(CL_QUEUE_PROPERTIES)), (Ok(both), 0));
    let last = queue.fill(&data, 4, &[]);

    assert_eq!(second.status(), CL_QUEUED);
    gates[0].try_set_status(CL_COMPLETE).unwrap();
    second.wait();
    assert_eq!([&first, &overtaken, &last].map(|event| event.status()), [CL_COMPLETE, CL_QUEUED, CL_QUEUED]);
    gates[1].try_set_status(CL_COMPLETE).unwrap();
    assert_eq!(queue.read(&data), [4]);
    assert_eq!(
        [first, second, last].map(|event| event.try_time(CL_PROFILING_COMMAND_END).is_ok()),
        [false, true, false]
    );
    assert_eq!(unsafe { clSetCommandQueueProperty(queue.raw(), CL_QUEUE_ON_DEVICE, 1, null_mut()) }, CL_INVALID_VALUE);
}
