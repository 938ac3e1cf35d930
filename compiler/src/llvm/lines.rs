//! Line tables: a function's description, and the source locations of its instructions.

use std::ptr::null_mut;

use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;

use super::context::current;
use super::{Builder, Value, ffi};

/// LLVM's fixed numbers for the `!dbg` attachment, and for the name among a subprogram's operands.
pub(super) const DEBUG_KIND: u32 = 0;
const NAME_OPERAND: u32 = 2;

/// A line and column, with the calls through which they were inlined.
#[derive(Clone, Copy)]
pub struct Location(LLVMMetadataRef);

impl Location {
    /// The same place in one of several copies of a function's body. gdb sets one breakpoint for each inlined call, so
    /// the copies have to differ in their outermost call, whose column becomes their number.
    pub fn in_copy(self, number: u32) -> Location {
        let (line, scope) = ffi!((LLVMDILocationGetLine(self.0), LLVMDILocationGetScope(self.0)));
        let (column, call) = match ffi!(LLVMDILocationGetInlinedAt(self.0)) {
            call if call.is_null() => (number, call),
            call => (ffi!(LLVMDILocationGetColumn(self.0)), Location(call).in_copy(number).0),
        };
        Location(ffi!(LLVMDIBuilderCreateDebugLocation(current(), line, column, scope, call)))
    }
}

impl Value {
    fn subprogram(self) -> Option<LLVMMetadataRef> {
        Some(ffi!(LLVMGetSubprogram(self.of(LLVMIsAFunction)))).filter(|subprogram| !subprogram.is_null())
    }

    /// Where a function begins, if it has line tables.
    pub fn opening(self) -> Option<Location> {
        let scope = self.subprogram()?;
        let line = ffi!(LLVMDISubprogramGetLine(scope));
        Some(Location(ffi!(LLVMDIBuilderCreateDebugLocation(current(), line, 0, scope, null_mut()))))
    }

    /// Makes the locations that were valid in the function `other` valid in this one, under this one's name.
    pub fn take_lines_of(self, other: Value) {
        let (Some(subprogram), name) = (other.subprogram(), self.name()) else { return };
        let name = ffi!(LLVMMDStringInContext2(current(), name.as_ptr().cast(), name.len()));
        ffi!(LLVMReplaceMDNodeOperandWith(LLVMMetadataAsValue(current(), subprogram), NAME_OPERAND, name));
        ffi!(LLVMGlobalEraseMetadata(other.0, DEBUG_KIND));
        ffi!(LLVMSetSubprogram(self.of(LLVMIsAFunction), subprogram));
    }

    /// Of an instruction. One that the optimizer merged from several lines has none.
    pub fn location(self) -> Option<Location> {
        let location = ffi!(LLVMInstructionGetDebugLoc(self.of(LLVMIsAInstruction)));
        (!location.is_null() && ffi!(LLVMDILocationGetLine(location)) != 0).then_some(Location(location))
    }

    pub fn set_location(self, location: Option<Location>) {
        ffi!(LLVMInstructionSetDebugLoc(self.of(LLVMIsAInstruction), location.map_or(null_mut(), |it| it.0)));
    }
}

impl Builder {
    /// Gives the instructions that are built from now on this location.
    pub fn locate(&self, location: Option<Location>) {
        ffi!(LLVMSetCurrentDebugLocation2(self.0, location.map_or(null_mut(), |it| it.0)));
    }
}
