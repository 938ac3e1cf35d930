//! Which CPUs threads may run on, by the kernel's numbers.

use libc::cpu_set_t;

#[derive(Clone, Copy)]
pub struct Mask(cpu_set_t);

impl Mask {
    pub fn of(cpus: &[u32]) -> Mask {
        // SAFETY: a set is an array of integers, and all zeros is the empty one. `CPU_SET` checks its index.
        unsafe {
            let mut set = std::mem::zeroed();
            cpus.iter().for_each(|&cpu| libc::CPU_SET(cpu as usize, &mut set));
            Mask(set)
        }
    }

    pub fn of_this_thread() -> Option<Mask> {
        Mask::of_thread(0)
    }

    /// The main thread's, which is the one that `taskset` shows.
    pub fn of_process() -> Option<Mask> {
        Mask::of_thread(std::process::id() as libc::pid_t)
    }

    fn of_thread(id: libc::pid_t) -> Option<Mask> {
        let mut mask = Mask::of(&[]);
        // SAFETY: the size is that of the set.
        (unsafe { libc::sched_getaffinity(id, size_of::<cpu_set_t>(), &mut mask.0) } == 0).then_some(mask)
    }

    pub fn cpus(&self) -> Vec<u32> {
        // SAFETY: every index is within the set.
        (0..libc::CPU_SETSIZE as u32).filter(|&cpu| unsafe { libc::CPU_ISSET(cpu as usize, &self.0) }).collect()
    }

    pub fn is_within(&self, other: &Mask) -> bool {
        // SAFETY: a set is an array of integers, and `transmute` checks the size.
        let words = |mask: &Mask| unsafe { std::mem::transmute::<cpu_set_t, [u64; 16]>(mask.0) };
        words(self).iter().zip(words(other)).all(|(ours, theirs)| ours & !theirs == 0)
    }

    /// Fails if the CPUs have since been taken from the process, and then the thread stays where it may run.
    pub fn bind_this_thread(&self) {
        // SAFETY: the size is that of the set.
        unsafe { libc::sched_setaffinity(0, size_of::<cpu_set_t>(), &self.0) };
    }
}

/// Where the calling thread was a moment ago. It takes no system call.
pub fn current_cpu() -> u32 {
    // SAFETY: `sched_getcpu` has no preconditions.
    unsafe { libc::sched_getcpu() as u32 }
}
