//! Commands, as plain data that can be inspected, patched and replayed.

use std::ffi::c_void;
use std::sync::Arc;

use amdocl_abi::variant::Buffers;

use super::{Executable, Replay};

/// A stream copies what it needs of the borrowed parts before `submit` returns.
#[derive(Clone, Copy)]
pub enum Command<'a> {
    Launch(Launch<'a>),
    /// Copies `extent[0]` bytes from each of `extent[1]` rows in `extent[2]` slices. The two sides do not overlap.
    Copy {
        from: Place,
        to: Place,
        extent: [usize; 3],
    },
    /// The pattern's length is a power of two up to 128, and divides `bytes`.
    Fill {
        address: u64,
        bytes: usize,
        pattern: &'a [u8],
    },
    /// Runs prepared commands in order.
    Replay(&'a Arc<Replay>),
    /// Starts the pattern anew on each row of a box in this device's memory.
    FillRect {
        to: Place,
        extent: [usize; 3],
        pattern: [u8; 16],
    },
    /// A native kernel. Only the CPU is given these.
    Call {
        function: unsafe extern "C" fn(*mut c_void),
        argument: *mut c_void,
    },
}

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub kernel: &'a Arc<dyn Executable>,
    /// The block that the kernel's signature lays out.
    pub arguments: &'a [u8],
    pub grid: Grid,
    pub buffers: Buffers,
    /// The kernel's own local variables and all its `local` arguments.
    pub local_bytes: usize,
    /// The address of the program's variables, or 0.
    pub variables: u64,
    /// Whether the kernel may call `printf`. See [`super::Stream::flush_output`].
    pub prints: bool,
    /// Where the kernel leaves what it enqueues, or 0.
    pub nursery: u64,
}

/// Unused dimensions have size 1 and offset 0. No size is 0, and the number of work-items fits in a `usize`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub size: [usize; 3],
    pub group_size: [usize; 3],
}

/// One side of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub address: u64,
    pub row_pitch: usize,
    pub slice_pitch: usize,
    /// Ordinary host memory rather than one of this device's allocations: a GPU has to stage or pin it.
    pub on_host: bool,
}
