//! Descriptors that the driver keeps from one call to the next.
//!
//! A host may close every descriptor that it does not know, as a daemon does, and its own files then get the same
//! numbers. So before each use, and before closing it, a kept descriptor is checked to name the file that it first did.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::AsFd;

use rustix::fs::{Dev, fstat};

/// `T` owns the descriptor, as a file or a socket does.
pub struct Kept<T: AsFd> {
    owner: ManuallyDrop<T>,
    identity: Option<(Dev, u64)>,
}

impl<T: AsFd> Kept<T> {
    pub fn new(owner: T) -> Kept<T> {
        Kept { identity: identity(&owner), owner: ManuallyDrop::new(owner) }
    }

    /// Fails if the host has closed the descriptor.
    pub fn get(&self) -> io::Result<&T> {
        let is_ours = self.identity.is_some() && identity(&*self.owner) == self.identity;
        if is_ours { Ok(&self.owner) } else { Err(io::Error::other("the program has closed the driver's descriptor")) }
    }
}

impl<T: AsFd> Drop for Kept<T> {
    fn drop(&mut self) {
        if self.get().is_ok() {
            // SAFETY: nothing uses the owner after this.
            unsafe { ManuallyDrop::drop(&mut self.owner) };
        }
    }
}

fn identity(descriptor: impl AsFd) -> Option<(Dev, u64)> {
    fstat(descriptor).ok().map(|status| (status.st_dev, status.st_ino))
}
