//! What all enqueue calls share, and the commands that do nothing but order others.

use std::ptr::{null, null_mut};

use smallvec::SmallVec;

use super::call::{as_call, require_memory};
use super::prelude::*;
use crate::platform::{Enqueued, Error, Request, Work};

/// The arguments that an enqueue call has whatever its command.
pub struct Common {
    queue: cl_command_queue,
    blocking: cl_bool,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
}

impl Common {
    pub fn new(queue: cl_command_queue, wait_count: cl_uint, waits: *const cl_event, event: *mut cl_event) -> Common {
        Common { queue, blocking: CL_FALSE, wait_count, waits, event }
    }

    pub fn blocking(self, blocking: cl_bool) -> Common {
        Common { blocking, ..self }
    }

    /// The frame of an enqueue call, as [`status`] is of other calls.
    #[inline(always)]
    pub unsafe fn enqueue<F>(self, body: F) -> cl_int
    where
        F: FnOnce(&Arc<Queue>, &Request<'_>) -> Enqueued,
    {
        as_call::<F, _>(self.queue, || self.run(body)).err().unwrap_or(CL_SUCCESS)
    }

    /// For a call that has another frame.
    #[inline(always)]
    pub unsafe fn run(self, body: impl FnOnce(&Arc<Queue>, &Request<'_>) -> Enqueued) -> Result<()> {
        let queue = Queue::from_handle(self.queue)?;
        let mut waits = SmallVec::new();
        self.read_waits(&queue, &mut waits)?;
        let request =
            Request { waits: &waits, blocking: self.blocking != CL_FALSE, wants_event: !self.event.is_null() };
        if !request.blocking {
            require_memory()?;
        }
        if let Some(event) = body(&queue, &request)? {
            store(self.event, event.into_handle());
        }
        Ok(())
    }

    unsafe fn read_waits(&self, queue: &Queue, waits: &mut SmallVec<[Arc<Event>; 8]>) -> Result<()> {
        let refuse = |error: Error| error.with_code(CL_INVALID_EVENT_WAIT_LIST);
        for (index, &handle) in list("event_wait_list", self.waits, self.wait_count).map_err(refuse)?.iter().enumerate()
        {
            let name = Entry("event_wait_list", index);
            let event = Event::from_argument(name, handle).map_err(refuse)?;
            queue.context.check_owns(name, &**event)?;
            waits.push(event.clone());
        }
        Ok(())
    }
}

pub unsafe extern "C" fn clEnqueueMarkerWithWaitList(
    queue: cl_command_queue,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event)
        .enqueue(|queue, request| queue.enqueue(&Work::nothing(CL_COMMAND_MARKER), request))
}

pub unsafe extern "C" fn clEnqueueBarrierWithWaitList(
    queue: cl_command_queue,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Common::new(queue, wait_count, waits, event)
        .enqueue(|queue, request| queue.enqueue(&Work::nothing(CL_COMMAND_BARRIER), request))
}

pub unsafe extern "C" fn clEnqueueMarker(queue: cl_command_queue, event: *mut cl_event) -> cl_int {
    Common::new(queue, 0, null(), event).enqueue(|queue, request| {
        ensure!(request.wants_event, CL_INVALID_VALUE, "`event` is NULL");
        queue.enqueue(&Work::nothing(CL_COMMAND_MARKER), request)
    })
}

pub unsafe extern "C" fn clEnqueueBarrier(queue: cl_command_queue) -> cl_int {
    Common::new(queue, 0, null(), null_mut())
        .enqueue(|queue, request| queue.enqueue(&Work::nothing(CL_COMMAND_BARRIER), request))
}

pub unsafe extern "C" fn clEnqueueWaitForEvents(
    queue: cl_command_queue,
    count: cl_uint,
    events: *const cl_event,
) -> cl_int {
    Common::new(queue, 0, null(), null_mut()).enqueue(|queue, request| {
        let waits = some_objects("event_list", events, count)?;
        queue.context.check_owns_all("event_list", &waits)?;
        queue.enqueue(&Work::nothing(CL_COMMAND_BARRIER), &Request { waits: &waits, ..*request })
    })
}
