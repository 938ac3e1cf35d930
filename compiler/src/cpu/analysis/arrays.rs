//! How the private arrays of a vector of work-items lie in its record.
//!
//! Each vector of work-items has one *record*, which is memory in the `private` area and never on the stack. It starts
//! with the private arrays.

use std::collections::{HashMap, HashSet};

use amdocl_abi::cpu::AREA_ALIGNMENT;

use crate::cpu::ir::{Access, Offsets, is_regular, is_serial, leaves, subroutine_called_by};
use crate::cpu::work_item::callees_first;
use crate::llvm::{Layout, Opcode, Value};

/// Hands out aligned ranges of a record.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub bytes: u64,
    pub alignment: u64,
}

impl Record {
    pub const EMPTY: Record = Record { bytes: 0, alignment: 1 };

    pub fn reserve(&mut self, bytes: u64, alignment: u64) -> u64 {
        let offset = self.bytes.next_multiple_of(alignment);
        (self.bytes, self.alignment) = (offset + bytes, self.alignment.max(alignment));
        offset
    }

    pub fn reserve_vector(&mut self, bytes: u64) -> u64 {
        self.reserve(bytes, bytes.next_power_of_two().min(64))
    }
}

/// An array whose every use is in sight is *interleaved*: unit `i` of all lanes lies side by side, so that a uniform
/// index gives a contiguous access. Its pointers then move `width` times as far. Any other array is whole for each lane.
///
/// There is no recursion, so the arrays of subroutines have fixed places too.
pub struct PrivateArrays {
    /// For each `alloca`, its place in the record and the distance from one lane to the next.
    places: HashMap<Value, (u64, u64)>,
    /// For each pointer into an interleaved array, the size of a unit.
    units: HashMap<Value, u64>,
    pub(super) record: Record,
    width: u32,
}

impl PrivateArrays {
    pub fn new(item: Value, layout: Layout, width: u32) -> Result<PrivateArrays, String> {
        let mut arrays = PrivateArrays { places: HashMap::new(), units: HashMap::new(), record: Record::EMPTY, width };
        let mut visited = HashSet::new();
        let instructions = [item].into_iter().chain(callees_first(item)).flat_map(Value::instructions);
        for array in instructions.filter(|instruction| instruction.opcode() == Some(Opcode::Alloca)) {
            let count = array.operand(0).as_int().ok_or("the size of a private array is not a constant")?;
            let alignment = u64::from(array.alignment());
            if alignment > AREA_ALIGNMENT as u64 {
                return Err(format!("a private variable cannot be aligned to more than {AREA_ALIGNMENT} bytes"));
            }
            if width > 1 && !visited.contains(&array) {
                let mut pointers = HashSet::from([array]);
                if let Some(unit) = interleaving(array, &mut pointers, layout) {
                    arrays.units.extend(pointers.iter().map(|&pointer| (pointer, unit)));
                }
                visited.extend(pointers);
            }
            // The bound is far above what can run, and keeps the sums below from wrapping.
            let bytes = layout.size(array.allocated_type()).saturating_mul(count as u64).clamp(1, 1 << 40);
            let whole = bytes.next_multiple_of(alignment);
            let all_lanes = whole * u64::from(width);
            let offset = arrays.record.reserve(all_lanes, alignment.max(all_lanes.next_power_of_two().min(64)));
            arrays.places.insert(array, (offset, arrays.unit(array).unwrap_or(whole)));
        }
        Ok(arrays)
    }

    pub fn offset(&self, array: Value) -> u64 {
        self.places[&array].0
    }

    pub fn lane_distance(&self, array: Value) -> u64 {
        self.places[&array].1
    }

    /// The size of a unit, if `pointer` points into an interleaved array.
    pub fn unit(&self, pointer: Value) -> Option<u64> {
        self.units.get(&pointer).copied()
    }

