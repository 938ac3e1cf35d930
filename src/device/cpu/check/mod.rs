//! The driver's half of the checking modes. `compiler/src/cpu/check/` is the other, and `docs/checking.md` the manual.
//!
//! A checked kernel `calls` the driver. With all checks, each thread's `watcher` then looks up what is `unset`, and
//! holds each access against the `history` of its word and the `order` that barriers and atomics have made.

pub mod allocations;
mod barriers;
mod calls;
mod escaped;
mod history;
mod order;
mod report;
mod table;
mod unset;
mod watcher;

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use amdocl_abi::check::{Catalog, Checks, Item, Object, ObjectKind, Reach, Site};
use amdocl_abi::cpu::Launch;

pub use self::calls::connect;
use self::escaped::Escaped;
use self::history::History;
use self::order::{Releases, Shape};
use self::report::{Actor, Finding};
use self::watcher::Watcher;
use super::launch::{Groups, Lead};
use crate::device::Fault;
use crate::settings;
use crate::sync::Mutex;

/// After so many more atomics, a launch is taken to be waiting for the work-item that was stopped.
const PATIENCE: u64 = 1 << 22;

/// Runs a launch of a checked kernel. It fails if a work-item had to be stopped.
///
/// # Safety
/// As for [`Groups::perform`], and `catalog` is the kernel's.
pub unsafe fn run(groups: &Groups, catalog: &Catalog, arguments: &[u8], lead: &mut Lead<'_>) -> Result<(), Fault> {
    let checker = &Checker::new(groups, catalog, arguments);
    // SAFETY: passed on from the caller, and `lead` gives scratch memory of the size that it was asked for.
    let run = |some, scratch| unsafe { groups.run(some, arguments.as_ptr(), scratch) };
    if settings::get().cpu_checks == Checks::Bounds {
        lead(groups.split, groups.scratch_bytes, &|some, scratch| calls::serve(checker, None, || run(some, scratch)))?;
        return checker.conclude();
    }
    report::note_launch();
    let idle = Mutex::new(Vec::new());
    lead(groups.split, groups.scratch_bytes, &|some, scratch| {
        let spare = idle.lock().pop();
        let mut watcher = spare.unwrap_or_else(|| Watcher::new(checker));
        let top_of_stack = (&raw const watcher).addr() as u64;
        for group in some {
            watcher.begin_group(group, scratch.addr() as u64, top_of_stack);
            calls::serve(checker, Some(&mut watcher), || run(group..group + 1, scratch));
        }
        idle.lock().push(watcher);
    })?;
    checker.conclude()
}

/// What one of the catalog's objects is in this launch.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// `is_written` says that the kernel may write it, through this argument or one that overlaps it.
    Buffer {
        start: u64,
        is_read_only: bool,
        is_written: bool,
    },
    Variable,
    Constant,
    Recovered,
    Trusted,
}

impl Role {
    /// The reads of other objects are not worth remembering.
    fn may_race(self) -> bool {
        matches!(self, Role::Buffer { is_written: true, .. } | Role::Variable | Role::Recovered)
    }
}

/// What the threads of one launch share.
struct Checker<'a> {
    groups: &'a Groups,
    grid: &'a Launch,
    catalog: &'a Catalog,
    roles: Vec<Role>,
    shape: Shape,
    escaped: Escaped,
    history: History,
    releases: Releases,
    /// That of the least work-item, by z, y and x, so that the report does not depend on the threads' timing.
    first_stop: Mutex<Option<([u64; 3], String)>>,
    stopped: AtomicU64,
    atomics_since_stop: AtomicU64,
}

