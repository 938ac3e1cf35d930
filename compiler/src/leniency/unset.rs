//! Values that nothing has set: a variable before its first store, the fourth component of a vector of three, the
//! constant `1 / 0`, and the result of a function that ends without `return`.
//!
//! All become zero, except that clearing every array would be slow. An array is filled with a byte that the optimizer
//! cannot see, and so cannot take for a value that the program itself stores. Afterwards the fill is deleted.

use std::collections::HashSet;

use super::replace;
use crate::llvm::{Block, Builder, LOCAL_SPACE, Module, Opcode, Type, TypeKind, Value};

/// The variable that holds that byte.
const FILLER: &str = "amdocl.unset";
/// The number of global memory, on both targets.
const GLOBAL_SPACE: u32 = 1;

/// Handles such as `event_t` have no zero.
pub fn has_zero(ty: Type) -> bool {
    match ty.kind() {
        TypeKind::Int { .. } | TypeKind::Float { .. } | TypeKind::Pointer { .. } | TypeKind::Vector { .. } => true,
        TypeKind::Array { element, .. } => has_zero(element),
        TypeKind::Struct { fields } => fields.into_iter().all(has_zero),
        TypeKind::Void | TypeKind::Function { .. } | TypeKind::Other => false,
    }
}

/// `value` with zero for each undefined part, or `None` if it has no such part.
fn defined(value: Value) -> Option<Value> {
    if value.is_undefined() {
        return has_zero(value.ty()).then(|| value.ty().zero());
    }
    if !value.lists_members() {
        return None;
    }
    let members: Vec<_> = value.operands().map(|member| defined(member).unwrap_or(member)).collect();
    let rebuilt = || value.ty().aggregate(&members).unwrap_or_else(|| Value::vector(&members));
    value.operands().ne(members.iter().copied()).then(rebuilt)
}

pub fn define_initializers(module: &Module) {
    for variable in module.globals().filter(|variable| variable.ty().address_space() != Some(LOCAL_SPACE)) {
        if let Some(content) = variable.initializer().and_then(defined) {
            variable.set_initializer(content);
        }
    }
}

pub fn define_operands(instruction: Value) {
    for index in 0..instruction.operand_count() {
        if let Some(operand) = defined(instruction.operand(index)) {
            instruction.set_operand(index, operand);
        }
    }
    if instruction.opcode() == Some(Opcode::ShuffleVector) && instruction.shuffle_mask().contains(&None) {
        let picks = instruction.shuffle_mask().into_iter().map(|pick| pick.or(Some(0)));
        replace(
            instruction,
            Builder::before(instruction).shuffle(instruction.operand(0), instruction.operand(1), picks),
        );
    }
}

/// C++ has no way out of a function that should return a value and reaches its end.
pub fn return_at_end(function: Value) {
    let TypeKind::Function { result, .. } = function.content_type().kind() else { unreachable!("it is a function") };
    let ends = function.blocks().map(Block::terminator);
    // Clang's own switches, which leave scopes, have a default that truly cannot be reached.
    let switches = function.blocks().filter(|block| block.terminator().opcode() == Some(Opcode::Switch));
    let defaults: Vec<_> = switches.filter_map(|block| block.successors().next()).collect();
    let is_dead_end =
        |end: &Value| end.opcode() == Some(Opcode::Unreachable) && has_zero(result) && !defaults.contains(&end.block());
    for end in ends.filter(is_dead_end).collect::<Vec<_>>() {
        Builder::before(end).ret(Some(result.zero()));
        end.erase();
    }
}

/// The variable whose life starts at `instruction`: at each of its markers if it has any, or else at its `alloca`.
pub fn born_at(instruction: Value) -> Option<Value> {
    let is_variable = |value: &Value| value.opcode() == Some(Opcode::Alloca);
    let is_marker = |value: Value| value.intrinsic().as_deref() == Some("lifetime.start");
    if is_marker(instruction) {
        return instruction.operands().find(is_variable);
    }
    Some(instruction).filter(|value| is_variable(value) && !value.users().into_iter().any(is_marker))
}

/// Sets each private variable where its life starts, unless the first thing that happens to it sets all of it.
pub fn fill_variables(module: &Module, function: Value) {
    for block in function.blocks() {
        // The list keeps the order, so that equal programs give equal code.
        let (mut born, mut unset) = (Vec::new(), HashSet::new());
        for instruction in block.instructions() {
            if let Some(variable) = born_at(instruction) {
                born.push(variable);
                unset.insert(variable);
            } else if !unset.is_empty() {
                for variable in instruction.operands() {
                    if unset.remove(&variable) && !sets_all_of(instruction, variable) {
                        fill(module, variable, instruction);
                    }
                }
            }
        }
        for variable in born.into_iter().filter(|variable| unset.remove(variable)) {
            fill(module, variable, block.terminator());
        }
    }
}

fn sets_all_of(instruction: Value, variable: Value) -> bool {
    instruction.opcode() == Some(Opcode::Store)
        && instruction.operand(1) == variable
        && instruction.operand(0).ty() == variable.allocated_type()
}

fn fill(module: &Module, variable: Value, before: Value) {
    let (builder, ty) = (Builder::before(before), variable.allocated_type());
    match ty.kind() {
        _ if !has_zero(ty) || variable.operand(0).as_int() != Some(1) => {}
        TypeKind::Array { .. } | TypeKind::Struct { .. } => {
            let new_filler = || module.add_global(FILLER, Type::int(8), GLOBAL_SPACE, None, true);
            let byte = builder.load(Type::int(8), module.global(FILLER).unwrap_or_else(new_filler));
            let bytes = Value::i64(module.layout().size(ty) as i64);
            builder.intrinsic("memset", &[variable.ty(), bytes.ty()], &[variable, byte, bytes, Value::bool(false)]);
        }
        _ => _ = builder.store_aligned(ty.zero(), variable, variable.alignment()),
    }
}

/// Deletes the fills of arrays that have stayed in memory. Where the optimizer has passed the byte on, it becomes zero.
pub fn drop_fills(module: &Module) {
    let Some(filler) = module.global(FILLER) else { return };
    let is_byte = |user: &Value| user.opcode() == Some(Opcode::Load) && user.ty() == Type::int(8);
    for load in filler.users().into_iter().filter(is_byte) {
        load.users().into_iter().filter(|user| user.intrinsic().as_deref() == Some("memset")).for_each(Value::erase);
        replace(load, Type::int(8).zero());
    }
    if filler.users().is_empty() {
        filler.erase();
    } else {
        filler.set_initializer(Type::int(8).zero());
        filler.make_internal();
    }
}
