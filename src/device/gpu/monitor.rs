//! The one thread that sleeps on a GPU's events.
//!
//! It always listens for trouble: a queue that wants scratch, a trap, a page fault, a reset. It listens for completions
//! only while someone waits for one, so that launches which nobody watches cost no system call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::kfd::Disaster;
use super::open::Gpu;
use super::ring::SCRATCH_PATIENCE;
use super::timeline::GpuTimeline;
use crate::device::Result;
use crate::log;
use crate::process;
use crate::sync::Mutex;

/// What a lost interrupt costs a waiter at most.
const BUSY_TIMEOUT: Duration = Duration::from_millis(100);
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Monitor {
    started: AtomicBool,
    listening: AtomicBool,
    /// Those of live streams, and of closed ones that still have work in flight.
    timelines: Mutex<Vec<Arc<GpuTimeline>>>,
}

impl Monitor {
    /// Not to be called by two threads at once.
    pub fn start(&self, gpu: &'static Gpu) -> Result<()> {
        if !self.started.load(Ordering::Relaxed) {
            process::spawn_thread("amdocl-gpu", move || gpu.monitor.run(gpu))?;
            self.started.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    pub fn adopt(&self, timeline: Arc<GpuTimeline>) {
        let mut timelines = self.timelines.lock();
        if timelines.len() == timelines.capacity() {
            timelines.retain(is_needed);
        }
        timelines.push(timeline);
    }

    /// To be called after a timeline has gained a sleeper, a watcher or an errand.
    pub fn listen(&self, gpu: &Gpu) {
        if !self.listening.swap(true, Ordering::SeqCst) {
            gpu.adapter.alarm.interrupt().unwrap_or_else(|error| log!("{error}"));
        }
    }

    fn run(&self, gpu: &'static Gpu) {
        let mut timelines = Vec::new();
        loop {
            // Whoever starts to wait from here on may be missed by this round, and so interrupts the next sleep.
            self.listening.store(false, Ordering::SeqCst);
            let holds_scratch = gpu.rings.all().filter(|ring| ring.attend(gpu)).count() > 0;
            timelines.extend_from_slice(&self.timelines.lock());
            let awaited = timelines.drain(..).filter(|timeline| timeline.serve()).count() > 0;
            self.timelines.lock().retain(is_needed);

            self.listening.fetch_or(awaited, Ordering::SeqCst);
            let timeout = match (awaited, holds_scratch) {
                (true, _) => BUSY_TIMEOUT,
                (false, true) => SCRATCH_PATIENCE,
                (false, false) => IDLE_TIMEOUT,
            };
            // A disaster's event stays set, and a lost GPU has no more to say: only errands can be left.
            if gpu.check().is_err() {
                std::thread::sleep(BUSY_TIMEOUT);
                continue;
            }
            match gpu.adapter.alarm.wait(awaited, timeout) {
                Ok(None) => {}
                Ok(Some(disaster)) => gpu.lose(explain(gpu, &disaster)),
                Err(error) => {
                    log!("{error}");
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
        }
    }
}

fn is_needed(timeline: &Arc<GpuTimeline>) -> bool {
    Arc::strong_count(timeline) > 1 || !timeline.is_idle()
}

fn explain(gpu: &Gpu, disaster: &Disaster) -> String {
    let chip = gpu.node().chip.name();
    let what = match disaster {
        Disaster::PageFault { address, access } => {
            let place = gpu.heap.locate(*address).map(|place| format!(", {place}")).unwrap_or_default();
            format!("memory fault on {chip}: {access} to the page at {address:#x}{place}")
        }
        Disaster::Other(what) => format!("{chip} {what}"),
    };
    let running: Vec<_> = gpu.rings.all().filter_map(|ring| ring.running_kernel()).collect();
    if running.is_empty() { what } else { format!("{what}, while running kernel {}", running.join(" or ")) }
}
