//! The one thread that sleeps on a GPU's events.
//!
//! It always listens for trouble: a queue that wants scratch, a trap, a page fault, a reset. It listens for completions
//! only while someone waits for one, so that launches which nobody watches cost no system call and no interrupt.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::INTERNAL_ERROR;
use super::kfd::Disaster;
use super::open::Gpu;
use super::ring::SCRATCH_PATIENCE;
use super::timeline::GpuTimeline;
use super::trap::TrapHandler;
use crate::device::Result;
use crate::log;
use crate::process;
use crate::sync::Mutex;

/// What a lost interrupt costs a waiter at most.
const BUSY_TIMEOUT: Duration = Duration::from_millis(100);
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

/// How often the monitor looks at what no interrupt is sure to tell it. A full ring holds several times as much work.
const POLL_PERIOD: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Monitor {
    started: AtomicBool,
    listening: AtomicBool,
    /// Those that somebody waits for. The others cost the monitor nothing.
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

    /// To be called after a timeline has gained a sleeper, a watcher or host work.
    pub fn listen(&self, gpu: &Gpu, timeline: Arc<GpuTimeline>) {
        let is_new = !timeline.is_monitored.swap(true, Ordering::SeqCst);
        if is_new {
            self.timelines.lock().push(timeline);
        }
        // The monitor may have heard of a new timeline's completion just before it had that on its list.
        if !self.listening.swap(true, Ordering::SeqCst) || is_new {
            self.interrupt(gpu);
        }
    }

    /// Makes the monitor look at everything again.
    pub fn interrupt(&self, gpu: &Gpu) {
        gpu.adapter.alarm.interrupt().unwrap_or_else(|error| log!("{error}"));
    }

    /// A panic may have left a queue unattended, so it loses the GPU. That ends every step, and later rounds then wake
    /// those who wait.
    fn run(&self, gpu: &'static Gpu) {
        loop {
            if catch_unwind(AssertUnwindSafe(|| self.round(gpu))).is_err() {
                let _ = catch_unwind(AssertUnwindSafe(|| gpu.lose(INTERNAL_ERROR.into())));
                std::thread::sleep(BUSY_TIMEOUT);
            }
        }
    }

    fn round(&self, gpu: &'static Gpu) {
        // Whoever starts to wait from here on may be missed by this round, and so interrupts the next sleep.
        self.listening.store(false, Ordering::SeqCst);
        // A disaster's event stays set, and a lost GPU has no more to say: only host work and waiters can be left.
        if gpu.check().is_err() {
            self.serve_timelines();
            return std::thread::sleep(BUSY_TIMEOUT);
        }
        let needs_attending = gpu.rings.all().filter(|ring| ring.attend(gpu)).count() > 0;
        let overflowing = gpu.rings.all().filter(|ring| ring.refill()).count()
            + gpu.copiers.all().filter(|copier| copier.refill()).count();
        let awaited = self.serve_timelines();
        self.listening.fetch_or(awaited, Ordering::SeqCst);
        let needs_polling = self.timelines.lock().clone().iter().any(|timeline| timeline.needs_polling());
        let timeout = match () {
            () if overflowing > 0 || needs_polling => POLL_PERIOD,
            () if awaited => BUSY_TIMEOUT,
            () if needs_attending => SCRATCH_PATIENCE,
            () => IDLE_TIMEOUT,
        };
        match gpu.adapter.alarm.wait(awaited, timeout) {
            Ok(None) => {}
            Ok(Some(disaster)) => gpu.lose(explain(gpu, &disaster)),
            Err(error) => {
                log!("{error}");
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }

    /// Returns whether someone still waits. A timeline stays listed while it is served, so that a panic drops none.
    fn serve_timelines(&self) -> bool {
        let (listed, mut awaited) = (self.timelines.lock().clone(), false);
        let mut stays = Vec::with_capacity(listed.len());
        for timeline in &listed {
            // A waiter who comes after this lists the timeline anew, and one who came before is seen by `serve`.
            timeline.is_monitored.store(false, Ordering::SeqCst);
            let is_awaited = timeline.serve();
            stays.push(is_awaited && !timeline.is_monitored.swap(true, Ordering::SeqCst));
            awaited |= is_awaited;
        }
        let mut stays = stays.into_iter();
        self.timelines.lock().retain(|_| stays.next().unwrap_or(true));
        awaited
    }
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
    if running.is_empty() {
        return what;
    }
    // A wave goes on for a few instructions before it learns that an access has failed.
    let line = gpu.trap_handler().and_then(TrapHandler::source_line).map(|line| format!(", near {line}"));
    format!("{what}, while running kernel {}{}", running.join(" or "), line.unwrap_or_default())
}
