//! The GPU's thread: it gives each queue a turn, in a seeded order, and sleeps when none can move.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use super::aql::AqlQueue;
use super::bus::Bus;
use super::firmware::{Crash, Processor};
use super::hardware::{Hardware, PageFault, UNWRITTEN};
use super::queue_setup::{QueueKind, QueueSetup};
use super::sdma::SdmaQueue;
use crate::{counters, options, report};

/// Stores to doorbells and signals wake nobody, so the engine looks at them: after an eighth of the time that it has
/// been idle, within these bounds.
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(20);

pub enum Request {
    Add { setup: QueueSetup, active: bool, done: Sender<()> },
    Activate { id: u32, active: bool, done: Sender<()> },
    Remove { id: u32, done: Sender<()> },
    Wake,
}

struct Queue {
    setup: QueueSetup,
    active: bool,
    processor: Box<dyn Processor>,
    /// The highest value so far: producers may ring out of order.
    doorbell: Option<u64>,
    /// When the doorbell was first rung since the processor last heard it.
    unheard_since: Option<Instant>,
    heard: Option<u64>,
}

impl Queue {
    fn step(&mut self, bus: &mut Bus) -> Result<bool, Crash> {
        let register = &bus.gpu.doorbells.words()[self.setup.doorbell as usize];
        if register.load(Ordering::Relaxed) != UNWRITTEN {
            counters::DOORBELLS.count();
            self.doorbell = self.doorbell.max(Some(register.swap(UNWRITTEN, Ordering::Acquire)));
            self.unheard_since.get_or_insert_with(Instant::now);
        }
        if self.unheard_since.take_if(|since| since.elapsed() >= options::get().stall).is_some() {
            self.heard = self.doorbell;
        }
        self.processor.step(bus, self.heard)
    }
}

pub struct Engine {
    bus: Bus,
    queues: Vec<Queue>,
    order: fastrand::Rng,
}

impl Engine {
    pub fn new(gpu: Arc<Hardware>) -> Self {
        let order = fastrand::Rng::with_seed(options::get().seed);
        Self { bus: Bus::new(gpu), queues: Vec::new(), order }
    }

    pub fn run(mut self, requests: &Receiver<Request>) {
        let mut last_busy = Instant::now();
        loop {
            if self.round() {
                last_busy = Instant::now();
            } else {
                let request = if self.bus.has_crashed || self.queues.is_empty() {
                    requests.recv().ok()
                } else {
                    requests.recv_timeout((last_busy.elapsed() / 8).clamp(SHORTEST_NAP, LONGEST_NAP)).ok()
                };
                request.into_iter().for_each(|request| self.serve(request));
            }
            requests.try_iter().for_each(|request| self.serve(request));
        }
    }

    fn round(&mut self) -> bool {
        self.bus.catch_up();
        self.order.shuffle(&mut self.queues);
        let mut moved = false;
        for index in 0..self.queues.len() {
            let queue = &mut self.queues[index];
            if queue.active && !self.bus.has_crashed {
                let id = queue.setup.id;
                moved |= queue.step(&mut self.bus).unwrap_or_else(|crash| {
                    self.crash(id, crash);
                    false
                });
            }
        }
        moved
    }

    fn serve(&mut self, request: Request) {
        let done = match request {
            Request::Wake => return,
            Request::Add { setup, active, done } => {
                if let Err(fault) = self.add(setup, active) {
                    self.crash(setup.id, fault.into());
                }
                done
            }
            Request::Activate { id, active, done } => {
                for queue in self.queues.iter_mut().filter(|queue| queue.setup.id == id) {
                    queue.active = active;
                    queue.processor.remap();
                }
                done
            }
            Request::Remove { id, done } => {
                self.queues.retain(|queue| queue.setup.id != id);
                done
            }
        };
        done.send(()).expect("the caller waits");
    }

    fn add(&mut self, setup: QueueSetup, active: bool) -> Result<(), PageFault> {
        self.bus.catch_up();
        self.bus.gpu.doorbells.words()[setup.doorbell as usize].store(UNWRITTEN, Ordering::Relaxed);
        let processor: Box<dyn Processor> = match setup.kind {
            QueueKind::Aql => Box::new(AqlQueue::new(setup, &mut self.bus)?),
            QueueKind::Sdma => Box::new(SdmaQueue::new(setup)),
        };
        self.queues.push(Queue { setup, active, processor, doorbell: None, unheard_since: None, heard: None });
        Ok(())
    }

    fn crash(&mut self, queue: u32, crash: Crash) {
        self.bus.has_crashed = true;
        counters::FAULTS.count();
        let gpu = &self.bus.gpu;
        match crash {
            Crash::Fault(fault, culprit) => {
                let culprit = culprit.unwrap_or_else(|| format!("the firmware of queue {queue}"));
                report::note(format_args!("page fault in {culprit}: {}", self.bus.explain(fault)));
                gpu.interrupts.page_fault(gpu.index, fault);
            }
            Crash::Reset => {
                report::note(format_args!("GPU {} was reset", gpu.index));
                gpu.interrupts.gpu_reset(gpu.index);
            }
        }
    }
}
