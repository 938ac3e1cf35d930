//! A device's worker threads, and how work finds them.
//!
//! Each compute unit is a seat with one worker. A worker runs streams that are ready, and helps with open jobs. With
//! neither it spins for a moment, since handing work to a spinning thread is fifty times cheaper than waking one, and
//! then sleeps. Rayon owns the threads, but cannot wake a chosen one, and waking the worker that is pinned to the
//! submitter's own CPU is the one choice that gains nothing. So each thread stays in [`Board::serve`].
//!
//! No wake-up is lost, because work is posted before seats are read, a worker sets its seat's state before it looks for
//! work, and all of these accesses are sequentially consistent.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, Thread};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::affinity::{Mask, current_cpu};
use super::job::{Job, Task};
use super::memory::Scratch;
use super::x86::FloatMode;
use crate::device::{Error, Result};
use crate::process::{self, lock};

/// About what it costs to sleep and be woken.
const SPIN_NS: u64 = 50_000;

/// Each thread that takes up a job wakes this many more, so that no one makes all the system calls.
const RECRUITS: usize = 2;

/// Keeps a value off its neighbours' cache lines, which are fetched in pairs.
#[derive(Default)]
#[repr(align(128))]
pub struct Padded<T>(pub T);

#[derive(Clone)]
pub enum Binding {
    /// Each worker stays on its CPU. Together they cover the process's mask, so any host thread may be a guest.
    Pinned,
    /// As `Pinned`, but on only some of the CPUs, and work must not run elsewhere.
    Confined,
    /// Workers move freely among these CPUs.
    Floating(Vec<u32>),
}

/// Something for one worker to do.
pub trait Runnable: Send + Sync {
    fn run(self: Arc<Self>, runner: &mut Runner<'_>);
}

/// A thread while it works for a pool.
pub struct Runner<'a> {
    pub board: &'a Board,
    pub seat: usize,
    pub scratch: &'a mut Scratch,
    pub is_guest: bool,
}

/// The workers end when this is dropped.
pub struct Pool {
    pub board: Arc<Board>,
    threads: Mutex<Option<ThreadPool>>,
    stack_bytes: usize,
    generation: u32,
}

impl Pool {
    pub fn new(cpus: &[u32], binding: Binding, stack_bytes: usize) -> Pool {
        let board = Arc::new(Board::new(cpus, binding));
        Pool { board, threads: Mutex::new(None), stack_bytes, generation: process::generation() }
    }

    /// Starts the workers, unless they are running.
    pub fn start(&self) -> Result<()> {
        let mut threads = lock(&self.threads);
        if threads.is_none() {
            let builder = ThreadPoolBuilder::new()
                .num_threads(self.board.seats.len())
                .stack_size(self.stack_bytes)
                .thread_name(|seat| format!("amdocl-cpu-{seat}"));
            let started = process::with_signals_blocked(|| builder.build())
                .map_err(|error| Error::OutOfResources(format!("cannot start the CPU device's threads: {error}")))?;
            let board = self.board.clone();
            started.spawn_broadcast(move |thread| board.serve(thread.index()));
            *threads = Some(started);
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
        if self.is_inherited() {
            // Stopping threads that do not exist could wait for a lock that one of them held.
            std::mem::forget(std::mem::take(&mut self.threads));
        } else {
            self.board.notices.0.ready.store(STOP, SeqCst);
            (0..self.board.seats.len()).for_each(|seat| _ = self.board.wake(seat));
        }
    }
}

const BUSY: u8 = 0;
const SPINNING: u8 = 1;
const ASLEEP: u8 = 2;

/// In place of the number of ready streams, of which a dropped pool has none.
const STOP: usize = usize::MAX;

#[derive(Default)]
struct Seat {
    cpu: u32,
    state: AtomicU8,
    worker: OnceLock<Thread>,
    /// Host threads that are working or spinning on this CPU. While there are any, jobs leave its worker asleep.
    guests: Padded<AtomicU32>,
}

/// All that a spinning worker reads.
#[derive(Default)]
struct Notices {
    ready: AtomicUsize,
    /// A bit for each job that may have pieces left.
    open_jobs: AtomicU64,
}

pub struct Board {
    seats: Box<[Seat]>,
    seat_of_cpu: Box<[Option<u16>]>,
    binding: Binding,
    mask: Mask,
    notices: Padded<Notices>,
    ready: Mutex<VecDeque<Arc<dyn Runnable>>>,
    /// Each with the `owner` that its leader gave.
    jobs: [OnceLock<Box<(Job, AtomicUsize)>>; 64],
    /// A bit for each job that has a leader.
    led_jobs: Padded<AtomicU64>,
    sleepers: Padded<AtomicUsize>,
    /// Where the host last called from.
    host_seat: Padded<AtomicUsize>,
}

impl Board {
    fn new(cpus: &[u32], binding: Binding) -> Board {
        let seat_of = |cpu| cpus.iter().position(|&it| it == cpu).map(|seat| seat as u16);
        Board {
            seats: cpus.iter().map(|&cpu| Seat { cpu, ..Seat::default() }).collect(),
            seat_of_cpu: (0..=cpus.iter().copied().max().unwrap_or(0)).map(seat_of).collect(),
            binding,
            mask: Mask::of(cpus),
            notices: Padded::default(),
            ready: Mutex::default(),
            jobs: [const { OnceLock::new() }; 64],
            led_jobs: Padded::default(),
            sleepers: Padded::default(),
            host_seat: Padded(usize::MAX.into()),
        }
    }

