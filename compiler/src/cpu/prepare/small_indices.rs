//! Marks the 32-bit indices that cannot wrap between neighbouring work-items, because their object is small.
//!
//! Local and private memory are far smaller than 1 GiB, and the driver says which buffers are no larger. A work-item that
//! accesses such an object has an index within 2^30 of zero, which is the same whether it is extended with its sign or
//! not. A constant can then be added after the extension as well as before, where it becomes part of the address.

use std::collections::HashMap;

use super::objects::{Object, Objects};
use crate::cpu::ir::{Access, Offsets, SMALL_INDEX, is_local, is_private};
use crate::llvm::{Block, Builder, Opcode, Type, Value};

/// An offset up to this does not take an index out of the range that the marks promise.
const LARGEST_OFFSET: u64 = 1 << 24;

/// The most operations that a constant is taken out through.
const DEEPEST_CONSTANT: u32 = 6;

/// `small_buffers` has a bit for each argument.
pub fn mark(objects: &Objects, small_buffers: u64) {
    let is_small = |pointer: Value| {
        let is_small_buffer =
            |object| matches!(object, Object::Buffer(index @ ..64) if small_buffers >> index & 1 == 1);
        is_local(pointer)
            || is_private(pointer)
            || (small_buffers != 0 && objects.of(pointer).is_some_and(is_small_buffer))
    };
    let mut rebuilder = Rebuilder::default();
    let is_gep = |gep: &Value| gep.opcode() == Some(Opcode::Gep) && gep.ty().is_scalar();
    for gep in objects.item.instructions().filter(is_gep).collect::<Vec<_>>() {
        let extended: Vec<_> =
            (1..gep.operand_count()).filter_map(|at| Some((at, extension_in(gep.operand(at))?))).collect();
        let shifted: Vec<_> = (1..gep.operand_count()).filter(|&at| extends_by_shifts(gep.operand(at))).collect();
        if extended.len() + shifted.len() > 0 && is_small(gep) && stays_near_its_object(gep, objects) {
            shifted.into_iter().for_each(|at| gep.set_operand(at, rebuilder.mark_shift(gep, gep.operand(at))));
            for (position, (extension, offset)) in extended {
                gep.set_operand(position, rebuilder.extend(gep, extension, offset));
            }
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

/// The extension that `index` is, or that an earlier marking has added a constant to, with that constant.
fn extension_in(index: Value) -> Option<(Value, i64)> {
    let constant = index.is_addition().then(|| index.operand(1).as_int()).flatten();
    let (extension, offset) = constant.map_or((index, 0), |constant| (index.operand(0), constant));
    let widens =
        matches!(extension.opcode(), Some(Opcode::SExt | Opcode::ZExt)) && extension.operand(0).ty() == Type::int(32);
    (widens && offset.unsigned_abs() <= LARGEST_OFFSET).then_some((extension, offset))
}

/// LLVM extends the low half of a 64-bit value by shifting it up and down again, and folds a scale into the second shift.
fn extends_by_shifts(index: Value) -> bool {
    let is_shift = matches!(index.opcode(), Some(Opcode::AShr | Opcode::LShr)) && index.ty() == Type::int(64);
    is_shift && index.operand(1).as_int().is_some_and(|bits| (1..=32).contains(&bits)) && !index.has_flag(SMALL_INDEX)
}

/// Makes indices without their constants, so that neighbouring elements share one extension.
#[derive(Default)]
struct Rebuilder {
    /// What has been made in each block. LLVM would drop the mark when it merges two extensions.
    made: HashMap<(Block, Opcode, Value, Value), Value>,
}

impl Rebuilder {
    fn extend(&mut self, gep: Value, extension: Value, outer_offset: i64) -> Value {
        let (builder, index) = (Builder::before(gep), extension.operand(0));
        let (rest, constant) = self.split(index, DEEPEST_CONSTANT, &builder);
        let (rest, constant) =
            if u64::from(constant.unsigned_abs()) <= LARGEST_OFFSET { (rest, constant) } else { (index, 0) };
        let extend = || builder.resize(rest, Type::int(64), true);
        let extended = *self.made.entry((gep.block(), Opcode::SExt, rest, rest)).or_insert_with(extend);
        if extended.is_instruction() {
            extended.set_flag(SMALL_INDEX);
        }
        let offset = outer_offset + i64::from(constant);
        if offset == 0 { extended } else { builder.add(extended, Value::i64(offset)) }
    }

    /// The mark holds only where the access is made, so it goes on a copy.
    fn mark_shift(&mut self, gep: Value, shift: Value) -> Value {
        let copy = || Builder::before(gep).binary(Opcode::AShr, shift.operand(0), shift.operand(1));
        let copy = *self.made.entry((gep.block(), Opcode::AShr, shift, shift)).or_insert_with(copy);
        if copy.is_instruction() {
            copy.set_flag(SMALL_INDEX);
        }
        copy
    }

    /// `value` as a sum of something and a constant, in wrapping arithmetic.
    fn split(&mut self, value: Value, depth: u32, builder: &Builder) -> (Value, i32) {
        let opcode = if value.is_addition() { Some(Opcode::Add) } else { value.opcode() };
        let Some(opcode @ (Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl)) = opcode.filter(|_| depth > 0)
        else {
            return value.as_int().map_or((value, 0), |constant| (Value::i32(0), constant as i32));
        };
        let (left, left_constant) = self.split(value.operand(0), depth - 1, builder);
        let (right, constant) = match (opcode, value.operand(1).as_int()) {
            (Opcode::Mul, Some(factor)) => (value.operand(1), left_constant.wrapping_mul(factor as i32)),
            (Opcode::Shl, Some(shift @ 0..32)) => (value.operand(1), left_constant << shift),
            (Opcode::Mul | Opcode::Shl, _) => return (value, 0),
            _ => {
                let (right, own) = self.split(value.operand(1), depth - 1, builder);
                (right, left_constant.wrapping_add(if opcode == Opcode::Sub { own.wrapping_neg() } else { own }))
            }
        };
        match opcode {
            Opcode::Add | Opcode::Sub if right.as_int() == Some(0) => (left, constant),
            Opcode::Add if left.as_int() == Some(0) => (right, constant),
            _ => {
                // An operation that is unchanged stays where it is, which may be outside the loop.
                let is_unchanged = [left, right] == [value.operand(0), value.operand(1)];
                let make = || if is_unchanged { value } else { builder.binary(opcode, left, right) };
                (*self.made.entry((builder.block(), opcode, left, right)).or_insert_with(make), constant)
            }
        }
    }
}
