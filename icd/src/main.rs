//! The `amdocl` command.

mod cache;
mod check;
mod devices;
mod doctor;
mod files;
mod install;
mod manual;
mod opencl;
mod permissions;
mod profile;
mod run;
mod tree;
mod vendors;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use amdocl_settings as settings;
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use install::Destination;
use tree::Tree;

/// Runs, installs and checks the amdocl OpenCL driver
///
/// amdocl is an OpenCL driver for the host CPU and AMD GPUs. Once it is installed, programs find it through
/// /etc/OpenCL/vendors and do not need this command. If one does not work, run `amdocl doctor`, and then the program with
/// `AMDOCL_LOG=1`.
#[derive(Parser)]
#[command(name = "amdocl", version)]
enum Command {
    /// Runs a program with this driver alone. Needs neither root nor installing
    ///
    /// The exit status is the program's, or 127 if it is not found and 126 if it cannot be run.
    Run {
        /// Looks for races, unset values and other faults in kernels on the CPU, and exits with 66 if it finds any
        #[arg(long)]
        check: bool,
        /// Adds a simulated AMD GPU, such as gfx1100
        #[arg(long, value_name = "CHIP")]
        simulate: Option<OsString>,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Runs a program as `run` does, and then shows where its kernels' time went and what held them back
    ///
    /// The program needs no change, and its kernels run the same code as ever. The report goes to standard error, also
    /// after a crash or Ctrl-C. The exit status is as for `run`.
    Profile {
        /// Adds a simulated AMD GPU, such as gfx1100
        #[arg(long, value_name = "CHIP")]
        simulate: Option<OsString>,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Lists the devices, and checks the result of a kernel on each
    ///
    /// The exit status is 1 if a device fails.
    Devices,
    /// Looks for problems with the driver and its surroundings, and says what to do about each
    ///
    /// It checks the driver, the vendor file, permissions, the compiler, the cache, the loader and each device. The exit
    /// status is 1 if there is a problem, and 0 if there are only warnings.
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
    /// Prints the man page, for `make`
    #[command(hide = true)]
    Manual,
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
    let loads_driver =
        matches!(command, Command::Run { .. } | Command::Profile { .. } | Command::Devices | Command::Doctor);
    settings::WARNS.store(!loads_driver, Ordering::Relaxed);
    match command {
        Command::Run { check: true, simulate, command } => check::check(&tree, simulate.as_deref(), &command),
        Command::Run { check: false, simulate, command } => run::run(&tree, simulate.as_deref(), &command),
        Command::Profile { simulate, command } => profile::profile(&tree, simulate.as_deref(), &command),
        Command::Devices => devices::list(&tree, out).map(verdict),
        Command::Doctor => doctor::examine(&tree, out).map(verdict),
        Command::Cache { action: None | Some(CacheAction::Show) } => cache::show(out).map(done),
        Command::Cache { action: Some(CacheAction::Clear) } => cache::clear(out).map(done),
        Command::Install(destination) => install::install(&tree, &destination, out).map(done),
        Command::Uninstall(destination) => install::uninstall(&destination, out).map(done),
        Command::Manual => Ok(manual::write(Command::command(), out).map(done)?),
    }
}
