//! Starting programs under the simulator, and compiling kernels for them.
//!
//! This crate must not depend on the simulator's: linking that would put its `open` and `ioctl` into the test itself,
//! in front of those of the preloaded library.

pub mod client;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// A command that runs `program` under the simulator, and ends it if it hangs.
pub fn simulated(options: &str, program: impl AsRef<OsStr>) -> Command {
    // Cargo builds the library next to the test.
    let library = std::env::current_exe().unwrap().with_file_name("libamdocl_sim.so");
    let mut command = Command::new("timeout");
    command.arg("120").arg(program).env("LD_PRELOAD", library).env("AMDOCL_SIM", options);
    command
}

/// What a program wrote, on both streams.
pub fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, text(&output));
    text(&output)
}

/// A file under `simulator/tests`.
pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name)
}

/// Makes the file `name` in Cargo's directory for tests' files, with a compiler that understands `-o`.
pub fn build(name: &str, compiler: &mut Command) -> PathBuf {
    // Cargo tells `CARGO_TARGET_TMPDIR` only to the tests themselves, which lie in `<target>/<profile>/deps`.
    let directory = std::env::current_exe().unwrap().ancestors().nth(3).unwrap().join("tmp");
    let draft = tempfile::NamedTempFile::new_in(&directory).unwrap().into_temp_path();
    succeed(compiler.arg("-o").arg(&draft));
    draft.persist(directory.join(name)).unwrap();
    directory.join(name)
}

/// Compiles OpenCL C that uses no built-in library, for gfx1100 unless `options` name another chip.
pub fn code_object(name: &str, source: &Path, options: &[&str]) -> PathBuf {
    let mut clang = Command::new("clang-22");
    clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-mcode-object-version=5", "-nogpulib", "-O2"]);
    build(name, clang.args(options).arg(source))
}
