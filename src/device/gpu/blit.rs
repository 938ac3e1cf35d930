//! Copies and fills as kernels, between addresses that the GPU can reach.

use std::sync::Arc;

use smallvec::SmallVec;

use super::kernel::{self, Home, Kernel};
use super::launch::Launcher;
use super::open::Gpu;
use super::rect::linear;
use crate::device::{Executable, Grid, Launch, Place, Result};
use crate::settings;

const CHUNK_BYTES: usize = 16;
const GROUP_SIZE: usize = 256;
const PATTERN_BYTES: u64 = 128;

pub struct Blitter {
    copy: Arc<dyn Executable>,
    fill: Arc<dyn Executable>,
    most_groups: usize,
}

impl Blitter {
    pub fn load(gpu: &'static Gpu) -> Result<Blitter> {
        let [copy, fill] = kernel::build(gpu.node(), include_str!("blit.cl"), ["amdocl_copy", "amdocl_fill"])?;
        Ok(Blitter {
            copy: Arc::new(Kernel::load(gpu, &copy, Home::System)?),
            fill: Arc::new(Kernel::load(gpu, &fill, Home::System)?),
            most_groups: settings::get().gpu_blit_groups.unwrap_or(4 * gpu.node().compute_units as usize),
        })
    }
}

impl<T: Launcher> Blit for T {}

pub trait Blit: Launcher {
    fn blit(&mut self, from: Place, to: Place, extent: [usize; 3]) -> Result<Self::Sent> {
        let side = |place: Place| [place.address, place.row_pitch as u64, place.slice_pitch as u64];
        let arguments = [side(from), side(to), extent.map(|size| size as u64)];
        self.run_blit(&self.gpu().blitter().copy, arguments.as_flattened(), extent)
    }

    fn fill(&mut self, address: u64, bytes: u64, pattern: &[u8]) -> Result<Self::Sent> {
        self.fill_rows(linear(address, false), [bytes as usize, 1, 1], pattern)
    }

    fn fill_rows(&mut self, to: Place, extent: [usize; 3], pattern: &[u8]) -> Result<Self::Sent> {
        let mut repeated = self.constant_buffer(PATTERN_BYTES)?;
        (0..PATTERN_BYTES).step_by(pattern.len()).for_each(|offset| repeated.write(offset, pattern));
        let [width, rows, slices] = extent.map(|size| size as u64);
        let arguments =
            [repeated.address(), to.address, to.row_pitch as u64, to.slice_pitch as u64, width, rows, slices];
        self.run_blit(&self.gpu().blitter().fill, &arguments, extent)
    }

    fn run_blit(&mut self, kernel: &Arc<dyn Executable>, words: &[u64], extent: [usize; 3]) -> Result<Self::Sent> {
        let arguments: SmallVec<[u8; 128]> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let grid = cover(extent, self.gpu().blitter().most_groups);
        self.launch(&Launch {
            buffers: Default::default(),
            kernel,
            arguments: &arguments,
            grid,
            local_bytes: 0,
            variables: 0,
            prints: false,
            nursery: 0,
        })
    }
}

/// A grid of at most `groups` groups. Short rows leave a group's other work-items to the next rows.
fn cover([width, rows, slices]: [usize; 3], mut groups: usize) -> Grid {
    let mut grid = Grid { dimensions: 3, offset: [0; 3], size: [1; 3], group_size: [1; 3] };
    let mut items = GROUP_SIZE;
    for (axis, wanted) in [width.div_ceil(CHUNK_BYTES), rows, slices].map(|count| count.max(1)).into_iter().enumerate()
    {
        let group_size = wanted.min(items).next_power_of_two();
        let count = wanted.div_ceil(group_size).min(groups);
        (grid.group_size[axis], grid.size[axis]) = (group_size, group_size * count);
        (items, groups) = (items / group_size, groups / count);
    }
    grid
}

#[cfg(test)]
mod tests {
    use super::cover;

    #[test]
    fn grids_are_shaped_like_the_copy_and_bounded() {
        let shape = |extent, groups| (cover(extent, groups).group_size, cover(extent, groups).size);
        assert_eq!(shape([4, 1, 1], 100), ([1, 1, 1], [1, 1, 1]));
        assert_eq!(shape([1 << 40, 1, 1], 100), ([256, 1, 1], [25600, 1, 1]));
        assert_eq!(shape([40, 1000, 1000], 100), ([4, 64, 1], [4, 1024, 6]));
    }
}
