//! Runs one launch of a kernel that can have variants.
//!
//! Work-groups are independent, so a launch can change its code between any two of them. While a trial lasts, the launch
//! is cut into slices that the entrants take in turn, and every group still runs exactly once.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use amdocl_abi::variant::Plan;
use serde_json::json;

use super::family::{FIRST_CODE, Family, entrants};
use super::timesheets::{Sheet, Timesheets};
use super::trial::{SAMPLE_NS, Timing};
use super::{BUILDS_PER_RIVAL, HOT_SHARE, Observed, Tuner};
use crate::device::Fault;
use crate::device::cpu::launch::{Groups, Lead};
use crate::process::{self, now_ns, page_faults_of_this_thread};
use crate::settings::{self, Variants};
use crate::trace::{self, Row};

/// Each thread gets about this many slices of a long launch.
const SLICES_PER_THREAD: u64 = 32;

/// A launch that is over this soon has little but overhead, which no variant can save.
const LEAST_NOTED_NS: u64 = 2_000;

/// After such a launch only one in this many is timed. It is prime, so that it falls in with no cycle of launches.
const TINY_LAUNCHES_PER_WATCH: u32 = 17;

impl Tuner {
    /// `groups` is the launch as the first code would run it.
    ///
    /// # Safety
    /// What the launch's arguments name is alive.
    pub unsafe fn run(&self, groups: &Groups, launch: &Observed<'_>, lead: &mut Lead<'_>) -> Result<(), Fault> {
        let may_lock = self.generation == process::generation();
        let mut family = self.family_for(launch);
        if may_lock && settings::get().cpu_variants != Variants::Timed {
            family = family.or_else(|| self.note_unserved(launch, u64::MAX));
            family
                .filter(|family| !family.is_settled() && family.next_unbuilt().is_some())
                .inspect(|it| self.build_and_wait(it));
        }
        let start = trace::is_on().then(now_ns);
        // SAFETY: passed on from the caller. The guard of `family` has passed.
        let run = |groups: &Groups, lead: &mut Lead<'_>| unsafe { groups.run_all(launch.arguments, lead) };
        let outcome = match family {
            Some(family) if family.is_settled() || !may_lock => {
                let winner = family.compiled(family.runnable().trailing_zeros() as usize);
                run(&groups.for_code(winner.code.entry, &winner.needs, self.threads), lead)
            }
            None if !may_lock || !self.has_room() || self.may_look_away() => run(groups, lead),
            // SAFETY: as above.
            _ => unsafe { Watch::new(self, groups, launch, family).run(lead) },
        };
        if let Some((start, family)) = start.zip(self.family_for(launch).filter(|_| may_lock)) {
            let ran: Vec<_> = entrants(family.runnable()).map(|entrant| family.name_of(entrant)).collect();
            let why = family.reason_for(family.runnable().trailing_zeros() as usize);
            let mut details = json!({"code": ran.join(", "), "why": why, "facts": family.facts.to_string()});
            if settings::get().profile_folder.is_some() {
                let plan = |entrant| (entrant != FIRST_CODE).then(|| family.compiled(entrant).plan);
                details["entrants"] = json!((&family.facts, entrants(family.runnable()).map(plan).collect::<Vec<_>>()));
                details["settled"] = family.is_settled().into();
                details["program"] = self.recipe.program_id.as_deref().into();
            }
            Row::of_this_thread().span("variant", &self.recipe.kernel, [start, now_ns()], &details);
        }
        outcome
    }
}

/// A launch that is timed, either to earn its kernel a family or to decide a trial.
struct Watch<'a> {
    tuner: &'a Tuner,
    launch: &'a Observed<'a>,
    groups: Groups,
    /// A long launch may earn its family on the way. `None` inside says that it has asked in vain.
    family: OnceLock<Option<&'a Arc<Family>>>,
    start: u64,
    /// The groups in a slice.
    slice: u64,
    /// Shifts the entrants' turns from launch to launch, so that none always gets the same groups.
    turn: u64,
    timesheets: Timesheets,
    has_news: AtomicBool,
}

