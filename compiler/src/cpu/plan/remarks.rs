//! Says what holds a plan back, for `amdocl profile` and `--print remarks`. No build runs this.
//!
//! Instructions are judged by the [`Lowering`] that the widener emits for them, and weighed by the cost model.

use std::collections::{BTreeSet, HashMap};

use amdocl_abi::profile::{Explanation, Line, Remark, Row};
use amdocl_abi::variant::Plan;

use super::{Model, Planner, Priced, Rest, frequency};
use crate::cpu::analysis::{Analysis, Exit, Flow, Lanes, Repetition, Shape, Shapes, repetition};
use crate::cpu::ir::{Access, is_local, is_private, is_serial, subroutine_called_by};
use crate::cpu::prepare::objects::{Object, Objects};
use crate::cpu::route::{PackedRoute, Route};
use crate::cpu::widen::{Lowering, Transfer};
use crate::cpu::work_item::item;
use crate::llvm::{IntPredicate, Module, Opcode, Type, Value};

/// What concerns less of a kernel's work is not worth its author's time.
const LEAST_SHARE: f64 = 0.03;

/// A condition is followed back through this many instructions.
const DEEPEST_CONDITION: u32 = 8;

impl Planner<'_> {
    /// `chosen` is one of the plans of `written`.
    pub fn explain(&self, written: &Module, chosen: &Priced) -> Result<Explanation, String> {
        let analyse =
            |it: &Priced| Analysis::new(item(&it.module), it.module.layout(), it.plan.width, it.plan.form.axis);
        let (analysis, Plan { width, form }) = (analyse(chosen)?, chosen.plan);
        let mut remarks = Vec::new();
        if width > 1 {
            remarks = self.obstacles(&analysis, width);
        } else {
            let ranking = self.rank(written)?;
            let reason = match (ranking.constraint, ranking.plans.iter().find(|it| it.plan.width > 1)) {
                (Some(constraint), _) => constraint.into(),
                (None, Some(wide)) => {
                    remarks = self.obstacles(&analyse(wide)?, wide.plan.width);
                    let sequel = if remarks.is_empty() { "" } else { ", where:" };
                    format!("this code was preferred to {}{sequel}", wide.plan)
                }
                (None, None) if self.row_length(form.axis) == Some(1) => "its rows have a single work-item".into(),
                (None, None) => "its OpenCL vectors fill the registers already".into(),
            };
            let line = ranking.constraint.and_then(|_| line_of(bar_to_vectors(&analysis)?));
            remarks.insert(0, Remark { text: format!("work-items are not vectorized: {reason}"), share: None, line });
        }
        let is_regrouped = self.regroupable && !analysis.suspends();
        let row = match analysis.lanes {
            Lanes::Run => Row::WholeGroup,
            _ if is_regrouped || form.merges_groups => Row::OfGrid { axis: form.axis },
            _ => Row::OfGroup { axis: form.axis },
        };
        let tail_width = if let Rest::Masked(tail) = self.widths(chosen.plan, &analysis).rest { tail } else { 1 };
        Ok(Explanation { row, tail_width, is_regrouped, remarks })
    }

    fn obstacles(&self, kernel: &Analysis, width: u32) -> Vec<Remark> {
        let objects = Objects { item: kernel.flow.function(), signature: self.signature, layout: kernel.layout };
        let (mut remarks, mut total) = (Vec::<Remark>::new(), 0.0);
        // How often each function runs, and a line that calls it, since a built-in has no lines of its own.
        let mut calls = HashMap::from([(kernel.flow.function(), (1.0, None))]);
        for analysis in [kernel].into_iter().chain(kernel.subroutines.iter().rev().filter(|it| !it.is_cold())) {
            let Some((times, caller)) = calls.remove(&analysis.flow.function()) else { continue };
            let model = Model { analysis, width, processor: self.processor };
            let place = |instruction| line_of(instruction).or_else(|| caller.clone());
            let mut note = |instruction, text: String, cost: f64| {
                let line = place(instruction);
                match remarks.iter_mut().find(|known| known.text == text && known.line == line) {
                    Some(known) => known.share = known.share.map(|share| share + cost),
                    None => remarks.push(Remark { text, share: Some(cost), line }),
                }
            };
            let mut costs = Vec::new();
            for (node, frequency) in analysis.flow.nodes.iter().zip(frequency::of_vector(analysis)) {
                let (mut of_block, times) = (0.0, times * frequency);
                for instruction in node.block.instructions() {
                    let cost = times * model.instruction(instruction);
                    of_block += cost;
                    if let Some(callee) = subroutine_called_by(instruction) {
                        calls.entry(callee).or_insert_with(|| (0.0, place(instruction))).0 += times;
                    }
                    if let Some(text) = lane_by_lane(instruction, &model, &objects) {
                        note(instruction, text, cost);
                    }
                }
                costs.push(of_block);
            }
            total += costs.iter().sum::<f64>();
            for (branch, text, blocks) in idle_lanes(analysis) {
                note(branch, text.into(), blocks.into_iter().map(|block| costs[block]).sum());
            }
        }
        // Nested loops that have no lines, or the same, are counted twice.
        remarks.iter_mut().for_each(|remark| remark.share = remark.share.map(|cost| (cost / total).min(1.0)));
        remarks.retain(|remark| remark.share >= Some(LEAST_SHARE));
        remarks.sort_by(|one, other| other.share.partial_cmp(&one.share).expect("a share is a number"));
        remarks
    }
}

