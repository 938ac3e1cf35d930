//! `amdocl cache`: shows the size of the kernel cache, or empties it.

use std::fs::{self, DirBuilder};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::settings::{self, CACHE_ENTRY_EXTENSION, CACHE_SOURCES_FOLDER};

fn folder() -> Result<&'static Path> {
    settings::get().cache_folder.as_deref().context("there is no cache, because HOME and XDG_CACHE_HOME are not set")
}

/// The folder, created if need be, provided that nobody else can plant anything in it.
pub fn private_folder() -> Result<&'static Path> {
    let folder = folder()?;
    let found = DirBuilder::new().recursive(true).mode(0o700).create(folder).and_then(|()| folder.metadata());
    let found = found.with_context(|| format!("cannot create {}", folder.display()))?;
    let is_private = found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o022 == 0;
    ensure!(is_private, "someone else can write to {}", folder.display());
    Ok(folder)
}

pub fn describe() -> Result<String> {
    let (folder, mebibytes) = (folder()?, |bytes: u64| bytes as f64 / f64::from(1 << 20));
    let entries = entries(folder)?;
    let used = mebibytes(entries.iter().flat_map(|path| path.metadata()).map(|file| file.len()).sum());
    Ok(match settings::get().cache_bytes {
        0 => format!("{}: {} entries, {used:.1} MiB, turned off by AMDOCL_CACHE_SIZE", folder.display(), entries.len()),
        limit => format!("{}: {} entries, {used:.1} of {:.0} MiB", folder.display(), entries.len(), mebibytes(limit)),
    })
}

pub fn show(out: &mut impl Write) -> Result<()> {
    Ok(writeln!(out, "{}", describe()?)?)
}

pub fn clear(out: &mut impl Write) -> Result<()> {
    let entries = entries(folder()?)?;
    for path in &entries {
        // A running program may have evicted it.
        let removed = fs::remove_file(path)
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) });
        removed.with_context(|| format!("cannot remove {}", path.display()))?;
    }
    let sources = folder()?.join(CACHE_SOURCES_FOLDER);
    if sources.exists() {
        fs::remove_dir_all(&sources).with_context(|| format!("cannot remove {}", sources.display()))?;
    }
    Ok(writeln!(out, "Removed {} entries from {}", entries.len(), folder()?.display())?)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let listing = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let paths = listing.flatten().map(|entry| entry.path());
    Ok(paths.filter(|path| path.extension().is_some_and(|extension| extension == CACHE_ENTRY_EXTENSION)).collect())
}
