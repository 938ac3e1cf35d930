//! The driver's files, which lie the same way in `target/dist` and under any prefix.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub const LIBRARY: &str = "lib/libamdocl.so";
pub const SIMULATOR: &str = "lib/libamdocl_sim.so";
pub const COMPILER: &str = "libexec/amdocl-compiler";
pub const TOPOLOGY: &str = "libexec/amdocl-topology";
pub const FILES: [&str; 5] = ["bin/amdocl", LIBRARY, SIMULATOR, COMPILER, TOPOLOGY];

/// Where loaders look for drivers, from the root of the file system.
pub const VENDOR_FILE: &str = "etc/OpenCL/vendors/amdocl.icd";

pub struct Tree {
    pub root: PathBuf,
}

impl Tree {
    pub fn of_this_program() -> Result<Tree> {
        let program = std::env::current_exe().context("cannot find this program's own file")?;
        Ok(Tree { root: program.ancestors().nth(2).unwrap_or("/".as_ref()).into() })
    }

    /// The path of one of [`FILES`], if it is there.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let path = self.root.join(name);
        ensure!(path.is_file(), "{} is missing", path.display());
        Ok(path)
    }

    /// Variables that make a loader see this driver alone. They name the library itself, so the tree can be moved.
    ///
    /// Debian's loader takes a library in place of the vendors' folder. Khronos's finds no folder there, and takes the
    /// library from the second variable.
    pub fn loader_variables(&self) -> Result<[(&'static str, PathBuf); 2]> {
        let library = self.file(LIBRARY)?;
        Ok([("OCL_ICD_VENDORS", library.clone()), ("OCL_ICD_FILENAMES", library)])
    }
}
