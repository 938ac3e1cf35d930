//! Marks what the checks must know and earlier passes would erase, such as an argument's extent, which inlining hides,
//! or that a variable starts unset. A mark is a call of a function that is never defined, and is removed once the
//! checks are in.

use std::collections::HashMap;
use std::mem::offset_of;

use amdocl_abi::check::Reach;
use amdocl_abi::kernel::{ArgumentKind, Signature};

use super::insertion::behind;
use crate::conventions::{BUILT_IN, split_mangled};
use crate::cpu::work_item::{definitions, item};
use crate::leniency::{born_at, has_zero};
use crate::llvm::{Builder, Module, Opcode, Type, TypeKind, Value};
use crate::rebase::replace_globals;

const PREFIX: &str = "check.mark.";

/// The flag of a built-in's branches, and of its accesses unless it makes them on the program's behalf.
pub const TRUSTED: &str = "amdocl.trusted";

/// The built-ins whose accesses count as the program's own.
const ACCESSORS: [&str; 4] = ["vload", "vstore", "atom", "async_work_group"];

/// `memory_order_acq_rel`.
const ACQUIRE_AND_RELEASE: i32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// `(pointer, before, bytes, argument)` returns a pointer with that [`Reach`]. A variable's `argument` is -1.
    Object,
    /// `()` returns the first value of a scalar or vector variable.
    Unset,
    /// `(pointer, bytes)` starts the life of an array or struct.
    Declare,
    /// `(value)` returns it, as set.
    Set,
    /// `(result, arguments...)` returns a built-in's result, as unset if one of its arguments is.
    Derived,
    /// `(flags, order)`. This and the rest become the runtime's calls of the same names.
    Fence,
    /// `(flags)`.
    Arrive,
    Depart,
    Meet,
}

impl Mark {
    pub fn of(instruction: Value) -> Option<Mark> {
        use Mark::*;
        let name = instruction.callee()?.name();
        let (kind, _) = name.strip_prefix(PREFIX)?.split_once('.')?;
        [Object, Unset, Declare, Set, Derived, Fence, Arrive, Depart, Meet]
            .into_iter()
            .find(|it| format!("{it:?}") == kind)
    }

    fn put(self, module: &Module, builder: &Builder, result: Type, arguments: &[Value], text: &str) -> Value {
        let ty = Type::function(result, &Vec::from_iter(arguments.iter().map(|argument| argument.ty())));
        builder.call(module.declare(&format!("{PREFIX}{self:?}.{ty:?}:{text}"), ty), arguments)
    }
}

/// What a report calls the object of a [`Mark::Object`].
pub fn object_name(mark: Value) -> String {
    let name = mark.callee().expect("a mark is a call").name();
    name.split_once(':').expect("a mark has a text").1.into()
}

/// What a report calls a global variable. clang puts a function's name before those of its variables,
/// and may put a number behind.
pub fn describe_global(global: Value) -> String {
    let name = global.name();
    match name.rsplit('.').find(|part| part.parse::<u32>().is_err()) {
        Some(name) if !global.name().starts_with('.') && !global.name().starts_with("anon.") => format!("`{name}`"),
        _ => "a constant".into(),
    }
}

pub fn erase(module: &Module) {
    for call in module.functions().filter(|function| function.name().starts_with(PREFIX)).flat_map(Value::users) {
        if !call.ty().is_void() {
            call.replace_uses_with(call.arguments().first().copied().unwrap_or_else(|| call.ty().zero()));
        }
        call.erase();
    }
}

/// Marks the extents of the program-scope variables, before they become places in one block.
pub fn mark_variables(module: &Module, offsets: &HashMap<String, u64>) {
    for function in definitions(module) {
        replace_globals(function, |builder, global| {
            offsets.contains_key(&global.name()).then(|| {
                let bytes = Value::i64(module.layout().size(global.content_type()) as i64);
                let arguments = [global, Value::i64(0), bytes, Value::i32(-1)];
                Mark::Object.put(module, builder, global.ty(), &arguments, &describe_global(global))
            })
        });
    }
}

/// Marks the extents of the arguments, before `kernel` is inlined into the work-item function.
pub fn mark_arguments(module: &Module, kernel: Value, signature: &Signature) {
    let (call, block) = (kernel.users()[0], item(module).parameters()[0]);
    let builder = Builder::before(call);
    for (index, argument) in signature.arguments.iter().enumerate() {
        if matches!(argument.kind, ArgumentKind::Global | ArgumentKind::Constant | ArgumentKind::Local) {
            let [before, bytes] = [offset_of!(Reach, before), offset_of!(Reach, bytes)].map(|field| {
                let offset = Value::i64((signature.reach_offset(index) + field) as i64);
                builder.load_aligned(Type::int(64), builder.offset(block, offset), 1)
            });
            let name = if argument.name.is_empty() { index.to_string() } else { format!("`{}`", argument.name) };
            let pointer = call.operand(index as u32);
            let arguments = [pointer, before, bytes, Value::i32(index as i32)];
            let marked = Mark::Object.put(module, &builder, pointer.ty(), &arguments, &format!("argument {name}"));
            call.set_operand(index as u32, marked);
        }
    }
    // The inliner would fold a read past the end of a constant.
    module.globals().for_each(Value::make_writable);
}

