//! Carries out one request of the driver, such as a build or the making of a kernel's code, and makes its reply.

use std::panic::{AssertUnwindSafe, catch_unwind};

use amdocl_abi::inputs::{Input, Survey};
use amdocl_abi::program::{Linkage, Program};
use amdocl_abi::protocol::{Job, Product, Reply, Request, Source};
use amdocl_abi::target::Target;
use amdocl_shim::{LookUp, Report};

use crate::conventions::SOURCE_NAME;
use crate::cpu::Grade;
use crate::llvm::Module;
use crate::source::{self, Lines};
use crate::trace::Trace;
use crate::{cpu, denormals, gpu, il, kernel, llvm, program};

pub fn run(request: &Request) -> Reply {
    let mut report = Report::default();
    let work = || llvm::scope(|| produce(&request.job, &request.target, &mut report));
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(format!("error: the compiler failed on this program: {}\n", text.unwrap_or_default()))
    });
    // The protocol carries paths as text.
    let cacheable = !report.read_clock && report.look_ups.keys().all(|path| path.to_str().is_some());
    let mut survey = Survey::default();
    let describe = |(path, LookUp { found, hash })| Input { path, found: survey.describe(found.as_ref()), hash };
    let inputs = cacheable.then(|| report.look_ups.into_iter().map(describe).collect());
    match outcome {
        Ok(product) => Reply { product: Some(product), log: report.log, inputs },
        Err(errors) => Reply { product: None, log: report.log + &errors, inputs },
    }
}

fn produce(job: &Job, target: &Target, report: &mut Report) -> Result<Product, String> {
    Ok(match job {
        Job::Compile(source) => {
            let mut module = source::compile(SOURCE_NAME, source, target, Lines::AsAsked, report)?;
            // The link that finds a function undefined has no source to go back to.
            if !source.options.debug_info && !program::is_complete(&module, target) {
                module = source::compile(SOURCE_NAME, source, target, Lines::Kept, report)?;
            }
            Product::Program(program::finish(module, Linkage::Object, target)?)
        }
        Job::Build(source) => Product::Program(build(SOURCE_NAME, source, target, report)?),
        Job::Translate { il, linkage } => {
            Product::Program(program::finish(il::translate(il, target)?, *linkage, target)?)
        }
        Job::Link { inputs, options } => {
            let linkage = if options.create_library { Linkage::Library } else { Linkage::Executable };
            let module = program::link(inputs, linkage)?;
            denormals::apply_option(&module, options, target);
            Product::Program(finish(module, linkage, target)?)
        }
        Job::Generate { program, kernel } => {
            Product::Kernel(kernel::generate(program, kernel, target, Grade::First, &mut Silent)?)
        }
        Job::Generalize { program, kernel } => {
            Product::Kernel(kernel::generate(program, kernel, target, Grade::General, &mut Silent)?)
        }
        Job::Specialize { program, kernel, variant } => {
            Product::Kernel(kernel::generate(program, kernel, target, Grade::Variant(variant), &mut Silent)?)
        }
    })
}

/// Source to an executable. clang's messages go to `report`, and those of later steps are the error.
pub fn build(name: &str, source: &Source, target: &Target, report: &mut Report) -> Result<Program, String> {
    let module = source::compile(name, source, target, Lines::AsAsked, report)?;
    finish(module, Linkage::Executable, target).or_else(|_| {
        // Line tables slow every build, so they are made only once there is an error to place.
        let module = source::compile(name, source, target, Lines::Kept, report)?;
        finish(module, Linkage::Executable, target)
    })
}

/// Native code is made only once a kernel is needed. What could fail then for a fault of the source is tried here.
fn finish(module: Module, linkage: Linkage, target: &Target) -> Result<Program, String> {
    let is_doubtful = linkage == Linkage::Executable
        && match target {
            Target::Cpu(_) => cpu::has_doubtful_arrays(&module),
            Target::Gpu(chip) => gpu::assembly::is_doubtful(&module, chip),
        };
    let program = program::finish(module, linkage, target)?;
    for signature in program.kernels.iter().filter(|kernel| is_doubtful && kernel.obstacle(target).is_none()) {
        kernel::generate(&program.ir, &signature.name, target, Grade::First, &mut Silent)?;
    }
    Ok(program)
}

struct Silent;

impl Trace for Silent {
    fn wants(&self, _: &str) -> bool {
        false
    }

    fn show(&mut self, _: &str, _: &str) {}
}
