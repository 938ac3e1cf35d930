//! An SDMA engine that streams share.

use std::sync::Arc;

use super::kfd::{CopyQueue, Transfer};
use super::open::Gpu;
use super::ring::FULL_RING_PAUSE;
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

    /// Starts a transfer behind all earlier ones, waiting for room if need be. The engine must have been opened.
    pub fn push(&self, gpu: &'static Gpu, transfer: &Transfer<'_>) -> Result<Arc<Step>> {
        let step = gpu.steps.begin(&gpu.adapter, None)?;
        loop {
            let mut state = self.0.lock();
            gpu.check()?;
            if state.queue.as_mut().expect("only a lost GPU closes it").try_push(transfer, &step.signal) {
                state.in_flight.push(step.clone(), None);
                return Ok(step);
            }
            drop(state);
            std::thread::sleep(FULL_RING_PAUSE);
        }
    }

    pub fn abandon(&self, fault: &Fault) {
        let mut state = self.0.lock();
        state.queue = None;
        state.in_flight.fail(fault);
    }
}
