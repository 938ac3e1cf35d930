//! Emits a region's blocks and the branches between them, as its [`Schedule`] says.
//!
//! Each block has a variable with the lanes that are parked at it, which is cleared on the way into any block
//! where it may be pending and is not. An edge adds its lanes to that variable and blends its values into the target's phis.
//!
//! A region has up to two versions, masked and unmasked (see `analysis/guards.rs`). They share all variables, so a vector
//! changes from one to the other with a plain jump. A block is emitted only once something jumps to it.

use std::collections::{BTreeMap, HashMap};

use super::comparisons::Agreement;
use super::values::Variable;
use super::{Present, Widener};
use crate::cpu::analysis::{Exit, Move, Pending, Schedule, Shape};
use crate::cpu::rare_paths::RARE;
use crate::llvm::{Block, Builder, IntPredicate, Opcode, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Version {
    Unmasked,
    Masked,
}

/// The new blocks and variables of one region.
struct Skeleton {
    masked: Schedule,
    /// With the branches that are divergent in it.
    unmasked: Option<(Vec<bool>, Schedule)>,
    blocks: HashMap<(Version, Move), Block>,
    /// The blocks that something jumps to, and that are still empty.
    wanted: BTreeMap<(Version, Move), Block>,
    /// By the number of the scalar block.
    parked: HashMap<usize, Value>,
    /// The blocks that are ever pending.
    awaited: Pending,
    /// A variable with the lanes that entered the region; `None` if all always do.
    entered: Option<Value>,
    end: Block,
}

impl Skeleton {
    fn schedule(&self, version: Version) -> &Schedule {
        match (version, &self.unmasked) {
            (Version::Unmasked, Some((_, schedule))) => schedule,
            _ => &self.masked,
        }
    }

    /// Whether `block` is run by every lane that entered the region.
    fn has_everyone(&self, version: Version, block: usize) -> bool {
        let schedule = self.schedule(version);
        schedule.running[block].as_ref().is_some_and(Pending::is_empty) && !schedule.ragged
    }
}

/// The block that is being emitted, and where other lanes may be parked meanwhile.
struct Position {
    version: Version,
    block: usize,
    pending: Pending,
}

impl Widener<'_> {
    pub(super) fn region(&mut self, start: usize) {
        let (analysis, builder) = (self.analysis, self.builder);
        let masked = Schedule::new(&analysis.flow, &analysis.shapes.divergent, &[start]);
        let may_be_whole = self.width > 1
            && !analysis.suspends()
            && matches!(self.vector.present, Present::All | Present::MostlyAll(_));
        let is_partial = self.width > 1 && (self.vector.present != Present::All || self.resumes_some(start));
        let run: Vec<_> = (0..masked.running.len()).filter(|&block| masked.running[block].is_some()).collect();
        let mut skeleton = Skeleton {
            unmasked: may_be_whole.then(|| analysis.guards.unmasked(&analysis.flow, &analysis.shapes, start)).flatten(),
            blocks: HashMap::new(),
            wanted: BTreeMap::new(),
            parked: run.iter().map(|&block| (block, self.new_variable(self.mask_type()))).collect(),
            awaited: masked.running.iter().flatten().flatten().copied().collect(),
            entered: is_partial.then(|| self.new_variable(self.mask_type())),
            end: self.new_block("region.end"),
            masked,
        };
        let (before, first) = (builder.block(), self.new_block("first"));
        builder.jump(first);
        builder.move_to_end(first);
        self.suspensions = self.begin_suspensions();
        self.enter(start, &mut skeleton);
        // Each version of a line has a number of its own, for debuggers.
        let first_copy = self.frame.copies.replace(self.frame.copies.get() + 2) + 1;
        while let Some(((version, step), emitted)) = skeleton.wanted.pop_first() {
            builder.move_to_end(emitted);
            builder.locate(None);
            match step {
                Move::Test(block) => self.test(version, block, &mut skeleton),
                Move::Enter(block) => self.body(version, block, first_copy + version as u32, &mut skeleton),
                Move::Done => unreachable!("the region's end is there from the start"),
            }
        }
        if let Some(suspensions) = self.suspensions.take() {
            self.finish_suspensions(suspensions, &self.state, skeleton.end);
        }
        // Otherwise LLVM would take the variables to be alive in all other regions, at a cost of quadratic time.
        if analysis.flow.has_barriers() {
            let at_start = Builder::before(before.terminator());
            self.state.iter().for_each(|&variable| _ = at_start.store(variable.allocated_type().poison(), variable));
        }
        builder.move_to_end(skeleton.end);
        builder.locate(None);
    }

    fn enter(&mut self, start: usize, skeleton: &mut Skeleton) {
        let builder = self.builder;
        let resumed = self.resumed_lanes(start, skeleton.end);
        for &value in self.analysis.storage.shared_at(start) {
            let current = builder.load(value.ty(), self.frame.shared(value).current);
            self.write(Variable::Result(value), vec![current]);
        }
        let go = |version, lanes: Value, skeleton: &mut Skeleton| {
            for &variable in skeleton.entered.iter().chain([&skeleton.parked[&start]]) {
                builder.store(lanes, variable);
            }
            builder.jump(self.block_for(version, Move::Enter(start), skeleton));
        };
        let everyone = self.mask_type().constant(-1);
        if skeleton.entered.is_none() {
            return go(
                if skeleton.unmasked.is_some() { Version::Unmasked } else { Version::Masked },
                everyone,
                skeleton,
            );
        }
        if skeleton.unmasked.is_some() {
            let is_whole = resumed.map_or_else(|| self.is_whole(), |lanes| self.all(lanes));
            let (whole, partial) = (self.new_block("whole"), self.new_block("partial"));
            builder.likely_branch(is_whole, whole, partial);
            builder.move_to_end(whole);
            go(Version::Unmasked, everyone, skeleton);
            builder.move_to_end(partial);
        }
        go(Version::Masked, resumed.unwrap_or_else(|| self.present_lanes()), skeleton);
    }

    fn block_for(&self, version: Version, step: Move, skeleton: &mut Skeleton) -> Block {
        let name = match (step, version) {
            (Move::Done, _) => return skeleton.end,
            (Move::Test(_), _) => "test",
            (Move::Enter(_), Version::Unmasked) => "block",
            (Move::Enter(_), Version::Masked) => "masked",
        };
        let Skeleton { blocks, wanted, .. } = skeleton;
        *blocks.entry((version, step)).or_insert_with(|| *wanted.entry((version, step)).or_insert(self.new_block(name)))
    }

    /// Runs `block` if any lane is parked there, and otherwise moves on.
    fn test(&mut self, version: Version, block: usize, skeleton: &mut Skeleton) {
        let (builder, schedule) = (self.builder, skeleton.schedule(version));
        let pending = schedule.testing[block].clone().expect("the schedule tests this block");
        let is_last = pending.is_empty() && !schedule.ragged;
        let body = self.block_for(version, Move::Enter(block), skeleton);
        if is_last {
            return builder.jump(body);
        }
        let skip = self.new_block("skip");
        builder.branch(self.any(builder.load(self.mask_type(), skeleton.parked[&block])), body, skip);
        builder.move_to_end(skip);
        self.vacate(block, skeleton);
        self.advance(&Position { version, block, pending }, &[], skeleton);
    }

    fn vacate(&mut self, block: usize, skeleton: &Skeleton) {
        if skeleton.awaited.contains(&block) {
            self.builder.store(self.mask_type().zero(), skeleton.parked[&block]);
            self.analysis.flow.nodes[block].block.phis().for_each(|phi| self.forget(Variable::Incoming(phi)));
        }
    }

    /// Other ways into `next` may leave more blocks pending than this one does. No lane is at those.
    fn vacate_all_but(&mut self, pending: &Pending, version: Version, next: usize, skeleton: &Skeleton) {
        let at_next = skeleton.schedule(version).running[next].iter().flatten();
        at_next.filter(|block| !pending.contains(block)).for_each(|&block| self.vacate(block, skeleton));
    }

    /// Sends a whole vector back to the unmasked version, at a block where its lanes have met again. Returns whether
    /// every vector goes back.
    fn leave_masked_version(&self, block: usize, skeleton: &mut Skeleton) -> bool {
        let have_met = skeleton.masked.joins[block] && skeleton.has_everyone(Version::Masked, block);
        let is_there = skeleton.unmasked.is_some() && skeleton.has_everyone(Version::Unmasked, block);
        if !have_met || !is_there || self.analysis.guards.repeats[block] {
            return false;
        }
        let (builder, unmasked) = (self.builder, self.block_for(Version::Unmasked, Move::Enter(block), skeleton));
        let Some(entered) = skeleton.entered else {
            builder.jump(unmasked);
            return true;
        };
        let partial = self.new_block("partial");
        builder.branch(self.all(builder.load(self.mask_type(), entered)), unmasked, partial);
        builder.move_to_end(partial);
        false
    }

    fn body(&mut self, version: Version, block: usize, copy: u32, skeleton: &mut Skeleton) {
        let (builder, node) = (self.builder, &self.analysis.flow.nodes[block]);
        if version == Version::Masked && self.leave_masked_version(block, skeleton) {
            return;
        }
        self.known.clear();
        let has_everyone = self.width == 1 || skeleton.has_everyone(version, block);
        let entered = skeleton.entered.filter(|_| version == Version::Masked);
        let lanes = if has_everyone { entered } else { Some(skeleton.parked[&block]) };
        self.mask = lanes.map(|variable| builder.load(self.mask_type(), variable));
        self.idle_lanes_live =
            !has_everyone || self.analysis.has_stragglers() || matches!(self.vector.present, Present::Callers(_));
        for phi in node.block.phis() {
            let mut value = self.read(Variable::Incoming(phi));
            if let Some(mask) = self.mask.filter(|_| self.analysis.gathers_in_turns(block, phi)) {
                let earlier = self.read(Variable::Result(phi)).into_parts();
                let parts = value.into_parts().into_iter().zip(earlier).map(|(new, old)| self.blend(mask, new, old));
                value = super::Wide::from_parts(self.analysis.shapes.of(phi), parts.collect());
            }
            self.define(phi, value);
        }
        self.vacate(block, skeleton);
        for instruction in node.block.instructions().skip(node.block.phis().count()) {
            builder.locate(instruction.location().map(|place| place.in_copy(copy)));
            if !instruction.is_terminator() {
                let result = self.instruction(instruction);
                self.define(instruction, result);
            }
        }
        let pending = skeleton.schedule(version).running[block].clone().expect("the schedule runs this block");
        self.exit(&Position { version, block, pending }, skeleton);
    }

    fn exit(&mut self, at: &Position, skeleton: &mut Skeleton) {
        let is_divergent = self.analysis.shapes.divergent[at.block];
        let is_guard = at.version == Version::Unmasked && skeleton.unmasked.as_ref().is_some_and(|it| !it.0[at.block]);
        match self.analysis.flow.nodes[at.block].exit {
            Exit::Return => {
                self.note_result(self.analysis.flow.nodes[at.block].block.terminator());
                self.note_return();
                self.advance(at, &[], skeleton);
            }
            Exit::Barrier(resume) => {
                self.arrive(resume);
                self.advance(at, &[], skeleton);
            }
            Exit::Jump(to) => self.follow(at, to, skeleton),
            Exit::Branch { condition, then, otherwise } if !is_divergent => {
                let edges = [then, otherwise].map(|to| (to, self.new_block("edge")));
                self.builder.branch(self.get(condition).line().0, edges[0].1, edges[1].1);
                edges.into_iter().for_each(|(to, edge)| self.follow_from(edge, at, to, skeleton));
            }
            Exit::Branch { condition, then, otherwise } if is_guard => {
                self.guard(at, condition, [then, otherwise], skeleton)
            }
            Exit::Branch { condition, then, otherwise } => {
                self.part(at, condition, [then, otherwise], skeleton);
                self.advance(at, &[then, otherwise], skeleton);
            }
        }
    }

    /// Stays in the unmasked version if all lanes go one way, and otherwise parts them in the masked one.
    fn guard(&mut self, at: &Position, condition: Value, targets: [usize; 2], skeleton: &mut Skeleton) {
        let builder = self.builder;
        let ways = [(targets[0], true), (targets[1], false)];
        let edges: Vec<_> =
            ways.into_iter().filter(|&(_, outcome)| self.may_hold_for_all(condition, outcome)).collect();
        let edges: Vec<_> = edges.into_iter().map(|(to, outcome)| (to, outcome, self.new_block("edge"))).collect();
        let (taken, agreement) = (self.get(condition), self.agreement(condition, at.block));
        if let Some(Agreement { is_sure, outcome }) = agreement {
            let (sure, unsure) = (self.new_block("sure"), self.new_block(RARE));
            builder.likely_branch(is_sure, sure, unsure);
            builder.move_to_end(sure);
            match edges[..] {
                [(.., then), (.., otherwise)] => _ = builder.branch(outcome, then, otherwise),
                _ => builder.jump(edges[0].2),
            }
            builder.move_to_end(unsure);
        }
        let taken = self.lanes(&taken);
        for &(_, outcome, edge) in &edges {
            let not_all = self.new_block(if agreement.is_some() { RARE } else { "guard" });
            builder.likely_branch(self.all(if outcome { taken } else { builder.not(taken) }), edge, not_all);
            builder.move_to_end(not_all);
        }
        let parted = builder.block();
        edges.into_iter().for_each(|(to, _, edge)| self.follow_from(edge, at, to, skeleton));
        builder.move_to_end(parted);
        self.part(
            &Position { version: Version::Masked, block: at.block, pending: Pending::new() },
            condition,
            targets,
            skeleton,
        );
        let (earlier, later) = (targets[0].min(targets[1]), targets[0].max(targets[1]));
        self.vacate_all_but(&Pending::from([later]), Version::Masked, earlier, skeleton);
        // Both targets have lanes and nothing else has any, so the earlier needs no test.
        builder.jump(self.block_for(Version::Masked, Move::Enter(earlier), skeleton));
    }

    /// Ids differ between lanes, so at most one of them equals a uniform value.
    fn may_hold_for_all(&self, condition: Value, outcome: bool) -> bool {
        let equality = if outcome { IntPredicate::LLVMIntEQ } else { IntPredicate::LLVMIntNE };
        let shape = |side| self.analysis.shapes.of(condition.operand(side));
        let is_equality = condition.opcode() == Some(Opcode::ICmp) && condition.int_predicate() == equality;
        !(is_equality && matches!((shape(0), shape(1)), (Shape::Strided(_), Shape::Uniform)))
    }

    /// Parks the running lanes at the two targets of a divergent branch.
    fn part(&mut self, at: &Position, condition: Value, [then, otherwise]: [usize; 2], skeleton: &Skeleton) {
        let condition = self.get(condition);
        let taken = self.lanes(&condition);
        self.park(at, then, self.active_where(taken), skeleton);
        self.park(at, otherwise, self.active_where(self.builder.not(taken)), skeleton);
    }

    fn follow_from(&mut self, edge: Block, at: &Position, to: usize, skeleton: &mut Skeleton) {
        self.builder.move_to_end(edge);
        // What one edge fetches is not there on the other.
        let known = self.known.clone();
        self.follow(at, to, skeleton);
        self.known = known;
    }

    /// Sends all running lanes along one edge.
    fn follow(&mut self, at: &Position, to: usize, skeleton: &mut Skeleton) {
        self.park(at, to, self.active_lanes(), skeleton);
        self.advance(at, &[to], skeleton);
    }

    fn park(&mut self, at: &Position, to: usize, lanes: Value, skeleton: &Skeleton) {
        let (builder, nodes) = (self.builder, &self.analysis.flow.nodes);
        let (joins, parked) = (at.pending.contains(&to), skeleton.parked[&to]);
        builder.store(if joins { builder.or(builder.load(self.mask_type(), parked), lanes) } else { lanes }, parked);
        for phi in nodes[to].block.phis() {
            let (value, _) =
                phi.incoming().find(|&(_, block)| block == nodes[at.block].block).expect("a value for each edge");
            let value = self.get(value);
            let mut parts = self.reshape(value, self.analysis.shapes.of(phi)).into_parts();
            if joins {
                let earlier = self.read(Variable::Incoming(phi)).into_parts();
                parts = parts.into_iter().zip(earlier).map(|(new, old)| self.blend(lanes, new, old)).collect();
            }
            self.write(Variable::Incoming(phi), parts);
        }
    }

    fn advance(&mut self, at: &Position, targets: &[usize], skeleton: &mut Skeleton) {
        let (step, pending) = Move::after(&at.pending, targets);
        if let Move::Enter(next) | Move::Test(next) = step {
            self.vacate_all_but(&pending, at.version, next, skeleton);
        }
        if matches!(step, Move::Enter(to) | Move::Test(to) if to <= at.block && self.analysis.waits.contains(&to)) {
            self.suspend();
        }
        self.builder.jump(self.block_for(at.version, step, skeleton));
    }
}
