//! Follows the work-groups that one thread runs, access by access.

use std::collections::HashSet;
use std::ops::Range;

use amdocl_abi::check::{Deed, Item, Lanes, Manner, Site};

use super::allocations::{self, Allocation};
use super::barriers::Barriers;
use super::history::{Kind, Record, Visit};
use super::order::{Order, Space};
use super::report::{Actor, Finding, Part};
use super::unset::Unset;
use super::{Checker, Role};

/// The driver's own frames lie between the kernel's and the address that is taken for the top of its stack.
const FRAMES_BYTES: u64 = 16 << 10;

const MOST_REFUSALS: u32 = 1 << 20;

/// What a kernel says of an access.
#[derive(Clone, Copy)]
pub struct Access {
    pub item: Item,
    pub site: u32,
    pub address: u64,
    pub bytes: u64,
    pub object: u32,
    pub start: u64,
}

/// What a write puts in memory.
#[derive(Clone, Copy)]
pub struct Content {
    /// The address of the bytes, or 0.
    pub value: u64,
    pub unset: Lanes,
    /// The site from which an unset component came.
    pub source: u32,
}

pub struct Watcher<'a> {
    checker: &'a Checker<'a>,
    /// Local memory, and then private memory.
    scratch: Range<u64>,
    /// Where the private variables of subroutines are.
    stack: Range<u64>,
    /// For the scratch memory, and behind that for the stack.
    own: Unset,
    /// For each site, the allocation that it last went to, and the object in which it last found unset bytes.
    recent: Vec<(Allocation, u32)>,
    /// Kinds of finding with their sites and objects, which spares a faulty kernel a lock for each access.
    told: HashSet<(&'static str, [u32; 2], Option<u32>)>,
    /// For each work-item of the group.
    refusals: Vec<u32>,
    pub order: Order<'a>,
    pub barriers: Barriers,
}

