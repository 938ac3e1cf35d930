//! What `amdocl-topology` tells the driver: one [`Topology`], sent on standard input, which is a socket.

use serde::{Deserialize, Serialize};

/// The machine's CPUs, in an order that puts those which share a cache or a node next to each other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topology(pub Vec<Cpu>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cpu {
    /// The kernel's number for it.
    pub id: u32,
    /// The kernel's number for its NUMA node, unless all memory is as near to one CPU as to another.
    pub node: Option<u32>,
    /// Its data caches, from level 1. CPUs with the same number at a level share that cache.
    pub caches: [Option<u32>; 4],
}
