//! Descriptors that the driver keeps from one call to the next.
//!
//! A host may close every descriptor that it does not know, as a daemon does, and its own files then get the same
//! numbers. So before each use, and before closing it, a kept descriptor is checked to name the file that it first did.

use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsRawFd, RawFd};

/// `T` owns the descriptor, as a file or a socket does.
pub struct Kept<T: AsRawFd> {
    owner: ManuallyDrop<T>,
    identity: Option<(libc::dev_t, libc::ino_t)>,
}

impl<T: AsRawFd> Kept<T> {
    pub fn new(owner: T) -> Kept<T> {
        Kept { identity: identity(owner.as_raw_fd()), owner: ManuallyDrop::new(owner) }
    }

    /// Fails if the host has closed the descriptor.
    pub fn get(&self) -> io::Result<&T> {
        let is_ours = self.identity.is_some() && identity(self.owner.as_raw_fd()) == self.identity;
        if is_ours { Ok(&self.owner) } else { Err(io::Error::other("the program has closed the driver's descriptor")) }
    }
}

impl<T: AsRawFd> Drop for Kept<T> {
    fn drop(&mut self) {
        if self.get().is_ok() {
            // SAFETY: nothing uses the owner after this.
            unsafe { ManuallyDrop::drop(&mut self.owner) };
        }
    }
}

fn identity(descriptor: RawFd) -> Option<(libc::dev_t, libc::ino_t)> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `fstat` takes any number, and fills in the status if it succeeds.
    let status = unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
    Some((status.st_dev, status.st_ino))
}