/// The optimizer drops the line of an instruction that it moves or merges. What uses its result is likely to have that line.
fn line_of(instruction: Value) -> Option<Line> {
    let following = std::iter::successors(instruction.next_instruction(), |it| it.next_instruction());
    let operands = instruction.operands().filter(|operand| operand.is_instruction());
    let users = instruction.users();
    let their_users = users.iter().flat_map(|user| user.users());
    [instruction]
        .into_iter()
        .chain(users.iter().copied())
        .chain(their_users)
        .chain(operands)
        .chain(following)
        .find_map(Value::source_line)
}

/// The instruction for which the kernel has to run at width 1, if one is to blame.
fn bar_to_vectors(Analysis { flow, layout, .. }: &Analysis) -> Option<Value> {
    let waiting = flow.loops.iter().find(|blocks| repetition(flow, blocks, *layout) != Repetition::Own);
    let body = waiting.into_iter().flat_map(|blocks| &flow.nodes[blocks.clone()]);
    let access = body.flat_map(|node| node.block.instructions()).find(|it| it.is_atomic() || it.is_volatile());
    access.or_else(|| flow.instructions().find(|&call| subroutine_called_by(call).is_some_and(is_serial)))
}

/// Describes an instruction that a vector takes as long for as its work-items would one by one.
fn lane_by_lane(instruction: Value, model: &Model, objects: &Objects) -> Option<String> {
    let opcode = instruction.opcode().filter(|&opcode| opcode != Opcode::Phi && !instruction.is_terminator())?;
    match Lowering::of(instruction, model.analysis) {
        Lowering::Access(access) if is_scattered(instruction, access, model) => {
            let verb = if access.stored.is_some() { "scatters to" } else { "gathers from" };
            let spacing = match model.analysis.shapes.of(access.address).stride() {
                Some(stride) => format!("neighbouring work-items are {} bytes apart", stride.unsigned_abs()),
                None if model.analysis.guards.follows_data(access.address) => "the addresses depend on data".into(),
                None => "neighbouring work-items are no known distance apart".into(),
            };
            Some(format!("{verb} {}: {spacing}", memory_at(access.address, objects)))
        }
        Lowering::Serial if instruction.is_atomic() => {
            let address = Access::of(instruction).map_or(instruction.operand(0), |access| access.address);
            Some(format!("atomics on {} run one lane at a time", memory_at(address, objects)))
        }
        Lowering::Serial => Some("an operation with no vector form runs one lane at a time".into()),
        Lowering::Lanewise | Lowering::Packed if opcode.is_division() && instruction.ty().scalar() == Type::int(64) => {
            Some("64-bit divisions run one lane at a time".into())
        }
        _ => None,
    }
}

fn is_scattered(instruction: Value, access: Access, &Model { analysis, width, processor }: &Model) -> bool {
    let (layout, stride) = (analysis.layout, analysis.shapes.of(access.address).stride());
    let scatters = |size| Route::choose(stride, size, 1) == Route::Scattered;
    match Transfer::of(instruction, analysis, processor, width) {
        Transfer::Uniform => false,
        Transfer::Serial => true,
        Transfer::Interleaved { unit } => scatters(unit),
        Transfer::Transposed => stride != Some(layout.size(access.ty) as i64),
        Transfer::Packed => match PackedRoute::choose(access.ty, stride, access.stored.is_some(), layout) {
            Some(PackedRoute::Integer(integer)) => scatters(layout.size(integer)),
            route => route == Some(PackedRoute::EachLane),
        },
        Transfer::Pieces => Route::plan(access.ty, stride, layout).iter().any(|piece| piece.2 == Route::Scattered),
    }
}

