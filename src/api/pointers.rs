//! Reading the application's arrays, strings and lists, and writing its out-parameters.

use std::ffi::CStr;

use super::prelude::*;

/// The application's pointer for its callback, which the driver only hands back.
#[derive(Clone, Copy)]
pub struct UserData(*mut c_void);

// SAFETY: never dereferenced, and the specification lets callbacks run on any thread.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

impl UserData {
    pub fn new(pointer: *mut c_void) -> UserData {
        UserData(pointer)
    }

    pub fn get(self) -> *mut c_void {
        self.0
    }
}

/// For a callback that may be left out, and then has no data.
pub fn check_has_callback(has_callback: bool, user_data: *mut c_void) -> Result<()> {
    ensure!(has_callback || user_data.is_null(), CL_INVALID_VALUE, "`user_data` is given without `pfn_notify`");
    Ok(())
}

/// Writes an optional out-parameter.
pub unsafe fn store<T>(out: *mut T, value: T) {
    if !out.is_null() {
        out.write_unaligned(value);
    }
}

/// An array that is null exactly when its count is 0.
pub unsafe fn list<'a, T>(name: &str, pointer: *const T, count: cl_uint) -> Result<&'a [T]> {
    ensure!(pointer.is_null() == (count == 0), CL_INVALID_VALUE, "`{name}` is {pointer:p}, but its count is {count}");
    Ok(if count == 0 { &[] } else { std::slice::from_raw_parts(pointer, count as usize) })
}

/// As [`list`], and it cannot be empty.
pub unsafe fn filled_list<'a, T>(name: &str, pointer: *const T, count: cl_uint) -> Result<&'a [T]> {
    ensure!(count > 0, CL_INVALID_VALUE, "the count of `{name}` is 0, and must be at least 1");
    list(name, pointer, count)
}

/// The objects of a [`list`] of handles.
pub unsafe fn objects<T: Object>(
    name: &'static str,
    handles: *const *mut c_void,
    count: cl_uint,
) -> Result<Vec<Arc<T>>> {
    let object = |(index, &handle)| Ok(Arc::clone(&*T::from_argument(Entry(name, index), handle)?));
    list(name, handles, count)?.iter().enumerate().map(object).collect()
}

/// As [`objects`], and there is at least one.
pub unsafe fn some_objects<T: Object>(
    name: &'static str,
    handles: *const *mut c_void,
    count: cl_uint,
) -> Result<Vec<Arc<T>>> {
    filled_list(name, handles, count)?;
    objects(name, handles, count)
}

/// The bytes of an optional C string.
pub unsafe fn text<'a>(pointer: *const c_char) -> &'a [u8] {
    if pointer.is_null() { &[] } else { CStr::from_ptr(pointer).to_bytes() }
}

/// Answers a call that lists handles into an optional array and counts them.
pub unsafe fn store_all(handles: &[*mut c_void], capacity: cl_uint, out: *mut *mut c_void, count_out: *mut cl_uint) {
    if !out.is_null() {
        out.copy_from_nonoverlapping(handles.as_ptr(), handles.len().min(capacity as usize));
    }
    store(count_out, handles.len() as cl_uint);
}

/// A call of `notify` with the handle of an object that is going away.
pub unsafe fn destructor(
    handle: *mut c_void,
    notify: Option<unsafe extern "C" fn(*mut c_void, *mut c_void)>,
    user_data: *mut c_void,
) -> Result<impl FnOnce() + Send> {
    let notify = notify.ok_or_else(|| error!(CL_INVALID_VALUE, "`pfn_notify` is NULL"))?;
    let (handle, user_data) = (UserData(handle), UserData(user_data));
    Ok(move || notify(handle.get(), user_data.get()))
}
