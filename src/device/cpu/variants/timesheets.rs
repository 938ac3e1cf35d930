//! Holds the times of a launch's slices until there are enough to be worth taking to their family.
//!
//! A slice can be over in a microsecond. If every thread took the family's lock after each one, a launch on many threads
//! would spend most of its time in the queue for that lock.

use super::trial::Timing;
use crate::device::cpu::affinity::current_cpu;
use crate::device::cpu::pool::Padded;
use crate::sync::Mutex;

/// A sheet is handed in once it covers this long for each thread of the device. So the family's lock is taken about
/// equally often with any number of threads.
const FULL_NS_PER_THREAD: u64 = 40_000;

#[derive(Default)]
pub struct Sheet {
    pub nanoseconds: u64,
    /// Only of those slices that had rivals.
    pub timings: Vec<Timing>,
}

/// A sheet for each thread, found by the CPU that it runs on. Threads that meet at one sheet only lose a little time.
pub struct Timesheets(Box<[Padded<Mutex<Sheet>>]>);

impl Timesheets {
    /// Each sheet starts with room for so many timings, since a thread's first allocation makes system calls.
    pub fn new(threads: usize, timings: usize) -> Timesheets {
        let sheet = || Sheet { nanoseconds: 0, timings: Vec::with_capacity(timings) };
        Timesheets((0..threads).map(|_| Padded(Mutex::new(sheet()))).collect())
    }

    /// Gives the calling thread's sheet if that has filled it.
    pub fn add(&self, timing: Timing, has_rivals: bool) -> Option<Sheet> {
        let mut sheet = self.0[current_cpu() as usize % self.0.len()].lock();
        sheet.nanoseconds += timing.nanoseconds;
        sheet.timings.extend(has_rivals.then_some(timing));
        (sheet.nanoseconds >= FULL_NS_PER_THREAD * self.0.len() as u64).then(|| std::mem::take(&mut *sheet))
    }

    /// For the end of the launch: all that has not been handed in, on one sheet.
    pub fn rest(&self) -> Sheet {
        self.0.iter().fold(Sheet::default(), |mut all, sheet| {
            let sheet = std::mem::take(&mut *sheet.lock());
            all.nanoseconds += sheet.nanoseconds;
            all.timings.extend(sheet.timings);
            all
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_slices_are_handed_in_seldom_and_none_is_lost() {
        let (threads, slices, timing) =
            (16, 2_000, Timing { entrant: 1, nanoseconds: 1_000, items: 64, has_faulted: false });
        let sheets = Timesheets::new(threads, 0);
        let work = || (0..slices).filter_map(|slice| sheets.add(timing, slice % 2 == 0)).collect::<Vec<_>>();
        let mut handed_in: Vec<_> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
        });
        assert!((1..=threads * slices / 640).contains(&handed_in.len()));
        handed_in.push(sheets.rest());
        assert_eq!(handed_in.iter().map(|sheet| sheet.nanoseconds).sum::<u64>(), (threads * slices) as u64 * 1_000);
        assert_eq!(handed_in.iter().map(|sheet| sheet.timings.len()).sum::<usize>(), threads * slices / 2);
    }
}
