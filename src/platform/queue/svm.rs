//! Commands on memory that is named by address: copy, fill, map, migrate and free.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;

use super::transfer::{Transfer, map_access, migration};
use super::{Action, Enqueued, Points, Queue, Request, Use, Work};
use crate::device::Place;
use crate::device::cpu::checked;
use crate::platform::domain::{DomainId, Domains, HOST, copy_run};
use crate::platform::memory::{Access, Mapping};
use crate::platform::{Buffer, Entry, Result, Shared, worker};

/// How much of a copy between two GPUs is on the host at a time.
const RELAY_BYTES: usize = 8 << 20;

/// Checked bytes at an address: in one allocation, or else in the application's own memory.
pub struct Span {
    /// The name of the argument that gave the address, for errors.
    name: &'static str,
    address: u64,
    bytes: usize,
    within: Option<(Arc<Shared>, Range<usize>)>,
}

impl Span {
    /// # Safety
    /// The bytes are null, start in an allocation of the queue's context, or stay valid until the command is finished.
    pub unsafe fn new(queue: &Queue, name: &'static str, address: u64, bytes: usize) -> Result<Span> {
        ensure!(address != 0, CL_INVALID_VALUE, "`{name}` is NULL");
        let fits = bytes <= isize::MAX as usize && address.checked_add(bytes as u64).is_some();
        ensure!(fits, CL_INVALID_VALUE, "{bytes} bytes at `{name}` run past the end of the address space");
        let place = |shared: Arc<Shared>| shared.range(name, address, bytes).map(|range| (shared, range));
        Ok(Span { name, address, bytes, within: queue.context.pointers.find(address).map(place).transpose()? })
    }

    /// The GPU that has the bytes to itself, if one does.
    fn owner(&self) -> Option<DomainId> {
        self.within.as_ref()?.0.confined_to
    }

    fn is_visible_in(&self, domain: DomainId) -> bool {
        self.owner().is_none_or(|owner| owner == domain)
    }

    /// The span is visible in `domain`, and not empty.
    fn used(&self, domain: DomainId, access: Access) -> Result<Option<Use>> {
        let Some((shared, range)) = &self.within else { return Ok(None) };
        shared.buffer.address(domain)?;
        Ok(Some(Use::new(shared.buffer.clone(), range, domain, access)))
    }

    /// Where a device that sees the span finds it.
    fn place(&self) -> Place {
        let is_twinned = self.within.as_ref().is_some_and(|(shared, _)| shared.buffer.storage.is_replicated());
        let on_host = !is_twinned && self.owner().is_none();
        Place { address: self.address, row_pitch: self.bytes, slice_pitch: self.bytes, on_host }
    }

    fn check_apart_from(&self, other: &Span) -> Result<()> {
        let apart = self.address.abs_diff(other.address) >= self.bytes as u64;
        ensure!(apart, CL_MEM_COPY_OVERLAP, "the `size` bytes at `{}` and at `{}` overlap", self.name, other.name);
        Ok(())
    }
}

impl<'a> Transfer<'a> {
    /// The spans have the same size.
    pub fn copy_span(queue: &Queue, command: cl_command_type, from: &Span, to: &Span) -> Result<Self> {
        from.check_apart_from(to)?;
        for span in [from, to] {
            ensure!(span.is_visible_in(queue.domain), CL_INVALID_VALUE, "`{}` is another device's memory", span.name);
        }
        if from.bytes == 0 {
            return Ok(Transfer::nothing(command));
        }
        let uses = [from.used(queue.domain, Access::Read)?, to.used(queue.domain, Access::Overwrite)?];
        let action = Action::Copy { from: from.place(), to: to.place(), extent: [from.bytes, 1, 1] };
        Ok(Transfer { command, action, uses: uses.into_iter().flatten().collect() })
    }

