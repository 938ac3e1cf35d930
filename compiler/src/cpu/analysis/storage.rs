//! Where work-items keep the values that live across a barrier.
//!
//! A value is computed again if that is cheap, and kept once if the whole group shares it. Any other is saved in its
//! vector's record, behind the private arrays.

use std::collections::{HashMap, HashSet};

use super::arrays::{PrivateArrays, Record};
use super::flow::Flow;
use super::uniformity::Shapes;
use crate::cpu::ir::{inputs, is_arithmetic, leaves_its_block, reads_argument};
use crate::cpu::primitive::Primitive;
use crate::llvm::{Block, Layout, Opcode, Value};

/// The most instructions that are repeated to avoid saving a value.
const RECOMPUTE_LIMIT: usize = 16;

/// Where a value lives across barriers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Home {
    /// Nowhere: it is made again where it is used.
    Recomputed,
    /// In one variable for the whole group.
    Group,
    /// In the record, with each of its parts at one of these offsets.
    Record(Vec<u64>),
}

pub struct Storage {
    homes: HashMap<Value, Home>,
    /// For the first block of each region, the values that it takes from the group's variables.
    shared: HashMap<usize, Vec<Value>>,
    /// The offset of a 32-bit ticket for each lane, which says where it waits.
    pub tickets: u64,
    /// The offset of what a suspended vector keeps: a 32-bit mark of its progress, then its variables.
    pub suspended: u64,
    record: Record,
}

impl Storage {
    /// `in_group` compares all work-items of a group. It is `None` for a kernel without barriers.
    pub fn new(
        flow: &Flow,
        arrays: &PrivateArrays,
        shapes: &Shapes,
        in_group: Option<&Shapes>,
        layout: Layout,
        width: u32,
    ) -> Storage {
        let (homes, shared, mut record) = (HashMap::new(), HashMap::new(), arrays.record);
        let mut storage = Storage { homes, shared, tickets: 0, suspended: 0, record };
        if let Some(in_group) = in_group {
            let has_stragglers = in_group.ragged || shapes.ragged;
            let starts: HashSet<_> = flow.region_starts().into_iter().collect();
            for value in flow.instructions() {
                let crossed: Vec<_> = live_blocks(value, flow).intersection(&starts).copied().collect();
                if crossed.is_empty() {
                    continue;
                }
                if let Some(recipe) = recipe(value) {
                    storage.homes.extend(recipe.into_iter().map(|part| (part, Home::Recomputed)));
                } else if in_group.is_uniform(value) && shapes.is_uniform(value) {
                    storage.homes.insert(value, Home::Group);
                    crossed.into_iter().for_each(|start| storage.shared.entry(start).or_default().push(value));
                } else if let Some(home) = storage.home_to_take_over(value, flow, shapes).filter(|_| !has_stragglers) {
                    storage.homes.insert(value, home);
                } else {
                    let parts = shapes.of(value).parts(value.ty(), width, layout);
                    let offsets = parts.into_iter().map(|part| record.reserve_vector(layout.stored_size(part)));
                    storage.homes.insert(value, Home::Record(offsets.collect()));
                }
            }
            if has_stragglers {
                storage.tickets = record.reserve_vector(4 * u64::from(width));
            }
        }
        storage.record = record;
        storage
    }

    /// The place of the phi that `value` will become in a loop's next iteration, if that phi is dead by the time `value` is
    /// made. A sum that lives across the barriers of a loop is then updated in place, and not copied in each iteration.
    fn home_to_take_over(&self, value: Value, flow: &Flow, shapes: &Shapes) -> Option<Home> {
        let block = flow.number(value.block());
        let can_give_way = |&phi: &Value| {
            let header = flow.number(phi.block());
            let is_used_later = || {
                let mut later =
                    std::iter::successors(value.next_instruction(), |instruction| instruction.next_instruction());
                let live = live_blocks(phi, flow);
                let feeds_phi = |to: Block| to.phis().any(|it| it.incoming().any(|edge| edge == (phi, value.block())));
                later.any(|instruction| instruction.operands().any(|operand| operand == phi))
                    || value.block().successors().any(|to| live.contains(&flow.number(to)) || feeds_phi(to))
            };
            phi.opcode() == Some(Opcode::Phi)
                && value.opcode() != Some(Opcode::Phi)
                && matches!(self.home(phi), Some(Home::Record(_)))
                && shapes.of(phi) == shapes.of(value)
                && flow.loops.iter().any(|blocks| blocks.start == header && blocks.contains(&block))
                && flow.nodes[header].loop_depth == flow.nodes[block].loop_depth
                && !is_used_later()
        };
        let phis: Vec<_> =
            value.users().into_iter().filter(|user| user.opcode() == Some(Opcode::Phi)).filter(can_give_way).collect();
        // After the loop, or in another phi of its header, `value` is read before the first phi is written again.
        phis.first().and_then(|&phi| self.home(phi)).cloned()
    }

    /// The widener has at most a mask for each block and one for the region, and a variable for each phi and each result that leaves its block.
    pub fn make_room_to_suspend(&mut self, flow: &Flow, shapes: &Shapes, layout: Layout, width: u32) {
        let size = |value: Value| {
            shapes.of(value).parts(value.ty(), width, layout).into_iter().map(|part| layout.stored_size(part))
        };
        let phis = flow.nodes.iter().flat_map(|node| node.block.phis());
        let values: u64 = flow.instructions().filter(|&value| leaves_its_block(value)).chain(phis).flat_map(size).sum();
        let masks = (flow.nodes.len() as u64 + 1) * u64::from(width.div_ceil(8));
        self.suspended = self.record.reserve(size_of::<i32>() as u64 + masks + values, align_of::<i32>() as u64);
    }

    pub fn record_bytes(&self) -> u64 {
        self.record.bytes.next_multiple_of(self.record.alignment)
    }

    pub fn home(&self, value: Value) -> Option<&Home> {
        self.homes.get(&value)
    }

    pub fn shared_at(&self, start: usize) -> &[Value] {
        self.shared.get(&start).map_or(&[], Vec::as_slice)
    }
}

/// The blocks at whose start `value` is live.
fn live_blocks(value: Value, flow: &Flow) -> HashSet<usize> {
    let mut work = Vec::new();
    for user in value.users() {
        if user.opcode() == Some(Opcode::Phi) {
            work.extend(user.incoming().filter(|&(used, _)| used == value).map(|(_, from)| flow.number(from)));
        } else {
            work.push(flow.number(user.block()));
        }
    }
    let (mut live, home) = (HashSet::new(), flow.number(value.block()));
    while let Some(block) = work.pop() {
        if block != home && live.insert(block) {
            work.extend(&flow.nodes[block].predecessors);
        }
    }
    live
}

/// The instructions that make `value` from ids, arguments and constants, if they are few and cheap.
fn recipe(value: Value) -> Option<Vec<Value>> {
    let mut parts = vec![value];
    let mut next = 0;
    while let Some(&part) = parts.get(next) {
        next += 1;
        let is_cheap = match part.opcode()? {
            Opcode::Alloca => true,
            Opcode::Load => reads_argument(part),
            Opcode::Call => Primitive::called_by(part).is_some_and(Primitive::is_pure),
            Opcode::FDiv | Opcode::FRem => false,
            opcode => !opcode.is_division() && is_arithmetic(part),
        };
        if !is_cheap || parts.len() > RECOMPUTE_LIMIT {
            return None;
        }
        for input in inputs(part) {
            if input.is_instruction() && !parts.contains(&input) {
                parts.push(input);
            }
        }
    }
    Some(parts)
}
