//! A seat for each compute unit: where its worker runs, whether it is awake, and whom to wake.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use super::spin::{Padded, idle_until};
use crate::device::cpu::affinity::{Mask, current_cpu};
use crate::sync::{AtomicU8, AtomicU32, AtomicUsize, Condvar, Mutex};

/// Each thread that joins a team wakes this many more, so that no one makes all the system calls.
const RECRUITS: usize = 2;

const BUSY: u8 = 0;
const SPINNING: u8 = 1;
const ASLEEP: u8 = 2;

#[derive(Clone)]
pub enum Binding {
    /// Each worker stays on its CPU. Together they cover the process's mask, so any host thread may be a guest.
    Pinned,
    /// As `Pinned`, but on only some of the CPUs, and work must not run elsewhere.
    Confined,
    /// Workers move freely among these CPUs.
    Floating(Vec<u32>),
}

#[derive(Default)]
struct Seat {
    cpu: u32,
    state: AtomicU8,
    bed: Mutex<()>,
    bell: Condvar,
    /// Host threads that are working or spinning in the worker's place.
    guests: Padded<AtomicU32>,
}

pub struct Seats {
    seats: Box<[Seat]>,
    binding: Binding,
    mask: Mask,
    seat_of_cpu: Box<[Option<usize>]>,
    sleepers: Padded<AtomicUsize>,
    /// The CPU that the host last called from.
    host_cpu: Padded<AtomicU32>,
}

impl Seats {
    pub fn new(cpus: &[u32], binding: Binding) -> Seats {
        let pinned = if let Binding::Floating(_) = binding { &[] } else { cpus };
        let highest = pinned.iter().copied().max().unwrap_or(0);
        Seats {
            seats: cpus.iter().map(|&cpu| Seat { cpu, ..Seat::default() }).collect(),
            binding,
            mask: Mask::of(cpus),
            seat_of_cpu: (0..=highest).map(|cpu| pinned.iter().position(|&it| it == cpu)).collect(),
            sleepers: Padded::default(),
            host_cpu: Padded(u32::MAX.into()),
        }
    }

    pub fn count(&self) -> usize {
        self.seats.len()
    }

    /// The seat whose worker is pinned where the calling thread is running.
    pub fn here(&self) -> Option<usize> {
        *self.seat_of_cpu.get(current_cpu() as usize)?
    }

    /// Makes the calling thread the seat's worker.
    pub fn occupy(&self, seat: usize) {
        match &self.binding {
            Binding::Floating(cpus) => Mask::of(cpus).bind_this_thread(),
            Binding::Pinned | Binding::Confined => Mask::of(&[self.seats[seat].cpu]).bind_this_thread(),
        }
    }

    /// Notes that the host is at work on the calling thread's CPU, where spinning would be in its way.
    pub fn note_host(&self) {
        let cpu = current_cpu();
        if self.host_cpu.load(Relaxed) != cpu {
            self.host_cpu.store(cpu, Relaxed);
        }
    }

    /// Gives the calling thread a seat, if it may run this device's work.
    pub fn admit_guest(&self) -> Option<usize> {
        let stays_within = || Mask::of_this_thread().is_some_and(|own| own.is_within(&self.mask));
        let seat = match self.binding {
            Binding::Pinned => self.here()?,
            Binding::Confined => self.here().filter(|_| stays_within())?,
            Binding::Floating(_) => self.count() - 1,
        };
        self.seats[seat].guests.fetch_add(1, SeqCst);
        Some(seat)
    }

    /// The worker takes over if `has_work` holds once the seat is free.
    pub fn dismiss_guest(&self, seat: usize, has_work: impl FnOnce() -> bool) {
        if self.seats[seat].guests.fetch_sub(1, SeqCst) == 1 && has_work() {
            self.wake(seat);
        }
    }

    pub fn has_guest(&self, seat: usize) -> bool {
        self.seats[seat].guests.load(SeqCst) > 0
    }

    /// For the seat's worker: whether work came while it was worth spinning for.
    pub fn spin(&self, seat: usize, has_work: impl Fn() -> bool) -> bool {
        self.seats[seat].state.store(SPINNING, SeqCst);
        let found = idle_until(has_work, || self.host_cpu.load(Relaxed) == current_cpu());
        self.seats[seat].state.store(BUSY, SeqCst);
        found
    }

    /// For the seat's worker: sleeps until it is woken, unless work has just come.
    pub fn sleep(&self, seat: usize, has_work: impl Fn() -> bool) {
        let Seat { state, bed, bell, .. } = &self.seats[seat];
        self.sleepers.fetch_add(1, SeqCst);
        state.store(ASLEEP, SeqCst);
        if has_work() {
            state.store(BUSY, SeqCst);
        }
        drop(bell.wait_while(bed.lock(), |()| state.load(Acquire) == ASLEEP));
        self.sleepers.fetch_sub(1, SeqCst);
    }

    /// Sees that some worker will look for work, if possible not the one that competes with the caller at `here`.
    pub fn call_one(&self, here: Option<usize>) {
        let mut others = self.after(here.unwrap_or(0)).chain(here.is_none().then_some(0));
        let is_spinning = |seat: usize| self.seats[seat].state.load(SeqCst) == SPINNING;
        if !others.clone().any(is_spinning)
            && !others.any(|seat| self.wake(seat))
            && let Some(seat) = here
        {
            self.wake(seat);
        }
    }

    /// Wakes a few more workers for a team.
    pub fn recruit(&self, from: usize) {
        if self.sleepers.load(SeqCst) > 0 {
            self.after(from).filter(|&seat| !self.has_guest(seat) && self.wake(seat)).take(RECRUITS).for_each(drop);
        }
    }

    pub fn wake_all(&self) {
        (0..self.count()).for_each(|seat| _ = self.wake(seat));
    }

    /// Whether the worker was asleep.
    fn wake(&self, seat: usize) -> bool {
        let Seat { state, bed, bell, .. } = &self.seats[seat];
        let was_asleep = state.load(SeqCst) == ASLEEP && state.compare_exchange(ASLEEP, BUSY, SeqCst, SeqCst).is_ok();
        if was_asleep {
            drop(bed.lock());
            bell.notify_all();
        }
        was_asleep
    }

    /// The other seats, nearest first.
    fn after(&self, seat: usize) -> impl Iterator<Item = usize> + Clone {
        (seat + 1..self.count()).chain(0..seat)
    }
}