    pub fn compute_units(&self) -> usize {
        self.seats.len()
    }

    pub fn has_ready(&self) -> bool {
        self.notices.0.ready.load(Relaxed) > 0
    }

    /// Has some worker run `work`.
    pub fn schedule(&self, work: Arc<dyn Runnable>) {
        let mut ready = lock(&self.ready);
        ready.push_back(work);
        self.notices.0.ready.store(ready.len(), SeqCst);
        drop(ready);
        self.call_one(self.seat_here());
    }

    /// Notes that the host is at work on the calling thread's CPU, where spinning would be in its way.
    pub fn note_host(&self) {
        let seat = self.seat_here().unwrap_or(usize::MAX);
        if self.host_seat.0.load(Relaxed) != seat {
            self.host_seat.0.store(seat, Relaxed);
        }
    }

    /// Gives the calling thread a seat, if it may run this device's work. It must then call [`Board::dismiss_guest`].
    pub fn admit_guest(&self) -> Option<usize> {
        let seat = match self.binding {
            Binding::Pinned => self.seat_here()?,
            Binding::Confined => {
                self.seat_here().filter(|_| Mask::of_this_thread().is_some_and(|it| it.is_within(&self.mask)))?
            }
            Binding::Floating(_) => self.seats.len() - 1,
        };
        self.seats[seat].guests.0.fetch_add(1, SeqCst);
        Some(seat)
    }

    pub fn dismiss_guest(&self, seat: usize) {
        if self.seats[seat].guests.0.fetch_sub(1, SeqCst) == 1 && self.notices.0.open_jobs.load(SeqCst) != 0 {
            self.wake(seat);
        }
    }

    fn seat_here(&self) -> Option<usize> {
        match self.binding {
            Binding::Floating(_) => None,
            _ => self.seat_of_cpu.get(current_cpu() as usize)?.map(usize::from),
        }
    }

    fn seats_after(&self, seat: usize) -> impl Iterator<Item = usize> + Clone {
        (seat + 1..self.seats.len()).chain(0..seat)
    }

    /// Sees that some worker will look for ready work, if it can be one that does not compete with the caller.
    fn call_one(&self, here: Option<usize>) {
        let mut others = self.seats_after(here.unwrap_or(0)).chain(here.is_none().then_some(0));
        let is_spinning = |seat: usize| self.seats[seat].state.load(SeqCst) == SPINNING;
        if !others.clone().any(is_spinning) && !others.any(|seat| self.wake(seat)) {
            here.map(|seat| self.wake(seat));
        }
    }

    fn recruit(&self, from: usize) {
        if self.sleepers.0.load(SeqCst) > 0 {
            let vacant = self.seats_after(from).filter(|&seat| self.seats[seat].guests.0.load(SeqCst) == 0);
            vacant.filter(|&seat| self.wake(seat)).take(RECRUITS).for_each(drop);
        }
    }

    /// Whether the worker was asleep.
    fn wake(&self, seat: usize) -> bool {
        let Seat { state, worker, .. } = &self.seats[seat];
        let was_asleep = state.load(SeqCst) == ASLEEP && state.compare_exchange(ASLEEP, BUSY, SeqCst, SeqCst).is_ok();
        if was_asleep {
            worker.wait().unpark();
        }
        was_asleep
    }

    fn take_ready(&self, seat: usize) -> Option<Arc<dyn Runnable>> {
        let mut ready = lock(&self.ready);
        let (work, left) = (ready.pop_front()?, ready.len());
        self.notices.0.ready.store(left, SeqCst);
        drop(ready);
        if left > 0 {
            self.call_one(Some(seat));
        }
        Some(work)
    }

    fn serve(&self, seat: usize) {
        let Seat { cpu, worker, .. } = &self.seats[seat];
        worker.get_or_init(thread::current);
        Mask::of(if let Binding::Floating(cpus) = &self.binding { cpus } else { std::slice::from_ref(cpu) })
            .bind_this_thread();
        FloatMode::KERNEL.apply();
        let mut runner = Runner { board: self, seat, scratch: &mut Scratch::default(), is_guest: false };
        loop {
            match self.notices.0.ready.load(SeqCst) {
                STOP => return,
                1.. => self.take_ready(seat).into_iter().for_each(|work| work.run(&mut runner)),
                0 if runner.help(None, || true) => {}
                0 => self.idle(&mut runner),
            }
        }
    }

