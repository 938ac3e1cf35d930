//! A kernel's arguments and attributes, read from the metadata that clang defines for them.

use std::collections::HashMap;

use amdocl_abi::kernel::{Argument, ArgumentKind, ImageAccess, Qualifiers, Signature};

use super::{obstacles, writes};
use crate::conventions;
use crate::llvm::{Module, Note, Place, Type, TypeKind, Value};

/// Far above what any device takes; it keeps offsets within 32 bits.
const MAX_BLOCK_BYTES: u64 = 1 << 30;

pub const IMAGE_TYPES: [&str; 8] = [
    "image1d_t",
    "image1d_array_t",
    "image1d_buffer_t",
    "image2d_t",
    "image2d_array_t",
    "image2d_depth_t",
    "image2d_array_depth_t",
    "image3d_t",
];

pub fn signatures(module: &Module) -> Result<Vec<Signature>, String> {
    let printing = reaching(module, |builtin| builtin == "printf");
    let for_intel = reaching(module, |builtin| builtin.contains("intel_sub_group_"));
    let obstructed = reaching(module, |name| obstacles::reason(name).is_some());
    let describe = |kernel| {
        let (prints, uses_intel_sub_groups) = (printing.contains_key(&kernel), for_intel.contains_key(&kernel));
        let missing_feature = obstructed.get(&kernel).and_then(|mark| obstacles::reason(&mark.name()).map(Into::into));
        Ok(Signature { prints, uses_intel_sub_groups, missing_feature, ..signature(module, kernel)? })
    };
    conventions::kernels(module).map(describe).collect()
}

/// The functions that call, directly or not, a built-in whose mangled name `is_meant`, each with one such.
fn reaching(module: &Module, is_meant: impl Fn(&str) -> bool) -> HashMap<Value, Value> {
    let builtins = module.functions().filter(|function| function.is_declaration() && is_meant(&function.name()));
    let (mut callers, mut pending) = (HashMap::new(), Vec::from_iter(builtins.map(|builtin| (builtin, builtin))));
    while let Some((function, builtin)) = pending.pop() {
        let calls = function.users().into_iter().filter(|user| user.is_instruction());
        let new = calls.map(|call| call.block().function()).filter(|&caller| callers.insert(caller, builtin).is_none());
        pending.extend(new.map(|caller| (caller, builtin)));
    }
    callers
}

