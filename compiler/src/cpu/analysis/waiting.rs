//! Finds the loops in which a work-item may be waiting for another one.
//!
//! One thread runs a whole group, so such a loop ends only if the work-items in it give way to the others. A loop is
//! taken to wait unless it can be seen not to: a needless suspension costs time, and a missing one hangs.

use std::collections::HashSet;
use std::ops::Range;

use super::base::Base;
use super::control_dependence::ControlDependence;
use super::flow::{Exit, Flow};
use crate::cpu::ir::{Access, calls_impure_subroutine, is_private};
use crate::cpu::primitive::{Primitive, Query};
use crate::llvm::{AtomicOp, IntPredicate, Layout, Opcode, Value};

/// What decides whether a loop goes round again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repetition {
    /// Only what the work-item computes itself.
    Own,
    /// A compare-and-swap that fails only because another succeeded meanwhile. The loop ends without anyone's help.
    Retry,
    /// Something that another work-item may have to write first.
    Wait,
}

pub fn repetition(flow: &Flow, blocks: &Range<usize>, layout: Layout) -> Repetition {
    let cycle = flow.cycle_without_barrier(blocks);
    let instructions: Vec<_> = cycle.iter().flat_map(|&block| flow.nodes[block].block.instructions()).collect();
    let is_fence = |&instruction: &Value| {
        instruction.opcode() == Some(Opcode::Fence)
            || Primitive::called_by(instruction) == Some(Primitive::SubGroupBarrier)
    };
    let has_fence = instructions.iter().any(is_fence);
    if !has_fence && !instructions.iter().any(|&instruction| hears_others(instruction)) {
        return Repetition::Own;
    }
    let conditions: Vec<_> =
        cycle.iter().filter_map(|&block| flow.nodes[block].block.terminator().condition()).collect();
    let control = ControlDependence::new(flow, &cycle);
    let body = Body { flow, blocks, layout, instructions, control, has_fence };
    if body.is_counted() || !body.depend_on_others(body.control.exits.clone()) {
        Repetition::Own
    } else if matches!(conditions[..], [condition] if is_failed_swap(condition)) {
        Repetition::Retry
    } else {
        Repetition::Wait
    }
}

/// Whether the loop lies directly under a test such as `if (get_local_id(0) == 0)`, as the last step of a reduction does.
/// Then no two lanes of a vector are in it together.
pub fn is_for_one_of_a_row(flow: &Flow, blocks: &Range<usize>) -> bool {
    let is_id = |value: Value| {
        let whole = if value.opcode() == Some(Opcode::Trunc) { value.operand(0) } else { value };
        Primitive::called_by(whole) == Some(Primitive::Query(Query::LocalId, 0))
    };
    let mut block = blocks.start;
    loop {
        let mut earlier = flow.nodes[block].predecessors.iter().filter(|&&from| from < block);
        let (Some(&from), None) = (earlier.next(), earlier.next()) else { return false };
        if let Exit::Branch { condition, then, .. } = flow.nodes[from].exit
            && then == block
            && condition.opcode() == Some(Opcode::ICmp)
            && condition.int_predicate() == IntPredicate::LLVMIntEQ
            && is_id(condition.operand(0))
            && condition.operand(1).is_constant()
        {
            return true;
        }
        block = from;
    }
}

/// A store tells others something but learns nothing, as the one that ends a record of `printf`.
fn hears_others(instruction: Value) -> bool {
    let is_deaf = Access::of(instruction).is_some_and(|access| is_private(access.address) || access.stored.is_some());
    (instruction.is_atomic() || instruction.is_volatile()) && !is_deaf
}

/// The pointer through which a store or an atomic update writes.
fn written_address(instruction: Value) -> Option<Value> {
    match instruction.opcode()? {
        Opcode::Store => Some(instruction.operand(1)),
        Opcode::AtomicRmw | Opcode::CmpXchg => Some(instruction.operand(0)),
        _ => None,
    }
}

/// The sign of the constant that an atomic update adds, if it is such an update and changes its counter.
fn direction(instruction: Value) -> Option<i64> {
    let amount = (instruction.opcode()? == Opcode::AtomicRmw).then(|| instruction.operand(1).as_int())??;
    match instruction.atomic_op() {
        _ if amount == 0 => None,
        AtomicOp::LLVMAtomicRMWBinOpAdd => Some(amount.signum()),
        AtomicOp::LLVMAtomicRMWBinOpSub => Some(-amount.signum()),
        _ => None,
    }
}

struct Body<'a> {
    flow: &'a Flow,
    blocks: &'a Range<usize>,
    layout: Layout,
    instructions: Vec<Value>,
    control: ControlDependence,
    /// After a fence even a plain load may give what another work-item wrote.
    has_fence: bool,
}

