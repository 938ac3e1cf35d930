//! Works out which object each pointer of a function came from.
//!
//! An origin follows its pointer through arithmetic, casts, phis and selects. Where a pointer leaves the function's
//! values, the driver is told its origin, and where one comes back, the driver is asked.

use std::collections::HashMap;
use std::mem::offset_of;

use amdocl_abi::check::{Extent, ObjectKind, Runtime};
use amdocl_abi::kernel::{ArgumentKind, Signature};

use super::catalog::Numbering;
use super::insertion::{address, at_start, behind};
use super::marks::{Mark, describe_global, object_name};
use super::runtime::Calls;
use super::touch::Touch;
use crate::cpu::ir::{LOCAL_SPACE, Offsets, subroutine_called_by};
use crate::cpu::primitive::Primitive;
use crate::cpu::work_item::item;
use crate::library::GROUP_SCRATCH;
use crate::llvm::{Builder, Module, Opcode, Place, Type, TypeKind, Value};

#[derive(Clone, Copy)]
pub struct Origin {
    /// An address, as an integer.
    pub start: Value,
    pub bytes: Value,
    /// Its number in the catalog.
    pub object: Value,
}

impl Origin {
    fn parts(self) -> [Value; 3] {
        [self.start, self.bytes, self.object]
    }

    fn from_parts([start, bytes, object]: [Value; 3]) -> Origin {
        Origin { start, bytes, object }
    }
}

pub struct Origins<'a> {
    module: &'a Module,
    calls: &'a Calls<'a>,
    numbering: &'a Numbering,
    signature: &'a Signature,
    function: Value,
    /// `None` for memory that only the driver's own code reaches, such as an image or the buffer of `printf`.
    known: HashMap<Value, Option<Origin>>,
    recovered: Value,
}

