//! SPIR 1.2: bitcode from LLVM 3.2, which today's LLVM still reads.
//!
//! What is left to do is to move kernel metadata to where clang now puts it, to call built-ins with pointer parameters
//! by the names that they have now, and on the GPU to renumber the address spaces.

use amdocl_abi::il::Il;
use amdocl_abi::target::Target;

use super::entry::{self, Parameter, Passing};
use super::glue::{Argument, Glue, call_text, finished_copy};
use super::space::{Space, copy_bytes, private_variable};
use crate::conventions::{self, BODY_PREFIX};
use crate::llvm::{Builder, Module, Note, Opcode, Place, Type, Value};
use crate::program::IMAGE_TYPES;

/// The built-ins that take pointers start with these.
const POINTER_TAKERS: &[&str] = &[
    "vload",
    "vstore",
    "atom",
    "async_work_group",
    "wait_group_events",
    "prefetch",
    "fract",
    "frexp",
    "lgamma_r",
    "modf",
    "remquo",
    "sincos",
];

const ATTRIBUTES: [&str; 3] = ["reqd_work_group_size", "work_group_size_hint", "vec_type_hint"];

pub fn read(input: &Il, target: &Target) -> Result<Module, String> {
    let mut module =
        Module::from_bitcode(&input.module).map_err(|reason| format!("cannot read the SPIR module: {reason}"))?;
    if !module.triple().starts_with("spir64") {
        return Err(format!("the module is for '{}'; the device needs spir64", module.triple()));
    }
    module.strip_debug_info();
    module.verify().map_err(|faults| format!("the module is not valid: {faults}"))?;
    if matches!(target, Target::Gpu(_)) {
        module = Module::from_text(&renumber_spaces(&module.to_string(), target))?;
        if has_spirs_constant_space(&module) {
            return Err("this LLVM prints address spaces in an unknown way".into());
        }
    }
    super::aim(&module, target)?;

    for list in module.named_notes("opencl.kernels") {
        attach_notes(&list);
    }
    let kernels: Vec<_> = conventions::kernels(&module).collect();
    let parameters: Vec<_> = kernels.iter().map(|&kernel| parameters(kernel)).collect::<Result<_, _>>()?;
    let mut glue = Glue::new(&module, target);
    for function in module.functions().collect::<Vec<_>>() {
        if input.options.math.correctly_rounded {
            function.instructions().for_each(Value::allow_no_error);
        }
        adapt(&module, function, target, &mut glue)?;
    }
    for (body, parameters) in kernels.into_iter().zip(parameters) {
        let name = body.name();
        body.set_name(&format!("{BODY_PREFIX}{name}"));
        let kernel = entry::define(&module, target, &name, body, &parameters, true);
        for (attribute, notes) in ATTRIBUTES.map(|attribute| (attribute, body.notes(attribute))) {
            if !notes.is_empty() {
                kernel.set_notes(attribute, &notes);
            }
        }
    }
    // The glue may declare a built-in under the same name with another type.
    module
        .functions()
        .filter(|function| function.is_declaration() && function.users().is_empty())
        .for_each(Value::erase);
    glue.finish(input)?;
    Ok(module)
}

/// The C API cannot change the type of a value, but text can. Private pointers stay in space 0, as generic ones.
fn renumber_spaces(text: &str, target: &Target) -> String {
    let spelled = |number| format!("addrspace({number})");
    let renumber = |code: &str, space: Space| code.replace(&spelled(space as u32), &spelled(space.number(target)));
    // So a cast between those two has nothing left to do.
    let settle_cast = |line: &str| match line.replace(&spelled(Space::Generic as u32), "").contains("addrspace(") {
        true => line.into(),
        false => line.replace(" = addrspacecast ", " = bitcast "),
    };
    let renumber_all = |code: &str| renumber(&renumber(&settle_cast(code), Space::Generic), Space::Constant);
    // Every other piece is a string or a quoted name.
    let pieces = text.split('"').enumerate().map(|(index, piece)| match index % 2 {
        0 => piece.split_inclusive('\n').map(renumber_all).collect(),
        _ => piece.to_owned(),
    });
    pieces.collect::<Vec<_>>().join("\"")
}