impl<'a> Watcher<'a> {
    pub fn new(checker: &'a Checker<'a>) -> Watcher<'a> {
        let nowhere = Allocation { extent: 0..0, unset: None, is_freed: false };
        Watcher {
            checker,
            scratch: 0..0,
            stack: 0..0,
            own: Unset::new(checker.groups.scratch_bytes as u64 + checker.groups.stack_bytes + FRAMES_BYTES, false),
            recent: vec![(nowhere, 0); checker.catalog.sites.len()],
            told: HashSet::new(),
            refusals: Vec::new(),
            order: Order::new(&checker.releases, checker.shape, 0, 0),
            barriers: Barriers::default(),
        }
    }

    pub fn begin_group(&mut self, group: u64, scratch: u64, top_of_stack: u64) {
        let checker = self.checker;
        let items = checker.size_of_group(group).iter().product::<u64>() as usize;
        self.scratch = scratch..scratch + checker.groups.scratch_bytes as u64;
        self.stack = top_of_stack.saturating_sub(checker.groups.stack_bytes + FRAMES_BYTES)..top_of_stack;
        self.own.mark(0..checker.grid.local_bytes, true);
        self.refusals = vec![0; items];
        (self.order, self.barriers) =
            (Order::new(&checker.releases, checker.shape, group, items), Barriers::new(items));
    }

    /// The place of an address in `own`.
    #[inline]
    fn own_offset(&self, address: u64) -> Option<u64> {
        if self.scratch.contains(&address) {
            return Some(address - self.scratch.start);
        }
        self.stack.contains(&address).then(|| address - self.stack.start + (self.scratch.end - self.scratch.start))
    }

    /// `None` for private memory.
    #[inline]
    fn space_of(&self, address: u64) -> Option<Space> {
        match self.own_offset(address) {
            Some(offset) => (offset < self.checker.grid.local_bytes).then_some(Space::Local),
            None => Some(Space::Global),
        }
    }

    /// What is unset around `address`, and the address's place in that. `None` where all is set.
    #[inline]
    fn unset_at(&mut self, site: u32, address: u64) -> Option<(&Unset, u64)> {
        if let Some(offset) = self.own_offset(address) {
            return Some((&self.own, offset));
        }
        let (allocation, _) = &mut self.recent[site as usize];
        if !allocation.extent.contains(&address) {
            *allocation = allocations::surroundings(address);
        }
        Some((allocation.unset.as_deref()?, address - allocation.extent.start))
    }

    #[inline]
    pub fn read(&mut self, access: Access) -> Lanes {
        let (site, role) = (self.checker.site(access.site), self.checker.role(access.object));
        if role == Role::Trusted {
            return 0;
        }
        if role.may_race()
            && site.deed == Deed::Read
            && let Some(space) = self.space_of(access.address)
        {
            let kind = if site.manner == Manner::Plain { Kind::Read } else { Kind::AtomicRead };
            self.look_for_races(access, space, kind, |_, _| false);
        }
        let Some((unset, offset)) = self.unset_at(access.site, access.address) else { return 0 };
        if !unset.any(offset..offset + access.bytes) {
            return 0;
        }
        let lanes = (0..site.lanes).filter(|&lane| unset.all(bytes_of(lane, site, offset, access.bytes)));
        let lanes = lanes.fold(0, |all, lane| all | 1 << lane);
        self.recent[access.site as usize].1 = self.checker.identify(access.object, access.start);
        lanes
    }

    /// # Safety
    /// The kernel is about to write the bytes of `access`, and `content.value` is 0 or has as many.
    #[inline]
    pub unsafe fn write(&mut self, mut access: Access, mut content: Content) {
        access.object = self.checker.identify(access.object, access.start);
        let (site, role) = (self.checker.site(access.site), self.checker.role(access.object));
        if role == Role::Trusted || access.bytes == 0 {
            return;
        }
        let space = self.space_of(access.address).filter(|_| site.manner != Manner::Trusted);
        if matches!(role, Role::Constant | Role::Buffer { is_read_only: true, .. }) {
            self.tell(access.item, access.site, Finding::ReadOnly(part_of(access)));
        }
        // A vector with only some components unset is often stored and never used, so those stay unset until they are.
        if space == Some(Space::Global) && content.unset == site.used_lanes {
            self.use_unset(access.item, access.site, content.source);
            content.unset = 0;
        }
        let was_unset = self.mark_written(access, content);
        let Some(space) = space else { return };
        // Code for OpenCL 1.x has no other way to store a flag for another group than `volatile`.
        if site.manner == Manner::Atomic || (site.manner, space) == (Manner::Volatile, Space::Global) {
            self.look_for_races(access, space, Kind::AtomicWrite, |_, _| false);
            return self.order.release(access.item, access.address);
        }
        // The compiler may put a barrier before a volatile store, and a copy's sides may overlap.
        let may_store = (site.deed, site.manner) == (Deed::Write, Manner::Plain);
        self.look_for_races(access, space, Kind::Write, |record, bytes| {
            let from = content.value + (bytes.start - access.address);
            // SAFETY: passed on from the caller.
            let agrees = content.value != 0 && unsafe { compare_and_store(from, bytes, may_store) };
            if agrees && !was_unset {
                record.kind = Kind::Rewrite;
            }
            agrees
        });
    }

    /// Returns whether any of the bytes was unset before.
    #[inline]
    fn mark_written(&mut self, access: Access, content: Content) -> bool {
        let site = self.checker.site(access.site);
        if site.deed == Deed::Copy && site.manner != Manner::Trusted {
            return self.mark_copied(access, content.value);
        }
        let Some((unset, offset)) = self.unset_at(access.site, access.address) else { return false };
        let was_unset = unset.any(offset..offset + access.bytes);
        if content.unset != 0 {
            (0..site.lanes).for_each(|lane| {
                unset.mark(bytes_of(lane, site, offset, access.bytes), content.unset >> lane & 1 == 1)
            });
        } else if was_unset {
            unset.mark(offset..offset + access.bytes, false);
        }
        was_unset
    }

    fn mark_copied(&mut self, access: Access, from: u64) -> bool {
        // No access has site 0, so its entry can serve the sources of copies.
        let sides = [(0, from), (access.site, access.address)];
        let [from, to] = sides.map(|(site, address)| self.unset_at(site, address).map(|(_, offset)| offset));
        let [source, target] = sides.map(|(site, address)| match self.own_offset(address) {
            Some(_) => Some(&self.own),
            None => self.recent[site as usize].0.unset.as_deref(),
        });
        let Some((target, to)) = target.zip(to) else { return false };
        let was_unset = target.any(to..to + access.bytes);
        match source.zip(from) {
            Some((source, from)) => target.copy(to, source, from..from + access.bytes),
            None => target.mark(to..to + access.bytes, false),
        }
        was_unset
    }

    /// `store` is as for [`History::add`](super::history::History::add), and gets the addresses in each word.
    #[inline]
    fn look_for_races(
        &mut self,
        access: Access,
        space: Space,
        kind: Kind,
        store: impl Fn(&mut Record, Range<u64>) -> bool,
    ) {
        let (checker, stamp) = (self.checker, self.order.stamp(access.item));
        let Some(number) = u16::try_from(access.site).ok().filter(|_| checker.history.can_hold(stamp)) else { return };
        let (site, mut races) = (checker.site(access.site), Vec::new());
        let visit = Visit { order: &self.order, item: access.item, space, address: access.address };
        let mut add = |Range { mut start, end }: Range<u64>| {
            while start < end {
                let bytes = start..end.min((start | 3) + 1);
                let mask = ((1 << (bytes.end - start)) - 1) << (start % 4);
                let record = Record { kind, bytes: mask, site: number, stamp };
                checker.history.add(&visit, start / 4, record, |it| store(it, bytes.clone()), |old| races.push(old));
                start = bytes.end;
            }
        };
        if site.used_lanes.count_ones() == site.lanes {
            add(access.address..access.address + access.bytes);
        } else {
            let used = (0..site.lanes).filter(|lane| site.used_lanes >> lane & 1 == 1);
            used.for_each(|lane| add(bytes_of(lane, site, access.address, access.bytes)));
        }
        races.into_iter().for_each(|old| self.tell_race(access, space, old));
    }

    #[cold]
    fn tell_race(&mut self, access: Access, space: Space, old: Record) {
        let race = Finding::Race {
            part: Part { object: self.checker.identify(access.object, access.start), ..part_of(access) },
            other: Actor { id: self.checker.global_id(old.stamp.author), site: old.site.into() },
            is_in_group: self.order.is_in_group(old.stamp),
            unfenced: self.order.has_barrier_since(old.stamp).then_some(space),
        };
        self.tell(access.item, access.site, race);
    }

    pub fn declare(&mut self, address: u64, bytes: u64, is_unset: bool) {
        self.own_offset(address).inspect(|&offset| self.own.mark(offset..offset + bytes, is_unset));
    }

    #[cold]
    pub fn use_unset(&mut self, item: Item, site: u32, source: u32) {
        // A component that is picked from beyond a vector's end has an arbitrary tag.
        let Some(&(_, object)) = self.recent.get(source as usize) else { return };
        self.tell(item, site, Finding::Unset { source, object });
    }

    /// Reports an access that was refused, and returns whether its work-item may go on. One that runs along memory until
    /// it finds some value would never end.
    pub fn forgive(&mut self, item: Item, site: u32, finding: Finding) -> bool {
        self.tell(item, site, finding);
        self.refusals[item as usize] += 1;
        self.refusals[item as usize] < MOST_REFUSALS && !self.checker.has_stopped_any()
    }

    pub fn depart(&mut self, item: Item) {
        let Some(passage) = self.barriers.depart(item) else { return };
        self.order.pass_barrier(passage.flags);
        if let Some((other, site)) = passage.absentee {
            let other = Actor { id: self.checker.global_id(self.order.author(other)), site: site.unwrap_or(0) };
            self.tell(item, passage.site, Finding::Divergence(other));
        }
    }

    #[cold]
    fn tell(&mut self, item: Item, site: u32, finding: Finding) {
        // All sorts of things go wrong once a work-item is missing.
        if !self.checker.has_stopped_any()
            && self.told.insert((finding.kind(), [site, finding.other_site()], finding.object()))
        {
            finding.tell(Actor { id: self.checker.global_id(self.order.author(item)), site }, self.checker.catalog);
        }
    }
}

