//! The GPU around its compute units: firmware, address translation and caches.
//!
//! Each GPU is one thread, the `engine`, which owns everything here but the [`Hardware`] that it shares with
//! the kernel driver.

mod aql;
mod bus;
mod cache;
mod engine;
mod firmware;
mod hardware;
mod pm4;
mod queue_setup;
mod scratch;
mod sdma;
mod signal;
mod symbols;

use std::ops::Deref;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::{io, mem, thread};

use crate::chip::Chip;
use engine::{Engine, Request};
pub use hardware::{
    DOORBELLS_PER_PROCESS, Hardware, Interrupts, LDS_APERTURE, PageFault, Refusal, SCRATCH_APERTURE, VIRTUAL_ADDRESSES,
    doorbell_bytes,
};
pub use queue_setup::{QueueKind, QueueSetup};

pub struct Gpu {
    hardware: Arc<Hardware>,
    /// The engine starts with the first queue.
    engine: OnceLock<Sender<Request>>,
}

impl Deref for Gpu {
    type Target = Hardware;

    fn deref(&self) -> &Hardware {
        &self.hardware
    }
}

impl Gpu {
    pub fn new(index: usize, chip: &'static Chip, interrupts: Arc<dyn Interrupts>) -> io::Result<Self> {
        Ok(Self { hardware: Arc::new(Hardware::new(index, chip, interrupts)?), engine: OnceLock::new() })
    }

    /// The first queue starts the GPU's thread, so two threads must not call this at once.
    pub fn add_queue(&self, setup: QueueSetup, active: bool) -> io::Result<()> {
        if self.engine.get().is_none() {
            let (sender, requests) = mpsc::channel();
            let hardware = self.hardware.clone();
            spawn_without_signals(move || Engine::new(hardware).run(&requests))?;
            self.engine.get_or_init(|| sender);
        }
        self.ask(|done| Request::Add { setup, active, done });
        Ok(())
    }

    pub fn activate_queue(&self, id: u32, active: bool) {
        self.ask(|done| Request::Activate { id, active, done });
    }

    /// Abandons the queue's waves. When this returns, the queue touches no memory again.
    pub fn remove_queue(&self, id: u32) {
        self.ask(|done| Request::Remove { id, done });
    }

    pub fn wake(&self) {
        if let Some(engine) = self.engine.get() {
            engine.send(Request::Wake).expect("the engine never ends");
        }
    }

    fn ask(&self, request: impl FnOnce(Sender<()>) -> Request) {
        let (done, answer) = mpsc::channel();
        self.engine.wait().send(request(done)).expect("the engine never ends");
        answer.recv().expect("the engine answers every request");
    }
}

/// A real GPU takes none of the program's signals, and does not quietly vanish when it goes wrong.
fn spawn_without_signals(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // SAFETY: the sets are plain data, and the caller's mask is restored.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let spawned = thread::Builder::new().name("amdocl-sim".into()).spawn(|| {
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err() {
                std::process::abort();
            }
        });
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        spawned.map(drop)
    }
}
