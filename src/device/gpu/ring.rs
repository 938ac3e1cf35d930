//! The hardware compute queues that streams share.
//!
//! A queue pins tens of megabytes for its save area, and the GPU runs only a few at once. So there is a fixed number of
//! rings, each of which makes its queue when it is first used and makes another after losing it.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::kfd::{ComputeQueue, Fences, Packet, Scope, Stall};
use super::open::Gpu;
use super::scratch::Scratch;
use super::sentence;
use super::step::{InFlight, Step};
use crate::device::{Fault, Level, Result};
use crate::process::lock;

/// How long a submitter sleeps before it looks at a full ring again. The ring holds far more work than that.
pub const FULL_RING_PAUSE: Duration = Duration::from_micros(200);

/// How long a ring keeps scratch that no kernel uses.
pub const SCRATCH_PATIENCE: Duration = Duration::from_secs(1);

/// Giving scratch back costs the next launch a new queue, so this much is kept while the ring has a stream.
const KEPT_SCRATCH_BYTES: u64 = 64 << 20;

pub struct Rings {
    /// For the driver's own work, which must not wait behind a long kernel.
    pub service: Ring,
    shared: Vec<Ring>,
    low: Ring,
    high: Ring,
    /// Counts the times that memory changed behind the GPU's level 2 cache.
    outside_writes: AtomicU64,
}

impl Rings {
    pub fn new(count: usize) -> Rings {
        let shared = (0..count).map(|_| Ring::default()).collect();
        let [low, high] = [Level::Low, Level::High].map(|priority| Ring { priority, ..Ring::default() });
        Rings { service: Ring::default(), shared, low, high, outside_writes: AtomicU64::new(0) }
    }

    pub fn all(&self) -> impl Iterator<Item = &Ring> {
        self.shared.iter().chain([&self.low, &self.high, &self.service])
    }

    /// The ring of this priority that has the fewest streams, and its number.
    pub fn choose(&self, priority: Level) -> (usize, &Ring) {
        let rings = self.shared.iter().chain([&self.low, &self.high]).enumerate();
        let rings = rings.filter(|(_, ring)| ring.priority == priority);
        rings.min_by_key(|(_, ring)| ring.streams.load(Ordering::Relaxed)).expect("there is at least one ring")
    }

    /// Makes the next packet of every ring acquire at system scope.
    pub fn note_outside_write(&self) {
        self.outside_writes.fetch_add(1, Ordering::AcqRel);
    }
}

#[derive(Default)]
pub struct Ring {
    pub streams: AtomicUsize,
    priority: Level,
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
}

impl Ring {
    /// Starts a packet behind all earlier ones, waiting for room if need be. `make` is given the queue's address.
    pub fn push<'a>(
        &self,
        gpu: &'static Gpu,
        mut fences: Fences,
        kernel: Option<&Arc<str>>,
        make: impl FnOnce(u64) -> Packet<'a>,
    ) -> Result<Arc<Step>> {
        let step = gpu.steps.begin(&gpu.adapter, Some(self))?;
        loop {
            let mut guard = lock(&self.state);
            let state = &mut *guard;
            // Under the lock, so that no step slips in after a lost GPU's rings were abandoned.
            gpu.check()?;
            let queue = match &mut state.queue {
                Some(queue) => queue,
                closed => closed.insert(ComputeQueue::new(&gpu.adapter, self.priority)?),
            };
            if queue.has_room() {
                let packet = make(queue.address());
                if let Packet::Dispatch(dispatch) = &packet {
                    let writes = gpu.rings.outside_writes.load(Ordering::Acquire);
                    if std::mem::replace(&mut state.outside_writes_seen, writes) != writes {
                        fences.acquire = Scope::System;
                    }
                    state.scratch_wanted |= dispatch.private_bytes != 0;
                }
                state.in_flight.push(step.clone(), kernel.cloned());
                queue.push(&packet, fences, &step.signal);
                return Ok(step);
            }
            drop(guard);
            std::thread::sleep(FULL_RING_PAUSE);
        }
    }

    /// Restarts or replaces a queue that has stopped, and gives back scratch that has long been idle. Returns whether
    /// there is scratch to look at again soon.
    pub fn attend(&self, gpu: &'static Gpu) -> bool {
        let mut state = lock(&self.state);
        if let Err(what) = state.resume(gpu) {
            let culprit = state.in_flight.running_kernel().map_or("a command".into(), |name| format!("kernel {name}"));
            let fault = Fault(format!("{culprit} {what} on {}", gpu.node().chip.name()).into());
            crate::log!("{}", fault.0);
            state.close(&fault);
        }
        let Some(scratch) = &state.scratch else { return false };
        if scratch.wave_bytes * scratch.waves <= KEPT_SCRATCH_BYTES && self.streams.load(Ordering::Relaxed) > 0 {
            return false;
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
        if let Ok(mut state) = self.state.try_lock() {
            state.give_back_scratch();
        }
    }

    pub fn running_kernel(&self) -> Option<Arc<str>> {
        lock(&self.state).in_flight.running_kernel()
    }

    pub fn abandon(&self, fault: &Fault) {
        lock(&self.state).close(fault);
    }
}

impl State {
    /// On failure, what the running command did.
    fn resume(&mut self, gpu: &'static Gpu) -> std::result::Result<(), String> {
        let Some(queue) = &mut self.queue else { return Ok(()) };
        match queue.stall() {
            None => Ok(()),
            Some(Stall::Error(what)) => Err(what.into()),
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

    fn close(&mut self, fault: &Fault) {
        self.queue = None;
        self.scratch = None;
        self.in_flight.fail(fault);
    }
}
