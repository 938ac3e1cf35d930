//! Lets one process run a job while others that share its cache wait for the result, as the ranks of a parallel program do.
//!
//! A claim is a lock on an empty file, so it ends with its process. Its holder also touches the file as it works, and a
//! holder that has stopped doing so, as under a debugger, is not waited for. A waiter shows itself by adding a byte.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use crate::files::require_room;
use crate::process::Kept;

const POLL: Duration = Duration::from_millis(3);
const LONGEST_SILENCE: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 3 });

pub struct Claim {
    file: Kept<File>,
    path: PathBuf,
}

pub enum Attempt {
    Granted(Claim),
    Taken(Rival),
    /// The file system has no room, or no locks.
    Impossible,
}

/// Another's claim.
pub struct Rival {
    file: Kept<File>,
    path: PathBuf,
}

impl Claim {
    pub fn attempt(path: PathBuf) -> Attempt {
        let mut options = File::options();
        options.append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let Ok(file) = options.open(&path) else { return Attempt::Impossible };
        match file.try_lock() {
            Ok(()) => Attempt::Granted(Claim { file: Kept::new(file), path }),
            Err(TryLockError::WouldBlock) => Attempt::Taken(Rival { file: Kept::new(file), path }),
            Err(TryLockError::Error(_)) => Attempt::Impossible,
        }
    }

    pub fn show_life(&self) {
        _ = self.file.get().and_then(|file| file.set_modified(SystemTime::now()));
    }

    pub fn is_awaited(&self) -> bool {
        self.file.get().and_then(File::metadata).is_ok_and(|found| found.len() > 0)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
        // Closing would not be enough if the host has forked meanwhile.
        _ = self.file.get().and_then(File::unlock);
    }
}

impl Rival {
    /// Returns when the holder is done or silent. If it has died, one of those that wait inherits the claim.
    pub fn wait(self) -> Option<Claim> {
        let mut file = self.file.get().ok()?;
        _ = require_room(file.metadata().ok()?.len() + 1).and_then(|()| file.write_all(b"."));
        let (mut last_sign, mut heard_at) = (None, Instant::now());
        while heard_at.elapsed() < LONGEST_SILENCE {
            std::thread::sleep(POLL);
            let file = self.file.get().ok()?;
            let (is_free, found) = (file.try_lock().is_ok(), file.metadata().ok()?);
            if found.nlink() == 0 {
                return None;
            } else if is_free {
                return Some(Claim { file: self.file, path: self.path });
            } else if last_sign.replace(found.modified().ok()?) != found.modified().ok() {
                heard_at = Instant::now();
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn contest(folder: &TempDir) -> (Claim, Rival) {
        match [0; 2].map(|_| Claim::attempt(folder.path().join("claim"))) {
            [Attempt::Granted(claim), Attempt::Taken(rival)] => (claim, rival),
            _ => panic!("the first attempt should succeed, and the second fail"),
        }
    }

    #[test]
    fn a_holder_that_shows_life_is_waited_for_and_leaves_no_file() {
        let folder = TempDir::new().unwrap();
        let (claim, rival) = contest(&folder);
        assert!(!claim.is_awaited());
        let waiter = std::thread::spawn(|| rival.wait().is_some());
        while !claim.is_awaited() {
            std::thread::yield_now();
        }
        let start = Instant::now();
        while start.elapsed() < 2 * LONGEST_SILENCE {
            claim.show_life();
            std::thread::sleep(POLL);
        }
        assert!(!waiter.is_finished());
        drop(claim);
        assert!(!waiter.join().unwrap());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_silent_holder_is_given_up() {
        let folder = TempDir::new().unwrap();
        let (_claim, rival) = contest(&folder);
        assert!(rival.wait().is_none());
    }

    #[test]
    fn the_claim_of_a_dead_holder_is_inherited() {
        let folder = TempDir::new().unwrap();
        let (claim, rival) = contest(&folder);
        // This is what the system does for a process that is killed.
        claim.file.get().unwrap().unlock().unwrap();
        let heir = rival.wait();
        assert!(heir.is_some() && matches!(Claim::attempt(folder.path().join("claim")), Attempt::Taken(_)));
    }
}
