//! Whole programs: linking them, checking them and describing them to the driver.
//!
//! A program's IR is what the front end made, unoptimized unless it had recursion. In an executable only kernels and
//! writable variables are external, nothing is unreachable, and the only declarations are intrinsics and built-ins.

mod check;
pub mod constructors;
mod function_pointers;
pub mod obstacles;
mod recursion;
mod signature;
mod variables;
mod writes;

use amdocl_abi::program::{Ir, Linkage, Program, Variables};
use amdocl_abi::target::Target;

pub use signature::{IMAGE_TYPES, signatures, type_name};
pub use variables::{Block, address_through_block};

use crate::conventions::{BODY_PREFIX, DEBUG_MARK, is_kernel, kernels};
use crate::llvm::{Module, Value};
use crate::{blocks, kept_source};

pub fn link(inputs: &[Ir], linkage: Linkage) -> Result<Module, String> {
    let read = |input: &Ir| {
        let module = Module::from_bitcode(&input.bitcode)?;
        module.verify().map(|()| module)
    };
    let join = || {
        if let ([only], Linkage::Executable) = (inputs, linkage) {
            return read_for_kernels(only);
        }
        let (first, others) = inputs.split_first().ok_or("there is nothing to link")?;
        let module = read(first)?;
        others.iter().try_for_each(|other| module.link(read(other)?)).map(|()| module)
    };
    join().map_err(|reason: String| format!("error: {}\n", reason.trim_end()))
}

/// Reads no function that the kernels and variables do not reach. Most of a large header's functions are never called.
fn read_for_kernels(input: &Ir) -> Result<Module, String> {
    let (whole, module) = (Module::from_bitcode_lazily(&input.bitcode)?, Module::new("program"));
    let is_helper = |&function: &Value| !is_kernel(function) && !function.name().starts_with(BODY_PREFIX);
    // Linking copies an internal function only when something needs it.
    whole.functions().filter(|function| !function.is_declaration()).filter(is_helper).for_each(Value::make_internal);
    module.link(whole)?;
    module.verify().map(|()| module)
}

/// Whether an object is a whole program, so that linking it can find no fault in it.
pub fn is_complete(object: &Module, target: &Target) -> bool {
    kernels(object).next().is_some() && check::executable(object, target).is_ok()
}

/// The error is a log.
pub fn finish(module: Module, linkage: Linkage, target: &Target) -> Result<Program, String> {
    let (mut described, mut variables, mut sources) = (Vec::new(), Variables::default(), Vec::new());
    if linkage == Linkage::Executable {
        constructors::define_kernels(&module, target)?;
        seal(&module)?;
        function_pointers::resolve(&module);
        recursion::fold(&module)?;
        check::executable(&module, target)?;
        if !module.has_mark(DEBUG_MARK) && !target.checks_bounds() {
            module.strip_debug_info();
        }
        described = signatures(&module).map_err(|reason| format!("error: {reason}\n"))?;
        blocks::describe(&module, &mut described);
        variables = Block::of(&module).describe().map_err(|reason| format!("error: {reason}\n"))?;
        sources = kept_source::folders(&module);
    }
    Ok(Program { ir: Ir { linkage, bitcode: module.to_bitcode() }, kernels: described, variables, sources })
}

/// Drops what no kernel can reach.
fn seal(module: &Module) -> Result<(), String> {
    for global in module.globals().filter(|global| !global.is_declaration()) {
        if global.name().starts_with("llvm.") {
            global.erase();
        } else if !variables::is_writable(global) {
            global.make_internal();
        }
    }
    for kernel in kernels(module) {
        // A module that imports a kernel cannot know that it is one.
        let body = module.function(&format!("{BODY_PREFIX}{}", kernel.name()));
        body.into_iter().for_each(|body| kernel.replace_uses_with(body));
    }
    let helpers = module.functions().filter(|&function| !function.is_declaration() && !is_kernel(function));
    helpers.for_each(Value::make_internal);
    module.run_passes("globaldce,name-anon-globals", None)?;
    // A block's kernel was internal so that it would go with the code that enqueues it.
    kernels(module).filter(|&kernel| blocks::is_block(kernel)).for_each(Value::make_external);
    Ok(())
}
