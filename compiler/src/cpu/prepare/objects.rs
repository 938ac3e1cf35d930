//! Finds the object that each load and store touches, and marks those that cannot overlap with alias scopes.
//!
//! On x86, LLVM takes all address spaces for one memory, and every pointer argument for any other. These scopes speak
//! of distinct objects, so unlike `restrict` they also hold between work-items and across barriers.

use std::collections::HashMap;

use amdocl_abi::kernel::{ArgumentKind, Signature};

use crate::cpu::analysis::origins;
use crate::cpu::ir::{Access, CONSTANT_SPACE, GLOBAL_SPACE, LOCAL_SPACE, PRIVATE_SPACE, argument_offset};
use crate::llvm::{Layout, Opcode, Scope, Scopes, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    /// The argument block, or a constant of the program. No kernel writes these.
    ReadOnly,
    /// The buffer of the argument with this index.
    Buffer(usize),
    AnyGlobal,
    LocalArgument(usize),
    LocalVariable(Value),
    AnyLocal,
    AnyPrivate,
}

pub struct Objects<'a> {
    pub item: Value,
    pub signature: &'a Signature,
    pub layout: Layout,
}

impl Objects<'_> {
    /// `separate` has a bit for each argument whose buffer overlaps that of no other. Atomic and volatile accesses stay
    /// unmarked, so that nothing moves across the locks that kernels build from them.
    pub fn mark(&self, separate: u64) {
        let plain = self.item.instructions().filter(|access| !access.is_atomic() && !access.is_volatile());
        let with_object = |access: Value| Some((access, self.of(Access::of(access)?.address)?));
        let accesses: Vec<_> = plain.filter_map(with_object).collect();
        let mut objects: Vec<(Object, Scope)> = Vec::new();
        for &(_, object) in &accesses {
            if !objects.iter().any(|&(known, _)| known == object) {
                objects.push((object, Scope::named(&name(object, objects.len()))));
            }
        }
        let promise = |&(object, scope): &(Object, Scope)| {
            let apart = objects.iter().filter(|&&(other, _)| !may_overlap(object, other, separate));
            (object, Scopes { inside: vec![scope], apart: apart.map(|&(_, scope)| scope).collect() })
        };
        let promises: HashMap<_, _> = objects.iter().map(promise).collect();
        accesses.into_iter().for_each(|(access, object)| access.add_scopes(&promises[&object]));
    }

    /// `None` if `pointer` could point anywhere.
    pub fn of(&self, pointer: Value) -> Option<Object> {
        let Some(origins) = origins(pointer, |step| self.starting_at(step).is_some()) else {
            return any_in_space_of(pointer);
        };
        let object = |origin: Value| match origin.operation() {
            // A number may have come from a pointer to any space.
            Some(Opcode::IntToPtr) => None,
            _ => self.starting_at(origin).or_else(|| any_in_space_of(origin)),
        };
        let objects: Vec<_> = origins.into_iter().map(object).collect::<Option<_>>()?;
        let first = *objects.first()?;
        if objects.iter().all(|&object| object == first) { Some(first) } else { any_in_space_of(pointer) }
    }

    fn starting_at(&self, pointer: Value) -> Option<Object> {
        let [block, local_area] = self.item.parameters()[..] else { unreachable!("a work-item takes two pointers") };
        let argument = |load: Value, kinds: &[ArgumentKind]| {
            let offset = argument_offset(load, self.layout)?;
            self.signature.arguments.iter().position(|it| it.offset == offset && kinds.contains(&it.kind))
        };
        match pointer.opcode() {
            Some(Opcode::Load) => {
                argument(pointer, &[ArgumentKind::Global, ArgumentKind::Constant]).map(Object::Buffer)
            }
            Some(Opcode::Gep) if pointer.operand(0) == local_area => {
                argument(pointer.operand(1), &[ArgumentKind::Local]).map(Object::LocalArgument)
            }
            None if pointer == block => Some(Object::ReadOnly),
            None if pointer.is_global_variable() => match pointer.ty().address_space()? {
                LOCAL_SPACE => Some(Object::LocalVariable(pointer)),
                _ => pointer.is_read_only().then_some(Object::ReadOnly),
            },
            _ => None,
        }
    }
}

fn any_in_space_of(pointer: Value) -> Option<Object> {
    match pointer.ty().address_space()? {
        GLOBAL_SPACE | CONSTANT_SPACE => Some(Object::AnyGlobal),
        LOCAL_SPACE => Some(Object::AnyLocal),
        PRIVATE_SPACE => Some(Object::AnyPrivate),
        _ => None,
    }
}

/// Whether a write to one object can change the other.
fn may_overlap(one: Object, other: Object, separate: u64) -> bool {
    use Object::*;
    let is_separate = |index: usize| separate.checked_shr(index as u32).is_some_and(|bits| bits & 1 == 1);
    match (one, other) {
        _ if one == other => true,
        (Buffer(one), Buffer(other)) => !is_separate(one) && !is_separate(other),
        (AnyGlobal, Buffer(_)) | (Buffer(_), AnyGlobal) => true,
        (AnyLocal, LocalArgument(_) | LocalVariable(_)) | (LocalArgument(_) | LocalVariable(_), AnyLocal) => true,
        _ => false,
    }
}

fn name(object: Object, number: usize) -> String {
    match object {
        Object::LocalVariable(_) => format!("LocalVariable({number})"),
        _ => format!("{object:?}"),
    }
}
