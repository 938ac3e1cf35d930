//! A memory object as the argument of a call, whose name every refusal gives.

use std::ops::Deref;
use std::sync::Arc;

use opencl_sys::*;

use super::{Buffer, Pipe, Rect, Role};
use crate::platform::image::Image;
use crate::platform::object::Borrowed;
use crate::platform::{Context, Object, Result};

pub struct Operand {
    pub name: &'static str,
    memory: Borrowed<Buffer>,
}

impl Deref for Operand {
    type Target = Arc<Buffer>;

    fn deref(&self) -> &Arc<Buffer> {
        &self.memory
    }
}

impl Operand {
    /// With any role.
    ///
    /// # Safety
    /// As for [`Object::from_argument`].
    pub unsafe fn new(name: &'static str, handle: cl_mem) -> Result<Operand> {
        // SAFETY: passed on to the caller.
        Ok(Operand { name, memory: unsafe { Buffer::from_argument(name, handle) }? })
    }

    /// # Safety
    /// As for [`Object::from_argument`].
    pub unsafe fn buffer(name: &'static str, handle: cl_mem) -> Result<Operand> {
        // SAFETY: passed on to the caller.
        let operand = unsafe { Operand::new(name, handle) }?;
        operand.check_is_buffer(name).map(|()| operand)
    }

    pub fn image(&self) -> Result<&Image> {
        match &self.role {
            Role::Image(image) => Ok(image),
            _ => Err(error!(CL_INVALID_MEM_OBJECT, "`{}` is not an image", self.name)),
        }
    }

    pub fn pipe(&self) -> Result<Pipe> {
        match self.role {
            Role::Pipe(pipe) => Ok(pipe),
            _ => Err(error!(CL_INVALID_MEM_OBJECT, "`{}` is not a pipe", self.name)),
        }
    }

    pub fn check_is_in(&self, context: &Context) -> Result<()> {
        context.check_owns(self.name, &**self.memory)
    }

    pub(in crate::platform) fn check_holds(&self, Rect { argument, span, .. }: &Rect) -> Result<()> {
        let (name, size) = (self.name, self.size());
        ensure!(
            span.end <= size,
            CL_INVALID_VALUE,
            "the region at `{argument}` is bytes {span:?}, but `{name}` has {size}"
        );
        Ok(())
    }

    pub(in crate::platform) fn check_host_access(&self, reads: bool, writes: bool) -> Result<()> {
        let (name, flags) = (self.name, self.flags);
        ensure!(!reads || flags.host_reads(), CL_INVALID_OPERATION, "`{name}` is {flags}, so the host cannot read it");
        ensure!(
            !writes || flags.host_writes(),
            CL_INVALID_OPERATION,
            "`{name}` is {flags}, so the host cannot write it"
        );
        Ok(())
    }
}
