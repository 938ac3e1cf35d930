//! Commands on the bytes of memory objects: read, write, copy, fill, map and migrate.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;
use smallvec::SmallVec;

use super::{Action, Enqueued, Queue, Request, Use, Work};
use crate::device::Place;
use crate::platform::domain::{DomainId, HOST};
use crate::platform::memory::{Access, Mapping};
use crate::platform::{Buffer, Event, Operand, Rect, Result, Role};

type Uses = SmallVec<[Use; 2]>;

/// The application's side of a read or a write.
pub struct HostPointer {
    place: Place,
    /// From the first byte to the end of the last row.
    bytes: usize,
    is_dense: bool,
}

impl HostPointer {
    /// # Safety
    /// `base` is null, or `rect` lies in memory that stays valid until the command is finished.
    pub unsafe fn new(base: *const c_void, rect: &Rect) -> Result<HostPointer> {
        ensure!(!base.is_null(), CL_INVALID_VALUE, "`ptr` is NULL");
        let fits = (base as usize).checked_add(rect.span.end).is_some();
        ensure!(fits, CL_INVALID_VALUE, "the region at `ptr` runs past the end of the address space");
        Ok(HostPointer { place: rect.place(base as u64, true), bytes: rect.span.len(), is_dense: rect.is_dense() })
    }

    /// The use of the host's replica, if this points into coarse-grained SVM whose bytes may be on a GPU. While the
    /// application has that mapped it may have written there, so the host's bytes are then taken as they are.
    fn used(&self, queue: &Queue, access: Access) -> Option<Use> {
        let may_be_replicated = queue.context.domains.ids().len() > 1 && self.bytes > 0;
        let shared = may_be_replicated.then(|| queue.context.pointers.find(self.place.address))??;
        let range = shared.range("ptr", self.place.address, self.bytes).ok()?;
        let access = if access == Access::Overwrite && !self.is_dense { Access::Update } else { access };
        let is_tracked = shared.buffer.storage.is_replicated() && shared.buffer.map_count() == 0;
        is_tracked.then(|| Use::new(shared.buffer.clone(), &range, HOST, access))
    }
}

/// A checked read, write, copy or fill, with addresses for one queue's device. It can be enqueued or recorded.
pub struct Transfer<'a> {
    pub(super) command: cl_command_type,
    pub(super) action: Action<'a>,
    pub(super) uses: Uses,
}

impl<'a> Transfer<'a> {
    pub fn read(
        queue: &Queue,
        command: cl_command_type,
        buffer: &Operand,
        rect: &Rect,
        to: HostPointer,
    ) -> Result<Self> {
        let mut uses = Uses::new();
        let from = queue.locate(buffer, rect, Access::Read, &mut uses)?;
        buffer.check_host_access(true, false)?;
        uses.extend(to.used(queue, Access::Overwrite));
        Ok(Transfer::between(queue, command, from, to.place, rect, uses))
    }

    pub fn write(
        queue: &Queue,
        command: cl_command_type,
        buffer: &Operand,
        rect: &Rect,
        from: HostPointer,
    ) -> Result<Self> {
        let mut uses = Uses::new();
        let to = queue.locate(buffer, rect, Access::Overwrite, &mut uses)?;
        buffer.check_host_access(false, true)?;
        uses.extend(from.used(queue, Access::Read));
        Ok(Transfer::between(queue, command, from.place, to, rect, uses))
    }

    /// The two boxes have the same extent.
    pub fn copy(
        queue: &Queue,
        command: cl_command_type,
        (source, source_rect): (&Operand, &Rect),
        (target, target_rect): (&Operand, &Rect),
    ) -> Result<Self> {
        let mut uses = Uses::new();
        let from = queue.locate(source, source_rect, Access::Read, &mut uses)?;
        let to = queue.locate(target, target_rect, Access::Overwrite, &mut uses)?;
        ensure!(
            command != CL_COMMAND_COPY_BUFFER_RECT
                || !Arc::ptr_eq(source, target)
                || (from.row_pitch, from.slice_pitch) == (to.row_pitch, to.slice_pitch),
            CL_INVALID_VALUE,
            "`src_buffer` and `dst_buffer` are one buffer, so their row and slice pitches must be the same"
        );
        let overlaps = Arc::ptr_eq(&source.storage, &target.storage)
            && source_rect.overlaps(source.range.start, target_rect, target.range.start);
        ensure!(
            !overlaps,
            CL_MEM_COPY_OVERLAP,
            "the regions at `{}` and `{}` overlap",
            source_rect.argument,
            target_rect.argument
        );
        Ok(Transfer::between(queue, command, from, to, source_rect, uses))
    }

