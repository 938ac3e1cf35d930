//! Contexts.

use std::ffi::CString;
use std::ptr::null;

use super::call::{explain, guarded};
use super::pointers::{check_has_callback, destructor};
use super::prelude::*;
use crate::platform::Listener;

type Notify = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

pub unsafe extern "C" fn clCreateContext(
    properties: *const cl_context_properties,
    device_count: cl_uint,
    devices: *const cl_device_id,
    notify: Notify,
    user_data: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_context {
    create(properties, notify, user_data, errcode_ret, || some_objects("devices", devices, device_count))
}

pub unsafe extern "C" fn clCreateContextFromType(
    properties: *const cl_context_properties,
    device_type: cl_device_type,
    notify: Notify,
    user_data: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_context {
    create(properties, notify, user_data, errcode_ret, || Platform::get().devices_of_type(device_type))
}

/// The frame of both calls, whose errors go to the callback of the context that was not made.
unsafe fn create<F: FnOnce() -> Result<Vec<Arc<Device>>>>(
    list: *const cl_context_properties,
    notify: Notify,
    user_data: *mut c_void,
    errcode_ret: *mut cl_int,
    devices: F,
) -> cl_context {
    let data = UserData::new(user_data);
    let listener = notify.map_or_else(Listener::default, |notify| {
        Listener::new(move |sentence| {
            let sentence = CString::new(sentence.replace('\0', " ")).expect("nulls are replaced");
            notify(sentence.as_ptr(), null(), 0, data.get());
        })
    });
    let outcome = guarded(|| {
        let list = read_properties(list)?;
        check_has_callback(notify.is_some(), user_data)?;
        Ok(Context::new(devices()?, list, listener.clone()).into_handle())
    });
    let outcome = outcome.inspect_err(|error| listener.report(explain(std::any::type_name::<F>(), error)));
    store(errcode_ret, outcome.as_ref().map_or_else(|error| error.code(), |_| CL_SUCCESS));
    outcome.unwrap_or_default()
}

unsafe fn read_properties(list: *const cl_context_properties) -> Result<Vec<cl_properties>> {
    let known = [CL_CONTEXT_PLATFORM, CL_CONTEXT_INTEROP_USER_SYNC].map(|name| name as cl_properties);
    let list = Properties::read("properties", list.cast(), &known, CL_INVALID_PROPERTY)?;
    let [platform, user_sync] = known.map(|name| list.get(name));
    ensure!(
        platform.is_none_or(|platform| platform as cl_platform_id == Platform::get().handle()),
        CL_INVALID_PLATFORM,
        "CL_CONTEXT_PLATFORM in `properties` is not a valid platform"
    );
    ensure!(
        user_sync.unwrap_or(0) <= CL_TRUE.into(),
        CL_INVALID_PROPERTY,
        "CL_CONTEXT_INTEROP_USER_SYNC in `properties` is neither CL_TRUE nor CL_FALSE"
    );
    Ok(list.words)
}

pub unsafe extern "C" fn clRetainContext(context: cl_context) -> cl_int {
    status(context, || retain::<Context>(context))
}

pub unsafe extern "C" fn clReleaseContext(context: cl_context) -> cl_int {
    status(context, || Context::release(context))
}

pub unsafe extern "C" fn clGetContextInfo(
    context: cl_context,
    name: cl_context_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(context, capacity, value, size_ret, |out| {
        let context = Context::from_handle(context)?;
        match name {
            CL_CONTEXT_REFERENCE_COUNT => out.put::<cl_uint>(context.reference_count()),
            CL_CONTEXT_NUM_DEVICES => out.put::<cl_uint>(context.devices.len() as cl_uint),
            CL_CONTEXT_DEVICES => out.put_handles(&context.devices),
            CL_CONTEXT_PROPERTIES => out.put_all::<cl_properties>(&context.properties),
            _ => unknown(name),
        }
    })
}

pub unsafe extern "C" fn clSetContextDestructorCallback(
    context: cl_context,
    notify: Option<unsafe extern "C" fn(cl_context, *mut c_void)>,
    user_data: *mut c_void,
) -> cl_int {
    status(context, || {
        let object = Context::from_handle(context)?;
        object.destructors.push(destructor(context, notify, user_data)?);
        Ok(())
    })
}
