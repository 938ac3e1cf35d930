//! Rare commands whose work is the host's, and may block or call the application.

use std::sync::Arc;

use opencl_sys::*;

use super::{Enqueued, Queue, Request};
use crate::platform::{Event, Result};
use crate::process;

impl Queue {
    /// Runs `task` between two empty commands, of which the second has the event. It gets a thread of its own, since
    /// on the ordering or the callback thread it could wait for what only that thread can do. The thread starts when
    /// the first command is submitted, so a backlog of such commands holds none.
    pub(in crate::platform) fn enqueue_on_host(
        self: &Arc<Self>,
        command: cl_command_type,
        request: &Request<'_>,
        task: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Enqueued {
        let (turn, done) = (self.mark(command, request.waits)?, Event::user(self.context.clone()));
        let (awaited, ended, failed) = (turn.clone(), done.clone(), done.clone());
        let run = move || match awaited.wait() {
            CL_COMPLETE => end(&ended, task().map(|()| CL_COMPLETE)),
            failure => end(&ended, Ok(failure)),
        };
        let start = move || {
            if let Err(why) = process::spawn_thread("amdocl-task", run) {
                end(&failed, Err(error!(CL_OUT_OF_HOST_MEMORY, "cannot start a thread for a command: {why}")));
            }
        };
        // Nothing may run before the call is sure to succeed.
        let event = self.mark(command, &[done])?;
        turn.when_changed_for(&self.device, Box::new(start));
        self.answer_held(event, request)
    }
}

/// An error is news to the application, and a status is not.
fn end(done: &Arc<Event>, outcome: Result<cl_int>) {
    let status = outcome.unwrap_or_else(|error| {
        done.owning_context().report(error.to_string());
        error.code()
    });
    done.set_user_status(status).expect("nobody else has the event");
}
