//! An in-order queue that has no thread of its own.
//!
//! Submitters append to one batch while a runner empties another, so the two meet only to swap them. Whoever holds the
//! second batch is the stream's one runner. A stream that has work and no runner is listed with the pool, stalled on
//! another stream, or about to be waited for.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::pool::{Padded, Pool, Runnable, Runner, guest, panicked, spin_until};
use super::progress::Progress;
use super::work::{Action, Batch, Hardware};
use crate::device::{Command, Error, Fault, Hints, Level, Observe, Point, Result, Stream, Timeline, Watcher};
use crate::process::contain_panic;
use crate::sync::{AtomicBool, AtomicU64, Mutex, MutexGuard};

pub struct CpuStream {
    queue: Arc<Queue>,
    timeline: Arc<dyn Timeline>,
    hardware: Hardware,
}

impl CpuStream {
    pub fn new(pool: Arc<Pool>, cache_bytes: u64, hints: Hints) -> CpuStream {
        let hardware = Hardware { compute_units: pool.shared.seats.count(), cache_bytes };
        let state =
            State { incoming: Batch::default(), current: Some(Batch::default()), is_listed: false, is_stalled: false };
        let queue = Arc::new_cyclic(|this| Queue {
            this: this.clone(),
            pool,
            hints,
            inbox: Padded(Inbox { state: Mutex::new(state), submitted: 0.into(), is_claimable: true.into() }),
            progress: Padded::default(),
        });
        CpuStream { timeline: queue.clone(), queue, hardware }
    }
}

impl Stream for CpuStream {
    fn timeline(&self) -> &Arc<dyn Timeline> {
        &self.timeline
    }

    unsafe fn submit(&mut self, work: &[Command<'_>], after: &[Point], observe: Observe) -> Result<u64> {
        let Queue { pool, inbox, .. } = &*self.queue;
        if pool.is_inherited() {
            return Err(Error::Unavailable("a command queue does not survive fork; make a new one".into()));
        }
        let value = inbox.submitted.load(Relaxed) + 1;
        if value == 1 {
            pool.start()?;
        }
        pool.shared.seats.note_host();
        let mut state = inbox.state.lock();
        state.incoming.make_room(work, after).map_err(|_| Error::OutOfHostMemory)?;
        state.incoming.record(work, after, observe.times, self.hardware);
        inbox.submitted.store(value, Relaxed);
        if !observe.blocking {
            self.queue.list_if_unattended(state);
        }
        Ok(value)
    }
}

struct Queue {
    this: Weak<Queue>,
    pool: Arc<Pool>,
    hints: Hints,
    inbox: Padded<Inbox>,
    progress: Padded<Progress>,
}

struct Inbox {
    state: Mutex<State>,
    submitted: AtomicU64,
    /// A hint for those who spin, to keep them off the lock.
    is_claimable: AtomicBool,
}

struct State {
    incoming: Batch,
    /// Earlier than `incoming`. `None` while a runner has it.
    current: Option<Batch>,
    is_listed: bool,
    is_stalled: bool,
}

/// Why a runner stopped.
enum Stop {
    Done,
    Stalled(Point),
    NeedsWorker,
}

impl Queue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.inbox.state.lock()
    }

    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn list_if_unattended(&self, mut state: MutexGuard<'_, State>) {
        let Some(current) = &state.current else { return };
        if !state.is_listed && !state.is_stalled && current.next().or(state.incoming.next()).is_some() {
            state.is_listed = true;
            drop(state);
            let this = self.this.upgrade().expect("`self` is borrowed from an `Arc`");
            self.pool.shared.schedule(this, self.hints.priority);
        }
    }

    /// Becomes the runner, unless there is one, until `limit` is reached. Returns whether a guest may try again.
    fn attend<'a>(&'a self, mut state: MutexGuard<'a, State>, runner: &mut Runner<'_>, limit: u64) -> bool {
        let is_stalled = state.is_stalled;
        let Some(mut batch) = state.current.take_if(|_| !is_stalled) else { return true };
        self.inbox.is_claimable.store(false, Relaxed);
        let stop = loop {
            if batch.next().is_none() {
                std::mem::swap(&mut batch, &mut state.incoming);
            }
            if batch.next().is_none() {
                break Stop::Done;
            }
            drop(state);
            let stop = self.drain(&mut batch, runner, limit);
            state = self.state();
            match stop {
                Some(stop) => break stop,
                // Other streams get their turn, however fast this one is fed.
                None if !runner.is_guest && runner.shared.has_ready() => break Stop::Done,
                None => {}
            }
        };
        state.current = Some(batch);
        if let Stop::Stalled(point) = &stop {
            state.is_stalled = true;
            drop(state);
            let this = self.this.upgrade().expect("`self` is borrowed from an `Arc`");
            // If nobody will wake the stream, it looks at the point again.
            contain_panic(|| point.timeline.watch(point.value, this)).unwrap_or_else(|| self.wake());
        } else {
            self.inbox.is_claimable.store(true, Relaxed);
            self.list_if_unattended(state);
        }
        !matches!(stop, Stop::NeedsWorker)
    }

    /// `None` if the batch ran out first.
    fn drain(&self, batch: &mut Batch, runner: &mut Runner<'_>, limit: u64) -> Option<Stop> {
        let progress = &self.progress;
        while progress.reached() < limit {
            let operation = batch.next()?;
            match contain_panic(|| self.attempt(batch, &operation.action, runner)) {
                Some(None) => {}
                Some(stop) => return stop,
                None => progress.fail(panicked()),
            }
            if operation.ends_submission {
                progress.advance();
            }
            // This may drop the last reference to objects of any kind, and the runner must still hand the batch back.
            contain_panic(|| batch.pop());
            if self.hints.priority == Level::Low && !runner.is_guest && runner.shared.has_ready() {
                break;
            }
        }
        Some(Stop::Done)
    }

    /// Does one of the batch's actions, unless there is a reason to stop before it.
    fn attempt(&self, batch: &Batch, action: &Action, runner: &mut Runner<'_>) -> Option<Stop> {
        match action {
            Action::Await(point) if point.timeline.reached() < point.value => Some(Stop::Stalled(point.clone())),
            _ if runner.is_guest && !action.suits_guests() => Some(Stop::NeedsWorker),
            _ => {
                // SAFETY: the submitter keeps what the action names alive until `advance` says that it is done.
                unsafe { batch.perform(action, runner, self.id()) }.unwrap_or_else(|fault| self.progress.fail(fault));
                None
            }
        }
    }

    /// Works towards `value` and no further: a later kernel may be waiting for something that this thread has yet to do.
    fn wait_as_guest(&self, value: u64, runner: &mut Runner<'_>) {
        let is_pending = || self.progress.reached() < value;
        while is_pending() {
            let mut is_claimable = false;
            let is_useful = || {
                is_claimable = self.inbox.is_claimable.load(Relaxed);
                is_claimable || !is_pending() || runner.help(Some(self.id()), is_pending)
            };
            if !spin_until(is_useful) || is_claimable && !self.attend(self.state(), runner, value) {
                return;
            }
        }
    }
}

