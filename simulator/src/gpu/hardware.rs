//! What a GPU's thread and the kernel driver both reach: its address space, its registers and its interrupts.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::chip::{Chip, PAGE, host_page};
use crate::isa::TrapHandler;
use crate::memory::{AddressSpace, Region};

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
pub const UNWRITTEN: u64 = 0xdead_beef_dead_beef;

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

pub struct Hardware {
    pub index: usize,
    pub chip: &'static Chip,
    pub space: AddressSpace,
    pub doorbells: Arc<Region>,
    /// A store to the first register drains the HDP.
    pub mmio: Arc<Region>,
    pub(super) interrupts: Arc<dyn Interrupts>,
    trap_handler: Mutex<Option<TrapHandler>>,
}

impl Hardware {
    pub(super) fn new(index: usize, chip: &'static Chip, interrupts: Arc<dyn Interrupts>) -> io::Result<Self> {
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
        })
    }

    pub fn set_trap_handler(&self, handler: Option<TrapHandler>) {
        *self.trap_handler.lock().expect("a panic ends the process") = handler;
    }

    pub(super) fn trap_handler(&self) -> Option<TrapHandler> {
        *self.trap_handler.lock().expect("a panic ends the process")
    }
}
