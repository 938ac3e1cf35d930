//! The front ends for intermediate languages. They translate SPIR-V and SPIR into the IR that clang would have made
//! from source.

mod entry;
mod glue;
mod image;
mod space;
mod spir;
mod spirv;

use amdocl_abi::il::{self, Il};
use amdocl_abi::target::Target;

pub use entry::kernel_without_arguments;

use crate::llvm::Module;
use crate::{conventions, denormals, gpu};

/// The error is a log.
pub fn translate(input: &Il, target: &Target) -> Result<Module, String> {
    let module = if il::is_spir(&input.module) { spir::read(input, target) } else { spirv::read(input, target) };
    let module = module.map_err(|reason| format!("error: {}\n", reason.trim_end()))?;
    denormals::apply_option(&module, &input.options, target);
    Ok(module)
}

/// Gives `module` the triple and layout that clang gives source.
fn aim(module: &Module, target: &Target) -> Result<(), String> {
    const SPIR_LAYOUT: &str = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1";
    match target {
        Target::Cpu(_) => module.set_target(crate::source::CPU_TRIPLE, SPIR_LAYOUT),
        Target::Gpu(chip) => gpu::machine(chip)?.adopt(module),
    }
    Ok(())
}

/// The calling convention of functions other than kernels.
pub fn convention(target: &Target) -> u32 {
    if matches!(target, Target::Cpu(_)) { conventions::SPIR_FUNCTION } else { 0 }
}
