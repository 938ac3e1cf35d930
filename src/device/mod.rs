//! The seam between the object model and the hardware.
//!
//! A backend sees addresses, bytes and points on timelines. It validates nothing: `platform` has done that.

mod card;
mod command;
pub mod cpu;
mod elf;
pub mod gpu;
mod info;
mod memory;
mod pages;
mod replay;
mod stream;

use std::any::Any;
use std::fs::File;
use std::sync::Arc;

use amdocl_abi::kernel::KernelCode;

use crate::toolchain::Recipe;
pub use card::{Card, PciAddress};
pub use command::{Command, Grid, Launch, Place};
pub use info::{AffinityDomains, DeviceInfo};
pub use memory::{Allocation, ExternalMemory, MemoryRequest, Mirror, Placement};
pub use replay::{Plan, Prepared, Replay, note_kernel_times};
pub use stream::{Fault, Hints, Level, Observe, Point, Stream, Timeline, Times, Watcher};

/// Why a backend could not do what was asked. Each text is a sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    OutOfHostMemory,
    OutOfDeviceMemory,
    OutOfResources(String),
    /// The device cannot be used, or no longer.
    Unavailable(String),
    /// The device does not offer this way of partitioning.
    UnsupportedPartition,
    /// A count is out of range, or the counts exceed the device.
    InvalidPartitionCount,
    /// The scheme is offered, but cannot split this device.
    PartitionFailed,
}

pub type Result<T> = std::result::Result<T, Error>;

pub trait Device: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// The CPU is none.
    fn card(&self) -> Option<&Card> {
        None
    }

    /// What no process has taken yet. Only asked of a card.
    fn free_memory_bytes(&self) -> Result<u64> {
        Err(Error::Unavailable("the device does not tell how much of its memory is free".into()))
    }

    /// Whether the device takes work from this process. Opens it to find out.
    fn is_available(&self) -> bool {
        true
    }

    /// The domains that split this device in more than one part. May be slow, so it is not part of `info`.
    fn affinity_domains(&self) -> AffinityDomains;

    fn partition(&self, scheme: &Scheme) -> Result<Partition>;

    fn allocate(&self, request: &MemoryRequest) -> Result<Box<dyn Allocation>>;

    /// Zeroed memory whose file shows nothing else, now or after it is freed.
    fn allocate_exportable(&self, bytes: usize) -> Result<Box<dyn ExternalMemory>>;

    /// The file has at least `bytes`. Fails if the device cannot use it in place.
    fn import(&self, file: File, bytes: usize, is_writable: bool) -> Result<Box<dyn ExternalMemory>>;

    /// Makes a range of host addresses valid on a device outside the host's memory domain. The placement is a twin's.
    ///
    /// # Safety
    /// The range is whole pages of the caller's, which outlive the result. No other mirror on this device overlaps it.
    unsafe fn mirror(
        &self,
        _address: u64,
        _bytes: usize,
        _kind: Mirror,
        _placement: Placement,
    ) -> Result<Box<dyn Allocation>> {
        unreachable!("the host's domain has the pages already")
    }

    /// Lets commands use the program's memory in place, at an address of the device's own, and consistent as
    /// [`Placement::Shared`] memory is. It fails for pages that the device cannot be given.
    ///
    /// # Safety
    /// The range stays mapped while any command uses the result.
    unsafe fn pin(&self, _address: u64, _bytes: usize) -> Result<Box<dyn Allocation>> {
        unreachable!("the host's domain has the pages already")
    }

    /// Whether copies on this device can read the memory of another GPU's domain. The first call may block.
    fn can_read_from(&self, _domain: u32) -> bool {
        false
    }

    /// Lets later copies on this device read the allocation at `address` in a domain that it can read from, as the
    /// commands that have finished there left it.
    fn borrow(&self, _domain: u32, _address: u64) -> Result<()> {
        unreachable!("the device reads from no other domain")
    }

    /// The result runs on this device and on any device with the same root. A backend may use `recipe` to make other
    /// code for the kernel.
    fn load(&self, code: &KernelCode, recipe: Option<Recipe>) -> Result<Arc<dyn Executable>>;

    /// Does in advance all that it can of a launch, a copy or a fill, for [`Command::Replay`] on any of its streams.
    fn prepare(&self, command: &Command<'_>) -> Result<Plan>;

    fn open_stream(&self, hints: Hints) -> Result<Box<dyn Stream>>;
}

/// A loaded kernel. A backend is only ever given its own.
pub trait Executable: Any + Send + Sync {
    /// The largest group that runs on the device. Zero if the kernel needs more than the device has.
    fn max_group_size(&self) -> usize;

    /// A good group size for a launch that names none. With `must_divide`, it divides `global_size`.
    fn suggest_group_size(&self, global_size: [usize; 3], must_divide: bool) -> [usize; 3];
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scheme {
    Equally(usize),
    ByCounts(Vec<usize>),
    /// Exactly one domain.
    ByAffinity(AffinityDomains),
}

pub struct Partition {
    pub children: Vec<Arc<dyn Device>>,
    /// The scheme as applied: "next partitionable" is replaced by the domain that was chosen.
    pub applied: Scheme,
}