/// Arguments lie in order, each at its natural alignment, which is also how amdgcn lays out its kernarg segment.
fn signature(module: &Module, kernel: Value) -> Result<Signature, String> {
    let layout = module.layout();
    let spaces = numbers(kernel, "kernel_arg_addr_space");
    let [names, type_names, base_types, qualifiers, accesses] =
        ["name", "type", "base_type", "type_qual", "access_qual"]
            .map(|what| kernel.notes(&format!("kernel_arg_{what}")));
    let mut arguments = Vec::new();
    let mut end = 0u64;
    for (index, parameter) in kernel.parameters().into_iter().enumerate() {
        let text = |notes: &[Note]| notes.get(index).map(Note::text).unwrap_or_default();
        let qualified = |word: &str| text(&qualifiers).split(' ').any(|given| given == word);
        let (name, type_name) = (text(&names), text(&type_names));
        let place = Place::Parameter(index as u32);
        let in_memory = kernel.type_attribute(place, "byval").or_else(|| kernel.type_attribute(place, "byref"));
        let ty = in_memory.unwrap_or(parameter.ty());
        let base_type = text(&base_types);
        let is_handle = ty.kind() == TypeKind::Other || qualified("pipe") || base_type == "queue_t";
        let kind = match (ty.address_space(), spaces.get(index)) {
            _ if IMAGE_TYPES.contains(&&*base_type) && layout.size(ty) == 8 => {
                Some(ArgumentKind::Image(image_access(&text(&accesses))))
            }
            _ if base_type == "sampler_t" && layout.size(ty) <= 8 => Some(ArgumentKind::Sampler),
            (Some(1), _) if qualified("pipe") => Some(ArgumentKind::Pipe { writes: text(&accesses) == "write_only" }),
            (Some(1), _) if base_type == "queue_t" => Some(ArgumentKind::Queue),
            _ if is_handle => None,
            (None, _) => Some(ArgumentKind::Value),
            (_, Some(1)) => Some(ArgumentKind::Global),
            (_, Some(2)) => Some(ArgumentKind::Constant),
            (_, Some(3)) => Some(ArgumentKind::Local),
            // A struct that holds one pointer is passed as that pointer.
            _ => (!type_name.ends_with('*')).then_some(ArgumentKind::Value),
        };
        let kind = kind.ok_or_else(|| {
            format!("the device takes no argument of type '{type_name}' ('{name}' of kernel '{}')", kernel.name())
        })?;
        let alignment = in_memory.and_then(|_| kernel.parameter_alignment(index as u32));
        let offset = end.next_multiple_of(alignment.unwrap_or_else(|| layout.alignment(ty)).into());
        end = offset + layout.size(ty);
        if end > MAX_BLOCK_BYTES {
            return Err(format!("the arguments of kernel '{}' are too large", kernel.name()));
        }
        let qualifiers = Qualifiers {
            is_const: qualified("const"),
            is_restrict: qualified("restrict"),
            is_volatile: qualified("volatile"),
        };
        arguments.push(Argument {
            kind,
            offset: offset as u32,
            size: layout.size(ty) as u32,
            name,
            type_name,
            qualifiers,
            is_written: kind == ArgumentKind::Global && writes::through(parameter).unwrap_or(!qualifiers.is_const),
        });
    }
    Ok(Signature {
        name: kernel.name(),
        arguments,
        block_bytes: end as u32,
        required_group_size: numbers(kernel, "reqd_work_group_size").try_into().ok(),
        required_sub_group_size: numbers(kernel, "intel_reqd_sub_group_size").pop(),
        required_sub_groups: numbers(kernel, "required_num_sub_groups").pop(),
        attributes: attributes(kernel),
        uniform_groups: kernel.text_attribute("uniform-work-group-size").is_some_and(|value| value != "false"),
        ..Signature::default()
    })
}

fn image_access(qualifier: &str) -> ImageAccess {
    match qualifier {
        "write_only" => ImageAccess::WriteOnly,
        "read_write" => ImageAccess::ReadWrite,
        _ => ImageAccess::ReadOnly,
    }
}

fn numbers(kernel: Value, name: &str) -> Vec<u32> {
    kernel.notes(name).iter().filter_map(Note::number).map(|number| number as u32).collect()
}

fn attributes(kernel: Value) -> String {
    let mut attributes = Vec::new();
    for name in ["reqd_work_group_size", "work_group_size_hint", "intel_reqd_sub_group_size"] {
        let values: Vec<_> = numbers(kernel, name).iter().map(u32::to_string).collect();
        if !values.is_empty() {
            attributes.push(format!("{name}({})", values.join(",")));
        }
    }
    if let [Note::Constant(example), Note::Constant(signed)] = kernel.notes("vec_type_hint")[..] {
        attributes.push(format!("vec_type_hint({})", type_name(example.ty(), signed.as_int() != Some(0))));
    }
    attributes.join(" ")
}

/// What OpenCL C calls a number or a vector of numbers; `void` for any other type.
pub fn type_name(ty: Type, signed: bool) -> String {
    let scalar = match ty.scalar().kind() {
        TypeKind::Int { bits: 8 } => "char",
        TypeKind::Int { bits: 16 } => "short",
        TypeKind::Int { bits: 32 } => "int",
        TypeKind::Int { bits: 64 } => "long",
        TypeKind::Float { bits: 16 } => "half",
        TypeKind::Float { bits: 32 } => "float",
        TypeKind::Float { bits: 64 } => "double",
        _ => return "void".into(),
    };
    let sign = if !signed && ty.scalar().int_bits().is_some() { "u" } else { "" };
    format!("{sign}{scalar}{}", ty.lanes().map(|count| count.to_string()).unwrap_or_default())
}
