//! The process's descriptor of `/dev/kfd`.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};

use super::topology;
use crate::process::Kept;
use crate::sync::Mutex;

/// KFD ties queues, events and buffers to the process's address space, and not to a descriptor. So if the host closes
/// this one, another that is opened in its place reaches all of them.
pub struct Kfd(Mutex<Kept<File>>);

impl Kfd {
    pub fn open() -> io::Result<Kfd> {
        open_device(topology::KFD_PATH).map(Mutex::new).map(Kfd)
    }

    pub fn descriptor(&self) -> io::Result<RawFd> {
        let mut file = self.0.lock();
        if let Ok(open) = file.get() {
            return Ok(open.as_raw_fd());
        }
        let fresh = open_device(topology::KFD_PATH)?;
        let descriptor = fresh.get()?.as_raw_fd();
        // The new file may have the old one's number, and must not be closed in its name.
        std::mem::forget(std::mem::replace(&mut *file, fresh));
        Ok(descriptor)
    }
}

pub fn open_device(path: &str) -> io::Result<Kept<File>> {
    let file = File::options().read(true).write(true).open(path).map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound => io::Error::other(topology::refusal(path, &error)),
        kind => io::Error::new(kind, format!("cannot open {path}: {error}")),
    })?;
    // Cloning moves the descriptor above 2, where a host without standard streams would later put them.
    Ok(Kept::new(if file.as_raw_fd() > 2 { file } else { file.try_clone()? }))
}