    pub fn fill_span(queue: &Queue, command: cl_command_type, span: &Span, pattern: &'a [u8]) -> Result<Self> {
        let (&Span { name, address, bytes, .. }, period) = (span, pattern.len());
        ensure!(
            address.is_multiple_of(period as u64) && bytes.is_multiple_of(period),
            CL_INVALID_VALUE,
            "`{name}` {address:#x} and `size` {bytes} must be multiples of `pattern_size` {period}"
        );
        if bytes == 0 {
            return Ok(Transfer::nothing(command));
        }
        let is_reached = span.is_visible_in(queue.domain) && (span.within.is_some() || queue.device.is_cpu());
        ensure!(is_reached, CL_INVALID_VALUE, "`{name}` {address:#x} is not memory that the queue's device shares");
        let uses = span.used(queue.domain, Access::Overwrite)?.into_iter().collect();
        Ok(Transfer { command, action: Action::Fill { address, bytes, pattern: pattern.into() }, uses })
    }
}

impl Queue {
    /// As [`Transfer::copy_span`], and either side may be another device's memory.
    pub fn copy_span(
        self: &Arc<Self>,
        command: cl_command_type,
        from: Span,
        to: Span,
        request: &Request<'_>,
    ) -> Enqueued {
        if from.is_visible_in(self.domain) && to.is_visible_in(self.domain) {
            return Transfer::copy_span(self, command, &from, &to)?.enqueue(self, request);
        }
        from.check_apart_from(&to)?;
        if from.bytes == 0 {
            return self.enqueue(&Work::nothing(command), request);
        }
        let domains = self.context.domains.clone();
        self.enqueue_on_host(command, request, move || relay(&domains, &from, &to))
    }

    /// Only memory with copies has anything to do, or to remember.
    pub fn map_span(self: &Arc<Self>, span: &Span, flags: cl_map_flags, request: &Request<'_>) -> Enqueued {
        ensure!(span.bytes > 0, CL_INVALID_VALUE, "`size` is 0");
        ensure!(span.is_visible_in(HOST), CL_INVALID_VALUE, "`svm_ptr` is device memory, which the host cannot map");
        let used = span.used(HOST, map_access(flags)?)?.filter(|used| used.buffer.storage.is_replicated());
        let event = self.enqueue(&Work::new(CL_COMMAND_SVM_MAP, Action::Nothing, used.as_slice()), request)?;
        if flags != CL_MAP_READ {
            checked::note_set(span.address, span.bytes);
        }
        if let Some(Use { buffer, range, .. }) = used {
            let access = if flags == CL_MAP_READ { Access::Read } else { Access::Overwrite };
            buffer.add_mapping(Mapping { address: span.address, range, access });
        }
        Ok(event)
    }

    pub fn unmap_pointer(self: &Arc<Self>, address: u64, request: &Request<'_>) -> Enqueued {
        let shared = self.context.pointers.find(address);
        match shared.and_then(|shared| Some((shared.buffer.remove_mapping(address)?, shared))) {
            Some((mapping, shared)) => self.end_mapping(CL_COMMAND_SVM_UNMAP, &shared.buffer, mapping, request),
            None => self.enqueue(&Work::nothing(CL_COMMAND_SVM_UNMAP), request),
        }
    }

    /// Each address comes with a size, where 0 means the whole allocation.
    pub fn migrate_pointers(
        self: &Arc<Self>,
        command: cl_command_type,
        pointers: impl IntoIterator<Item = (u64, usize)>,
        flags: cl_mem_migration_flags,
        request: &Request<'_>,
    ) -> Enqueued {
        let (domain, access) = migration(self, flags)?;
        let mut uses = Vec::new();
        for (index, (address, size)) in pointers.into_iter().enumerate() {
            let name = Entry("svm_pointers", index);
            let Some(shared) = self.context.pointers.find(address) else {
                return Err(error!(CL_INVALID_VALUE, "`{name}` {address:#x} is in no allocation of the context"));
            };
            let range = if size == 0 { 0..shared.size() } else { shared.range(name, address, size)? };
            if shared.buffer.storage.is_replicated() {
                shared.buffer.address(domain)?;
                uses.push(Use::new(shared.buffer.clone(), &range, domain, access));
            }
        }
        self.enqueue(&Work::new(command, Action::Nothing, &uses), request)
    }

