//! A stream's submissions in flight, and the host's share of their work.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, MutexGuard, Weak};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::INTERNAL_ERROR;
use super::open::Gpu;
use super::ring::Ring;
use super::step::{Ending, Step};
use crate::device::{Fault, Level, Timeline, Times, Watcher};
use crate::process::now_ns;
use crate::sync::{Condvar, Mutex};

/// About what an interrupt and two wake-ups take. Shorter work is not worth sleeping for.
const SPIN: Duration = Duration::from_micros(50);

/// An idle stream keeps room for no more submissions than this.
const KEPT_SUBMISSIONS: usize = 256;

/// Done when all its steps are. The last step is never done before the others, short of a fault.
#[derive(Default)]
pub struct Submission {
    pub steps: SmallVec<[Arc<Step>; 2]>,
    /// What must not be reused or freed until then.
    pub holds: SmallVec<[Arc<dyn Any + Send + Sync>; 2]>,
    /// Where the times go, and when the work was submitted.
    pub profile: Option<(Arc<Times>, u64)>,
    /// The kernels of a profiled replay.
    pub kernels: Vec<(Arc<str>, Arc<Step>)>,
    /// Leading steps that only wait for other work, and so do not count in the times.
    pub waiting_steps: usize,
    /// The steps of other submissions that this one waits for. If one of them fails, so does this.
    pub prerequisites: SmallVec<[Arc<Step>; 2]>,
    /// Why only part of the work could be submitted, or why something that it waits for has failed.
    pub fault: Option<Fault>,
    watchers: Vec<Arc<dyn Watcher>>,
}

/// Something for the host to do between two steps of the GPU.
pub struct HostWork {
    pub after: Option<Arc<Step>>,
    pub work: Box<dyn FnOnce() + Send>,
    pub step: Arc<Step>,
}

pub struct GpuTimeline {
    this: Weak<GpuTimeline>,
    gpu: &'static Gpu,
    pub ring: &'static Ring,
    /// Whether it is on the monitor's list.
    pub is_monitored: AtomicBool,
    spin: Duration,
    reached: AtomicU64,
    has_faults: AtomicBool,
    state: Mutex<State>,
    advanced: Condvar,
    /// Run in order, under this lock.
    host_work: Mutex<VecDeque<HostWork>>,
}

#[derive(Default)]
struct State {
    /// The first is number `reached + 1`.
    pending: VecDeque<Submission>,
    faults: BTreeMap<u64, Fault>,
    /// Watchers whose submission is done.
    due: Vec<Arc<dyn Watcher>>,
    /// The highest value that anyone sleeps on or watches.
    awaited: u64,
    /// The awaited values that no interrupt is sure to announce.
    unannounced: BTreeSet<u64>,
    sleepers: usize,
    last_end_ns: u64,
}

impl GpuTimeline {
    pub fn new(gpu: &'static Gpu, ring: &'static Ring, throttle: Level) -> Arc<GpuTimeline> {
        Arc::new_cyclic(|this| GpuTimeline {
            this: this.clone(),
            gpu,
            ring,
            is_monitored: AtomicBool::new(false),
            spin: if throttle == Level::Low { Duration::ZERO } else { SPIN },
            reached: AtomicU64::new(0),
            has_faults: AtomicBool::new(false),
            state: Mutex::default(),
            advanced: Condvar::default(),
            host_work: Mutex::default(),
        })
    }

    /// Has the monitor look out for `value`. Its packet may have been sent to end without an interrupt.
    fn await_value(&self, mut state: MutexGuard<'_, State>, value: u64) {
        state.awaited = state.awaited.max(value);
        let last = self.find(&mut state, value).and_then(|submission| submission.steps.last().cloned());
        drop(state);
        if last.is_some_and(|last| !last.is_done() && !self.ring.announce(self.gpu, &last)) {
            self.state.lock().unannounced.insert(value);
            // The monitor may be in a long sleep on behalf of other waiters.
            self.gpu.monitor.interrupt(self.gpu);
        }
        self.call_monitor();
    }

    /// Whether someone waits for a submission whose end may pass without an interrupt.
    pub fn needs_polling(&self) -> bool {
        let mut state = self.state.lock();
        state.unannounced = state.unannounced.split_off(&(self.reached.load(Ordering::Relaxed) + 1));
        !state.unannounced.is_empty()
    }

    fn call_monitor(&self) {
        self.gpu.monitor.listen(self.gpu, self.this.upgrade().expect("`self` is borrowed from an `Arc`"));
    }

    /// Its stream is gone. The monitor keeps what the last submissions hold until they are done.
    pub fn close(&self) {
        let state = self.advance();
        if !state.pending.is_empty() {
            let last = self.reached.load(Ordering::Relaxed) + state.pending.len() as u64;
            self.await_value(state, last);
        }
    }

    /// Returns the submission's value.
    pub fn commit(&self, submission: Submission) -> u64 {
        let mut state = self.advance();
        state.pending.push_back(submission);
        self.reached.load(Ordering::Relaxed) + state.pending.len() as u64
    }

    /// Makes `waiter` fail if the submission that reaches `value` does. Returns the step that ends that submission,
    /// unless it is known to be done.
    pub fn add_as_prerequisite(&self, value: u64, waiter: &mut Submission) -> Option<Arc<Step>> {
        let mut state = self.state.lock();
        let (last, fault) = match self.find(&mut state, value) {
            Some(awaited) => {
                waiter.prerequisites.extend(awaited.steps.iter().cloned());
                (awaited.steps.last().cloned(), awaited.fault.clone())
            }
            None => (None, state.faults.get(&value).cloned()),
        };
        waiter.fault = waiter.fault.take().or(fault);
        last
    }

