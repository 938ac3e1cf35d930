//! The SDMA queues that streams share: one for uploads and one for downloads, so that the two overlap.

use std::sync::Arc;

use super::kfd::{Adapter, CopyQueue, Transfer};
use super::open::Gpu;
use super::quirks::Quirk;
use super::step::{InFlight, Step};
use crate::device::{Fault, Result};
use crate::sync::Mutex;

pub struct Copiers {
    pub upload: Option<Copier>,
    pub download: Option<Copier>,
}

impl Copiers {
    pub fn new(adapter: &Adapter) -> Copiers {
        let (engines, quirks) = (adapter.node.copy_engines, adapter.node.quirks);
        let chooses = engines > 1 && adapter.can_choose_sdma_engine();
        let [upload, download] = if quirks.has(Quirk::SdmaEnginesReversed) { [1, 0] } else { [0, 1] };
        let on = |engine| Copier { engine: chooses.then_some(engine), state: Mutex::default() };
        // Left to itself the kernel takes the first free queue, whose engine depends on what other processes hold.
        let can_download = chooses || !quirks.has(Quirk::Sdma0OnlyUploads);
        Copiers {
            upload: (engines > 0).then(|| on(upload)),
            download: (engines > 0 && can_download).then(|| on(download)),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Copier> {
        self.upload.iter().chain(&self.download)
    }
}

pub struct Copier {
    /// `None` leaves the choice to the kernel.
    engine: Option<u32>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queue: Option<CopyQueue>,
    in_flight: InFlight,
}

impl Copier {
    /// Makes the queue if there is none. The kernel has only a few, for all processes together.
    pub fn open(&self, gpu: &'static Gpu) -> Result<()> {
        let mut state = self.state.lock();
        gpu.check()?;
        if state.queue.is_none() {
            state.queue = Some(CopyQueue::new(&gpu.adapter, self.engine)?);
        }
        Ok(())
    }

    /// Queues a transfer that ends `step` behind all earlier ones, and never waits for room. The queue must have been
    /// opened.
    pub fn push(&self, gpu: &'static Gpu, transfer: &Transfer<'_>, step: &Arc<Step>) -> Result<()> {
        let mut state = self.state.lock();
        gpu.check()?;
        let queue = state.queue.as_mut().expect("only a lost GPU closes it");
        queue.write(transfer, &step.signal);
        if queue.start() == 1 {
            gpu.monitor.interrupt(gpu);
        }
        state.in_flight.push(step.clone(), None);
        Ok(())
    }

    /// Starts transfers that had no room. Returns whether some are left.
    pub fn refill(&self) -> bool {
        self.state.lock().queue.as_mut().is_some_and(|queue| queue.start() > 0)
    }

    pub fn abandon(&self, fault: &Fault) {
        let mut state = self.state.lock();
        state.queue = None;
        state.in_flight.fail(fault);
    }
}
