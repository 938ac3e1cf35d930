//! Decides which functions stay calls, in a kernel that would be too large with everything inlined.
//!
//! Such a subroutine runs for one work-item at a time and keeps its variables on the stack.

use std::collections::{HashMap, HashSet};

use super::local_memory;
use crate::cpu::primitive::Primitive;
use crate::llvm::{Module, Value};

/// A kernel that inlines to no more instructions than this has no subroutines.
const LARGEST_FLAT_KERNEL: u64 = 50_000;
const SMALLEST_SUBROUTINE: u64 = 400;

pub fn choose(module: &Module, kernel: Value) -> HashSet<Value> {
    let mut flat = Sizes { known: HashMap::new(), may_stay: &|_| false, subroutines: HashSet::new() };
    if flat.of(kernel) <= LARGEST_FLAT_KERNEL {
        return flat.subroutines;
    }
    let bound = bound_to_work_item(module);
    let may_stay = &|function: Value| !bound.contains(&function) && function.users().len() > 1;
    let mut sizes = Sizes { known: HashMap::new(), may_stay, subroutines: HashSet::new() };
    sizes.of(kernel);
    sizes.subroutines
}

struct Sizes<'a> {
    known: HashMap<Value, u64>,
    may_stay: &'a dyn Fn(Value) -> bool,
    subroutines: HashSet<Value>,
}

impl Sizes<'_> {
    /// The instructions that a call of `function` turns into. The build has refused recursion.
    fn of(&mut self, function: Value) -> u64 {
        if let Some(&size) = self.known.get(&function) {
            return size;
        }
        let parts = function.instructions().map(|instruction| instruction.callee().map_or(1, |callee| self.of(callee)));
        let mut size = parts.fold(1, u64::saturating_add);
        if size >= SMALLEST_SUBROUTINE && (self.may_stay)(function) {
            self.subroutines.insert(function);
            size = 1;
        }
        self.known.insert(function, size);
        size
    }
}

/// All that reaches a primitive or a local variable, which mean something only in the work-item function.
fn bound_to_work_item(module: &Module) -> HashSet<Value> {
    let primitives = module.functions().filter(|&function| Primitive::of_function(function).is_some());
    let (mut work, mut bound): (Vec<_>, _) =
        (primitives.chain(local_memory::variables(module)).collect(), HashSet::new());
    while let Some(value) = work.pop() {
        if bound.insert(value) {
            work.extend(
                value
                    .users()
                    .into_iter()
                    .map(|user| if user.is_instruction() { user.block().function() } else { user }),
            );
        }
    }
    bound
}
