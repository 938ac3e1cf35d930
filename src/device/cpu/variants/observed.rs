//! What the device knows of one launch, and whether the facts of a variant hold for it.

use amdocl_abi::cpu::Launch;
use amdocl_abi::variant::{Buffers, Facts, Field, ID_LIMIT, LONGEST_STEP};

pub struct Observed<'a> {
    pub grid: &'a Launch,
    pub arguments: &'a [u8],
    pub buffers: Buffers,
    /// The kernel cannot tell how its work-items are grouped, so `grid` has the device's groups and not the program's.
    pub is_regrouped: bool,
}

impl Observed<'_> {
    pub fn may_have_variants(&self) -> bool {
        (0..3).all(|axis| self.grid.global_offset[axis].saturating_add(self.grid.global_size[axis]) <= ID_LIMIT)
    }

    pub fn group_size(&self) -> Option<[u32; 3]> {
        let Launch { group_size, group_count, global_size, .. } = self.grid;
        let are_whole = (0..3).all(|axis| group_size[axis] * group_count[axis] == global_size[axis]);
        (are_whole && !self.is_regrouped).then(|| group_size.map(|size| size as u32))
    }

    /// This is the guard of every variant. It allocates nothing and divides nothing.
    pub fn satisfies(&self, facts: &Facts) -> bool {
        let fits = |axis: usize| {
            let size = self.grid.global_size[axis];
            facts.global_size[axis].is_none_or(|known| known == size) && size & (facts.divisors[axis] - 1) == 0
        };
        facts.group_size == self.group_size()
            && (0..3).all(fits)
            && (!facts.starts_at_zero || self.grid.global_offset == [0; 3])
            && facts.buffers.separate & !self.buffers.separate == 0
            && facts.buffers.small & !self.buffers.small == 0
            && facts.scalars.iter().all(|&(field, value)| field.read(self.arguments) == value)
    }

    /// All that could be assumed, if every launch were like this one.
    pub fn facts(&self, steering: &[Field], threads: usize) -> Facts {
        Facts {
            group_size: self.group_size(),
            global_size: self.grid.global_size.map(Some),
            divisors: self.grid.global_size.map(|size| LONGEST_STEP.min(1 << size.trailing_zeros())),
            starts_at_zero: self.grid.global_offset == [0; 3],
            buffers: self.buffers,
            scalars: steering.iter().map(|&field| (field, field.read(self.arguments))).collect(),
            threads: threads as u32,
        }
    }
}
