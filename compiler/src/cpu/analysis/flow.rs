//! The control-flow graph, with its blocks numbered in the order in which a vector visits them.
//!
//! The order is topological but for back edges. The blocks of a loop are adjacent, with the latch last, and so are the
//! blocks that one block dominates. Lanes that part therefore meet again as early as they can.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use crate::cpu::primitive::Primitive;
use crate::llvm::{Block, Opcode, Value};

pub struct Flow {
    pub nodes: Vec<Node>,
    /// The blocks of each loop.
    pub loops: Vec<Range<usize>>,
    numbers: HashMap<Block, usize>,
}

pub struct Node {
    pub block: Block,
    pub exit: Exit,
    pub predecessors: Vec<usize>,
    pub loop_depth: u32,
}

#[derive(Clone, Copy)]
pub enum Exit {
    Return,
    Jump(usize),
    Branch {
        condition: Value,
        then: usize,
        otherwise: usize,
    },
    /// The block after the barrier.
    Barrier(usize),
}

impl Exit {
    pub fn within_region(self) -> impl Iterator<Item = usize> {
        let targets = match self {
            Exit::Return | Exit::Barrier(_) => [None; 2],
            Exit::Jump(to) => [Some(to), None],
            Exit::Branch { then, otherwise, .. } => [Some(then), Some(otherwise)],
        };
        targets.into_iter().flatten()
    }
}

impl Flow {
    pub fn new(function: Value) -> Result<Flow, String> {
        let graph = Graph::new(function);
        let (order, loops) = graph.visiting_order();
        let numbers: HashMap<_, _> = order.iter().enumerate().map(|(number, &i)| (graph.blocks[i], number)).collect();
        let mut nodes = Vec::new();
        for &i in &order {
            let block = graph.blocks[i];
            let predecessors = graph.predecessors[i].iter().map(|&from| numbers[&graph.blocks[from]]).collect();
            nodes.push(Node { block, exit: exit_of(block, &numbers)?, predecessors, loop_depth: 0 });
        }
        for blocks in &loops {
            nodes[blocks.clone()].iter_mut().for_each(|node| node.loop_depth += 1);
        }
        for (number, node) in nodes.iter().enumerate() {
            for &latch in node.predecessors.iter().filter(|&&from| from >= number) {
                if !loops.contains(&(number..latch + 1)) {
                    return Err("the kernel has a loop that cannot be brought into normal form".into());
                }
            }
        }
        Ok(Flow { nodes, loops, numbers })
    }

    pub fn function(&self) -> Value {
        self.nodes[0].block.function()
    }

    pub fn number(&self, block: Block) -> usize {
        self.numbers[&block]
    }

    /// Every instruction, each after those that it uses, phis apart.
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.nodes.iter().flat_map(|node| node.block.instructions())
    }

    /// The first block of each region: the entry, then the block after each barrier.
    pub fn region_starts(&self) -> Vec<usize> {
        let resumes =
            self.nodes.iter().filter_map(|node| if let Exit::Barrier(at) = node.exit { Some(at) } else { None });
        std::iter::once(0).chain(resumes).collect()
    }

    /// The conditions of the branches that can leave a loop.
    pub fn exit_conditions(&self, blocks: &Range<usize>) -> impl Iterator<Item = Value> {
        self.nodes[blocks.clone()].iter().filter_map(|node| match node.exit {
            Exit::Branch { condition, then, otherwise } if !blocks.contains(&then) || !blocks.contains(&otherwise) => {
                Some(condition)
            }
            _ => None,
        })
    }

    /// The blocks that can run from `start` up to the next barrier or the return.
    pub fn region(&self, start: usize) -> BTreeSet<usize> {
        let (mut blocks, mut work) = (BTreeSet::new(), vec![start]);
        while let Some(block) = work.pop() {
            if blocks.insert(block) {
                work.extend(self.nodes[block].exit.within_region());
            }
        }
        blocks
    }

    /// The blocks of a loop that lie on a way round it without a barrier.
    pub fn cycle_without_barrier(&self, blocks: &Range<usize>) -> BTreeSet<usize> {
        let mut reached = BTreeSet::from([blocks.start]);
        for block in blocks.clone() {
            if reached.contains(&block) {
                reached.extend(self.nodes[block].exit.within_region().filter(|to| blocks.contains(to)));
            }
        }
        let (mut cycle, mut work) = (BTreeSet::new(), vec![blocks.end - 1]);
        while let Some(block) = work.pop() {
            let node = &self.nodes[block];
            if reached.contains(&block) && !matches!(node.exit, Exit::Barrier(_)) && cycle.insert(block) {
                work.extend(&node.predecessors);
            }
        }
        cycle
    }

    /// Whether the region at `resume` starts behind a [`Primitive::Join`], and not behind a barrier.
    pub fn follows_join(&self, resume: usize) -> bool {
        self.ends_with_join(self.nodes[resume].predecessors[0])
    }

    pub fn ends_with_join(&self, block: usize) -> bool {
        self.nodes[block].block.instructions().any(|call| Primitive::called_by(call) == Some(Primitive::Join))
    }

    pub fn has_barriers(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.exit, Exit::Barrier(_)))
    }
}

