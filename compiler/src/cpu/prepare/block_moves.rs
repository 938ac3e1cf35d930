//! Turns `memcpy` and `memset` of a known, modest size into loads and stores, which can be widened.

use crate::cpu::ir::leaves;
use crate::llvm::{Builder, IntPredicate, Layout, Opcode, Type, TypeKind, Value};

/// Up to this many units are moved without a loop.
const UNROLLED_UNITS: u64 = 16;

pub fn expand(function: Value, layout: Layout) {
    let is_move = |instruction: &Value| matches!(instruction.intrinsic().as_deref(), Some("memcpy" | "memset"));
    for call in function.instructions().filter(is_move).collect::<Vec<_>>() {
        let Some(bytes) = call.operand(2).as_int() else { continue };
        let (to, from) = (call.operand(0), call.operand(1));
        // A private array can be interleaved in units no larger than its narrowest access.
        let natural = [to, from].into_iter().filter_map(|pointer| private_unit(pointer, layout)).min().unwrap_or(8);
        let unit = natural.min(1 << bytes.trailing_zeros().min(3));
        let (count, ty) = (bytes as u64 / unit, Type::int(unit as u32 * 8));
        let alignment = |index| call.argument_alignment(index).min(unit as u32);
        let is_volatile = call.operand(3).as_int() != Some(0);
        let move_unit = |builder: &Builder, index: Value| {
            let value = if from.ty().address_space().is_some() {
                let load = builder.load_aligned(ty, builder.gep(ty, from, &[index]), alignment(1));
                load.set_volatile(is_volatile);
                load
            } else {
                builder.mul(builder.resize(from, ty, false), ty.constant(0x0101_0101_0101_0101))
            };
            builder.store_aligned(value, builder.gep(ty, to, &[index]), alignment(0)).set_volatile(is_volatile);
        };
        if count <= UNROLLED_UNITS {
            (0..count).for_each(|index| move_unit(&Builder::before(call), Value::i64(index as i64)));
        } else {
            repeat_before(call, count, move_unit);
        }
        call.erase();
    }
}

/// The size of the first scalar in the private variable that `pointer` is derived from.
fn private_unit(mut pointer: Value, layout: Layout) -> Option<u64> {
    while matches!(pointer.opcode()?, Opcode::Gep | Opcode::AddrSpaceCast) {
        pointer = pointer.operand(0);
    }
    let mut ty = (pointer.opcode()? == Opcode::Alloca).then(|| pointer.allocated_type())?;
    loop {
        ty = match ty.kind() {
            TypeKind::Array { element, .. } => element,
            TypeKind::Struct { fields } => *fields.first()?,
            _ => break,
        };
    }
    // Optimization may have retyped the variable as bytes, and then its alignment says more.
    let size = layout.size(leaves(ty, layout).first()?.0).max(pointer.alignment().min(4).into());
    Some(size.next_power_of_two().min(8))
}

fn repeat_before(instruction: Value, count: u64, body: impl Fn(&Builder, Value)) {
    let after = instruction.block();
    let (before, looped) = (after.split_off_head(instruction), after.function().append_block("move"));
    Builder::at_end(before).jump(looped);
    let builder = Builder::at_end(looped);
    let index = builder.phi(Type::int(64), &[(Value::i64(0), before)]);
    body(&builder, index);
    let next = builder.add(index, Value::i64(1));
    index.add_incoming(next, looped);
    builder.branch(builder.compare(IntPredicate::LLVMIntULT, next, Value::i64(count as i64)), looped, after);
}
