//! The thread's LLVM context.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;

use llvm_sys::LLVMDiagnosticSeverity::{LLVMDSError, LLVMDSWarning};
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{ffi, owned_text};

thread_local! {
    static CURRENT: Cell<LLVMContextRef> = const { Cell::new(std::ptr::null_mut()) };
    static WARNINGS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    static ERRORS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Runs `job` in a fresh context, and frees all that it made. The `Send` bounds keep handles from getting in or out.
pub fn scope<T: Send>(job: impl FnOnce() -> T + Send) -> T {
    struct Leave(LLVMContextRef);
    impl Drop for Leave {
        fn drop(&mut self) {
            ffi!(LLVMContextDispose(CURRENT.replace(self.0)));
            ERRORS.take();
            WARNINGS.take();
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

/// The warnings that LLVM has reported since the last call.
pub fn take_warnings() -> Vec<String> {
    WARNINGS.take()
}

extern "C" fn collect(diagnostic: LLVMDiagnosticInfoRef, _: *mut c_void) {
    let list = match ffi!(LLVMGetDiagInfoSeverity(diagnostic)) {
        LLVMDSError => &ERRORS,
        LLVMDSWarning => &WARNINGS,
        _ => return,
    };
    list.with_borrow_mut(|list| list.push(owned_text(ffi!(LLVMGetDiagInfoDescription(diagnostic)))));
}
