//! Gives a translated kernel the form that clang gives one from source: an entry that only the device calls, around a
//! body that other kernels may call too.

use amdocl_abi::target::Target;

use super::space::Space;
use crate::conventions::{AMDGPU_KERNEL, SPIR_KERNEL};
use crate::llvm::{Builder, Module, Note, Opcode, Place, Type, Value};

pub struct Parameter {
    pub name: String,
    pub type_name: String,
    /// Such as `const restrict`.
    pub qualifiers: String,
    /// Such as `read_only`.
    pub access: String,
    pub passing: Passing,
}

#[derive(Clone, Copy)]
pub enum Passing {
    Plain,
    Pointer(Space),
    /// The body takes a pointer to a value of this type, and makes its own copy.
    InMemory(Type),
}

/// A new kernel, which has yet to get its body.
pub fn kernel_without_arguments(module: &Module, target: &Target, name: &str) -> Value {
    declare(module, target, name, &[])
}

fn declare(module: &Module, target: &Target, name: &str, parameters: &[Type]) -> Value {
    let kernel = module.add_function(name, Type::function(Type::void(), parameters));
    kernel.set_calling_convention(if matches!(target, Target::Cpu(_)) { SPIR_KERNEL } else { AMDGPU_KERNEL });
    kernel.add_attribute(Place::Function, "convergent", 0);
    kernel.add_attribute(Place::Function, "nounwind", 0);
    kernel
}

/// Defines the kernel `name`, which calls `body`.
pub fn define(
    module: &Module,
    target: &Target,
    name: &str,
    body: Value,
    parameters: &[Parameter],
    uniform: bool,
) -> Value {
    let (in_memory, argument_space) = match target {
        Target::Cpu(_) => ("byval", Space::Private),
        Target::Gpu(_) => ("byref", Space::Constant),
    };
    let inner = body.parameters();
    let outer_type = |(parameter, inner): (&Parameter, &Value)| match parameter.passing {
        Passing::Plain => inner.ty(),
        Passing::Pointer(space) => Type::pointer(space.number(target)),
        Passing::InMemory(_) => Type::pointer(argument_space.number(target)),
    };
    let types: Vec<_> = parameters.iter().zip(&inner).map(outer_type).collect();
    let kernel = declare(module, target, name, &types);
    kernel.set_text_attribute("uniform-work-group-size", &uniform.to_string());
    for (index, parameter) in (0..).zip(parameters) {
        match parameter.passing {
            Passing::InMemory(ty) => kernel.add_type_attribute(index, in_memory, ty),
            Passing::Pointer(_) if parameter.qualifiers.contains("restrict") => {
                kernel.add_attribute(Place::Parameter(index), "noalias", 0);
            }
            _ => {}
        }
    }

    let describe = |what: &str, note: fn(&Parameter) -> Note| {
        kernel.set_notes(&format!("kernel_arg_{what}"), &parameters.iter().map(note).collect::<Vec<_>>());
    };
    describe("name", |parameter| Note::Text(parameter.name.clone()));
    describe("type", |parameter| Note::Text(parameter.type_name.clone()));
    describe("base_type", |parameter| Note::Text(parameter.type_name.clone()));
    describe("type_qual", |parameter| Note::Text(parameter.qualifiers.clone()));
    describe("access_qual", |parameter| Note::Text(parameter.access.clone()));
    describe("addr_space", |parameter| {
        Note::Constant(Value::i32(if let Passing::Pointer(space) = parameter.passing { space as i32 } else { 0 }))
    });

    let builder = Builder::at_end(kernel.append_block(""));
    let pass = |(outer, inner): (Value, Value)| builder.cast(Opcode::AddrSpaceCast, outer, inner.ty());
    builder.call(body, &kernel.parameters().into_iter().zip(inner).map(pass).collect::<Vec<_>>());
    builder.ret(None);
    kernel
}