impl<'a> Origins<'a> {
    pub fn new(
        module: &'a Module,
        calls: &'a Calls<'a>,
        numbering: &'a Numbering,
        signature: &'a Signature,
        function: Value,
    ) -> Origins<'a> {
        let recovered = numbering.object("the object that its pointer came from", ObjectKind::Recovered);
        Origins { module, calls, numbering, signature, function, known: HashMap::new(), recovered }
    }

    /// Whether an access is at a fixed place within a variable, and so needs no test.
    pub fn is_inside(&self, touch: &Touch) -> bool {
        self.room_behind(touch.pointer).zip(touch.bytes.as_int()).is_some_and(|(room, bytes)| room >= bytes as u64)
    }

    /// Tells the driver of each pointer that `instruction` takes out of sight.
    pub fn note_escapes(&mut self, instruction: Value) {
        let operands = match instruction.opcode() {
            Some(Opcode::Store) => vec![instruction.operand(0)],
            Some(Opcode::AtomicRmw | Opcode::CmpXchg) => instruction.operands().skip(1).collect(),
            Some(Opcode::Ret | Opcode::PtrToInt | Opcode::InsertValue | Opcode::InsertElement) => {
                instruction.operands().collect()
            }
            _ if subroutine_called_by(instruction).is_some() => instruction.arguments(),
            _ => return,
        };
        for pointer in operands.into_iter().filter(|operand| operand.ty().address_space().is_some()) {
            self.escape(&Builder::before(instruction), pointer);
        }
    }

    /// A constant may hold a global's address too: as an integer, in an aggregate, or as another's initial value.
    pub fn note_hidden_escapes(&mut self, globals: &[Value]) {
        fn is_hidden(pointer: Value) -> bool {
            let hides = |user: Value| base(user).is_none() || is_hidden(user);
            pointer.users().into_iter().filter(|user| user.is_constant()).any(hides)
        }
        for &global in globals.iter().filter(|&&global| is_hidden(global)) {
            self.escape(&self.behind(global), global);
        }
    }

    fn escape(&mut self, builder: &Builder, pointer: Value) {
        if let Some(origin) = self.of(pointer) {
            let arguments = [address(builder, pointer), origin.start, origin.bytes];
            self.calls.make(builder, offset_of!(Runtime, escape), &arguments);
        }
    }

    pub fn of(&mut self, pointer: Value) -> Option<Origin> {
        if let Some(&origin) = self.known.get(&pointer) {
            return origin;
        }
        let origin = self.find(pointer);
        self.known.insert(pointer, origin);
        origin
    }

    /// The parts of an origin, where control flow may bring together pointers with and without one.
    fn parts_of(&mut self, pointer: Value) -> [Value; 3] {
        let [start, bytes] = [Extent::UNKNOWN.start, Extent::UNKNOWN.bytes].map(|field| Value::i64(field as i64));
        self.of(pointer).map_or([start, bytes, self.recovered], Origin::parts)
    }

    fn find(&mut self, pointer: Value) -> Option<Origin> {
        if let Some(base) = base(pointer) {
            return self.of(base);
        }
        if let Some(bytes) = self.object_bytes(pointer) {
            let start = address(&self.behind(pointer), pointer);
            let object = self.numbering.object(&describe(pointer), kind_of_variable(pointer));
            return Some(Origin { start, bytes: Value::i64(bytes as i64), object });
        }
        if pointer.is_undefined() || pointer == pointer.ty().zero() || Mark::of(pointer) == Some(Mark::Unset) {
            let object = self.numbering.object("a null or unset pointer", ObjectKind::Variable);
            return Some(Origin { start: Value::i64(0), bytes: Value::i64(0), object });
        }
        match pointer.opcode() {
            Some(Opcode::Phi) => Some(self.merge(pointer)),
            Some(Opcode::Select) => {
                let (builder, [then, otherwise]) =
                    (Builder::before(pointer), [1, 2].map(|index| self.parts_of(pointer.operand(index))));
                Some(Origin::from_parts([0, 1, 2].map(|i| builder.select(pointer.operand(0), then[i], otherwise[i]))))
            }
            Some(Opcode::Call) if Mark::of(pointer) == Some(Mark::Object) => {
                let builder = self.behind(pointer);
                let start = builder.sub(address(&builder, pointer), pointer.operand(1));
                let object = self.numbering.object(&object_name(pointer), self.kind_of_marked(pointer));
                Some(Origin { start, bytes: pointer.operand(2), object })
            }
            Some(Opcode::Call) if Primitive::called_by(pointer).is_some() => None,
            Some(Opcode::Load) if self.of(pointer.operand(0)).is_none() => None,
            None if pointer.is_parameter() && self.function == item(self.module) => None,
            _ => Some(self.recover(pointer)),
        }
    }

    fn kind_of_marked(&self, mark: Value) -> ObjectKind {
        let index = mark.operand(3).as_int().expect("a constant") as usize;
        match self.signature.arguments.get(index).filter(|argument| argument.kind != ArgumentKind::Local) {
            Some(argument) => ObjectKind::Buffer {
                address_at: argument.offset,
                reach_at: self.signature.reach_offset(index) as u32,
                is_written: argument.is_written,
            },
            None => ObjectKind::Variable,
        }
    }

    fn merge(&mut self, phi: Value) -> Origin {
        let builder = Builder::before(phi);
        let phis = [Type::int(64), Type::int(64), Type::int(32)].map(|ty| builder.phi(ty, &[]));
        // A loop leads back here.
        self.known.insert(phi, Some(Origin::from_parts(phis)));
        for (pointer, from) in phi.incoming() {
            phis.into_iter().zip(self.parts_of(pointer)).for_each(|(phi, part)| phi.add_incoming(part, from));
        }
        Origin::from_parts(phis)
    }

    fn recover(&self, pointer: Value) -> Origin {
        let (builder, ty) = (self.behind(pointer), Type::structure(&[Type::int(64); 2], false));
        let extent = self.calls.ask(&builder, offset_of!(Runtime, recover), ty, &[address(&builder, pointer)]);
        let [start, bytes] = [0, 1].map(|field| builder.extract_value(extent, field));
        Origin { start, bytes, object: self.recovered }
    }

    /// The size of the variable, if `pointer` is one.
    fn object_bytes(&self, pointer: Value) -> Option<u64> {
        let layout = self.module.layout();
        if pointer.is_global_variable() {
            Some(layout.size(pointer.content_type()))
        } else if pointer.opcode() == Some(Opcode::Alloca) {
            Some(layout.size(pointer.allocated_type()).saturating_mul(pointer.operand(0).as_int()? as u64))
        } else if pointer.is_parameter() {
            let index = self.function.parameters().into_iter().position(|parameter| parameter == pointer)?;
            Some(layout.size(self.function.type_attribute(Place::Parameter(index as u32), "byval")?))
        } else {
            None
        }
    }

    /// The bytes from `pointer` to the end of its variable, if it is at a fixed place within one.
    fn room_behind(&self, mut pointer: Value) -> Option<u64> {
        let mut offset = 0i64;
        while let Some(base) = base(pointer) {
            if pointer.operation() == Some(Opcode::Gep) {
                let offsets = Some(Offsets::of(pointer, self.module.layout())).filter(|it| it.terms.is_empty())?;
                offset = offset.checked_add(offsets.constant)?;
            }
            pointer = base;
        }
        self.object_bytes(pointer)?.checked_sub(offset.try_into().ok()?)
    }

    /// Builds where `value`, which is not a phi, is first at hand.
    fn behind(&self, value: Value) -> Builder {
        if value.is_instruction() { behind(value) } else { at_start(self.function) }
    }
}

/// The pointer that `pointer` is made from by arithmetic or a cast.
fn base(pointer: Value) -> Option<Value> {
    matches!(pointer.operation()?, Opcode::Gep | Opcode::AddrSpaceCast | Opcode::BitCast | Opcode::Freeze)
        .then(|| pointer.operand(0))
}

/// The globals that a program may write are marked, so any other is local or constant.
fn kind_of_variable(variable: Value) -> ObjectKind {
    match variable.ty().address_space() {
        _ if !variable.is_global_variable() => ObjectKind::Variable,
        _ if variable.name() == GROUP_SCRATCH => ObjectKind::Trusted,
        Some(LOCAL_SPACE) => ObjectKind::Variable,
        _ => ObjectKind::Constant,
    }
}

/// Private variables have lost their names, but an array's life starts where it is declared.
fn describe(variable: Value) -> String {
    if variable.is_global_variable() {
        return describe_global(variable);
    }
    let is_array = variable.is_instruction() && matches!(variable.allocated_type().kind(), TypeKind::Array { .. });
    let start = variable.users().into_iter().find(|user| user.intrinsic().as_deref() == Some("lifetime.start"));
    match start.filter(|_| is_array).and_then(Value::source_location) {
        Some(place) => format!("the private array declared at {place}"),
        None => "a private variable".into(),
    }
}
