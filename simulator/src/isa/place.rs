//! Which work-item a lane of a wave holds.

use std::array;

use super::Site;
use super::row::LANES;
use super::wave::Wave;

/// Where a group lies in the grid.
#[derive(Default)]
pub struct Place {
    pub id: [u32; 3],
    /// Its first work-item.
    pub origin: [u32; 3],
    /// Less than the packet says, in a group that the edge of the grid cuts.
    pub size: [u32; 3],
}

impl Place {
    pub fn local_id(&self, linear: u32) -> [u32; 3] {
        let [width, height, _] = self.size;
        [linear % width, linear / width % height, linear / (width * height)]
    }

    pub fn site(&self, wave: &Wave, lane: usize, pc: u64) -> Site {
        let local = self.local_id(wave.index * (wave.halves() * LANES) as u32 + lane as u32);
        Site { pc, group: self.id, item: array::from_fn(|d| self.origin[d].wrapping_add(local[d])) }
    }
}
