//! Pipes. To the host one is memory that only kernels touch, laid out as [`amdocl_abi::pipe`] says.

use std::sync::Arc;

use amdocl_abi::pipe::{HEADER_BYTES, empty};
use opencl_sys::*;

use super::{Buffer, Flags, Role};
use crate::platform::{Context, Result};

#[derive(Clone, Copy)]
pub struct Pipe {
    pub packet_bytes: u32,
    pub max_packets: u32,
}

impl Pipe {
    pub const MAX_PACKET_BYTES: u32 = 1 << 16;

    pub fn create(self, context: &Arc<Context>, flags: cl_mem_flags) -> Result<Arc<Buffer>> {
        let (Pipe { packet_bytes, max_packets }, allowed) = (self, Flags::READ_WRITE | Flags::HOST_NO_ACCESS);
        ensure!(
            flags & !allowed.bits() == 0,
            CL_INVALID_VALUE,
            "`flags` {flags:#x} has more than CL_MEM_READ_WRITE and CL_MEM_HOST_NO_ACCESS"
        );
        ensure!(
            (1..=Pipe::MAX_PACKET_BYTES).contains(&packet_bytes),
            CL_INVALID_PIPE_SIZE,
            "`pipe_packet_size` is {packet_bytes}, and must be 1 to {}",
            Pipe::MAX_PACKET_BYTES
        );
        ensure!(max_packets > 0, CL_INVALID_PIPE_SIZE, "`pipe_max_packets` is 0");
        let size = HEADER_BYTES + packet_bytes as usize * max_packets as usize;
        ensure!(
            size as u64 <= context.max_allocation_bytes(),
            CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "`pipe_max_packets` of `pipe_packet_size` need {size} bytes, which is more than a device can allocate"
        );
        let flags = if flags == 0 { allowed } else { Flags::from_bits_retain(flags) };
        // SAFETY: no memory of the host's is given.
        let pipe = unsafe { Buffer::new(context, Role::Pipe(self), flags, size, std::ptr::null_mut(), Vec::new()) }?;
        let domain = context.domains.of_device(&context.devices[0]);
        // SAFETY: the pipe is new, and starts with room for its header.
        unsafe { context.domains[domain].initialize(pipe.address(domain)?, &empty(packet_bytes, max_packets), 0) }?;
        pipe.storage.note_write(domain, &(0..HEADER_BYTES));
        Ok(pipe)
    }
}
