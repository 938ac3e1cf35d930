//! The driver's files, which lie the same way in `target/dist` and under any prefix.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub const LIBRARY: &str = "lib/libamdocl.so";
pub const SIMULATOR: &str = "lib/libamdocl_sim.so";
pub const COMPILER: &str = "libexec/amdocl-compiler";
pub const TOPOLOGY: &str = "libexec/amdocl-topology";
pub const HEADER: &str = "include/CL/cl_amdocl.h";
pub const FILES: [&str; 6] = ["bin/amdocl", LIBRARY, SIMULATOR, COMPILER, TOPOLOGY, HEADER];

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
}
