//! What front ends note on IR: metadata, text attributes, linkage and source locations.

use amdocl_abi::profile::Line;
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage};

use super::context::current;
use super::{Module, Type, TypeKind, Value, borrowed_text, c_string, ffi};

const EXPECTED_TRIPS: &str = "amdocl.trips";

/// A member of a metadata node.
#[derive(Clone, Debug)]
pub enum Note {
    Text(String),
    Constant(Value),
    List(Vec<Note>),
}

impl Note {
    /// Empty unless the note is text.
    pub fn text(&self) -> String {
        if let Note::Text(text) = self { text.clone() } else { String::new() }
    }

    pub fn number(&self) -> Option<i64> {
        if let Note::Constant(constant) = self { constant.as_int() } else { None }
    }
}

pub(super) fn metadata_kind(name: &str) -> u32 {
    ffi!(LLVMGetMDKindIDInContext(current(), name.as_ptr().cast(), name.len() as _))
}

pub(super) fn node(notes: &[Note]) -> LLVMMetadataRef {
    let member = |note: &Note| match note {
        Note::Text(text) => ffi!(LLVMMDStringInContext2(current(), text.as_ptr().cast(), text.len())),
        Note::Constant(constant) => ffi!(LLVMValueAsMetadata(constant.of(LLVMIsAConstant))),
        Note::List(notes) => node(notes),
    };
    let mut members: Vec<_> = notes.iter().map(member).collect();
    ffi!(LLVMMDNodeInContext2(current(), members.as_mut_ptr(), members.len()))
}

/// Nodes may form cycles, so those more than `depth` below this one read as empty.
fn notes_in(node: LLVMValueRef, depth: u32) -> Vec<Note> {
    let mut members = vec![std::ptr::null_mut(); ffi!(LLVMGetMDNodeNumOperands(node)) as usize];
    ffi!(LLVMGetMDNodeOperands(node, members.as_mut_ptr()));
    let note = |member: Value| {
        if member.is_constant() {
            return Note::Constant(member);
        }
        if member.is(LLVMIsAMDNode) {
            return Note::List(depth.checked_sub(1).map(|depth| notes_in(member.0, depth)).unwrap_or_default());
        }
        let mut length = 0;
        Note::Text(borrowed_text(ffi!(LLVMGetMDString(member.0, &mut length)), length as usize))
    };
    members.into_iter().filter_map(Value::maybe).map(note).collect()
}

impl Value {
    /// The members of a function's metadata node; none if it has no such node.
    pub fn notes(self, name: &str) -> Vec<Note> {
        let (kind, mut count) = (metadata_kind(name), 0);
        let entries = ffi!(LLVMGlobalCopyAllMetadata(self.of(LLVMIsAFunction), &mut count));
        let index = (0..count as u32).find(|&index| ffi!(LLVMValueMetadataEntriesGetKind(entries, index)) == kind);
        let node = index.map(|index| ffi!(LLVMValueMetadataEntriesGetMetadata(entries, index)));
        ffi!(LLVMDisposeValueMetadataEntries(entries));
        node.map_or_else(Vec::new, |node| notes_in(ffi!(LLVMMetadataAsValue(current(), node)), 0))
    }

    pub fn set_notes(self, name: &str, notes: &[Note]) {
        ffi!(LLVMGlobalSetMetadata(self.of(LLVMIsAFunction), metadata_kind(name), node(notes)));
    }

    /// Notes something about an instruction. A pass that changes or merges the instruction drops the note.
    pub fn set_flag(self, name: &str) {
        self.set_instruction_notes(name, &[]);
    }

    pub fn has_flag(self, name: &str) -> bool {
        self.instruction_notes(name).is_some()
    }

    /// Notes on the branch at a loop's end how often the loop is expected to run.
    pub fn set_expected_trips(self, trips: f64) {
        self.set_instruction_notes(EXPECTED_TRIPS, &[Note::Text(trips.to_string())]);
    }

    pub fn expected_trips(self) -> Option<f64> {
        self.instruction_notes(EXPECTED_TRIPS)?.first()?.text().parse().ok()
    }

    fn set_instruction_notes(self, name: &str, notes: &[Note]) {
        ffi!(LLVMSetMetadata(
            self.of(LLVMIsAInstruction),
            metadata_kind(name),
            LLVMMetadataAsValue(current(), node(notes))
        ));
    }

    fn instruction_notes(self, name: &str) -> Option<Vec<Note>> {
        let node = Value::maybe(ffi!(LLVMGetMetadata(self.of(LLVMIsAInstruction), metadata_kind(name))))?;
        Some(notes_in(node.0, 0))
    }

