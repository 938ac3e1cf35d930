//! Events.
//!
//! A submitted command's event is only a point on a timeline: nothing happens when the device reaches it. Whoever next
//! looks at the event *settles* it, which means setting its final status. The device is asked to announce that it has
//! reached the point only if a callback or another device is waiting for the event.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use opencl_sys::*;

use super::object::Kind;
use super::worker::{self, Task};
use super::{Context, Device, Header, Object, Queue, Result};
use crate::device::{Point, Times};
use crate::process;
use crate::sync::{Condvar, Mutex};

#[repr(C)]
pub struct Event {
    header: Header,
    pub owner: Owner,
    pub command: cl_command_type,
    profile: Option<Profile>,
    state: Mutex<State>,
    advanced: Condvar,
}

pub enum Owner {
    User(Arc<Context>),
    Queue(Arc<Queue>),
}

struct Profile {
    queued: u64,
    submitted: AtomicU64,
    /// When a script's last round was seen to be over. Other commands are complete when they end.
    completed: AtomicU64,
    device: Arc<Times>,
}

#[derive(Default)]
struct State {
    stage: Stage,
    /// Tasks that look at a held command again, for the next change of stage.
    dependants: Vec<Task>,
    callbacks: Vec<Callback>,
    has_sleepers: bool,
    is_watched: bool,
}

#[derive(Clone, Default)]
enum Stage {
    /// A held command, or a user event that has no status yet.
    #[default]
    Pending,
    Submitted(Point),
    /// `CL_COMPLETE` or an error code.
    Finished(cl_int),
}

struct Callback {
    trigger: cl_int,
    call: Notify,
}

type Notify = Box<dyn FnOnce(&Event, cl_int) + Send>;

/// What an event means to a command that waits for it.
pub(super) enum Dependency {
    Met,
    /// The command's device can wait for this itself.
    Behind(Point),
    Unmet,
    Failed,
}

// SAFETY: `repr(C)` with the header first, and only `Event::new` makes one.
unsafe impl Object for Event {
    const KIND: Kind = Kind::Event;

    fn context(&self) -> Option<&Context> {
        Some(self.owning_context())
    }
}

impl Event {
    fn new(owner: Owner, command: cl_command_type, profile: Option<Profile>) -> Arc<Event> {
        let (state, advanced) = Default::default();
        Arc::new(Event { header: Header::new::<Event>(), owner, command, profile, state, advanced })
    }

    pub fn user(context: Arc<Context>) -> Arc<Event> {
        Event::new(Owner::User(context), CL_COMMAND_USER, None)
    }

    pub(super) fn for_command(queue: &Arc<Queue>, command: cl_command_type, is_profiled: bool) -> Arc<Event> {
        let profile =
            || Profile { queued: process::now_ns(), submitted: 0.into(), completed: 0.into(), device: Arc::default() };
        Event::new(Owner::Queue(queue.clone()), command, is_profiled.then(profile))
    }

    pub fn owning_context(&self) -> &Context {
        match &self.owner {
            Owner::User(context) => context,
            Owner::Queue(queue) => &queue.context,
        }
    }

    pub fn queue(&self) -> Option<&Arc<Queue>> {
        match &self.owner {
            Owner::User(_) => None,
            Owner::Queue(queue) => Some(queue),
        }
    }

    pub fn status(self: &Arc<Self>) -> cl_int {
        self.settle();
        self.status_in(&self.state.lock().stage)
    }

    fn status_in(&self, stage: &Stage) -> cl_int {
        let has_started = || self.profile.as_ref().is_some_and(|profile| profile.device.start.load(Relaxed) != 0);
        match stage {
            Stage::Pending if self.queue().is_some() => CL_QUEUED,
            Stage::Submitted(_) if has_started() => CL_RUNNING,
            Stage::Pending | Stage::Submitted(_) => CL_SUBMITTED,
            Stage::Finished(status) => *status,
        }
    }

