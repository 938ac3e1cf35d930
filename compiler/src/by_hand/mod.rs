//! The compiler as a command: builds a file as the driver would, and prints what was asked for.

mod variant;

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::ExitCode;

use amdocl_abi::check::Checks;
use amdocl_abi::il::{Il, is_spir, is_spir_v};
use amdocl_abi::language;
use amdocl_abi::options::{ApiCall, Options};
use amdocl_abi::program::{Linkage, Program};
use amdocl_abi::protocol::Source;
use amdocl_abi::target::{CpuTarget, GpuTarget, Isa, Target, WIDTHS};
use amdocl_abi::variant::Variant;
use amdocl_shim::Report;

use crate::cpu::Grade;
use crate::llvm::{self, Module};
use crate::trace::{Trace, show_module};
use crate::{cpu, fatal, gpu, il, job, kernel, program};

#[derive(clap::Args)]
#[command(after_help = stage_help())]
pub struct Arguments {
    /// OpenCL source, SPIR-V or SPIR
    #[arg(required_unless_present_any = ["serve", "explain"])]
    file: Option<PathBuf>,
    /// Options as for clBuildProgram, such as "-cl-std=CL3.0 -D N=4"
    #[arg(long, default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    options: String,
    /// Compile only this kernel
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// sse2, sse4, avx2, avx512, neon or neon-lse [default: the best that this machine runs]
    #[arg(long, conflicts_with = "gpu")]
    isa: Option<Isa>,
    /// Compile for this GPU, such as gfx1100, instead of the CPU
    #[arg(long, value_name = "CHIP")]
    gpu: Option<String>,
    /// Work-items in a vector (1, 2, 4, 8, 16, 32 or 64) or a wavefront (32 or 64) [default: the compiler's choice]
    #[arg(long)]
    width: Option<u32>,
    /// Compile the draft that a first launch waits for, instead of the general code
    #[arg(long, conflicts_with_all = ["gpu", "launch"])]
    draft: bool,
    /// Compile the variant for a launch with separate buffers, such as "grid=512x512,group=16x16,n=512"
    #[arg(long, value_name = "FACTS", value_delimiter = ',', conflicts_with = "gpu")]
    launch: Vec<String>,
    /// Give that variant this plan, of the words width=N, axis=N, jam=N, unroll=N, split, merge and loops
    #[arg(long, value_delimiter = ',', requires = "launch")]
    plan: Vec<String>,
    /// Compile as the driver does under AMDOCL_CPU_CHECK_BOUNDS
    #[arg(long, conflicts_with = "gpu")]
    check_bounds: bool,
    /// Compile as the driver does under `amdocl run --check`
    #[arg(long, conflicts_with_all = ["gpu", "check_bounds"])]
    check: bool,
    /// The stages whose results to print, separated by commas
    #[arg(long, value_name = "STAGE", value_delimiter = ',', default_value = "width")]
    print: Vec<String>,
}

