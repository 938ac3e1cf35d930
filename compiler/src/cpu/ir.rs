//! Ways of looking at scalar IR that several stages share.

pub use crate::llvm::LOCAL_SPACE;
use crate::llvm::{Layout, Opcode, Type, TypeKind, Value};

/// Address spaces keep their SPIR numbers, which mean nothing to x86.
pub const GLOBAL_SPACE: u32 = 1;
pub const CONSTANT_SPACE: u32 = 2;
pub const PRIVATE_SPACE: u32 = 0;
const GENERIC_SPACE: u32 = 4;

/// The flag of an extension whose operand is within about 2^30 of zero wherever it is used. See `small_indices.rs`.
pub const SMALL_INDEX: &str = "amdocl.small";

/// The attribute of a subroutine whose result follows from its arguments alone, and which has no other effect.
pub const PURE: &str = "amdocl-pure";

/// The attribute of a subroutine that has no wide form. It is compiled as it stands, and called for one lane at a time.
pub const SERIAL: &str = "amdocl-serial";

pub fn is_serial(function: Value) -> bool {
    function.text_attribute(SERIAL).is_some()
}

pub fn subroutine_called_by(instruction: Value) -> Option<Value> {
    instruction.callee().filter(|callee| !callee.is_declaration())
}

pub fn calls_pure_subroutine(instruction: Value) -> bool {
    subroutine_called_by(instruction).is_some_and(|callee| callee.text_attribute(PURE).is_some())
}

/// Whether `instruction` calls a subroutine that may read and write any memory.
pub fn calls_impure_subroutine(instruction: Value) -> bool {
    subroutine_called_by(instruction).is_some() && !calls_pure_subroutine(instruction)
}

/// The scalars that make up `ty`, in order, each with its offset in memory.
pub fn leaves(ty: Type, layout: Layout) -> Vec<(Type, u64)> {
    let shifted = |ty: Type, by: u64| leaves(ty, layout).into_iter().map(move |(leaf, offset)| (leaf, offset + by));
    let repeated = |element: Type, count: u64| (0..count).flat_map(move |i| shifted(element, i * layout.size(element)));
    match ty.kind() {
        TypeKind::Void => Vec::new(),
        TypeKind::Vector { element, count } => repeated(element, count.into()).collect(),
        TypeKind::Array { element, count } => repeated(element, count).collect(),
        TypeKind::Struct { fields } => {
            fields.into_iter().zip(0..).flat_map(|(field, i)| shifted(field, layout.field_offset(ty, i))).collect()
        }
        _ => vec![(ty, 0)],
    }
}

/// Whether a vector of this scalar lies in memory as an array of it does.
pub fn is_regular(leaf: Type, layout: Layout) -> bool {
    leaf.is_scalar() && matches!(layout.bits(leaf), 8 | 16 | 32 | 64)
}

/// Whether several work-items' values of this type can lie end to end in one vector.
pub fn is_packable(ty: Type) -> bool {
    ty.lanes().is_some_and(|count| count > 1 && count.is_power_of_two()) && ty.scalar().address_space().is_none()
}

/// A `getelementptr` as its base plus `constant + Σ index × scale`, in bytes.
pub struct Offsets {
    pub constant: i64,
    pub terms: Vec<(Value, i64)>,
}

impl Offsets {
    pub fn of(gep: Value, layout: Layout) -> Offsets {
        let mut offsets = Offsets { constant: 0, terms: Vec::new() };
        let mut ty = gep.gep_type().array(0);
        for index in gep.operands().skip(1) {
            let bytes = match ty.kind() {
                TypeKind::Struct { fields } => {
                    let field = index.as_int().expect("a constant field number");
                    layout.field_offset(std::mem::replace(&mut ty, fields[field as usize]), field as u32) as i64
                }
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
                    ty = element;
                    let scale = layout.size(element) as i64;
                    let Some(index) = index.as_int() else {
                        offsets.terms.push((index, scale));
                        continue;
                    };
                    index.wrapping_mul(scale)
                }
                _ => unreachable!("only aggregates are indexed"),
            };
            offsets.constant = offsets.constant.wrapping_add(bytes);
        }
        offsets
    }
}

/// The address space that `pointer` is known to point into, even if it has been made generic.
fn space_of(mut pointer: Value) -> Option<u32> {
    while pointer.ty().address_space() == Some(GENERIC_SPACE) {
        pointer =
            matches!(pointer.operation(), Some(Opcode::Gep | Opcode::AddrSpaceCast)).then(|| pointer.operand(0))?;
    }
    pointer.ty().address_space()
}

pub fn is_local(pointer: Value) -> bool {
    space_of(pointer) == Some(LOCAL_SPACE)
}

