//! Buffers of values, and the commands on them.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is one OpenCL call with the header's signature")]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::{null, null_mut};

use super::cl::*;
use super::handles::Memory;
use super::{Event, Queue, Result, check, create};

/// Data that can cross to a device and back.
///
/// # Safety
/// Every bit pattern is a valid value.
pub unsafe trait Plain: Copy {
    fn zeroed() -> Self {
        unsafe { std::mem::zeroed() }
    }
}

macro_rules! plain {
    ($($type:ty)*) => { $(unsafe impl Plain for $type {})* };
}
plain!(u8 i8 u16 i16 u32 i32 u64 i64 usize isize f32 f64 *mut c_void);
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

/// A memory object that holds `len` values.
#[derive(Clone, Debug)]
pub struct Buffer<T> {
    pub memory: Memory,
    pub len: usize,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// # Safety
    /// `handle` is a buffer of `len` values, and the caller gives up a reference to it.
    pub unsafe fn from_raw(handle: cl_mem, len: usize) -> Buffer<T> {
        Buffer { memory: Memory(handle), len, element: PhantomData }
    }

    pub fn raw(&self) -> cl_mem {
        self.memory.0
    }

    pub fn try_part(&self, elements: Range<usize>, flags: cl_mem_flags) -> Result<Buffer<T>> {
        let region = [elements.start * size_of::<T>(), elements.len() * size_of::<T>()];
        let handle = create(|code| unsafe {
            clCreateSubBuffer(self.raw(), flags, CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast(), code)
        })?;
        Ok(Buffer { memory: Memory(handle), len: elements.len(), element: PhantomData })
    }
}

impl Queue {
    pub fn try_read<T: Plain>(&self, buffer: &Buffer<T>, after: &[&Event]) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); buffer.len];
        let (bytes, pointer) = (size_of_val(&*values), values.as_mut_ptr().cast());
        self.try_enqueue(after, |count, waits, event| unsafe {
            clEnqueueReadBuffer(self.0, buffer.raw(), CL_TRUE, 0, bytes, pointer, count, waits, event)
        })?;
        Ok(values)
    }

    #[track_caller]
    pub fn read<T: Plain>(&self, buffer: &Buffer<T>) -> Vec<T> {
        self.try_read(buffer, &[]).unwrap()
    }

    /// Blocks. `first` counts elements.
    #[track_caller]
    pub fn write<T: Plain>(&self, buffer: &Buffer<T>, first: usize, values: &[T]) {
        let (offset, bytes, pointer) = (first * size_of::<T>(), size_of_val(values), values.as_ptr().cast());
        check(unsafe {
            clEnqueueWriteBuffer(self.0, buffer.raw(), CL_TRUE, offset, bytes, pointer, 0, null(), null_mut())
        })
        .unwrap();
    }

    #[track_caller]
    pub fn fill<T: Plain>(&self, buffer: &Buffer<T>, value: T, after: &[&Event]) -> Event {
        let (pattern, size) = ((&raw const value).cast(), size_of::<T>());
        self.try_enqueue(after, |count, waits, event| unsafe {
            clEnqueueFillBuffer(self.0, buffer.raw(), pattern, size, 0, size * buffer.len, count, waits, event)
        })
        .unwrap()
    }

    /// Copies all of `from` to the start of `to`.
    #[track_caller]
    pub fn copy<T: Plain>(&self, from: &Buffer<T>, to: &Buffer<T>, after: &[&Event]) -> Event {
        self.try_enqueue(after, |count, waits, event| unsafe {
            clEnqueueCopyBuffer(self.0, from.raw(), to.raw(), 0, 0, size_of::<T>() * from.len, count, waits, event)
        })
        .unwrap()
    }

    /// Maps the whole buffer, lets `visit` at it, and enqueues the unmapping.
    pub fn mapped<T: Plain, R>(&self, buffer: &Buffer<T>, flags: cl_map_flags, visit: impl FnOnce(&mut [T]) -> R) -> R {
        let bytes = size_of::<T>() * buffer.len;
        let pointer = create(|code| unsafe {
            clEnqueueMapBuffer(self.0, buffer.raw(), CL_TRUE, flags, 0, bytes, 0, null(), null_mut(), code)
        })
        .unwrap();
        let result = visit(unsafe { std::slice::from_raw_parts_mut(pointer.cast(), buffer.len) });
        check(unsafe { clEnqueueUnmapMemObject(self.0, buffer.raw(), pointer, 0, null(), null_mut()) }).unwrap();
        result
    }
}
