//! Which CPUs threads may run on, by the kernel's numbers.

use std::io;

use smallvec::{SmallVec, smallvec};

/// The size of glibc's `cpu_set_t`, for 1,024 CPUs. Larger masks go on the heap.
const USUAL_WORDS: usize = 16;

/// Far more than the 8,192 CPUs that Linux can be built for.
const MOST_WORDS: usize = 1 << 12;

#[derive(Clone)]
pub struct Mask(SmallVec<[u64; USUAL_WORDS]>);

impl Mask {
    pub fn of(cpus: &[u32]) -> Mask {
        let mut words = smallvec![0; cpus.iter().max().map_or(0, |&last| last as usize / 64 + 1)];
        cpus.iter().for_each(|&cpu| words[cpu as usize / 64] |= 1 << (cpu % 64));
        Mask(words)
    }

    pub fn of_this_thread() -> Option<Mask> {
        Mask::of_thread(0)
    }

    /// The main thread's, which is the one that `taskset` shows.
    pub fn of_process() -> Option<Mask> {
        Mask::of_thread(std::process::id() as libc::pid_t)
    }

    fn of_thread(id: libc::pid_t) -> Option<Mask> {
        Mask::read(|words| {
            // SAFETY: the size is that of the words.
            match unsafe { libc::sched_getaffinity(id, size_of_val(words), words.as_mut_ptr().cast()) } {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        })
    }

    /// The kernel refuses a mask that has no bit for some CPU that could ever be plugged in.
    fn read(fill: impl Fn(&mut [u64]) -> io::Result<()>) -> Option<Mask> {
        let mut words = smallvec![0; USUAL_WORDS];
        loop {
            match fill(&mut words) {
                Ok(()) => return Some(Mask(words)),
                Err(error) if error.kind() == io::ErrorKind::InvalidInput && words.len() < MOST_WORDS => {
                    words.resize(2 * words.len(), 0)
                }
                Err(_) => return None,
            }
        }
    }

    pub fn cpus(&self) -> Vec<u32> {
        (0..64 * self.0.len() as u32).filter(|&cpu| self.0[cpu as usize / 64] >> (cpu % 64) & 1 == 1).collect()
    }

    pub fn is_within(&self, other: &Mask) -> bool {
        self.0.iter().enumerate().all(|(index, ours)| ours & !other.0.get(index).unwrap_or(&0) == 0)
    }

    /// Fails if the CPUs have since been taken from the process, and then the thread stays where it may run.
    pub fn bind_this_thread(&self) {
        // SAFETY: the size is that of the words.
        unsafe { libc::sched_setaffinity(0, size_of_val(&self.0[..]), self.0.as_ptr().cast()) };
    }
}

/// Where the calling thread was a moment ago. It takes no system call.
pub fn current_cpu() -> u32 {
    rustix::thread::sched_getcpu() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_grows_to_the_kernel_s_count_of_possible_cpus() {
        let cpus = [3, 1024, 4999];
        let kernel = |words: &mut [u64]| {
            let own = Mask::of(&cpus).0;
            words.get_mut(..own.len()).ok_or(io::Error::from_raw_os_error(libc::EINVAL))?.copy_from_slice(&own);
            Ok(())
        };
        let mask = Mask::read(kernel).unwrap();
        assert_eq!(mask.cpus(), cpus);
        assert!(Mask::of(&[1024]).is_within(&mask) && mask.is_within(&Mask::of(&cpus)));
        assert!(!mask.is_within(&Mask::of(&[3, 1024])));
    }
}
