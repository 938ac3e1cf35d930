//! The list of properties that a memory object is created with.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};

use super::external::HANDLE_TYPES;
use super::prelude::*;
use crate::platform::{External, Flags, Role};

pub struct MemoryProperties {
    /// As the application gave them, with the final 0.
    pub words: Vec<cl_mem_properties>,
    /// The application's, until a memory object has been made from it.
    pub descriptor: Option<RawFd>,
    devices: Vec<Arc<Device>>,
}

impl MemoryProperties {
    /// Only a buffer can ask for a fixed address.
    pub unsafe fn read(context: &Context, list: *const cl_mem_properties, is_buffer: bool) -> Result<MemoryProperties> {
        let [opaque, dma_buf] = HANDLE_TYPES.map(cl_properties::from);
        let known = [CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, CL_MEM_DEVICE_HANDLE_LIST_KHR, opaque, dma_buf];
        let list = Properties::read("properties", list, &known[usize::from(!is_buffer)..], CL_INVALID_PROPERTY)?;
        ensure!(
            list.get(CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT).unwrap_or(0) <= CL_TRUE.into(),
            CL_INVALID_PROPERTY,
            "CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT in `properties` is neither CL_TRUE nor CL_FALSE"
        );
        let descriptor = match (list.get(opaque), list.get(dma_buf)) {
            (Some(_), Some(_)) => return Err(error!(CL_INVALID_PROPERTY, "`properties` has two external handles")),
            (one, other) => one.or(other).map(open_descriptor).transpose()?,
        };
        let devices = list.devices(CL_MEM_DEVICE_HANDLE_LIST_KHR, "CL_MEM_DEVICE_HANDLE_LIST_KHR", context)?;
        ensure!(
            devices.as_ref().is_none_or(|devices| descriptor.is_some() && !devices.is_empty()),
            CL_INVALID_PROPERTY,
            "CL_MEM_DEVICE_HANDLE_LIST_KHR in `properties` needs a device and an external handle"
        );
        let devices = devices.unwrap_or_else(|| context.devices.clone());
        Ok(MemoryProperties { words: list.words, descriptor, devices })
    }

    /// As [`Buffer::new`], or else over the external memory. Only success takes the descriptor from the application.
    pub unsafe fn create(
        self,
        context: &Arc<Context>,
        role: Role,
        flags: Flags,
        size: usize,
        host: *mut c_void,
    ) -> Result<Arc<Buffer>> {
        let file = self.descriptor.map(|descriptor| ManuallyDrop::new(File::from_raw_fd(descriptor)));
        let buffer = if let Some(file) = &file {
            flags.check_has_no_backing()?;
            ensure!(host.is_null(), CL_INVALID_HOST_PTR, "`host_ptr` must be NULL for external memory");
            let external = External::import(context, file, self.devices, flags, size)?;
            Buffer::over_external(context, role, flags, size, external, self.words)
        } else {
            Buffer::new(context, role, flags, size, host, self.words)?
        };
        buffer.fix_addresses()?;
        drop(file.map(ManuallyDrop::into_inner));
        Ok(buffer)
    }
}

fn open_descriptor(value: cl_properties) -> Result<RawFd> {
    // SAFETY: the call only asks about the number.
    let open = RawFd::try_from(value).ok().filter(|&number| unsafe { libc::fcntl(number, libc::F_GETFD) } >= 0);
    open.ok_or_else(|| error!(CL_INVALID_PROPERTY, "{} in `properties` is not an open descriptor", value as i64))
}
