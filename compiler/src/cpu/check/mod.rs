//! The checking mode: tests each access to memory against the object that its pointer came from.
//!
//! Needs: the inlined work-item function and its subroutines, before any pass has reasoned from the absence of
//! undefined behaviour, which would delete or distort the very accesses that are looked for.
//! Gives: the same, in which a work-item tells the driver and returns instead of making an access out of bounds.
//!
//! Every pointer has an [`origins::Origin`], computed beside it. Built-ins are inlined by now and so are checked like
//! the kernel's own code, at the line that called them. `src/device/cpu/check/` is the driver's half.

mod origins;
mod runtime;

use std::collections::HashMap;
use std::mem::offset_of;

use amdocl_abi::check::{Reach, Runtime};
use amdocl_abi::kernel::{ArgumentKind, Signature};

use self::origins::{Origin, Origins, mark_object};
use self::runtime::Calls;
use super::ir::{Access, SERIAL, subroutine_called_by};
use super::prepare::{definitions, item};
use crate::conventions::DEBUG_MARK;
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntULE};
use crate::llvm::{Builder, Layout, Machine, Module, Opcode, Place, Type, TypeKind, Value};
use crate::rebase::replace_globals;

/// Marks the extents of the program-scope variables, before they become places in one block.
pub fn mark_variables(module: &Module, offsets: &HashMap<String, u64>) {
    for function in definitions(module) {
        replace_globals(function, |builder, global| {
            offsets.contains_key(&global.name()).then(|| {
                let bytes = Value::i64(module.layout().size(global.content_type()) as i64);
                mark_object(module, builder, global, [Value::i64(0), bytes], &origins::describe_global(global))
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
            let reach = [offset_of!(Reach, before), offset_of!(Reach, bytes)].map(|field| {
                let offset = Value::i64((Reach::offset(signature, index) + field) as i64);
                builder.load_aligned(Type::int(64), builder.offset(block, offset), 1)
            });
            let name = if argument.name.is_empty() { index.to_string() } else { format!("`{}`", argument.name) };
            let marked = mark_object(module, &builder, call.operand(index as u32), reach, &format!("argument {name}"));
            call.set_operand(index as u32, marked);
        }
    }
    // The inliner would fold a read past the end of a constant.
    module.globals().for_each(Value::make_writable);
}

pub fn insert(module: &Module, signature: &Signature, machine: &Machine) -> Result<(), String> {
    module.run_passes("function(unreachableblockelim,mem2reg)", Some(machine))?;
    let functions: Vec<_> = definitions(module).collect();
    let globals: Vec<_> = module.globals().collect();
    let calls = Calls::new(module);
    for &function in &functions {
        let instructions: Vec<_> = function.instructions().collect();
        let mut origins = Origins::new(module, &calls, function);
        if function == item(module) {
            origins.note_hidden_escapes(&globals);
        }
        instructions.iter().for_each(|&instruction| origins.note_escapes(instruction));
        let checker = Checker { module, calls: &calls, kernel: &signature.name };
        for &instruction in &instructions {
            for touch in touches(instruction, module.layout()) {
                if let Some(origin) = origins.of_access(touch.pointer, touch.bytes) {
                    checker.guard(instruction, &touch, origin);
                }
            }
            checker.follow_stops(instruction);
            instruction.allow_wrap();
        }
        instructions.into_iter().filter(|it| it.opcode() == Some(Opcode::Alloca)).for_each(pad);
        // It now calls the driver.
        function.remove_attribute(Place::Function, "memory");
    }
    origins::erase_marks(module);
    calls.name_work_item(&functions);
    // The driver is told which work-item is running before each call that it may refuse.
    definitions(module).filter(|&it| it != item(module)).for_each(|it| it.set_text_attribute(SERIAL, ""));
    if !module.has_mark(DEBUG_MARK) {
        module.strip_debug_info();
    }
    Ok(())
}

/// With a gap behind each private variable, the driver can tell the end of one from the start of the next.
fn pad(variable: Value) {
    let padded = Builder::before(variable).alloca(Type::structure(&[variable.allocated_type(), Type::int(8)], true));
    padded.set_operand(0, variable.operand(0));
    padded.set_alignment(variable.alignment());
    variable.replace_uses_with(padded);
    variable.erase();
}

/// Memory that an instruction uses.
struct Touch {
    pointer: Value,
    bytes: Value,
    verb: &'static str,
}

fn touches(instruction: Value, layout: Layout) -> Vec<Touch> {
    let of_type = |pointer, ty, verb| Touch { pointer, bytes: Value::i64(layout.stored_size(ty) as i64), verb };
    let block = |index, verb| Touch { pointer: instruction.operand(index), bytes: instruction.operand(2), verb };
    if let Some(access) = Access::of(instruction) {
        return vec![of_type(access.address, access.ty, if access.stored.is_some() { "writes" } else { "reads" })];
    }
    if instruction.is_atomic() {
        return vec![of_type(instruction.operand(0), instruction.operand(1).ty(), "updates")];
    }
    match (instruction.intrinsic().as_deref(), subroutine_called_by(instruction)) {
        (Some("memcpy" | "memcpy.inline" | "memmove"), _) => vec![block(1, "reads"), block(0, "writes")],
        (Some("memset" | "memset.inline"), _) => vec![block(0, "writes")],
        (_, Some(callee)) => {
            let copied = |(argument, index)| {
                Some(of_type(argument, callee.type_attribute(Place::Parameter(index), "byval")?, "reads"))
            };
            instruction.arguments().into_iter().zip(0..).filter_map(copied).collect()
        }
        _ => Vec::new(),
    }
}

struct Checker<'a> {
    module: &'a Module,
    calls: &'a Calls<'a>,
    kernel: &'a str,
}

impl Checker<'_> {
    fn guard(&self, instruction: Value, touch: &Touch, origin: Origin) {
        let builder = Builder::before(instruction);
        let bytes = builder.resize(touch.bytes, Type::int(64), false);
        let offset = builder.sub(builder.cast(Opcode::PtrToInt, touch.pointer, Type::int(64)), origin.start);
        let fits = builder.and(
            builder.compare(LLVMIntULE, bytes, origin.bytes),
            builder.compare(LLVMIntULE, offset, builder.sub(origin.bytes, bytes)),
        );
        let is_empty = builder.compare(LLVMIntEQ, bytes, Value::i64(0));
        let place = instruction.source_location().map_or_else(String::new, |place| format!(" at {place}"));
        let access = self.module.add_text(&format!("kernel `{}`{place} {}", self.kernel, touch.verb));
        // An index that was never set must not make the branch undefined too.
        return_unless(instruction, builder.freeze(builder.or(fits, is_empty)), |builder| {
            self.calls.make(builder, offset_of!(Runtime, refuse), &[access, bytes, offset, origin.name, origin.bytes]);
        });
    }

    /// A stop in a subroutine ends its callers too, and nobody waits for ever for a work-item that was stopped.
    fn follow_stops(&self, instruction: Value) {
        let (before, question) = if subroutine_called_by(instruction).is_some() {
            instruction.remove_attribute(Place::Function, "memory");
            (instruction.next_instruction().expect("a terminator follows"), offset_of!(Runtime, is_stopped))
        } else if instruction.is_atomic() || (instruction.is_volatile() && !instruction.ty().is_void()) {
            (instruction, offset_of!(Runtime, should_give_up))
        } else {
            return;
        };
        let builder = Builder::before(before);
        let answer = self.calls.ask(&builder, question, Type::int(64), &[]);
        return_unless(before, builder.compare(LLVMIntEQ, answer, Value::i64(0)), |_| {});
    }
}

/// Goes on to `instruction` if `condition` holds, and otherwise does `first` and returns.
fn return_unless(instruction: Value, condition: Value, first: impl FnOnce(&Builder)) {
    let (rest, function) = (instruction.block(), instruction.block().function());
    let (builder, stop) = (Builder::at_end(rest.split_off_head(instruction)), function.append_block("stop"));
    builder.locate(instruction.location());
    builder.likely_branch(condition, rest, stop);
    builder.move_to_end(stop);
    first(&builder);
    let TypeKind::Function { result, .. } = function.content_type().kind() else { unreachable!() };
    builder.ret((!result.is_void()).then(|| result.zero()));
}
