//! The threads that share one command's work: a leader, and the helpers that join it.
//!
//! The work is dealt into one contiguous range for each seat. A thread takes pieces from the front of its own range,
//! so that neighbouring groups run on one core, and the same ones at every launch. Then it takes from the back of its
//! neighbours' ranges. Pieces shrink as a range does, so uneven work ends evenly, and no counter is common to all.
//!
//! Work whose units can see each other's order is instead one range, from whose front all threads take. The lowest
//! unfinished unit is then always running or next to be taken, so a unit may wait for any earlier one.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::spin::{Padded, spin_until};
use crate::process;
use crate::sync::{AtomicBool, AtomicU32, AtomicU64, Condvar, Mutex, yield_now};

/// A piece is this fraction of what is left in a range.
const PIECES: u64 = 8;

/// Of ordered work, a thread takes twice as much after a piece that was quicker than this, and half as much after a
/// slower one. Cheap units then rarely touch the common counter, and long ones overlap with those that they wait for.
const ORDERED_PIECE_NS: Range<u64> = 8_000..32_000;

/// How long helpers leave the first grain of ordered work to itself, unless it ends sooner. Kernels let work-item 0
/// clear what the others add to, and on a GPU they win that race.
const HEAD_START_NS: u64 = 4_000;

/// `count` units of work, of which it is not worth running fewer than `grain` at once.
#[derive(Clone, Copy)]
pub struct Split {
    pub count: u64,
    pub grain: u64,
    /// The units must be taken in rising order.
    pub in_order: bool,
}

pub struct Task<'a> {
    /// Tells a guest whether this is work that it is waiting for.
    pub owner: usize,
    pub split: Split,
    pub scratch_bytes: usize,
    pub suits_guests: bool,
    /// Runs some units in the calling thread's scratch memory.
    pub run: &'a (dyn Fn(Range<u64>, *mut u8) + Sync),
}

impl Task<'_> {
    /// Coarse enough for the number of grains to fit half a word.
    fn grain(&self) -> u64 {
        self.split.grain.max(self.split.count.div_ceil(u32::MAX.into()))
    }

    pub fn grains(&self) -> u64 {
        self.split.count.div_ceil(self.grain())
    }
}

/// It is used again for task after task. One thread at a time leads it.
pub struct Team {
    /// `OPEN`, `LEADER_ASLEEP` and the number of helpers.
    gate: AtomicU32,
    /// Written by the leader while the gate is zero, and read by helpers that passed the gate.
    task: UnsafeCell<NonNull<Task<'static>>>,
    /// The grains not yet taken: the first in the low half, the end in the high half.
    ranges: Box<[Padded<AtomicU64>]>,
    /// When helpers may begin on ordered work, by [`process::now_ns`]. The leader clears it when the first grain has ended,
    /// and a helper that reads that also sees what the grain wrote.
    head_start_end: AtomicU64,
    has_panicked: AtomicBool,
    bed: Mutex<()>,
    all_left: Condvar,
}

const OPEN: u32 = 1 << 31;
const LEADER_ASLEEP: u32 = 1 << 30;
const HELPERS: u32 = LEADER_ASLEEP - 1;

// SAFETY: the gate orders every access to `task`, and a task may be shared between threads.
unsafe impl Sync for Team {}
// SAFETY: as for `Sync`.
unsafe impl Send for Team {}

impl Team {
    pub fn new(seats: usize) -> Team {
        Team {
            gate: AtomicU32::new(0),
            task: UnsafeCell::new(NonNull::dangling()),
            ranges: (0..seats).map(|_| Padded::default()).collect(),
            head_start_end: AtomicU64::new(0),
            has_panicked: AtomicBool::new(false),
            bed: Mutex::new(()),
            all_left: Condvar::default(),
        }
    }

    /// Lets helpers in.
    ///
    /// # Safety
    /// The caller is the only leader, and keeps `task` alive until it has called [`Team::finish`].
    pub unsafe fn open(&self, task: &Task<'_>) {
        let grains = task.grains();
        if task.split.in_order {
            // The first grain is kept for the leader.
            self.ranges[0].store(grains << 32 | 1, Relaxed);
            self.head_start_end.store(u64::MAX, Relaxed);
        } else {
            let ranges = self.ranges_for(task);
            let bound = |index: usize| grains * index as u64 / ranges.len() as u64;
            for (index, range) in ranges.iter().enumerate() {
                range.store(bound(index + 1) << 32 | bound(index), Relaxed);
            }
        }
        // SAFETY: the gate is zero, so no helper is looking.
        unsafe { *self.task.get() = NonNull::from(task).cast() };
        self.gate.store(OPEN, Release);
    }