fn memory_at(address: Value, objects: &Objects) -> String {
    match objects.of(address) {
        Some(Object::Buffer(index) | Object::LocalArgument(index)) => match &*objects.signature.arguments[index].name {
            "" => format!("argument {index}"),
            name => format!("`{name}`"),
        },
        Some(Object::ReadOnly) => "a constant table".into(),
        _ if is_local(address) => "local memory".into(),
        _ if is_private(address) => "a private array".into(),
        _ => "memory".into(),
    }
}

/// The branches at which lanes part as a matter of course, each with the blocks that then run without some of them.
/// Of branches within each other, only the outermost is given.
fn idle_lanes(analysis: &Analysis) -> Vec<(Value, &'static str, BTreeSet<usize>)> {
    let Analysis { flow, shapes, guards, .. } = analysis;
    let mut found = Vec::new();
    for blocks in &flow.loops {
        if let Some(exit) = flow.exit_conditions(blocks).find(|&condition| guards.follows_data(condition)) {
            found.push((
                exit,
                "idle lanes: work-items may leave this loop at different times",
                blocks.clone().collect(),
            ));
        }
    }
    let loop_lines: Vec<_> = found.iter().map(|&(exit, ..)| line_of(exit)).collect();
    let mut covered = BTreeSet::<usize>::new();
    for (number, node) in flow.nodes.iter().enumerate().filter(|&(number, _)| shapes.divergent[number]) {
        let Exit::Branch { condition, then, otherwise } = node.exit else { continue };
        let leaves_loop = |to: usize| to <= number || flow.nodes[to].loop_depth < node.loop_depth;
        // The test before a loop's first iteration has the loop's line, and is no news.
        if covered.contains(&number)
            || [then, otherwise].into_iter().any(leaves_loop)
            || loop_lines.contains(&line_of(condition))
        {
            continue;
        }
        let arms = arms_of(flow, [then, otherwise]);
        let (text, blocks) = match side_of_one_lane(condition, shapes) {
            Some(side) => ("idle lanes: a single work-item takes this branch", arms[side].clone()),
            None if is_monotonic(condition, shapes, DEEPEST_CONDITION) => continue,
            None => ("idle lanes: neighbouring work-items may part at this branch", &arms[0] | &arms[1]),
        };
        covered.extend(&blocks);
        found.push((condition, text, blocks));
    }
    found
}

/// The blocks that each side of a branch reaches before the two meet again. Blocks are in topological order, so they
/// have met once a single one is pending.
fn arms_of(flow: &Flow, targets: [usize; 2]) -> [BTreeSet<usize>; 2] {
    let (mut pending, mut arms) = (BTreeSet::from(targets), targets.map(|target| BTreeSet::from([target])));
    while pending.len() > 1 {
        let block = pending.pop_first().expect("a block is pending");
        for next in flow.nodes[block].block.successors().map(|to| flow.number(to)).filter(|&to| to > block) {
            pending.insert(next);
            arms.iter_mut().filter(|arm| arm.contains(&block)).for_each(|arm| _ = arm.insert(next));
        }
    }
    arms.map(|arm| &arm - &pending)
}

/// For a test such as `id == 0`, the side that one lane takes at most: 0 for true, and 1 for false.
fn side_of_one_lane(condition: Value, shapes: &Shapes) -> Option<usize> {
    let is_id = |value| shapes.of(value).stride().is_some() && is_monotonic(value, shapes, DEEPEST_CONDITION);
    let compares_ids = condition.opcode() == Some(Opcode::ICmp) && condition.operands().all(is_id);
    let predicate = compares_ids.then(|| condition.int_predicate())?;
    [IntPredicate::LLVMIntEQ, IntPredicate::LLVMIntNE].iter().position(|&it| it == predicate)
}

/// Whether `value` only rises or only falls along a row, or is made of tests of such values, as `id / 32 < n` is. All
/// vectors of a row but one or two then agree on it.
fn is_monotonic(value: Value, shapes: &Shapes, depth: u32) -> bool {
    use Opcode::*;
    let operands_are = || depth > 0 && value.operands().all(|operand| is_monotonic(operand, shapes, depth - 1));
    match (shapes.of(value), value.opcode()) {
        (Shape::Uniform | Shape::Strided(_), _) => true,
        (_, Some(And | Or | Xor | Select)) if value.ty() == Type::int(1) => operands_are(),
        (_, Some(URem | SRem | And)) => false,
        (Shape::Likely(_), _) => true,
        (_, Some(ICmp | Add | Sub | Mul | Shl | UDiv | SDiv | LShr | AShr | Trunc | ZExt | SExt | Freeze)) => {
            operands_are()
        }
        _ => false,
    }
}