fn has_spirs_constant_space(module: &Module) -> bool {
    let mut values = module.globals().chain(module.functions().flat_map(Value::parameters));
    values.any(|value| value.ty() == Type::pointer(Space::Constant as u32))
}

/// `list` is a kernel, and then lists that each start with their name.
fn attach_notes(list: &[Note]) {
    let Some((Note::Constant(kernel), lists)) = list.split_first() else { return };
    for list in lists.iter().filter(|_| kernel.is_function()) {
        if let Note::List(list) = list
            && let Some((Note::Text(name), notes)) = list.split_first()
        {
            kernel.set_notes(name, notes);
        }
    }
}

fn parameters(kernel: Value) -> Result<Vec<Parameter>, String> {
    let [names, types, qualifiers, spaces, base_types, accesses] =
        ["name", "type", "type_qual", "addr_space", "base_type", "access_qual"]
            .map(|what| kernel.notes(&format!("kernel_arg_{what}")));
    let describe = |(index, parameter): (usize, Value)| {
        let text = |notes: &[Note]| notes.get(index).map(Note::text).unwrap_or_default();
        // These are known by their type's own name, so a typedef cannot stand for it.
        let is_handle = IMAGE_TYPES.contains(&&*text(&base_types)) || text(&base_types) == "sampler_t";
        let passing = match kernel.type_attribute(Place::Parameter(index as u32), "byval") {
            Some(content) => Passing::InMemory(content),
            None if is_handle || parameter.ty().address_space().is_none() => Passing::Plain,
            None => match spaces.get(index).and_then(Note::number).and_then(|space| Space::ALL.get(space as usize)) {
                Some(&space) => Passing::Pointer(space),
                None => return Err(format!("argument {index} of kernel '{}' has no address space", kernel.name())),
            },
        };
        Ok(Parameter {
            name: text(&names),
            type_name: text(if is_handle { &base_types } else { &types }),
            qualifiers: text(&qualifiers),
            access: text(&accesses),
            passing,
        })
    };
    kernel.parameters().into_iter().enumerate().map(describe).collect()
}

/// Makes `function` an ordinary function of the target.
fn adapt(module: &Module, function: Value, target: &Target, glue: &mut Glue) -> Result<(), String> {
    if !function.name().starts_with("llvm.") {
        function.set_calling_convention(super::convention(target));
    }
    let Some(first) = function.instructions().next() else { return Ok(()) };
    let prologue = Builder::before(first);
    let instructions: Vec<_> = function.instructions().collect();
    // Copies are made here, as the inliner would make them in the wrong space on the GPU.
    for (index, parameter) in (0..).zip(function.parameters()) {
        if let Some(content) = function.type_attribute(Place::Parameter(index), "byval") {
            let copy = private_variable(&prologue, content, function.parameter_alignment(index), target);
            parameter.replace_uses_with(copy);
            copy_bytes(&prologue, copy, parameter, Value::i64(module.layout().size(content) as i64), false);
            function.remove_attribute(Place::Parameter(index), "byval");
        }
    }
    for instruction in instructions {
        let builder = Builder::before(instruction);
        if matches!(target, Target::Gpu(_)) {
            use_local_null_of_gpu(instruction, &builder, target);
        }
        if instruction.opcode() == Some(Opcode::Alloca) {
            let count = instruction.operand(0).as_int().ok_or("an array has no fixed length")?;
            let ty = if count == 1 {
                instruction.allocated_type()
            } else {
                instruction.allocated_type().array(count as u64)
            };
            instruction.replace_uses_with(private_variable(&builder, ty, Some(instruction.alignment()), target));
            instruction.erase();
        } else if instruction.intrinsic().is_some_and(|name| name.starts_with("lifetime")) {
            instruction.erase();
        } else if let Some(callee) = instruction.callee().filter(|_| instruction.intrinsic().is_none()) {
            instruction.set_calling_convention(super::convention(target));
            for index in 0..instruction.arguments().len() as u32 {
                instruction.remove_attribute(Place::Parameter(index), "byval");
            }
            if callee.is_declaration()
                && !super::image::redirect_spir(instruction, &callee.name(), &builder, glue, target)?
            {
                redirect(instruction, &callee.name(), &builder, glue)?;
            }
        }
    }
    Ok(())
}

