//! Shared virtual memory, and Intel's unified shared memory on the same base.
//!
//! An allocation is a buffer that the application never sees, whose replicas all have one address. Commands use it as
//! they use any other, so coherence and lifetime need nothing of their own.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;

use super::buffer::check_size;
use super::storage::Storage;
use super::{Buffer, Flags, Role};
use crate::device::Mirror;
use crate::device::cpu::checked;
use crate::platform::domain::{DomainId, HOST};
use crate::platform::{Context, Device, Object, Result};

pub struct Shared {
    pub address: u64,
    pub sharing: Sharing,
    /// The one domain that has the memory, if that is a GPU's.
    pub(in crate::platform) confined_to: Option<DomainId>,
    pub(in crate::platform) buffer: Arc<Buffer>,
}

pub enum Sharing {
    /// Each GPU works on a copy in its own memory.
    Coarse,
    /// Every device works on the host's pages.
    Fine,
    /// As `Fine`, apart from the device's kind, which is in that device's memory alone.
    Unified { kind: cl_unified_shared_memory_type_intel, device: Option<Arc<Device>>, flags: cl_mem_alloc_flags_intel },
}

impl Device {
    pub fn svm_capabilities(&self) -> cl_device_svm_capabilities {
        // Without them even a kernel's own atomics would be lost in fine-grained memory.
        let fine =
            if self.info().has_host_atomics { CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS } else { 0 };
        CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | fine | if self.is_cpu() { CL_DEVICE_SVM_FINE_GRAIN_SYSTEM } else { 0 }
    }
}

impl Shared {
    /// Returns the address. `alignment` is 0 or a power of two.
    pub fn allocate(
        context: &Arc<Context>,
        sharing: Sharing,
        flags: Flags,
        size: usize,
        alignment: usize,
    ) -> Result<u64> {
        let users = match &sharing {
            Sharing::Unified { device: Some(device), .. } => std::slice::from_ref(device),
            _ => &context.devices,
        };
        check_size(size, users.iter().map(|device| device.info().max_allocation_bytes).min().unwrap_or(0))?;
        let (storage, home) = sharing.obtain(context, size, alignment.max(Buffer::ALIGNMENT))?;
        let address = storage.address(home)?;
        // The host may write the other kinds at any time.
        if matches!(sharing, Sharing::Coarse | Sharing::Unified { kind: CL_MEM_TYPE_DEVICE_INTEL, .. }) {
            storage.watch();
        }
        let buffer = Buffer::view(context, Role::Plain, flags, Arc::new(storage), 0..size, None, Vec::new());
        let shared = Shared { address, sharing, confined_to: (home != HOST).then_some(home), buffer };
        context.pointers.shared.lock().insert(address, Arc::new(shared));
        Ok(address)
    }

    /// The allocation that a call to free `address` means. Each family of calls frees only its own.
    pub fn starting_at(
        context: &Context,
        argument: impl Display,
        address: u64,
        is_unified: bool,
    ) -> Result<Arc<Shared>> {
        let found = context.pointers.find(address);
        found.filter(|shared| shared.address == address && shared.is_unified() == is_unified).ok_or_else(|| {
            let family = if is_unified { "unified shared memory" } else { "clSVMAlloc" };
            error!(
                CL_INVALID_VALUE,
                "`{argument}` {address:#x} is not the start of an allocation of {family} in the context"
            )
        })
    }

    /// The memory lasts until the commands that name it are finished.
    pub fn free(self: Arc<Self>) {
        // While `self` has the memory, no other allocation can have its address.
        self.buffer.context.pointers.shared.lock().remove(&self.address);
        checked::note_freed(self.address);
        self.buffer.abandoned();
    }

    /// Waits for the commands that may use it. Their failures are left for their own queues to report.
    pub fn wait_for_users(&self) {
        self.buffer.context.retire_unprompted();
        self.buffer.context.busy_queues().iter().for_each(|queue| queue.wait_for_users_of(&self.buffer));
    }

    pub fn is_unified(&self) -> bool {
        matches!(self.sharing, Sharing::Unified { .. })
    }

    pub fn size(&self) -> usize {
        self.buffer.size()
    }

    pub(super) fn end(&self) -> u64 {
        self.address + self.size() as u64
    }

    pub(in crate::platform) fn is_visible_in(&self, domain: DomainId) -> bool {
        self.confined_to.is_none_or(|home| home == domain)
    }

    /// The place of `size` bytes at an address in the allocation.
    pub(in crate::platform) fn range(&self, argument: impl Display, address: u64, size: usize) -> Result<Range<usize>> {
        let start = (address - self.address) as usize;
        let left = self.size() - start;
        ensure!(
            size <= left,
            CL_INVALID_VALUE,
            "{size} bytes at `{argument}` run past its allocation, which has {left} left"
        );
        Ok(start..start + size)
    }
}

impl Sharing {
    /// The memory, and the domain that gives it its address.
    fn obtain(&self, context: &Context, size: usize, alignment: usize) -> Result<(Storage, DomainId)> {
        let domains = context.domains.clone();
        let (mirror, needed_in) = match self {
            Sharing::Unified { kind: CL_MEM_TYPE_DEVICE_INTEL, device: Some(gpu), .. } if !gpu.is_cpu() => {
                let home = domains.of_device(gpu);
                let allocation = domains[home].allocate(size, alignment)?;
                return Ok((Storage::confined(domains, size, home, allocation), home));
            }
            Sharing::Unified { kind: CL_MEM_TYPE_DEVICE_INTEL, .. } => (Mirror::InPlace, Vec::new()),
            // Kernels may reach these unannounced, so every GPU gets them now.
            Sharing::Unified { .. } | Sharing::Fine => (Mirror::InPlace, domains.ids().collect()),
            Sharing::Coarse => (Mirror::Twin, Vec::from_iter(context.only_domain())),
        };
        let storage = Storage::mirrored(domains, size, alignment, mirror)?;
        for domain in needed_in {
            // A GPU that cannot be used must not take the memory from the other devices.
            if context.only_domain().is_some() || context.domains[domain].device.backend.is_available() {
                storage.address(domain)?;
            }
        }
        Ok((storage, HOST))
    }
}
