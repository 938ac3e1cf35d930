//! Memory that a kernel is given by its address and not as a `cl_mem`: SVM, USM and buffer device addresses.

use amdocl_abi::kernel::{Argument, ArgumentKind, ImageAccess};

use super::{Binding, Kernel};
use crate::platform::memory::Access;
use crate::platform::queue::Use;
use crate::platform::{Buffer, Queue, Result};

/// The lists of `clSetKernelExecInfo`. Each replaces only an earlier one of its kind.
#[derive(Clone, Copy)]
pub enum Indirect {
    Svm,
    Usm,
    DeviceAddresses,
}

impl Kernel {
    /// The argument points to global or constant memory. With `is_checked`, only a device that can use the address may
    /// run the kernel.
    pub fn set_pointer(&self, index: usize, address: u64, is_checked: bool) {
        self.arguments.lock().bindings[index] =
            if address == 0 { Binding::Null } else { Binding::Pointer { address, is_checked } };
    }

    pub fn set_indirect(&self, kind: Indirect, addresses: Vec<u64>) {
        self.arguments.lock().indirect[kind as usize] = addresses;
    }
}

/// A kernel may go anywhere from a pointer, so it uses the whole allocation. `None` if the driver made none there.
pub(super) fn use_through(queue: &Queue, address: u64, argument: Option<&Argument>) -> Result<Option<Use>> {
    let Some(buffer) = queue.context.pointers.reach(queue.domain, address) else { return Ok(None) };
    buffer.address(queue.domain)?;
    let indirect = || buffer.flags.kernel_access(buffer.flags.kernel_writes());
    let access = argument.map_or_else(indirect, |argument| access_through(argument, &buffer));
    Ok(Some(Use::whole(buffer, queue.domain, access)))
}

/// What a kernel does to the memory object behind one of its arguments.
pub(super) fn access_through(argument: &Argument, buffer: &Buffer) -> Access {
    match argument.kind {
        ArgumentKind::Constant | ArgumentKind::Image(ImageAccess::ReadOnly) => Access::Read,
        ArgumentKind::Global => buffer.flags.kernel_access(argument.is_written),
        _ => Access::Update,
    }
}
