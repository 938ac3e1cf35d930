//! How a scalar value is represented for a whole vector of work-items ([`Wide`]), and how that representation is
//! carried from one block to another.

use super::Widener;
use crate::cpu::analysis::{Home, Shape};
use crate::cpu::ir::{leaves, leaves_its_block};
use crate::llvm::{Type, TypeKind, Value};

#[derive(Clone, Debug)]
pub enum Wide {
    Uniform(Value),
    /// Lane `i` holds `first + i × stride`.
    Strided {
        first: Value,
        stride: i64,
    },
    /// `lanes` is always right. While `holds` is true, so are `first` and `stride`.
    Likely {
        first: Value,
        stride: i64,
        holds: Value,
        lanes: Value,
    },
    /// One vector for each scalar in the value's type.
    Varying(Vec<Value>),
    /// The lanes' OpenCL vectors, end to end.
    Packed(Value),
}

impl Wide {
    pub fn exact(first: Value, stride: i64) -> Wide {
        if stride == 0 { Wide::Uniform(first) } else { Wide::Strided { first, stride } }
    }

    pub fn is_uniform(&self) -> bool {
        matches!(self, Wide::Uniform(_))
    }

    /// The first lane and the stride of a value that does not vary freely.
    pub fn line(&self) -> (Value, i64) {
        match *self {
            Wide::Uniform(first) => (first, 0),
            Wide::Strided { first, stride } | Wide::Likely { first, stride, .. } => (first, stride),
            Wide::Varying(_) | Wide::Packed(_) => unreachable!("the analysis found a stride"),
        }
    }

    pub fn firsts(values: &[Wide]) -> Vec<Value> {
        values.iter().map(|value| value.line().0).collect()
    }

    /// In the order of [`Shape::parts`].
    pub(super) fn into_parts(self) -> Vec<Value> {
        match self {
            Wide::Uniform(first) | Wide::Strided { first, .. } | Wide::Packed(first) => vec![first],
            Wide::Likely { first, holds, lanes, .. } => vec![first, holds, lanes],
            Wide::Varying(leaves) => leaves,
        }
    }

