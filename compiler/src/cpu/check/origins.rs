//! Works out which object each pointer of a function came from.
//!
//! An origin follows its pointer through arithmetic, casts, phis and selects. Where a pointer leaves the function's
//! values, the driver is told its origin, and where one comes back, the driver is asked.

use std::collections::HashMap;
use std::mem::offset_of;

use amdocl_abi::check::{Extent, Runtime};

use super::runtime::Calls;
use crate::cpu::ir::Offsets;
use crate::cpu::ir::subroutine_called_by;
use crate::cpu::prepare::item;
use crate::cpu::primitive::Primitive;
use crate::llvm::{Builder, Module, Opcode, Place, Type, TypeKind, Value};

/// Starts the names of functions that return their first argument, and say by the others what it points into.
const MARK: &str = "check.object.";

/// `reach` is the two fields of a [`amdocl_abi::check::Reach`].
pub fn mark_object(module: &Module, builder: &Builder, pointer: Value, reach: [Value; 2], name: &str) -> Value {
    let (word, space) = (Type::int(64), pointer.ty().address_space().expect("a pointer"));
    let ty = Type::function(pointer.ty(), &[pointer.ty(), word, word, Type::pointer(0)]);
    builder.call(module.declare(&format!("{MARK}{space}"), ty), &[pointer, reach[0], reach[1], module.add_text(name)])
}

pub fn erase_marks(module: &Module) {
    for call in module.functions().filter(|function| function.name().starts_with(MARK)).flat_map(Value::users) {
        call.replace_uses_with(call.operand(0));
        call.erase();
    }
}

/// clang puts a function's name before those of its variables, and may put a number behind.
pub fn describe_global(global: Value) -> String {
    let name = global.name();
    match name.rsplit('.').find(|part| part.parse::<u32>().is_err()) {
        Some(name) if !global.name().starts_with('.') && !global.name().starts_with("anon.") => format!("`{name}`"),
        _ => "a constant".into(),
    }
}

#[derive(Clone, Copy)]
pub struct Origin {
    /// An address, as an integer.
    pub start: Value,
    pub bytes: Value,
    /// Text for the report.
    pub name: Value,
}

impl Origin {
    fn parts(self) -> [Value; 3] {
        [self.start, self.bytes, self.name]
    }

    fn from_parts([start, bytes, name]: [Value; 3]) -> Origin {
        Origin { start, bytes, name }
    }
}

pub struct Origins<'a> {
    module: &'a Module,
    calls: &'a Calls<'a>,
    function: Value,
    /// `None` for memory that only the driver's own code reaches, such as an image or the buffer of `printf`.
    known: HashMap<Value, Option<Origin>>,
    recovered_name: Value,
}

impl<'a> Origins<'a> {
    pub fn new(module: &'a Module, calls: &'a Calls<'a>, function: Value) -> Origins<'a> {
        let recovered_name = module.add_text("the object that its pointer came from");
        Origins { module, calls, function, known: HashMap::new(), recovered_name }
    }

    /// `None` if the access needs no test.
    pub fn of_access(&mut self, pointer: Value, bytes: Value) -> Option<Origin> {
        let is_inside = self.room_behind(pointer).zip(bytes.as_int()).is_some_and(|(room, bytes)| room >= bytes as u64);
        if is_inside { None } else { self.of(pointer) }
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

    fn of(&mut self, pointer: Value) -> Option<Origin> {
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
        self.of(pointer).map_or([start, bytes, self.recovered_name], Origin::parts)
    }

    fn find(&mut self, pointer: Value) -> Option<Origin> {
        if let Some(base) = base(pointer) {
            return self.of(base);
        }
        if let Some(bytes) = self.object_bytes(pointer) {
            let (start, name) = (address(&self.behind(pointer), pointer), self.module.add_text(&describe(pointer)));
            return Some(Origin { start, bytes: Value::i64(bytes as i64), name });
        }
        match pointer.opcode() {
            Some(Opcode::Phi) => Some(self.merge(pointer)),
            Some(Opcode::Select) => {
                let (builder, [then, otherwise]) =
                    (Builder::before(pointer), [1, 2].map(|index| self.parts_of(pointer.operand(index))));
                Some(Origin::from_parts([0, 1, 2].map(|i| builder.select(pointer.operand(0), then[i], otherwise[i]))))
            }
            Some(Opcode::Call) if pointer.callee().is_some_and(|callee| callee.name().starts_with(MARK)) => {
                let builder = self.behind(pointer);
                let start = builder.sub(address(&builder, pointer), pointer.operand(1));
                Some(Origin { start, bytes: pointer.operand(2), name: pointer.operand(3) })
            }
            Some(Opcode::Call) if Primitive::called_by(pointer).is_some() => None,
            Some(Opcode::Load) if self.of(pointer.operand(0)).is_none() => None,
            None if pointer.is_parameter() && self.function == item(self.module) => None,
            None if pointer.is_undefined() || pointer == pointer.ty().zero() => {
                let name = self.module.add_text("a null or unset pointer");
                Some(Origin { start: Value::i64(0), bytes: Value::i64(0), name })
            }
            _ => Some(self.recover(pointer)),
        }
    }

    fn merge(&mut self, phi: Value) -> Origin {
        let builder = Builder::before(phi);
        let phis = [Type::int(64), Type::int(64), Type::pointer(0)].map(|ty| builder.phi(ty, &[]));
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
        Origin { start, bytes, name: self.recovered_name }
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
            if opcode(pointer) == Some(Opcode::Gep) {
                let offsets = Some(Offsets::of(pointer, self.module.layout())).filter(|it| it.terms.is_empty())?;
                offset = offset.checked_add(offsets.constant)?;
            }
            pointer = base;
        }
        self.object_bytes(pointer)?.checked_sub(offset.try_into().ok()?)
    }

    /// Builds where `value`, which is not a phi, is first at hand.
    fn behind(&self, value: Value) -> Builder {
        let next = if value.is_instruction() { value.next_instruction() } else { self.function.instructions().next() };
        // Checks cut up the first block, and the variables have to stay in it.
        let mut later = std::iter::successors(next, |instruction| instruction.next_instruction());
        Builder::before(later.find(|next| next.opcode() != Some(Opcode::Alloca)).expect("a terminator follows"))
    }
}

fn opcode(value: Value) -> Option<Opcode> {
    value.opcode().or_else(|| value.is_constant_expression().then(|| value.constant_opcode()))
}

/// The pointer that `pointer` is made from by arithmetic or a cast.
fn base(pointer: Value) -> Option<Value> {
    matches!(opcode(pointer)?, Opcode::Gep | Opcode::AddrSpaceCast | Opcode::BitCast | Opcode::Freeze)
        .then(|| pointer.operand(0))
}

fn address(builder: &Builder, pointer: Value) -> Value {
    builder.cast(Opcode::PtrToInt, pointer, Type::int(64))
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