    /// Returns when there may be something to do.
    fn idle(&self, runner: &mut Runner<'_>) {
        let (Seat { state, guests, .. }, Notices { ready, open_jobs }) = (&self.seats[runner.seat], &self.notices.0);
        let has_work = || ready.load(SeqCst) > 0 || open_jobs.load(SeqCst) != 0;
        let is_in_the_way = || self.host_seat.0.load(Relaxed) == runner.seat;
        state.store(SPINNING, SeqCst);
        let found = spin_until(|| {
            if is_in_the_way() {
                thread::yield_now();
            }
            has_work()
        });
        // A worker that shares its CPU with a guest stands down, or the two would take turns for as long as jobs come.
        if !found || guests.0.load(Relaxed) > 0 {
            runner.scratch.trim();
            self.sleepers.0.fetch_add(1, SeqCst);
            state.store(ASLEEP, SeqCst);
            if ready.load(SeqCst) == 0 && (open_jobs.load(SeqCst) == 0 || guests.0.load(SeqCst) > 0) {
                while state.load(Acquire) == ASLEEP {
                    thread::park();
                }
            }
            self.sleepers.0.fetch_sub(1, SeqCst);
        }
        state.store(BUSY, SeqCst);
    }
}

impl Runner<'_> {
    /// Runs all of `task`, with whoever comes to help. `None` if there is no memory for it.
    pub fn lead(&mut self, task: &Task<'_>, owner: usize) -> Option<()> {
        let (board, scratch) = (self.board, self.scratch.reserve(task.scratch_bytes)?);
        let is_shared = task.split.count > task.split.grain && board.seats.len() > 1;
        let take_lowest = |led: u64| Some(led | led.checked_add(1)?);
        let Some(led) = is_shared.then(|| board.led_jobs.0.fetch_update(Acquire, Relaxed, take_lowest).ok()).flatten()
        else {
            (task.run)(0..task.split.count, scratch);
            return Some(());
        };
        let index = led.trailing_ones() as usize;
        let (job, job_owner) = &**board.jobs[index].get_or_init(|| Box::new((Job::new(board.seats.len()), 0.into())));
        job_owner.store(owner, Relaxed);
        // SAFETY: the bit in `led_jobs` makes this thread the only leader, and `finish` follows.
        unsafe { job.open(task) };
        board.notices.0.open_jobs.fetch_or(1 << index, SeqCst);
        board.recruit(self.seat);
        job.work(task, self.seat, scratch);
        board.withdraw(index);
        job.finish();
        board.led_jobs.0.fetch_and(!(1 << index), Release);
        Some(())
    }

    /// Helps with an open job, of `owner` if one is given, provided that `is_wanted` holds once the job cannot end.
    /// Returns whether it did.
    pub fn help(&mut self, owner: Option<usize>, is_wanted: impl Fn() -> bool) -> bool {
        let (board, open) = (self.board, self.board.notices.0.open_jobs.load(SeqCst));
        // Workers start at different jobs, so that each job gets some.
        let first = self.seat % open.count_ones().max(1) as usize;
        let indices = (0..64 - open.leading_zeros() as usize).filter(|index| open >> index & 1 == 1);
        indices.clone().skip(first).chain(indices.take(first)).any(|index| {
            let (job, job_owner) = &**board.jobs[index].wait();
            let is_owners = || owner.is_none_or(|owner| owner == job_owner.load(Relaxed));
            let help = |task: &Task<'_>, helpers: u64| {
                let is_fit = is_owners() && is_wanted() && (task.suits_guests || !self.is_guest);
                let scratch = is_fit.then(|| self.scratch.reserve(task.scratch_bytes))??;
                if helpers + 1 < task.grains() {
                    board.recruit(self.seat);
                }
                job.work(task, self.seat, scratch);
                board.withdraw(index);
                Some(())
            };
            is_owners() && job.join(help).flatten().is_some()
        })
    }
}

impl Board {
    /// Only for a member of the job, since its index is reused once all have left.
    fn withdraw(&self, job: usize) {
        if self.notices.0.open_jobs.load(Relaxed) >> job & 1 == 1 {
            self.notices.0.open_jobs.fetch_and(!(1 << job), SeqCst);
        }
    }
}

/// Whether `is_done` came to hold within the time that sleeping would have cost.
pub fn spin_until(mut is_done: impl FnMut() -> bool) -> bool {
    if is_done() {
        return true;
    }
    let deadline = process::now_ns() + SPIN_NS;
    loop {
        std::hint::spin_loop();
        let is_late = process::now_ns() > deadline;
        match is_done() {
            false if !is_late => {}
            done => return done,
        }
    }
}
