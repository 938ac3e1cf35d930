//! What a kernel is like as a whole. One that leaves most features out goes deeper into the others, compiles quickly,
//! and is plain enough for the optimizations that only plain kernels get.

use crate::random::Random;

#[derive(Clone, Copy, PartialEq)]
pub enum Cooperation {
    /// The kernel never asks about its group.
    None,
    /// It uses local and group ids, but has no barrier.
    Ids,
    Barriers,
}

/// How a work-item finds its place in the launch.
#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    /// `get_global_id`, in launches that have no offset.
    GlobalId,
    GlobalIdLessOffset,
    GroupAndLocalId,
}

/// How a kernel whose launches are rounded up keeps the surplus work-items idle.
#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    If,
    Return,
}

/// Where a work-item's element `k` lies in the buffers `a`, `b` and `c`.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// At `k * pitch + cell`.
    Planes,
    /// At `cell * pitch + k`.
    Rows,
}

#[derive(Clone, Copy)]
pub struct Features {
    pub dimensions: usize,
    pub cooperation: Cooperation,
    pub position: Position,
    pub guard: Option<Guard>,
    /// The C type of positions, and of the arithmetic that makes addresses of them.
    pub id_type: &'static str,
    /// Work-items that are neighbours along y have neighbouring cells.
    pub is_transposed: bool,
    /// `None` for a kernel that leaves `a`, `b` and `c` alone.
    pub layout: Option<Layout>,
    pub has_vectors: bool,
    pub has_array: bool,
    /// A union, variables of each integer size, and casts of the array's address.
    pub has_mixed_sizes: bool,
    /// A table in local memory, and whether it is an argument.
    pub has_table: bool,
    pub table_is_argument: bool,
    pub has_sub_groups: bool,
    /// Work-items may wait for each other one by one, which only the CPU promises.
    pub has_waiting_items: bool,
    /// Some built-ins are functions that stay calls, and so is the end of a kernel that is simple enough.
    pub has_subroutines: bool,
    pub has_uniform_groups: bool,
    pub requires_group_size: bool,
    pub options: &'static str,
}

impl Features {
    pub fn new(random: &Random, has_subroutines: bool) -> Features {
        let cooperation = random.pick(&[Cooperation::None, Cooperation::Ids, Cooperation::Barriers]);
        let has_barriers = cooperation == Cooperation::Barriers;
        let has_sub_groups = cooperation != Cooperation::None && random.one_in(if has_barriers { 3 } else { 6 });
        let has_waiting_items = has_barriers && !has_sub_groups && random.one_in(8);
        let has_uniform_groups = random.one_in(2);
        let position = match random.below(4) {
            0 | 1 if cooperation != Cooperation::None => Position::GroupAndLocalId,
            0..3 => Position::GlobalId,
            _ => Position::GlobalIdLessOffset,
        };
        let dimensions = random.pick(&[1, 1, 2, 2, 2, 3]);
        let has_table = has_barriers && random.one_in(2);
        Features {
            dimensions,
            cooperation,
            position,
            guard: random
                .pick(&[None, None, Some(Guard::If), Some(Guard::Return)])
                .filter(|_| !has_barriers && !has_sub_groups),
            id_type: random.pick(&["int", "int", "uint", "size_t"]),
            is_transposed: dimensions > 1 && random.one_in(3),
            layout: random.pick(&[None, Some(Layout::Planes), Some(Layout::Planes), Some(Layout::Rows)]),
            has_vectors: random.one_in(5),
            has_array: random.one_in(3),
            has_mixed_sizes: random.one_in(3),
            has_table,
            table_is_argument: has_table && random.one_in(3),
            has_sub_groups,
            has_waiting_items,
            has_subroutines,
            has_uniform_groups,
            requires_group_size: has_uniform_groups && random.one_in(5),
            options: match (has_uniform_groups, has_sub_groups || has_waiting_items) {
                (true, false) => "-w",
                (true, true) => "-w -cl-std=CL3.0 -cl-uniform-work-group-size",
                (false, _) => "-w -cl-std=CL3.0",
            },
        }
    }

    pub fn sees_group(&self) -> bool {
        self.cooperation != Cooperation::None
    }

    pub fn has_barriers(&self) -> bool {
        self.cooperation == Cooperation::Barriers
    }
}
