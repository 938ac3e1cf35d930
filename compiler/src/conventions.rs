//! The names and numbers of a program's IR, on which the front ends, the library and the back ends agree.

use crate::llvm::{Module, Value};

/// What logs call source that has no file.
pub const SOURCE_NAME: &str = "<source>";

/// On a module whose line tables the user asked for. Others have them only to place link errors and bad accesses.
pub const DEBUG_MARK: &str = "amdocl.debug";

/// On a function that was compiled under `-cl-strict-aliasing`. The types of other functions' accesses mean nothing.
pub const STRICT_ALIASING: &str = "amdocl-strict-aliasing";

/// With a kernel's name, the name of the function that does its work and that other kernels call.
pub const BODY_PREFIX: &str = "__clang_ocl_kern_imp_";

/// LLVM's numbers for calling conventions.
pub const SPIR_FUNCTION: u32 = 75;
pub const SPIR_KERNEL: u32 = 76;
pub const AMDGPU_KERNEL: u32 = 91;

pub fn is_kernel(function: Value) -> bool {
    matches!(function.calling_convention(), SPIR_KERNEL | AMDGPU_KERNEL) && !function.is_declaration()
}

pub fn kernels(module: &Module) -> impl Iterator<Item = Value> {
    module.functions().filter(|&function| is_kernel(function))
}

/// An overloaded function's own name, and its mangled parameters.
pub fn split_mangled(symbol: &str) -> Option<(&str, &str)> {
    let rest = symbol.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}

/// The attribute of a function that came from the built-in library.
pub const BUILT_IN: &str = "amdocl-built-in";
