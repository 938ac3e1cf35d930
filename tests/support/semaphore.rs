//! Semaphores, whose functions and constants `cl-sys` lacks.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is one OpenCL call with the header's signature")]

use std::ffi::c_void;

use super::cl::*;
use super::{Context, Event, NULL, Queue, Result, create, only, query};
use crate::call;

pub struct Semaphore(*mut c_void);

impl Semaphore {
    pub const BINARY: [u64; 2] = [0x203d, 1];

    /// `properties` come without the final 0.
    pub fn try_new(context: &Context, properties: &[u64]) -> Result<Semaphore> {
        let list = [properties, &[0]].concat();
        create(|code| call!(clCreateSemaphoreWithPropertiesKHR(context.raw(), list.as_ptr(), code) -> *mut c_void))
            .map(Semaphore)
    }

    pub fn new(context: &Context) -> Semaphore {
        Semaphore::try_new(context, &Semaphore::BINARY).unwrap()
    }

    pub fn try_signal(&self, queue: &Queue, after: &[&Event]) -> Result<Event> {
        queue.try_enqueue(after, |count, waits, event| {
            call!(clEnqueueSignalSemaphoresKHR(queue.raw(), 1u32, &self.0, NULL, count, waits, event))
        })
    }

    pub fn try_wait(&self, queue: &Queue, after: &[&Event]) -> Result<Event> {
        queue.try_enqueue(after, |count, waits, event| {
            call!(clEnqueueWaitSemaphoresKHR(queue.raw(), 1u32, &self.0, NULL, count, waits, event))
        })
    }

    pub fn payload(&self) -> u64 {
        only(
            query(|size, value, size_ret| call!(clGetSemaphoreInfoKHR(self.0, 0x203cu32, size, value, size_ret)))
                .unwrap(),
        )
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        assert!(call!(clReleaseSemaphoreKHR(self.0)) == CL_SUCCESS || std::thread::panicking());
    }
}
