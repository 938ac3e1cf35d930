//! The checking modes of the CPU device: what a checked kernel is given, and what it calls.
//!
//! A kernel's calls name its [`Site`]s and [`Object`]s by their places in its [`Catalog`].

use serde::{Deserialize, Serialize};

/// The variable of a checked kernel's object to which the driver writes its [`Runtime`].
pub const RUNTIME_SYMBOL: &str = "amdocl.check";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Checks {
    None,
    /// A work-item stops instead of going out of bounds, and its launch fails.
    Bounds,
    /// Every kind of fault is reported, and the launch goes on.
    All,
}

/// The object that a pointer argument points into. One for each argument follows the argument block.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Reach {
    /// The bytes of the object that lie before the pointer.
    pub before: u64,
    pub bytes: u64,
    /// 1 if the object's flags forbid kernels to write it.
    pub is_read_only: u64,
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

/// What the driver needs to know of a checked kernel to judge its calls and to word a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    pub kernel: String,
    pub sub_group_size: u32,
    /// The first is never used, so that 0 can stand for no site.
    pub sites: Vec<Site>,
    pub objects: Vec<Object>,
}

/// Something that the kernel does at one place in its source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// `file:line:column`, or empty in a program without lines.
    pub place: String,
    pub deed: Deed,
    pub manner: Manner,
    /// The components of the vector that it moves, or 1. Each is set or unset as a whole.
    pub lanes: u32,
    /// One bit for each component that matters. The code for `v[i].x` loads all of `v[i]`, and uses one.
    pub used_lanes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Deed {
    Read,
    Write,
    /// An atomic read-modify-write, which calls both `read` and `write`.
    Update,
    /// The writing half of a copy of a block, such as a struct.
    Copy,
    Branch,
    /// Uses a value as an address.
    Address,
    /// Starts the life of a private variable.
    Declare,
    Barrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Manner {
    Plain,
    Volatile,
    Atomic,
    /// By a built-in that keeps its own order, such as `printf` or a pipe's. Only its bounds are checked, and what it
    /// writes is set.
    Trusted,
}

/// What a pointer may have come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Object {
    /// As a report says it.
    pub name: String,
    pub kind: ObjectKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ObjectKind {
    /// A global or constant argument, with the places of its address and its [`Reach`] in the argument block.
    Buffer {
        address_at: u32,
        reach_at: u32,
        is_written: bool,
    },
    /// A variable, or a `local` argument.
    Variable,
    Constant,
    /// Whatever a pointer that has been through memory points into.
    Recovered,
    /// Memory that is not the program's: the scratch of work-group functions, or the stand-in for a refused access.
    Trusted,
}

/// The first argument of most calls: a work-item's linear local id.
pub type Item = u32;

/// One bit for each component of a site's value that is unset.
pub type Lanes = u32;

/// Each function works on the group that the calling thread is running. Those from `entered` on serve [`Checks::All`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Runtime {
    /// Gives the global id of the work-item that is about to call `refuse` or a subroutine.
    pub enter: extern "C" fn(x: u64, y: u64, z: u64),
    /// An access would leave its object, and is not made. Returns whether the work-item has to stop.
    pub refuse: extern "C" fn(site: u32, address: u64, bytes: u64, object: u32, start: u64, size: u64) -> u64,
    /// Whether a subroutine has returned because the work-item was stopped.
    pub is_stopped: extern "C" fn() -> u64,
    /// Whether a work-item at an atomic should stop too, since it may be waiting for one that did.
    pub should_give_up: extern "C" fn() -> u64,
    /// A pointer is about to go where the code cannot follow it: to memory, an integer or a subroutine.
    pub escape: extern "C" fn(pointer: u64, start: u64, bytes: u64),
    /// The extent of a pointer that comes back from there.
    pub recover: extern "C" fn(pointer: u64) -> Extent,

    /// The work-item that `enter` last named, for a subroutine.
    pub entered: extern "C" fn() -> Item,
    /// Comes after a load, and before an update or a copy. `start` is the object's.
    pub read: extern "C" fn(Item, site: u32, address: u64, bytes: u64, object: u32, start: u64) -> Lanes,
    /// Comes before a write. `value` points to the new bytes, or is 0. `unset` has their [`Lanes`] in its low half,
    /// and in its high half the site from which an unset one came.
    pub write: unsafe extern "C" fn(
        Item,
        site: u32,
        address: u64,
        bytes: u64,
        object: u32,
        start: u64,
        value: u64,
        unset: u64,
    ),
    /// Comes after an atomic or volatile read.
    pub acquire: extern "C" fn(Item, address: u64),
    /// Makes private memory unset, or set if `is_unset` is 0.
    pub declare: extern "C" fn(address: u64, bytes: u64, is_unset: u32),
    /// A value that came unset from the site `source` decides a branch or an address.
    pub use_unset: extern "C" fn(Item, site: u32, source: u32),
    /// A fence with these `cl_mem_fence_flags` and this `memory_order`. An atomic's own order is one without flags.
    pub fence: extern "C" fn(Item, flags: u32, order: u32),
    /// These two come before and after a work-group's barrier.
    pub arrive: extern "C" fn(Item, site: u32, flags: u32),
    pub depart: extern "C" fn(Item),
    /// Comes before a function that the work-items of a sub-group call together.
    pub meet: extern "C" fn(Item),
}
