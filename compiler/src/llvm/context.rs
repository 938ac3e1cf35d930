//! The thread's LLVM context.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;

use llvm_sys::LLVMDiagnosticSeverity::LLVMDSError;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{ffi, owned_text};

thread_local! {
    static CURRENT: Cell<LLVMContextRef> = const { Cell::new(std::ptr::null_mut()) };
    static FRAME_BYTES: Cell<u64> = const { Cell::new(0) };
    static ERRORS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Runs `job` in a fresh context, and frees all that it made. The `Send` bounds keep handles from getting in or out.
pub fn scope<T: Send>(job: impl FnOnce() -> T + Send) -> T {
    struct Leave(LLVMContextRef);
    impl Drop for Leave {
        fn drop(&mut self) {
            ffi!(LLVMContextDispose(CURRENT.replace(self.0)));
            ERRORS.take();
            FRAME_BYTES.take();
        }
    }
    let context = ffi!(LLVMContextCreate());
    // Without a handler LLVM prints an error and exits.
    ffi!(LLVMContextSetDiagnosticHandler(context, Some(collect), std::ptr::null_mut()));
    let _leave = Leave(CURRENT.replace(context));
    job()
}

pub(super) fn current() -> LLVMContextRef {
    let context = CURRENT.get();
    assert!(!context.is_null(), "LLVM is used outside llvm::scope");
    context
}

/// Fails with the errors that LLVM has reported since the last call.
pub(super) fn check(failed: bool) -> Result<(), String> {
    let errors = ERRORS.take();
    if failed || !errors.is_empty() { Err(errors.join("\n")) } else { Ok(()) }
}

/// Whether blocks and instructions keep the names that they are given. After clang has run in a context they do not.
pub fn keeps_names() -> bool {
    ffi!(LLVMContextShouldDiscardValueNames(current())) == 0
}

/// The sum of the stack frames that were generated since the last call, for functions with `warn-stack-size`.
pub fn take_frame_bytes() -> u64 {
    FRAME_BYTES.take()
}

extern "C" fn collect(diagnostic: LLVMDiagnosticInfoRef, _: *mut c_void) {
    if ffi!(LLVMGetDiagInfoSeverity(diagnostic)) == LLVMDSError {
        ERRORS.with_borrow_mut(|errors| errors.push(owned_text(ffi!(LLVMGetDiagInfoDescription(diagnostic)))));
    } else {
        FRAME_BYTES.set(FRAME_BYTES.get() + ffi!(amdocl_shim::frame_bytes(diagnostic)));
    }
}
