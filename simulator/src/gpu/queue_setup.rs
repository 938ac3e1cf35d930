//! What the kernel driver tells firmware about a queue.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueKind {
    Aql,
    Sdma,
}

#[derive(Clone, Copy, Debug)]
pub struct QueueSetup {
    pub id: u32,
    pub kind: QueueKind,
    /// The engine that an SDMA queue runs on.
    pub engine: u32,
    pub ring: u64,
    /// In bytes; a power of two.
    pub ring_size: u64,
    pub read_pointer: u64,
    pub write_pointer: u64,
    /// The index of its doorbell.
    pub doorbell: u32,
    pub save_area: u64,
    /// The size of each XCC's part.
    pub save_area_size: u64,
}