    /// Returns the final status. The device may borrow this thread meanwhile.
    pub fn wait(self: &Arc<Self>) -> cl_int {
        let mut state = self.state.lock();
        loop {
            state = match state.stage.clone() {
                Stage::Finished(status) => return status,
                Stage::Pending => {
                    state.has_sleepers = true;
                    self.advanced.wait(state)
                }
                Stage::Submitted(point) => {
                    drop(state);
                    point.timeline.wait(point.value);
                    self.finish_at(&point);
                    self.state.lock()
                }
            };
        }
    }

    pub fn set_user_status(self: &Arc<Self>, status: cl_int) -> Result<()> {
        ensure!(self.queue().is_none(), CL_INVALID_EVENT, "`event` is not a user event");
        ensure!(status <= CL_COMPLETE, CL_INVALID_VALUE, "`execution_status` is {status}, not CL_COMPLETE or negative");
        ensure!(
            self.advance(Stage::Finished(status)),
            CL_INVALID_OPERATION,
            "the status of `event` was set before, and can be set only once"
        );
        Ok(())
    }

    /// `call` gets `trigger`, or the error code if the command fails first.
    pub fn add_callback(
        self: &Arc<Self>,
        trigger: cl_int,
        call: impl FnOnce(&Event, cl_int) + Send + 'static,
    ) -> Result<()> {
        worker::require_callbacks()?;
        self.settle();
        let mut state = self.state.lock();
        state.callbacks.push(Callback { trigger, call: Box::new(call) });
        if self.status_in(&state.stage) <= trigger {
            self.serve_callbacks(&mut state)
        } else {
            self.watch(&mut state)
        }
        Ok(())
    }

    /// When the command was queued, submitted, started, ended and completed.
    pub fn times(self: &Arc<Self>) -> Result<[u64; 5]> {
        let Some(profile) = &self.profile else {
            return Err(error!(
                CL_PROFILING_INFO_NOT_AVAILABLE,
                "`event` is not from a queue with CL_QUEUE_PROFILING_ENABLE"
            ));
        };
        ensure!(
            self.status() == CL_COMPLETE,
            CL_PROFILING_INFO_NOT_AVAILABLE,
            "`event` has no times until it is CL_COMPLETE"
        );
        // A device's clock is converted with a small error, which must not put the stages out of order.
        let submitted = profile.submitted.load(Relaxed);
        let start = profile.device.start.load(Acquire).max(submitted);
        let end = profile.device.end.load(Acquire).max(start);
        let completed = profile.completed.load(Relaxed).max(end);
        // Only a kernel has an end before that of its whole script.
        let end = if self.command == CL_COMMAND_COMMAND_BUFFER_KHR { completed } else { end };
        Ok([profile.queued, submitted, start, end, completed])
    }

    pub(super) fn is_profiled(&self) -> bool {
        self.profile.is_some()
    }

    /// Notes the time of submission, and returns where the device is to note its own.
    pub(super) fn start_profile(&self) -> Option<Arc<Times>> {
        let profile = self.profile.as_ref()?;
        profile.submitted.store(process::now_ns(), Relaxed);
        Some(profile.device.clone())
    }

    pub(super) fn set_submitted(self: &Arc<Self>, point: Point) {
        self.advance(Stage::Submitted(point));
    }

    /// `point` is reached, and tells whether the command failed.
    pub(super) fn set_script_ended(self: &Arc<Self>, point: Point) {
        self.profile.iter().for_each(|profile| profile.completed.store(process::now_ns(), Relaxed));
        self.set_submitted(point);
    }

    /// Makes this user event end as `leader` does.
    pub(super) fn follow(self: Arc<Self>, leader: Arc<Event>) {
        leader.when_finished(move |status| _ = self.advance(Stage::Finished(status)));
    }