    /// How many times as far `pointer` moves as the kernel says.
    pub fn spacing(&self, pointer: Value) -> u32 {
        if self.units.contains_key(&pointer) { self.width } else { 1 }
    }

    pub fn bytes(&self) -> u64 {
        self.record.bytes
    }
}

/// The largest unit that every access is made of, unless a pointer escapes or may come from elsewhere. Arrays that one
/// pointer may point into, such as a subroutine's parameter, share their unit. `pointers` gathers those into any of them.
fn interleaving(array: Value, pointers: &mut HashSet<Value>, layout: Layout) -> Option<u64> {
    let (mut unit, mut work) = (8, vec![array]);
    while let Some(pointer) = work.pop() {
        let mut related = sources(pointer)?;
        match pointer.opcode() {
            Some(Opcode::Alloca) => unit = unit.min(pointer.alignment().into()),
            // The alignment that an access claims is not trusted, since kernels cast pointers into byte arrays.
            Some(Opcode::Gep) => {
                let Offsets { constant, terms } = Offsets::of(pointer, layout);
                let zeros = terms.iter().map(|&(index, scale)| scale.trailing_zeros() + low_zeros(index, 4));
                unit = unit.min(1 << zeros.fold(constant.trailing_zeros().min(3), u32::min));
            }
            _ => {}
        }
        for user in pointer.users() {
            if let Some(callee) = subroutine_called_by(user).filter(|&callee| !is_serial(callee)) {
                let passed = callee.parameters().into_iter().zip(user.operands());
                related.extend(passed.filter(|&(_, argument)| argument == pointer).map(|(parameter, _)| parameter));
            } else if passes_pointer_on(user) {
                related.push(user);
            } else {
                let access = Access::of(user).filter(|access| access.stored != Some(pointer) && !user.is_atomic())?;
                unit = unit.min(user.alignment().into());
                for (leaf, offset) in leaves(access.ty, layout) {
                    let size = is_regular(leaf, layout).then(|| layout.size(leaf))?;
                    unit = unit.min(1 << (size | offset).trailing_zeros());
                }
            }
        }
        work.extend(related.into_iter().filter(|&other| pointers.insert(other)));
    }
    Some(unit)
}

fn passes_pointer_on(instruction: Value) -> bool {
    use Opcode::*;
    matches!(instruction.opcode(), Some(Gep | AddrSpaceCast | Phi | Select)) && instruction.ty().is_scalar()
}

/// The pointers that `pointer` is made from, or `None` if it is not made from an array's.
fn sources(pointer: Value) -> Option<Vec<Value>> {
    if let Some((function, index)) = pointer.as_parameter() {
        let calls = function.users();
        (!calls.is_empty()).then(|| calls.into_iter().map(|call| call.operand(index)).collect())
    } else if passes_pointer_on(pointer) {
        Some(pointer.operands().filter(|operand| operand.ty().address_space().is_some()).collect())
    } else {
        (pointer.opcode() == Some(Opcode::Alloca)).then(Vec::new)
    }
}

/// How many of an integer's lowest bits are sure to be zero, looking at most `depth` operations back.
fn low_zeros(value: Value, depth: u32) -> u32 {
    let of = |operand| low_zeros(value.operand(operand), depth - 1);
    match (value.as_int(), value.opcode().filter(|_| depth > 0)) {
        (Some(constant), _) => constant.trailing_zeros(),
        (_, Some(Opcode::SExt | Opcode::ZExt | Opcode::Trunc)) => of(0),
        (_, Some(Opcode::Add | Opcode::Sub | Opcode::Or | Opcode::Xor)) => of(0).min(of(1)),
        (_, Some(Opcode::And)) => of(0).max(of(1)),
        (_, Some(Opcode::Mul)) => of(0) + of(1),
        (_, Some(Opcode::Shl)) => of(0) + value.operand(1).as_int().map_or(0, |shift| shift.clamp(0, 64) as u32),
        _ => 0,
    }
}