fn part_of(access: Access) -> Part {
    Part { object: access.object, offset: access.address.wrapping_sub(access.start) as i64, bytes: access.bytes }
}

/// Where one component lies, in a value of `bytes` at `start`.
#[inline]
fn bytes_of(lane: u32, site: &Site, start: u64, bytes: u64) -> Range<u64> {
    let each = bytes / u64::from(site.lanes);
    start + each * u64::from(lane)..start + each * u64::from(lane + 1)
}

/// Returns whether the bytes `to` were equal to those at `from`.
///
/// # Safety
/// Both are readable, and `to` is writable if `stores`. Other threads may use it meanwhile, as kernels do.
#[inline]
unsafe fn compare_and_store(from: u64, to: Range<u64>, stores: bool) -> bool {
    unsafe fn unit<T: PartialEq>(from: u64, to: u64, stores: bool) -> bool {
        // SAFETY: passed on from the caller, who has also seen that `to` is aligned.
        unsafe {
            let new = (from as *const T).read_unaligned();
            let is_equal = (to as *const T).read_volatile() == new;
            if stores && !is_equal {
                (to as *mut T).write_volatile(new);
            }
            is_equal
        }
    }
    // SAFETY: passed on from the caller. Four bytes of one word are aligned.
    unsafe {
        match to.end - to.start {
            4 => unit::<u32>(from, to.start, stores),
            bytes => (0..bytes).filter(|byte| !unit::<u8>(from + byte, to.start + byte, stores)).count() == 0,
        }
    }
}
