//! Answering `clGet*Info` queries.

use super::call::as_call;
use super::prelude::*;
use crate::platform::features::Named;

/// Where an answer goes.
pub struct InfoOut {
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
}

/// Only [`InfoOut`] makes one, so no arm of a query can forget to answer.
pub struct Answered(());

/// The frame of an info query, as [`status`] is of other calls.
pub unsafe fn query<F>(
    subject: *mut c_void,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
    body: F,
) -> cl_int
where
    F: FnOnce(InfoOut) -> Result<Answered>,
{
    as_call::<F, _>(subject, || body(InfoOut { capacity, value, size_ret })).err().unwrap_or(CL_SUCCESS)
}

pub fn unknown(name: cl_uint) -> Result<Answered> {
    Err(error!(CL_INVALID_VALUE, "`param_name` {name:#x} is not a supported query"))
}

impl InfoOut {
    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.value.is_null() || bytes <= self.capacity
    }

    pub fn put<T: Copy>(self, value: T) -> Result<Answered> {
        self.put_all(&[value])
    }

    pub fn put_bool(self, value: bool) -> Result<Answered> {
        self.put::<cl_bool>(value.into())
    }

    pub fn put_text(self, text: impl AsRef<[u8]>) -> Result<Answered> {
        self.put_all(&[text.as_ref(), &[0]].concat())
    }

    /// The names alone, with spaces between them.
    pub fn put_names(self, entries: impl IntoIterator<Item = Named>) -> Result<Answered> {
        self.put_text(entries.into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(" "))
    }

    pub fn put_versioned(self, entries: impl IntoIterator<Item = Named>) -> Result<Answered> {
        let entry = |(name, version): Named| {
            let mut entry = cl_name_version { version, name: [0; CL_NAME_VERSION_MAX_NAME_SIZE] };
            entry.name[..name.len()].copy_from_slice(name.as_bytes());
            entry
        };
        self.put_all(&entries.into_iter().map(entry).collect::<Vec<_>>())
    }

    pub fn put_handles<T: Object>(self, objects: &[Arc<T>]) -> Result<Answered> {
        self.put_all(&objects.iter().map(|object| object.handle()).collect::<Vec<_>>())
    }

    pub fn put_all<T: Copy>(self, values: &[T]) -> Result<Answered> {
        let bytes = size_of_val(values);
        // SAFETY: `values` has this size, and so has the room that `put_with` passes.
        self.put_with(bytes, |room| unsafe {
            room.cast::<u8>().copy_from_nonoverlapping(values.as_ptr().cast(), bytes)
        })
    }

    /// `write` is called with room for `bytes` if the application wants the value.
    pub fn put_with(self, bytes: usize, write: impl FnOnce(*mut c_void)) -> Result<Answered> {
        let capacity = self.capacity;
        ensure!(
            self.has_room_for(bytes),
            CL_INVALID_VALUE,
            "`param_value_size` is {capacity}, and the answer takes {bytes}"
        );
        if !self.value.is_null() {
            write(self.value);
        }
        // SAFETY: `query` was given this pointer under the module's contract.
        unsafe { store(self.size_ret, bytes) };
        Ok(Answered(()))
    }
}
