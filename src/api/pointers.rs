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

    /// For a callback that may be left out, and then has no data.
    pub fn for_optional(has_callback: bool, pointer: *mut c_void) -> Result<UserData> {
        ensure!(has_callback || pointer.is_null(), CL_INVALID_VALUE, "`user_data` is given without `pfn_notify`");
        Ok(UserData(pointer))
    }

    pub fn get(self) -> *mut c_void {
        self.0
    }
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
    ensure!(count > 0, CL_INVALID_VALUE, "`{name}` has no entries");
    list(name, pointer, count)
}

pub unsafe fn objects<T: Object>(handles: &[*mut c_void]) -> Result<Vec<Arc<T>>> {
    handles.iter().map(|&handle| Ok(Arc::clone(&*T::from_handle(handle)?))).collect()
}

/// The bytes of an optional C string.
pub unsafe fn text<'a>(pointer: *const c_char) -> &'a [u8] {
    if pointer.is_null() { &[] } else { CStr::from_ptr(pointer).to_bytes() }
}

/// Copies a list of names and values with its final 0. A null list is empty. Each name must be among `known`, and come
/// once; `code` is the error if not.
pub unsafe fn properties<T>(mut pointer: *const T, known: &[T], code: cl_int) -> Result<Vec<T>>
where
    T: Copy + Default + PartialEq + std::fmt::LowerHex,
{
    let mut words = Vec::new();
    while !pointer.is_null() {
        let name = pointer.read();
        if name == T::default() {
            words.push(name);
            break;
        }
        ensure!(known.contains(&name), code, "`properties` has the unsupported name {name:#x}");
        ensure!(property(&words, name).is_none(), code, "`properties` has the name {name:#x} twice");
        words.extend([name, pointer.add(1).read()]);
        pointer = pointer.add(2);
    }
    Ok(words)
}

pub fn property<T: Copy + PartialEq>(words: &[T], name: T) -> Option<T> {
    words.chunks_exact(2).find(|pair| pair[0] == name).map(|pair| pair[1])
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
