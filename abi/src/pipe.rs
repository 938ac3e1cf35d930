//! A pipe in memory: a [`Header`], and then a ring of packets. Only kernels change it, in `library/pipe/pipe.cl`.

/// The counts of one end, in packets. All but the first only grow.
#[repr(C, align(64))]
#[derive(Clone, Copy, Default)]
struct End {
    /// What this end may still reserve: free places for the writers, packets for the readers.
    available: u64,
    reserved: u64,
    committed: u64,
    /// How much of `committed` has been made available to the other end.
    published: u64,
}

#[repr(C)]
struct Header {
    writers: End,
    readers: End,
    max_packets: u32,
    packet_bytes: u32,
}

/// Keeps packets aligned for every type.
pub const HEADER_BYTES: usize = size_of::<Header>().next_multiple_of(128);

/// The header of an empty pipe.
pub fn empty(packet_bytes: u32, max_packets: u32) -> [u8; HEADER_BYTES] {
    use std::mem::offset_of;
    let mut header = [0; HEADER_BYTES];
    let fields = [
        (offset_of!(Header, writers.available), max_packets),
        (offset_of!(Header, max_packets), max_packets),
        (offset_of!(Header, packet_bytes), packet_bytes),
    ];
    for (offset, value) in fields {
        header[offset..][..4].copy_from_slice(&value.to_le_bytes());
    }
    header
}
