//! What a `cl_mem` is: a range of bytes with a role. Buffers and sub-buffers are the plain case.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::*;

use super::storage::Storage;
use super::{Access, Flags, Operand, Rect, in_place};
use crate::device::cpu::checked;
use crate::platform::domain::{DomainId, HOST};
use crate::platform::image::Image;
use crate::platform::object::Kind;
use crate::platform::worker::Destructors;
use crate::platform::{Context, Header, Object, Result};
use crate::sync::Mutex;

/// Fields are dropped in this order: the memory is free before the callbacks run, and the context outlives them.
#[repr(C)]
pub struct Buffer {
    header: Header,
    pub role: Role,
    pub flags: Flags,
    /// The place in the storage. Never empty.
    pub range: Range<usize>,
    /// As the application gave them.
    pub properties: Vec<cl_mem_properties>,
    pub(in crate::platform) storage: Arc<Storage>,
    /// Whether it has stopped counting as an owner of the storage.
    is_given_up: AtomicBool,
    mappings: Mutex<Mappings>,
    pub destructors: Destructors,
    pub parent: Option<Arc<Buffer>>,
    pub context: Arc<Context>,
}

/// What the bytes are to the application. Coherence, mappings, migration and lifetime are the same for all roles.
pub enum Role {
    Plain,
    Image(Box<Image>),
    Pipe(super::Pipe),
}

#[derive(Default)]
struct Mappings {
    /// By address, and then by age.
    open: BTreeMap<(u64, u64), Mapping>,
    ever_made: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub address: u64,
    /// Within the buffer.
    pub range: Range<usize>,
    /// What the host's replica has undergone once the mapping ends.
    pub access: Access,
}

impl Mapping {
    /// The checking mode cannot see which bytes the host writes. A command from before the mapping may yet unset them,
    /// so this is done again at its end.
    fn note_set(&self) {
        if self.access != Access::Read {
            checked::note_set(self.address, self.range.len());
        }
    }
}

// SAFETY: `repr(C)` with the header first, and only `Buffer::view` makes one.
unsafe impl Object for Buffer {
    const KIND: Kind = Kind::Memory;

    fn context(&self) -> Option<&Context> {
        Some(&self.context)
    }

    fn abandoned(self: &Arc<Self>) {
        let is_in_use = Arc::strong_count(self) > 1;
        self.give_up(is_in_use || Arc::strong_count(&self.storage) > 1);
        if is_in_use {
            self.context.retire_unprompted();
        }
    }
}

impl Buffer {
    /// Of every buffer that the driver allocates, and of a sub-buffer's origin.
    pub const ALIGNMENT: usize = Storage::ALIGNMENT;

    /// # Safety
    /// `host` is null or has `size` bytes. Under `CL_MEM_USE_HOST_PTR` they outlive the buffer.
    pub unsafe fn new(
        context: &Arc<Context>,
        role: Role,
        flags: Flags,
        size: usize,
        host: *mut c_void,
        properties: Vec<cl_mem_properties>,
    ) -> Result<Arc<Buffer>> {
        check_size(size, context.max_allocation_bytes())?;
        ensure!(
            host.is_null() != flags.takes_host_pointer(),
            CL_INVALID_HOST_PTR,
            "`host_ptr` must be given exactly when `flags` has CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR"
        );
        ensure!(
            flags.is_mutable() || !host.is_null(),
            CL_INVALID_VALUE,
            "CL_MEM_IMMUTABLE_EXT in `flags` needs content from CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR"
        );
        if let Some((storage, range)) = context.pointers.storage_for_buffer(host as u64, size)? {
            if flags.contains(Flags::USE_HOST_PTR) {
                return Ok(Buffer::view(context, role, flags, storage, range, None, properties));
            }
            storage.use_now(HOST, &range, Access::Read)?;
        }
        // Where all the devices share a domain, running out of memory shows here rather than at the first command.
        let only = context.only_domain();
        // SAFETY: passed on to the caller.
        let on_host =
            only.and_then(|only| unsafe { in_place::storage(&context.domains, only, flags, size, host as u64) });
        let home = if on_host.is_some() { Some(HOST) } else { only };
        let mut storage = on_host.unwrap_or_else(|| Storage::new(context.domains.clone(), size));
        if flags.contains(Flags::USE_HOST_PTR) {
            // SAFETY: passed on to the caller.
            unsafe { storage.adopt(host as u64) };
        } else if flags.contains(Flags::COPY_HOST_PTR) {
            // SAFETY: as above, and `host` is not null.
            let content = unsafe { std::slice::from_raw_parts(host.cast(), size) };
            storage.initialize(home.unwrap_or(HOST), content)?;
        }
        if let Some(home) = home {
            storage.address(home)?;
        }
        if host.is_null() && matches!(role, Role::Plain) {
            storage.watch();
        }
        Ok(Buffer::view(context, role, flags, Arc::new(storage), 0..size, None, properties))
    }

