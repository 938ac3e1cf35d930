//! The hardware compute queues that streams share.
//!
//! A queue pins tens of megabytes for its save area, and the GPU runs only a few at once. So there is a fixed number of
//! rings, each of which makes its queue when it is first used and makes another after losing it.
//!
//! Nobody waits for room in a ring, since a submitter holds locks that other queues and devices need. Packets that do
//! not fit *overflow* into the host's memory, and the monitor moves them on.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::kfd::{ComputeQueue, Dispatch, Fences, Packet, Scope, Stall};
use super::open::Gpu;
use super::printf::PrintSlot;
use super::quirks::Quirk;
use super::scratch::Scratch;
use super::sentence;
use super::step::{InFlight, Step};
use super::trap::TrapHandler;
use crate::device::{Fault, Level, Result};
use crate::sync::Mutex;

/// With more packets than this waiting for room, [`Ring::pace`] holds a submitter back.
const MOST_OVERFLOW: usize = 16 << 10;

/// The GPU takes far longer for that many packets, so it does not run dry meanwhile.
const PACING_PAUSE: Duration = Duration::from_millis(10);

/// How long a ring keeps scratch that no kernel uses.
pub const SCRATCH_PATIENCE: Duration = Duration::from_secs(1);

/// Giving scratch back costs the next launch a new queue, so this much is kept while the ring has a stream.
const KEPT_SCRATCH_BYTES: u64 = 64 << 20;

/// How long a wave's memory violation waits for the kernel's report of the page fault, which names the page.
const PAGE_FAULT_PATIENCE: Duration = Duration::from_millis(500);

/// A write-back takes microseconds, unless it is behind a blit for which no compute unit is free.
const WRITE_BACK_PATIENCE: Duration = Duration::from_secs(2);

pub struct Rings {
    /// For the driver's own work, which must not wait behind a long kernel. It needs no scratch, so nothing is freed
    /// under its lock.
    pub service: Ring,
    shared: Vec<Ring>,
    low: Ring,
    high: Ring,
    /// Counts the times that memory changed behind the GPU's level 2 cache.
    outside_writes: AtomicU64,
    /// Counts the dispatches that leave dirty lines in that cache.
    dirtying_dispatches: AtomicU64,
    /// How many of those are known to have been written back.
    written_back: AtomicU64,
}

impl Rings {
    pub fn new(count: usize) -> Rings {
        let shared = (0..count).map(|_| Ring::default()).collect();
        let [low, high] = [Level::Low, Level::High].map(|priority| Ring { priority, ..Ring::default() });
        let (service, outside_writes, dirtying_dispatches, written_back) = Default::default();
        Rings { service, shared, low, high, outside_writes, dirtying_dispatches, written_back }
    }

    pub fn all(&self) -> impl Iterator<Item = &Ring> {
        self.shared.iter().chain([&self.low, &self.high, &self.service])
    }

    /// The ring of this priority that has the fewest streams.
    pub fn choose(&self, priority: Level) -> &Ring {
        let rings = self.shared.iter().chain([&self.low, &self.high]).filter(|ring| ring.priority == priority);
        rings.min_by_key(|ring| ring.streams.load(Ordering::Relaxed)).expect("there is at least one ring")
    }

    /// Makes the next packet of every ring acquire at system scope.
    pub fn note_outside_write(&self) {
        self.outside_writes.fetch_add(1, Ordering::AcqRel);
    }

    /// Makes sure that the level 2 cache holds back nothing that finished dispatches wrote, and returns whether it could.
    /// It polls for a bounded time, since the caller may be the monitor or hold a lock that the monitor needs.
    pub fn write_back(&self, gpu: &'static Gpu) -> bool {
        let dispatches = self.dirtying_dispatches.load(Ordering::Acquire);
        if dispatches == self.written_back.load(Ordering::Acquire) {
            return true;
        }
        let all_have_ended =
            self.all().all(|ring| ring.state.try_lock().is_some_and(|mut state| state.in_flight.is_idle()));
        let fences = Fences { acquire: Scope::Agent, release: Scope::System };
        let Ok(step) = self.service.push(gpu, fences, Notice::default(), None, |_| Packet::Barrier(&[])) else {
            return false;
        };
        let began = Instant::now();
        while !step.is_done() && began.elapsed() < WRITE_BACK_PATIENCE {
            std::thread::sleep(began.elapsed() / 8);
        }
        let is_clean = step.is_done() && step.fault().is_none();
        if is_clean && all_have_ended {
            self.written_back.fetch_max(dispatches, Ordering::AcqRel);
        }
        is_clean
    }
}

/// What the host wants to learn of a packet. Both cost the GPU time, so neither is the default.
#[derive(Clone, Copy, Default)]
pub struct Notice {
    pub interrupt: bool,
    pub timestamps: bool,
}

/// A packet, with the name of its kernel if that is the program's.
pub type Named<'a> = (&'a Dispatch, Option<&'a Arc<str>>);