impl<'a> Checker<'a> {
    fn new(groups: &'a Groups, catalog: &'a Catalog, arguments: &[u8]) -> Checker<'a> {
        let (grid, bits_for) = (groups.grid(), |count: u64| count.next_power_of_two().ilog2());
        let sub_group_bits = bits_for(catalog.sub_group_size.into());
        let group_bits = bits_for(grid.group_size.iter().product()).max(sub_group_bits);
        Checker {
            groups,
            grid,
            catalog,
            roles: roles(&catalog.objects, arguments),
            shape: Shape { sub_group_bits, group_bits },
            escaped: Escaped::default(),
            history: History::new(group_bits + bits_for(groups.split.count)),
            releases: Releases::default(),
            first_stop: Mutex::default(),
            stopped: AtomicU64::new(0),
            atomics_since_stop: AtomicU64::new(0),
        }
    }

    #[inline]
    fn site(&self, number: u32) -> &'a Site {
        &self.catalog.sites[number as usize]
    }

    #[inline]
    fn role(&self, object: u32) -> Role {
        self.roles[object as usize]
    }

    /// The argument that a pointer which has been through memory came from, or else `object`.
    #[inline]
    fn identify(&self, object: u32, start: u64) -> u32 {
        if self.role(object) != Role::Recovered {
            return object;
        }
        // A sub-buffer may start where its parent does, and have other flags.
        let flag = |role: &Role| match *role {
            Role::Buffer { start: own, is_read_only, .. } if own == start && start != 0 => Some(is_read_only),
            _ => None,
        };
        let arguments = self.roles.iter().zip(0..).filter_map(|(role, number)| Some((flag(role)?, number)));
        arguments.min().map_or(object, |(_, number)| number)
    }

    /// The id of a group's first work-item, less the launch's offset.
    fn origin_of_group(&self, group: u64) -> [u64; 3] {
        let id = coordinates(group, self.grid.group_count);
        [0, 1, 2].map(|d| id[d] * self.grid.group_size[d])
    }

    fn size_of_group(&self, group: u64) -> [u64; 3] {
        let origin = self.origin_of_group(group);
        [0, 1, 2].map(|d| self.grid.group_size[d].min(self.grid.global_size[d] - origin[d]))
    }

    /// `author` is as in a [`order::Stamp`].
    fn global_id(&self, author: u64) -> [u64; 3] {
        let group = author >> self.shape.group_bits;
        let local = coordinates(author % (1 << self.shape.group_bits), self.size_of_group(group));
        let origin = self.origin_of_group(group);
        [0, 1, 2].map(|d| self.grid.global_offset[d] + origin[d] + local[d])
    }

    fn linear_id(&self, global_id: [u64; 3]) -> Item {
        let Launch { global_offset, global_size, group_size, .. } = self.grid;
        (0..3).rfold(0, |outer, d| {
            let id = global_id[d] - global_offset[d];
            let local = id % group_size[d];
            outer * group_size[d].min(global_size[d] - (id - local)) + local
        }) as Item
    }

    fn stop(&self, actor: Actor, finding: &Finding) {
        self.stopped.fetch_add(1, Relaxed);
        let ([x, y, z], mut first) = (actor.id, self.first_stop.lock());
        if first.as_ref().is_none_or(|(least, _)| [z, y, x] < *least) {
            *first = Some(([z, y, x], finding.sentence(actor, self.catalog)));
        }
    }

    fn has_stopped_any(&self) -> bool {
        self.stopped.load(Relaxed) > 0
    }

    fn has_lost_patience(&self) -> bool {
        self.has_stopped_any() && self.atomics_since_stop.fetch_add(1, Relaxed) > PATIENCE
    }

    fn conclude(&self) -> Result<(), Fault> {
        let Some((_, mut sentence)) = self.first_stop.lock().take() else { return Ok(()) };
        match (settings::get().cpu_checks, self.stopped.load(Relaxed)) {
            (Checks::All, _) => sentence += "; the launch fails, because a work-item kept on making such accesses",
            (_, stopped @ 2..) => sentence += &format!("; {stopped} work-items in all went out of bounds"),
            _ => {}
        }
        // The log repeats every fault anyway.
        if !settings::get().log {
            settings::print_line(format_args!("{sentence}"));
        }
        Err(Fault(sentence.into()))
    }
}

/// Splits an index in which x varies fastest.
fn coordinates(index: u64, [columns, rows, _]: [u64; 3]) -> [u64; 3] {
    [index % columns, index / columns % rows, index / columns / rows]
}

fn roles(objects: &[Object], arguments: &[u8]) -> Vec<Role> {
    let word = |at: usize| u64::from_ne_bytes(*arguments[at..].first_chunk().expect("the block has every argument"));
    let extent = |address_at: u32, reach_at: u32| -> Range<u64> {
        let start = word(address_at as usize) - word(reach_at as usize + offset_of!(Reach, before));
        start..start.saturating_add(word(reach_at as usize + offset_of!(Reach, bytes)))
    };
    let written = Vec::from_iter(objects.iter().filter_map(|object| match object.kind {
        ObjectKind::Buffer { address_at, reach_at, is_written: true } => Some(extent(address_at, reach_at)),
        _ => None,
    }));
    let role = |object: &Object| match object.kind {
        ObjectKind::Buffer { address_at, reach_at, .. } => {
            let Range { start, end } = extent(address_at, reach_at);
            let is_read_only = word(reach_at as usize + offset_of!(Reach, is_read_only)) != 0;
            Role::Buffer { start, is_read_only, is_written: written.iter().any(|it| it.start < end && start < it.end) }
        }
        ObjectKind::Variable => Role::Variable,
        ObjectKind::Constant => Role::Constant,
        ObjectKind::Recovered => Role::Recovered,
        ObjectKind::Trusted => Role::Trusted,
    };
    objects.iter().map(role).collect()
}
