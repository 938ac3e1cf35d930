//! `amdocl run`: starts a program in an environment in which the ICD loader finds only this driver.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};

use crate::tree::{SIMULATOR, Tree};
use crate::vendors;

/// Becomes the program, or returns the status that a shell gives when it cannot.
pub fn run(tree: &Tree, simulate: Option<&OsStr>, words: &[OsString]) -> Result<ExitCode> {
    Ok(failure(&words[0], &command(tree, simulate, words)?.exec()))
}

/// The program, in an environment in which it finds this driver alone.
pub fn command(tree: &Tree, simulate: Option<&OsStr>, words: &[OsString]) -> Result<Command> {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    for (name, value) in vendors::selection(tree)? {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if let Some(machine) = simulate {
        preload_simulator(tree, command.env("AMDOCL_SIM", machine))?;
    }
    Ok(command)
}

/// Reports a program that could not be started.
pub fn failure(program: &OsStr, error: &io::Error) -> ExitCode {
    eprintln!("amdocl: cannot run {}: {error}", program.display());
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

fn preload_simulator(tree: &Tree, command: &mut Command) -> Result<()> {
    let simulator = tree.file(SIMULATOR)?;
    let has = |byte| simulator.as_os_str().as_bytes().contains(&byte);
    ensure!(!has(b':'), "{} cannot be preloaded, because its path has a colon", simulator.display());
    let mut prepend = |name, first: &OsStr| {
        let rest = std::env::var_os(name).filter(|rest| !rest.is_empty());
        command.env(name, rest.map_or(first.into(), |rest| [first, &rest].join(OsStr::new(":"))));
    };
    // A space separates preloads, but not the folders in which they are looked for.
    if let (true, Some(folder), Some(name)) = (has(b' '), simulator.parent(), simulator.file_name()) {
        prepend("LD_LIBRARY_PATH", folder.as_os_str());
        prepend("LD_PRELOAD", name);
    } else {
        prepend("LD_PRELOAD", simulator.as_os_str());
    }
    Ok(())
}