impl<'a> Watch<'a> {
    fn new(tuner: &'a Tuner, groups: &Groups, launch: &'a Observed<'a>, family: Option<&'a Arc<Family>>) -> Watch<'a> {
        family.inspect(|family| tuner.start_building(family, launch));
        let threads = tuner.threads as u64;
        let slices = match tuner.last_launch_ns.load(Relaxed) {
            0 => SLICES_PER_THREAD * threads,
            last => (last / (2 * SAMPLE_NS)).clamp(1, SLICES_PER_THREAD) * threads,
        };
        let turn = u64::from(tuner.launches.fetch_add(1, Relaxed));
        let runnable = family.map_or(1 << FIRST_CODE, |family| family.runnable());
        let needs =
            entrants(runnable).map(|entrant| &family.map_or(&tuner.first_code, |it| it.compiled(entrant)).needs);
        let groups = groups.for_trial(needs, tuner.threads);
        let slice = groups.split.count.div_ceil(slices);
        let family = family.map_or_else(OnceLock::new, |family| Some(family).into());
        // The ends of a thread's pieces cut its slices further.
        let timings = if runnable.count_ones() > 1 { 4 * SLICES_PER_THREAD as usize } else { 0 };
        let timesheets = Timesheets::new(tuner.threads, timings);
        Watch { tuner, launch, groups, family, start: now_ns(), slice, turn, timesheets, has_news: false.into() }
    }

    /// # Safety
    /// What the launch's arguments name is alive.
    unsafe fn run(&self, lead: &mut Lead<'_>) -> Result<(), Fault> {
        let outcome = lead(self.groups.split, self.groups.scratch_bytes, &|mut piece, scratch| {
            while !piece.is_empty() {
                let end = piece.end.min((piece.start / self.slice + 1) * self.slice);
                // SAFETY: passed on from the caller, and `lead` gives scratch memory of the size that it was asked for.
                unsafe { self.run_slice(std::mem::replace(&mut piece.start, end)..end, scratch) };
            }
        });
        let (tuner, elapsed) = (self.tuner, now_ns() - self.start);
        tuner.last_launch_ns.store(elapsed.max(1), Relaxed);
        self.family.get().copied().flatten().inspect(|family| self.hand_in(family, &self.timesheets.rest()));
        match self.family.get() {
            Some(Some(family)) if self.has_news.load(Relaxed) => {
                family.end_launch();
                // A short launch brings little news, and is followed by many more.
                if family.is_settled() || elapsed > 10 * SAMPLE_NS {
                    tuner.remember();
                }
            }
            None if elapsed >= LEAST_NOTED_NS => {
                _ = tuner.note_unserved(self.launch, elapsed).inspect(|it| tuner.start_building(it, self.launch))
            }
            _ => {}
        }
        outcome
    }

    /// # Safety
    /// As for [`Groups::run`].
    unsafe fn run_slice(&self, slice: Range<u64>, scratch: *mut u8) {
        let (tuner, start) = (self.tuner, now_ns());
        if start - self.start >= tuner.warm_ns() {
            self.family.get_or_init(|| {
                tuner.note_unserved(self.launch, start - self.start).inspect(|it| tuner.start_building(it, self.launch))
            });
        }
        let family = self.family.get().copied().flatten();
        let suits = |&entrant: &usize| family.is_some_and(|family| self.groups.suits(&family.compiled(entrant).needs));
        let suitable = entrants(family.map_or(0, |family| family.runnable())).filter(suits);
        let (count, number) = (suitable.clone().count().max(1) as u64, slice.start / self.slice);
        // Slices that are a whole number of turns apart, as in one column of a grid, go to different entrants.
        let entrant =
            suitable.clone().nth(((number + number / count + self.turn) % count) as usize).unwrap_or(FIRST_CODE);
        let entry = family.map_or(&tuner.first_code, |family| family.compiled(entrant)).code.entry;
        let items = self.groups.items_in(slice.clone());
        let has_rivals = count > 1 && settings::get().cpu_variants == Variants::Timed;
        let faults = has_rivals.then(page_faults_of_this_thread);
        let start = if has_rivals { now_ns() } else { start };
        // SAFETY: passed on from the caller. The family's facts hold, and the groups and the scratch suit the entrant.
        unsafe { self.groups.run_with(entry, slice, self.launch.arguments.as_ptr(), scratch) };
        if let Some(family) = family.filter(|family| !family.is_settled()) {
            let nanoseconds = now_ns() - start;
            let has_faulted = faults.is_some_and(|before| page_faults_of_this_thread() != before);
            let timing = Timing { entrant, nanoseconds, items, has_faulted };
            self.timesheets.add(timing, has_rivals).inspect(|full| self.hand_in(family, full));
        }
    }

    fn hand_in(&self, family: &Arc<Family>, sheet: &Sheet) {
        self.tuner.note_trial_time(family, sheet.nanoseconds);
        if !sheet.timings.is_empty() && family.record_slices(&sheet.timings) {
            self.has_news.store(true, Relaxed);
        }
    }
}

impl Tuner {
    fn may_look_away(&self) -> bool {
        let was_tiny = (1..LEAST_NOTED_NS).contains(&self.last_launch_ns.load(Relaxed));
        was_tiny && !self.launches.fetch_add(1, Relaxed).is_multiple_of(TINY_LAUNCHES_PER_WATCH)
    }

    fn start_building(&self, family: &Arc<Family>, launch: &Observed<'_>) {
        if family.is_being_built.swap(true, Relaxed) {
            return;
        }
        let Plan { width, form } = self.first_code.plan;
        let row = if launch.is_regrouped { launch.grid.global_size } else { launch.grid.group_size }[form.axis];
        let fills_vectors = 8 * row >= 7 * row.next_multiple_of(width.into());
        let wait = if self.gains_little && fills_vectors {
            BUILDS_PER_RIVAL * self.build_ns
        } else {
            self.build_ns / HOT_SHARE
        };
        family.until_next_build_ns.store(wait as i64, Relaxed);
    }
}
