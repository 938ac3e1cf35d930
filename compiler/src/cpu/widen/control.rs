//! Emits a region's blocks and the branches between them, as its [`Schedule`] says.
//!
//! Each block has a variable with the lanes that are parked at it, which is zero unless the block is pending or about to
//! be tested. An edge adds its lanes to that variable and blends its values into the target's phis.

use std::collections::HashMap;

use super::Widener;
use super::values::Variable;
use crate::cpu::analysis::{Exit, Pending, Schedule, Step};
use crate::llvm::{Block, IntPredicate, Opcode, Type, Value};

/// The new blocks and variables of one region, by the number of the scalar block.
struct Skeleton {
    bodies: HashMap<usize, Block>,
    tests: HashMap<usize, Block>,
    parked: HashMap<usize, Value>,
    /// The blocks that are ever pending.
    awaited: Pending,
    /// The lanes that entered the region; `None` if all did.
    entered: Option<Value>,
    end: Block,
}

impl Widener<'_> {
    pub(super) fn region(&mut self, start: usize) {
        let (analysis, builder) = (self.analysis, self.builder);
        let schedule = Schedule::new(&analysis.flow, &analysis.shapes.divergent, &[start]);
        let reached =
            |sets: &[Option<Pending>]| -> Vec<usize> { (0..sets.len()).filter(|&i| sets[i].is_some()).collect() };
        let (run, tested) = (reached(&schedule.running), reached(&schedule.testing));
        let mut skeleton = Skeleton {
            tests: tested.iter().map(|&block| (block, self.new_block("test"))).collect(),
            bodies: run.iter().map(|&block| (block, self.new_block("block"))).collect(),
            parked: run.iter().map(|&block| (block, self.new_variable(self.mask_type()))).collect(),
            awaited: schedule.running.iter().flatten().flatten().copied().collect(),
            entered: self.vector.present,
            end: self.new_block("region.end"),
        };
        self.frame.copies.update(|copies| copies + 1);
        let mut suspensions = self.begin_suspensions();
        self.enter(start, &mut skeleton);
        for (block, pending) in schedule.testing.iter().enumerate() {
            if let Some(pending) = pending {
                self.test(block, pending, &skeleton);
            }
        }
        for (block, pending) in schedule.running.iter().enumerate() {
            if let Some(pending) = pending {
                builder.move_to_end(skeleton.bodies[&block]);
                if let Some(suspensions) = suspensions.as_mut().filter(|_| analysis.polls.contains(&block)) {
                    self.suspend(suspensions);
                }
                self.body(block, pending, &skeleton);
            }
        }
        if let Some(suspensions) = suspensions {
            self.finish_suspensions(suspensions, &self.state, skeleton.end);
        }
        builder.move_to_end(skeleton.end);
        builder.locate(None);
    }

    /// Whether the record says which work-items are left, because some may have returned before a barrier.
    fn tracks_survivors(&self) -> bool {
        self.analysis.ragged && self.analysis.flow.has_barriers()
    }

    fn survivors(&self) -> Value {
        self.builder.offset(self.vector.record, Value::i64(self.analysis.storage.alive as i64))
    }

    fn enter(&mut self, start: usize, skeleton: &mut Skeleton) {
        let builder = self.builder;
        if self.tracks_survivors() {
            let bits = Type::int(self.width);
            if start != 0 {
                let (alive, any) = (builder.load_aligned(bits, self.survivors(), 1), self.new_block("alive"));
                builder.branch(builder.compare(IntPredicate::LLVMIntNE, alive, bits.zero()), any, skeleton.end);
                builder.move_to_end(any);
                skeleton.entered = (self.width > 1).then(|| builder.cast(Opcode::BitCast, alive, self.mask_type()));
            }
            builder.store_aligned(bits.zero(), self.survivors(), 1);
        }
        for &value in self.analysis.storage.shared_at(start) {
            let current = builder.load(value.ty(), self.frame.shared(value).current);
            self.write(Variable::Result(value), vec![current]);
        }
        for block in &skeleton.awaited {
            builder.store(self.mask_type().zero(), skeleton.parked[block]);
        }
        self.mask = skeleton.entered;
        builder.store(self.active_lanes(), skeleton.parked[&start]);
        builder.jump(skeleton.bodies[&start]);
    }

    /// Runs `block` if any lane is parked there, and otherwise moves on.
    fn test(&mut self, block: usize, pending: &Pending, skeleton: &Skeleton) {
        let builder = self.builder;
        builder.move_to_end(skeleton.tests[&block]);
        if pending.is_empty() && !self.analysis.ragged {
            return builder.jump(skeleton.bodies[&block]);
        }
        let lanes = self.bits(builder.load(self.mask_type(), skeleton.parked[&block]));
        let skip = self.new_block("skip");
        builder.branch(
            builder.compare(IntPredicate::LLVMIntNE, lanes, lanes.ty().zero()),
            skeleton.bodies[&block],
            skip,
        );
        builder.move_to_end(skip);
        self.vacate(block, skeleton);
        self.advance(pending, &[], skeleton);
    }

    fn vacate(&mut self, block: usize, skeleton: &Skeleton) {
        if skeleton.awaited.contains(&block) {
            self.builder.store(self.mask_type().zero(), skeleton.parked[&block]);
            self.analysis.flow.nodes[block].block.phis().for_each(|phi| self.forget(Variable::Incoming(phi)));
        }
    }

    fn body(&mut self, block: usize, pending: &Pending, skeleton: &Skeleton) {
        let (builder, node) = (self.builder, &self.analysis.flow.nodes[block]);
        self.known.clear();
        builder.locate(None);
        let is_everyone = self.width == 1 || (pending.is_empty() && !self.analysis.ragged);
        self.mask =
            if is_everyone { skeleton.entered } else { Some(builder.load(self.mask_type(), skeleton.parked[&block])) };
        for phi in node.block.phis() {
            let value = self.read(Variable::Incoming(phi));
            self.define(phi, value);
        }
        self.vacate(block, skeleton);
        for instruction in node.block.instructions().skip(node.block.phis().count()) {
            builder.locate(instruction.location().map(|place| place.in_copy(self.frame.copies.get())));
            if !instruction.is_terminator() {
                let result = self.instruction(instruction);
                self.define(instruction, result);
            }
        }
        match node.exit {
            Exit::Return => self.advance(pending, &[], skeleton),
            Exit::Barrier(resume) => {
                self.arrive(resume);
                self.advance(pending, &[], skeleton);
            }
            Exit::Jump(to) => self.follow(block, to, pending, skeleton),
            Exit::Branch { condition, then, otherwise } if self.analysis.shapes.divergent[block] => {
                let condition = self.get(condition);
                let taken = self.lanes(&condition);
                self.park(block, then, self.active_where(taken), pending, skeleton);
                self.park(block, otherwise, self.active_where(builder.not(taken)), pending, skeleton);
                self.advance(pending, &[then, otherwise], skeleton);
            }
            Exit::Branch { condition, then, otherwise } => {
                let edges = [then, otherwise].map(|to| (to, self.new_block("edge")));
                builder.branch(self.get(condition).line().0, edges[0].1, edges[1].1);
                for (to, edge) in edges {
                    builder.move_to_end(edge);
                    // What one edge fetches is not there on the other.
                    let known = self.known.clone();
                    self.follow(block, to, pending, skeleton);
                    self.known = known;
                }
            }
        }
    }

    /// Sends all running lanes along one edge.
    fn follow(&mut self, from: usize, to: usize, pending: &Pending, skeleton: &Skeleton) {
        self.park(from, to, self.active_lanes(), pending, skeleton);
        self.advance(pending, &[to], skeleton);
    }

    fn park(&mut self, from: usize, to: usize, lanes: Value, pending: &Pending, skeleton: &Skeleton) {
        let (builder, nodes) = (self.builder, &self.analysis.flow.nodes);
        let (joins, parked) = (pending.contains(&to), skeleton.parked[&to]);
        builder.store(if joins { builder.or(builder.load(self.mask_type(), parked), lanes) } else { lanes }, parked);
        for phi in nodes[to].block.phis() {
            let (value, _) =
                phi.incoming().find(|&(_, block)| block == nodes[from].block).expect("a value for each edge");
            let value = self.get(value);
            let mut parts = self.reshape(value, self.analysis.shapes.of(phi)).into_parts();
            if joins {
                let earlier = self.read(Variable::Incoming(phi)).into_parts();
                parts = parts.into_iter().zip(earlier).map(|(new, old)| self.blend(lanes, new, old)).collect();
            }
            self.write(Variable::Incoming(phi), parts);
        }
    }

    fn advance(&self, pending: &Pending, targets: &[usize], skeleton: &Skeleton) {
        self.builder.jump(match Step::after(pending, targets).0 {
            Step::Enter(block) => skeleton.bodies[&block],
            Step::Test(block) => skeleton.tests[&block],
            Step::Done => skeleton.end,
        });
    }

    /// Notes that the running lanes wait at the barrier before `resume`.
    fn arrive(&mut self, resume: usize) {
        let builder = self.builder;
        builder.store(Value::i32(resume as i32), self.frame.next_region);
        for &value in self.analysis.storage.shared_at(resume) {
            builder.store(self.get(value).line().0, self.frame.shared(value).next);
        }
        if self.tracks_survivors() {
            let earlier = builder.load_aligned(Type::int(self.width), self.survivors(), 1);
            builder.store_aligned(builder.or(earlier, self.bits(self.active_lanes())), self.survivors(), 1);
        }
    }
}
