//! An SDMA engine that streams share.

use std::sync::Arc;

use super::kfd::{CopyQueue, Transfer};
use super::open::Gpu;
use super::step::{InFlight, Step};
use crate::device::{Fault, Result};
use crate::sync::Mutex;

#[derive(Default)]
pub struct Copier(Mutex<State>);

#[derive(Default)]
struct State {
    queue: Option<CopyQueue>,
    in_flight: InFlight,
}

impl Copier {
    /// Makes the engine's queue if it has none. The kernel has only a few, for all processes together.
    pub fn open(&self, gpu: &'static Gpu) -> Result<()> {
        let mut state = self.0.lock();
        gpu.check()?;
        if state.queue.is_none() {
            state.queue = Some(CopyQueue::new(&gpu.adapter)?);
        }
        Ok(())
    }

    /// Queues a transfer behind all earlier ones, and never waits for room. The engine must have been opened.
    pub fn push(&self, gpu: &'static Gpu, transfer: &Transfer<'_>) -> Result<Arc<Step>> {
        let step = gpu.steps.begin(&gpu.adapter, None)?;
        let mut state = self.0.lock();
        gpu.check()?;
        let queue = state.queue.as_mut().expect("only a lost GPU closes it");
        queue.write(transfer, &step.signal);
        if queue.start() == 1 {
            gpu.monitor.interrupt(gpu);
        }
        state.in_flight.push(step.clone(), None);
        Ok(step)
    }

    /// Starts transfers that had no room. Returns whether some are left.
    pub fn refill(&self) -> bool {
        self.0.lock().queue.as_mut().is_some_and(|queue| queue.start() > 0)
    }

    pub fn abandon(&self, fault: &Fault) {
        let mut state = self.0.lock();
        state.queue = None;
        state.in_flight.fail(fault);
    }
}