    pub fn fill(queue: &Queue, buffer: &Operand, rect: &Rect, pattern: &'a [u8]) -> Result<Self> {
        let mut uses = Uses::new();
        let Place { address, .. } = queue.locate(buffer, rect, Access::Overwrite, &mut uses)?;
        let (offset, bytes, period) = (rect.span.start, rect.span.len(), pattern.len());
        ensure!(
            offset.is_multiple_of(period) && bytes.is_multiple_of(period),
            CL_INVALID_VALUE,
            "`offset` {offset} and `size` {bytes} must be multiples of `pattern_size` {period}"
        );
        if bytes == 0 {
            return Ok(Transfer::nothing(CL_COMMAND_FILL_BUFFER));
        }
        let action = Action::Fill { address, bytes, pattern: pattern.into() };
        Ok(Transfer { command: CL_COMMAND_FILL_BUFFER, action, uses })
    }

    pub fn fill_image(queue: &Queue, image: &Operand, rect: &Rect, pixel: &[u8]) -> Result<Self> {
        let mut uses = Uses::new();
        let to = queue.locate(image, rect, Access::Overwrite, &mut uses)?;
        let action = Action::FillRect {
            to,
            extent: rect.extent,
            pattern: std::array::from_fn(|index| pixel[index % pixel.len()]),
        };
        Ok(Transfer { command: CL_COMMAND_FILL_IMAGE, action, uses })
    }

    pub fn enqueue(self, queue: &Arc<Queue>, request: &Request<'_>) -> Enqueued {
        self.with_work(|work| queue.enqueue(work, request))
    }

    pub fn with_work<T>(self, take: impl FnOnce(&Work<'_>) -> T) -> T {
        take(&Work::new(self.command, self.action, &self.uses))
    }

    pub fn nothing(command: cl_command_type) -> Self {
        Transfer { command, action: Action::Nothing, uses: SmallVec::new() }
    }

    fn between(queue: &Queue, command: cl_command_type, from: Place, to: Place, rect: &Rect, uses: Uses) -> Self {
        if rect.span.is_empty() {
            return Transfer::nothing(command);
        }
        // Reading a CL_MEM_USE_HOST_PTR buffer into its own memory is a legal way to bring that up to date.
        let is_in_place = queue.domain == HOST && Place { on_host: to.on_host, ..from } == to;
        let action = if is_in_place { Action::Nothing } else { Action::Copy { from, to, extent: rect.extent } };
        Transfer { command, action, uses }
    }
}

impl Queue {
    /// A mapping is the buffer's replica on the host, which is the only replica that the CPU device has.
    pub fn map(
        self: &Arc<Self>,
        command: cl_command_type,
        buffer: &Operand,
        rect: &Rect,
        flags: cl_map_flags,
        request: &Request<'_>,
    ) -> Result<(*mut c_void, Option<Arc<Event>>)> {
        buffer.check_is_in(&self.context)?;
        buffer.check_holds(rect)?;
        ensure!(!rect.span.is_empty(), CL_INVALID_VALUE, "`size` is 0");
        let access = buffer.check_mappable(flags)?;

        let address = buffer.address(HOST)? + rect.span.start as u64;
        let used = Use::new(Arc::clone(buffer), &rect.span, HOST, if rect.is_dense() { access } else { Access::Read });
        let event = self.enqueue(&Work::new(command, Action::Nothing, &[used]), request)?;
        // A mapping with no flags may do what the memory object allows.
        let access = if flags == CL_MAP_READ || !buffer.flags.host_writes() { Access::Read } else { writing(rect) };
        buffer.add_mapping(Mapping { address, range: rect.span.clone(), access });
        Ok((address as *mut c_void, event))
    }

    /// Nothing is copied here: what the host wrote goes to a device when that needs it.
    pub fn unmap(self: &Arc<Self>, buffer: &Operand, pointer: *mut c_void, request: &Request<'_>) -> Enqueued {
        buffer.check_is_in(&self.context)?;
        let Some(mapping) = buffer.remove_mapping(pointer as u64) else {
            return Err(error!(CL_INVALID_VALUE, "`mapped_ptr` {pointer:p} is not a mapping of `memobj`"));
        };
        self.end_mapping(CL_COMMAND_UNMAP_MEM_OBJECT, buffer, mapping, request)
    }

