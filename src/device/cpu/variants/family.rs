//! The variants of a kernel that share one set of facts, and which of them are still worth running.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};
use std::sync::{Arc, OnceLock};

use amdocl_abi::cpu::Needs;
use amdocl_abi::variant::{Facts, Plan};
use serde::{Deserialize, Serialize};

use super::trial::{Standing, Timing, Trial};
use crate::device::cpu::code::Code;
use crate::sync::Mutex;

/// Entrants are numbered: the kernel's first code, the plan with the lowest price, and then its rivals.
pub const FIRST_CODE: usize = 0;
const FAVOURITE: usize = 1;
const MOST_ENTRANTS: usize = 16;

#[derive(Clone)]
pub struct Compiled {
    pub code: Arc<Code>,
    pub needs: Needs,
    pub plan: Plan,
}

/// What the cache keeps of a family.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub facts: Facts,
    /// The plans of the entrants after the favourite, once the compiler has named them.
    pub rivals: Option<Vec<Plan>>,
    pub trial: Trial,
    /// The longest that one of its entrants has taken to compile.
    pub build_ns: u64,
    /// In some run its launches took long enough to earn a build.
    pub is_hot: bool,
}

pub struct Family {
    pub facts: Facts,
    record: Mutex<Record>,
    compiled: [OnceLock<Compiled>; MOST_ENTRANTS],
    /// As bits, the entrants that are still in and have code. Launches read this without a lock.
    runnable: AtomicU32,
    is_settled: AtomicBool,
    /// A more general family has taken this one's place before its trial ended.
    pub is_retired: AtomicBool,
    pub is_being_built: AtomicBool,
    /// How long all threads have yet to spend in the kernel before the next entrant is compiled. Not above 0 during a build.
    pub until_next_build_ns: AtomicI64,
}

impl Record {
    pub fn new(facts: Facts) -> Record {
        let mut trial = Trial::default();
        trial.grow_to(FAVOURITE + 1);
        Record { facts, rivals: None, trial, build_ns: 0, is_hot: false }
    }
}

impl Family {
    pub fn new(record: Record, first_code: Compiled) -> Family {
        let family = Family {
            facts: record.facts.clone(),
            record: Mutex::new(record),
            compiled: Default::default(),
            runnable: 0.into(),
            is_settled: false.into(),
            is_retired: false.into(),
            is_being_built: false.into(),
            until_next_build_ns: 0.into(),
        };
        family.enter(FIRST_CODE, Some(first_code), &[]);
        family
    }

    /// Gives an entrant its code, or puts it out if it has none. The favourite brings its `rivals`.
    pub fn enter(&self, entrant: usize, compiled: Option<Compiled>, rivals: &[Plan]) {
        let mut record = self.record.lock();
        match compiled {
            Some(compiled) => _ = self.compiled[entrant].set(compiled),
            None => record.trial.standings[entrant] = Standing::Out(f32::INFINITY),
        }
        if entrant == FAVOURITE && record.rivals.is_none() {
            let rivals = &rivals[..rivals.len().min(MOST_ENTRANTS - FAVOURITE - 1)];
            record.trial.grow_to(FAVOURITE + 1 + rivals.len());
            record.rivals = Some(rivals.to_vec());
        }
        self.publish(&record);
    }

    /// Returns whether that is news.
    pub fn make_hot(&self) -> bool {
        !std::mem::replace(&mut self.record.lock().is_hot, true)
    }

    pub fn note_build(&self, nanoseconds: u64) {
        let mut record = self.record.lock();
        record.build_ns = record.build_ns.max(nanoseconds);
    }

    pub fn exclude(&self, entrant: usize) {
        self.enter(entrant, None, &[]);
    }

    /// Returns whether the trial has moved on.
    pub fn record_slices(&self, timings: &[Timing]) -> bool {
        let mut record = self.record.lock();
        let is_news = record.trial.record(timings);
        self.publish(&record);
        is_news
    }

    pub fn end_launch(&self) {
        let mut record = self.record.lock();
        record.trial.judge();
        self.publish(&record);
    }

    fn publish(&self, record: &Record) {
        let has_code = |&entrant: &usize| self.compiled[entrant].get().is_some();
        let (remaining, built) =
            (record.trial.remaining(), (0..MOST_ENTRANTS).filter(has_code).map(|it| 1 << it).sum::<u32>());
        // The first code stands in while no other entrant that is left has any.
        self.runnable.store(Some(remaining & built).filter(|&some| some != 0).unwrap_or(1 << FIRST_CODE), Release);
        self.is_settled.store(remaining.count_ones() <= 1 && remaining & !built == 0, Release);
    }

    /// The entrants that need code, with their plans. The favourite's is the compiler's to choose.
    pub fn unbuilt(&self) -> Vec<(usize, Option<Plan>)> {
        let record = self.record.lock();
        let plan = |entrant: usize| record.rivals.as_ref()?.get(entrant.checked_sub(FAVOURITE + 1)?).copied();
        let lacking = entrants(record.trial.remaining()).filter(|&entrant| self.compiled[entrant].get().is_none());
        lacking.map(|entrant| (entrant, plan(entrant))).collect()
    }

    pub fn next_unbuilt(&self) -> Option<(usize, Option<Plan>)> {
        self.unbuilt().first().copied()
    }

    pub fn runnable(&self) -> u32 {
        self.runnable.load(Acquire)
    }

    pub fn is_settled(&self) -> bool {
        self.is_settled.load(Acquire)
    }

    pub fn is_current(&self) -> bool {
        !self.is_retired.load(Relaxed)
    }

    /// Only for an entrant that has been runnable.
    pub fn compiled(&self, entrant: usize) -> &Compiled {
        self.compiled[entrant].get().expect("a runnable entrant has code")
    }

    pub fn record(&self) -> Record {
        self.record.lock().clone()
    }

    /// Says why `entrant` runs.
    pub fn reason_for(&self, entrant: usize) -> String {
        let standings = self.record().trial.standings;
        let beaten = |(other, standing): (usize, &Standing)| match *standing {
            Standing::Out(ratio) if ratio.is_finite() => {
                Some(format!("{} took {ratio:.2} times as long", self.name_of(other)))
            }
            _ => None,
        };
        let beaten: Vec<_> = standings.iter().enumerate().filter_map(beaten).collect();
        match (self.runnable().count_ones(), entrant) {
            (2.., _) => "it is being timed".into(),
            _ if !beaten.is_empty() => beaten.join("; "),
            (_, FIRST_CODE) => "no variant is ready".into(),
            _ => "it has the lowest price".into(),
        }
    }

    pub fn name_of(&self, entrant: usize) -> String {
        let rival = || self.record().rivals?.get(entrant.checked_sub(FAVOURITE + 1)?).copied();
        match self.compiled[entrant].get().map(|compiled| compiled.plan).or_else(rival) {
            Some(plan) if entrant == FIRST_CODE => format!("the first code ({plan})"),
            Some(plan) => format!("the variant ({plan})"),
            None => "the variant with the lowest price".into(),
        }
    }
}

/// The numbers of the bits that are set.
pub fn entrants(set: u32) -> impl Iterator<Item = usize> + Clone {
    (0..MOST_ENTRANTS).filter(move |entrant| set >> entrant & 1 == 1)
}