    pub fn part(parent: &Operand, flags: Flags, origin: usize, size: usize) -> Result<Arc<Buffer>> {
        ensure!(parent.parent.is_none(), CL_INVALID_MEM_OBJECT, "`buffer` is a sub-buffer itself");
        let flags = flags.within(parent.flags)?;
        ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "`size` in `buffer_create_info` is 0");
        parent.check_holds(&Rect::linear("origin", origin, size)?)?;
        ensure!(
            origin.is_multiple_of(Buffer::ALIGNMENT),
            CL_MISALIGNED_SUB_BUFFER_OFFSET,
            "`origin` in `buffer_create_info` is {origin}, not a multiple of {}",
            Buffer::ALIGNMENT
        );
        Ok(parent.within(Role::Plain, flags, origin..origin + size, Vec::new()))
    }

    /// Another memory object on some of this one's bytes.
    pub(in crate::platform) fn within(
        self: &Arc<Self>,
        role: Role,
        flags: Flags,
        bytes: Range<usize>,
        properties: Vec<cl_mem_properties>,
    ) -> Arc<Buffer> {
        let range = self.range.start + bytes.start..self.range.start + bytes.end;
        Buffer::view(&self.context, role, flags, self.storage.clone(), range, Some(self.clone()), properties)
    }

    pub(super) fn view(
        context: &Arc<Context>,
        role: Role,
        flags: Flags,
        storage: Arc<Storage>,
        range: Range<usize>,
        parent: Option<Arc<Buffer>>,
        properties: Vec<cl_mem_properties>,
    ) -> Arc<Buffer> {
        let (header, context) = (Header::new::<Buffer>(), context.clone());
        let (is_given_up, mappings, destructors) = Default::default();
        storage.add_owner();
        Arc::new(Buffer {
            header,
            role,
            flags,
            range,
            properties,
            storage,
            is_given_up,
            mappings,
            destructors,
            parent,
            context,
        })
    }

    /// The application has no more use for it. With `is_in_use`, commands or other views may.
    pub(in crate::platform) fn give_up(&self, is_in_use: bool) {
        if !self.is_given_up.swap(true, Relaxed) {
            self.storage.remove_owner(&self.context, is_in_use);
        }
    }

    /// Something that the checking mode does not see is about to write the bytes, so they all count as set.
    pub(in crate::platform) fn stop_watching(&self) {
        self.storage.watched_address().inspect(|&address| checked::stop_watching(address));
    }

    pub fn object_type(&self) -> cl_mem_object_type {
        match &self.role {
            Role::Plain => CL_MEM_OBJECT_BUFFER,
            Role::Image(image) => image.layout.kind,
            Role::Pipe(_) => CL_MEM_OBJECT_PIPE,
        }
    }

    pub fn size(&self) -> usize {
        self.range.len()
    }

    /// Within the parent, or 0.
    pub fn offset(&self) -> usize {
        self.parent.as_ref().map_or(0, |parent| self.range.start - parent.range.start)
    }

    /// The application's memory that the buffer stands on, or 0.
    pub fn host_address(&self) -> Result<u64> {
        if self.flags.contains(Flags::USE_HOST_PTR) { self.address(HOST) } else { Ok(0) }
    }

    pub fn uses_shared_pointer(&self) -> bool {
        self.storage.is_mirrored()
    }

    pub fn map_count(&self) -> usize {
        self.mappings.lock().open.len()
    }

    pub(in crate::platform) fn address(&self, domain: DomainId) -> Result<u64> {
        Ok(self.storage.address(domain)? + self.range.start as u64)
    }

    /// What a kernel argument holds.
    pub(in crate::platform) fn argument(&self, domain: DomainId) -> Result<u64> {
        match &self.role {
            Role::Image(image) => image.descriptor_address(self, domain),
            _ => self.address(domain),
        }
    }

    pub fn check_is_buffer(&self, argument: impl Display) -> Result<()> {
        ensure!(
            matches!(self.role, Role::Plain),
            CL_INVALID_MEM_OBJECT,
            "`{argument}` is an image or a pipe, not a buffer"
        );
        Ok(())
    }

    pub(in crate::platform) fn add_mapping(&self, mapping: Mapping) {
        mapping.note_set();
        let Mappings { open, ever_made } = &mut *self.mappings.lock();
        *ever_made += 1;
        open.insert((mapping.address, *ever_made), mapping);
    }

    /// Of several mappings at one address, the oldest goes first.
    pub(in crate::platform) fn remove_mapping(&self, address: u64) -> Option<Mapping> {
        let mut mappings = self.mappings.lock();
        let (&oldest, _) = mappings.open.range((address, 0)..=(address, u64::MAX)).next()?;
        mappings.open.remove(&oldest).inspect(Mapping::note_set)
    }
}

pub(super) fn check_size(size: usize, limit: u64) -> Result<()> {
    ensure!((1..=limit).contains(&(size as u64)), CL_INVALID_BUFFER_SIZE, "`size` is {size}, and must be 1 to {limit}");
    Ok(())
}
