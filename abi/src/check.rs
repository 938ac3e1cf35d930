//! The checking mode of the CPU device: what a checked kernel is given, and what it calls.

use std::ffi::c_char;

use crate::kernel::Signature;

/// The variable of a checked kernel's object to which the driver writes its [`Runtime`].
pub const RUNTIME_SYMBOL: &str = "amdocl.check";

/// The object that a pointer argument points into. One for each argument follows the argument block.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Reach {
    /// The bytes of the object that lie before the pointer.
    pub before: u64,
    pub bytes: u64,
}

impl Reach {
    /// Where an argument's lies, from the start of the block.
    pub fn offset(signature: &Signature, argument: usize) -> usize {
        signature.block_bytes as usize + argument * size_of::<Reach>()
    }
}

/// The addresses that a pointer may be used on.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub start: u64,
    pub bytes: u64,
}

impl Extent {
    pub const UNKNOWN: Extent = Extent { start: 0, bytes: u64::MAX };
}

/// Each function works on the launch that the calling thread is running.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Runtime {
    /// Gives the global id of the work-item that is about to call `refuse` or a subroutine.
    pub enter: extern "C" fn(x: u64, y: u64, z: u64),
    /// The work-item stops instead of making an access. The texts describe the access and the object.
    pub refuse: unsafe extern "C" fn(access: *const c_char, bytes: u64, offset: i64, object: *const c_char, size: u64),
    /// Whether a subroutine has returned because the work-item was stopped.
    pub is_stopped: extern "C" fn() -> u64,
    /// Whether a work-item at an atomic should stop too, since it may be waiting for one that did.
    pub should_give_up: extern "C" fn() -> u64,
    /// A pointer is about to go where the code cannot follow it: to memory, an integer or a subroutine.
    pub escape: extern "C" fn(pointer: u64, start: u64, bytes: u64),
    /// The extent of a pointer that comes back from there.
    pub recover: extern "C" fn(pointer: u64) -> Extent,
}
