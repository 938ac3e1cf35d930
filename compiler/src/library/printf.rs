//! Replaces each call of the variadic `printf` by stores to a record that [`amdocl_abi::printf`] describes.
//!
//! With a literal format, what remains is a reservation and a store for each word, which vectorize like any code.

use std::mem::offset_of;

use amdocl_abi::printf::{CpuHeader, Item, Piece, pieces};
use amdocl_abi::target::Target;

use crate::llvm::{Builder, Module, Opcode, Type, TypeKind, Value};

pub const NAME: &str = "printf";

/// Part of a record.
enum Part {
    Word(Value),
    /// Text that is known only at run time. The pointer is generic.
    Text {
        pointer: Value,
        length: Value,
    },
}

pub fn lower(module: &Module, target: &Target) -> Result<(), String> {
    let Some(printf) = module.function(NAME).filter(|printf| printf.is_declaration()) else { return Ok(()) };
    let is_cpu = matches!(target, Target::Cpu(_));
    for call in printf.users() {
        let is_pointer = |format: &Value| format.ty().address_space().is_some();
        if call.callee() != Some(printf) || !call.arguments().first().is_some_and(is_pointer) {
            return Err("printf is used other than in a call with a format".to_owned());
        }
        let record = Record { module, builder: Builder::before(call), is_cpu, call };
        let status = record.write(&record.parts());
        if call.ty() == status.ty() {
            call.replace_uses_with(status);
        }
        call.erase();
    }
    printf.erase();
    Ok(())
}

struct Record<'a> {
    module: &'a Module,
    builder: Builder,
    is_cpu: bool,
    call: Value,
}

impl Record<'_> {
    fn parts(&self) -> Vec<Part> {
        let arguments = self.call.arguments();
        let specifiers = literal(arguments[0]).map(|format| specifiers(&format));
        let mut parts = self.text(arguments[0]);
        for (position, &argument) in arguments[1..].iter().enumerate() {
            // Without the format to go by, only a pointer of the format's own kind can be a string.
            let is_text = match &specifiers {
                Some(specifiers) => specifiers.get(position) == Some(&b's') && argument.ty().address_space().is_some(),
                None => argument.ty() == arguments[0].ty(),
            };
            parts.extend(if is_text { self.text(argument) } else { self.numbers(argument) });
        }
        parts
    }

    fn text(&self, pointer: Value) -> Vec<Part> {
        let Some(mut text) = literal(pointer) else {
            let generic = Type::pointer(if self.is_cpu { 4 } else { 0 });
            let pointer = self.builder.cast(Opcode::AddrSpaceCast, pointer, generic);
            return vec![Part::Text { pointer, length: self.library("text_length", Type::int(32), &[pointer]) }];
        };
        let item = Item::Text { bytes: text.len() as u32 };
        text.resize(8 * item.payload_words(), 0);
        let payload = text.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        std::iter::once(item.encode()).chain(payload).map(|word| Part::Word(Value::i64(word as i64))).collect()
    }

    fn numbers(&self, value: Value) -> Vec<Part> {
        let (builder, word) = (&self.builder, Type::int(64));
        let count = value.ty().lanes().unwrap_or(1);
        let bits_of = |bits| builder.cast(Opcode::BitCast, value, value.ty().with_scalar(Type::int(bits)));
        let (item, integers) = match value.ty().scalar().kind() {
            TypeKind::Int { .. } => (Item::Integers { count }, value),
            TypeKind::Float { bits } => (Item::Floats { count, bits: bits as u8 }, bits_of(bits)),
            TypeKind::Pointer { .. } => (Item::Integers { count }, builder.cast(Opcode::PtrToInt, value, word)),
            _ => (Item::Integers { count: 0 }, value),
        };
        let element = |index| match integers.ty().lanes() {
            Some(_) => builder.extract_element(integers, Value::i32(index as i32)),
            None => integers,
        };
        let payload = (0..item.payload_words()).map(|index| builder.resize(element(index), word, true));
        std::iter::once(Value::i64(item.encode() as i64)).chain(payload).map(Part::Word).collect()
    }

    /// Returns `printf`'s result.
    fn write(&self, parts: &[Part]) -> Value {
        let size = |part: &Part| match *part {
            Part::Word(_) => Value::i32(1),
            // An item, and the bytes rounded up to words.
            Part::Text { length, .. } => {
                self.builder.binary(Opcode::LShr, self.builder.add(length, Value::i32(8 + 7)), Value::i32(3))
            }
        };
        let mut offsets = vec![Value::i32(1)];
        for (index, part) in parts.iter().enumerate() {
            offsets.push(self.builder.add(offsets[index], size(part)));
        }
        let record = self.reserve(offsets[parts.len()]);
        for (part, &offset) in parts.iter().zip(&offsets) {
            match *part {
                Part::Word(word) => self.library("put", Type::void(), &[record, offset, word]),
                Part::Text { pointer, length } => {
                    self.library("put_text", Type::void(), &[record, offset, pointer, length])
                }
            };
        }
        self.library("seal", Type::int(32), &[record, offsets[parts.len()]])
    }

    /// On the CPU this is a call to the driver through a pointer, which the library's OpenCL C cannot express.
    fn reserve(&self, words: Value) -> Value {
        if !self.is_cpu {
            return self.library("reserve", Type::int(64), &[words]);
        }
        let field = Value::i64(offset_of!(CpuHeader, reserve) as i64);
        let header = self.library("buffer", Type::pointer(1), &[]);
        let function = self.builder.load(Type::pointer(0), self.builder.offset(header, field));
        self.builder.call_through(Type::function(Type::int(64), &[words.ty()]), function, &[words])
    }

    fn library(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let parameters: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let function = self.module.declare(&format!("__amdocl_printf_{name}"), Type::function(result, &parameters));
        function.set_calling_convention(self.call.calling_convention());
        self.builder.call(function, arguments)
    }
}

fn specifiers(format: &[u8]) -> Vec<u8> {
    let specifier = |piece| match piece {
        Piece::Conversion(conversion) => Some(conversion.specifier),
        Piece::Literal(_) => None,
    };
    pieces(format).filter_map(specifier).collect()
}

/// The text that `pointer` points to, if it is the start of a constant array of bytes.
fn literal(pointer: Value) -> Option<Vec<u8>> {
    let array = (pointer.is_global_variable() && pointer.is_read_only()).then(|| pointer.initializer())??;
    let bytes = (0..).map_while(|index| array.member(index).filter(|byte| byte.ty() == Type::int(8))?.as_int());
    let is_bytes = matches!(array.ty().kind(), TypeKind::Array { element, .. } if element == Type::int(8));
    is_bytes.then(|| bytes.take_while(|&byte| byte != 0).map(|byte| byte as u8).collect())
}
