//! Events.

use super::prelude::*;

pub unsafe extern "C" fn clCreateUserEvent(context: cl_context, errcode_ret: *mut cl_int) -> cl_event {
    created(context, errcode_ret, || Ok(Event::user(Context::from_handle(context)?.clone()).into_handle()))
}

pub unsafe extern "C" fn clSetUserEventStatus(event: cl_event, code: cl_int) -> cl_int {
    // Setting the status may let another thread release the event while this call still uses it.
    status(event, || Event::from_handle(event)?.clone().set_user_status(code))
}

pub unsafe extern "C" fn clRetainEvent(event: cl_event) -> cl_int {
    status(event, || retain::<Event>(event))
}

pub unsafe extern "C" fn clReleaseEvent(event: cl_event) -> cl_int {
    status(event, || Event::release(event))
}

pub unsafe extern "C" fn clWaitForEvents(count: cl_uint, events: *const cl_event) -> cl_int {
    // A callback may release the events during the wait, so the first one is kept for the report of an error.
    let first =
        (count > 0 && !events.is_null()).then(|| Event::try_from_handle(*events)).flatten().map(|event| event.clone());
    status(first.as_ref().map(|event| event.handle()).unwrap_or_default(), || {
        let events = some_objects::<Event>("event_list", events, count)?;
        events[0].owning_context().check_owns_all("event_list", &events)?;
        let (worst, index) = events.iter().map(Event::wait).zip(0..).min().expect("the list has an event");
        ensure!(
            worst == CL_COMPLETE,
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            "`event_list[{index}]` failed with status {worst}"
        );
        Ok(())
    })
}

pub unsafe extern "C" fn clSetEventCallback(
    event: cl_event,
    trigger: cl_int,
    notify: Option<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)>,
    user_data: *mut c_void,
) -> cl_int {
    status(event, || {
        // The callback may release the event before this call is over.
        let event = Event::from_handle(event)?.clone();
        let notify = notify.ok_or_else(|| error!(CL_INVALID_VALUE, "`pfn_notify` is NULL"))?;
        ensure!(
            matches!(trigger, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE),
            CL_INVALID_VALUE,
            "`command_exec_callback_type` is {trigger}, not CL_SUBMITTED, CL_RUNNING or CL_COMPLETE"
        );
        let user_data = UserData::new(user_data);
        event.add_callback(trigger, move |event, code| notify(event.handle(), code, user_data.get()))
    })
}

pub unsafe extern "C" fn clGetEventInfo(
    event: cl_event,
    name: cl_event_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(event, capacity, value, size_ret, |out| {
        let event = Event::from_handle(event)?;
        match name {
            CL_EVENT_COMMAND_QUEUE => {
                out.put::<cl_command_queue>(event.queue().map(|queue| queue.handle()).unwrap_or_default())
            }
            CL_EVENT_CONTEXT => out.put::<cl_context>(event.owning_context().handle()),
            CL_EVENT_COMMAND_TYPE => out.put::<cl_command_type>(event.command),
            CL_EVENT_COMMAND_EXECUTION_STATUS => out.put::<cl_int>(event.status()),
            CL_EVENT_REFERENCE_COUNT => out.put::<cl_uint>(event.reference_count()),
            _ => unknown(name),
        }
    })
}

pub unsafe extern "C" fn clGetEventProfilingInfo(
    event: cl_event,
    name: cl_profiling_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(event, capacity, value, size_ret, |out| {
        let [queued, submitted, started, ended, completed] = Event::from_handle(event)?.times()?;
        match name {
            CL_PROFILING_COMMAND_QUEUED => out.put::<cl_ulong>(queued),
            CL_PROFILING_COMMAND_SUBMIT => out.put::<cl_ulong>(submitted),
            CL_PROFILING_COMMAND_START => out.put::<cl_ulong>(started),
            CL_PROFILING_COMMAND_END => out.put::<cl_ulong>(ended),
            CL_PROFILING_COMMAND_COMPLETE => out.put::<cl_ulong>(completed),
            _ => unknown(name),
        }
    })
}
