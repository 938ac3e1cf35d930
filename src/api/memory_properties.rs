//! The list of properties that a memory object is created with.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};

use super::external::HANDLE_TYPES;
use super::prelude::*;
use crate::platform::{External, Flags, Role};

#[derive(Default)]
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
        if list.is_null() {
            return Ok(MemoryProperties::default());
        }
        let (mut words, mut names, mut descriptor, mut devices) = (Vec::new(), Vec::new(), None, None);
        let mut next = || {
            words.push(list.add(words.len()).read());
            words[words.len() - 1]
        };
        while let name @ 1.. = next() {
            ensure!(!names.contains(&name), CL_INVALID_PROPERTY, "`properties` has the name {name:#x} twice");
            names.push(name);
            match name {
                CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT if is_buffer => {
                    ensure!(next() <= 1, CL_INVALID_PROPERTY, "CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT is not a `cl_bool`")
                }
                CL_MEM_DEVICE_HANDLE_LIST_KHR => {
                    let handles = std::iter::repeat_with(&mut next).take_while(|&handle| handle != 0);
                    devices = Some(objects::<Device>(&Vec::from_iter(handles.map(|handle| handle as cl_device_id)))?);
                }
                _ if HANDLE_TYPES.iter().any(|&kind| name == kind.into()) => {
                    ensure!(descriptor.is_none(), CL_INVALID_PROPERTY, "`properties` has two external handles");
                    let value = next();
                    descriptor = RawFd::try_from(value).ok().filter(|&number| libc::fcntl(number, libc::F_GETFD) >= 0);
                    ensure!(descriptor.is_some(), CL_INVALID_PROPERTY, "{} is not an open descriptor", value as i64);
                }
                _ => return Err(error!(CL_INVALID_PROPERTY, "`properties` has the unsupported name {name:#x}")),
            }
        }
        ensure!(
            devices.as_ref().is_none_or(|devices| descriptor.is_some() && !devices.is_empty()),
            CL_INVALID_PROPERTY,
            "CL_MEM_DEVICE_HANDLE_LIST_KHR needs a device and an external handle"
        );
        let devices = devices.unwrap_or_else(|| context.devices.clone());
        devices.iter().try_for_each(|device| context.check_has(device))?;
        Ok(MemoryProperties { words, descriptor, devices })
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