    /// Gives `task` the final status: at once if there is one, and otherwise on the ordering thread.
    pub(super) fn when_finished(self: Arc<Self>, task: impl FnOnce(cl_int) + Send + 'static) {
        let mut state = self.state.lock();
        if let Stage::Finished(status) = state.stage {
            drop(state);
            task(status);
        } else {
            let again = self.clone();
            state.dependants.push(Box::new(move || again.when_finished(task)));
            self.watch(&mut state);
        }
    }

    /// Whether it has completed or failed. Takes no queue's lock.
    pub(super) fn is_over(&self) -> bool {
        match &self.state.lock().stage {
            Stage::Pending => false,
            Stage::Submitted(point) => point.is_reached(),
            Stage::Finished(_) => true,
        }
    }

    pub(super) fn set_failed(self: &Arc<Self>, code: cl_int) {
        self.advance(Stage::Finished(code));
    }

    /// Takes no queue's lock, so it may be called under one.
    pub(super) fn dependency_for(&self, device: &Device) -> Dependency {
        self.dependency_in(&self.state.lock().stage, device)
    }

    fn dependency_in(&self, stage: &Stage, device: &Device) -> Dependency {
        match stage {
            Stage::Finished(CL_COMPLETE) => Dependency::Met,
            Stage::Finished(_) => Dependency::Failed,
            Stage::Submitted(point) if point.is_reached() => {
                point.timeline.fault(point.value).map_or(Dependency::Met, |_| Dependency::Failed)
            }
            Stage::Submitted(point) if self.queue().is_some_and(|queue| queue.device.is(device)) => {
                Dependency::Behind(point.clone())
            }
            Stage::Submitted(_) | Stage::Pending => Dependency::Unmet,
        }
    }

    /// Runs `task` on the ordering thread when this event may have stopped holding up commands for `device`.
    pub(super) fn when_changed_for(self: &Arc<Self>, device: &Device, task: Task) {
        let mut state = self.state.lock();
        if matches!(self.dependency_in(&state.stage, device), Dependency::Unmet) {
            state.dependants.push(task);
            self.watch(&mut state);
        } else {
            worker::defer(task);
        }
    }

    fn settle(self: &Arc<Self>) {
        let point = match &self.state.lock().stage {
            Stage::Submitted(point) if point.is_reached() => point.clone(),
            _ => return,
        };
        self.finish_at(&point);
    }

    fn finish_at(self: &Arc<Self>, point: &Point) {
        // What the command printed, and the report of its fault, come before its completion shows.
        self.queue().expect("only commands are submitted").retire();
        self.advance(Stage::Finished(point.timeline.fault(point.value).map_or(CL_COMPLETE, |_| CL_OUT_OF_RESOURCES)));
    }

    /// False if the event had already finished.
    fn advance(self: &Arc<Self>, stage: Stage) -> bool {
        let mut state = self.state.lock();
        if matches!(state.stage, Stage::Finished(_)) {
            return false;
        }
        state.stage = stage;
        std::mem::take(&mut state.dependants).into_iter().for_each(worker::defer);
        self.serve_callbacks(&mut state);
        if std::mem::take(&mut state.has_sleepers) {
            self.advanced.notify_all();
        }
        true
    }

    /// Hands over the callbacks that are due, earliest stage first, and sees to it that the others will be.
    fn serve_callbacks(self: &Arc<Self>, state: &mut State) {
        if state.callbacks.is_empty() {
            return;
        }
        let status = self.status_in(&state.stage);
        let mut due: Vec<_> = state.callbacks.extract_if(.., |callback| status <= callback.trigger).collect();
        due.sort_by_key(|callback| -callback.trigger);
        for Callback { trigger, call } in due {
            let event = self.clone();
            worker::call_user_later(move || call(&event, if status < CL_COMPLETE { status } else { trigger }));
        }
        if !state.callbacks.is_empty() {
            self.watch(state);
        }
    }

    fn watch(self: &Arc<Self>, state: &mut State) {
        if let Stage::Submitted(point) = &state.stage
            && !std::mem::replace(&mut state.is_watched, true)
        {
            let event = self.clone();
            worker::when_reached(point, move || event.settle());
        }
    }
}
