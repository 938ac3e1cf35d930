//! Rare commands whose work is the host's, and may block or call the application.

use std::sync::Arc;

use opencl_sys::*;

use super::{Queue, Request, Work};
use crate::platform::{Event, Result};
use crate::process;

impl Queue {
    /// Runs `task` between two empty commands, of which the second has the event. It gets a thread of its own, since
    /// on the ordering or the callback thread it could wait for what only that thread can do.
    pub(in crate::platform) fn enqueue_on_host(
        self: &Arc<Self>,
        command: cl_command_type,
        request: &Request<'_>,
        task: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<Option<Arc<Event>>> {
        let nothing = Work::nothing(command);
        let turn = self.enqueue(&nothing, &Request { blocking: false, wants_event: true, ..*request })?;
        let (turn, done) = (turn.expect("an event was asked for"), Event::user(self.context.clone()));
        let waits = [done.clone()];
        let run = move || {
            let mut status = turn.wait();
            if status == CL_COMPLETE
                && let Err(error) = task()
            {
                done.owning_context().report(error.to_string());
                status = error.code();
            }
            done.set_user_status(status).expect("nobody else has the event");
        };
        process::spawn_thread("amdocl-task", run)
            .map_err(|why| error!(CL_OUT_OF_HOST_MEMORY, "cannot start a thread for the command: {why}"))?;
        self.enqueue(&nothing, &Request { waits: &waits, ..*request })
    }
}
