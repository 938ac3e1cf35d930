//! How OpenCL loaders find the driver.

use std::ffi::OsStr;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cache;
use crate::files::replace;
use crate::tree::{LIBRARY, Tree};

/// Where loaders look for drivers, from the root of the file system.
pub const VENDOR_FILE: &str = "etc/OpenCL/vendors/amdocl.icd";

/// The vendor file that came with `tree`, if conda or pip installed it. The environment's own loader reads it.
pub fn of_environment(tree: &Tree) -> Option<PathBuf> {
    let for_conda = tree.root.join("conda-meta").exists().then(|| tree.root.join(VENDOR_FILE));
    for_conda.into_iter().chain([tree.root.with_file_name("pyopencl/.libs/amdocl.icd")]).find(|file| file.exists())
}

/// The library that a vendor file names.
pub fn registered_library(vendor_file: &Path) -> io::Result<PathBuf> {
    Ok(OsStr::from_bytes(fs::read(vendor_file)?.trim_ascii()).into())
}

/// The libraries that a value of `OCL_ICD_VENDORS` selects. It is a folder of vendor files, one such file, or a library.
pub fn libraries_in(choice: &Path) -> Vec<PathBuf> {
    let is_vendor_file = |path: &Path| path.extension().is_some_and(|extension| extension == "icd");
    let files = match fs::read_dir(choice) {
        Ok(listing) => listing.flatten().map(|entry| entry.path()).collect(),
        Err(_) if is_vendor_file(choice) => {
            vec![Path::new("/").join(VENDOR_FILE).with_file_name(choice), choice.into()]
        }
        Err(_) => return vec![choice.into()],
    };
    files.iter().filter(|file| is_vendor_file(file)).flat_map(|file| registered_library(file)).collect()
}

pub fn register(library: &Path, vendor_file: &Path) -> Result<()> {
    replace(vendor_file, 0o644, |file| file.write_all(&[library.as_os_str().as_bytes(), b"\n"].concat()))
}

/// The variables to set, or with `None` to remove, for a loader to see `tree`'s driver alone.
pub fn selection(tree: &Tree) -> Result<[(&'static str, Option<PathBuf>); 2]> {
    let library = tree.file(LIBRARY)?;
    let (vendors, libraries) = match private_vendors(&library) {
        Ok(folder) => (folder, None),
        // Debian's loader takes a library in place of the folder, and Khronos's takes one from the other variable. This
        // is the last resort, because some loaders take both and list the platform twice.
        Err(_) => (library.clone(), Some(library)),
    };
    Ok([("OCL_ICD_VENDORS", Some(vendors)), ("OCL_ICD_FILENAMES", libraries)])
}

/// A folder that registers only `library`. One in the tree would hold a stale path once the tree was moved.
fn private_vendors(library: &Path) -> Result<PathBuf> {
    let mut name = DefaultHasher::new();
    library.hash(&mut name);
    // Older versions of Khronos's loader need the final slash.
    let folder = cache::private_folder()?.join(format!("vendors/{:016x}/", name.finish()));
    let vendor_file = folder.join("amdocl.icd");
    if registered_library(&vendor_file).ok().as_deref() != Some(library) {
        register(library, &vendor_file)?;
    }
    Ok(folder)
}
