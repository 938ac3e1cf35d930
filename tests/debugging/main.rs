//! What helps to find faults and lost time: the checking mode, line tables and the trace.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is an OpenCL call that the test spells out")]

mod bounds;
mod checked_programs;
mod dump;
mod findings;
mod lines;
mod profile;
mod trace;

use std::path::{Path, PathBuf};
use std::ptr::null;

use amdocl_test_support as support;
use support::cl::{clCompileProgram, clLinkProgram};
use support::{NULL, Program, Session, check, create};

/// An empty folder, which the processes of one test share.
fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("debugging").join(name);
    if std::env::var_os("TEST_IS_CHILD").is_none() {
        _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir_all(&folder).unwrap();
    }
    folder
}

/// `header` is given to the compilation as `tools/header.h`.
fn compile_and_link(session: &Session, source: &str, header: &str) -> Program {
    let (object, header) = (session.context.program(source), session.context.program(header));
    let (name, context, none) = (c"tools/header.h".as_ptr(), session.context.raw(), c"".as_ptr());
    check(unsafe { clCompileProgram(object.raw(), 0, null(), none, 1, &header.raw(), &name, None, NULL) }).unwrap();
    let linked = create(|code| unsafe { clLinkProgram(context, 0, null(), none, 1, &object.raw(), None, NULL, code) });
    unsafe { Program::from_raw(linked.unwrap()) }
}
