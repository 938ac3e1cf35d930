//! The argument or variable that a pointer was made from.

use super::origins::origins;
use crate::cpu::ir::{argument_offset, is_private};
use crate::llvm::{Layout, Value};

/// Different bases may still be the same memory, since a program can pass one buffer twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    /// By its offset in the argument block.
    Argument(u32),
    /// A variable, or the area of local memory.
    Named(Value),
    Private,
}

impl Base {
    pub fn of(pointer: Value, layout: Layout) -> Option<Base> {
        if is_private(pointer) {
            return Some(Base::Private);
        }
        let mut bases = origins(pointer, |_| false)?.into_iter().map(|origin| match origin.operation() {
            Some(_) => argument_offset(origin, layout).map(Base::Argument),
            None => Some(Base::Named(origin)),
        });
        let first = bases.next()?;
        first.filter(|_| bases.all(|base| base == first))
    }

    pub fn may_be_same(one: Option<Base>, other: Option<Base>) -> bool {
        one.zip(other).is_none_or(|(one, other)| one == other)
    }
}
