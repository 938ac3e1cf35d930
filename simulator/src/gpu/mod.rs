//! The GPU around its compute units: firmware, address translation and caches.
//!
//! Each GPU is one thread, the `engine`, which owns everything here but the [`Gpu`] that the kernel driver holds.

mod aql;
mod bus;
mod cache;
mod engine;
mod firmware;
mod pm4;
mod scratch;
mod sdma;
mod signal;
mod symbols;

use std::ops::Range;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::{io, mem, thread};

use crate::chip::{Chip, PAGE, host_page};
use crate::isa::TrapHandler;
use crate::memory::{AddressSpace, Region};
use engine::{Engine, Request};

pub const DOORBELLS_PER_PROCESS: u32 = 1024;

/// What `kfd_doorbell_process_slice` computes.
pub fn doorbell_bytes() -> u64 {
    (8 * u64::from(DOORBELLS_PER_PROCESS)).next_multiple_of(host_page())
}
/// The upper halves of flat addresses.
pub const LDS_APERTURE: u32 = 1 << 16;
pub const SCRATCH_APERTURE: u32 = 2 << 16;
pub const VIRTUAL_ADDRESSES: Range<u64> = 0x10000..1 << 47;

/// What a register holds until the client writes to it.
const UNWRITTEN: u64 = 0xdead_beef_dead_beef;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotPresent,
    ReadOnly,
    NoExecute,
}

#[derive(Clone, Copy, Debug)]
pub struct PageFault {
    pub address: u64,
    pub refusal: Refusal,
}

/// The kernel driver, as the GPU sees it.
pub trait Interrupts: Send + Sync {
    /// The mailbox of event `id` has been written.
    fn signal(&self, id: u32);

    /// Whether the client asked to hear of queue errors.
    fn runtime_is_enabled(&self) -> bool;

    fn queue_error(&self, event: u32);

    fn page_fault(&self, gpu: usize, fault: PageFault);

    fn gpu_reset(&self, gpu: usize);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueKind {
    Aql,
    Sdma,
}

/// What the kernel driver tells firmware about a queue.
#[derive(Clone, Copy, Debug)]
pub struct QueueSetup {
    pub id: u32,
    pub kind: QueueKind,
    /// The engine that an SDMA queue runs on.
    pub engine: u32,
    pub ring: u64,
    /// In bytes; a power of two.
    pub ring_size: u64,
    pub read_pointer: u64,
    pub write_pointer: u64,
    /// The index of its doorbell.
    pub doorbell: u32,
    pub save_area: u64,
    /// The size of each XCC's part.
    pub save_area_size: u64,
}

pub struct Gpu {
    pub index: usize,
    pub chip: &'static Chip,
    pub space: AddressSpace,
    pub doorbells: Arc<Region>,
    /// A store to the first register drains the HDP.
    pub mmio: Arc<Region>,
    interrupts: Arc<dyn Interrupts>,
    trap_handler: Mutex<Option<TrapHandler>>,
    /// The engine starts with the first queue.
    engine: OnceLock<Sender<Request>>,
}

impl Gpu {
    pub fn new(index: usize, chip: &'static Chip, interrupts: Arc<dyn Interrupts>) -> io::Result<Self> {
        let mmio = Arc::new(Region::shared(PAGE)?);
        mmio.words()[0].store(UNWRITTEN, std::sync::atomic::Ordering::Relaxed);
        Ok(Self {
            index,
            chip,
            space: AddressSpace::default(),
            doorbells: Arc::new(Region::shared(doorbell_bytes())?),
            mmio,
            interrupts,
            trap_handler: Mutex::default(),
            engine: OnceLock::new(),
        })
    }

    pub fn set_trap_handler(&self, handler: Option<TrapHandler>) {
        *self.trap_handler.lock().expect("a panic ends the process") = handler;
    }

    fn trap_handler(&self) -> Option<TrapHandler> {
        *self.trap_handler.lock().expect("a panic ends the process")
    }

    /// The first queue starts the GPU's thread, so two threads must not call this at once.
    pub fn add_queue(self: &Arc<Self>, setup: QueueSetup, active: bool) -> io::Result<()> {
        if self.engine.get().is_none() {
            let (sender, requests) = mpsc::channel();
            let gpu = self.clone();
            spawn_without_signals(move || Engine::new(gpu).run(&requests))?;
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