    fn find<'a>(&self, state: &'a mut State, value: u64) -> Option<&'a mut Submission> {
        state.pending.get_mut(value.checked_sub(self.reached.load(Ordering::Relaxed) + 1)? as usize)
    }

    /// Runs the work now if it can run, and otherwise leaves it to the monitor or a waiter.
    pub fn send(&self, pending: HostWork) {
        self.host_work.lock().push_back(pending);
        if self.run_host_work() {
            self.call_monitor();
        }
    }

    /// Returns whether any are left.
    fn run_host_work(&self) -> bool {
        loop {
            let mut host_work = self.host_work.lock();
            let Some(pending) =
                host_work.pop_front_if(|pending| pending.after.as_ref().is_none_or(|step| step.is_done()))
            else {
                return !host_work.is_empty();
            };
            let start = now_ns();
            pending.step.end(match catch_unwind(AssertUnwindSafe(pending.work)) {
                Ok(()) => Ending::OnHost([start, now_ns()]),
                Err(_) => Ending::Failed(Fault(INTERNAL_ERROR.into())),
            });
        }
    }

    /// Does all that can be done now. Returns whether someone still waits for the GPU.
    pub fn serve(&self) -> bool {
        let host_work_left = self.run_host_work();
        let mut state = self.advance();
        let (due, awaited) = (std::mem::take(&mut state.due), state.awaited > self.reached.load(Ordering::Relaxed));
        drop(state);
        // The panic hook has logged a panic, and the other watchers still have to hear.
        due.iter().for_each(|watcher| drop(catch_unwind(AssertUnwindSafe(|| watcher.wake()))));
        host_work_left || awaited
    }

    /// Retires the submissions that are done.
    fn advance(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        let before = self.reached.load(Ordering::Relaxed);
        let mut value = before;
        while let Some(mut done) = state.pending.pop_front_if(|next| next.steps.iter().rev().all(|step| step.is_done()))
        {
            value += 1;
            if let Some(fault) =
                done.fault.take().or_else(|| done.steps.iter().chain(&done.prerequisites).find_map(|step| step.fault()))
            {
                state.faults.insert(value, fault);
                self.has_faults.store(true, Ordering::Release);
            }
            // The submission is off the list, so it has to be counted whatever happens.
            let _ = catch_unwind(AssertUnwindSafe(|| self.record_times(&done, &mut state.last_end_ns)));
            state.due.append(&mut done.watchers);
            drop(done);
            self.reached.store(value, Ordering::Release);
        }
        if state.pending.is_empty() {
            state.pending.shrink_to(KEPT_SUBMISSIONS);
        }
        if value != before && state.sleepers > 0 {
            self.advanced.notify_all();
        }
        state
    }

    /// Converted ticks are a few microseconds off, so they are held to the order that is known.
    fn record_times(&self, submission: &Submission, last_end_ns: &mut u64) {
        let Some((times, submitted)) = &submission.profile else { return };
        let working = &submission.steps[submission.waiting_steps.min(submission.steps.len() - 1)..];
        let read =
            |step: Option<&Arc<Step>>, which: usize| step.and_then(|step| step.times(self.gpu)).map(|t| t[which]);
        let (start, end) = (read(working.first(), 0), read(working.last(), 1));
        let now = now_ns();
        let start = start.unwrap_or(now).max(*submitted).max(*last_end_ns).min(now);
        *last_end_ns = end.unwrap_or(now).clamp(start, now);
        times.start.store(start, Ordering::Release);
        times.end.store(*last_end_ns, Ordering::Release);
        for (name, span) in submission.kernels.iter().filter_map(|(name, step)| Some((name, step.times(self.gpu)?))) {
            times.note_kernel(name, span.map(|time| time.clamp(start, *last_end_ns)));
        }
    }

    /// Returns whether the value was reached in time.
    pub fn wait_for(&self, value: u64, patience: Duration) -> bool {
        let began = Instant::now();
        while began.elapsed() < self.spin {
            if self.reached() >= value {
                return true;
            }
            self.serve();
            std::hint::spin_loop();
        }
        let mut state = self.state.lock();
        state.sleepers += 1;
        self.await_value(state, value);
        let unfinished = |_: &mut State| self.reached.load(Ordering::Relaxed) < value;
        let (mut state, outcome) = self.advanced.wait_timeout_while(self.advance(), patience, unfinished);
        state.sleepers -= 1;
        !outcome.timed_out()
    }
}

impl Timeline for GpuTimeline {
    fn reached(&self) -> u64 {
        if self.gpu.adapter.is_inherited() {
            return u64::MAX;
        }
        drop(self.advance());
        self.reached.load(Ordering::Acquire)
    }

    fn wait(&self, value: u64) {
        while self.reached() < value && !self.wait_for(value, Duration::from_secs(3600)) {}
    }

    fn pace(&self) {
        self.ring.pace();
    }

    fn watch(&self, value: u64, watcher: Arc<dyn Watcher>) {
        if !self.gpu.adapter.is_inherited() {
            let mut state = self.advance();
            if let Some(submission) = self.find(&mut state, value) {
                submission.watchers.push(watcher);
                return self.await_value(state, value);
            }
        }
        watcher.wake();
    }

    fn fault(&self, value: u64) -> Option<Fault> {
        if self.gpu.adapter.is_inherited() {
            let unfinished = value > self.reached.load(Ordering::Acquire);
            return unfinished.then(|| Fault("the process forked while the command was on the GPU".into()));
        }
        self.has_faults.load(Ordering::Acquire).then(|| self.state.lock().faults.get(&value).cloned())?
    }
}
