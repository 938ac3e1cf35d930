//! Gives a kernel code that fits its launches. `docs/vectorizer.md` tells the whole story.
//!
//! A kernel starts with code that assumes next to nothing. Once it has run for a while, what its launches had in
//! common becomes the facts of a *family* of variants. These are compiled in the background and timed on slices of real
//! launches, and the fastest takes over. The cache remembers facts and times for the program's next run.

mod family;
mod observed;
mod run;
mod timesheets;
mod trial;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock, Weak, mpsc};
use std::time::SystemTime;

use amdocl_abi::kernel::KernelCode;
use amdocl_abi::variant::{Facts, Field, Plan, Variant};

use self::family::{Compiled, FIRST_CODE, Family, Record};
pub use self::observed::Observed;
use super::affinity::Mask;
use super::code::Code;
use super::pool::guest::LARGEST_FRAME_BYTES;
use crate::process::{Background, Lazy};
use crate::settings::Variants;
use crate::sync::Mutex;
use crate::toolchain::{self, Recipe};
use crate::{log, process, settings};

/// This bounds the code that one kernel can have, and the time that its guards take.
const MOST_FAMILIES: usize = 8;

/// A variant takes about this long to compile, and this much more for each byte of the first code.
const BUILD_NS: u64 = 30_000_000;
const BUILD_NS_PER_BYTE: u64 = 6_000;

/// Launches that have taken this long on two threads get a family, so that the next run need not start with a draft. With
/// many threads it is up to four times less.
const WARM_NS: u64 = 400_000;

/// The favourite is compiled once the kernel has used this share of the CPU time that that takes.
const HOT_SHARE: u64 = 25;
/// And this share more, if other kernels are still getting their first code.
const BUSY_SHARE: u64 = 2;

/// The compiler slows a kernel that wants every core, even at the lowest priority. So a rival is compiled only once the
/// kernel has used this many times the CPU time that the last build took. So is the favourite, if it is likely to gain little.
const BUILDS_PER_RIVAL: u64 = 8;

/// What is left of the time that this process may wait for variants that an earlier run wanted and did not live to get.
/// Less would not shorten the waiting, but spread it over more runs, which would be slow besides.
static PATIENCE_NS: AtomicU64 = AtomicU64::new(6_000_000_000);
const LONGEST_WAIT_FOR_A_FAVOURITE_NS: u64 = 2_000_000_000;

/// The favourite replaces a draft, but a rival only may do better. So it is not worth a long wait, and it leaves most of
/// the patience to the favourites of the kernels that come later.
const LONGEST_WAIT_FOR_A_RIVAL_NS: u64 = 600_000_000;
const PATIENCE_FOR_FAVOURITES_NS: u64 = 4_000_000_000;

fn in_background(task: impl FnOnce() + Send + 'static) {
    static THREAD: Background = Background::new("amdocl-variants");
    THREAD.post(1, || {
        // A pinned worker may have started this thread, whose one CPU the compiler would inherit in turn.
        Mask::of_process().inspect(|mask| mask.bind_this_thread());
        task();
    });
}

pub struct Tuner {
    this: Weak<Tuner>,
    recipe: Recipe,
    first_code: Compiled,
    steering: Vec<Field>,
    gains_little: bool,
    local_bytes: u64,
    threads: usize,
    build_ns: u64,
    /// Filled from the front. Earlier families assume more.
    families: [OnceLock<Arc<Family>>; MOST_FAMILIES],
    /// For each group size, what the launches that no family took had in common, and how long they ran.
    unserved: Mutex<Vec<(Facts, u64)>>,
    /// The wall time of the last launch that was watched, or 0 before the first.
    last_launch_ns: AtomicU64,
    launches: AtomicU32,
    /// In a forked child this is another number, and the locks above may be held for ever.
    generation: u32,
}

impl Tuner {
    /// `None` for a kernel that keeps its first code. `loaded` is `code`, in memory.
    pub fn new(code: &KernelCode, loaded: &Arc<Code>, recipe: Recipe, threads: usize) -> Option<Arc<Tuner>> {
        let choices = code.choices.as_ref().filter(|_| settings::get().cpu_variants != Variants::None)?;
        let first_code = Compiled { code: loaded.clone(), needs: code.cpu?, plan: choices.plan };
        let tuner = Arc::new_cyclic(|this| Tuner {
            this: this.clone(),
            recipe,
            first_code,
            steering: choices.steering.clone(),
            gains_little: choices.gains_little,
            local_bytes: code.local_bytes,
            threads,
            build_ns: BUILD_NS + BUILD_NS_PER_BYTE * code.image.len() as u64,
            families: Default::default(),
            unserved: Mutex::default(),
            last_launch_ns: 0.into(),
            launches: 0.into(),
            generation: process::generation(),
        });
        if settings::get().cpu_variants == Variants::Timed {
            tuner.recall();
        }
        Some(tuner)
    }

