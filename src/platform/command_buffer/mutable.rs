//! Recorded launches that can be changed between enqueues.
//!
//! Each has a clone of its kernel, whose arguments are set like any kernel's. An update is drafted on further clones,
//! and takes effect only if all of it is valid. Only the launches that it names are prepared again.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use opencl_sys::*;

use super::{CommandBuffer, Recorded};
use crate::platform::object::Kind;
use crate::platform::{Buffer, Context, Header, Kernel, NdRange, Object, Queue, Result};
use crate::sync::Mutex;

/// Lives as long as its command buffer.
#[repr(C)]
pub struct MutableDispatch {
    header: Header,
    buffer: Weak<CommandBuffer>,
    /// Among the buffer's commands.
    position: usize,
    /// The application's, which is only for it to ask about.
    pub kernel: Arc<Kernel>,
    /// As the application gave them.
    pub properties: Vec<cl_command_properties_khr>,
    /// What may be updated.
    pub fields: cl_mutable_dispatch_fields_khr,
    /// Changed only under the buffer's lock.
    current: Mutex<Draft>,
}

pub struct Draft {
    pub kernel: Arc<Kernel>,
    pub range: NdRange,
    /// The kernel does not keep its arguments, and a launch that is incomplete or empty has no work that would.
    buffers: Vec<Arc<Buffer>>,
}

/// The launches that an update has touched so far, by position.
pub struct Drafts<'a> {
    buffer: &'a CommandBuffer,
    touched: BTreeMap<usize, (Arc<MutableDispatch>, Draft)>,
}

// SAFETY: `repr(C)` with the header first, and only `CommandBuffer::record_mutable` makes one.
unsafe impl Object for MutableDispatch {
    const KIND: Kind = Kind::MutableDispatch;

    fn context(&self) -> Option<&Context> {
        self.kernel.context()
    }
}

impl MutableDispatch {
    pub fn buffer(&self) -> Result<Arc<CommandBuffer>> {
        self.buffer
            .upgrade()
            .ok_or_else(|| error!(CL_INVALID_MUTABLE_COMMAND_KHR, "the command buffer of `command` is released"))
    }

    pub fn range(&self) -> NdRange {
        self.current.lock().range
    }
}

impl Draft {
    fn new(kernel: &Kernel, range: NdRange) -> Draft {
        Draft { kernel: kernel.duplicate(), range, buffers: Vec::new() }
    }

    /// Called once. `None` if some arguments are yet to be set, and `may_lack_arguments`.
    fn prepare(&mut self, queue: &Arc<Queue>, may_lack_arguments: bool) -> Result<Option<Arc<Recorded>>> {
        self.buffers = self.kernel.buffers();
        if may_lack_arguments && self.kernel.lacks_arguments() {
            return self.kernel.check_range(queue, self.range).map(|()| None);
        }
        self.kernel.with_work(CL_COMMAND_NDRANGE_KERNEL, queue, self.range, |work| Recorded::new(queue, work).map(Some))
    }
}

impl Drafts<'_> {
    pub fn of(&mut self, dispatch: &Arc<MutableDispatch>) -> Result<&mut Draft> {
        ensure!(
            std::ptr::eq(dispatch.buffer.as_ptr(), self.buffer),
            CL_INVALID_MUTABLE_COMMAND_KHR,
            "`command` belongs to another command buffer"
        );
        let (_, draft) = self.touched.entry(dispatch.position).or_insert_with(|| {
            let current = dispatch.current.lock();
            (dispatch.clone(), Draft::new(&current.kernel, current.range))
        });
        Ok(draft)
    }
}

impl CommandBuffer {
    pub fn record_mutable(
        self: &Arc<Self>,
        kernel: &Arc<Kernel>,
        range: NdRange,
        fields: cl_mutable_dispatch_fields_khr,
        properties: Vec<cl_command_properties_khr>,
    ) -> Result<(cl_sync_point_khr, Arc<MutableDispatch>)> {
        let mut draft = Draft::new(kernel, range);
        let recorded =
            draft.prepare(&self.queue, self.is_mutable && fields & CL_MUTABLE_DISPATCH_ARGUMENTS_KHR != 0)?;
        let mut state = self.state.lock();
        let position = state.commands.len();
        let point = state.push(recorded.clone())?;
        let dispatch = Arc::new(MutableDispatch {
            header: Header::new::<MutableDispatch>(),
            buffer: Arc::downgrade(self),
            position,
            kernel: kernel.clone(),
            properties,
            fields,
            current: Mutex::new(draft),
        });
        state.dispatches.push(dispatch.clone());
        Ok((point, dispatch))
    }

    pub fn update(&self, edit: impl FnOnce(&mut Drafts<'_>) -> Result<()>) -> Result<()> {
        // Declared before the guard and so dropped after it, since dropping a buffer may call the application.
        let (mut drafts, mut commands, _outdated_parts);
        let mut state = self.state.lock();
        state.check_is_finalized()?;
        ensure!(
            self.is_mutable,
            CL_INVALID_OPERATION,
            "`command_buffer` was made without CL_COMMAND_BUFFER_MUTABLE_KHR"
        );
        drafts = Drafts { buffer: self, touched: BTreeMap::new() };
        edit(&mut drafts)?;

        commands = Vec::new();
        for (dispatch, draft) in drafts.touched.values_mut() {
            commands.push(draft.prepare(&self.queue, true)?);
            ensure!(
                draft.range.is_uniform().zip(dispatch.range().is_uniform()).is_none_or(|(new, old)| new == old),
                CL_INVALID_OPERATION,
                "the new sizes change whether `local_work_size` divides `global_work_size`"
            );
        }
        for ((dispatch, draft), command) in drafts.touched.values_mut().zip(&mut commands) {
            std::mem::swap(&mut *dispatch.current.lock(), draft);
            std::mem::swap(&mut state.commands[dispatch.position], command);
        }
        _outdated_parts = state.parts.take();
        Ok(())
    }
}
