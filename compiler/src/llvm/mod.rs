//! A thin layer over LLVM's C API, and the only place that calls it.
//!
//! All IR lives in the calling thread's [`scope`]. [`Type`], [`Value`] and [`Block`] are copyable handles that cannot
//! leave it, because they are not `Send`. Accessors that LLVM defines for only one kind of value check the kind first.
//!
//! Two duties stay with the caller, as in LLVM's own passes: to build well-typed IR, which [`Module::verify`] checks,
//! and to forget a handle once its value is erased or its module is optimized. A slip there can end this process, which
//! is why the compiler is a process of its own.

mod annotations;
mod authoring;
mod builder;
mod clang;
mod context;
mod function;
mod instruction;
mod lines;
mod machine;
mod module;
mod scopes;
mod types;
mod value;

pub use annotations::Note;
pub use authoring::FloatPredicate;
pub use builder::Builder;
pub use clang::route_fatal_errors;
pub use context::{keeps_names, scope, take_frame_bytes};
pub use function::{Block, Place};
pub use instruction::{AtomicOp, IntPredicate, Opcode};
pub use machine::{Machine, Motion, Output};
pub use module::Module;
pub use scopes::{Scope, Scopes};
pub use types::{Layout, Type, TypeKind};
pub use value::Value;

/// The address space of local memory, on both targets.
pub const LOCAL_SPACE: u32 = 3;

/// Calls LLVM.
macro_rules! ffi {
    ($call:expr) => {
        // SAFETY: the handles are live and belong to this thread's context (see the module's header), and every pointer
        // and length comes from a slice or string that outlives the call.
        unsafe { $call }
    };
}
use ffi;

/// A name as LLVM takes it. Names never hold a NUL: they come from IR or from our own code.
fn c_string(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text).expect("a name without NUL")
}

/// Copies text that LLVM keeps.
fn borrowed_text(start: *const std::ffi::c_char, length: usize) -> String {
    if length == 0 {
        return String::new();
    }
    String::from_utf8_lossy(ffi!(std::slice::from_raw_parts(start.cast(), length))).into_owned()
}

/// Copies and frees a message that LLVM handed over.
fn owned_text(message: *mut std::ffi::c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    let text = ffi!(std::ffi::CStr::from_ptr(message)).to_string_lossy().into_owned();
    ffi!(llvm_sys::core::LLVMDisposeMessage(message));
    text
}

/// Copies and frees a buffer that LLVM handed over.
fn owned_bytes(buffer: llvm_sys::prelude::LLVMMemoryBufferRef) -> Vec<u8> {
    use llvm_sys::core::{LLVMDisposeMemoryBuffer, LLVMGetBufferSize, LLVMGetBufferStart};
    let bytes = ffi!(std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer))).to_vec();
    ffi!(LLVMDisposeMemoryBuffer(buffer));
    bytes
}

/// Follows one of LLVM's linked lists.
fn chain<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |pointer: *mut T| (!pointer.is_null()).then_some(pointer);
    // `successors` looks one step ahead, so the caller may erase the item that it was just given.
    std::iter::successors(present(first), move |&item| present(ffi!(next(item))))
}
