//! Variants of a CPU kernel: code that is made for what the driver knows of a launch. `docs/vectorizer.md` explains them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A launch whose global ids all lie below this can have variants. Its ids fit in an `int`, with room to spare.
pub const ID_LIMIT: u64 = 1 << 30;

/// A buffer of at most this size is *small*: no 32-bit index into it can wrap between the lanes of a vector.
pub const SMALL_BUFFER_BYTES: u64 = 1 << 30;

/// The most work-items that one call of a kernel's code takes together along an axis.
pub const LONGEST_STEP: u64 = 64;

/// An integer of up to 8 bytes in the argument block: an argument, or a member of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Field {
    pub offset: u32,
    pub bytes: u32,
}

impl Field {
    #[inline]
    pub fn read(self, block: &[u8]) -> u64 {
        let bytes = &block[self.offset as usize..][..self.bytes as usize];
        bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }
}

/// What is known of the buffers of a launch, with a bit for each of the first 64 arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Buffers {
    /// The argument's buffer overlaps that of no other argument.
    pub separate: u64,
    /// It has at most [`SMALL_BUFFER_BYTES`].
    pub small: u64,
}

/// What a variant may assume. `None` and empty sets assume nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Facts {
    /// Every group has this size. A kernel that cannot tell how it is grouped never has this fact.
    pub group_size: Option<[u32; 3]>,
    pub global_size: [Option<u64>; 3],
    /// Powers of two, up to [`LONGEST_STEP`], that divide the global size.
    pub divisors: [u64; 3],
    pub starts_at_zero: bool,
    pub buffers: Buffers,
    pub scalars: Vec<(Field, u64)>,
    /// The threads that share the launch.
    pub threads: u32,
}

impl Facts {
    /// What holds of the launches of both. They have one group size.
    pub fn common(&self, other: &Facts) -> Facts {
        Facts {
            global_size: [0, 1, 2]
                .map(|axis| self.global_size[axis].filter(|&size| other.global_size[axis] == Some(size))),
            divisors: [0, 1, 2].map(|axis| self.divisors[axis].min(other.divisors[axis])),
            starts_at_zero: self.starts_at_zero && other.starts_at_zero,
            buffers: Buffers {
                separate: self.buffers.separate & other.buffers.separate,
                small: self.buffers.small & other.buffers.small,
            },
            scalars: self.scalars.iter().copied().filter(|scalar| other.scalars.contains(scalar)).collect(),
            ..*self
        }
    }
}

impl fmt::Display for Facts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.global_size.map(|size| size.map_or("any".into(), |size| size.to_string()));
        write!(out, "grid {x} x {y} x {z}")?;
        if let Some([x, y, z]) = self.group_size {
            write!(out, ", groups {x} x {y} x {z}")?;
        }
        write!(out, ", {} separate buffers, {} fixed integers", self.buffers.separate.count_ones(), self.scalars.len())
    }
}

/// How the code of one work-item is rewritten before it is widened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Form {
    /// The dimension along which lanes lie.
    pub axis: usize,
    /// OpenCL vectors are split into their components, instead of staying whole.
    pub splits_vectors: bool,
    /// The rows of work-items that run together and share their loads.
    pub jam: u32,
    /// The iterations of a loop along a work-item's own row whose elements move together.
    pub unroll: u32,
    /// Lanes run on from one group into the next.
    pub merges_groups: bool,
    /// The work-item's own loops are vectorized, instead of its neighbours being put in lanes.
    pub vectorizes_loops: bool,
}

impl Form {
    pub fn as_written(axis: usize) -> Form {
        Form { axis, splits_vectors: false, jam: 1, unroll: 1, merges_groups: false, vectorizes_loops: false }
    }

    /// The dimension along which rows follow each other.
    pub fn row_axis(&self) -> usize {
        usize::from(self.axis == 0)
    }
}

/// One way to run a kernel. All plans of a kernel give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Plan {
    /// Work-items in a vector.
    pub width: u32,
    pub form: Form,
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Plan { width, form } = self;
        write!(out, "width {width} along {}", ["x", "y", "z"][form.axis])?;
        let features = [
            form.splits_vectors.then(|| "vectors split".into()),
            (form.jam > 1).then(|| format!("{} rows jammed", form.jam)),
            (form.unroll > 1).then(|| format!("blocks of {}", form.unroll)),
            form.merges_groups.then(|| "groups merged".into()),
            form.vectorizes_loops.then(|| "loops vectorized".into()),
        ];
        features.into_iter().flatten().try_for_each(|feature: String| write!(out, ", {feature}"))
    }
}

/// What the driver asks the compiler for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub facts: Facts,
    /// `None` asks for the plan with the lowest price, and for its rivals.
    pub plan: Option<Plan>,
}

/// What the compiler says of a kernel's code, for the driver to choose better code by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    pub plan: Plan,
    /// The integers that decide addresses, branches and divisions, and so are worth knowing.
    pub steering: Vec<Field>,
    /// Other plans for the same facts, the most promising first.
    pub rivals: Vec<Plan>,
    /// How many of the first rivals are close enough in price to be timed.
    pub contenders: usize,
    /// The code was made in haste, and runs only launches whose buffers are small and whose ids are below [`ID_LIMIT`].
    pub is_draft: bool,
    /// Much of its time goes to arithmetic, so a variant can gain little while its vectors are full.
    pub gains_little: bool,
}
