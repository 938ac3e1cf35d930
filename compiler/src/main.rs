//! The kernel compiler: a server for the driver, and a tool for looking at what becomes of a kernel.

mod blocks;
mod by_hand;
mod conventions;
mod cpu;
mod denormals;
mod explain;
mod fatal;
mod gpu;
mod il;
mod job;
mod kept_source;
mod kernel;
mod large_functions;
mod leniency;
mod library;
mod linker;
mod llvm;
mod program;
mod rebase;
mod serve;
mod source;
mod subroutines;
mod trace;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// It replaces `malloc` for LLVM too, which spends a tenth of a build in the C library's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Compiles OpenCL kernels as the amdocl driver does, and shows the result of any stage.
#[derive(Parser)]
#[command(version)]
struct Invocation {
    /// Answer the driver's requests on standard input, which must be a socket
    #[arg(long, exclusive = true)]
    serve: bool,
    /// Answer a question of `amdocl profile` about a program in this folder
    #[arg(long, exclusive = true, hide = true, value_name = "FOLDER")]
    explain: Option<PathBuf>,
    #[command(flatten)]
    by_hand: by_hand::Arguments,
}

fn main() -> ExitCode {
    let arguments = Invocation::parse();
    match arguments.explain {
        Some(folder) => explain::run(folder),
        None if arguments.serve => serve::run(),
        None => by_hand::run(arguments.by_hand),
    }
}
