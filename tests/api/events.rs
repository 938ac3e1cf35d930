use std::ffi::c_void;

use crate::support::cl::*;
use crate::support::*;
use crate::{Inbox, fold, fold_kernel};

fn send_status(event: &Event, trigger: cl_int, inbox: &Inbox<cl_int>) {
    extern "C" fn send(_: cl_event, status: cl_int, inbox: *mut c_void) {
        Inbox::send(inbox, status);
    }
    check(unsafe { clSetEventCallback(event.raw(), trigger, Some(send), inbox.user_data()) }).unwrap();
}

#[test]
fn callbacks_come_in_the_order_of_their_stages_without_any_wait() {
    let (session, inbox) = (Session::new(), Inbox::new());
    let gate = session.context.user_event();
    let fill = session.queue.fill(&session.zeroed(64), 1u32, &[&gate]);
    [CL_COMPLETE, CL_SUBMITTED, CL_RUNNING].into_iter().for_each(|stage| send_status(&fill, stage, &inbox));
    assert_eq!((gate.status(), fill.status()), (CL_SUBMITTED, CL_QUEUED));
    assert!(inbox.is_empty());
    gate.try_set_status(CL_COMPLETE).unwrap();
    assert_eq!([(); 3].map(|()| inbox.next()), [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE]);
    send_status(&fill, CL_SUBMITTED, &inbox);
    assert_eq!(inbox.next(), CL_SUBMITTED);
}

#[test]
fn a_failed_event_terminates_its_dependants_and_nothing_else() {
    let (session, inbox) = (Session::new(), Inbox::new());
    let (buffer, gate) = (session.buffer(&[1u32; 64]), session.context.user_event());
    let kernel = fold_kernel(&session, &buffer, 1);
    let launch = session.queue.launch(&kernel, &[64], &[&gate]);
    let further = session.context.queue(&session.device, 0).fill(&buffer, 0, &[&launch]);
    session.queue.launch(&kernel, &[64], &[]);
    send_status(&further, CL_COMPLETE, &inbox);
    gate.try_set_status(-1234).unwrap();
    assert!(inbox.next() < 0 && launch.status() < 0);
    assert_eq!(further.try_wait(), Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST));
    assert_eq!(session.queue.try_read(&buffer, &[&gate]), Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST));
    assert_eq!(session.read(&buffer), [fold(1, 1); 64]);
}

#[test]
fn a_user_event_takes_one_final_status() {
    let session = Session::new();
    let event = session.context.user_event();
    assert_eq!(event.try_set_status(CL_RUNNING), Err(CL_INVALID_VALUE));
    assert_eq!(event.try_set_status(CL_COMPLETE), Ok(()));
    assert_eq!(event.try_set_status(-1), Err(CL_INVALID_OPERATION));
    assert_eq!(session.queue.marker(&[]).try_set_status(CL_COMPLETE), Err(CL_INVALID_EVENT));
}

#[test]
fn a_callback_may_block_on_a_held_command() {
    extern "C" fn finish(event: cl_event, _: cl_int, inbox: *mut c_void) {
        let queue = query(|size, value, size_ret| unsafe {
            clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, size, value, size_ret)
        });
        Inbox::send(inbox, 1);
        Inbox::send(inbox, unsafe { clFinish(queue.unwrap()[0]) });
    }
    let (session, inbox) = (Session::new(), Inbox::<cl_int>::new());
    let (first, gate) = (session.queue.marker(&[]), session.context.user_event());
    let held = session.queue.fill(&session.zeroed(64), 1u32, &[&gate]);
    check(unsafe { clSetEventCallback(first.raw(), CL_COMPLETE, Some(finish), inbox.user_data()) }).unwrap();
    assert_eq!(inbox.next(), 1);
    gate.try_set_status(CL_COMPLETE).unwrap();
    assert_eq!((inbox.next(), held.status()), (CL_SUCCESS, CL_COMPLETE));
}

#[test]
fn the_device_and_host_timers_are_one_clock() {
    let device = crate::support::Device::under_test();
    let [mut before, mut on_device, mut on_host, mut after] = [0; 4];
    unsafe {
        check(clGetHostTimer(device.raw(), &mut before)).unwrap();
        check(clGetDeviceAndHostTimer(device.raw(), &mut on_device, &mut on_host)).unwrap();
        check(clGetHostTimer(device.raw(), &mut after)).unwrap();
        assert_eq!(clGetDeviceAndHostTimer(device.raw(), std::ptr::null_mut(), &mut after), CL_INVALID_VALUE);
    }
    assert!([1, before, on_device, on_host, after].is_sorted() && on_device == on_host);
}

#[test]
fn profiled_times_are_in_order_on_the_hosts_clock() {
    let session = Session::new();
    let now = || {
        let mut time = 0;
        check(unsafe { clGetHostTimer(session.device.raw(), &mut time) }).unwrap();
        time
    };
    let (queue, buffer) = (session.context.queue(&session.device, CL_QUEUE_PROFILING_ENABLE), session.zeroed(4096));
    let (kernel, gate) = (fold_kernel(&session, &buffer, 1), session.context.user_event());
    let before = now();
    let events = [queue.launch(&kernel, &[4096], &[&gate]), queue.marker(&[])];
    assert_eq!(events[0].try_time(CL_PROFILING_COMMAND_END), Err(CL_PROFILING_INFO_NOT_AVAILABLE));
    gate.try_set_status(CL_COMPLETE).unwrap();
    queue.finish();
    let times = |event: &Event| -> Vec<_> {
        (0..4).map(|stage| event.try_time(CL_PROFILING_COMMAND_QUEUED + stage).unwrap()).collect()
    };
    let [launch, marker] = events.each_ref().map(times);
    assert!([&[before], &launch[..], &marker[2..], &[now()]].concat().is_sorted(), "{before} {launch:?} {marker:?}");
    assert!(launch[2] < launch[3]);
    assert_eq!(session.queue.marker(&[]).try_time(CL_PROFILING_COMMAND_QUEUED), Err(CL_PROFILING_INFO_NOT_AVAILABLE));
}
