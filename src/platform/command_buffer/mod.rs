//! Command buffers: commands that are checked and prepared once, and enqueued as one.
//!
//! They run in the order of their recording, which satisfies every barrier and sync point. An enqueued command buffer
//! holds the commands as they were then, so it may be updated, enqueued again or released at any time.

mod mutable;
mod parts;

use std::sync::Arc;

use opencl_sys::*;

pub use mutable::{Draft, MutableDispatch};

use self::parts::{Parts, Recorded};
use super::object::Kind;
use super::{Context, Enqueued, Header, Object, Queue, Request, Result, Work};
use crate::sync::Mutex;

#[repr(C)]
pub struct CommandBuffer {
    header: Header,
    /// As the application gave them.
    pub properties: Vec<cl_command_buffer_properties_khr>,
    is_mutable: bool,
    /// What the application asserts of all its launches.
    pub asserts: cl_mutable_dispatch_asserts_khr,
    state: Mutex<State>,
    pub queue: Arc<Queue>,
}

#[derive(Default)]
struct State {
    /// `None` for a launch that still lacks arguments.
    commands: Vec<Option<Arc<Recorded>>>,
    /// The launches that the application has a handle for.
    dispatches: Vec<Arc<MutableDispatch>>,
    is_finalized: bool,
    /// Made from `commands` by the first enqueue after they changed.
    parts: Option<Parts>,
}

// SAFETY: `repr(C)` with the header first, and only `CommandBuffer::new` makes one.
unsafe impl Object for CommandBuffer {
    const KIND: Kind = Kind::CommandBuffer;

    fn context(&self) -> Option<&Context> {
        Some(&self.queue.context)
    }

    /// A replay may be all that is left of the memory objects.
    fn abandoned(self: &Arc<Self>) {
        self.queue.context.retire_unprompted();
    }
}

impl CommandBuffer {
    pub fn new(
        queue: Arc<Queue>,
        is_mutable: bool,
        asserts: cl_mutable_dispatch_asserts_khr,
        properties: Vec<cl_command_buffer_properties_khr>,
    ) -> Arc<Self> {
        let (header, state) = (Header::new::<CommandBuffer>(), Mutex::default());
        Arc::new(CommandBuffer { header, properties, is_mutable, asserts, state, queue })
    }

    pub fn state(&self) -> cl_command_buffer_state_khr {
        let state = self.state.lock();
        if !state.is_finalized {
            CL_COMMAND_BUFFER_STATE_RECORDING_KHR
        } else if state.commands.iter().any(Option::is_none) {
            CL_COMMAND_BUFFER_STATE_FINALIZED_KHR
        } else {
            CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR
        }
    }

    /// Whether a command that waits for these can be recorded.
    pub fn check_accepts(&self, waits: &[cl_sync_point_khr]) -> Result<()> {
        let state = self.state.lock();
        state.check_is_recording()?;
        match waits.iter().find(|&&point| !(1..=state.commands.len()).contains(&(point as usize))) {
            Some(point) => Err(error!(
                CL_INVALID_SYNC_POINT_WAIT_LIST_KHR,
                "{point} in `sync_point_wait_list` is no sync point of `command_buffer`"
            )),
            None => Ok(()),
        }
    }

    /// `work` was checked for this buffer's queue.
    pub fn record(&self, work: &Work<'_>) -> Result<cl_sync_point_khr> {
        let recorded = Recorded::new(&self.queue, work)?;
        // A clone, so that a refusal drops no memory object under the lock.
        self.state.lock().push(Some(recorded.clone()))
    }

    pub fn finalize(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.check_is_recording()?;
        state.is_finalized = true;
        Ok(())
    }

    pub fn enqueue(&self, queue: &Arc<Queue>, request: &Request<'_>) -> Enqueued {
        queue.context.check_owns("command_buffer", self)?;
        ensure!(
            queue.device.is(&self.queue.device),
            CL_INVALID_DEVICE,
            "`queues[0]` has another device than `command_buffer` was recorded for"
        );
        let parts = self.state.lock().parts()?;
        let event = parts.enqueue(queue, request)?;
        if queue.reference_count() == 0 {
            queue.retire_unprompted();
        }
        Ok(event)
    }
}

impl State {
    fn check_is_recording(&self) -> Result<()> {
        ensure!(!self.is_finalized, CL_INVALID_OPERATION, "`command_buffer` is finalized already");
        Ok(())
    }

    fn check_is_finalized(&self) -> Result<()> {
        ensure!(self.is_finalized, CL_INVALID_OPERATION, "`command_buffer` is not finalized yet");
        Ok(())
    }

    /// A command's sync point is its position, counted from 1.
    fn push(&mut self, command: Option<Arc<Recorded>>) -> Result<cl_sync_point_khr> {
        self.check_is_recording()?;
        let point = cl_sync_point_khr::try_from(self.commands.len() + 1)
            .map_err(|_| error!(CL_OUT_OF_RESOURCES, "`command_buffer` has no sync point left"))?;
        self.commands.push(command);
        Ok(point)
    }

    fn parts(&mut self) -> Result<Parts> {
        self.check_is_finalized()?;
        if let Some(parts) = &self.parts {
            return Ok(parts.clone());
        }
        let commands: Option<Vec<_>> = self.commands.iter().cloned().collect();
        let commands = commands
            .ok_or_else(|| error!(CL_INVALID_OPERATION, "a launch in `command_buffer` still lacks arguments"))?;
        Ok(self.parts.insert(Parts::new(&commands)).clone())
    }
}
