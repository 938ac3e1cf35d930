//! A dma-buf, as a memory file whose name says what it stands for. It crosses to another process like a real one.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::io::Errno;

use super::{Flags, Region};

const NAME: &str = "amdocl-sim dma-buf ";

/// What belongs to the buffer itself. An importer's mapping is always writable and executable.
const INHERITED: Flags =
    Flags::VRAM.union(Flags::GTT).union(Flags::COHERENT).union(Flags::EXT_COHERENT).union(Flags::UNCACHED);

/// Moves a region's pages into a new dma-buf.
pub fn export(pages: &Region, flags: Flags) -> io::Result<File> {
    let name = format!("{NAME}{:08x}", (flags & INHERITED).bits());
    let file = File::from(memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    pages.move_into(&file)?;
    fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW)?;
    Ok(file)
}

/// Returns a descriptor of its own too. Fails as `dma_buf_get` does.
pub fn import(descriptor: c_int) -> io::Result<(File, Region, Flags)> {
    let path = format!("/proc/thread-self/fd/{descriptor}");
    let target = std::fs::read_link(&path).map_err(|_| Errno::BADF)?;
    let bits = |name: &str| u32::from_str_radix(name.strip_prefix("/memfd:")?.strip_prefix(NAME)?.get(..8)?, 16).ok();
    let bits = target.to_str().and_then(bits).ok_or(Errno::INVAL)?;
    // SAFETY: the descriptor was just seen to be open.
    let file = File::from(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?);
    let pages = Region::of_file(&file)?;
    Ok((file, pages, Flags::from_bits_retain(bits) | Flags::WRITABLE | Flags::EXECUTABLE))
}
