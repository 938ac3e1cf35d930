//! Memory that is shared with other processes through a descriptor.
//!
//! Such memory is one replica of its storage, in its *home* domain. Other domains get copies as usual: acquiring makes
//! those stale, and releasing brings what they wrote home.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use opencl_sys::*;

use super::buffer::check_size;
use super::storage::Storage;
use super::{Access, Buffer, Flags, Role, making_room};
use crate::device::{self, ExternalMemory};
use crate::platform::domain::{DomainId, HOST};
use crate::platform::{Context, Device, Enqueued, Entry, Error, Queue, Request, Result};

pub struct External {
    pub(super) memory: Box<dyn ExternalMemory>,
    pub(super) home: DomainId,
    /// Those whose queues may acquire and release it.
    devices: Vec<Arc<Device>>,
    is_imported: bool,
}

impl External {
    /// The first GPU that takes the file uses it in place. Otherwise the host maps it.
    pub fn import(
        context: &Context,
        file: &File,
        devices: Vec<Arc<Device>>,
        flags: Flags,
        size: usize,
    ) -> Result<External> {
        check_size(size, context.max_allocation_bytes())?;
        let held = file.metadata().map_or(0, |metadata| metadata.len());
        ensure!(held > 0, CL_INVALID_PROPERTY, "the descriptor in `properties` does not stand for memory");
        ensure!(
            size as u64 <= held,
            CL_INVALID_BUFFER_SIZE,
            "{size} bytes are needed, and the descriptor in `properties` has {held}"
        );
        let import = |home: DomainId| -> device::Result<_> {
            let backend = &context.domains[home].device.backend;
            Ok((home, backend.import(file.try_clone()?, size, flags.is_mutable())?))
        };
        let mut gpus = devices.iter().map(|device| context.domains.of_device(device)).filter(|&domain| domain != HOST);
        let in_place = gpus.find_map(|gpu| {
            import(gpu)
                .map_err(Error::from)
                .inspect_err(|why| crate::log!("a GPU gets a copy of imported memory: {why}"))
                .ok()
        });
        let (home, memory) = in_place.map_or_else(|| import(HOST), Ok).map_err(|error| match error {
            device::Error::OutOfResources(why) => {
                error!(CL_INVALID_PROPERTY, "the descriptor in `properties` is unusable: {why}")
            }
            other => other.into(),
        })?;
        Ok(External { memory, home, devices, is_imported: true })
    }

    /// Zeroed memory of `device`, or else of the host, that holds nothing but this.
    pub fn exportable(context: &Context, device: Option<&Device>, size: usize) -> Result<External> {
        device.map_or(Ok(()), |device| context.check_has("device", device))?;
        check_size(size, context.max_allocation_bytes())?;
        let home = device.map_or(HOST, |device| context.domains.of_device(device));
        let memory = making_room(|_| context.domains[home].device.backend.allocate_exportable(size))?;
        Ok(External { memory, home, devices: context.devices.clone(), is_imported: false })
    }
}

impl Buffer {
    /// `external` has `size` bytes.
    pub fn over_external(
        context: &Arc<Context>,
        role: Role,
        flags: Flags,
        size: usize,
        external: External,
        properties: Vec<cl_mem_properties>,
    ) -> Arc<Buffer> {
        let storage = Arc::new(Storage::external(context.domains.clone(), size, external));
        Buffer::view(context, role, flags, storage, 0..size, None, properties)
    }

    /// A new descriptor, which the application owns.
    pub fn export(&self, kind: cl_external_memory_handle_type_khr) -> Result<OwnedFd> {
        // A sub-buffer's descriptor would show the rest of its parent.
        let own = self.storage.external.as_ref().filter(|external| !external.is_imported && self.parent.is_none());
        let own =
            own.ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "`buffer` is not from clCreateExportableBufferAMDOCL"))?;
        match kind {
            CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR => {}
            CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR => {
                ensure!(
                    own.home != HOST,
                    CL_INVALID_OPERATION,
                    "`buffer` is host memory, and only a GPU's is a dma-buf"
                )
            }
            _ => {
                return Err(error!(
                    CL_INVALID_VALUE,
                    "`handle_type` {kind:#x} is neither an opaque descriptor nor a dma-buf"
                ));
            }
        }
        let copy = own.memory.file().get().and_then(File::try_clone);
        copy.map(OwnedFd::from).map_err(|why| error!(CL_OUT_OF_RESOURCES, "cannot make a descriptor: {why}"))
    }
}

impl Queue {
    /// `command` says whether this acquires the memory or releases it.
    pub fn hand_over(
        self: &Arc<Self>,
        command: cl_command_type,
        buffers: Vec<Arc<Buffer>>,
        request: &Request<'_>,
    ) -> Enqueued {
        for (index, buffer) in buffers.iter().enumerate() {
            let name = Entry("mem_objects", index);
            let Some(external) = &buffer.storage.external else {
                return Err(error!(CL_INVALID_MEM_OBJECT, "`{name}` is not external memory"));
            };
            ensure!(
                Arc::ptr_eq(&buffer.context, &self.context)
                    && self.device.position_in(external.devices.iter()).is_some(),
                CL_INVALID_COMMAND_QUEUE,
                "`{name}` was not made for the queue's context and device"
            );
        }
        request.check_none_failed()?;
        self.enqueue_on_host(command, request, move || {
            for buffer in buffers {
                let External { memory, home, .. } = buffer.storage.external.as_ref().expect("it was checked above");
                if command == CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR {
                    memory.acquire()?;
                    buffer.storage.use_now(*home, &buffer.range, Access::Overwrite)?;
                } else {
                    buffer.storage.use_now(*home, &buffer.range, Access::Read)?;
                    memory.release()?;
                }
            }
            Ok(())
        })
    }
}
