//! Decides which functions stay calls, because inlining every copy would take too long to compile.

use std::collections::{HashMap, HashSet};

use crate::conventions::BUILT_IN;
use crate::llvm::{Block, Value};

const SMALLEST_SUBROUTINE: u64 = 400;
const SMALLEST_BUILT_IN: u64 = 24;

/// How much code inlining may make, in instructions.
#[derive(Clone, Copy)]
pub struct Budget {
    /// For all copies of one built-in but the first.
    pub built_in_copies: u64,
    /// For the whole kernel. Beyond this, the program's own large functions stay calls.
    pub kernel: u64,
}

/// Never one that reaches an anchor, which is a function or variable that has a meaning only in the kernel itself.
/// `is_wanted` names functions that stay calls whatever their size.
pub fn choose(
    kernel: Value,
    budget: Budget,
    anchors: impl Iterator<Item = Value>,
    is_wanted: impl Fn(Value) -> bool,
) -> HashSet<Value> {
    let bound = reaching(anchors.collect());
    let with = |is_huge: bool| {
        let stays = |function: Value, size: u64| {
            let calls = function.users();
            let copies = size.saturating_mul(calls.len().saturating_sub(1) as u64);
            let is_costly = match function.text_attribute(BUILT_IN) {
                Some(_) if size >= SMALLEST_BUILT_IN && copies > budget.built_in_copies => true,
                _ => is_huge && size >= SMALLEST_SUBROUTINE && copies > 0,
            };
            let is_only_called = || calls.iter().all(|call| call.callee() == Some(function));
            (is_costly || is_wanted(function)) && function != kernel && !bound.contains(&function) && is_only_called()
        };
        let mut sizes = Sizes { known: HashMap::new(), stays: &stays, subroutines: HashSet::new() };
        (sizes.of(kernel), sizes.subroutines)
    };
    match with(false) {
        (size, subroutines) if size <= budget.kernel => subroutines,
        _ => with(true).1,
    }
}

struct Sizes<'a> {
    known: HashMap<Value, u64>,
    stays: &'a dyn Fn(Value, u64) -> bool,
    subroutines: HashSet<Value>,
}

impl Sizes<'_> {
    /// The instructions that a call of `function` turns into. The build has refused recursion.
    fn of(&mut self, function: Value) -> u64 {
        if let Some(&size) = self.known.get(&function) {
            return size;
        }
        let instructions = live_blocks(function).into_iter().flat_map(Block::instructions);
        let parts = instructions.map(|instruction| instruction.callee().map_or(1, |callee| self.of(callee)));
        let mut size = parts.fold(1, u64::saturating_add);
        if !function.is_declaration() && (self.stays)(function, size) {
            self.subroutines.insert(function);
            size = 1;
        }
        self.known.insert(function, size);
        size
    }
}

/// A built-in holds code for each kind of processor, behind branches whose conditions have become constants.
fn live_blocks(function: Value) -> HashSet<Block> {
    let (mut work, mut live): (Vec<_>, _) = (function.blocks().take(1).collect(), HashSet::new());
    while let Some(block) = work.pop() {
        if live.insert(block) {
            let taken = block.terminator().condition().and_then(Value::as_int).map(|holds| usize::from(holds == 0));
            work.extend(
                block.successors().enumerate().filter(|&(side, _)| taken.is_none_or(|it| it == side)).map(|(_, to)| to),
            );
        }
    }
    live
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
