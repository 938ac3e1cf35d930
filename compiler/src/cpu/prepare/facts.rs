//! Puts what the driver knows of a launch into the work-item function.
//!
//! This comes after fast-math flags are gone and multiply-adds are settled, so a variant rounds as the first code does.

use std::collections::HashSet;

use amdocl_abi::kernel::{ArgumentKind, Signature};
use amdocl_abi::variant::{Facts, Field, ID_LIMIT};

use crate::cpu::ir::{Access, argument_offset, calls_impure_subroutine};
use crate::cpu::primitive::{Primitive, Query};
use crate::cpu::work_item::item;
use crate::llvm::{IntPredicate, Layout, Module, Opcode, Value};

/// The guard of a variant compares each of them at every launch.
const MOST_STEERING_FIELDS: usize = 16;

/// The most instructions that go into an index or a counter.
const LONGEST_INDEX: usize = 40;

/// The integers among the arguments that decide an address, a branch or a division. Knowing any other saves little.
pub fn steering(module: &Module, signature: &Signature) -> Vec<Field> {
    let decided = |instruction: Value| match Access::of(instruction) {
        Some(access) => Some(access.address),
        None if instruction.is_terminator() => instruction.condition(),
        None => instruction.opcode()?.is_division().then(|| instruction.operand(1)),
    };
    let mut work: Vec<_> = item(module).instructions().filter_map(decided).collect();
    // A variant may inline a subroutine, and then gain from knowing what it is passed.
    work.extend(item(module).instructions().filter(|&call| calls_impure_subroutine(call)).flat_map(Value::arguments));
    let (mut seen, mut fields) = (HashSet::new(), Vec::new());
    while let Some(value) = work.pop() {
        if !value.is_instruction() || !seen.insert(value) {
            continue;
        }
        match value.opcode() {
            Some(Opcode::Load) => fields.extend(field_read_by(value, module.layout())),
            // A value that a search looks for decides a branch, but knowing it saves nothing, and it soon changes.
            Some(Opcode::ICmp) if is_search(value) => {}
            _ => work.extend(value.operands()),
        }
    }
    let is_given_by_value = |field: &Field| {
        let mut values =
            signature.arguments.iter().filter(|it| matches!(it.kind, ArgumentKind::Value | ArgumentKind::Sampler));
        values.any(|it| it.offset <= field.offset && field.offset + field.bytes <= it.offset + it.size)
    };
    fields.retain(is_given_by_value);
    fields.sort_unstable();
    fields.dedup();
    fields.truncate(MOST_STEERING_FIELDS);
    fields
}

/// Whether a comparison asks if something that took many steps to compute is equal to something else.
fn is_search(comparison: Value) -> bool {
    let is_equality = matches!(comparison.int_predicate(), IntPredicate::LLVMIntEQ | IntPredicate::LLVMIntNE);
    let (mut seen, mut work) = (HashSet::new(), vec![comparison]);
    while let Some(value) = work.pop().filter(|_| is_equality && seen.len() <= LONGEST_INDEX) {
        if value.is_instruction() && seen.insert(value) && value.opcode() != Some(Opcode::Load) {
            work.extend(value.operands());
        }
    }
    seen.len() > LONGEST_INDEX
}

fn field_read_by(load: Value, layout: Layout) -> Option<Field> {
    let bits = load.ty().int_bits().filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?;
    Some(Field { offset: argument_offset(load, layout)?, bytes: bits / 8 })
}

pub fn substitute(module: &Module, facts: &Facts) {
    for load in item(module).instructions() {
        let field = field_read_by(load, module.layout());
        if let Some(&(_, number)) = facts.scalars.iter().find(|(known, _)| Some(*known) == field) {
            load.replace_uses_with(load.ty().constant(number as i64));
        }
    }
    for function in module.functions() {
        let Some(Primitive::Query(query, axis)) = Primitive::of_function(function) else { continue };
        let (group, grid) = (facts.group_size.map(|size| u64::from(size[axis])), facts.global_size[axis]);
        let (count, exactly) = (grid.zip(group).map(|(grid, group)| grid / group), |number: u64| number..number + 1);
        let range = match query {
            Query::LocalId => group.map(|group| 0..group),
            Query::LocalSize | Query::EnqueuedLocalSize => group.map(exactly),
            Query::GlobalId => Some(0..grid.filter(|_| facts.starts_at_zero).unwrap_or(ID_LIMIT)),
            Query::GlobalSize => Some(grid.map_or(1..ID_LIMIT + 1, exactly)),
            Query::GlobalOffset => Some(0..if facts.starts_at_zero { 1 } else { ID_LIMIT }),
            Query::GroupId => Some(0..count.unwrap_or(ID_LIMIT / group.unwrap_or(1))),
            Query::NumGroups => Some(count.map_or(1..ID_LIMIT + 1, exactly)),
        };
        match range {
            Some(range) if range == exactly(range.start) => {
                function.users().into_iter().for_each(|call| call.replace_uses_with(Value::i64(range.start as i64)));
            }
            Some(range) => function.set_result_range(64, range),
            None => {}
        }
    }
}
