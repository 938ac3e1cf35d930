//! Memory that a device's commands can address.

use std::fs::File;
use std::ptr::NonNull;

use super::Result;
use crate::process::Kept;

#[derive(Clone, Copy, Debug)]
pub struct MemoryRequest {
    pub bytes: usize,
    /// A power of two.
    pub alignment: usize,
    pub placement: Placement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Where kernels run fastest, or in slower memory if that is full.
    Device,
    /// Where kernels run fastest, or nowhere.
    Fastest,
    /// Host memory at the same address on host and device, consistent at the boundaries of commands.
    Shared,
    /// As `Shared`, and consistent while kernels run.
    Coherent,
}

/// What a device has at the address of some pages of the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mirror {
    /// Memory of its own, which copies keep in step. A [`super::Place`] tells the two apart.
    Twin,
    /// The pages themselves, consistent while kernels run.
    InPlace,
}

/// Freed when dropped, which must not happen while a submitted command names it.
pub trait Allocation: Send + Sync {
    /// The address that kernels and commands use.
    fn address(&self) -> u64;

    /// Where the host can read and write it, if it can.
    fn host_pointer(&self) -> Option<NonNull<u8>>;
}

/// An allocation that other processes may have too.
pub trait ExternalMemory: Allocation {
    fn file(&self) -> &Kept<File>;

    /// Makes later commands see what was written outside. May block.
    fn acquire(&self) -> Result<()>;

    /// Makes what finished commands wrote visible outside. May block.
    fn release(&self) -> Result<()>;
}
