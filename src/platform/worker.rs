//! The two threads that act when the application does not. Each starts with its first task, and sleeps between tasks.
//!
//! The ordering thread submits held commands and settles events. It never runs the application's code, which might
//! wait for it. The callback thread runs nothing else.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use super::Result;
use crate::device::{Error, Point, Watcher};
use crate::process::{self, PerProcess};
use crate::sync::{Condvar, Mutex};

pub type Task = Box<dyn FnOnce() + Send>;

static ORDERING: PerProcess<Worker> = PerProcess::new(|| Worker::new("amdocl-order", false));
static CALLBACKS: PerProcess<Worker> = PerProcess::new(|| Worker::new("amdocl-callback", true));

thread_local! {
    static MAY_CALL_USER: Cell<bool> = const { Cell::new(true) };
}

/// For a call that will leave a task for later, when a thread that cannot be started could no longer be reported.
pub fn require_ordering() -> Result<()> {
    ORDERING.get().require()
}

/// Likewise, for an event's callback, which takes both threads.
pub fn require_callbacks() -> Result<()> {
    require_ordering().and_then(|()| CALLBACKS.get().require())
}

/// Runs `task` on the ordering thread.
pub fn defer(task: Task) {
    ORDERING.get().post(task);
}

/// Runs `task` on the ordering thread once `point` is reached.
pub fn when_reached(point: &Point, task: impl FnOnce() + Send + 'static) {
    // A thread that a device's pinned worker started would inherit its one CPU.
    let worker = ORDERING.get();
    worker.start(&mut worker.state.lock());
    worker.alarms.fetch_add(1, SeqCst);
    point.timeline.watch(point.value, Arc::new(Alarm(Mutex::new(Some(Box::new(task))))));
}

pub fn is_ordering_thread() -> bool {
    !MAY_CALL_USER.get()
}

/// For a task on the ordering thread: whether anything else is going to happen without a call by the application.
pub fn has_work_ahead() -> bool {
    let worker = ORDERING.get();
    worker.alarms.load(SeqCst) > 0 || !worker.state.lock().tasks.is_empty()
}

/// Runs the application's code on the callback thread.
pub fn call_user_later(call: impl FnOnce() + Send + 'static) {
    CALLBACKS.get().post(Box::new(call));
}

/// Runs the application's code on this thread, which holds no lock, unless it is the ordering thread.
pub fn call_user(call: impl FnOnce() + Send + 'static) {
    if MAY_CALL_USER.get() { call() } else { call_user_later(call) }
}

/// Gives its task away when woken, so that a device's thread never drops what the task owns.
struct Alarm(Mutex<Option<Task>>);

impl Watcher for Alarm {
    fn wake(&self) {
        if let Some(task) = self.0.lock().take() {
            defer(task);
            ORDERING.get().alarms.fetch_sub(1, SeqCst);
        }
    }
}

struct Worker {
    name: &'static str,
    may_call_user: bool,
    state: Mutex<State>,
    posted: Condvar,
    /// The tasks that wait for a point before they are posted.
    alarms: AtomicUsize,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Task>,
    is_started: bool,
    is_asleep: bool,
}

impl Worker {
    fn new(name: &'static str, may_call_user: bool) -> Worker {
        Worker { name, may_call_user, state: Mutex::default(), posted: Condvar::default(), alarms: AtomicUsize::new(0) }
    }

    /// If no thread can be had, tasks pile up until a later attempt succeeds.
    fn start(&'static self, state: &mut State) {
        if !state.is_started {
            match process::spawn_thread(self.name, || self.run()) {
                Ok(()) => state.is_started = true,
                Err(why) => crate::log!("cannot start the thread {}: {why}", self.name),
            }
        }
    }

    fn require(&'static self) -> Result<()> {
        let mut state = self.state.lock();
        self.start(&mut state);
        let refusal = || Error::OutOfResources(format!("the thread {} cannot be started", self.name)).into();
        state.is_started.then_some(()).ok_or_else(refusal)
    }

    fn post(&'static self, task: Task) {
        let mut state = self.state.lock();
        state.tasks.push_back(task);
        self.start(&mut state);
        if std::mem::take(&mut state.is_asleep) {
            drop(state);
            self.posted.notify_all();
        }
    }

    fn run(&self) {
        MAY_CALL_USER.set(self.may_call_user);
        loop {
            // The panic hook has logged a panic, and later tasks still deserve their turn.
            process::contain_panic(self.next());
        }
    }

    fn next(&self) -> Task {
        let mut state = self.state.lock();
        loop {
            if let Some(task) = state.tasks.pop_front() {
                return task;
            }
            state.is_asleep = true;
            state = self.posted.wait(state);
        }
    }
}

/// The application's callbacks for an object's end. They run, last one first, when this is dropped.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Task>>);

impl Destructors {
    pub fn push(&self, callback: impl FnOnce() + Send + 'static) {
        self.0.lock().push(Box::new(callback));
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        let callbacks = std::mem::take(&mut *self.0.lock());
        callbacks.into_iter().rev().for_each(call_user);
    }
}
