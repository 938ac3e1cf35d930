//! *Scripts*: commands that are submitted in rounds, because the host has to see the results of one round to know the
//! next. A kernel that enqueues child kernels is one.
//!
//! Such a command stays in its queue's backlog until its last round is over, which holds up all that must follow it
//! and blocks no hardware queue.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use opencl_sys::CL_COMMAND_COMMAND_BUFFER_KHR;

use super::{Attempt, Observer, Order, Points, Queue, State, Work};
use crate::device::{Observe, Point, Times, note_kernel_times};

use crate::platform::{Buffer, Error, Event, Result};

/// Is dropped only when none of its work is in flight.
pub trait Script: Send {
    /// Work to run in order, or none to end the command, which the first round must not. The previous round is
    /// finished, and the host sees what it wrote.
    ///
    /// Called on the ordering thread under the queue's lock, so it must not block or call the application.
    fn next_round(&mut self) -> Result<Vec<Work<'static>>>;

    /// Whether some of its work uses the bytes of `buffer`.
    fn names(&self, buffer: &Buffer) -> bool;
}

/// A script, and how far it has got.
pub struct Run {
    script: Box<dyn Script>,
    unsubmitted: VecDeque<Work<'static>>,
    /// This round's, behind the last of the round before.
    submitted: Vec<Point>,
    /// This round's launches, in a command buffer that is profiled.
    kernels: Vec<(String, Arc<Times>)>,
    /// Why the rest of this round was not submitted.
    failure: Option<Error>,
}

impl Run {
    pub fn new(script: Box<dyn Script>) -> Run {
        Run { script, unsubmitted: VecDeque::new(), submitted: Vec::new(), kernels: Vec::new(), failure: None }
    }

    pub fn names(&self, buffer: &Buffer) -> bool {
        self.script.names(buffer)
    }

    pub fn has_begun(&self) -> bool {
        !self.submitted.is_empty()
    }
}

impl Queue {
    /// Takes a script as far as it can go now. It counts as submitted once it is over. `after` is for its first work.
    pub(super) fn advance(
        &self,
        state: &mut State,
        run: &mut Run,
        order: Order,
        mut after: Points,
        event: &Arc<Event>,
        is_observed: bool,
    ) -> Result<Attempt> {
        let times_each = event.command == CL_COMMAND_COMMAND_BUFFER_KHR && event.is_profiled();
        let mut previous = run.submitted.last().cloned();
        loop {
            while let Some(work) = run.unsubmitted.front() {
                let order = Order { follows_all: order.follows_all && previous.is_none(), is_barrier: false };
                let times = previous.is_none().then(|| event.start_profile()).flatten().or_else(|| work.times());
                let times = times.or_else(|| times_each.then(Arc::default));
                let kernel = work.kernel_name().filter(|_| times_each).map(String::from).zip(times.clone());
                let observe = Observe { host_visible: run.unsubmitted.len() == 1, times, ..Observe::default() };
                previous.iter().for_each(|point| after.add(point.clone()));
                match self.submit(state, work, order, &mut after, Observer { event: None, observe, is_observed }) {
                    Ok(Attempt::Submitted(point)) => {
                        run.submitted.push(previous.insert(point).clone());
                        run.kernels.extend(kernel);
                    }
                    Ok(awaits) => return Ok(awaits),
                    Err(error) => {
                        run.failure = Some(error);
                        run.unsubmitted.clear();
                    }
                }
                run.unsubmitted.pop_front();
                after = Points::default();
            }
            if let Some(last) = previous.as_ref().filter(|last| !last.is_reached()) {
                return Ok(Attempt::Awaits(last.clone()));
            }
            for (name, times) in run.kernels.drain(..) {
                note_kernel_times(&name, [&times.start, &times.end].map(|time| time.load(Acquire)));
            }
            run.failure.take().map_or(Ok(()), Err)?;
            let faulted = run.submitted.iter().find(|point| point.timeline.fault(point.value).is_some());
            if faulted.is_none() {
                run.unsubmitted = run.script.next_round()?.into();
            }
            if run.unsubmitted.is_empty() {
                let end = faulted.cloned().or(previous).expect("the first round has work");
                event.set_script_ended(end.clone());
                return Ok(Attempt::Submitted(end));
            }
            run.submitted.drain(..run.submitted.len().saturating_sub(1));
        }
    }
}
