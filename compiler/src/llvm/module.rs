//! Modules: reading, writing, linking and running passes.

use std::fmt;
use std::ptr::null_mut;

use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::bit_reader::{LLVMGetBitcodeModuleInContext2, LLVMParseBitcodeInContext2};
use llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use llvm_sys::prelude::*;
use llvm_sys::transforms::pass_builder::*;

use super::context::{check, current};
use super::{Layout, Machine, Type, Value, c_string, chain, ffi, owned_bytes, owned_text};

pub struct Module(pub(super) LLVMModuleRef);

impl Drop for Module {
    fn drop(&mut self) {
        ffi!(LLVMDisposeModule(self.0));
    }
}

impl Clone for Module {
    fn clone(&self) -> Module {
        Module(ffi!(LLVMCloneModule(self.0)))
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&owned_text(ffi!(LLVMPrintModuleToString(self.0))))
    }
}

fn copy_to_buffer(bytes: &[u8]) -> LLVMMemoryBufferRef {
    ffi!(LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr().cast(), bytes.len(), c"".as_ptr()))
}

impl Module {
    pub fn new(name: &str) -> Module {
        Module(ffi!(LLVMModuleCreateWithNameInContext(c_string(name).as_ptr(), current())))
    }

    pub fn from_bitcode(bitcode: &[u8]) -> Result<Module, String> {
        let (buffer, mut module) = (copy_to_buffer(bitcode), null_mut());
        let failed = ffi!(LLVMParseBitcodeInContext2(current(), buffer, &mut module));
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        check(failed != 0).map(|()| Module(module))
    }

    /// Leaves function bodies unread until linking needs them. Fit only to be the source of [`Module::link`].
    pub fn from_bitcode_lazily(bitcode: &[u8]) -> Result<Module, String> {
        let mut module = null_mut();
        // The module takes the buffer.
        let failed = ffi!(LLVMGetBitcodeModuleInContext2(current(), copy_to_buffer(bitcode), &mut module));
        check(failed != 0).map(|()| Module(module))
    }

    pub fn from_text(text: &str) -> Result<Module, String> {
        let (buffer, mut module, mut message) = (copy_to_buffer(text.as_bytes()), null_mut(), null_mut());
        // clang leaves the context discarding names, and the parser refuses such a one.
        ffi!(LLVMContextSetDiscardValueNames(current(), 0));
        let failed = ffi!(llvm_sys::ir_reader::LLVMParseIRInContext2(current(), buffer, &mut module, &mut message));
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        if failed != 0 { Err(owned_text(message)) } else { Ok(Module(module)) }
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        owned_bytes(ffi!(LLVMWriteBitcodeToMemoryBuffer(self.0)))
    }

    pub fn link(&self, source: Module) -> Result<(), String> {
        // Linking destroys the source.
        let source = std::mem::ManuallyDrop::new(source);
        check(ffi!(llvm_sys::linker::LLVMLinkModules2(self.0, source.0)) != 0)
    }

    pub fn verify(&self) -> Result<(), String> {
        let mut message = null_mut();
        let failed = ffi!(LLVMVerifyModule(self.0, LLVMVerifierFailureAction::LLVMReturnStatusAction, &mut message));
        let message = owned_text(message);
        if failed != 0 { Err(message) } else { Ok(()) }
    }

    /// Runs a pipeline written as for `opt -passes`. Passes may erase any value.
    pub fn run_passes(&self, pipeline: &str, machine: Option<&Machine>) -> Result<(), String> {
        let options = ffi!(LLVMCreatePassBuilderOptions());
        let machine = machine.map_or(null_mut(), |machine| machine.raw);
        let error = ffi!(LLVMRunPasses(self.0, c_string(pipeline).as_ptr(), machine, options));
        ffi!(LLVMDisposePassBuilderOptions(options));
        if !error.is_null() {
            let message = ffi!(LLVMGetErrorMessage(error));
            let text = ffi!(std::ffi::CStr::from_ptr(message)).to_string_lossy().into_owned();
            ffi!(LLVMDisposeErrorMessage(message));
            return Err(text);
        }
        check(false)
    }

    pub fn strip_debug_info(&self) {
        ffi!(llvm_sys::debuginfo::LLVMStripModuleDebugInfo(self.0));
    }

    pub fn layout(&self) -> Layout {
        Layout(ffi!(llvm_sys::target::LLVMGetModuleDataLayout(self.0)))
    }

    /// The one just yielded may be erased.
    pub fn functions(&self) -> impl Iterator<Item = Value> + use<> {
        chain(ffi!(LLVMGetFirstFunction(self.0)), LLVMGetNextFunction).map(Value)
    }

    /// The one just yielded may be erased.
    pub fn globals(&self) -> impl Iterator<Item = Value> + use<> {
        chain(ffi!(LLVMGetFirstGlobal(self.0)), LLVMGetNextGlobal).map(Value)
    }

    pub fn function(&self, name: &str) -> Option<Value> {
        Value::maybe(ffi!(LLVMGetNamedFunctionWithLength(self.0, name.as_ptr().cast(), name.len())))
    }

    pub fn global(&self, name: &str) -> Option<Value> {
        Value::maybe(ffi!(LLVMGetNamedGlobalWithLength(self.0, name.as_ptr().cast(), name.len())))
    }

    /// A new internal variable with no initial value.
    pub fn add_variable(&self, name: &str, ty: Type, space: u32) -> Value {
        let variable = Value(ffi!(LLVMAddGlobalInAddressSpace(self.0, ty.0, c_string(name).as_ptr(), space)));
        ffi!(LLVMSetInitializer(variable.0, LLVMGetUndef(ty.0)));
        variable.make_internal();
        variable
    }

    /// The function of that name, declared first if there is none.
    pub fn declare(&self, name: &str, ty: Type) -> Value {
        self.function(name).unwrap_or_else(|| Value(ffi!(LLVMAddFunction(self.0, c_string(name).as_ptr(), ty.0))))
    }
}
