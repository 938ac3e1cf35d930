use std::io::BufReader;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};

use amdocl_abi::check::Checks;
use amdocl_abi::kernel::KernelCode;
use amdocl_abi::language;
use amdocl_abi::options::{ApiCall, Options};
use amdocl_abi::program::Program;
use amdocl_abi::protocol::{self, Job, Product, Reply, Request, Source};
use amdocl_abi::target::{CpuTarget, GpuTarget, Isa, Target};
use tempfile::TempDir;

pub const EXECUTABLE: &str = env!("CARGO_BIN_EXE_amdocl-compiler");

pub const CPU: Target = Target::Cpu(CpuTarget { isa: Isa::Avx2, width: None, checks: Checks::None });

pub fn gpu(chip: &str, wave_size: u32) -> Target {
    Target::Gpu(GpuTarget { chip: chip.into(), wave_size })
}

pub fn source(text: impl AsRef<[u8]>, options: impl AsRef<[u8]>) -> Source {
    Source {
        text: text.as_ref().to_vec().into(),
        headers: Vec::new(),
        options: Options::parse(options, ApiCall::Build).unwrap(),
        dialect: language::dialect(),
    }
}

pub struct Compiler {
    pub process: Child,
    pub socket: UnixStream,
    pub folder: TempDir,
    pub target: Target,
}

impl Compiler {
    pub fn start(target: Target) -> Compiler {
        let (socket, theirs) = UnixStream::pair().unwrap();
        let process = Command::new(EXECUTABLE).arg("--serve").stdin(OwnedFd::from(theirs)).spawn().unwrap();
        Compiler { process, socket, folder: TempDir::new().unwrap(), target }
    }

    /// One for each kind of device.
    pub fn both() -> [Compiler; 2] {
        [CPU, gpu("gfx1100", 32)].map(Compiler::start)
    }

    pub fn send(&self, job: Job) {
        let folder = self.folder.path().as_os_str().as_bytes().to_vec().into();
        protocol::send(&self.socket, &Request { target: self.target.clone(), folder, job, is_ahead: false }).unwrap();
    }

    pub fn run(&self, job: Job) -> Reply {
        self.send(job);
        protocol::receive(BufReader::new(&self.socket)).unwrap()
    }

    #[track_caller]
    pub fn program(&self, job: Job) -> Program {
        match self.run(job) {
            Reply { product: Some(Product::Program(program)), .. } => program,
            reply => panic!("no program: {}", reply.log),
        }
    }

    /// The log of a job that must fail.
    #[track_caller]
    pub fn refusal(&self, job: Job) -> String {
        let reply = self.run(job);
        assert!(reply.product.is_none(), "the job succeeded");
        reply.log
    }

    #[track_caller]
    pub fn build(&self, text: impl AsRef<[u8]>, options: &str) -> Program {
        self.program(Job::Build(source(text, options)))
    }

    #[track_caller]
    pub fn generate(&self, program: &Program, kernel: &str) -> KernelCode {
        match self.run(Job::Generate { program: program.ir.clone(), kernel: kernel.into() }) {
            Reply { product: Some(Product::Kernel(code)), .. } => code,
            reply => panic!("no code: {}", reply.log),
        }
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[track_caller]
pub fn assert_has(log: &str, wanted: &str) {
    assert!(log.contains(wanted), "{wanted:?} is not in:\n{log}");
}