    fn all_families(&self) -> impl Iterator<Item = &Arc<Family>> {
        self.families.iter().map_while(OnceLock::get)
    }

    fn family_for(&self, launch: &Observed<'_>) -> Option<&Arc<Family>> {
        self.all_families().find(|family| family.is_current() && launch.satisfies(&family.facts))
    }

    fn has_room(&self) -> bool {
        self.families[MOST_FAMILIES - 1].get().is_none()
    }

    fn warm_ns(&self) -> u64 {
        WARM_NS / (self.threads as u64 / 2).clamp(1, 4)
    }

    /// Notes time that the first code has spent on `launch`, and gives the launch's family if it has earned one.
    fn note_unserved(&self, launch: &Observed<'_>, nanoseconds: u64) -> Option<&Arc<Family>> {
        let mut unserved = self.unserved.lock();
        if let Some(family) = self.family_for(launch) {
            return Some(family);
        }
        let own_facts = || launch.facts(&self.steering, self.threads);
        let index =
            unserved.iter().position(|(facts, _)| facts.group_size == launch.group_size()).unwrap_or_else(|| {
                unserved.truncate(MOST_FAMILIES);
                unserved.insert(0, (own_facts(), 0));
                0
            });
        let (facts, spent) = &mut unserved[index];
        if !launch.satisfies(facts) {
            *facts = facts.common(&own_facts());
        }
        *spent = spent.saturating_add(nanoseconds);
        let slot = self.families.iter().find(|slot| slot.get().is_none()).filter(|_| *spent >= self.warm_ns())?;

        // A value that has changed once is likely to change again, so each new family assumes less than the last.
        let mut facts = unserved.swap_remove(index).0;
        let earlier: Vec<_> =
            self.all_families().filter(|family| family.facts.group_size == facts.group_size).collect();
        for family in earlier {
            facts = facts.common(&family.facts);
            family.is_retired.store(!family.is_settled(), Relaxed);
        }
        log!("kernel `{}` gets variants for {facts}", self.recipe.kernel);
        let family = slot.get_or_init(|| Arc::new(Family::new(Record::new(facts), self.first_code.clone())));
        self.remember();
        Some(family)
    }

    /// Has the next entrant of `family` compiled, if one lacks code.
    fn build_next_in_background(&self, family: &Arc<Family>) {
        if family.make_hot() {
            self.remember();
            // The next launch may be waiting for another kernel's first code, and this kernel may never run again. So it
            // takes a core from that work only once it has shown that it goes on.
            if toolchain::is_working_ahead() {
                return family.until_next_build_ns.store((self.build_ns / BUSY_SHARE) as i64, Relaxed);
            }
        }
        let (tuner, family) = (self.this.clone(), family.clone());
        in_background(move || {
            let tuner = tuner.upgrade().filter(|_| family.is_current());
            if let Some((tuner, (entrant, plan))) = tuner.zip(family.next_unbuilt()) {
                let took = tuner.build(&family, entrant, plan);
                family.until_next_build_ns.store((BUILDS_PER_RIVAL * took) as i64, Relaxed);
                tuner.remember();
            }
        });
    }

    /// Notes time that the kernel has run during a trial, which earns the favourite its rivals one by one.
    fn note_trial_time(&self, family: &Arc<Family>, nanoseconds: u64) {
        let left = family.until_next_build_ns.fetch_sub(nanoseconds as i64, Relaxed);
        if (1..=nanoseconds as i64).contains(&left) {
            self.build_next_in_background(family);
        }
    }

    /// Waits until every entrant of `family` has its code, as the settings that make runs repeatable ask.
    fn build_and_wait(&self, family: &Arc<Family>) {
        let (tuner, family, (done, wait)) = (self.this.clone(), family.clone(), mpsc::channel::<()>());
        in_background(move || {
            while let (Some(tuner), Some((entrant, plan))) = (tuner.upgrade(), family.next_unbuilt()) {
                tuner.build(&family, entrant, plan);
            }
            if settings::get().cpu_variants == Variants::Priced {
                family.exclude(FIRST_CODE);
            }
            drop(done);
        });
        _ = wait.recv();
    }

