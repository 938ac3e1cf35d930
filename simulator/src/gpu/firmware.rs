//! The interface through which the GPU's thread (`engine.rs`) drives the packet processor of a queue, whether AQL or
//! SDMA.

use super::PageFault;
use super::bus::Bus;

/// What stops every queue of a GPU for good.
pub enum Crash {
    /// With the work-item that caused it, unless firmware did.
    Fault(PageFault, Option<String>),
    Reset,
}

impl From<PageFault> for Crash {
    fn from(fault: PageFault) -> Self {
        Self::Fault(fault, None)
    }
}

/// The firmware behind one queue.
pub trait Processor {
    /// Does a bounded amount of work, given the doorbell's value if it has ever been rung. Says whether anything moved.
    fn step(&mut self, bus: &mut Bus, doorbell: Option<u64>) -> Result<bool, Crash>;

    /// The kernel has taken the queue off the hardware, so firmware forgets what it has cached of it.
    fn remap(&mut self) {}
}
