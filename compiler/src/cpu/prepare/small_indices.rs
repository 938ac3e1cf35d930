//! Marks the 32-bit indices that cannot wrap between neighbouring work-items, because their object is small.
//!
//! Local and private memory are far smaller than 1 GiB, and the driver says which buffers are no larger. A work-item that
//! accesses such an object has an index within 2^30 of zero, which is the same whether it is extended with its sign or
//! not. A constant can then be added after the extension as well as before, where it becomes part of the address.

use super::objects::{Object, Objects};
use crate::cpu::ir::{Access, Offsets, SMALL_INDEX, is_local, is_private};
use crate::llvm::{Builder, Opcode, Type, Value};

/// An offset up to this does not take an index out of the range that the marks promise.
const LARGEST_OFFSET: u64 = 1 << 24;

/// `small_buffers` has a bit for each argument.
pub fn mark(objects: &Objects, small_buffers: u64) {
    let is_small = |pointer: Value| {
        let is_small_buffer =
            |object| matches!(object, Object::Buffer(index @ ..64) if small_buffers >> index & 1 == 1);
        is_local(pointer)
            || is_private(pointer)
            || (small_buffers != 0 && objects.of(pointer).is_some_and(is_small_buffer))
    };
    let is_gep = |gep: &Value| gep.opcode() == Some(Opcode::Gep) && gep.ty().is_scalar();
    for gep in objects.item.instructions().filter(is_gep).collect::<Vec<_>>() {
        let is_extension = |&position: &u32| {
            let (index, _) = without_constants(gep.operand(position));
            matches!(index.opcode(), Some(Opcode::SExt | Opcode::ZExt)) && index.operand(0).ty() == Type::int(32)
        };
        let extended: Vec<_> = (1..gep.operand_count()).filter(is_extension).collect();
        if !extended.is_empty() && is_small(gep) && stays_near_its_object(gep, objects) {
            extended.into_iter().for_each(|position| extend_anew(gep, position));
        }
    }
}

/// LLVM drops `inbounds` when it moves a constant out of an index, so then the accesses have to vouch for it.
fn stays_near_its_object(gep: Value, objects: &Objects) -> bool {
    let moves_little = |step: Value| {
        let offsets = (step.opcode() == Some(Opcode::Gep)).then(|| Offsets::of(step, objects.layout));
        offsets.is_some_and(|offsets| offsets.terms.is_empty() && offsets.constant.unsigned_abs() <= LARGEST_OFFSET)
    };
    let is_accessed_by =
        |pointer: Value, user: Value| Access::of(user).is_some_and(|access| access.stored != Some(pointer));
    let is_only_accessed = gep.users().into_iter().all(|user| {
        is_accessed_by(gep, user)
            || (moves_little(user) && user.users().into_iter().all(|next| is_accessed_by(user, next)))
    });
    let base = gep.operand(0);
    let starts_inside = base.opcode() != Some(Opcode::Gep) || base.is_in_bounds_gep() || moves_little(base);
    gep.is_in_bounds_gep() || (is_only_accessed && starts_inside && Offsets::of(gep, objects.layout).terms.len() == 1)
}

/// Splits a small constant off a sum.
fn without_constants(mut index: Value) -> (Value, i64) {
    let mut offset = 0i64;
    while let Some(constant) = index.is_addition().then(|| index.operand(1).as_int()).flatten() {
        if offset.saturating_add(constant).unsigned_abs() > LARGEST_OFFSET {
            break;
        }
        (index, offset) = (index.operand(0), offset + constant);
    }
    (index, offset)
}

fn extend_anew(gep: Value, position: u32) {
    let (extension, outer) = without_constants(gep.operand(position));
    let (index, inner) = without_constants(extension.operand(0));
    let (builder, offset) = (Builder::before(gep), inner + outer);
    let extended = builder.resize(index, Type::int(64), true);
    if extended.is_instruction() {
        extended.set_flag(SMALL_INDEX);
    }
    let mut replaced = gep.operand(position);
    gep.set_operand(position, if offset == 0 { extended } else { builder.add(extended, Value::i64(offset)) });
    // What is left over would be priced.
    while replaced != index && replaced.users().is_empty() {
        let source = replaced.operand(0);
        std::mem::replace(&mut replaced, source).erase();
    }
}