fn exit_of(block: Block, numbers: &HashMap<Block, usize>) -> Result<Exit, String> {
    let end = block.terminator();
    let targets: Vec<_> = block.successors().map(|to| numbers[&to]).collect();
    let waits = || block.instructions().filter_map(Primitive::called_by).any(Primitive::ends_region);
    Ok(match (end.opcode(), end.condition(), &targets[..]) {
        (Some(Opcode::Ret), ..) => Exit::Return,
        (_, Some(condition), &[then, otherwise]) if then != otherwise => Exit::Branch { condition, then, otherwise },
        (Some(Opcode::Br), _, &[to, ..]) if waits() => Exit::Barrier(to),
        (Some(Opcode::Br), _, &[to, ..]) => Exit::Jump(to),
        _ => return Err(format!("a kernel cannot use the instruction `{end:?}`")),
    })
}

/// The blocks in reverse post-order, in which a dominator comes before all that it dominates.
struct Graph {
    blocks: Vec<Block>,
    predecessors: Vec<Vec<usize>>,
}

impl Graph {
    fn new(function: Value) -> Graph {
        let entry = function.blocks().next().expect("a defined function");
        let (mut blocks, mut seen) = (Vec::new(), HashSet::from([entry]));
        let mut path = vec![(entry, entry.successors().collect::<Vec<_>>())];
        while let Some((block, unvisited)) = path.last_mut() {
            match unvisited.pop() {
                Some(next) if seen.insert(next) => path.push((next, next.successors().collect())),
                Some(_) => {}
                None => {
                    blocks.push(*block);
                    path.pop();
                }
            }
        }
        blocks.reverse();
        let numbers: HashMap<_, _> = blocks.iter().enumerate().map(|(i, &block)| (block, i)).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (from, block) in blocks.iter().enumerate() {
            block.successors().for_each(|to| predecessors[numbers[&to]].push(from));
        }
        Graph { blocks, predecessors }
    }

    /// One pass is enough, because back edges do not change dominance in a reducible graph.
    fn dominators(&self) -> Vec<usize> {
        let mut dominators = vec![0; self.blocks.len()];
        for block in 1..self.blocks.len() {
            let forward = self.predecessors[block].iter().copied().filter(|&from| from < block);
            let common = forward.reduce(|mut left, mut right| {
                while left != right {
                    if left > right { left = dominators[left] } else { right = dominators[right] }
                }
                left
            });
            dominators[block] = common.expect("a block is reached from an earlier one");
        }
        dominators
    }

    /// For each block, the headers of the loops that hold it, outermost first.
    fn enclosing_loops(&self) -> Vec<Vec<usize>> {
        let mut enclosing = vec![Vec::new(); self.blocks.len()];
        for header in 0..self.blocks.len() {
            let mut work: Vec<_> = self.predecessors[header].iter().copied().filter(|&from| from >= header).collect();
            if !work.is_empty() {
                enclosing[header].push(header);
            }
            while let Some(block) = work.pop() {
                if enclosing[block].last() != Some(&header) {
                    enclosing[block].push(header);
                    work.extend(&self.predecessors[block]);
                }
            }
        }
        enclosing
    }

    /// Walks the dominator tree, but holds back what follows a loop until the loop is complete.
    fn visiting_order(&self) -> (Vec<usize>, Vec<Range<usize>>) {
        let (dominators, enclosing) = (self.dominators(), self.enclosing_loops());
        let mut inside = vec![Vec::new(); self.blocks.len()];
        let mut after_loop = inside.clone();
        for (block, &dominator) in dominators.iter().enumerate().skip(1) {
            match enclosing[dominator].iter().find(|header| !enclosing[block].contains(header)) {
                Some(&left) => after_loop[left].push(block),
                None => inside[dominator].push(block),
            }
        }
        enum Task {
            Visit(usize),
            CloseLoop { start: usize },
        }
        let (mut order, mut loops, mut tasks) = (Vec::new(), Vec::new(), vec![Task::Visit(0)]);
        while let Some(task) = tasks.pop() {
            match task {
                Task::CloseLoop { start } => loops.push(start..order.len()),
                Task::Visit(block) => {
                    tasks.extend(after_loop[block].iter().rev().copied().map(Task::Visit));
                    if enclosing[block].last() == Some(&block) {
                        tasks.push(Task::CloseLoop { start: order.len() });
                    }
                    tasks.extend(inside[block].iter().rev().copied().map(Task::Visit));
                    order.push(block);
                }
            }
        }
        (order, loops)
    }
}
