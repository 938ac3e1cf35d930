//! Launches, ordering and events.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is one OpenCL call with the header's signature")]

use std::ptr::{null, null_mut};

use super::cl::*;
use super::{Event, Kernel, Queue, Result, check, only, query};

impl Queue {
    /// Makes an enqueue call. `call` gets its last three arguments.
    pub fn try_enqueue(
        &self,
        after: &[&Event],
        call: impl FnOnce(cl_uint, *const cl_event, *mut cl_event) -> cl_int,
    ) -> Result<Event> {
        let (waits, mut event) = (after.iter().map(|event| event.0).collect::<Vec<_>>(), null_mut());
        check(call(waits.len() as cl_uint, if waits.is_empty() { null() } else { waits.as_ptr() }, &mut event))?;
        Ok(Event(event))
    }

    pub fn try_launch(
        &self,
        kernel: &Kernel,
        offset: Option<&[usize]>,
        global: &[usize],
        local: Option<&[usize]>,
        after: &[&Event],
    ) -> Result<Event> {
        assert!([offset, local].iter().flatten().all(|sizes| sizes.len() == global.len()));
        let [offset, local] = [offset, local].map(|sizes| sizes.map_or(null(), <[usize]>::as_ptr));
        let (dimensions, global) = (global.len() as cl_uint, global.as_ptr());
        self.try_enqueue(after, |count, waits, event| unsafe {
            clEnqueueNDRangeKernel(self.0, kernel.0, dimensions, offset, global, local, count, waits, event)
        })
    }

    #[track_caller]
    pub fn launch(&self, kernel: &Kernel, global: &[usize], after: &[&Event]) -> Event {
        self.try_launch(kernel, None, global, None, after).unwrap()
    }

    pub fn marker(&self, after: &[&Event]) -> Event {
        self.try_enqueue(after, |count, waits, event| unsafe {
            clEnqueueMarkerWithWaitList(self.0, count, waits, event)
        })
        .unwrap()
    }

    pub fn barrier(&self, after: &[&Event]) -> Event {
        self.try_enqueue(after, |count, waits, event| unsafe {
            clEnqueueBarrierWithWaitList(self.0, count, waits, event)
        })
        .unwrap()
    }

    pub fn try_finish(&self) -> Result<()> {
        check(unsafe { clFinish(self.0) })
    }

    #[track_caller]
    pub fn finish(&self) {
        self.try_finish().unwrap();
    }
}

impl Event {
    pub fn try_wait(&self) -> Result<()> {
        check(unsafe { clWaitForEvents(1, &self.0) })
    }

    #[track_caller]
    pub fn wait(&self) {
        self.try_wait().unwrap();
    }

    pub fn status(&self) -> cl_int {
        self.info(CL_EVENT_COMMAND_EXECUTION_STATUS)
    }

    pub fn try_set_status(&self, status: cl_int) -> Result<()> {
        check(unsafe { clSetUserEventStatus(self.0, status) })
    }

    pub fn try_time(&self, name: cl_profiling_info) -> Result<u64> {
        query(|size, value, size_ret| unsafe { clGetEventProfilingInfo(self.0, name, size, value, size_ret) }).map(only)
    }
}
