//! Command queues, and the order of commands.
//!
//! A command goes to its device inside the enqueue call when everything that it waits for is complete or already
//! submitted to the same device. That path borrows its data and allocates nothing. Any other command is copied and held
//! ([`held`]), so a user event or another device never blocks a hardware queue.

mod channels;
mod held;
mod host_task;
mod script;
mod svm;
mod transfer;
mod work;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::*;

pub(super) use channels::Points;
pub(super) use script::Script;
pub use svm::Span;
pub use transfer::{HostPointer, Transfer};
pub use work::Work;
pub(super) use work::{Action, Use};

use self::channels::{Channels, Retired};
use self::held::{Backlog, Payload};
use self::script::Run;
use super::domain::DomainId;
use super::event::Dependency;
use super::kernel::Family;
use super::memory::{Access, Route};
use super::object::Kind;
use super::{Context, Device, Entry, Error, Event, Header, Object, Result, worker};
use crate::device::{Hints, Observe, Point};
use crate::sync::Mutex;

#[repr(C)]
pub struct Queue {
    header: Header,
    properties: AtomicU64,
    /// As the application gave it.
    pub property_list: Vec<cl_queue_properties>,
    state: Mutex<State>,
    pub(super) domain: DomainId,
    pub device: Arc<Device>,
    pub context: Arc<Context>,
}

struct State {
    channels: Channels,
    backlog: Backlog,
    /// The latest submitted barrier of an out-of-order queue.
    barrier: Option<Point>,
    /// The failure of a command that has no event to show it. The next blocking call returns it.
    unreported: Option<Error>,
    /// Whether a task is on its way to retire commands.
    is_watched: bool,
    /// Whether it is among the context's busy queues.
    is_listed: bool,
}

/// The arguments that all enqueue calls share.
pub struct Request<'a> {
    pub waits: &'a [Arc<Event>],
    pub blocking: bool,
    pub wants_event: bool,
}

impl Request<'_> {
    const PLAIN: Request<'static> = Request { waits: &[], blocking: false, wants_event: false };

    /// For the extensions whose calls fail, rather than their commands, if an event has failed already.
    pub(super) fn check_none_failed(&self) -> Result<()> {
        match self.waits.iter().position(|event| event.status() < CL_COMPLETE) {
            Some(index) => Err(error!(
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                "`{}` has failed",
                Entry("event_wait_list", index)
            )),
            None => Ok(()),
        }
    }
}

/// What an enqueue call gives: an event, if its request asks for one.
pub type Enqueued = Result<Option<Arc<Event>>>;

/// How a command is ordered against the others in its queue, beyond its wait list.
#[derive(Clone, Copy)]
struct Order {
    follows_all: bool,
    /// Later commands follow it. In an in-order queue they see to that themselves.
    is_barrier: bool,
}

/// How an attempt to submit a command ended.
enum Attempt {
    Submitted(Point),
    /// The host must first see this reached, for example by another device's transfer.
    Awaits(Point),
}

// SAFETY: `repr(C)` with the header first, and only `Queue::new` makes one.
unsafe impl Object for Queue {
    const KIND: Kind = Kind::Queue;

    fn context(&self) -> Option<&Context> {
        Some(&self.context)
    }

    fn abandoned(self: &Arc<Self>) {
        self.retire_unprompted();
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.context.remove_busy_queue(self);
    }
}

impl Queue {
    pub const PROPERTIES: cl_command_queue_properties =
        CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

    pub fn new(
        context: &Arc<Context>,
        device: &Arc<Device>,
        properties: cl_command_queue_properties,
        property_list: Vec<cl_queue_properties>,
        hints: Hints,
    ) -> Result<Arc<Queue>> {
        context.check_has("device", device)?;
        let channels = Channels::new(device, properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0, hints)?;
        let state = State {
            channels,
            backlog: Backlog::default(),
            barrier: None,
            unreported: None,
            is_watched: false,
            is_listed: false,
        };
        Ok(Arc::new(Queue {
            header: Header::new::<Queue>(),
            properties: properties.into(),
            property_list,
            state: Mutex::new(state),
            domain: context.domains.of_device(device),
            device: device.clone(),
            context: context.clone(),
        }))
    }

    pub fn properties(&self) -> cl_command_queue_properties {
        self.properties.load(Relaxed)
    }