    /// Later commands cannot tell when the memory goes, so unlike [`Queue::free_by`] this holds none of them up.
    pub fn free_pointers(self: &Arc<Self>, addresses: &[u64], request: &Request<'_>) -> Enqueued {
        let given = addresses.iter().enumerate().filter(|&(_, &address)| address != 0);
        let find = |(index, &address)| Shared::starting_at(&self.context, Entry("svm_pointers", index), address, false);
        let doomed = given.map(find).collect::<Result<Vec<_>>>()?;
        worker::require_ordering()?;
        let event = self.mark(CL_COMMAND_SVM_FREE, request.waits)?;
        doomed.iter().for_each(|shared| shared.buffer.give_up(true));
        event.clone().when_finished(|status| {
            if status == CL_COMPLETE {
                doomed.into_iter().for_each(Shared::free);
            }
        });
        Ok(request.wants_event.then_some(event))
    }

    /// Any kernel may reach the memory through a pointer that it finds, so this waits for all that the device has. But a
    /// held command may be waiting for the calling thread, so unless it names the memory it only keeps that alive.
    pub(in crate::platform) fn wait_for_users_of(self: &Arc<Self>, buffer: &Arc<Buffer>) {
        let (state, mut ends) = (self.state.lock(), Points::default());
        state.channels.add_ends(&mut ends);
        let (users, has_held) = (state.backlog.events_of_users(buffer), !state.backlog.is_empty());
        drop(state);
        // A device that refuses a marker is lost, and runs nothing any more.
        if has_held && let Ok(marker) = self.mark(CL_COMMAND_MARKER, &[]) {
            let kept = buffer.clone();
            marker.when_finished(move |_| drop(kept));
        }
        ends.iter().for_each(|end| end.timeline.wait(end.value));
        users.iter().for_each(|event| _ = event.wait());
        self.retire();
    }

    /// The application's function has returned by the time that the command is complete.
    pub fn free_by(self: &Arc<Self>, function: impl FnOnce() + Send + 'static, request: &Request<'_>) -> Enqueued {
        self.enqueue_on_host(CL_COMMAND_SVM_FREE, request, || {
            function();
            Ok(())
        })
    }
}

/// Copies to or from a GPU's own memory with that GPU, and between two by way of the host if they have no link.
fn relay(domains: &Domains, from: &Span, to: &Span) -> Result<()> {
    for (span, access) in [(from, Access::Read), (to, Access::Overwrite)] {
        if let Some((shared, range)) = &span.within {
            shared.buffer.storage.use_now(HOST, range, access)?;
        }
    }
    let copy = |domain: DomainId, (from, from_host), (to, to_host), bytes| {
        // SAFETY: the spans keep their allocations alive, and `Span::new` vouches for the rest.
        unsafe { domains[domain].run(&[copy_run(from, from_host, to, to_host, bytes)]) }
    };
    match (from.owner(), to.owner()) {
        (Some(source), Some(target)) if source != target => {
            if domains.can_read(target, source) && domains.borrow(target, source, from.address) {
                return copy(target, (from.address, false), (to.address, false), from.bytes);
            }
            let mut room = vec![0u8; from.bytes.min(RELAY_BYTES)];
            let piece = (room.as_mut_ptr() as u64, true);
            (0..from.bytes).step_by(RELAY_BYTES).try_for_each(|offset| {
                let bytes = RELAY_BYTES.min(from.bytes - offset);
                copy(source, (from.address + offset as u64, false), piece, bytes)?;
                copy(target, piece, (to.address + offset as u64, false), bytes)
            })
        }
        (source, target) => {
            let runner = source.or(target).unwrap_or(HOST);
            copy(runner, (from.address, source.is_none()), (to.address, target.is_none()), from.bytes)
        }
    }
}
