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

/// The folders that only a self-contained tree has: the libraries that it carries, and their licences.
pub const CARRIED: [&str; 2] = ["lib/amdocl", "share/licenses/amdocl"];
pub const CARRIED_LOADER: &str = "lib/amdocl/libOpenCL.so.1";

pub struct Tree {
    pub root: PathBuf,
}

impl Tree {
    pub fn of_this_program() -> Result<Tree> {
        let program = std::env::current_exe().context("cannot find this program's own file")?;
        Ok(Tree { root: program.ancestors().nth(2).unwrap_or("/".as_ref()).into() })
    }

    /// The name of each file, with the mode in which it is installed.
    pub fn files(&self) -> Result<Vec<(String, u32)>> {
        let mut files: Vec<_> = FILES.map(|(name, mode)| (name.to_owned(), mode)).into();
        for folder in CARRIED.into_iter().filter(|folder| self.root.join(folder).exists()) {
            let path = self.root.join(folder);
            for entry in path.read_dir().with_context(|| format!("cannot read {}", path.display()))? {
                files.push((format!("{folder}/{}", entry?.file_name().display()), 0o644));
            }
        }
        Ok(files)
    }

    /// The path of one of its files, if it is there.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let path = self.root.join(name);
        let exists = path.try_exists().with_context(|| format!("cannot reach {}", path.display()))?;
        ensure!(exists, "{} is missing", path.display());
        Ok(path)
    }
}
