//! What helps to find faults and lost time: the checking mode, line tables and the trace.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is an OpenCL call that the test spells out")]

#[path = "../support/mod.rs"]
mod support;

mod bounds;
mod lines;
mod trace;

use std::path::{Path, PathBuf};

/// An empty folder, which the processes of one test share.
fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("debugging").join(name);
    if std::env::var_os("TEST_IS_CHILD").is_none() {
        _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir_all(&folder).unwrap();
    }
    folder
}
