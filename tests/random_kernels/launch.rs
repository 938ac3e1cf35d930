//! Random launches of a kernel: their shape, their scalar arguments, and buffers with not a byte to spare.

use std::ops::Range;

use crate::features::{Features, Layout, Position};
use crate::random::Random;
use crate::reference::{LARGEST_GROUP, Space};

/// The kernel's buffer arguments, in order.
pub const BUFFER_NAMES: [&str; 8] = ["out", "totals", "in", "zeros", "matrix", "a", "b", "c"];
/// Four words for each work-item.
pub const OUT: Space = Space::Argument(0);
/// Words for atomics, then [`SCATTERED_WORDS`], then one for each group.
pub const TOTALS: Space = Space::Argument(1);
pub const IN: Space = Space::Argument(2);
/// Has `count` rows or columns, as long as the launch is wide or high.
pub const MATRIX: Space = Space::Argument(4);
/// The numbers of `a`, `b` and `c`, which may overlap. Each word of them belongs to one work-item in all three.
pub const OVERLAPPING: [usize; 3] = [5, 6, 7];

pub const ATOMIC_WORDS: usize = 4;
pub const SCATTERED_WORDS: usize = 64;
/// The elements that each work-item has in `a`, `b` and `c`, however small `count` is.
pub const LEAST_DEPTH: usize = 2;
const INPUT_WORDS: usize = 4096;
const MOST_ITEMS: usize = 1536;

#[derive(Clone, Debug)]
pub struct Grid {
    pub offset: [usize; 3],
    pub size: [usize; 3],
    pub group: [usize; 3],
    /// The part of the launch that has work to do. It is smaller only for a kernel with a guard.
    pub extent: [usize; 3],
    /// The device chooses the group's size, and `group` only serves the reference.
    pub leaves_group_open: bool,
}

/// Odd sizes and short rows, as well as the usual ones.
pub fn group_shape(random: &Random, dimensions: usize) -> [usize; 3] {
    let row = match dimensions {
        1 => random.pick(&[1, 3, 7, 8, 16, 17, 31, 32, 37, 50, 64, 64, 99, 128]),
        _ => random.pick(&[1, 2, 3, 4, 4, 5, 8, 8, 16, 16, 17, 32, 37, 64]),
    };
    let mut group = [row, 1, 1];
    for d in 1..dimensions {
        group[d] = random.pick(&[1, 2, 3, 4, 4, 8, 16]).min(LARGEST_GROUP / group.iter().product::<usize>());
    }
    group
}

impl Grid {
    fn new(random: &Random, features: &Features, group: [usize; 3]) -> Grid {
        let leaves_group_open = !features.sees_group() && !features.requires_group_size && random.one_in(3);
        let mut grid = Grid { offset: [0; 3], size: group, group, extent: group, leaves_group_open };
        for (d, length) in group.into_iter().enumerate().take(features.dimensions) {
            let partial = if !features.has_uniform_groups && random.one_in(2) { random.below(length) } else { 0 };
            let longest = MOST_ITEMS / (grid.size.iter().product::<usize>() / length);
            let wanted = length * (1 + random.below(if length < 8 && d < 2 { 9 } else { 3 })) + partial;
            grid.size[d] = if wanted <= longest { wanted } else { longest - longest % length };
            let surplus = if features.guard.is_some() && !random.one_in(4) { random.below(2 * length) } else { 0 };
            grid.extent[d] = grid.size[d].saturating_sub(surplus).max(1);
            if features.position != Position::GlobalId && random.one_in(3) {
                grid.offset[d] = random.below(50);
            }
        }
        grid
    }

    pub fn groups(&self) -> [usize; 3] {
        [0, 1, 2].map(|d| self.size[d].div_ceil(self.group[d]))
    }
}

/// The part of a buffer that an argument stands for.
#[derive(Clone, Debug)]
pub struct View {
    pub buffer: usize,
    pub bytes: Range<usize>,
}

