//! Widens operations on OpenCL vectors that stay *packed*: the lanes' vectors lie end to end, as they do in a buffer.
//!
//! Two work-items' `float8` fill one `<16 x float>`. Element-wise arithmetic and contiguous accesses then need no
//! shuffle, and a few lanes are enough to fill the registers.

use super::{Wide, Widener};
use crate::cpu::ir::is_regular;
use crate::llvm::{Opcode, Type, Value};

impl Widener<'_> {
    /// An instruction whose result has the packed shape.
    pub(super) fn packed_arithmetic(&self, instruction: Value, operands: &[Wide]) -> Wide {
        let (builder, ty) = (self.builder, instruction.ty());
        let count = ty.lanes().expect("only vectors are packed");
        let is_taken_apart = |operand: &Wide| matches!(operand, Wide::Varying(_));
        let whole = |index: usize| self.packed(&operands[index]);
        Wide::Packed(match instruction.opcode().expect("an instruction") {
            Opcode::ShuffleVector | Opcode::InsertElement if is_taken_apart(&operands[0]) => {
                self.pack(&self.arithmetic(instruction, operands))
            }
            Opcode::ShuffleVector => {
                let (given, picks) =
                    (instruction.operand(0).ty().lanes().expect("a vector"), instruction.shuffle_mask());
                let place = |lane: u32, pick: u32| pick / given * given * self.width + lane * given + pick % given;
                let of_lane = |lane| picks.iter().map(move |pick| pick.map(|pick| place(lane, pick)));
                builder.shuffle(whole(0), whole(1), (0..self.width).flat_map(of_lane))
            }
            Opcode::InsertElement => {
                let (index, all) = (instruction.operand(2).as_int().expect("a constant index"), count * self.width);
                let pick = |i: u32| Some(if i64::from(i % count) == index { all + i } else { i });
                builder.shuffle(whole(0), self.for_each_element(self.lanes(&operands[1]), count), (0..all).map(pick))
            }
            Opcode::BitCast => builder.cast(Opcode::BitCast, whole(0), self.packed_type(ty)),
            _ => {
                let part = |(operand, own): (&Wide, Value)| match own.ty().lanes() {
                    Some(_) => vec![self.packed(operand)],
                    None => vec![self.for_each_element(self.lanes(operand), count)],
                };
                let parts: Vec<_> = operands.iter().zip(instruction.operands()).map(part).collect();
                self.elementwise(instruction, operands, &parts, &[self.packed_type(ty)])[0]
            }
        })
    }

    /// A scalar that is read straight from a packed operand, if `instruction` gives one.
    pub(super) fn unpack_scalar(&self, instruction: Value, operands: &[Wide]) -> Option<Value> {
        let (&Wide::Packed(whole), ty) = (operands.first()?, instruction.ty()) else { return None };
        match instruction.opcode()? {
            Opcode::BitCast if is_regular(ty, self.analysis.layout) => {
                Some(self.builder.cast(Opcode::BitCast, whole, ty.vector(self.width)))
            }
            Opcode::ExtractElement => {
                let index = u32::try_from(instruction.operand(1).as_int()?).ok()?;
                (index < self.components(whole)).then(|| self.component(whole, index))
            }
            _ => None,
        }
    }

    pub(super) fn packed(&self, wide: &Wide) -> Value {
        match *wide {
            Wide::Packed(whole) => whole,
            Wide::Uniform(one) => match one.ty().lanes() {
                Some(count) => self.rearranged(one, (0..count * self.width).map(|i| i % count)),
                None => self.lanes(wide),
            },
            _ => self.pack(&self.spread(wide)),
        }
    }

    fn pack(&self, leaves: &[Value]) -> Value {
        let mut distinct = Vec::new();
        for &leaf in leaves {
            if !distinct.contains(&leaf) {
                distinct.push(leaf);
            }
        }
        let start = |leaf: &Value| distinct.iter().position(|own| own == leaf).expect("listed") as u32 * self.width;
        let of_lane = |lane: u32| leaves.iter().map(move |leaf| start(leaf) + lane);
        self.rearranged(self.concatenate(&distinct), (0..self.width).flat_map(of_lane))
    }

    pub(super) fn unpack(&self, whole: Value) -> Vec<Value> {
        (0..self.components(whole)).map(|index| self.component(whole, index)).collect()
    }

    fn component(&self, whole: Value, index: u32) -> Value {
        self.rearranged(whole, (0..self.width).map(|lane| lane * self.components(whole) + index))
    }

    /// The elements that each lane has in `whole`.
    fn components(&self, whole: Value) -> u32 {
        whole.ty().lanes().expect("a vector") / self.width
    }

    pub(super) fn packed_type(&self, ty: Type) -> Type {
        ty.scalar().vector(ty.lanes().expect("a vector") * self.width)
    }

    /// Each lane's value `count` times over.
    pub(super) fn for_each_element(&self, lanes: Value, count: u32) -> Value {
        if count == 1 { lanes } else { self.rearranged(lanes, (0..count * self.width).map(|i| i / count)) }
    }

    /// `new` in the lanes of `mask` and `old` in the others, whether they are packed or not.
    pub(super) fn blend(&self, mask: Value, new: Value, old: Value) -> Value {
        self.builder.select(self.for_each_element(mask, self.components(new)), new, old)
    }

    pub(super) fn rearranged(&self, vector: Value, picks: impl Iterator<Item = u32>) -> Value {
        self.builder.shuffle(vector, vector.ty().poison(), picks.map(Some))
    }

    /// Lays vectors end to end, padded to a power of two.
    pub(super) fn concatenate(&self, vectors: &[Value]) -> Value {
        let mut level = vectors.to_vec();
        while level.len() > 1 {
            let join = |pair: &[Value]| {
                let (ty, length) = (pair[0].ty(), pair[0].ty().lanes().expect("a vector"));
                self.builder.shuffle(pair[0], pair.get(1).copied().unwrap_or(ty.poison()), (0..2 * length).map(Some))
            };
            level = level.chunks(2).map(join).collect();
        }
        level[0]
    }
}
