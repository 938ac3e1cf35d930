//! Binary semaphores.
//!
//! The nth wait that is enqueued depends on the event of the nth signal, so between queues of one device it needs no
//! trip to the host. A wait that comes before its signal depends on a *gate*, an event that later follows the signal's.

use std::collections::VecDeque;
use std::sync::Arc;

use opencl_sys::*;

use super::event::Dependency;
use super::object::Kind;
use super::{Context, Device, Enqueued, Entry, Event, Header, Object, Queue, Request, Result};
use crate::sync::Mutex;

#[repr(C)]
pub struct Semaphore {
    header: Header,
    /// As the application gave them.
    pub properties: Vec<cl_semaphore_properties_khr>,
    state: Mutex<State>,
    pub device: Arc<Device>,
    pub context: Arc<Context>,
}

/// One of the two lists is empty.
#[derive(Default)]
struct State {
    /// Signals that no wait has claimed.
    signals: VecDeque<Arc<Event>>,
    /// Waits that have no signal yet.
    gates: VecDeque<Arc<Event>>,
    /// The signal and the wait of each claim, from the oldest that may be unfinished. They only serve the payload.
    claims: VecDeque<[Arc<Event>; 2]>,
}

// SAFETY: `repr(C)` with the header first, and only `Semaphore::new` makes one.
unsafe impl Object for Semaphore {
    const KIND: Kind = Kind::Semaphore;

    fn context(&self) -> Option<&Context> {
        Some(&self.context)
    }
}

impl Semaphore {
    pub fn new(context: Arc<Context>, device: Arc<Device>, properties: Vec<cl_semaphore_properties_khr>) -> Arc<Self> {
        Arc::new(Semaphore { header: Header::new::<Semaphore>(), properties, state: Mutex::default(), device, context })
    }

    pub fn is_signalled(&self) -> bool {
        let state = self.state.lock();
        let unconsumed = state.claims.iter().filter(|[_, wait]| !wait.is_over()).map(|[signal, _]| signal);
        state
            .signals
            .iter()
            .chain(unconsumed)
            .any(|signal| matches!(signal.dependency_for(&self.device), Dependency::Met))
    }

    /// The event that a new wait depends on.
    fn claim(&self) -> Arc<Event> {
        let mut state = self.state.lock();
        state.signals.pop_front().unwrap_or_else(|| {
            let gate = Event::user(self.context.clone());
            state.gates.push_back(gate.clone());
            gate
        })
    }

    /// Undoes `claim`.
    fn give_back(&self, claimed: Arc<Event>) {
        let mut state = self.state.lock();
        match state.gates.iter().position(|gate| Arc::ptr_eq(gate, &claimed)) {
            Some(index) => drop(state.gates.remove(index)),
            None => state.offer(claimed),
        }
    }

    fn note_wait(&self, signal: Arc<Event>, wait: Arc<Event>) {
        let mut state = self.state.lock();
        let finished: Vec<_> = std::iter::from_fn(|| state.claims.pop_front_if(|[_, wait]| wait.is_over())).collect();
        state.claims.push_back([signal, wait]);
        // Dropping an event may drop its queue.
        drop(state);
        drop(finished);
    }
}

impl State {
    fn offer(&mut self, signal: Arc<Event>) {
        match self.gates.pop_front() {
            Some(gate) => gate.follow(signal),
            None => self.signals.push_back(signal),
        }
    }
}

/// Nothing can signal it any more, so its waits fail rather than hang.
impl Drop for Semaphore {
    fn drop(&mut self) {
        self.state.lock().gates.iter().for_each(|gate| gate.set_failed(CL_INVALID_SEMAPHORE_KHR));
    }
}

impl Queue {
    pub fn signal_semaphores(self: &Arc<Self>, semaphores: &[Arc<Semaphore>], request: &Request<'_>) -> Enqueued {
        self.check_semaphores(semaphores, request)?;
        let signal = self.mark(CL_COMMAND_SEMAPHORE_SIGNAL_KHR, request.waits)?;
        semaphores.iter().for_each(|semaphore| semaphore.state.lock().offer(signal.clone()));
        Ok(request.wants_event.then_some(signal))
    }

    pub fn wait_for_semaphores(self: &Arc<Self>, semaphores: &[Arc<Semaphore>], request: &Request<'_>) -> Enqueued {
        self.check_semaphores(semaphores, request)?;
        let signals: Vec<_> = semaphores.iter().map(|semaphore| semaphore.claim()).collect();
        let outcome = self.mark(CL_COMMAND_SEMAPHORE_WAIT_KHR, &[request.waits, &signals].concat());
        for (semaphore, signal) in semaphores.iter().zip(signals) {
            match &outcome {
                Ok(wait) => semaphore.note_wait(signal, wait.clone()),
                Err(_) => semaphore.give_back(signal),
            }
        }
        outcome.map(|wait| request.wants_event.then_some(wait))
    }

    fn check_semaphores(&self, semaphores: &[Arc<Semaphore>], request: &Request<'_>) -> Result<()> {
        for (index, semaphore) in semaphores.iter().enumerate() {
            let name = Entry("sema_objects", index);
            self.context.check_owns(name, &**semaphore)?;
            let is_ours = self.device.position_in([&semaphore.device].into_iter()).is_some();
            ensure!(is_ours, CL_INVALID_COMMAND_QUEUE, "`{name}` belongs to another device than `command_queue`");
        }
        request.check_none_failed()
    }
}
