//! Native kernels: functions of the application that run as commands.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys::*;

use crate::platform::memory::Access;
use crate::platform::queue::{Action, Use};
use crate::platform::{Buffer, Event, Queue, Request, Result, Work};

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
    /// Each of `buffers` comes with the offset in `arguments` that gets its address.
    ///
    /// # Safety
    /// `function` may be called with these arguments on any thread.
    pub unsafe fn call(
        self: &Arc<Self>,
        function: unsafe extern "C" fn(*mut c_void),
        mut arguments: Vec<u8>,
        buffers: Vec<(usize, Arc<Buffer>)>,
        request: &Request<'_>,
    ) -> Result<Option<Arc<Event>>> {
        ensure!(self.device.is_cpu(), CL_INVALID_OPERATION, "the queue's device cannot run native kernels");
        let mut uses = Vec::new();
        for (offset, buffer) in buffers {
            self.context.check_owns(&*buffer, "an entry of `mem_list`")?;
            let slot = arguments.get_mut(offset..).and_then(<[u8]>::first_chunk_mut);
            let slot =
                slot.ok_or_else(|| error!(CL_INVALID_VALUE, "an entry of `args_mem_loc` points outside `args`"))?;
            *slot = buffer.address(self.domain)?.to_ne_bytes();
            uses.push(Use::whole(buffer, self.domain, Access::Update));
        }
        let action = Action::Call { function, block: Arc::new(CallBlock::new(&arguments)) };
        self.enqueue(&Work::new(CL_COMMAND_NATIVE_KERNEL, action, &uses), request)
    }
}
