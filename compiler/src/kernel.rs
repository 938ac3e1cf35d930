//! Makes the native code of one kernel: extracts it from its program, links the built-ins that it calls, and runs the
//! device's back end.

use amdocl_abi::check::Checks;
use amdocl_abi::kernel::KernelCode;
use amdocl_abi::program::Ir;
use amdocl_abi::target::{GpuTarget, Target};

use crate::cpu::Grade;
use crate::llvm::Module;
use crate::program::{self, Block};
use crate::trace::{Trace, show_module};
use crate::{blocks, conventions, cpu, gpu, leniency, library};

/// The stages that come before a back end's own.
pub const STAGES: &[&str] = &["kernel", "library"];

pub fn generate(
    program: &Ir,
    name: &str,
    target: &Target,
    grade: Grade<'_>,
    trace: &mut dyn Trace,
) -> Result<KernelCode, String> {
    let mut run = || {
        let module = extract(program, name, target)?;
        let signature = program::signatures(&module)?.pop().expect("the kernel was kept");
        signature.obstacle(target).map_or(Ok(()), Err)?;
        show_module(trace, "kernel", &module);
        let sub_group_size = signature.sub_group_size(target);
        if target.checks() == Checks::All {
            cpu::check::mark_declarations(&module);
        }
        leniency::before_linking(&module);
        library::link(&module, target, sub_group_size)?;
        let module = library::handles::lower(module)?;
        leniency::after_linking(&module);
        crate::denormals::flush_conversions(&module, name);
        show_module(trace, "library", &module);
        match target {
            Target::Cpu(target) => cpu::generate(module, &signature, target, sub_group_size, grade, trace),
            Target::Gpu(target) => {
                gpu::generate(module, &signature, &GpuTarget { wave_size: sub_group_size, ..target.clone() }, trace)
            }
        }
    };
    run().map_err(|reason: String| format!("error: in kernel '{name}': {}\n", reason.trim_end()))
}

/// The kernel and what it reaches. The bodies of other functions are never even read.
fn extract(program: &Ir, name: &str, target: &Target) -> Result<Module, String> {
    let whole = Module::from_bitcode_lazily(&program.bitcode)?;
    let kernel = conventions::kernels(&whole).find(|kernel| kernel.name() == name).ok_or("there is no such kernel")?;
    let offsets = Block::of(&whole).offsets_by_name();
    let block_numbers = blocks::numbers(&whole);
    // Linking copies an internal function only when something needs it.
    conventions::kernels(&whole).filter(|&other| other != kernel).for_each(|other| other.make_internal());
    let module = Module::new(name);
    module.link(whole)?;
    blocks::refer_by_number(&module, &block_numbers, name)?;
    if target.checks_bounds() {
        cpu::check::mark_variables(&module, &offsets);
    }
    program::address_through_block(&module, &offsets);
    Ok(module)
}
