//! The memory behind device-side enqueue, called the *nursery*. Kernels write the launches that they enqueue and their
//! events into it, and the host reads them and starts those launches.
//!
//! It is a [`Nursery`], then a [`Block`] for each of the program's kernels, then the [`Record`]s of one round of
//! launches. The host touches it only between rounds. `library/enqueue/nursery.h` mirrors these types.

/// A launch gets the nursery's address plus its own ticket, a number below this, which marks its children.
pub const ALIGNMENT: usize = 4096;

pub const MAX_QUEUES: usize = 256;
pub const MAX_EVENTS: usize = 1 << 16;

/// In place of a block's number.
pub const MARKER: u32 = u32::MAX;

#[repr(C)]
pub struct Nursery {
    pub header: Header,
    /// For each queue, the bytes of its records that have not started yet.
    pub queued: [u64; MAX_QUEUES],
    /// A stack of the indices of released events.
    pub free_events: [u32; MAX_EVENTS],
    /// A `clk_event_t` is an index here, plus one.
    pub events: [Event; MAX_EVENTS],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    /// A [`Queue`], or 0.
    pub default_queue: u64,
    /// The device's local memory.
    pub local_bytes: u64,
    /// Whether a group's size has to divide the global size.
    pub uniform_groups: u64,
    /// The bytes behind the [`Nursery`].
    pub capacity: u64,
    /// How many of those are spoken for. It may pass the capacity, and then a record of 0 bytes is the last.
    pub used: u64,
    /// The events asked for in this round. They come off the stack first, and then from `fresh_events` on.
    pub taken_events: u64,
    pub free_count: u32,
    pub fresh_events: u32,
    /// The first of a list of the events that the host has to look at, or 0.
    pub changed: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Event {
    pub references: u32,
    /// Positive until a kernel sets a user event, or the host finishes a command.
    pub status: i32,
    pub is_listed: u32,
    pub next_changed: u32,
    /// Where `times` is to be copied once it is known, or 0.
    pub capture: u64,
    /// Nanoseconds from the command's start to its end, and to the end of its children.
    pub times: [u64; 2],
}

/// What a kernel has to know of a block to check a launch of it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    pub max_group_size: u32,
    pub width: u32,
    pub sub_group_size: u32,
    /// The size of what the block captured, which is its kernel's first argument. The others are `local`.
    pub literal_bytes: u32,
    pub local_bytes: u64,
}

/// A command. Behind it come a 64-bit word for each event that it waits for, one for the size of each `local`
/// argument, and the block's literal.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// Of all that, padded to whole words.
    pub bytes: u32,
    /// The ticket of the launch that enqueued it.
    pub parent: u32,
    /// A [`Queue`].
    pub queue: u64,
    /// The block's place among the program's kernels, or [`MARKER`].
    pub block: u32,
    /// The command's event, or 0 if it has none.
    pub event: u32,
    pub wait_count: u32,
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub size: [u64; 3],
    pub group_size: [u64; 3],
}

/// The value of a `queue_t`, which tells a kernel all that it needs. It is never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue(pub u64);

impl Queue {
    pub fn new(number: u8, is_profiled: bool, bytes: u32) -> Queue {
        Queue(u64::from(bytes) << 32 | 1 << 9 | u64::from(is_profiled) << 8 | u64::from(number))
    }

    pub fn number(self) -> usize {
        self.0 as usize % MAX_QUEUES
    }

    pub fn is_profiled(self) -> bool {
        self.0 & 1 << 8 != 0
    }

    pub fn bytes(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

const _: () = assert!(size_of::<Nursery>() == 2_885_696 && size_of::<Block>() == 24 && size_of::<Record>() == 104);
