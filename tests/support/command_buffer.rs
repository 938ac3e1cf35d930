//! Command buffers, whose functions and constants `cl-sys` lacks.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is one OpenCL call with the header's signature")]

use std::ffi::c_void;
use std::ptr::null;

use super::cl::*;
use super::{Argument, Buffer, Event, Kernel, NULL, Plain, Queue, Result, check, create, only, query};
use crate::call;

/// A command buffer's properties that let it be updated.
pub const MUTABLE: &[u64] = &[0x1293, 2, 0];

fn pointer<T>(list: &[T]) -> *const T {
    if list.is_empty() { null() } else { list.as_ptr() }
}

pub struct CommandBuffer(pub *mut c_void);

/// What an update changes in one launch. An empty list changes nothing.
#[derive(Clone, Copy, Default)]
pub struct Change<'a> {
    pub command: *mut c_void,
    pub arguments: &'a [(u32, &'a dyn Argument)],
    /// Arguments that are SVM.
    pub pointers: &'a [(u32, *mut c_void)],
    pub offset: &'a [usize],
    pub global: &'a [usize],
    pub local: &'a [usize],
}

#[repr(C)]
struct ArgumentConfig(u32, usize, *const c_void);

#[repr(C)]
struct Config {
    command: *mut c_void,
    /// Of arguments, SVM arguments, execution infos and dimensions.
    counts: [u32; 4],
    lists: [*const ArgumentConfig; 3],
    sizes: [*const usize; 3],
}

impl CommandBuffer {
    pub fn try_new(queue: &Queue, properties: &[u64]) -> Result<CommandBuffer> {
        create(|code| call!(clCreateCommandBufferKHR(1u32, &queue.raw(), pointer(properties), code) -> *mut c_void))
            .map(CommandBuffer)
    }

    /// Records with `record`, and finalizes.
    pub fn of(queue: &Queue, record: impl FnOnce(&CommandBuffer)) -> CommandBuffer {
        let buffer = CommandBuffer::try_new(queue, MUTABLE).unwrap();
        record(&buffer);
        buffer.try_finalize().unwrap();
        buffer
    }

    /// Returns the handle for updates.
    pub fn try_launch(
        &self,
        kernel: &Kernel,
        global: usize,
        local: &[usize],
        properties: &[u64],
    ) -> Result<*mut c_void> {
        let (mut handle, properties, kernel, local) = (NULL, pointer(properties), kernel.raw(), pointer(local));
        check(call!(clCommandNDRangeKernelKHR(
            self.0,
            NULL,
            properties,
            kernel,
            1u32,
            NULL,
            &global,
            local,
            0u32,
            NULL,
            NULL,
            &mut handle
        )))?;
        Ok(handle)
    }

    #[track_caller]
    pub fn launch(&self, kernel: &Kernel, global: usize) -> *mut c_void {
        self.try_launch(kernel, global, &[], &[]).unwrap()
    }

    /// Returns the sync point.
    pub fn try_fill<T: Plain>(&self, to: &Buffer<T>, value: T, after: &[u32]) -> Result<u32> {
        let (mut point, size, count, after) = (0u32, size_of::<T>(), after.len() as u32, pointer(after));
        check(call!(clCommandFillBufferKHR(
            self.0,
            NULL,
            NULL,
            to.raw(),
            &value,
            size,
            0usize,
            size * to.len,
            count,
            after,
            &mut point,
            NULL
        )))?;
        Ok(point)
    }

    /// Copies all of `from` to the start of `to`.
    pub fn try_copy<T>(&self, from: &Buffer<T>, to: &Buffer<T>) -> Result<()> {
        let (bytes, from, to) = (size_of::<T>() * from.len, from.raw(), to.raw());
        check(call!(clCommandCopyBufferKHR(
            self.0, NULL, NULL, from, to, 0usize, 0usize, bytes, 0u32, NULL, NULL, NULL
        )))
    }

    pub fn try_finalize(&self) -> Result<()> {
        check(call!(clFinalizeCommandBufferKHR(self.0)))
    }

    pub fn try_enqueue(&self, queue: &Queue, after: &[&Event]) -> Result<Event> {
        queue.try_enqueue(after, |count, waits, event| {
            call!(clEnqueueCommandBufferKHR(1u32, &queue.raw(), self.0, count, waits, event))
        })
    }

    #[track_caller]
    pub fn enqueue(&self, queue: &Queue) -> Event {
        self.try_enqueue(queue, &[]).unwrap()
    }

    pub fn try_update(&self, changes: &[Change<'_>]) -> Result<()> {
        let describe = |&(index, argument): &(u32, &dyn Argument)| {
            let (size, value) = argument.size_and_value();
            ArgumentConfig(index, size, value)
        };
        let lists = |change: &Change<'_>| -> [Vec<_>; 2] {
            let pointers = change.pointers.iter().map(|&(index, pointer)| ArgumentConfig(index, 0, pointer));
            [change.arguments.iter().map(describe).collect(), pointers.collect()]
        };
        let arguments: Vec<_> = changes.iter().map(lists).collect();
        let config = |(change, [arguments, pointers]): (&Change<'_>, &[Vec<_>; 2])| Config {
            command: change.command,
            counts: [arguments.len() as u32, pointers.len() as u32, 0, 0],
            lists: [pointer(arguments), pointer(pointers), null()],
            sizes: [change.offset, change.global, change.local].map(pointer),
        };
        let configs: Vec<_> = changes.iter().zip(&arguments).map(config).collect();
        let (types, configs) = (vec![0u32; changes.len()], Vec::from_iter(&configs));
        check(call!(clUpdateMutableCommandsKHR(self.0, types.len() as u32, pointer(&types), pointer(&configs))))
    }

    /// 0 while recording, 1 when executable, and 2 when finalized but lacking arguments.
    pub fn state(&self) -> u32 {
        only(
            query(|size, value, size_ret| call!(clGetCommandBufferInfoKHR(self.0, 0x1297u32, size, value, size_ret)))
                .unwrap(),
        )
    }
}

impl Drop for CommandBuffer {
    fn drop(&mut self) {
        assert!(call!(clReleaseCommandBufferKHR(self.0)) == CL_SUCCESS || std::thread::panicking());
    }
}
