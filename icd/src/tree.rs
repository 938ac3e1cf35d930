//! The driver's files, which lie the same way in `target/dist` and under any prefix.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub const LIBRARY: &str = "lib/libamdocl.so";
pub const SIMULATOR: &str = "lib/libamdocl_sim.so";
pub const COMPILER: &str = "libexec/amdocl-compiler";
pub const TOPOLOGY: &str = "libexec/amdocl-topology";

/// With the mode in which each is installed.
pub const FILES: [(&str, u32); 7] = [
    ("bin/amdocl", 0o755),
    ("include/CL/cl_amdocl.h", 0o644),
    (LIBRARY, 0o644),
    (SIMULATOR, 0o644),
    (COMPILER, 0o755),
    (TOPOLOGY, 0o755),
    ("share/man/man1/amdocl.1", 0o644),
];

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
        let exists = path.try_exists().with_context(|| format!("cannot reach {}", path.display()))?;
        ensure!(exists, "{} is missing", path.display());
        Ok(path)
    }
}
