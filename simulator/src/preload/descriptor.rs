//! File descriptors of simulated devices.
//!
//! Each is a memory file that says what it stands for. No table has to follow `dup`, `close` or `fork`.

use std::ffi::c_int;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::fs::{MemfdFlags, memfd_create};

use crate::kfd::{Errno, RenderFile};
use crate::options::Failure;

const MAGIC: &[u8; 16] = b"amdocl-sim node\n";
/// The magic, the opener's process id, and the GPU's index.
const SIZE: usize = MAGIC.len() + 4 + 1;
const NO_GPU: u8 = u8::MAX;

/// Spares processes without a GPU the look at each descriptor.
static ANY_OPENED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub enum Node {
    Kfd,
    /// The render node of the GPU with this index.
    Render(usize),
}

pub enum Descriptor {
    /// KFD serves only the process that opened it.
    Kfd {
        inherited: bool,
    },
    Render(RenderFile),
}

impl Node {
    pub fn check_permission(self) -> Result<(), Errno> {
        let denied = match self {
            Self::Kfd => Failure::Open.strikes(),
            Self::Render(gpu) => Failure::Render.strikes_gpu(gpu),
        };
        if denied { Err(Errno(libc::EACCES)) } else { Ok(()) }
    }

    pub fn open(self) -> Result<c_int, Errno> {
        self.check_permission()?;
        ANY_OPENED.store(true, Relaxed);
        let file = File::from(memfd_create(c"amdocl-sim", MemfdFlags::CLOEXEC).map_err(std::io::Error::from)?);
        let gpu = if let Self::Render(gpu) = self { gpu as u8 } else { NO_GPU };
        file.write_all_at(&[&MAGIC[..], &std::process::id().to_le_bytes(), &[gpu]].concat(), 0)?;
        Ok(file.into_raw_fd())
    }
}

impl Descriptor {
    pub fn identify(descriptor: c_int) -> Option<Self> {
        if descriptor < 0 || !ANY_OPENED.load(Relaxed) {
            return None;
        }
        // SAFETY: the file is only borrowed, and a closed descriptor gives an error.
        let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
        let metadata = file.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() == SIZE as u64)?;
        let mut bytes = [0; SIZE];
        file.read_exact_at(&mut bytes, 0).ok()?;
        let (opener, gpu) = bytes.strip_prefix(MAGIC)?.split_at(4);
        Some(match gpu[0] {
            NO_GPU => Self::Kfd { inherited: opener != std::process::id().to_le_bytes() },
            gpu => Self::Render(RenderFile { gpu: gpu.into(), identity: metadata.ino() }),
        })
    }
}
