//! The host's part in device-side enqueue, which is the same for every device.
//!
//! A launch and all its descendants are a family, which runs in rounds. After each round the host takes what was
//! enqueued out of the family's [`nursery`], and the next round is whatever its [`schedule`] then has ready.

mod events;
mod nursery;
mod schedule;

use std::borrow::Cow;
use std::sync::Arc;

use amdocl_abi::check::Reach;
use amdocl_abi::enqueue::{self as abi, Block, Header, MARKER};
use opencl_sys::*;

use self::events::{Details, Events};
use self::nursery::{Entry, Nursery, View, damaged};
use self::schedule::{EventId, Schedule};
use super::{NdRange, place_local, reach, slot};
use crate::device::Times;
use crate::platform::queue::{Action, Script, Use};
use crate::platform::{Buffer, Loaded, Queue, Result, Work};

/// The most work in a round, which keeps the ordering thread and a GPU's ring from being taken up for long.
const ROUND: usize = 1024;
const _: () = assert!(ROUND <= abi::ALIGNMENT);

/// What ties a launch to its family.
#[derive(Clone, Default)]
pub struct Ancestry {
    /// As the kernel gets it, or 0 for a launch that has no family.
    pub nursery: u64,
    pub times: Option<Arc<Times>>,
}

pub struct Family {
    /// The application's kernel.
    root: Arc<Loaded>,
    /// Its launch, until that is run.
    first: Option<Action<'static>>,
    /// The memory of its arguments, which any descendant may use.
    uses: Vec<Use>,
    header: Header,
    nursery: Option<Nursery>,
    schedule: Schedule<Child, Details>,
    events: Events,
    /// By ticket, the event that each launch of this round counts towards.
    running: Vec<Option<EventId>>,
}

struct Child {
    queue: abi::Queue,
    /// How much of its queue's size the command takes.
    bytes: u32,
    /// `None` for a marker or an empty range.
    launch: Option<Action<'static>>,
}

impl Family {
    /// `None` unless `work` launches a kernel that may enqueue.
    pub fn of(queue: &Queue, work: &Work<'_>) -> Option<Family> {
        let Action::Launch { kernel, .. } = &work.action else { return None };
        if !kernel.signature.enqueues {
            return None;
        }
        let (default_queue, queue_bytes) = queue.context.device_queues.offer(&queue.device);
        let table_bytes = kernel.blocks.last().map_or(0, |(number, _)| (*number as usize + 1) * size_of::<Block>());
        let header = Header {
            default_queue: default_queue.map_or(0, |queue| queue.0),
            local_bytes: queue.device.info().local_memory_bytes,
            uniform_groups: kernel.signature.uniform_groups.into(),
            capacity: table_bytes as u64 + queue_bytes.next_multiple_of(8),
            used: table_bytes as u64,
            ..Header::default()
        };
        Some(Family {
            root: Arc::clone(kernel),
            first: Some(work.to_owned().action),
            uses: work.uses.to_vec(),
            header,
            nursery: None,
            schedule: Schedule::default(),
            events: Events::default(),
            running: Vec::new(),
        })
    }

    /// Moves the commands and the changes of events that the last round made into the schedule.
    fn collect(&mut self, view: &mut View<'_>) -> Result<()> {
        self.events.note_taken(view.shared, &mut self.schedule);
        for entry in view.entries(self.header.used) {
            let entry = entry?;
            let parent = *self.running.get(entry.record.parent as usize).ok_or_else(damaged)?;
            let event = Some(entry.record.event).filter(|&handle| handle != 0);
            let event =
                event.map(|handle| self.events.state(handle.into())?.pending().ok_or_else(damaged)).transpose()?;
            let waits: Vec<_> = entry.waits().map(|handle| self.events.state(handle)).collect::<Result<_>>()?;
            let (queue, mut launch) = (abi::Queue(entry.record.queue), self.launch_of(&entry)?);
            if let Some(Action::Launch { ancestry, .. }) = &mut launch
                && let Some(details) = event.filter(|_| queue.is_profiled()).and_then(|id| self.schedule.details(id))
            {
                ancestry.times = Some(details.times.insert(Arc::default()).clone());
            }
            self.schedule.add(Child { queue, bytes: entry.record.bytes, launch }, parent, event, &waits);
        }
        view.shared.header.used = self.header.used;
        self.events.note_changes(view.shared, &mut self.schedule)?;
        self.running.drain(..).for_each(|owner| self.schedule.finish(owner, false));
        Ok(())
    }

