//! The ways in which a value can differ from one lane to the next. `uniformity.rs` finds which holds for each value.

use crate::cpu::ir::leaves;
use crate::llvm::{Layout, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Uniform,
    /// Each lane holds this much more than the one before, in wrapping arithmetic. For pointers it counts bytes.
    Strided(i64),
    /// Strided, or uniform if the stride is 0, whenever a cheap test at run time says so.
    Likely(i64),
    Varying,
    /// A varying OpenCL vector that is kept whole, with the lanes' values end to end.
    Packed,
}

impl Shape {
    pub fn exact(stride: i64) -> Shape {
        if stride == 0 { Shape::Uniform } else { Shape::Strided(stride) }
    }

    pub fn stride(self) -> Option<i64> {
        match self {
            Shape::Uniform => Some(0),
            Shape::Strided(stride) | Shape::Likely(stride) => Some(stride),
            Shape::Varying | Shape::Packed => None,
        }
    }

    pub fn is_likely(self) -> bool {
        matches!(self, Shape::Likely(_))
    }

    /// The most that can be said of a value that has one of two shapes.
    pub(super) fn either(self, other: Shape) -> Shape {
        match self.stride().filter(|&stride| other.stride() == Some(stride)) {
            Some(stride) if self.is_likely() || other.is_likely() => Shape::Likely(stride),
            Some(_) => self,
            None => Shape::Varying,
        }
    }

    /// The types of the values that stand for one of type `ty` in a vector of `width` lanes.
    pub fn parts(self, ty: Type, width: u32, layout: Layout) -> Vec<Type> {
        match self {
            Shape::Uniform | Shape::Strided(_) => vec![ty],
            Shape::Likely(_) => vec![ty, Type::int(1), ty.vector(width)],
            Shape::Varying => leaves(ty, layout).into_iter().map(|(leaf, _)| leaf.vector(width)).collect(),
            Shape::Packed => vec![ty.scalar().vector(ty.lanes().expect("a vector") * width)],
        }
    }
}