/// Address 0 of a GPU's local memory is an ordinary one. Its null is what a generic null converts to.
fn use_local_null_of_gpu(instruction: Value, builder: &Builder, target: &Target) {
    let [local, generic] = [Space::Local, Space::Generic].map(|space| Type::pointer(space.number(target)));
    for index in (0..instruction.operand_count()).filter(|&index| instruction.operand(index) == local.zero()) {
        instruction.set_operand(index, builder.cast(Opcode::AddrSpaceCast, generic.zero(), local));
    }
}

/// Replaces `call` if it calls a built-in that takes pointers.
fn redirect(call: Value, symbol: &str, builder: &Builder, glue: &mut Glue) -> Result<(), String> {
    let takes_pointers = |(name, _): &(&str, &str)| POINTER_TAKERS.iter().any(|start| name.starts_with(start));
    let Some((name, mangled)) = conventions::split_mangled(symbol).filter(takes_pointers) else { return Ok(()) };
    let mut values = call.arguments();
    let is_copy = name.starts_with("async_work_group");
    if is_copy {
        values.pop();
    }
    if name != "wait_group_events" {
        let Some(arguments) = describe_arguments(mangled, &values) else { return Ok(()) };
        // The aligned functions once had forms for a single half, which are the plain ones.
        let text = call_text(name, arguments.len()).replace("a_half(", "_half(").replace("a_half_", "_half_");
        let result = if is_copy {
            glue.evaluate(builder, name, &finished_copy(&text.replace(')', ", 0)")), &arguments, Type::void())?;
            call.ty().zero()
        } else {
            glue.evaluate(builder, name, &text, &arguments, call.ty())?
        };
        if !call.ty().is_void() {
            call.replace_uses_with(result);
        }
    }
    call.erase();
    Ok(())
}

/// Reads signs and pointees from mangled parameters. In these built-ins a substitution is always the first vector.
fn describe_arguments(mut mangled: &str, values: &[Value]) -> Option<Vec<Argument>> {
    let mut first_vector = None;
    let describe = |&value: &Value| {
        let mut space = mangled.strip_prefix('P').map(|_| Space::Private);
        mangled = mangled.trim_start_matches(['P', 'K', 'V']);
        if let Some(rest) = mangled.strip_prefix("U3AS") {
            space = Some(*Space::ALL.get(rest.get(..1)?.parse::<usize>().ok()?)?);
            mangled = rest[1..].trim_start_matches(['K', 'V']);
        }
        let (ty, signed) = if let Some(rest) = mangled.strip_prefix('S') {
            mangled = rest.split_once('_')?.1;
            first_vector?
        } else if let Some(rest) = mangled.strip_prefix("Dv") {
            let count;
            (count, mangled) = rest.split_once('_')?;
            let (element, signed) = take_scalar(&mut mangled)?;
            let vector = (element.vector(count.parse().ok().filter(|count| (2..=16).contains(count))?), signed);
            first_vector.get_or_insert(vector);
            vector
        } else {
            take_scalar(&mut mangled)?
        };
        let fits = space.is_some() == value.ty().address_space().is_some();
        fits.then(|| Argument { value, signed, points_to: space.map(|space| (space, ty)) })
    };
    values.iter().map(describe).collect()
}

fn take_scalar(mangled: &mut &str) -> Option<(Type, bool)> {
    let integers = [("c", "h", 8), ("s", "t", 16), ("i", "j", 32), ("l", "m", 64)].into_iter();
    let integers = integers
        .flat_map(|(signed, unsigned, bits)| [(signed, Type::int(bits), true), (unsigned, Type::int(bits), false)]);
    let floats = [("Dh", 16), ("f", 32), ("d", 64)].map(|(code, bits)| (code, Type::float(bits), true));
    let (code, ty, signed) = integers.chain(floats).find(|(code, ..)| mangled.starts_with(code))?;
    *mangled = &mangled[code.len()..];
    Some((ty, signed))
}
