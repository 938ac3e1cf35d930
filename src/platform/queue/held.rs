//! Commands that cannot be submitted yet.
//!
//! A held command waits for one thing at a time: its turn in the queue, one event, or one point. When that changes,
//! the ordering thread examines the command again. Releasing a command only posts tasks for the ones that wait for it,
//! so a chain of any length takes no stack.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use opencl_sys::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

use super::script::Run;
use super::{Attempt, Observer, Order, Points, Queue, Request, State, Work};
use crate::device::Observe;
use crate::platform::{Buffer, Event, Result, worker};

/// A held command's place in its queue.
type Ticket = u64;

/// A script may hold megabytes while it runs, and an out-of-order queue could otherwise start any number.
const MAX_RUNNING_SCRIPTS: usize = 8;

#[derive(Default)]
pub struct Backlog {
    commands: BTreeMap<Ticket, Box<Held>>,
    barriers: BTreeSet<Ticket>,
    running_scripts: BTreeSet<Ticket>,
    /// Those that wait only for a running one to end.
    ready_scripts: BTreeSet<Ticket>,
    next: Ticket,
}

pub enum Payload {
    Work(Work<'static>),
    Script(Run),
}

struct Held {
    payload: Payload,
    order: Order,
    waits: Vec<Arc<Event>>,
    /// How many of `waits` are known not to hold the command up.
    cleared: usize,
    event: Arc<Event>,
    is_observed: bool,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    /// Whether it is a new command's turn at once.
    pub fn admits(&self, order: Order) -> bool {
        self.is_empty() || self.is_turn_of(self.next, order)
    }

    pub fn events_of_users(&self, buffer: &Buffer) -> Vec<Arc<Event>> {
        let is_user = |payload: &Payload| match payload {
            Payload::Work(work) => work.uses.iter().any(|used| used.is_of(buffer)),
            Payload::Script(run) => run.names(buffer),
        };
        self.commands.values().filter(|held| is_user(&held.payload)).map(|held| held.event.clone()).collect()
    }

    fn is_turn_of(&self, ticket: Ticket, order: Order) -> bool {
        let blocker = if order.follows_all { self.commands.keys().next() } else { self.barriers.first() };
        blocker.is_none_or(|&blocker| blocker >= ticket)
    }

    /// False if the script has to wait for another to end.
    fn try_start_script(&mut self, ticket: Ticket) -> bool {
        let may_run = self.running_scripts.len() < MAX_RUNNING_SCRIPTS || self.running_scripts.contains(&ticket);
        if may_run {
            self.ready_scripts.remove(&ticket);
            self.running_scripts.insert(ticket);
        } else {
            self.ready_scripts.insert(ticket);
        }
        may_run
    }

    /// Adds the commands whose turn may have come now that `ticket` is gone, the earliest last.
    fn add_successors(&mut self, ticket: Ticket, agenda: &mut Vec<Ticket>) {
        self.running_scripts.remove(&ticket);
        self.ready_scripts.remove(&ticket);
        if self.running_scripts.len() < MAX_RUNNING_SCRIPTS {
            agenda.extend(self.ready_scripts.first());
        }
        if self.barriers.remove(&ticket) {
            let end = self.barriers.range(ticket..).next().copied().unwrap_or(Ticket::MAX);
            agenda.extend(self.commands.range(ticket..=end).rev().map(|(&later, _)| later));
        } else if let Some((&first, held)) = self.commands.first_key_value()
            && first > ticket
            && held.order.follows_all
        {
            agenda.push(first);
        }
    }
}

impl Queue {
    pub(super) fn hold(
        self: &Arc<Self>,
        state: &mut State,
        payload: Payload,
        order: Order,
        request: &Request<'_>,
        event: &Arc<Event>,
    ) {
        self.list_as_busy(state);
        let backlog = &mut state.backlog;
        let ticket = backlog.next;
        backlog.next += 1;
        let held = Held {
            payload,
            order,
            waits: request.waits.to_vec(),
            cleared: 0,
            event: event.clone(),
            is_observed: request.wants_event || request.blocking,
        };
        backlog.commands.insert(ticket, Box::new(held));
        if order.is_barrier {
            backlog.barriers.insert(ticket);
        }
        if backlog.is_turn_of(ticket, order) {
            let examine = Box::new(self.examination(ticket));
            match self.gather(request.waits, &mut Points::default()) {
                Ok(Some(blocker)) => request.waits[blocker].when_changed_for(&self.device, examine),
                _ => worker::defer(examine),
            }
        }
    }

    fn examination(self: &Arc<Self>, ticket: Ticket) -> impl FnOnce() + Send + use<> {
        let queue = self.clone();
        move || queue.examine(ticket)
    }

    /// Submits or terminates a command if it can, and then those that waited for their turn behind it.
    fn examine(self: &Arc<Self>, ticket: Ticket) {
        let mut agenda = vec![ticket];
        while let Some(ticket) = agenda.pop() {
            let mut state = self.state.lock();
            let Some(mut held) = state.backlog.commands.remove(&ticket) else { continue };
            let outcome = self.try_release(&mut state, ticket, &mut held);
            if let Ok(false) = outcome {
                state.backlog.commands.insert(ticket, held);
                continue;
            }
            state.backlog.add_successors(ticket, &mut agenda);
            self.watch(&mut state);
            if let Err(error) = outcome {
                let code = error.code();
                if code != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST {
                    self.context.report(error.to_string());
                    if !held.is_observed {
                        state.unreported.get_or_insert(error);
                    }
                }
                held.event.set_failed(code);
            }
            // Dropping the command may drop other queues.
            drop(state);
        }
    }

    /// False if the command must wait on, in which case it will be examined again.
    fn try_release(self: &Arc<Self>, state: &mut State, ticket: Ticket, held: &mut Held) -> Result<bool> {
        if !state.backlog.is_turn_of(ticket, held.order) {
            return Ok(false);
        }
        let mut after = Points::default();
        if !matches!(&held.payload, Payload::Script(run) if run.has_begun()) {
            if let Some(blocker) = self.gather(&held.waits[held.cleared..], &mut after)? {
                held.cleared += blocker;
                held.waits[held.cleared].when_changed_for(&self.device, Box::new(self.examination(ticket)));
                return Ok(false);
            }
            self.gather(&held.waits[..held.cleared], &mut after)?;
        }
        let Held { payload, order, event, is_observed, .. } = held;
        let observer = Observer { event: Some(event), observe: Observe::default(), is_observed: *is_observed };
        let attempt = match payload {
            Payload::Work(work) => self.submit(state, work, *order, &mut after, observer)?,
            Payload::Script(_) if !state.backlog.try_start_script(ticket) => return Ok(false),
            Payload::Script(run) => self.advance(state, run, *order, after, event, *is_observed)?,
        };
        match attempt {
            Attempt::Submitted(_) => Ok(true),
            Attempt::Awaits(point) => {
                worker::when_reached(&point, self.examination(ticket));
                Ok(false)
            }
        }
    }
}