    /// Returns the properties as they were. Commands keep the order that they were enqueued under.
    pub fn set_properties(
        self: &Arc<Self>,
        bits: cl_command_queue_properties,
        enable: bool,
    ) -> Result<cl_command_queue_properties> {
        if !enable {
            return Ok(self.properties.fetch_and(!bits, Relaxed));
        }
        let before = self.properties.fetch_or(bits, Relaxed);
        if bits & !before & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            self.state.lock().channels.widen(&self.device);
            self.enqueue(&Work::nothing(CL_COMMAND_BARRIER), &Request::PLAIN)
                .inspect_err(|_| self.properties.store(before, Relaxed))?;
        }
        Ok(before)
    }

    pub fn enqueue(self: &Arc<Self>, work: &Work<'_>, request: &Request<'_>) -> Enqueued {
        if let Some(family) = Family::of(self, work) {
            return self.enqueue_script(work.command, Box::new(family), request);
        }
        let event = self.event_for(work.command, request);
        let order = self.order_of(work.command, request);

        let mut state = self.state.lock();
        loop {
            let mut after = Points::default();
            // A failure in the wait list is not this call's failure: the command is held, and then terminated.
            if !state.backlog.admits(order) || !matches!(self.gather(request.waits, &mut after), Ok(None)) {
                break;
            }
            let is_observed = request.wants_event || request.blocking;
            let observe = Observe { blocking: request.blocking, ..Observe::default() };
            let observer = Observer { event: event.as_ref(), observe, is_observed };
            match self.submit(&mut state, work, order, &mut after, observer)? {
                Attempt::Submitted(point) => {
                    self.list_as_busy(&mut state);
                    let should_retire = state.channels.should_retire();
                    drop(state);
                    return self.answer_submitted(&point, request, should_retire).map(|()| event);
                }
                // This thread has to wait anyway, and so saves the trip through the ordering thread.
                Attempt::Awaits(point) if request.blocking => {
                    drop(state);
                    point.timeline.wait(point.value);
                    state = self.state.lock();
                }
                Attempt::Awaits(_) => break,
            }
        }

        worker::require_ordering()?;
        let event = event.unwrap_or_else(|| Event::for_command(self, work.command, false));
        self.hold(&mut state, Payload::Work(work.to_owned()), order, request, &event);
        drop(state);
        self.answer_held(event, request)
    }

    /// Enqueues a command that only waits, for the sake of its event.
    pub(super) fn mark(self: &Arc<Self>, command: cl_command_type, waits: &[Arc<Event>]) -> Result<Arc<Event>> {
        let event = self.enqueue(&Work::nothing(command), &Request { waits, blocking: false, wants_event: true })?;
        Ok(event.expect("the request asks for one"))
    }

    pub(super) fn enqueue_script(
        self: &Arc<Self>,
        command: cl_command_type,
        script: Box<dyn Script>,
        request: &Request<'_>,
    ) -> Enqueued {
        worker::require_ordering()?;
        let event = self.event_for(command, request).unwrap_or_else(|| Event::for_command(self, command, false));
        let order = self.order_of(command, request);
        self.hold(&mut self.state.lock(), Payload::Script(Run::new(script)), order, request, &event);
        self.answer_held(event, request)
    }

    fn event_for(self: &Arc<Self>, command: cl_command_type, request: &Request<'_>) -> Option<Arc<Event>> {
        let is_profiled = self.properties() & CL_QUEUE_PROFILING_ENABLE != 0;
        request.wants_event.then(|| Event::for_command(self, command, is_profiled))
    }

    /// Ends the enqueue call of a command that has gone to its device.
    #[inline]
    fn answer_submitted(&self, point: &Point, request: &Request<'_>, should_retire: bool) -> Result<()> {
        if request.blocking {
            point.timeline.wait(point.value);
            self.conclude()?;
            return point.timeline.fault(point.value).map_or(Ok(()), |fault| Err(fault.into()));
        }
        point.timeline.pace();
        if should_retire {
            self.retire();
        }
        Ok(())
    }

    /// Ends the enqueue call of a held command.
    fn answer_held(&self, event: Arc<Event>, request: &Request<'_>) -> Enqueued {
        if request.blocking {
            let status = event.wait();
            self.conclude()?;
            ensure!(
                status != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                status,
                "an event in `event_wait_list` failed"
            );
            ensure!(status == CL_COMPLETE, status, "the command failed");
        }
        Ok(request.wants_event.then_some(event))
    }

    pub fn finish(self: &Arc<Self>) -> Result<()> {
        let state = self.state.lock();
        if !state.backlog.is_empty() {
            drop(state);
            let request = Request { blocking: true, ..Request::PLAIN };
            return self.enqueue(&Work::nothing(CL_COMMAND_MARKER), &request).map(drop);
        }
        let mut ends = Points::default();
        state.channels.add_ends(&mut ends);
        drop(state);
        ends.iter().for_each(|end| end.timeline.wait(end.value));
        self.conclude()
    }

    fn order_of(&self, command: cl_command_type, request: &Request<'_>) -> Order {
        if self.properties() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0 {
            return Order { follows_all: true, is_barrier: false };
        }
        let is_barrier = command == CL_COMMAND_BARRIER;
        Order { follows_all: (is_barrier || command == CL_COMMAND_MARKER) && request.waits.is_empty(), is_barrier }
    }

    /// Adds the points that the device is to wait for, up to the first event that it cannot: returns that one's index.
    fn gather(&self, waits: &[Arc<Event>], after: &mut Points) -> Result<Option<usize>> {
        for (index, event) in waits.iter().enumerate() {
            match event.dependency_for(&self.device) {
                Dependency::Met => {}
                Dependency::Behind(point) => after.add(point),
                Dependency::Unmet => return Ok(Some(index)),
                Dependency::Failed => {
                    return Err(error!(
                        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                        "an event in `event_wait_list` failed"
                    ));
                }
            }
        }
        Ok(None)
    }

    /// Gives the device a command whose dependencies are all met or in `after`.
    fn submit(
        &self,
        state: &mut State,
        work: &Work<'_>,
        order: Order,
        after: &mut Points,
        observer: Observer<'_>,
    ) -> Result<Attempt> {
        if let Some(barrier) = state.barrier.as_ref().filter(|barrier| !barrier.is_reached()) {
            after.add(barrier.clone());
        }
        let channel = state.channels.choose(&self.device, order.follows_all, after);
        let _alone = self.context.lock_coherence();
        let mut observe = observer.observe;
        for used in work.uses.iter() {
            observe.host_visible |= used.buffer.storage.is_applications_in_place() && used.access != Access::Read;
            let mut route = Route { domain: self.domain, stream: channel.stream(), after };
            if let Some(point) = used.buffer.storage.prepare(used.domain, &used.range, used.access, &mut route)? {
                return Ok(Attempt::Awaits(point));
            }
        }
        observe.times = observe.times.or_else(|| observer.event?.start_profile());
        let point = channel.submit(work, after, observe, observer.is_observed)?;
        work.note_submitted(&point);
        if order.is_barrier {
            state.barrier = Some(point.clone());
        }
        if let Some(event) = observer.event {
            event.set_submitted(point.clone());
        }
        Ok(Attempt::Submitted(point))
    }

    /// Ends a blocking call.
    fn conclude(&self) -> Result<()> {
        self.retire_and(|state| state.unreported.take().map_or(Ok(()), Err))
    }

    /// Lets go of what finished commands used, and reports their faults. The caller holds no lock.
    pub(super) fn retire(&self) {
        self.retire_and(|_| ());
    }

    fn retire_and<T>(&self, lastly: impl FnOnce(&mut State) -> T) -> T {
        loop {
            // Declared before the guard and so dropped after it, since dropping a buffer may call the application.
            let mut retired = Retired::default();
            let mut state = self.state.lock();
            state.channels.retire(&mut retired);
            if let Some((fault, is_observed)) = retired.fault.take() {
                if !is_observed {
                    state.unreported.get_or_insert_with(|| fault.clone().into());
                }
                drop(state);
                self.context.report(fault.0.to_string());
            } else if !retired.is_full() {
                return lastly(&mut state);
            }
        }
    }

    /// Retires every submitted command in due course, with no further call by the application.
    pub(super) fn retire_unprompted(self: &Arc<Self>) {
        self.retire();
        let mut state = self.state.lock();
        self.watch(&mut state);
        if !state.is_watched && state.backlog.is_empty() && std::mem::take(&mut state.is_listed) {
            self.context.remove_busy_queue(self);
        }
    }

    fn list_as_busy(self: &Arc<Self>, state: &mut State) {
        if !std::mem::replace(&mut state.is_listed, true) {
            self.context.add_busy_queue(self);
        }
    }

    fn watch(self: &Arc<Self>, state: &mut State) {
        if !state.is_watched
            && let Some(end) = state.channels.unretired_end()
        {
            state.is_watched = true;
            let queue = self.clone();
            worker::when_reached(&end, move || {
                queue.state.lock().is_watched = false;
                queue.retire_unprompted();
            });
        }
    }
}

/// Who follows a command's progress.
struct Observer<'a> {
    event: Option<&'a Arc<Event>>,
    observe: Observe,
    /// The application will learn of a fault through an event or a return code.
    is_observed: bool,
}
