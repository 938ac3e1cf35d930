//! The plain evaluation: each work-item of a group runs by itself until it returns or reaches a barrier.

use crate::expression::Expression;
use crate::random::Random;

pub const INPUT_WORDS: usize = 4096;
pub const OUTPUT_WORDS_FOR_EACH: usize = 4;
pub const LARGEST_GROUP: usize = 128;
pub const ARRAY_WORDS: usize = 8;

#[derive(Debug)]
pub struct Grid {
    pub dimensions: usize,
    pub offset: [usize; 3],
    pub size: [usize; 3],
    pub group: [usize; 3],
}

impl Grid {
    /// Groups of odd sizes, often with a partial one at the end.
    pub fn new(random: &Random) -> Grid {
        let dimensions = random.pick(&[1, 1, 2, 2, 3]);
        let mut grid = Grid { dimensions, offset: [0; 3], size: [1; 3], group: [1; 3] };
        let mut room = LARGEST_GROUP;
        for d in 0..dimensions {
            let group =
                if d == 0 { random.pick(&[1, 3, 7, 8, 16, 17, 31, 32, 37, 50, 64, 99]) } else { 1 + random.below(3) };
            grid.group[d] = group.min(room);
            room /= grid.group[d];
            let partial = if random.one_in(2) { random.below(grid.group[d]) } else { 0 };
            grid.size[d] = grid.group[d] * (1 + random.below(if d == 0 { 2 } else { 1 })) + partial;
            grid.offset[d] = if random.one_in(4) { random.below(50) } else { 0 };
        }
        grid
    }

    pub fn items(&self) -> usize {
        self.size.iter().product()
    }
}

/// What work-items share.
pub struct Memory {
    pub input: Vec<u32>,
    pub argument: u32,
    pub output: Vec<u32>,
    pub totals: Vec<u32>,
    pub slots: [u32; LARGEST_GROUP],
    pub counter: u32,
}

impl Memory {
    pub fn new(grid: &Grid, input: Vec<u32>, argument: u32) -> Memory {
        let output = vec![0; grid.items() * OUTPUT_WORDS_FOR_EACH];
        Memory { input, argument, output, totals: vec![0; 4], slots: [0; LARGEST_GROUP], counter: 0 }
    }
}

#[derive(Clone, Default)]
pub struct Item {
    pub global_id: [u32; 3],
    pub local_id: [u32; 3],
    pub group_id: u32,
    /// Its number in the launch and in its group, and the size of its group.
    pub index: u32,
    pub me: u32,
    pub group_items: u32,
    pub scalars: [u32; 32],
    pub vectors: [[u32; 4]; 2],
    pub array: [u32; ARRAY_WORDS],
    next_step: usize,
}

pub type Action = Box<dyn Fn(&mut Item, &mut Memory)>;

pub enum Step {
    Do(Action),
    Label(usize),
    Jump(usize),
    JumpUnless(Expression, usize),
    Barrier,
    Return,
}

fn points([columns, rows, layers]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..columns * rows * layers).map(move |i| [i % columns, i / columns % rows, i / columns / rows])
}

pub fn run(steps: &[Step], grid: &Grid, memory: &mut Memory) {
    let mut labels = vec![0; steps.len()];
    for (place, step) in steps.iter().enumerate() {
        if let Step::Label(label) = step {
            labels[*label] = place;
        }
    }
    for group in points([0, 1, 2].map(|d| grid.size[d].div_ceil(grid.group[d]))) {
        let size = [0, 1, 2].map(|d| grid.group[d].min(grid.size[d] - group[d] * grid.group[d]));
        let new_item = |(me, local): (usize, [usize; 3])| {
            let at = [0, 1, 2].map(|d| group[d] * grid.group[d] + local[d]);
            Item {
                global_id: [0, 1, 2].map(|d| (at[d] + grid.offset[d]) as u32),
                local_id: local.map(|id| id as u32),
                group_id: group[0] as u32,
                index: ((at[2] * grid.size[1] + at[1]) * grid.size[0] + at[0]) as u32,
                me: me as u32,
                group_items: size.iter().product::<usize>() as u32,
                ..Item::default()
            }
        };
        let mut items: Vec<_> = points(size).enumerate().map(new_item).collect();
        loop {
            let barriers: Vec<_> = items.iter_mut().map(|item| advance(steps, &labels, item, memory)).collect();
            assert!(barriers.iter().all(|barrier| *barrier == barriers[0]), "the generator made an invalid kernel");
            if barriers[0].is_none() {
                break;
            }
        }
    }
}

/// Returns the place of the barrier that the work-item reaches, or `None` once it returns.
fn advance(steps: &[Step], labels: &[usize], item: &mut Item, memory: &mut Memory) -> Option<usize> {
    loop {
        item.next_step += 1;
        match steps.get(item.next_step - 1)? {
            Step::Do(action) => action(item, memory),
            Step::Jump(label) => item.next_step = labels[*label],
            Step::JumpUnless(condition, label) if condition.value(item, memory) == 0 => item.next_step = labels[*label],
            Step::Label(_) | Step::JumpUnless(..) => {}
            Step::Barrier => return Some(item.next_step),
            Step::Return => return None,
        }
    }
}
