//! Who can use and change the driver's files.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, ensure};

const READ: u32 = 0o4;
const WRITE: u32 = 0o2;
const ENTER_OR_RUN: u32 = 0o1;
const STICKY: u32 = 0o1000;

/// A loader skips a driver that it cannot read, and says nothing.
pub fn usable_by_all(file: &Path) -> Result<()> {
    along(file, |path, found| {
        let if_owner_runs_it = found.mode() >> 6 & ENTER_OR_RUN;
        let needed = if found.is_dir() { ENTER_OR_RUN } else { READ | if_owner_runs_it };
        ensure!(found.mode() & needed == needed, "other users cannot use {}", path.display());
        Ok(())
    })
}

/// Whoever can replace the driver can run code in every OpenCL program.
pub fn protected(file: &Path) -> Result<()> {
    along(file, |path, found| {
        let keeps_owners_files = found.is_dir() && found.mode() & STICKY != 0;
        ensure!(found.mode() & WRITE == 0 || keeps_owners_files, "any user can change {}", path.display());
        Ok(())
    })
}

/// Checks `file` and each folder above it.
fn along(file: &Path, check: impl Fn(&Path, Metadata) -> Result<()>) -> Result<()> {
    let file = file.canonicalize().unwrap_or_else(|_| file.into());
    // What this user cannot examine lies below a folder that fails the check.
    file.ancestors().try_for_each(|path| path.metadata().map_or(Ok(()), |found| check(path, found)))
}

/// The doctor asks who can use the driver only of a copy that is registered in `/etc`, which its own tests cannot make.
#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_file_and_the_folders_above_it_count() {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let file = folder.path().join("file");
        fs::write(&file, "").unwrap();
        for (folder_mode, file_mode, is_usable, is_protected) in [
            (0o755, 0o644, true, true),
            (0o711, 0o755, true, true),
            (0o750, 0o644, false, true),
            (0o755, 0o640, false, true),
            (0o755, 0o744, false, true),
            (0o755, 0o666, true, false),
            (0o777, 0o644, true, false),
            (0o1777, 0o644, true, true),
        ] {
            fs::set_permissions(&folder, Permissions::from_mode(folder_mode)).unwrap();
            fs::set_permissions(&file, Permissions::from_mode(file_mode)).unwrap();
            let found = (usable_by_all(&file).is_ok(), protected(&file).is_ok());
            assert_eq!(found, (is_usable, is_protected), "{folder_mode:o} {file_mode:o}");
        }
    }
}
