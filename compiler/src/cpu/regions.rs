//! Emits the order in which a group runs its regions.
//!
//! Barriers cut a kernel into regions. A group runs one region for each of its vectors in turn, and then goes to the
//! region behind the barrier that they all reached. Barriers in loops and branches need no more than that.
//!
//! Work-items that may reach different barriers go in rounds instead. Each round lets every work-item that waits at a
//! barrier pass it, as a GPU's barrier does. Only when none is left at a barrier do those at the earliest join go on.

use std::collections::HashMap;

use super::analysis::{Analysis, Exit};
use super::frame::Frame;
use crate::llvm::IntPredicate::LLVMIntNE;
use crate::llvm::{Block, Builder, Opcode, Type, Value};

pub struct Regions<'a> {
    pub builder: &'a Builder,
    pub frame: &'a Frame,
    pub analysis: &'a Analysis,
}

impl Regions<'_> {
    /// `run` emits the region that starts at a block, for all the group's vectors. The builder ends up behind the group.
    pub fn emit(&self, run: impl Fn(usize)) {
        let (builder, frame, starts) = (self.builder, self.frame, self.analysis.flow.region_starts());
        let blocks: HashMap<usize, Block> = starts.iter().map(|&start| (start, self.new_block("region"))).collect();
        let done = self.new_block("group.done");
        let dispatch = self.analysis.has_stragglers().then(|| self.rounds(&blocks, done));
        builder.jump(blocks[&0]);
        for start in starts {
            builder.move_to_end(blocks[&start]);
            builder.store(Value::i32(0), frame.next_region);
            self.until_none_is_suspended(|| run(start));
            match dispatch {
                Some(dispatch) => builder.jump(dispatch),
                None => self.to_common_barrier(start, &blocks, done),
            }
        }
        builder.move_to_end(done);
    }

    fn to_common_barrier(&self, start: usize, blocks: &HashMap<usize, Block>, done: Block) {
        let flow = &self.analysis.flow;
        let resume_of =
            |block: usize| if let Exit::Barrier(resume) = flow.nodes[block].exit { Some(resume) } else { None };
        let case = |resume: usize| (Value::i32(resume as i32), self.passage(resume, blocks));
        let cases: Vec<_> = flow.region(start).into_iter().filter_map(resume_of).map(case).collect();
        self.builder.switch(self.builder.load(Type::int(32), self.frame.next_region), done, &cases);
    }

    /// A block that makes the values which the group shares current, and goes to the region at `resume`.
    fn passage(&self, resume: usize, blocks: &HashMap<usize, Block>) -> Block {
        let block = self.new_block("barrier");
        let builder = Builder::at_end(block);
        for &value in self.analysis.storage.shared_at(resume) {
            let shared = self.frame.shared(value);
            builder.store(builder.load(value.ty(), shared.next), shared.current);
        }
        builder.jump(blocks[&resume]);
        block
    }

    /// Starts the first round, and returns the block that picks the next region to run.
    fn rounds(&self, blocks: &HashMap<usize, Block>, done: Block) -> Block {
        let (frame, analysis) = (self.frame, self.analysis);
        let resumes = &analysis.flow.region_starts()[1..];
        let set = analysis.region_set();
        let (awaited, released) = (frame.awaited_regions, frame.variable(set));
        for (variable, ty) in [(awaited, set), (released, set), (frame.round_parity, Type::int(32))] {
            self.builder.store(ty.zero(), variable);
        }
        let [dispatch, round_over, new_round, pick] =
            ["dispatch", "round.over", "round", "pick"].map(|name| self.new_block(name));
        let builder = Builder::at_end(dispatch);
        let has_any = |regions| builder.compare(LLVMIntNE, regions, set.zero());
        let earliest = |regions| builder.and(regions, builder.sub(set.zero(), regions));
        builder.branch(has_any(builder.load(set, released)), pick, round_over);

        builder.move_to_end(round_over);
        let waiting = builder.load(set, awaited);
        builder.branch(has_any(waiting), new_round, done);

        builder.move_to_end(new_round);
        let barriers = resumes.iter().filter(|&&resume| !analysis.flow.follows_join(resume));
        let barriers = barriers.fold(set.zero(), |all, &resume| builder.or(all, analysis.region_bit(&builder, resume)));
        let at_barriers = builder.and(waiting, barriers);
        let passing = builder.select(has_any(at_barriers), at_barriers, earliest(waiting));
        builder.store(passing, released);
        builder.store(builder.binary(Opcode::Xor, waiting, passing), awaited);
        let parity = builder.load(Type::int(32), frame.round_parity);
        builder.store(builder.binary(Opcode::Xor, parity, Value::i32(1)), frame.round_parity);
        builder.jump(pick);

        builder.move_to_end(pick);
        let left = builder.load(set, released);
        builder.store(builder.binary(Opcode::Xor, left, earliest(left)), released);
        let index = builder.intrinsic("cttz", &[set], &[left, Value::bool(true)]);
        let case = |(&resume, index)| (Value::i32(index), self.passage(resume, blocks));
        let cases: Vec<_> = resumes.iter().zip(0..).map(case).collect();
        builder.switch(builder.resize(index, Type::int(32), false), done, &cases);
        dispatch
    }

    fn until_none_is_suspended(&self, pass: impl FnOnce()) {
        if !self.analysis.suspends() {
            return pass();
        }
        let (builder, frame, again, after) =
            (self.builder, self.frame, self.new_block("pass"), self.new_block("passes.done"));
        builder.store(Value::bool(false), frame.is_repeat);
        builder.jump(again);
        builder.move_to_end(again);
        builder.store(Value::bool(false), frame.any_suspended);
        pass();
        builder.store(Value::bool(true), frame.is_repeat);
        builder.branch(builder.load(Type::int(1), frame.any_suspended), again, after);
        builder.move_to_end(after);
    }

    fn new_block(&self, name: &str) -> Block {
        self.frame.function.append_block(name)
    }
}
