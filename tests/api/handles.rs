use std::ffi::c_void;
use std::ptr::null_mut;

use crate::support::cl::*;
use crate::support::*;
use crate::{Inbox, fold_kernel};

unsafe extern "C" {
    fn clSetContextDestructorCallback(
        context: cl_context,
        notify: extern "C" fn(cl_context, *mut c_void),
        data: *mut c_void,
    ) -> cl_int;
}

#[test]
fn a_handle_of_the_wrong_type_is_refused() {
    let session = Session::new();
    let (buffer, event) = (session.zeroed::<u32>(4), session.context.user_event());
    let kernel = fold_kernel(&session, &buffer, 1);
    type Retain = unsafe extern "system" fn(*mut c_void) -> cl_int;
    let kinds: [(*mut c_void, Retain, cl_int); 7] = [
        (session.device.raw(), clRetainDevice, CL_INVALID_DEVICE),
        (session.context.raw(), clRetainContext, CL_INVALID_CONTEXT),
        (session.queue.raw(), clRetainCommandQueue, CL_INVALID_COMMAND_QUEUE),
        (buffer.raw(), clRetainMemObject, CL_INVALID_MEM_OBJECT),
        (kernel.info(CL_KERNEL_PROGRAM), clRetainProgram, CL_INVALID_PROGRAM),
        (kernel.raw(), clRetainKernel, CL_INVALID_KERNEL),
        (event.raw(), clRetainEvent, CL_INVALID_EVENT),
    ];
    for (right, retain, code) in kinds {
        for wrong in
            kinds.map(|kind| kind.0).into_iter().chain([platform(), null_mut()]).filter(|&handle| handle != right)
        {
            assert_eq!(unsafe { retain(wrong) }, code);
        }
    }
    assert_eq!(kernel.try_set(0, &event.raw()), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(
        unsafe { clEnqueueMarkerWithWaitList(session.queue.raw(), 1, &buffer.raw(), null_mut()) },
        CL_INVALID_EVENT_WAIT_LIST
    );
}

#[test]
fn objects_of_another_context_are_refused() {
    let (ours, theirs) = (Session::new(), Session::new());
    let (buffer, foreign) = (ours.zeroed::<u32>(4), theirs.zeroed::<u32>(4));
    let kernel = fold_kernel(&ours, &buffer, 1);
    assert_eq!(kernel.try_set(0, &foreign), Err(CL_INVALID_CONTEXT));
    assert_eq!(ours.queue.try_read(&foreign, &[]), Err(CL_INVALID_CONTEXT));
    assert_eq!(ours.queue.try_read(&buffer, &[&theirs.queue.marker(&[])]), Err(CL_INVALID_CONTEXT));
    assert_eq!(theirs.queue.try_launch(&kernel, None, &[4], None, &[]), Err(CL_INVALID_CONTEXT));
}

#[test]
fn a_context_ends_with_the_last_object_that_needs_it() {
    extern "C" fn ended(_: cl_context, inbox: *mut c_void) {
        Inbox::send(inbox, ());
    }
    let (session, inbox) = (Session::new(), Inbox::<()>::new());
    check(unsafe { clSetContextDestructorCallback(session.context.raw(), ended, inbox.user_data()) }).unwrap();
    let buffer = session.zeroed::<u32>(64);
    let event = session.queue.launch(&fold_kernel(&session, &buffer, 1), &[64], &[]);
    assert_eq!(session.context.info::<cl_uint>(CL_CONTEXT_REFERENCE_COUNT), 1);
    drop((session, buffer));
    assert!(inbox.is_empty());
    drop(event);
    inbox.next();
}

#[test]
fn absent_features_are_refused() {
    let session = Session::new();
    let built_in = |context| {
        create(|code| unsafe {
            clCreateProgramWithBuiltInKernels(context, 1, &session.device.raw(), c"k".as_ptr() as _, code)
        })
    };
    assert_eq!(built_in(session.context.raw()), Err(CL_INVALID_VALUE));
    assert_eq!(built_in(session.queue.raw()), Err(CL_INVALID_CONTEXT));
}