    /// Shows `help` the task and the number of helpers so far, this one included, unless the team is closed.
    pub fn join<T>(&self, help: impl FnOnce(&Task<'_>, u64) -> T) -> Option<T> {
        let before = self.gate.fetch_update(Acquire, Relaxed, |gate| (gate & OPEN != 0).then_some(gate + 1)).ok()?;
        // SAFETY: the leader keeps the task alive while the gate counts this helper.
        let result = help(unsafe { (*self.task.get()).as_ref() }, u64::from(before & HELPERS) + 1);
        if self.gate.fetch_sub(1, Release) == LEADER_ASLEEP + 1 {
            drop(self.bed.lock());
            self.all_left.notify_all();
        }
        Some(result)
    }

    /// For the leader, before [`Team::work`]: runs the grain that [`Team::open`] kept for it, if any.
    pub fn begin(&self, task: &Task<'_>, scratch: *mut u8) {
        if task.split.in_order {
            self.head_start_end.store(process::now_ns() + HEAD_START_NS, Relaxed);
            self.run(task, 0..1, scratch);
            self.head_start_end.store(0, Release);
        }
    }

    /// Runs pieces of the open task until none is left to take, and closes the team.
    pub fn work(&self, task: &Task<'_>, seat: usize, scratch: *mut u8) {
        if task.split.in_order {
            self.work_in_order(task, scratch);
        } else {
            self.work_outwards(task, seat, scratch);
        }
        self.gate.fetch_and(!OPEN, Relaxed);
    }

    fn work_outwards(&self, task: &Task<'_>, seat: usize, scratch: *mut u8) {
        let ranges = self.ranges_for(task);
        for step in (0..ranges.len()).take_while(|_| self.gate.load(Relaxed) & OPEN != 0) {
            let range = &ranges[(seat + step) % ranges.len()];
            while let Some(piece) = take(range, step == 0, |left| left.div_ceil(PIECES)) {
                self.run(task, piece, scratch);
            }
        }
    }

    fn work_in_order(&self, task: &Task<'_>, scratch: *mut u8) {
        while !spin_until(|| process::now_ns() >= self.head_start_end.load(Acquire)) {
            // The leader has lost its CPU, perhaps to this thread.
            yield_now();
        }
        let (mut wanted, mut start) = (1, process::now_ns());
        let shares = 2 * self.ranges.len() as u64;
        while let Some(piece) = take(&self.ranges[0], true, |left| left.div_ceil(shares).min(wanted)) {
            let grains = piece.end - piece.start;
            self.run(task, piece, scratch);
            let end = process::now_ns();
            wanted = match end - start {
                spent if spent < ORDERED_PIECE_NS.start => grains * 2,
                spent if spent > ORDERED_PIECE_NS.end => grains.div_ceil(2),
                _ => grains,
            };
            start = end;
        }
    }

    /// A panic stops here, so that a helper still leaves the team and the leader still keeps the task alive for it.
    fn run(&self, task: &Task<'_>, grains: Range<u64>, scratch: *mut u8) {
        let grain = task.grain();
        let units = grains.start * grain..grains.end.saturating_mul(grain).min(task.split.count);
        if process::contain_panic(|| (task.run)(units, scratch)).is_none() {
            self.has_panicked.store(true, Relaxed);
        }
    }

    /// For the leader, after [`Team::work`]: waits for the helpers' last pieces. Returns whether every piece ran to its
    /// end.
    pub fn finish(&self) -> bool {
        if !spin_until(|| self.gate.load(Acquire) == 0) {
            self.gate.fetch_or(LEADER_ASLEEP, AcqRel);
            let is_busy = |_: &mut ()| self.gate.load(Acquire) != LEADER_ASLEEP;
            drop(self.all_left.wait_while(self.bed.lock(), is_busy));
            self.gate.store(0, Relaxed);
        }
        !self.has_panicked.swap(false, Relaxed)
    }

    fn ranges_for(&self, task: &Task<'_>) -> &[Padded<AtomicU64>] {
        &self.ranges[..self.ranges.len().min(task.grains() as usize)]
    }
}

/// `size` is told how many grains are left, and says how many of them to take.
fn take(range: &AtomicU64, from_front: bool, size: impl Fn(u64) -> u64) -> Option<Range<u64>> {
    let mut piece = 0..0;
    let shrink = |packed: u64| {
        let (first, end) = (packed & u64::from(u32::MAX), packed >> 32);
        let size = size(end - first);
        piece = if from_front { first..first + size } else { end - size..end };
        (size > 0).then(|| if from_front { packed + size } else { packed - (size << 32) })
    };
    range.fetch_update(Relaxed, Relaxed, shrink).ok().map(|_| piece)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces_taken_alone(split: Split, seats: usize, seat: usize) -> Vec<Range<u64>> {
        let pieces = Mutex::new(Vec::new());
        let task =
            Task { owner: 0, split, scratch_bytes: 0, suits_guests: true, run: &|piece, _| pieces.lock().push(piece) };
        let team = Team::new(seats);
        // SAFETY: the task outlives `finish`.
        unsafe { team.open(&task) };
        team.begin(&task, std::ptr::null_mut());
        team.work(&task, seat, std::ptr::null_mut());
        team.finish();
        assert!(team.join(|_, _| ()).is_none());
        pieces.into_inner()
    }

    #[test]
    fn a_thread_takes_its_own_range_forwards_and_then_its_neighbour_s_backwards() {
        let pieces = pieces_taken_alone(Split { count: 9, grain: 1, in_order: false }, 3, 1);
        assert_eq!(pieces.iter().map(|piece| piece.start).collect::<Vec<_>>(), [3, 4, 5, 8, 7, 6, 2, 1, 0]);
    }

    #[test]
    fn a_thread_writes_nothing_that_others_use_while_its_own_range_lasts() {
        let (team, own, pieces) = (Team::new(64), 5 << 14..6 << 14, AtomicU32::new(0));
        let others = || {
            let ranges = team.ranges.iter().enumerate().filter(|(seat, _)| *seat != 5);
            (team.gate.load(Relaxed), ranges.map(|(_, range)| range.load(Relaxed)).collect::<Vec<_>>())
        };
        let as_dealt = std::sync::OnceLock::new();
        let run = |piece: Range<u64>, _| {
            if own.contains(&piece.start) {
                assert_eq!(Some(&others()), as_dealt.get());
                pieces.fetch_add(1, Relaxed);
            }
        };
        let split = Split { count: 64 << 14, grain: 1, in_order: false };
        let task = Task { owner: 0, split, scratch_bytes: 0, suits_guests: true, run: &run };
        // SAFETY: the task outlives `finish`.
        unsafe { team.open(&task) };
        as_dealt.set(others()).unwrap();
        team.work(&task, 5, std::ptr::null_mut());
        team.finish();
        assert!((1..70).contains(&pieces.load(Relaxed)), "even its own word is written once in hundreds of groups");
    }

    #[test]
    fn ordered_work_is_taken_from_the_front_whatever_the_seat() {
        for (count, grain, seats) in [(2, 1, 64), (1000, 7, 3), (1 << 20, 1, 4), (u64::MAX, 1, 2)] {
            let pieces = pieces_taken_alone(Split { count, grain, in_order: true }, seats, seats - 1);
            assert_eq!(pieces.iter().try_fold(0, |end, piece| (piece.start == end).then_some(piece.end)), Some(count));
        }
    }

    #[test]
    fn few_pieces_cover_any_count_exactly() {
        for (count, grain, seats) in [(2, 1, 64), (1000, 7, 3), (1 << 20, 1, 4), (u64::MAX, 1, 2)] {
            let mut pieces = pieces_taken_alone(Split { count, grain, in_order: false }, seats, seats - 1);
            pieces.sort_by_key(|piece| piece.start);
            assert_eq!(pieces.iter().try_fold(0, |end, piece| (piece.start == end).then_some(piece.end)), Some(count));
            assert!(pieces.len() < 400);
        }
    }
}
