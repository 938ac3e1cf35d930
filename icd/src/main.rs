//! The `amdocl` command.

mod cache;
mod devices;
mod doctor;
mod files;
mod install;
mod opencl;
mod run;
#[path = "../../src/settings.rs"]
#[allow(dead_code, reason = "most settings concern only the driver")]
mod settings;
mod tree;
mod vendors;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use install::Destination;
use tree::Tree;

/// Runs, installs and checks the amdocl OpenCL driver.
#[derive(Parser)]
#[command(name = "amdocl", version)]
enum Command {
    /// Runs a program with this driver alone. Needs neither root nor installing
    Run {
        /// Adds a simulated AMD GPU, such as gfx1100
        #[arg(long, value_name = "CHIP")]
        simulate: Option<OsString>,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Lists the devices, and checks the result of a kernel on each
    Devices,
    /// Looks for problems with the driver and its surroundings, and says what to do about each
    Doctor,
    /// Shows or empties the kernel cache
    Cache {
        #[command(subcommand)]
        action: Option<CacheAction>,
    },
    /// Copies the driver to a prefix and registers it in /etc/OpenCL/vendors
    Install(Destination),
    /// Removes what `install` made
    Uninstall(Destination),
}

#[derive(Subcommand)]
enum CacheAction {
    /// Prints its folder and size (the default)
    Show,
    /// Removes every entry
    Clear,
}

fn main() -> ExitCode {
    execute(Command::parse()).unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) {
            eprintln!("amdocl: {error:#}");
        }
        ExitCode::FAILURE
    })
}

fn execute(command: Command) -> Result<ExitCode> {
    let (tree, out) = (Tree::of_this_program()?, &mut io::stdout());
    let verdict = |is_healthy| if is_healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    let done = |()| ExitCode::SUCCESS;
    match command {
        Command::Run { simulate, command } => run::run(&tree, simulate.as_deref(), &command),
        Command::Devices => devices::list(&tree, out).map(verdict),
        Command::Doctor => doctor::examine(&tree, out).map(verdict),
        Command::Cache { action: None | Some(CacheAction::Show) } => cache::show(out).map(done),
        Command::Cache { action: Some(CacheAction::Clear) } => cache::clear(out).map(done),
        Command::Install(destination) => install::install(&tree, &destination, out).map(done),
        Command::Uninstall(destination) => install::uninstall(&destination, out).map(done),
    }
}
