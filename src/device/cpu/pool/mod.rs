//! A device's worker threads, and how work finds them.
//!
//! A worker runs streams that are ready, and joins open teams. With neither it spins for a moment, since handing
//! work to a spinning thread costs a small part of waking one, and then sleeps. The pool is our own because a general one cannot
//! wake a chosen thread, and waking the worker that is pinned to the submitter's own CPU gains nothing.
//!
//! No wake-up is lost, because work is posted before seats are read, a worker sets its seat's state before it looks for
//! work, and all of these accesses are sequentially consistent.

pub mod guest;
mod runner;
mod seats;
mod spin;
mod team;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::host::FloatMode;
use super::memory::Scratch;
use crate::device::{Error, Level, Result};
use crate::process;
use crate::sync::{AtomicUsize, Mutex};
use runner::Teams;
pub use runner::{Runner, panicked};
pub use seats::Binding;
use seats::Seats;
pub use spin::{Padded, spin_until};
pub use team::{Split, Task};

/// Something for one worker to do.
pub trait Runnable: Send + Sync {
    fn run(self: Arc<Self>, runner: &mut Runner<'_>);
}

/// The workers end when this is dropped.
pub struct Pool {
    pub shared: Arc<Shared>,
    /// How many seats have their worker.
    started: Mutex<usize>,
    stack_bytes: usize,
    generation: u32,
}

impl Pool {
    pub fn new(cpus: &[u32], binding: Binding, stack_bytes: usize) -> Pool {
        let seats = Seats::new(cpus, binding);
        let shared = Shared { seats, teams: Teams::new(), ready: Mutex::default(), ready_count: Padded::default() };
        Pool { shared: Arc::new(shared), started: Mutex::new(0), stack_bytes, generation: process::generation() }
    }

    /// Starts the workers that are not running yet.
    pub fn start(&self) -> Result<()> {
        let mut started = self.started.lock();
        for seat in *started..self.shared.seats.count() {
            let shared = self.shared.clone();
            process::spawn_thread_with_stack(&format!("amdocl-cpu-{seat}"), self.stack_bytes, move || {
                shared.serve(seat)
            })
            .map_err(|error| Error::OutOfResources(format!("cannot start the CPU device's threads: {error}")))?;
            *started += 1;
        }
        Ok(())
    }

    /// Whether this process is a fork of the one that has the workers.
    pub fn is_inherited(&self) -> bool {
        self.generation != process::generation()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // Stopping threads that do not exist could wait for a lock that one of them held.
        if !self.is_inherited() {
            self.shared.ready_count.store(STOP, SeqCst);
            self.shared.seats.wake_all();
        }
    }
}

/// In place of the number of ready streams, of which a dropped pool has none.
const STOP: usize = usize::MAX;

/// What a pool's threads share.
pub struct Shared {
    pub seats: Seats,
    teams: Teams,
    /// Highest priority first.
    ready: Mutex<VecDeque<(Level, Arc<dyn Runnable>)>>,
    ready_count: Padded<AtomicUsize>,
}

impl Shared {
    pub fn has_ready(&self) -> bool {
        self.ready_count.load(Relaxed) > 0
    }

    /// Has some worker run `work`.
    pub fn schedule(&self, work: Arc<dyn Runnable>, priority: Level) {
        let mut ready = self.ready.lock();
        let place = ready.partition_point(|(ahead, _)| *ahead >= priority);
        ready.insert(place, (priority, work));
        self.ready_count.store(ready.len(), SeqCst);
        drop(ready);
        self.seats.call_one(self.seats.here());
    }

    fn take_ready(&self, seat: usize) -> Option<Arc<dyn Runnable>> {
        let mut ready = self.ready.lock();
        let ((_, work), left) = (ready.pop_front()?, ready.len());
        self.ready_count.store(left, SeqCst);
        drop(ready);
        // Several submitters may have counted on the same spinning worker.
        if left > 0 {
            self.seats.call_one(Some(seat));
        }
        Some(work)
    }

    fn serve(&self, seat: usize) {
        self.seats.occupy(seat);
        FloatMode::KERNEL.apply();
        let mut runner = Runner { shared: self, seat, scratch: &mut Scratch::default(), is_guest: false };
        while process::contain_panic(|| self.work_until_stopped(&mut runner)).is_none() {}
    }

    fn work_until_stopped(&self, runner: &mut Runner<'_>) {
        loop {
            match self.ready_count.load(SeqCst) {
                STOP => return,
                1.. => self.take_ready(runner.seat).into_iter().for_each(|work| work.run(runner)),
                0 if runner.help(None, || true) => {}
                0 => self.idle(runner),
            }
        }
    }

    /// Returns when there may be something to do.
    fn idle(&self, runner: &mut Runner<'_>) {
        let (seat, is_called) = (runner.seat, || self.ready_count.load(SeqCst) > 0);
        // A worker that shares its CPU with a guest stands down, or the two would take turns for as long as teams keep opening.
        let has_work = || is_called() || self.teams.any_open() && !self.seats.has_guest(seat);
        if !self.seats.spin(seat, has_work) {
            runner.scratch.trim();
            self.seats.sleep(seat, has_work);
        }
    }
}