impl Runnable for Queue {
    fn run(self: Arc<Self>, runner: &mut Runner<'_>) {
        let mut state = self.state();
        state.is_listed = false;
        self.attend(state, runner, u64::MAX);
    }
}

/// The point that the stream stalled on is reached.
impl Watcher for Queue {
    fn wake(&self) {
        let mut state = self.state();
        state.is_stalled = false;
        self.inbox.is_claimable.store(true, Relaxed);
        self.list_if_unattended(state);
    }
}

/// In a forked child, whatever was unfinished has failed, and no lock is safe to take.
impl Timeline for Queue {
    fn reached(&self) -> u64 {
        if self.pool.is_inherited() { self.inbox.submitted.load(Relaxed) } else { self.progress.reached() }
    }

    fn wait(&self, value: u64) {
        let is_reached = || self.reached() >= value;
        if is_reached() {
            return;
        }
        if self.hints.throttle == Level::Low {
            self.list_if_unattended(self.state());
            return self.progress.sleep_until(value);
        }
        let mut has_spun = false;
        guest::visit(&self.pool.shared, |runner| {
            self.wait_as_guest(value, runner);
            has_spun = true;
        });
        if !is_reached() {
            self.list_if_unattended(self.state());
            // Spinning could keep a worker that is pinned here from the very work that is waited for.
            let may_spin = !has_spun && self.pool.shared.seats.here().is_none();
            if !(may_spin && spin_until(is_reached)) {
                self.progress.sleep_until(value);
            }
        }
    }

    fn watch(&self, value: u64, watcher: Arc<dyn Watcher>) {
        if self.reached() >= value { watcher.wake() } else { self.progress.watch(value, watcher) }
    }

    fn fault(&self, value: u64) -> Option<Fault> {
        if !self.pool.is_inherited() {
            return self.progress.fault(value);
        }
        (value > self.progress.reached()).then(|| Fault("the command was unfinished when the process forked".into()))
    }
}
