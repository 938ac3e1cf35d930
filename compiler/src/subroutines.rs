//! Decides which functions stay calls, in a kernel that would be too large with everything inlined.

use std::collections::{HashMap, HashSet};

use crate::llvm::Value;

const SMALLEST_SUBROUTINE: u64 = 400;

/// None for a kernel that inlines to at most `largest_flat` instructions, and never one that reaches an anchor: a
/// function or variable that has a meaning only in the kernel itself.
pub fn choose(kernel: Value, largest_flat: u64, anchors: impl Iterator<Item = Value>) -> HashSet<Value> {
    let mut flat = Sizes { known: HashMap::new(), may_stay: &|_| false, subroutines: HashSet::new() };
    if flat.of(kernel) <= largest_flat {
        return flat.subroutines;
    }
    let bound = reaching(anchors.collect());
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

/// The values in `work`, and all that use them, directly or through calls.
fn reaching(mut work: Vec<Value>) -> HashSet<Value> {
    let owner = |user: Value| if user.is_instruction() { user.block().function() } else { user };
    let mut found = HashSet::new();
    while let Some(value) = work.pop() {
        if found.insert(value) {
            work.extend(value.users().into_iter().map(owner));
        }
    }
    found
}
