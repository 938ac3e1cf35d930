//! Makes files of the source that a program built with `-g` has kept, and points its kernels' line tables at them.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use amdocl_abi::kernel::KernelCode;
use amdocl_abi::program::SourceFolder;

use super::cache::Cache;
use crate::files::{within, write_if_absent};
use crate::log;
use crate::settings::{self, CACHE_SOURCES_FOLDER};

/// The cache keeps the source of this many programs.
const MOST_CACHED: usize = 256;

/// Whatever goes wrong, the kernel runs, and a debugger still knows its lines by number.
pub fn with_sources<'a>(code: &'a KernelCode, sources: &[SourceFolder]) -> Cow<'a, KernelCode> {
    let mut code = Cow::Borrowed(code);
    for source in sources {
        match write(source) {
            Ok(folder) => {
                point_at(&mut code.to_mut().image, &SourceFolder::placeholder(&source.name), &folder);
                code.to_mut().source_folder = Some(folder);
            }
            Err(error) => log!("debuggers will not find the source of kernel `{}`: {error}", code.name),
        }
    }
    code
}

fn write(source: &SourceFolder) -> io::Result<PathBuf> {
    let settings = settings::get();
    let cache = settings.cache_folder.as_deref().filter(|folder| Cache::open(folder, settings.cache_bytes).is_some());
    let home = settings.cpu_kernel_folder.clone().or_else(|| Some(cache?.join(CACHE_SOURCES_FOLDER)));
    let home = home.ok_or_else(|| io::Error::other("there is no cache, and AMDOCL_CPU_KERNEL_DIR is not set"))?;
    let folder = within(&home, &source.name).ok_or(io::ErrorKind::InvalidFilename)?;
    let is_new = !folder.exists();
    // Of two headers with one name, the first counts.
    for (path, text) in source.files.iter().filter_map(|(name, text)| Some((within(&folder, name)?, text))) {
        write_if_absent(&path, text.as_bytes())?;
    }
    // A read-only folder still serves.
    let _ = File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now()));
    if is_new && settings.cpu_kernel_folder.is_none() {
        remove_oldest(&home)?;
    }
    Ok(folder)
}

fn remove_oldest(home: &Path) -> io::Result<()> {
    let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
    let mut folders: Vec<_> = fs::read_dir(home)?.flatten().filter_map(dated).collect();
    folders.sort_unstable();
    // Another process may get there first.
    folders.iter().rev().skip(MOST_CACHED).for_each(|(_, folder)| _ = fs::remove_dir_all(folder));
    Ok(())
}

/// DWARF refers to a string by where it starts, so a shorter one can take its place.
fn point_at(image: &mut [u8], placeholder: &str, folder: &Path) {
    let mut path = folder.as_os_str().as_bytes().to_vec();
    if path.len() <= placeholder.len() {
        path.resize(placeholder.len(), 0);
        let strings = image.split_mut(|&byte| byte == 0).filter(|string| string.ends_with(placeholder.as_bytes()));
        for string in strings {
            let start = string.len() - path.len();
            string[start..].copy_from_slice(&path);
        }
    }
}
