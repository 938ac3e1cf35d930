//! The unit of work that something can wait for: a packet, an SDMA transfer, or some work on the host.

use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use super::kfd::{Adapter, Signal};
use super::open::Gpu;
use super::recycler::Recycler;
use super::ring::Ring;
use crate::device::{Fault, Result};
use crate::sync::Mutex;

const FIRST_STEPS: usize = 256;

/// Every profiled command keeps its timestamps in a step until the host collects them, so programs that profile need
/// many, and would see the pool's growth in their timings.
const PROFILING_STEPS: usize = 4096;

pub struct Step {
    pub signal: Signal,
    /// The ring that runs it, or null. Only ever compared.
    ring: AtomicPtr<Ring>,
    /// Whether the monitor is sure to hear of its end.
    is_announced: AtomicBool,
    ending: Mutex<Option<Ending>>,
}

/// How a step ended, if the GPU did not end it.
#[derive(Clone)]
pub enum Ending {
    /// The host did the work, between these times.
    OnHost([u64; 2]),
    Failed(Fault),
}

impl Step {
    pub fn is_done(&self) -> bool {
        self.signal.is_complete()
    }

    pub fn is_on(&self, ring: &Ring) -> bool {
        ptr::eq(self.ring.load(Ordering::Relaxed), ring)
    }

    pub fn is_announced(&self) -> bool {
        self.is_announced.load(Ordering::Acquire)
    }

    /// An interrupt is sure to come with the step's end, or right behind it.
    pub fn note_announced(&self) {
        self.is_announced.store(true, Ordering::Release);
    }

    pub fn end(&self, ending: Ending) {
        *self.ending.lock() = Some(ending);
        self.signal.complete();
    }

    pub fn fault(&self) -> Option<Fault> {
        match &*self.ending.lock() {
            Some(Ending::Failed(fault)) => Some(fault.clone()),
            _ => None,
        }
    }

    /// When a finished step started and ended, on the host's clock.
    pub fn times(&self, gpu: &Gpu) -> Option<[u64; 2]> {
        match *self.ending.lock() {
            Some(Ending::OnHost(times)) => Some(times),
            Some(Ending::Failed(_)) => None,
            None => self.signal.ticks().map(|ticks| gpu.clock.to_host(&gpu.adapter, ticks)),
        }
    }
}

#[derive(Default)]
pub struct Steps(Mutex<Recycler<Step>>);

impl Steps {
    /// A step that is not done. One of a ring ends without an interrupt, unless that is asked for.
    pub fn begin(&self, adapter: &Adapter, ring: Option<&Ring>) -> Result<Arc<Step>> {
        let step = self.0.lock().take(|count| make(adapter, count.max(FIRST_STEPS)))?;
        *step.ending.lock() = None;
        step.ring.store(ring.map_or(ptr::null(), ptr::from_ref).cast_mut(), Ordering::Relaxed);
        step.is_announced.store(ring.is_none(), Ordering::Relaxed);
        step.signal.arm();
        Ok(step)
    }

    pub fn deepen_for_profiling(&self, adapter: &Adapter) -> Result<()> {
        let mut pool = self.0.lock();
        let missing = PROFILING_STEPS.saturating_sub(pool.size());
        if missing > 0 {
            pool.add(make(adapter, missing)?);
        }
        Ok(())
    }
}

fn make(adapter: &Adapter, count: usize) -> Result<Vec<Step>> {
    let step =
        |signal| Step { signal, ring: AtomicPtr::default(), is_announced: false.into(), ending: Mutex::default() };
    Ok(Signal::many(adapter, count)?.into_iter().map(step).collect())
}

/// The steps that one hardware queue has yet to finish, each with the name of its kernel if it has one.
#[derive(Default)]
pub struct InFlight(VecDeque<(Arc<Step>, Option<Arc<str>>)>);

impl InFlight {
    pub fn push(&mut self, step: Arc<Step>, kernel: Option<Arc<str>>) {
        self.prune();
        self.0.push_back((step, kernel));
    }

    fn prune(&mut self) {
        while self.0.pop_front_if(|(step, _)| step.is_done()).is_some() {}
    }

    pub fn is_idle(&mut self) -> bool {
        self.prune();
        self.0.is_empty()
    }

    pub fn ends_with(&self, step: &Arc<Step>) -> bool {
        self.0.back().is_some_and(|(last, _)| Arc::ptr_eq(last, step))
    }

    pub fn running_kernel(&mut self) -> Option<Arc<str>> {
        self.prune();
        self.0.front()?.1.clone()
    }

    /// The queue must have stopped for good.
    pub fn fail(&mut self, fault: &Fault) {
        for (step, _) in self.0.drain(..).filter(|(step, _)| !step.is_done()) {
            step.end(Ending::Failed(fault.clone()));
        }
    }
}