impl Body<'_> {
    /// Whether a counter ends the loop, and no other work-item can end it sooner, whatever its other branches do.
    fn is_counted(&self) -> bool {
        let count = self.flow.nodes[self.blocks.end - 1].block.terminator().condition();
        let breaks = self.flow.exit_conditions(self.blocks).filter(|&condition| Some(condition) != count);
        count.is_some_and(|count| self.tests_counter(count)) && !self.depend_on_others(breaks.collect())
    }

    /// Whether `test` compares values that the loop computes from its header's phis, one of which takes a step in each
    /// round. The counter may change its width on the way, as an `int` does that steps by `get_global_size(0)`.
    fn tests_counter(&self, test: Value) -> bool {
        let is_counter = |value: Value| {
            let sources = self.own_sources(value.operands());
            sources.is_some_and(|sources| {
                sources.contains(&value) && sources.iter().any(|step| step.opcode() == Some(Opcode::Add))
            })
        };
        let sources = self.own_sources(test.operands()).filter(|_| test.opcode() == Some(Opcode::ICmp));
        sources.is_some_and(|sources| sources.into_iter().filter(|it| it.opcode() == Some(Opcode::Phi)).any(is_counter))
    }

    /// All that goes into `values` within the loop, if that is only arithmetic which no branch has a say in. A bound in a
    /// buffer, such as `settings->count`, is loaded anew in each round if the loop's stores might alias it, and counts
    /// as long as its address stays.
    fn own_sources(&self, values: impl Iterator<Item = Value>) -> Option<HashSet<Value>> {
        use Opcode::*;
        let passes_on = |value: Value, is_in_address: bool| match value.opcode() {
            Some(Load) => !self.has_fence && !hears_others(value) && !is_private(value.operand(0)),
            Some(Phi) => !is_in_address && self.flow.number(value.block()) == self.blocks.start,
            opcode => matches!(opcode, Some(Gep | ZExt | SExt | Trunc | Freeze | Add | Sub | Mul | Shl | AShr | And)),
        };
        let (mut work, mut seen): (Vec<_>, _) = (values.map(|value| (value, false)).collect(), HashSet::new());
        while let Some((value, is_in_address)) = work.pop() {
            if self.holds(value) && seen.insert((value, is_in_address)) {
                let operands = passes_on(value, is_in_address).then(|| value.operands())?;
                work.extend(operands.map(|operand| (operand, is_in_address || value.opcode() == Some(Load))));
            }
        }
        Some(seen.into_iter().map(|(value, _)| value).collect())
    }

    fn holds(&self, value: Value) -> bool {
        value.is_instruction() && self.blocks.contains(&self.flow.number(value.block()))
    }

    /// Whether `update` takes a number from a counter that only ever moves one way, as a queue of work does. Others can do
    /// nothing to that counter which the loop would not do itself by going round, so it has no need to wait for them.
    fn draws_ticket(&self, update: Value) -> bool {
        let Some(way) = direction(update) else { return false };
        let counter = Base::of(update.operand(0), self.layout);
        let only_sets_it_up =
            |write: Value| Access::plain(write).is_some() && self.flow.number(write.block()) < self.blocks.start;
        self.flow.instructions().all(|other| match written_address(other) {
            _ if direction(other) == Some(way) || only_sets_it_up(other) => true,
            Some(address) => !Base::may_be_same(counter, Base::of(address, self.layout)),
            None => !calls_impure_subroutine(other),
        })
    }

    /// Follows `values` back through the loop's arithmetic, to the branches that have a say in it, and through memory from a
    /// load to the writes that may feed it. No work-item passes news to itself by way of two different arguments.
    fn depend_on_others(&self, mut values: Vec<Value>) -> bool {
        let base = |address: Option<Value>| Base::of(address?, self.layout);
        let writes =
            self.instructions.iter().filter(|&&it| written_address(it).is_some() || calls_impure_subroutine(it));
        let mut writes: Vec<_> = writes.map(|&it| (it, it.scopes(), base(written_address(it)))).collect();
        let mut seen = HashSet::new();
        while let Some(value) = values.pop() {
            if !self.holds(value) || !seen.insert(value) {
                continue;
            }
            let is_load = value.opcode() == Some(Opcode::Load);
            let is_fenced = is_load && self.has_fence && !is_private(value.operand(0));
            if is_fenced || (hears_others(value) && !self.draws_ticket(value)) {
                return true;
            }
            if is_load || calls_impure_subroutine(value) {
                let (read, from) = (value.scopes(), base(is_load.then(|| value.operand(0))));
                let feeding =
                    writes.extract_if(.., |(_, written, to)| read.may_alias(written) && Base::may_be_same(from, *to));
                values.extend(feeding.map(|(write, ..)| write));
            }
            values.extend(value.operands().chain(self.control.conditions_of(value, self.flow)));
        }
        false
    }
}

/// Whether `condition` says no more than that a compare-and-swap did not find the value last seen at its address.
fn is_failed_swap(condition: Value) -> bool {
    let is_comparison = |value: Value| matches!(value.opcode(), Some(Opcode::ICmp | Opcode::FCmp));
    let compared = if is_comparison(condition) { condition.operands().collect() } else { vec![condition] };
    let origins = sources(compared);
    // There are several where the first tries are spelled out before the loop.
    let swaps: Vec<_> = origins.iter().filter(|origin| origin.opcode() == Some(Opcode::CmpXchg)).collect();
    let Some(address) = swaps.first().map(|swap| swap.operand(0)) else { return false };
    let was_seen_there = |origin: &Value| {
        matches!(origin.opcode(), Some(Opcode::CmpXchg | Opcode::Load)) && origin.operand(0) == address
    };
    let guesses = sources(swaps.iter().map(|swap| swap.operand(1)).collect());
    origins.iter().chain(&guesses).all(was_seen_there)
}

/// Where `values` come from, looking through whatever passes bits on unchanged.
fn sources(mut values: Vec<Value>) -> HashSet<Value> {
    let (mut seen, mut found) = (HashSet::new(), HashSet::new());
    while let Some(value) = values.pop() {
        match value.opcode() {
            _ if !seen.insert(value) => {}
            Some(Opcode::BitCast | Opcode::Freeze | Opcode::Phi | Opcode::ExtractValue) => {
                values.extend(value.operands())
            }
            _ => _ = found.insert(value),
        }
    }
    found
}
