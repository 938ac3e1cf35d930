//! The ways in which a wave stops early, and where.

use std::fmt;

/// A place in a dispatch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site {
    /// The instruction's address.
    pub pc: u64,
    pub group: [u32; 3],
    /// The work-item's place in the grid, which knows nothing of OpenCL's global offset.
    pub item: [u32; 3],
}

/// What an access meant to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Fetch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The machine refused an access. On a card this is a page fault.
    Page { address: u64, access: Access },
    /// A misaligned atomic, or an access outside the wave's LDS or scratch.
    Violation(String),
    /// Bytes that are no instruction, or an instruction that this wave may not run.
    Illegal(String),
    /// `s_trap`, with its number.
    Trap(u8),
    /// The wave stopped itself with `s_sethalt`.
    Halt,
    /// The simulator's own limit: an instruction that it does not know, or LLVM is missing.
    Unsupported(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub site: Site,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([x, y, z], [gx, gy, gz]) = (self.item, self.group);
        write!(f, "work-item ({x}, {y}, {z}) in group ({gx}, {gy}, {gz}), at pc {:#x}", self.pc)
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Page { address, access: Access::Read } => write!(f, "bad read of {address:#x}"),
            Self::Page { address, access: Access::Write } => write!(f, "bad write to {address:#x}"),
            Self::Page { address, access: Access::Fetch } => write!(f, "bad instruction fetch from {address:#x}"),
            Self::Violation(what) => write!(f, "memory violation ({what})"),
            Self::Illegal(what) => write!(f, "illegal instruction ({what})"),
            Self::Trap(id) => write!(f, "trap {id}"),
            Self::Halt => write!(f, "wave halted"),
            Self::Unsupported(what) => write!(f, "the simulator cannot go on ({what})"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.site)
    }
}

impl std::error::Error for Fault {}
