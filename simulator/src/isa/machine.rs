//! The interface through which waves reach the rest of the GPU: memory, caches, the clock and interrupts.

use super::Site;

/// The route that a read takes, which decides the permission it needs and the cache that may answer it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// An instruction fetch.
    Instruction,
    /// A scalar load.
    Scalar,
    /// A vector load.
    Vector,
    /// A load with the GLC bit, which misses the compute unit's own caches.
    Coherent,
}

/// A cache that an instruction can invalidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    /// The scalar data cache.
    Scalar,
    /// The vector caches in front of L2.
    Vector,
}

/// A refused access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Denied {
    /// The first byte that could not be reached.
    pub address: u64,
}

/// Memory, time and interrupts, as a wave sees them.
///
/// Adjacent lanes are merged before a call, so an access is a run of up to 1 KiB that may cross pages.
pub trait Machine {
    fn read(&mut self, path: Path, address: u64, bytes: &mut [u8]) -> Result<(), Denied>;

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Denied>;

    /// Replaces the aligned value of `size` bytes (4 or 8) at `address` with `update` of it, and returns the old one.
    fn atomic(&mut self, address: u64, size: usize, update: &dyn Fn(u64) -> u64) -> Result<u64, Denied>;

    fn invalidate(&mut self, cache: Cache);

    /// The GPU's real-time counter.
    fn clock(&mut self) -> u64;

    /// A wave sent `MSG_INTERRUPT` with `data` in M0. In a trap handler, `site` is where the wave trapped.
    fn interrupt(&mut self, data: u32, site: &Site);
}