/// Marks where each private variable's life starts, before `leniency` gives it a value there.
pub fn mark_declarations(module: &Module) {
    for birth in definitions(module).flat_map(Value::instructions).collect::<Vec<_>>() {
        let Some(variable) = born_at(birth).filter(|it| it.operand(0).as_int() == Some(1)) else { continue };
        let (ty, builder) = (variable.allocated_type(), behind(birth));
        builder.locate(birth.location());
        if matches!(ty.kind(), TypeKind::Array { .. } | TypeKind::Struct { .. }) {
            let bytes = Value::i64(module.layout().size(ty) as i64);
            Mark::Declare.put(module, &builder, Type::void(), &[variable, bytes], "");
        } else if has_zero(ty) {
            builder.store_aligned(Mark::Unset.put(module, &builder, ty, &[], ""), variable, variable.alignment());
        }
    }
}

/// Marks what each call of a built-in means, while it is still a call.
pub fn mark_built_ins(module: &Module) {
    for function in definitions(module).collect::<Vec<_>>() {
        let caller = built_in_name(function);
        let is_accessor = caller.as_ref().is_some_and(|name| ACCESSORS.iter().any(|start| name.starts_with(start)));
        for instruction in function.instructions().collect::<Vec<_>>() {
            if caller.is_some() && (!is_accessor || instruction.is_terminator()) {
                instruction.set_flag(TRUSTED);
            }
            let Some(name) = instruction.callee().and_then(built_in_name) else { continue };
            // Work-group functions and asynchronous copies are built on barriers, which count like the program's own.
            if is_barrier(&name) && !caller.as_deref().is_some_and(is_barrier) {
                Mark::Arrive.put(module, &Builder::before(instruction), Type::void(), &[instruction.operand(0)], "");
                Mark::Depart.put(module, &behind(instruction), Type::void(), &[], "");
            }
            if caller.is_none() {
                mark_ordering(module, instruction, &name);
                mark_arithmetic(module, instruction, &name);
            }
        }
    }
}

fn built_in_name(function: Value) -> Option<String> {
    let symbol = function.text_attribute(BUILT_IN).map(|_| function.name())?;
    Some(split_mangled(&symbol).map_or(&*symbol, |(name, _)| name).into())
}

fn is_barrier(name: &str) -> bool {
    matches!(name, "barrier" | "work_group_barrier")
}

fn is_of_sub_group(name: &str) -> bool {
    name.starts_with("sub_group_") || name.starts_with("intel_sub_group_")
}

fn mark_ordering(module: &Module, call: Value, name: &str) {
    let (builder, strongest) = (Builder::before(call), Value::i32(ACQUIRE_AND_RELEASE));
    let fence = |flags, order| _ = Mark::Fence.put(module, &builder, Type::void(), &[flags, order], "");
    let atomic =
        |order_at| fence(Value::i32(0), if name.ends_with("_explicit") { call.operand(order_at) } else { strongest });
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    match name {
        "mem_fence" | "read_mem_fence" | "write_mem_fence" => fence(call.operand(0), strongest),
        "atomic_work_item_fence" => fence(call.operand(0), call.operand(1)),
        _ if starts_with_any(&["atomic_flag_"]) => atomic(1),
        _ if starts_with_any(&["atomic_store", "atomic_exchange", "atomic_fetch_"]) => atomic(2),
        _ if starts_with_any(&["atomic_compare_exchange_"]) => atomic(3),
        _ if is_of_sub_group(name) => _ = Mark::Meet.put(module, &builder, Type::void(), &[], ""),
        _ => {}
    }
}

/// A function of numbers passes on that they are unset, and its own code is left without the means to notice.
fn mark_arithmetic(module: &Module, call: Value, name: &str) {
    let is_number = |value: Value| matches!(value.ty().scalar().kind(), TypeKind::Int { .. } | TypeKind::Float { .. });
    // These pick among their arguments, and their code shows which.
    let picks = matches!(name, "select" | "bitselect" | "shuffle" | "shuffle2");
    let arguments = call.arguments();
    if picks
        || !is_number(call)
        || !arguments.iter().all(|&it| is_number(it))
        || arguments.iter().all(|it| it.is_constant())
    {
        return;
    }
    for (index, &argument) in (0..).zip(&arguments).filter(|(_, argument)| !argument.is_constant()) {
        call.set_operand(index, Mark::Set.put(module, &Builder::before(call), argument.ty(), &[argument], ""));
    }
    // A collective's result comes from other work-items' arguments, so it is taken to be set.
    if !is_of_sub_group(name) && !name.starts_with("work_group_") {
        let derived = Mark::Derived.put(module, &behind(call), call.ty(), &[&[call], &arguments[..]].concat(), "");
        call.replace_uses_with(derived);
        derived.set_operand(0, call);
    }
}

/// Whether `instruction` is a conditional branch or a switch that the program wrote.
pub fn is_decision(instruction: Value) -> bool {
    (instruction.opcode() == Some(Opcode::Switch) || instruction.condition().is_some())
        && !instruction.has_flag(TRUSTED)
}
