//! Memory that other processes have too, as a mapping of the file behind a descriptor.

use std::fs::File;
use std::io::ErrorKind;
use std::ptr::NonNull;
use std::sync::Arc;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals};
use rustix::io::Errno;
use rustix::ioctl::{Opcode, Setter, ioctl, opcode};

use super::budget::{Budget, Charge};
use super::memory::map_file;
use crate::device::pages::Pages;
use crate::device::{Allocation, Error, ExternalMemory, Result};
use crate::files;
use crate::process::Kept;

/// From `linux/dma-buf.h`.
const DMA_BUF_IOCTL_SYNC: Opcode = opcode::write::<u64>(b'b', 0);
const SYNC_READ: u64 = 1;
const SYNC_WRITE: u64 = 2;
const SYNC_END: u64 = 4;

pub struct MappedFile {
    pages: Pages,
    file: Kept<File>,
    is_writable: bool,
    /// Imported memory is its maker's to count.
    _charge: Option<Charge>,
}

impl MappedFile {
    /// The size is sealed, or another process could shrink the file and so kill this one at its next access.
    pub fn create(bytes: usize, budget: &Arc<Budget>) -> Result<MappedFile> {
        let charge = Charge::new(budget, bytes)?;
        let failure = |error| Error::OutOfResources(format!("cannot make a memory file: {error}"));
        let file = files::in_memory(c"amdocl", MemfdFlags::ALLOW_SEALING).map_err(failure)?;
        files::require_room(bytes as u64).and_then(|()| file.set_len(bytes as u64)).map_err(failure)?;
        let seals = SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL;
        fcntl_add_seals(&file, seals).map_err(|error| failure(error.into()))?;
        Ok(MappedFile { _charge: Some(charge), ..MappedFile::open(file, bytes, true)? })
    }

    pub fn open(file: File, bytes: usize, is_writable: bool) -> Result<MappedFile> {
        let pages = map_file(&file, bytes, is_writable).map_err(|error| match error.kind() {
            ErrorKind::OutOfMemory => Error::OutOfHostMemory,
            _ => Error::OutOfResources(format!("the descriptor cannot be mapped: {error}")),
        })?;
        Ok(MappedFile { pages, file: Kept::new(file), is_writable, _charge: None })
    }

    /// A dma-buf's maker must hear when the CPU starts and stops using it. Other files do not know the call.
    fn announce(&self, stage: u64) -> Result<()> {
        // If the host has closed the descriptor, the mapping still holds the memory.
        let Ok(file) = self.file.get() else { return Ok(()) };
        let flags = stage | SYNC_READ | if self.is_writable { SYNC_WRITE } else { 0 };
        loop {
            // SAFETY: the call reads 64 bits.
            match unsafe { ioctl(file, Setter::<DMA_BUF_IOCTL_SYNC, u64>::new(flags)) } {
                Err(Errno::INTR | Errno::AGAIN) => {}
                Ok(()) | Err(Errno::NOTTY) => return Ok(()),
                Err(error) => {
                    return Err(Error::OutOfResources(format!("the dma-buf refused the CPU's access: {error}")));
                }
            }
        }
    }
}

impl Allocation for MappedFile {
    fn address(&self) -> u64 {
        self.pages.start() as u64
    }

    fn host_pointer(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.pages.start())
    }
}

impl ExternalMemory for MappedFile {
    fn file(&self) -> &Kept<File> {
        &self.file
    }

    fn acquire(&self) -> Result<()> {
        self.announce(0)
    }

    fn release(&self) -> Result<()> {
        self.announce(SYNC_END)
    }
}