pub fn is_private(pointer: Value) -> bool {
    space_of(pointer) == Some(PRIVATE_SPACE)
}

pub fn is_global(pointer: Value) -> bool {
    matches!(space_of(pointer), Some(GLOBAL_SPACE | CONSTANT_SPACE))
}

/// Whether a load of the work-item function reads the argument block, which nothing writes.
pub fn reads_argument(load: Value) -> bool {
    let address = load.operand(0);
    let base = if address.opcode() == Some(Opcode::Gep) { address.operand(0) } else { address };
    base.is_parameter() && base.ty().address_space() != Some(LOCAL_SPACE)
}

/// The place in the argument block that `value` is loaded from, if it is loaded from a fixed one.
pub fn argument_offset(value: Value, layout: Layout) -> Option<u32> {
    let address = (value.opcode()? == Opcode::Load && reads_argument(value)).then(|| value.operand(0))?;
    if address.is_parameter() {
        return Some(0);
    }
    let offsets = Offsets::of(address, layout);
    offsets.constant.try_into().ok().filter(|_| offsets.terms.is_empty())
}

/// A load or a store.
#[derive(Clone, Copy)]
pub struct Access {
    pub address: Value,
    pub ty: Type,
    /// What a store writes.
    pub stored: Option<Value>,
}

impl Access {
    /// A load or a store that is neither atomic nor volatile, and so may be merged with others.
    pub fn plain(instruction: Value) -> Option<Access> {
        Access::of(instruction).filter(|_| !instruction.is_atomic() && !instruction.is_volatile())
    }

    pub fn of(instruction: Value) -> Option<Access> {
        match instruction.opcode()? {
            Opcode::Load => Some(Access { address: instruction.operand(0), ty: instruction.ty(), stored: None }),
            Opcode::Store => {
                let stored = instruction.operand(0);
                Some(Access { address: instruction.operand(1), ty: stored.ty(), stored: Some(stored) })
            }
            _ => None,
        }
    }
}

/// The values that an instruction other than a phi or a branch computes with. The target of an indirect call is one.
pub fn inputs(instruction: Value) -> Vec<Value> {
    if instruction.callee().is_some() { instruction.arguments() } else { instruction.operands().collect() }
}

/// Which types name an element-wise intrinsic's overload.
#[derive(Clone, Copy)]
pub enum Overload {
    Result,
    Argument,
    ResultAndArgument,
    BothArguments,
}

/// An intrinsic that works on vectors as it does on scalars.
#[derive(Clone, Copy)]
pub struct Elementwise {
    pub overload: Overload,
    /// Its last argument is a flag, which stays scalar.
    pub ends_with_flag: bool,
}

impl Elementwise {
    pub fn named(name: &str) -> Option<Elementwise> {
        let (overload, ends_with_flag) = match name {
            "fma" | "fmuladd" | "sqrt" | "fabs" | "copysign" | "floor" | "ceil" | "trunc" | "rint" | "nearbyint"
            | "round" | "roundeven" | "minnum" | "maxnum" | "minimum" | "maximum" | "minimumnum" | "maximumnum"
            | "canonicalize" | "smin" | "smax" | "umin" | "umax" | "ctpop" | "bswap" | "bitreverse" | "fshl"
            | "fshr" | "sadd.sat" | "uadd.sat" | "ssub.sat" | "usub.sat" => (Overload::Result, false),
            "abs" | "ctlz" | "cttz" => (Overload::Result, true),
            "is.fpclass" => (Overload::Argument, true),
            "fptosi.sat" | "fptoui.sat" | "scmp" | "ucmp" => (Overload::ResultAndArgument, false),
            "ldexp" => (Overload::BothArguments, false),
            name if name.ends_with(".with.overflow") => (Overload::Argument, false),
            _ => return None,
        };
        Some(Elementwise { overload, ends_with_flag })
    }
}

/// Whether `instruction` computes its result from its operands alone. It may still be a division.
pub fn is_arithmetic(instruction: Value) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(Call) => instruction
            .intrinsic()
            .is_some_and(|name| Elementwise::named(&name).is_some() || name.starts_with("vector.reduce.")),
        Some(FNeg | ICmp | FCmp | Select | Freeze | Gep) => true,
        Some(ExtractElement | InsertElement | ShuffleVector | ExtractValue | InsertValue) => true,
        _ => instruction.is_binary_operator() || instruction.is_cast(),
    }
}

/// Whether an instruction's result is used by a phi or in another block.
pub fn leaves_its_block(instruction: Value) -> bool {
    instruction.users().iter().any(|user| user.opcode() == Some(Opcode::Phi) || user.block() != instruction.block())
}