    /// `mapping` was taken from the buffer, which gets it back on failure.
    pub(super) fn end_mapping(
        self: &Arc<Self>,
        command: cl_command_type,
        buffer: &Arc<Buffer>,
        mapping: Mapping,
        request: &Request<'_>,
    ) -> Enqueued {
        let written =
            (mapping.access != Access::Read).then(|| Use::new(buffer.clone(), &mapping.range, HOST, mapping.access));
        self.enqueue(&Work::new(command, Action::Nothing, written.as_slice()), request)
            .inspect_err(|_| buffer.add_mapping(mapping))
    }

    pub fn migrate(
        self: &Arc<Self>,
        buffers: Vec<Arc<Buffer>>,
        flags: cl_mem_migration_flags,
        request: &Request<'_>,
    ) -> Enqueued {
        let (domain, access) = migration(self, flags)?;
        self.context.check_owns_all("mem_objects", &buffers)?;
        buffers.iter().try_for_each(|buffer| buffer.address(domain).map(drop))?;
        // Immutable content may be in memory that cannot be written, and kernels trust a pipe's header.
        let may_give_up = |buffer: &Buffer| buffer.flags.is_mutable() && !matches!(buffer.role, Role::Pipe(_));
        let access = |buffer: &Buffer| if may_give_up(buffer) { access } else { Access::Read };
        let uses: Vec<_> = buffers.iter().map(|buffer| Use::whole(buffer.clone(), domain, access(buffer))).collect();
        self.enqueue(&Work::new(CL_COMMAND_MIGRATE_MEM_OBJECTS, Action::Nothing, &uses), request)
    }

    /// Where this queue's device finds a box of a buffer, which the command reads or overwrites.
    fn locate(&self, buffer: &Operand, rect: &Rect, access: Access, uses: &mut Uses) -> Result<Place> {
        buffer.check_is_in(&self.context)?;
        buffer.check_holds(rect)?;
        ensure!(
            access == Access::Read || buffer.flags.is_mutable(),
            CL_INVALID_OPERATION,
            "`{}` is immutable, and so cannot be written",
            buffer.name
        );
        let using = |range: &Range<usize>, access| Use::new(Arc::clone(buffer), range, self.domain, access);
        if access == Access::Read || rect.is_dense() {
            uses.push(using(&rect.span, access));
        } else if self.domain != HOST && buffer.map_count() > 0 {
            // The application may be writing between these rows, so the device must not claim those bytes.
            uses.extend(rect.rows(0).map(|row| using(&row, access)));
        } else {
            uses.push(using(&rect.span, writing(rect)));
        }
        Ok(rect.place(buffer.address(self.domain)?, false))
    }
}

pub(super) fn map_access(flags: cl_map_flags) -> Result<Access> {
    let invalidates = flags == CL_MAP_WRITE_INVALIDATE_REGION;
    ensure!(
        invalidates || flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0,
        CL_INVALID_VALUE,
        "`map_flags` {flags:#x} must be of CL_MAP_READ and CL_MAP_WRITE, or CL_MAP_WRITE_INVALIDATE_REGION alone"
    );
    Ok(if invalidates { Access::Overwrite } else { Access::Read })
}

/// Where the bytes go, and whether their values do.
pub(super) fn migration(queue: &Queue, flags: cl_mem_migration_flags) -> Result<(DomainId, Access)> {
    let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    ensure!(flags & !known == 0, CL_INVALID_VALUE, "`flags` {flags:#x} has unknown bits");
    let domain = if flags & CL_MIGRATE_MEM_OBJECT_HOST != 0 { HOST } else { queue.domain };
    Ok((domain, if flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED != 0 { Access::Overwrite } else { Access::Read }))
}

impl Operand {
    /// Gives what such a mapping needs of the host's replica.
    pub fn check_mappable(&self, flags: cl_map_flags) -> Result<Access> {
        let access = map_access(flags)?;
        self.check_host_access(flags & CL_MAP_READ != 0, flags & !CL_MAP_READ != 0).map(|()| access)
    }
}

/// The bytes between a box's rows keep their values.
fn writing(rect: &Rect) -> Access {
    if rect.is_dense() { Access::Overwrite } else { Access::Update }
}
