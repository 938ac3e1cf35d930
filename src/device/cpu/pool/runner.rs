//! Leading a team, and joining another's.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::Shared;
use super::spin::Padded;
use super::team::{Task, Team};
use crate::device::Fault;
use crate::device::cpu::memory::Scratch;
use crate::sync::AtomicU64;

/// The fault of a command in which the driver panicked.
pub fn panicked() -> Fault {
    Fault("an internal error in the driver; AMDOCL_LOG=1 shows where".into())
}

/// A pool's teams, each with a bit in two masks.
pub struct Teams {
    all: [OnceLock<Box<Team>>; 64],
    led: Padded<AtomicU64>,
    /// Those that may have pieces left.
    open: Padded<AtomicU64>,
}

impl Teams {
    pub fn new() -> Teams {
        Teams { all: [const { OnceLock::new() }; 64], led: Padded::default(), open: Padded::default() }
    }

    pub fn any_open(&self) -> bool {
        self.open.load(SeqCst) != 0
    }

    /// Makes the caller the leader of a team that has none.
    fn claim(&self) -> Option<usize> {
        let before = self.led.fetch_update(Acquire, Relaxed, |led| Some(led | led.checked_add(1)?));
        before.ok().map(|led| led.trailing_ones() as usize)
    }

    /// Only for a member of the team, since its index is reused once all have left.
    fn withdraw(&self, index: usize) {
        if self.open.load(Relaxed) >> index & 1 == 1 {
            self.open.fetch_and(!(1 << index), SeqCst);
        }
    }

    /// In an order that differs between seats, so that each team gets some helpers.
    fn open_indices(&self, seat: usize) -> impl Iterator<Item = usize> + use<> {
        let open = self.open.load(SeqCst);
        let indices = (0..64 - open.leading_zeros() as usize).filter(move |index| open >> index & 1 == 1);
        let first = seat.checked_rem(open.count_ones() as usize).unwrap_or(0);
        indices.clone().skip(first).chain(indices.take(first))
    }
}

/// A thread while it works for a pool.
pub struct Runner<'a> {
    pub shared: &'a Shared,
    pub seat: usize,
    pub scratch: &'a mut Scratch,
    pub is_guest: bool,
}

impl Runner<'_> {
    /// Runs all of `task`, with whoever comes to help.
    pub fn lead(&mut self, task: &Task<'_>) -> Result<(), Fault> {
        let starved =
            || format!("there was no memory for a work-group's {} local and private bytes", task.scratch_bytes);
        let scratch = self.scratch.reserve(task.scratch_bytes).ok_or_else(|| Fault(starved().into()))?;
        let Shared { teams, seats, .. } = self.shared;
        let is_worth_sharing = task.split.count > task.split.grain && seats.count() > 1;
        let Some(index) = is_worth_sharing.then(|| teams.claim()).flatten() else {
            (task.run)(0..task.split.count, scratch);
            return Ok(());
        };
        let team = teams.all[index].get_or_init(|| Box::new(Team::new(seats.count())));
        // SAFETY: `claim` made this thread the only leader, and `finish` follows.
        unsafe { team.open(task) };
        teams.open.fetch_or(1 << index, SeqCst);
        seats.recruit(self.seat);
        team.begin(task, scratch);
        team.work(task, self.seat, scratch);
        teams.withdraw(index);
        let is_whole = team.finish();
        teams.led.fetch_and(!(1 << index), Release);
        if is_whole { Ok(()) } else { Err(panicked()) }
    }

    /// Joins an open team, of `owner` if one is given, provided that `is_wanted` holds once its task cannot end.
    /// Returns whether it did.
    pub fn help(&mut self, owner: Option<usize>, is_wanted: impl Fn() -> bool) -> bool {
        let Shared { teams, seats, .. } = self.shared;
        teams.open_indices(self.seat).any(|index| {
            let team = teams.all[index].wait();
            let help = |task: &Task<'_>, helpers: u64| {
                let is_fit = owner.is_none_or(|owner| owner == task.owner) && (task.suits_guests || !self.is_guest);
                let scratch = (is_fit && is_wanted()).then(|| self.scratch.reserve(task.scratch_bytes))??;
                if helpers + 1 < task.grains() {
                    seats.recruit(self.seat);
                }
                team.work(task, self.seat, scratch);
                teams.withdraw(index);
                Some(())
            };
            team.join(help).flatten().is_some()
        })
    }
}