/// Packets that go to a ring together.
pub struct Run<'a> {
    pub packets: &'a [Named<'a>],
    /// With timestamps each packet has a step, and otherwise only the last.
    pub notice: Notice,
    /// Names them all.
    pub kernels: Option<&'a Arc<str>>,
    /// Of the last packet.
    pub release: Scope,
}

#[derive(Default)]
pub struct Ring {
    pub streams: AtomicUsize,
    pub printf: PrintSlot,
    priority: Level,
    /// The packets that wait for room. Written under the lock.
    overflow: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queue: Option<ComputeQueue>,
    /// Declared after the queue, which uses it.
    scratch: Option<Scratch>,
    /// Set by launches, and turned into a time by the monitor.
    scratch_wanted: bool,
    scratch_last_wanted: Option<Instant>,
    in_flight: InFlight,
    outside_writes_seen: u64,
    violation_seen: Option<Instant>,
}

impl Ring {
    /// Queues a packet behind all earlier ones. `make` is given the queue's address.
    pub fn push<'a>(
        &self,
        gpu: &'static Gpu,
        fences: Fences,
        notice: Notice,
        kernel: Option<&Arc<str>>,
        make: impl FnOnce(u64) -> Packet<'a>,
    ) -> Result<Arc<Step>> {
        let step = self.begin_step(gpu, notice.interrupt)?;
        let mut state = self.lock_open(gpu, notice)?;
        let packet = make(state.queue().address());
        state.write(gpu, &packet, fences, Some((step.clone(), kernel.cloned())));
        self.start(gpu, &mut state);
        Ok(step)
    }

    /// Queues the packets, of which there is at least one, with one doorbell. Returns their steps.
    pub fn push_run(&self, gpu: &'static Gpu, run: &Run<'_>) -> Result<SmallVec<[Arc<Step>; 1]>> {
        let (mut state, count) = (self.lock_open(gpu, run.notice)?, run.packets.len());
        let first_with_step = if run.notice.timestamps { 0 } else { count - 1 };
        let steps =
            (first_with_step..count).map(|index| self.begin_step(gpu, run.notice.interrupt && index + 1 == count));
        let steps: SmallVec<[_; 1]> = steps.collect::<Result<_>>()?;
        for (index, &(&dispatch, kernel)) in run.packets.iter().enumerate() {
            let release = if index + 1 == count { run.release } else { Scope::Agent };
            let kernel = if run.notice.timestamps { kernel } else { run.kernels };
            let step = index.checked_sub(first_with_step).map(|index| (steps[index].clone(), kernel.cloned()));
            state.write(gpu, &Packet::Dispatch(dispatch), Fences { acquire: Scope::Agent, release }, step);
        }
        self.start(gpu, &mut state);
        Ok(steps)
    }

    /// Tries to bring about an interrupt when `step`, one of this ring's, ends. Returns whether that is sure to come.
    pub fn announce(&self, gpu: &'static Gpu, step: &Arc<Step>) -> bool {
        if step.is_announced() {
            return true;
        }
        let mut state = self.state.lock();
        // Behind later packets a barrier would tell too late, and they may even be waiting for the host.
        if state.in_flight.ends_with(step)
            && let Ok(barrier) = self.begin_step(gpu, true)
        {
            let fences = Fences { acquire: Scope::Agent, release: Scope::Agent };
            state.write(gpu, &Packet::Barrier(&[]), fences, Some((barrier, None)));
            self.start(gpu, &mut state);
            step.note_announced();
            return true;
        }
        step.signal.request_interrupt();
        false
    }

    fn begin_step(&self, gpu: &Gpu, interrupts: bool) -> Result<Arc<Step>> {
        let step = gpu.steps.begin(&gpu.adapter, Some(self))?;
        if interrupts {
            step.signal.request_interrupt();
            step.note_announced();
        }
        Ok(step)
    }

    fn lock_open(&self, gpu: &'static Gpu, notice: Notice) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        // Under the lock, so that no step slips in after a lost GPU's rings were abandoned.
        gpu.check()?;
        if state.queue.is_none() {
            state.queue = Some(ComputeQueue::new(&gpu.adapter, self.priority)?);
        }
        if notice.timestamps {
            state.queue().enable_timestamps()?;
        }
        Ok(state)
    }

    fn start(&self, gpu: &Gpu, state: &mut State) {
        let overflow = state.queue().start();
        if overflow > 0 && self.overflow.load(Ordering::Relaxed) == 0 {
            gpu.monitor.interrupt(gpu);
        }
        self.overflow.store(overflow, Ordering::Relaxed);
    }

    /// Starts packets that had no room. Returns whether some are left.
    pub fn refill(&self) -> bool {
        let mut state = self.state.lock();
        let overflow = state.queue.as_mut().map_or(0, ComputeQueue::start);
        self.overflow.store(overflow, Ordering::Relaxed);
        overflow > 0
    }

    /// Waits while the overflow is large and shrinks. A GPU that stands still may be waiting for the caller.
    pub fn pace(&self) {
        let mut before = usize::MAX;
        loop {
            let overflow = self.overflow.load(Ordering::Relaxed);
            if overflow <= MOST_OVERFLOW || overflow >= before {
                return;
            }
            before = overflow;
            std::thread::sleep(PACING_PAUSE);
        }
    }

    /// Restarts or replaces a queue that has stopped, and gives back scratch that has long been idle. Returns whether
    /// there is something to look at again soon.
    pub fn attend(&self, gpu: &'static Gpu) -> bool {
        let mut state = self.state.lock();
        if let Err(what) = state.resume(gpu) {
            let culprit = state.in_flight.running_kernel().map_or("a command".into(), |name| format!("kernel {name}"));
            let line = gpu.trap_handler().and_then(TrapHandler::source_line).map(|line| format!(", at {line}"));
            let fault =
                Fault(format!("{culprit} {what} on {}{}", gpu.node().chip.name(), line.unwrap_or_default()).into());
            crate::log!("{}", fault.0);
            // Only when the queue is gone have its waves stopped writing the record.
            state.queue = None;
            gpu.trap_handler().into_iter().for_each(TrapHandler::forget);
            self.close(&mut state, &fault);
        }
        let Some(scratch) = &state.scratch else { return state.violation_seen.is_some() };
        if scratch.wave_bytes * scratch.waves <= KEPT_SCRATCH_BYTES && self.streams.load(Ordering::Relaxed) > 0 {
            return state.violation_seen.is_some();
        }
        if std::mem::take(&mut state.scratch_wanted) {
            state.scratch_last_wanted = Some(Instant::now());
        }
        if state.scratch_last_wanted.is_none_or(|last| last.elapsed() >= SCRATCH_PATIENCE) {
            state.give_back_scratch();
        }
        state.scratch.is_some()
    }

    /// Does nothing if the ring is in use, by this thread too.
    pub fn give_back_scratch(&self) {
        if let Some(mut state) = self.state.try_lock() {
            state.give_back_scratch();
        }
    }

    pub fn running_kernel(&self) -> Option<Arc<str>> {
        self.state.lock().in_flight.running_kernel()
    }

    pub fn abandon(&self, fault: &Fault) {
        self.close(&mut self.state.lock(), fault);
    }

    fn close(&self, state: &mut State, fault: &Fault) {
        state.queue = None;
        state.scratch = None;
        state.violation_seen = None;
        self.overflow.store(0, Ordering::Relaxed);
        self.printf.abandon();
        state.in_flight.fail(fault);
    }
}

