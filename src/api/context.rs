//! Contexts.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use super::pointers::{filled_list, properties, property};
use super::prelude::*;

type Notify = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

pub unsafe extern "C" fn clCreateContext(
    properties: *const cl_context_properties,
    device_count: cl_uint,
    devices: *const cl_device_id,
    notify: Notify,
    user_data: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_context {
    created(null_mut(), errcode_ret, || {
        create(properties, notify, user_data, || objects(filled_list("devices", devices, device_count)?))
    })
}

pub unsafe extern "C" fn clCreateContextFromType(
    properties: *const cl_context_properties,
    device_type: cl_device_type,
    notify: Notify,
    user_data: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_context {
    created(null_mut(), errcode_ret, || {
        create(properties, notify, user_data, || Platform::get().devices_of_type(device_type))
    })
}

unsafe fn create(
    list: *const cl_context_properties,
    notify: Notify,
    user_data: *mut c_void,
    devices: impl FnOnce() -> Result<Vec<Arc<Device>>>,
) -> Result<cl_context> {
    let list = properties(list, &[CL_CONTEXT_PLATFORM, CL_CONTEXT_INTEROP_USER_SYNC], CL_INVALID_PROPERTY)?;
    ensure!(
        property(&list, CL_CONTEXT_PLATFORM).is_none_or(|platform| platform == Platform::get().handle() as isize),
        CL_INVALID_PLATFORM,
        "CL_CONTEXT_PLATFORM is not a valid platform"
    );
    let is_bool = matches!(property(&list, CL_CONTEXT_INTEROP_USER_SYNC), None | Some(0 | 1));
    ensure!(is_bool, CL_INVALID_PROPERTY, "CL_CONTEXT_INTEROP_USER_SYNC is neither CL_TRUE nor CL_FALSE");
    let user_data = UserData::for_optional(notify.is_some(), user_data)?;
    let listener = notify.map(|notify| {
        Arc::new(move |sentence: &str| {
            let sentence = CString::new(sentence.replace('\0', " ")).expect("nulls are replaced");
            notify(sentence.as_ptr(), null(), 0, user_data.get());
        }) as _
    });
    Ok(Context::new(devices()?, list, listener).into_handle())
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
            CL_CONTEXT_PROPERTIES => out.put_all::<cl_context_properties>(&context.properties),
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
        object.destructors.push(super::pointers::destructor(context, notify, user_data)?);
        Ok(())
    })
}
