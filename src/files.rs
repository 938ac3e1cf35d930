//! Files that the driver writes, and loads machine code from.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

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
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if bytes <= limit.rlim_cur { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::EFBIG)) }
}

fn user() -> u32 {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() }
}
