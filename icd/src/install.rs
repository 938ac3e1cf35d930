//! `amdocl install` and `amdocl uninstall`.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::files::{explain, replace};
use crate::tree::{CARRIED, FILES, LIBRARY, Tree};
use crate::vendors::{VENDOR_FILE, register, registered_library};

#[derive(clap::Args)]
pub struct Destination {
    /// The folder that holds bin, include, lib, libexec and share
    #[arg(long, default_value = "/usr/local", value_parser = |text: &str| std::path::absolute(text))]
    prefix: PathBuf,
    /// Stands in for the root of the file system, to stage a package
    #[arg(long, default_value = "/")]
    destdir: PathBuf,
}

impl Destination {
    fn file(&self, name: &str) -> PathBuf {
        self.destdir.join(self.prefix.components().skip(1).collect::<PathBuf>()).join(name)
    }
}

pub fn install(tree: &Tree, to: &Destination, out: &mut impl Write) -> Result<()> {
    // Every user must be able to reach the driver, however private the installer's own files are.
    rustix::process::umask(0o022.into());
    let files = tree.files()?;
    let sources = files.iter().map(|(name, _)| tree.file(name)).collect::<Result<Vec<_>>>()?;
    for ((name, mode), source) in files.into_iter().zip(sources) {
        replace(&to.file(&name), mode, |copy| io::copy(&mut File::open(source)?, copy).map(drop))?;
    }
    let (vendor_file, library) = (to.destdir.join(VENDOR_FILE), to.prefix.join(LIBRARY));
    register(&library, &vendor_file)?;
    Ok(writeln!(out, "Installed in {} and registered in {}", to.file("").display(), vendor_file.display())?)
}

pub fn uninstall(from: &Destination, out: &mut impl Write) -> Result<()> {
    let vendor_file = from.destdir.join(VENDOR_FILE);
    let registered = registered_library(&vendor_file).ok();
    // A vendor file that names another copy of the driver is that copy's.
    let is_ours = registered == Some(from.prefix.join(LIBRARY));
    let mut removed_any = false;
    let files = is_ours.then_some(vendor_file).into_iter().chain(FILES.map(|(name, _)| from.file(name)));
    let folders = CARRIED.map(|name| from.file(name)).into_iter();
    let removals = files.map(|file| (fs::remove_file(&file), file));
    for (removal, path) in removals.chain(folders.map(|folder| (fs::remove_dir_all(&folder), folder))) {
        match removal {
            Ok(()) => removed_any = true,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(explain(error, "remove", &path)),
        }
    }
    let place = from.file("");
    match registered {
        _ if removed_any => Ok(writeln!(out, "Removed from {}", place.display())?),
        Some(library) => {
            bail!("nothing is installed in {}; the driver in use is {}", place.display(), library.display())
        }
        None => Ok(writeln!(out, "Nothing is installed in {}", place.display())?),
    }
}