    /// The kernel has checked all this, but any kernel can write anywhere.
    fn launch_of(&self, entry: &Entry<'_>) -> Result<Option<Action<'static>>> {
        let abi::Record { block, dimensions, offset, size, group_size, .. } = entry.record;
        if block == MARKER {
            return Ok(None);
        }
        let place = self.root.blocks.binary_search_by_key(&block, |&(number, _)| number).map_err(|_| damaged())?;
        let kernel = &self.root.blocks[place].1;
        let (literal, locals) = kernel.signature.arguments.split_first().ok_or_else(damaged)?;
        let (local_sizes, captured) = entry.arguments(locals.len(), literal.size as usize)?;
        let (mut arguments, mut local_bytes) = (vec![0; kernel.signature.block_bytes as usize], kernel.local_bytes);
        slot(&mut arguments, literal).copy_from_slice(captured);
        let is_checked = kernel.device.info().target.checks_bounds();
        arguments.extend(reach::encode(Reach::default()).filter(|_| is_checked));
        for (argument, bytes) in locals.iter().zip(local_sizes) {
            let place = place_local(local_bytes, bytes as usize);
            slot(&mut arguments, argument).copy_from_slice(&place.start.to_le_bytes()[..argument.size as usize]);
            let reach = Reach { bytes: place.end - place.start, ..Reach::default() };
            arguments.extend(reach::encode(reach).filter(|_| is_checked));
            local_bytes = place.end;
        }
        if !(1..=3).contains(&dimensions) || local_bytes > self.header.local_bytes {
            return Err(damaged());
        }
        let [offset, size, group_size] = [offset, size, group_size].map(|sizes| sizes.map(|size| size as usize));
        let grid = NdRange { dimensions, offset, size, group_size: Some(group_size) }.to_grid(kernel);
        Ok(grid.map_err(|_| damaged())?.map(|grid| Action::Launch {
            kernel: Cow::Owned(kernel.clone()),
            arguments: arguments.into(),
            grid,
            buffers: Default::default(),
            local_bytes: local_bytes as usize,
            ancestry: Ancestry::default(),
        }))
    }

    /// Gives `launch` its ticket.
    fn admit(&mut self, mut launch: Action<'static>, owner: Option<EventId>, view: &View<'_>) -> Action<'static> {
        if let Action::Launch { ancestry, .. } = &mut launch {
            ancestry.nursery = view.address + self.running.len() as u64;
        }
        self.running.push(owner);
        launch
    }

    fn plan(&mut self, view: &mut View<'_>) -> Result<Vec<Action<'static>>> {
        if let Some(first) = self.first.take() {
            view.prepare(self.header, &self.root.blocks);
            return Ok(vec![self.admit(first, None, view)]);
        }
        self.collect(view)?;
        let mut round = Vec::new();
        loop {
            // Captured times are written before the commands that waited for their event start.
            round.extend(self.events.publish(view.shared, &mut self.schedule));
            let Some(ready) = (round.len() < ROUND).then(|| self.schedule.next_ready()).flatten() else { break };
            let Child { queue, bytes, launch } = ready.payload;
            let queued = &mut view.shared.queued[queue.number()];
            *queued = queued.saturating_sub(bytes.into());
            match launch.filter(|_| !ready.is_doomed) {
                Some(launch) => round.push(self.admit(launch, ready.owner, view)),
                None => self.schedule.finish(ready.owner, ready.is_doomed),
            }
        }
        if round.is_empty() {
            let (name, stuck) = (&self.root.signature.name, self.schedule.blocked());
            ensure!(
                stuck == 0,
                CL_OUT_OF_RESOURCES,
                "{stuck} commands that `{name}` or its children enqueued wait for an event that can no longer complete"
            );
            ensure!(
                !self.schedule.has_terminated_any(),
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                "a child of `{name}` waited for an event that failed"
            );
        }
        Ok(round)
    }
}

impl Script for Family {
    fn names(&self, buffer: &Buffer) -> bool {
        self.uses.iter().any(|used| used.is_of(buffer))
    }

    fn next_round(&mut self) -> Result<Vec<Work<'static>>> {
        let mut nursery = match self.nursery.take() {
            Some(nursery) => nursery,
            None => Nursery::take(&self.root.device, self.header.capacity as usize)?,
        };
        // SAFETY: a script is called only while none of its work runs.
        let round = self.plan(&mut unsafe { nursery.view() });
        self.nursery = Some(nursery);
        let work = |(index, action)| {
            // Another device may take replicated bytes between any two launches.
            let uses = self.uses.iter().filter(|used| index == 0 || used.buffer.storage.is_replicated());
            Work { command: CL_COMMAND_NDRANGE_KERNEL, action, uses: uses.cloned().collect() }
        };
        Ok(round?.into_iter().enumerate().map(work).collect())
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        if let Some(nursery) = self.nursery.take() {
            nursery.keep_as_spare();
        }
    }
}