impl State {
    fn queue(&mut self) -> &mut ComputeQueue {
        self.queue.as_mut().expect("`lock_open` opened it")
    }

    /// A packet without a step must be followed by one that has one, before the ring is unlocked.
    fn write(
        &mut self,
        gpu: &Gpu,
        packet: &Packet<'_>,
        mut fences: Fences,
        step: Option<(Arc<Step>, Option<Arc<str>>)>,
    ) {
        if let Packet::Dispatch(dispatch) = packet {
            let (writes, quirks) = (gpu.rings.outside_writes.load(Ordering::Acquire), gpu.node().quirks);
            if std::mem::replace(&mut self.outside_writes_seen, writes) != writes
                || quirks.has(Quirk::NeedsSystemAcquire)
            {
                fences.acquire = Scope::System;
            }
            if quirks.has(Quirk::CachesSystemMemory) {
                fences.release = Scope::System;
            }
            if fences.release == Scope::Agent {
                gpu.rings.dirtying_dispatches.fetch_add(1, Ordering::AcqRel);
            }
            self.scratch_wanted |= dispatch.private_bytes != 0;
        }
        self.queue().write(packet, fences, step.as_ref().map(|(step, _)| &step.signal));
        step.into_iter().for_each(|(step, kernel)| self.in_flight.push(step, kernel));
    }

    /// On failure, what the running command did.
    fn resume(&mut self, gpu: &'static Gpu) -> std::result::Result<(), String> {
        let Some(queue) = &mut self.queue else { return Ok(()) };
        match queue.stall() {
            None => Ok(()),
            Some(Stall::Error(what)) => Err(what.into()),
            Some(Stall::MemoryViolation) => {
                let is_overdue = self.violation_seen.get_or_insert_with(Instant::now).elapsed() > PAGE_FAULT_PATIENCE;
                if is_overdue { Err("violated memory protection".into()) } else { Ok(()) }
            }
            Some(Stall::Scratch { private_bytes, lanes }) => {
                // A stopped queue has no waves, so its old scratch can go first and leave room.
                self.scratch = None;
                let scratch = Scratch::allocate(gpu, private_bytes, lanes).map_err(|error| {
                    format!("needs {private_bytes} bytes of private memory for each work-item, and {}", sentence(error))
                })?;
                queue.resume_with_scratch(scratch.address(), scratch.wave_bytes, scratch.waves);
                (self.scratch, self.scratch_wanted) = (Some(scratch), true);
                Ok(())
            }
        }
    }

    /// Firmware may have cached the scratch's address, so the queue goes with it.
    fn give_back_scratch(&mut self) {
        if self.scratch.is_some() && self.in_flight.is_idle() {
            self.queue = None;
            self.scratch = None;
        }
    }
}
