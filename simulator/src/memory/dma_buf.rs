//! A dma-buf, as a memory file whose name says what it stands for. It crosses to another process like a real one.

use std::ffi::{CString, c_int};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use super::{Flags, Region};

const NAME: &str = "amdocl-sim dma-buf ";

/// What belongs to the buffer itself. An importer's mapping is always writable and executable.
const INHERITED: Flags =
    Flags::VRAM.union(Flags::GTT).union(Flags::COHERENT).union(Flags::EXT_COHERENT).union(Flags::UNCACHED);

/// Moves a region's pages into a new dma-buf.
pub fn export(pages: &Region, flags: Flags) -> io::Result<File> {
    let name = CString::new(format!("{NAME}{:08x}", (flags & INHERITED).bits()))?;
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new.
    let file = unsafe { File::from_raw_fd(descriptor) };
    pages.move_into(&file)?;
    // SAFETY: the call takes an integer.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK | libc::F_SEAL_GROW) };
    Ok(file)
}

/// Fails as `dma_buf_get` does.
pub fn import(descriptor: c_int) -> io::Result<(Region, Flags)> {
    let path = format!("/proc/thread-self/fd/{descriptor}");
    let target = std::fs::read_link(&path).map_err(|_| io::Error::from_raw_os_error(libc::EBADF))?;
    let bits = |name: &str| u32::from_str_radix(name.strip_prefix("/memfd:")?.strip_prefix(NAME)?.get(..8)?, 16).ok();
    let bits = target.to_str().and_then(bits).ok_or(io::Error::from_raw_os_error(libc::EINVAL))?;
    let pages = Region::of_file(descriptor, std::fs::metadata(&path)?.len())?;
    Ok((pages, Flags::from_bits_retain(bits) | Flags::WRITABLE | Flags::EXECUTABLE))
}
