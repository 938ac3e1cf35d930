//! `amdocl run --check`: the driver prints each finding and notes it in a file, from which the exit status follows.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result};

use crate::run;
use crate::tree::Tree;

/// As ThreadSanitizer's, and unlike what a failing program or a shell usually gives.
const FOUND_FAULTS: u8 = 66;

pub fn check(tree: &Tree, simulate: Option<&OsStr>, words: &[OsString]) -> Result<ExitCode> {
    let log = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    let mut command = run::command(tree, simulate, words)?;
    command.env("AMDOCL_CPU_CHECK", "1").env("AMDOCL_CPU_CHECK_LOG", log.path());
    // A job that is ended for taking too long must not leave the program running.
    // SAFETY: the closure makes one system call.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong);
            Ok(())
        })
    };
    let mut program = match command.spawn() {
        Ok(program) => program,
        Err(error) => return Ok(run::failure(&words[0], &error)),
    };
    // Ctrl-C reaches the program too, and what was found until then still counts.
    // SAFETY: this installs no handler of ours.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
    let status = program.wait()?;

    let lines = fs::read_to_string(log.path()).context("cannot read the findings")?;
    let findings = lines.lines().filter(|line| !line.starts_with('#')).count();
    let summary = match findings {
        0 if lines.is_empty() => "nothing was checked, because no kernel ran on the CPU device".into(),
        0 => "the checks found no fault".into(),
        1 => "the checks found 1 fault".into(),
        _ => format!("the checks found {findings} faults"),
    };
    _ = writeln!(io::stderr(), "amdocl: {summary}");
    let own = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8;
    Ok(ExitCode::from(if findings > 0 { FOUND_FAULTS } else { own }))
}
