//! Files that the driver writes, and loads machine code from.

use std::ffi::CStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::fd::FromRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::MemfdFlags;
use rustix::io::Errno;
use rustix::process::{Resource, geteuid, getrlimit};

const WRITABLE_BY_OTHERS: u32 = 0o022;

/// Whoever can write machine code that the driver loads can run anything as this user.
pub fn require_private(file: &Metadata) -> io::Result<()> {
    let is_private = file.uid() == user() && file.mode() & WRITABLE_BY_OTHERS == 0;
    if is_private { Ok(()) } else { Err(io::Error::other("someone else can write to it")) }
}

/// Whether nobody else can put another file in the place of one of ours in `folder`, which is a canonical path.
pub fn is_sheltered(folder: &Path) -> bool {
    let shelters = |folder: Metadata| {
        let is_sticky = folder.mode() & libc::S_ISVTX != 0;
        [0, user()].contains(&folder.uid()) && (is_sticky || folder.mode() & WRITABLE_BY_OTHERS == 0)
    };
    folder.ancestors().all(|folder| folder.metadata().is_ok_and(shelters))
}

/// To be asked before a file grows to this size, even one in memory: past `ulimit -f`, a write ends the host.
pub fn require_room(bytes: u64) -> io::Result<()> {
    let limit = getrlimit(Resource::Fsize).current;
    if limit.is_none_or(|limit| bytes <= limit) { Ok(()) } else { Err(Errno::FBIG.into()) }
}

/// A file that exists only in memory, and is closed by `exec`.
pub fn in_memory(name: &CStr, flags: MemfdFlags) -> io::Result<File> {
    // rustix would look the function up with `dlsym`, and so wait for the dynamic linker's lock.
    // SAFETY: the name is a C string, and a new descriptor has no other owner.
    unsafe {
        match libc::memfd_create(name.as_ptr(), (flags | MemfdFlags::CLOEXEC).bits()) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// The file appears whole, so that several processes may write it at once. Its folders are made too.
pub fn write_if_absent(path: &Path, content: &[u8]) -> io::Result<()> {
    if let Some(parent) = path.parent().filter(|_| !path.exists()) {
        require_room(content.len() as u64)?;
        fs::create_dir_all(parent)?;
        let mut file = tempfile::NamedTempFile::new_in(parent)?;
        file.write_all(content)?;
        file.persist(path)?;
    }
    Ok(())
}

/// `None` for a name that leads out of the folder.
pub fn within(folder: &Path, name: &str) -> Option<PathBuf> {
    let stays = Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    stays.then(|| folder.join(name))
}

fn user() -> u32 {
    geteuid().as_raw()
}
