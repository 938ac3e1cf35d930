//! The plain evaluation: each work-item runs by itself until it returns, or has to wait for its group or sub-group.

use crate::expression::Expression;
use crate::launch::Launch;

pub const LARGEST_GROUP: usize = 256;
pub const ARRAY_WORDS: usize = 8;
pub const TABLE_WORDS: usize = 64;
pub const PRIVATE_BYTES: usize = 64;

/// What work-items share.
pub struct Memory {
    pub launch: Launch,
    pub table: [u8; 4 * TABLE_WORDS],
    /// What each work-item of the group has offered to the others, or `None` if it takes no part.
    pub offers: [Option<u32>; LARGEST_GROUP],
    pub sub_group_size: usize,
}

#[derive(Clone, Copy)]
pub enum Space {
    Private,
    Table,
    /// What the buffer argument with this number points at.
    Argument(usize),
}

impl Space {
    pub fn bytes<'a>(self, item: &'a Item, memory: &'a Memory) -> &'a [u8] {
        match self {
            Space::Private => &item.private,
            Space::Table => &memory.table,
            Space::Argument(number) => {
                let view = &memory.launch.views[number];
                &memory.launch.buffers[view.buffer][view.bytes.clone()]
            }
        }
    }

    pub fn bytes_mut<'a>(self, item: &'a mut Item, memory: &'a mut Memory) -> &'a mut [u8] {
        match self {
            Space::Private => &mut item.private,
            Space::Table => &mut memory.table,
            Space::Argument(number) => {
                let view = &memory.launch.views[number];
                &mut memory.launch.buffers[view.buffer][view.bytes.clone()]
            }
        }
    }

    pub fn word(self, number: usize, item: &Item, memory: &Memory) -> u32 {
        u32::from_le_bytes(self.bytes(item, memory)[4 * number..][..4].try_into().unwrap())
    }
}

pub struct Item {
    /// The global id without the offset.
    pub position: [u32; 3],
    pub local_id: [u32; 3],
    pub group_id: [u32; 3],
    /// The number of its group, its own number in that group, and the size of that group.
    pub group: u32,
    pub me: u32,
    pub group_items: u32,
    /// The number of the elements that it owns in the buffers.
    pub index: u32,
    pub scalars: [u32; 32],
    pub vectors: [[u32; 4]; 2],
    pub private: [u8; PRIVATE_BYTES],
    next_step: usize,
}

pub type Action = Box<dyn Fn(&mut Item, &mut Memory)>;

pub enum Step {
    Do(Action),
    Label(usize),
    Jump(usize),
    JumpUnless(Expression, usize),
    Barrier,
    SubGroupBarrier,
    Return,
}

fn points([columns, rows, layers]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..columns * rows * layers).map(move |i| [i % columns, i / columns % rows, i / columns / rows])
}

/// Gives the buffers of `launch` as the kernel leaves them.
pub fn run(steps: &[Step], launch: &Launch, sub_group_size: usize) -> Vec<Vec<u8>> {
    let mut labels = vec![0; steps.len()];
    for (place, step) in steps.iter().enumerate() {
        if let Step::Label(label) = step {
            labels[*label] = place;
        }
    }
    let (grid, offers) = (&launch.grid, [None; LARGEST_GROUP]);
    let mut memory = Memory { launch: launch.clone(), table: [0; 4 * TABLE_WORDS], offers, sub_group_size };
    for (number, group) in points(grid.groups()).enumerate() {
        let size = [0, 1, 2].map(|d| grid.group[d].min(grid.size[d] - group[d] * grid.group[d]));
        let new_item = |(me, local): (usize, [usize; 3])| Item {
            position: [0, 1, 2].map(|d| (group[d] * grid.group[d] + local[d]) as u32),
            local_id: local.map(|id| id as u32),
            group_id: group.map(|id| id as u32),
            group: number as u32,
            me: me as u32,
            group_items: size.iter().product::<usize>() as u32,
            index: 0,
            scalars: [0; 32],
            vectors: [[0; 4]; 2],
            private: [0; PRIVATE_BYTES],
            next_step: 0,
        };
        let mut items: Vec<_> = points(size).enumerate().map(new_item).collect();
        let mut to_next_barrier = |sub_group: &mut [Item]| loop {
            let stop = common(sub_group.iter_mut().map(|item| advance(steps, &labels, item, &mut memory)));
            if !stop.is_some_and(|place| matches!(steps[place], Step::SubGroupBarrier)) {
                break stop;
            }
        };
        while common(items.chunks_mut(sub_group_size).map(&mut to_next_barrier)).is_some() {}
    }
    memory.launch.buffers
}

/// The place where all of some work-items have stopped.
fn common(stops: impl Iterator<Item = Option<usize>>) -> Option<usize> {
    let stops: Vec<_> = stops.collect();
    assert!(stops.iter().all(|stop| *stop == stops[0]), "the generator made an invalid kernel");
    stops[0]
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
            Step::Barrier | Step::SubGroupBarrier => return Some(item.next_step - 1),
            Step::Return => return None,
        }
    }
}