    /// Lets a floating-point instruction be wrong by so many units in the last place.
    pub fn allow_error(self, ulps: f64) {
        if self.is_instruction() {
            let bound = node(&[Note::Constant(Value(ffi!(LLVMConstReal(LLVMFloatTypeInContext(current()), ulps))))]);
            ffi!(LLVMSetMetadata(self.0, metadata_kind("fpmath"), LLVMMetadataAsValue(current(), bound)));
        }
    }

    pub fn allow_no_error(self) {
        self.remove_metadata("fpmath");
    }

    pub fn remove_metadata(self, kind: &str) {
        ffi!(LLVMSetMetadata(self.of(LLVMIsAInstruction), metadata_kind(kind), std::ptr::null_mut()));
    }

    pub fn text_attribute(self, key: &str) -> Option<String> {
        let (function, index) = (self.of(LLVMIsAFunction), LLVMAttributeFunctionIndex);
        let found = ffi!(LLVMGetStringAttributeAtIndex(function, index, key.as_ptr().cast(), key.len() as _));
        let mut length = 0;
        (!found.is_null()).then(|| borrowed_text(ffi!(LLVMGetStringAttributeValue(found, &mut length)), length as _))
    }

    /// The `align` attribute of a function's parameter.
    pub fn parameter_alignment(self, parameter: u32) -> Option<u32> {
        let kind = ffi!(LLVMGetEnumAttributeKindForName(c"align".as_ptr(), 5));
        let found = ffi!(LLVMGetEnumAttributeAtIndex(self.of(LLVMIsAFunction), parameter + 1, kind));
        (!found.is_null()).then(|| ffi!(LLVMGetEnumAttributeValue(found)) as u32)
    }

    /// A definition that is only a copy of one that some other module should hold, as C's `inline` makes.
    pub fn is_inline_copy(self) -> bool {
        ffi!(LLVMGetLinkage(self.of(LLVMIsAGlobalValue))) == LLVMLinkage::LLVMAvailableExternallyLinkage
    }

    /// A global variable that is never written.
    pub fn is_read_only(self) -> bool {
        ffi!(LLVMIsGlobalConstant(self.of(LLVMIsAGlobalVariable))) != 0
    }

    /// The bits of a scalar integer or floating-point constant, sign-extended.
    pub fn bits(self) -> Option<i64> {
        let TypeKind::Float { bits } = self.ty().kind() else { return self.as_int() };
        Value(ffi!(LLVMConstBitCast(self.of(LLVMIsAConstant), Type::int(bits).0))).as_int()
    }

    /// The text of the inline assembly that an instruction calls.
    pub fn inline_assembly(self) -> Option<String> {
        let callee = self.is(LLVMIsACallInst).then(|| Value(ffi!(LLVMGetCalledValue(self.0))))?;
        let mut length = 0;
        callee
            .is(LLVMIsAInlineAsm)
            .then(|| borrowed_text(ffi!(LLVMGetInlineAsmAsmString(callee.0, &mut length)), length))
    }

    /// `file:line:column` of an instruction, if its module has line tables.
    pub fn source_location(self) -> Option<String> {
        let Line { file, number, .. } = self.source_line()?;
        Some(format!("{file}:{number}:{}", ffi!(LLVMGetDebugLocColumn(self.0))))
    }

    pub fn source_line(self) -> Option<Line> {
        let (instruction, mut length) = (self.of(LLVMIsAInstruction), 0);
        let number = Some(ffi!(LLVMGetDebugLocLine(instruction))).filter(|&line| line != 0)?;
        let file = borrowed_text(ffi!(LLVMGetDebugLocFilename(instruction, &mut length)), length as usize);
        let folder = borrowed_text(ffi!(LLVMGetDebugLocDirectory(instruction, &mut length)), length as usize);
        Some(Line { folder, file, number, text: None })
    }
}

impl Module {
    /// Leaves a mark that survives linking, as named metadata.
    pub fn mark(&self, name: &str) {
        self.add_named_notes(name, &[]);
    }

    /// Adds a node to named metadata.
    pub fn add_named_notes(&self, name: &str, notes: &[Note]) {
        let node = ffi!(LLVMMetadataAsValue(current(), node(notes)));
        ffi!(LLVMAddNamedMetadataOperand(self.0, c_string(name).as_ptr(), node));
    }

    /// The nodes of named metadata.
    pub fn named_notes(&self, name: &str) -> Vec<Vec<Note>> {
        let name = c_string(name);
        let mut nodes =
            vec![std::ptr::null_mut(); ffi!(LLVMGetNamedMetadataNumOperands(self.0, name.as_ptr())) as usize];
        ffi!(LLVMGetNamedMetadataOperands(self.0, name.as_ptr(), nodes.as_mut_ptr()));
        nodes.into_iter().map(|node| notes_in(node, 1)).collect()
    }

    pub fn has_mark(&self, name: &str) -> bool {
        !self.named_notes(name).is_empty()
    }
}