#[derive(Clone)]
pub struct Launch {
    pub grid: Grid,
    pub n: u32,
    pub count: u32,
    pub pitch: u32,
    pub buffers: Vec<Vec<u8>>,
    /// One for each of [`BUFFER_NAMES`].
    pub views: Vec<View>,
}

/// Launches of one kernel, in which each argument and the shape sometimes stay and sometimes change, since a driver may
/// specialize a kernel for what it has seen.
pub struct Series<'a> {
    pub random: &'a Random,
    pub features: &'a Features,
    pub required_group: Option<[usize; 3]>,
    /// In words, what the origin of a sub-buffer must be a multiple of.
    pub alignment: usize,
}

impl Series<'_> {
    pub fn after(&self, last: Option<&Launch>) -> Launch {
        let (random, features) = (self.random, self.features);
        let kept = || last.filter(|_| !random.one_in(3));
        let grid = kept().map(|last| last.grid.clone()).unwrap_or_else(|| {
            let group = self.required_group.or(last.filter(|_| random.one_in(3)).map(|last| last.grid.group));
            Grid::new(random, features, group.unwrap_or_else(|| group_shape(random, features.dimensions)))
        });
        let n = kept().map_or_else(|| random.word(), |last| last.n);
        let count = kept().map_or_else(|| random.pick(&[0, 1, 2, 3, 4, 5, 8, 9, 16, 19]), |last| last.count);
        let mut launch = Launch { grid, n, count, pitch: 0, buffers: Vec::new(), views: Vec::new() };

        let [width, height, _] = launch.grid.extent;
        let [items, groups] = [launch.grid.extent, launch.grid.groups()].map(|sizes| sizes.iter().product::<usize>());
        launch.add(vec![0; 16 * items]);
        launch.add(self.words(ATOMIC_WORDS + SCATTERED_WORDS + groups));
        launch.add(self.words(INPUT_WORDS));
        launch.add(vec![0; 4 * items]);
        launch.add(self.words((width.max(height) * count as usize).max(1)));
        self.add_overlapping(&mut launch, items);
        launch
    }

    /// Each of `a`, `b` and `c` gets a buffer of its own, or a part of one that they share.
    fn add_overlapping(&self, launch: &mut Launch, items: usize) {
        let (random, depth) = (self.random, (launch.count as usize).max(LEAST_DEPTH));
        let (pitch, words, most_planes_apart) = match self.features.layout {
            None => (0, 1, 0),
            Some(Layout::Rows) => (depth, items * depth, 0),
            Some(Layout::Planes) => {
                let pitch = items.next_multiple_of(self.alignment);
                (pitch, (depth - 1) * pitch + items, 2)
            }
        };
        launch.pitch = pitch as u32;
        let may_share = random.one_in(2);
        let origins =
            OVERLAPPING.map(|_| (may_share && !random.one_in(4)).then(|| random.below(most_planes_apart + 1) * pitch));
        let shared = launch.buffers.len();
        launch.buffers.extend(origins.iter().flatten().max().map(|last| self.words(last + words)));
        for origin in origins {
            match origin {
                Some(origin) => launch.views.push(View { buffer: shared, bytes: 4 * origin..4 * (origin + words) }),
                None => launch.add(self.words(words)),
            }
        }
    }

    fn words(&self, count: usize) -> Vec<u8> {
        (0..count).flat_map(|_| self.random.word().to_le_bytes()).collect()
    }
}

impl Launch {
    fn add(&mut self, content: Vec<u8>) {
        self.views.push(View { buffer: self.buffers.len(), bytes: 0..content.len() });
        self.buffers.push(content);
    }

    /// The arguments that follow the buffers: `n`, `count`, `pitch`, `width`, `height` and `layers`.
    pub fn scalars(&self) -> [u32; 6] {
        let [width, height, layers] = self.grid.extent.map(|extent| extent as u32);
        [self.n, self.count, self.pitch, width, height, layers]
    }
}
