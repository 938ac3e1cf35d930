//! Native kernels: functions of the application that run as commands.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys::*;

use crate::platform::memory::Access;
use crate::platform::queue::{Action, Use};
use crate::platform::{Buffer, Enqueued, Entry, Queue, Request, Work};

/// The function's own copy of its arguments, aligned as `malloc` would.
pub struct CallBlock(Box<[UnsafeCell<u128>]>);

// SAFETY: once the block is filled, only the function touches it, and that runs once.
unsafe impl Sync for CallBlock {}

impl CallBlock {
    fn new(bytes: &[u8]) -> CallBlock {
        let word =
            |chunk: &[u8]| u128::from_ne_bytes(std::array::from_fn(|index| chunk.get(index).copied().unwrap_or(0)));
        CallBlock(bytes.chunks(size_of::<u128>()).map(word).map(UnsafeCell::new).collect())
    }

    pub fn pointer(&self) -> *mut c_void {
        if self.0.is_empty() { std::ptr::null_mut() } else { UnsafeCell::raw_get(self.0.as_ptr()).cast() }
    }
}

impl Queue {
    /// Each of `buffers` comes with the offset in `arguments` that gets its address, or null.
    ///
    /// # Safety
    /// `function` may be called with these arguments on any thread.
    pub unsafe fn call(
        self: &Arc<Self>,
        function: unsafe extern "C" fn(*mut c_void),
        mut arguments: Vec<u8>,
        buffers: Vec<(usize, Option<Arc<Buffer>>)>,
        request: &Request<'_>,
    ) -> Enqueued {
        ensure!(self.device.is_cpu(), CL_INVALID_OPERATION, "the device of `command_queue` cannot run native kernels");
        let mut uses = Vec::new();
        for (index, (offset, buffer)) in buffers.into_iter().enumerate() {
            let (name, location) = (Entry("mem_list", index), Entry("args_mem_loc", index));
            let slot = arguments.get_mut(offset..).and_then(<[u8]>::first_chunk_mut);
            let slot = slot.ok_or_else(|| error!(CL_INVALID_VALUE, "`{location}` points outside `args`"))?;
            *slot = [0; size_of::<u64>()];
            let Some(buffer) = buffer else { continue };
            buffer.check_is_buffer(name)?;
            self.context.check_owns(name, &*buffer)?;
            *slot = buffer.address(self.domain)?.to_ne_bytes();
            buffer.stop_watching();
            let access = if buffer.flags.is_mutable() { Access::Update } else { Access::Read };
            uses.push(Use::whole(buffer, self.domain, access));
        }
        let action = Action::Call { function, block: Arc::new(CallBlock::new(&arguments)) };
        self.enqueue(&Work::new(CL_COMMAND_NATIVE_KERNEL, action, &uses), request)
    }
}