    /// Returns the nanoseconds that it took.
    fn build(&self, family: &Family, entrant: usize, plan: Option<Plan>) -> u64 {
        let start = process::now_ns();
        self.admit(family, entrant, self.recipe.make(Variant { facts: family.facts.clone(), plan }));
        let took = process::now_ns() - start;
        family.note_build(took);
        took
    }

    fn admit(&self, family: &Family, entrant: usize, made: Result<KernelCode, String>) {
        let load = |code: KernelCode| {
            let (needs, choices) = code.cpu.zip(code.choices.clone()).ok_or("it is not a variant for a CPU")?;
            let group =
                family.facts.group_size.map_or(self.first_code.needs.largest_group(), |size| size.iter().product());
            // What the kernel has reported, and what launches have been checked against, must hold for the variant too.
            if code.local_bytes > self.local_bytes
                || code.max_group_size < group
                || needs.stack_bytes > self.first_code.needs.stack_bytes.max(LARGEST_FRAME_BYTES)
            {
                return Err("it needs more memory than the first code".to_owned());
            }
            let code = Code::load(&code).map_err(|error| error.to_string())?;
            Ok((Compiled { code, needs, plan: choices.plan }, choices))
        };
        match made.and_then(load) {
            Ok((compiled, choices)) => {
                let wanted = match settings::get().cpu_variants {
                    Variants::Timed => choices.contenders,
                    Variants::All => choices.rivals.len(),
                    Variants::Priced | Variants::None => 0,
                };
                family.enter(entrant, Some(compiled), &choices.rivals[..wanted]);
            }
            Err(why) => {
                log!("kernel `{}` goes without {}: {}", self.recipe.kernel, family.name_of(entrant), why.trim_end());
                family.exclude(entrant);
            }
        }
    }

    /// The first code stands for the kernel here. Should two kernels share it, they only share each other's guesses.
    fn cache_key(&self) -> (&str, [u8; 32], usize) {
        ("variants", self.first_code.code.hash.into(), self.threads)
    }

    fn remember(&self) {
        let tuner = self.this.upgrade().filter(|_| settings::get().cpu_variants == Variants::Timed);
        let Some(tuner) = tuner else { return };
        // A note must not wait behind a build, since the program may end first.
        static WRITER: Background = Background::new("amdocl-variants");
        WRITER.post(1, move || {
            let current = tuner.all_families().filter(|family| family.is_current());
            let records: Vec<_> = current.map(|family| family.record()).collect();
            toolchain::remember(&tuner.cache_key(), &(SystemTime::now(), records));
        });
    }

    /// Takes up the families of earlier runs. Half the slots stay free for launches that those runs never made.
    fn recall(&self) {
        static RUN_BEGAN: Lazy<SystemTime> = Lazy::new(SystemTime::now);
        let (began, note) = (*RUN_BEGAN, toolchain::recall::<(SystemTime, Vec<Record>)>(&self.cache_key()));
        let Some((written, records)) = note else { return };
        // A program that makes one kernel again and again, or many ranks of one, are still in their first run.
        let may_wait = |family: &Family, is_rival: bool| {
            let Record { build_ns, is_hot, .. } = family.record();
            let expected = self.build_ns.max(build_ns);
            let patience = PATIENCE_NS.load(Relaxed);
            let longest = match (is_rival, is_hot) {
                (false, _) => patience.min(LONGEST_WAIT_FOR_A_FAVOURITE_NS),
                (true, true) => patience.saturating_sub(PATIENCE_FOR_FAVOURITES_NS).min(LONGEST_WAIT_FOR_A_RIVAL_NS),
                (true, false) => 0,
            };
            written < began && expected <= longest
        };
        let latest = records.len().saturating_sub(MOST_FAMILIES / 2);
        for (slot, record) in self.families.iter().zip(records.into_iter().skip(latest)) {
            let family = slot.get_or_init(|| Arc::new(Family::new(record, self.first_code.clone())));
            while let Some((entrant, plan)) = family.next_unbuilt() {
                let variant = Variant { facts: family.facts.clone(), plan };
                if let Some(code) = self.recipe.find_cached(variant) {
                    self.admit(family, entrant, Ok(code));
                } else if may_wait(family, plan.is_some()) {
                    let later = family.unbuilt().into_iter().skip(1);
                    later.for_each(|(_, plan)| self.recipe.start(Variant { facts: family.facts.clone(), plan }));
                    let waited = self.build(family, entrant, plan);
                    _ = PATIENCE_NS.fetch_update(Relaxed, Relaxed, |left| Some(left.saturating_sub(waited)));
                } else {
                    break;
                }
            }
        }
    }
}
