//! OpenCL's address spaces, and their numbers on each target.

use amdocl_abi::target::Target;

use crate::llvm::{Builder, Opcode, Type, Value};

/// Numbered as in SPIR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Private,
    Global,
    Constant,
    Local,
    Generic,
}

impl Space {
    pub const ALL: [Space; 5] = [Space::Private, Space::Global, Space::Constant, Space::Local, Space::Generic];

    pub fn keyword(self) -> &'static str {
        ["private", "global", "constant", "local", "generic"][self as usize]
    }

    /// The number that clang gives the space.
    pub fn number(self, target: &Target) -> u32 {
        match target {
            Target::Cpu(_) => self as u32,
            Target::Gpu(_) => [5, 1, 4, 3, 0][self as usize],
        }
    }

    /// The type of a pointer in translated code.
    ///
    /// Its producer took every pointer to have 64 bits and a null of zero, which amdgcn's private and local pointers do
    /// not. They travel as generic ones, and the optimizer narrows them again.
    pub fn carrier(self, target: &Target) -> Type {
        let is_narrow = matches!(target, Target::Gpu(_)) && matches!(self, Space::Private | Space::Local);
        Type::pointer(if is_narrow { Space::Generic } else { self }.number(target))
    }
}

/// A new private variable, as its carrier.
pub fn private_variable(builder: &Builder, ty: Type, alignment: Option<u32>, target: &Target) -> Value {
    let variable = builder.alloca(ty);
    variable.set_alignment(variable.alignment().max(alignment.unwrap_or(1)));
    builder.cast(Opcode::AddrSpaceCast, variable, Space::Private.carrier(target))
}

pub fn copy_bytes(builder: &Builder, to: Value, from: Value, bytes: Value, volatile: bool) {
    builder.intrinsic("memcpy", &[to.ty(), from.ty(), bytes.ty()], &[to, from, bytes, Value::bool(volatile)]);
}