    pub(super) fn from_parts(shape: Shape, parts: Vec<Value>) -> Wide {
        match shape {
            Shape::Uniform => Wide::Uniform(parts[0]),
            Shape::Strided(stride) => Wide::Strided { first: parts[0], stride },
            Shape::Likely(stride) => Wide::Likely { first: parts[0], stride, holds: parts[1], lanes: parts[2] },
            Shape::Varying => Wide::Varying(parts),
            Shape::Packed => Wide::Packed(parts[0]),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Variable {
    /// An instruction's result.
    Result(Value),
    /// What a phi will give when its block runs.
    Incoming(Value),
}

impl Widener<'_> {
    pub(super) fn get(&mut self, value: Value) -> Wide {
        if !value.is_instruction() {
            return self.parameters.get(&value).cloned().unwrap_or(Wide::Uniform(value));
        }
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let wide = match self.analysis.storage.home(value) {
            Some(Home::Recomputed) => self.instruction(value),
            _ => self.read(Variable::Result(value)),
        };
        self.known.insert(value, wide.clone());
        wide
    }

    pub(super) fn define(&mut self, instruction: Value, result: Wide) {
        if self.analysis.storage.home(instruction) != Some(&Home::Recomputed) && leaves_its_block(instruction) {
            self.write(Variable::Result(instruction), result.clone().into_parts());
        }
        self.known.insert(instruction, result);
    }

    pub(super) fn read(&mut self, variable: Variable) -> Wide {
        let (shape, types) = self.layout_of(variable);
        let places = self.places(variable);
        let load = |(ty, place)| self.builder.load_aligned(ty, place, 1);
        Wide::from_parts(shape, types.into_iter().zip(places).map(load).collect())
    }

    /// No mask is needed: a lane that is parked elsewhere has no use for an older result, because the form is LCSSA.
    pub(super) fn write(&mut self, variable: Variable, parts: Vec<Value>) {
        for (part, place) in parts.into_iter().zip(self.places(variable)) {
            self.builder.store_aligned(part, place, 1);
        }
    }

    /// Says that a variable's content is dead, so that it takes no register around a loop.
    pub(super) fn forget(&mut self, variable: Variable) {
        let poison = self.layout_of(variable).1.into_iter().map(Type::poison).collect();
        self.write(variable, poison);
    }

    pub(super) fn new_variable(&mut self, ty: Type) -> Value {
        let variable = self.frame.variable(ty);
        self.state.push(variable);
        variable
    }

    fn layout_of(&self, variable: Variable) -> (Shape, Vec<Type>) {
        let (Variable::Result(value) | Variable::Incoming(value)) = variable;
        let shape = self.analysis.shapes.of(value);
        (shape, shape.parts(value.ty(), self.width, self.analysis.layout))
    }

    fn places(&mut self, variable: Variable) -> Vec<Value> {
        if let Variable::Result(value) = variable
            && let Some(Home::Record(offsets)) = self.analysis.storage.home(value)
        {
            return offsets.iter().map(|&at| self.builder.offset(self.vector.record, Value::i64(at as i64))).collect();
        }
        if !self.variables.contains_key(&variable) {
            let places = self.layout_of(variable).1.into_iter().map(|ty| self.new_variable(ty)).collect();
            self.variables.insert(variable, places);
        }
        self.variables[&variable].clone()
    }

    /// The same value, described in the less precise way of `shape`.
    pub(super) fn reshape(&self, wide: Wide, shape: Shape) -> Wide {
        match (shape, &wide) {
            (Shape::Varying, _) => Wide::Varying(self.spread(&wide)),
            (Shape::Packed, _) => Wide::Packed(self.packed(&wide)),
            (Shape::Likely(stride), Wide::Uniform(first) | Wide::Strided { first, .. }) => {
                Wide::Likely { first: *first, stride, holds: Value::bool(true), lanes: self.lanes(&wide) }
            }
            _ => wide,
        }
    }

    /// One vector for each scalar in the value.
    pub(super) fn spread(&self, wide: &Wide) -> Vec<Value> {
        let builder = self.builder;
        match *wide {
            Wide::Uniform(value) => {
                self.take_apart(value).into_iter().map(|leaf| builder.splat(leaf, self.width)).collect()
            }
            Wide::Strided { first, stride } => {
                let ty = if first.ty().int_bits().is_some() { first.ty() } else { Type::int(64) };
                let steps: Vec<_> = (0..self.width.into()).map(|lane| ty.constant(stride.wrapping_mul(lane))).collect();
                let steps = Value::vector(&steps);
                vec![if ty == first.ty() {
                    builder.add(builder.splat(first, self.width), steps)
                } else {
                    builder.offset(first, steps)
                }]
            }
            Wide::Likely { lanes, .. } => vec![lanes],
            Wide::Varying(ref leaves) => leaves.clone(),
            Wide::Packed(whole) => self.unpack(whole),
        }
    }

    /// The vector of a value of scalar type.
    pub(super) fn lanes(&self, wide: &Wide) -> Value {
        self.spread(wide)[0]
    }

    pub(super) fn leaf_types(&self, ty: Type) -> Vec<Type> {
        leaves(ty, self.analysis.layout).into_iter().map(|(leaf, _)| leaf).collect()
    }

    /// The scalars in one work-item's value.
    pub(super) fn take_apart(&self, value: Value) -> Vec<Value> {
        let members =
            |count: u32| (0..count).flat_map(|i| self.take_apart(self.builder.extract_value(value, i))).collect();
        match value.ty().kind() {
            TypeKind::Void => Vec::new(),
            TypeKind::Vector { count, .. } => {
                (0..count).map(|i| self.builder.extract_element(value, Value::i32(i as i32))).collect()
            }
            TypeKind::Array { count, .. } => members(count as u32),
            TypeKind::Struct { fields } => members(fields.len() as u32),
            _ => vec![value],
        }
    }

    /// One work-item's value, from its scalars.
    pub(super) fn put_together(&self, ty: Type, scalars: &mut dyn Iterator<Item = Value>) -> Value {
        let members = match ty.kind() {
            TypeKind::Vector { count, .. } => {
                let insert = |vector, (i, scalar)| self.builder.insert_element(vector, scalar, Value::i32(i));
                return (0..count as i32).zip(scalars).fold(ty.poison(), insert);
            }
            TypeKind::Array { element, count } => vec![element; count as usize],
            TypeKind::Struct { fields } => fields,
            _ => return scalars.next().expect("a scalar for each leaf"),
        };
        let insert = |whole, (member, i)| self.builder.insert_value(whole, self.put_together(member, scalars), i);
        members.into_iter().zip(0..).fold(ty.poison(), insert)
    }
}
