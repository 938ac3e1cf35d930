//! Writing files that other programs may be using.

use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// By renaming, because running programs have the old file mapped.
pub fn replace(path: &Path, mode: u32, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().context("the destination has no folder")?;
    let attempt = || {
        DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        write(file.as_file_mut())?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    attempt().map_err(|error| explain(error, "write", path))
}

pub fn explain(error: io::Error, verb: &str, path: &Path) -> anyhow::Error {
    let hint = if error.kind() == ErrorKind::PermissionDenied { " (try again as root)" } else { "" };
    anyhow::Error::from(error).context(format!("cannot {verb} {}{hint}", path.display()))
}
