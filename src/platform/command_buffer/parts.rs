//! Turns a command buffer's recorded commands into work that a queue can submit.
//!
//! Neighbouring commands merge into one *replay*, and most command buffers are just that. A launch that needs the host,
//! to print or to launch children, stays a part of its own, and a script then takes the parts in turn.

use std::collections::HashSet;
use std::sync::Arc;

use opencl_sys::CL_COMMAND_COMMAND_BUFFER_KHR;

use crate::device::{Prepared, Replay};
use crate::platform::kernel::Family;
use crate::platform::queue::{Action, Script};
use crate::platform::{Buffer, Enqueued, Queue, Request, Result, Work};

pub struct Recorded {
    /// Keeps alive what the prepared command names.
    work: Work<'static>,
    /// `None` if the device has nothing to do, or the host has.
    prepared: Option<Prepared>,
    needs_host: bool,
}

impl Recorded {
    pub fn new(queue: &Queue, work: &Work<'_>) -> Result<Arc<Recorded>> {
        let needs_host = work.prints() || work.enqueues();
        let command = work.to_command().filter(|_| !needs_host);
        let plan = command.map(|command| queue.device.backend.prepare(&command)).transpose()?;
        let grid = if let Action::Launch { grid, .. } = work.action { Some(grid) } else { None };
        let prepared = plan.map(|plan| Prepared {
            plan,
            kernel: work.kernel_name().map(Arc::from),
            program_id: work.program_id(),
            grid,
        });
        Ok(Arc::new(Recorded { work: work.to_owned(), prepared, needs_host }))
    }
}

/// The pieces of work that a command buffer is submitted as. Even a buffer without commands has one.
#[derive(Clone)]
pub struct Parts(Arc<[Work<'static>]>);

impl Parts {
    pub fn new(commands: &[Arc<Recorded>]) -> Parts {
        let part = |run: &[Arc<Recorded>]| match run {
            [only] if only.needs_host => Work { command: CL_COMMAND_COMMAND_BUFFER_KHR, ..only.work.to_owned() },
            _ => merge(run),
        };
        if commands.is_empty() {
            return Parts([merge(&[])].into());
        }
        Parts(commands.chunk_by(|a, b| !a.needs_host && !b.needs_host).map(part).collect())
    }

    pub fn enqueue(self, queue: &Arc<Queue>, request: &Request<'_>) -> Enqueued {
        if let [replay @ Work { action: Action::Replay { .. }, .. }] = &*self.0 {
            return queue.enqueue(replay, request);
        }
        let script = InTurn { queue: queue.clone(), parts: self, next: 0, nested: None };
        queue.enqueue_script(CL_COMMAND_COMMAND_BUFFER_KHR, Box::new(script), request)
    }
}

/// All the bytes that the commands need are brought to the device ahead of the first.
fn merge(run: &[Arc<Recorded>]) -> Work<'static> {
    let mut seen = HashSet::new();
    let uses = run.iter().flat_map(|recorded| recorded.work.uses.iter());
    let uses =
        uses.filter(|used| seen.insert((Arc::as_ptr(&used.buffer), &used.range, used.domain.0, used.access as u8)));
    let replay = Arc::new(Replay::new(run.iter().filter_map(|recorded| recorded.prepared.clone()).collect()));
    let action = Action::Replay { replay, recorded: Arc::new(run.to_vec()) };
    Work { command: CL_COMMAND_COMMAND_BUFFER_KHR, action, uses: uses.cloned().collect() }
}

struct InTurn {
    queue: Arc<Queue>,
    parts: Parts,
    next: usize,
    /// The family of the part before `next`.
    nested: Option<Family>,
}

impl Script for InTurn {
    fn names(&self, buffer: &Buffer) -> bool {
        self.parts.0.iter().flat_map(|part| part.uses.iter()).any(|used| used.is_of(buffer))
    }

    fn next_round(&mut self) -> Result<Vec<Work<'static>>> {
        let mut round = self.nested.as_mut().map_or(Ok(Vec::new()), |nested| nested.next_round())?;
        if !round.is_empty() {
            return Ok(round);
        }
        self.nested = None;
        while let Some(part) = self.parts.0.get(self.next).filter(|_| self.nested.is_none()) {
            self.next += 1;
            match Family::of(&self.queue, part) {
                Some(family) => round.extend(self.nested.insert(family).next_round()?),
                None => round.push(part.to_owned()),
            }
        }
        Ok(round)
    }
}