fn stages(back_end: &[&'static str]) -> Vec<&'static str> {
    [&["program"], kernel::STAGES, back_end].concat()
}

fn stage_help() -> String {
    let [cpu, gpu] = [cpu::STAGES, gpu::STAGES].map(|back_end| stages(back_end).join(", "));
    format!("Stages on the CPU: {cpu}\nStages on the GPU: {gpu}")
}

pub fn run(arguments: Arguments) -> ExitCode {
    fatal::guard(fatal::Outlet { descriptor: io::stderr().as_raw_fd(), encode: String::into_bytes });
    match fatal::spawn(move || arguments.compile()).join() {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(log)) => eprint!("{log}"),
        // The panic has been printed.
        Err(_) => {}
    }
    ExitCode::FAILURE
}

impl Arguments {
    /// The error is a log.
    fn compile(&self) -> Result<(), String> {
        let target = self.target().map_err(|reason| format!("error: {reason}\n"))?;
        // As in the server, each job has a context of its own. clang leaves one that discards the names of blocks.
        let program = llvm::scope(|| self.build(&target))?;
        let mut printer = Printer { stages: &self.print, subject: "all kernels".into() };
        if printer.wants("program") {
            let show = |module| show_module(&mut printer, "program", &module);
            llvm::scope(|| Module::from_bitcode(&program.ir.bitcode).map(show))?;
        }
        let all = || program.kernels.iter().map(|signature| signature.name.clone()).collect();
        for name in self.kernel.clone().map_or_else(all, |name| vec![name]) {
            printer.subject.clone_from(&name);
            let variant = self.variant(&program, &name).map_err(|reason| format!("error: {reason}\n"))?;
            let grade = variant.as_ref().map_or(if self.draft { Grade::First } else { Grade::General }, Grade::Variant);
            llvm::scope(|| kernel::generate(&program.ir, &name, &target, grade, &mut printer))?;
        }
        Ok(())
    }

    fn variant(&self, program: &Program, kernel: &str) -> Result<Option<Variant>, String> {
        let signature = program.kernels.iter().find(|signature| signature.name == kernel);
        let Some(signature) = signature.filter(|_| !self.launch.is_empty()) else { return Ok(None) };
        let plan = (!self.plan.is_empty()).then(|| variant::plan(&self.plan)).transpose()?;
        Ok(Some(Variant { facts: variant::facts(&self.launch, signature)?, plan }))
    }

    fn target(&self) -> Result<Target, String> {
        let (target, widths, stages) = match &self.gpu {
            Some(chip) => {
                let widths: &[u32] = if chip.starts_with("gfx9") { &[64] } else { &[32, 64] };
                let target = GpuTarget { chip: chip.clone(), wave_size: self.width.unwrap_or(widths[0]) };
                (Target::Gpu(target), widths, stages(gpu::STAGES))
            }
            None => {
                let target = CpuTarget {
                    isa: self.isa.unwrap_or_else(Isa::host),
                    width: self.width,
                    checks: match (self.check, self.check_bounds) {
                        (true, _) => Checks::All,
                        (_, true) => Checks::Bounds,
                        _ => Checks::None,
                    },
                };
                (Target::Cpu(target), &WIDTHS[..], stages(cpu::STAGES))
            }
        };
        if self.width.is_some_and(|width| !widths.contains(&width)) {
            return Err(format!("the width must be one of {widths:?}"));
        }
        match self.print.iter().find(|stage| !stages.contains(&stage.as_str())) {
            Some(unknown) => Err(format!("there is no stage '{unknown}'; the stages are {}", stages.join(", "))),
            None => Ok(target),
        }
    }

    fn build(&self, target: &Target) -> Result<Program, String> {
        let path = self.file.as_ref().expect("required unless serving");
        let name = path.to_string_lossy();
        let content = std::fs::read(path).map_err(|error| format!("error: cannot read {name}: {error}\n"))?;
        let options = Options::parse(&self.options, ApiCall::Build).map_err(|reason| format!("error: {reason}\n"))?;
        let dialect = language::dialect_for(target);
        if is_spir_v(&content) || is_spir(&content) {
            let input = Il { module: content.into(), constants: Vec::new(), options, dialect };
            return program::finish(il::translate(&input, target)?, Linkage::Executable, target);
        }
        let source = Source { text: content.into(), headers: Vec::new(), options, dialect };
        let mut report = Report::default();
        let program = job::build(&name, &source, target, &mut report);
        eprint!("{}", report.log);
        program
    }
}

struct Printer<'a> {
    stages: &'a [String],
    subject: String,
}

impl Trace for Printer<'_> {
    fn wants(&self, stage: &str) -> bool {
        self.stages.iter().any(|wanted| wanted == stage)
    }

    fn show(&mut self, stage: &str, text: &str) {
        // A reader that has seen enough, such as `head`, is no error.
        if self.wants(stage) {
            _ = writeln!(io::stdout(), "; {}: {stage}\n{}", self.subject, text.trim_end());
        }
    }
}
