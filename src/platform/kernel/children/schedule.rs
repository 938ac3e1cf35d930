//! Which of a family's commands may run, and when its events are complete.
//!
//! An event is complete when its command and all that command's descendants are finished. A command without an event
//! leaves no trace: it and its children count towards the nearest ancestor that has one. All links are numbers, so no
//! depth of descent and no chain of events takes any stack, not even to be dropped.

use std::collections::{HashMap, VecDeque};

pub type EventId = u64;
type CommandId = u64;

#[derive(Clone, Copy)]
pub enum State {
    Pending(EventId),
    Complete,
    Failed,
}

/// `P` is what a command runs, and `D` what the caller keeps with an event.
pub struct Schedule<P, D> {
    events: HashMap<EventId, Event<D>>,
    /// Each with the number of events that it still waits for.
    blocked: HashMap<CommandId, (Command<P>, usize)>,
    ready: VecDeque<Command<P>>,
    /// The events that have ended since the caller last asked, each with whether it failed.
    ended: Vec<(D, bool)>,
    last_id: u64,
    has_terminated_any: bool,
}

pub struct Command<P> {
    pub payload: P,
    /// The event that it counts towards.
    pub owner: Option<EventId>,
    /// An event that it waited for failed, so it must be finished without being run.
    pub is_doomed: bool,
}

struct Event<D> {
    details: D,
    /// The event that this one counts towards.
    owner: Option<EventId>,
    unfinished: usize,
    has_failed: bool,
    waiters: Vec<CommandId>,
}

impl State {
    pub fn pending(self) -> Option<EventId> {
        if let State::Pending(id) = self { Some(id) } else { None }
    }
}

impl<P, D> Default for Schedule<P, D> {
    fn default() -> Self {
        let (events, blocked, ready, ended) = Default::default();
        Schedule { events, blocked, ready, ended, last_id: 0, has_terminated_any: false }
    }
}

impl<P, D> Schedule<P, D> {
    /// It waits for one call of [`Schedule::finish`]: for its command, or for its status if it is a user event.
    pub fn new_event(&mut self, details: D) -> EventId {
        self.last_id += 1;
        let event = Event { details, owner: None, unfinished: 1, has_failed: false, waiters: Vec::new() };
        self.events.insert(self.last_id, event);
        self.last_id
    }

    pub fn details(&mut self, event: EventId) -> Option<&mut D> {
        self.events.get_mut(&event).map(|event| &mut event.details)
    }

    /// `parent` is the owner of the command that enqueued this one, which is not finished yet.
    pub fn add(&mut self, payload: P, parent: Option<EventId>, event: Option<EventId>, waits: &[State]) {
        if let Some(parent) = parent.and_then(|id| self.events.get_mut(&id)) {
            parent.unfinished += 1;
        }
        if let Some(event) = event.and_then(|id| self.events.get_mut(&id)) {
            event.owner = parent;
        }
        self.last_id += 1;
        let mut awaited = 0;
        for id in waits.iter().filter_map(|state| state.pending()) {
            if let Some(event) = self.events.get_mut(&id) {
                event.waiters.push(self.last_id);
                awaited += 1;
            }
        }
        let is_doomed = waits.iter().any(|state| matches!(state, State::Failed));
        let command = Command { payload, owner: event.or(parent), is_doomed };
        match awaited {
            0 => self.ready.push_back(command),
            _ => _ = self.blocked.insert(self.last_id, (command, awaited)),
        }
    }

    /// The oldest command that waits for nothing.
    pub fn next_ready(&mut self) -> Option<Command<P>> {
        self.ready.pop_front().inspect(|command| self.has_terminated_any |= command.is_doomed)
    }

    /// One of the things that `owner` counts is over.
    pub fn finish(&mut self, mut owner: Option<EventId>, mut has_failed: bool) {
        while let Some(id) = owner
            && let Some(event) = self.events.get_mut(&id)
        {
            event.has_failed |= has_failed;
            event.unfinished -= 1;
            if event.unfinished > 0 {
                return;
            }
            let event = self.events.remove(&id).expect("it was just seen");
            (owner, has_failed) = (event.owner, event.has_failed);
            event.waiters.into_iter().for_each(|waiter| self.unblock(waiter, has_failed));
            self.ended.push((event.details, has_failed));
        }
    }

    fn unblock(&mut self, id: CommandId, has_failed: bool) {
        let (command, awaited) = self.blocked.get_mut(&id).expect("a waiter is blocked");
        command.is_doomed |= has_failed;
        *awaited -= 1;
        if *awaited == 0 {
            self.ready.extend(self.blocked.remove(&id).map(|(command, _)| command));
        }
    }

    pub fn take_ended(&mut self) -> Vec<(D, bool)> {
        std::mem::take(&mut self.ended)
    }

    pub fn blocked(&self) -> usize {
        self.blocked.len()
    }

    pub fn has_terminated_any(&self) -> bool {
        self.has_terminated_any
    }
}
