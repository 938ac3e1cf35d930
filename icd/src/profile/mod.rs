//! `amdocl profile`: runs a program under a trace, and then says where its kernels' time went and why.
//!
//! The driver builds and chooses code as it always does. Only after the run is the compiler asked, about the code that
//! took the most time.

mod remarks;
mod table;
mod totals;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};

use self::totals::Totals;
use crate::run;
use crate::tree::{COMPILER, Tree};

/// Each explanation takes as long as a build, so only the first kernels get one, and only those with this share of the time.
const MOST_EXPLAINED: usize = 10;
const LEAST_EXPLAINED_SHARE: f64 = 0.01;

pub fn profile(tree: &Tree, simulate: Option<&OsStr>, words: &[OsString]) -> Result<ExitCode> {
    let compiler = crate::settings::get().compiler.clone().map_or_else(|| tree.file(COMPILER), Ok)?;
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let trace = folder.path().join("trace.json");
    let mut command = run::command(tree, simulate, words)?;
    let start = Instant::now();
    let mut program = match command.env("AMDOCL_TRACE", &trace).env("AMDOCL_PROFILE_DIR", folder.path()).spawn() {
        Ok(program) => program,
        Err(error) => return Ok(run::failure(&words[0], &error)),
    };
    // Ctrl-C reaches the program too, and one that never ends by itself still gets its table.
    // SAFETY: neither call installs a handler of ours.
    let usual = unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
    let (status, elapsed) = (program.wait()?, start.elapsed());
    // SAFETY: as above.
    unsafe { libc::signal(libc::SIGINT, usual) };

    let (totals, out) = (Totals::read(&trace).context("cannot read the trace")?, &mut io::stderr());
    table::write(&totals, elapsed, out)?;
    let least = LEAST_EXPLAINED_SHARE * totals.kernel_time();
    for (place, kernel) in totals.kernels.iter().enumerate().take(MOST_EXPLAINED).filter(|(_, it)| it.time >= least) {
        let remarks = remarks::about(kernel, &compiler, folder.path());
        if !remarks.is_empty() {
            writeln!(out, "\n{}. {}", place + 1, table::readable(&kernel.name))?;
            remarks.iter().try_for_each(|remark| writeln!(out, "{remark}"))?;
        }
    }
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}
