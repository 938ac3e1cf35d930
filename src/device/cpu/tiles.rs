//! The groups that the device makes for a kernel which cannot tell how its work-items are grouped.

use amdocl_abi::cpu::{MAX_GROUP_SIZE, Needs};

/// What one or more codes of a kernel ask of a tile.
#[derive(Clone, Copy)]
pub struct Tiling {
    /// A tile is a multiple of this, unless it spans the grid. All are powers of two.
    pub step: [usize; 3],
    /// Along these axes the code gains from long tiles: that of its lanes, and that of rows which share their loads.
    is_favoured: [bool; 3],
    /// Tiles are this many times smaller than sharing the work calls for.
    pub divisor: usize,
}

impl Tiling {
    pub fn of(needs: &Needs) -> Tiling {
        let step = needs.tile_step.map(|step| step as usize);
        let has_loops = needs.item_cost.is_none();
        Tiling {
            step,
            is_favoured: [0, 1, 2].map(|axis| axis == usize::from(needs.axis) || (step[axis] > 1 && has_loops)),
            divisor: 1,
        }
    }

    pub fn with(self, other: Tiling) -> Tiling {
        let step = [0, 1, 2].map(|axis| self.step[axis].max(other.step[axis]));
        Tiling { step, is_favoured: [0, 1, 2].map(|axis| self.is_favoured[axis] || other.is_favoured[axis]), ..self }
    }

    /// A tile of up to `items` work-items, or of one step if that is more. With lanes along x and no other step, tiles
    /// keep the work-items in the order of their linear ids.
    pub fn tile(&self, grid: [usize; 3], items: usize) -> [usize; 3] {
        if grid.iter().all(|&size| size <= MAX_GROUP_SIZE as usize) && grid.iter().product::<usize>() <= items {
            return grid;
        }
        let longest = grid.map(|size| size.min(MAX_GROUP_SIZE as usize));
        let mut tile = [0, 1, 2].map(|axis| self.step[axis].min(grid[axis]));
        loop {
            let can_grow = |&axis: &usize| tile[axis] < longest[axis];
            let favoured =
                (0..3).filter(can_grow).filter(|&axis| self.is_favoured[axis]).min_by_key(|&axis| tile[axis]);
            let next = favoured.or_else(|| (0..3).find(|&axis| tile[axis] < grid[axis]).filter(can_grow));
            match next.filter(|_| 2 * tile.iter().product::<usize>() <= items) {
                Some(axis) => tile[axis] = (2 * tile[axis]).min(grid[axis]),
                None => return tile,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::tests::NEEDS;
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_tile_is_whole_steps_or_spans_the_grid(
            grid in [1..20_000usize, 1..300, 1..9], steps in [0..7u32, 0..7, 0..3], axis in 0..3u8, items in 1..100_000usize,
        ) {
            let needs = Needs { axis, tile_step: steps.map(|power| 1 << power), ..NEEDS };
            let tile = Tiling::of(&needs).tile(grid, items);
            let is_whole = |axis: usize| tile[axis].is_multiple_of(needs.tile_step[axis] as usize);
            prop_assert!((0..3).all(|axis| tile[axis] == grid[axis] || is_whole(axis)));
            prop_assert!((0..3).all(|axis| tile[axis] <= grid[axis].min(MAX_GROUP_SIZE as usize)));
        }

        #[test]
        fn plain_tiles_keep_the_order_of_linear_ids(grid in [1..20_000usize, 1..300, 1..9], items in 1..100_000usize) {
            let tile = Tiling::of(&NEEDS).tile(grid, items);
            prop_assert!((1..3).all(|axis| tile[axis] == 1 || tile[..axis] == grid[..axis]));
        }
    }
}
